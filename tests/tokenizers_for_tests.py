"""Real vocabularies for tests and benchmarks.

Each function is cached and gives (vocabulary, encode), where `encode(text)` is the tokenizer's
usual split of a whole output. Llama's and Mistral's come from their makers' PyPI packages, and
the others from the model hub.
"""

import base64
import json
import shutil
import tempfile
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import grammarx as gx


def package_file(package, path):
    """A data file of a package that is installed without its dependencies."""
    return Path(find_spec(package).origin).parent / path


@cache
def hub_tokenizer(name):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name)


def mistral_tokenizer():
    """Mistral 7B's tokenizer as transformers loads it."""
    from transformers import LlamaTokenizer

    with tempfile.TemporaryDirectory() as folder:
        model = package_file("mistral_common", "data/tokenizer.model.v1")
        shutil.copy(model, Path(folder) / "tokenizer.model")
        return LlamaTokenizer.from_pretrained(folder)


def _from_hub(name, size=None):
    tokenizer = hub_tokenizer(name)
    encode = partial(tokenizer.encode, add_special_tokens=False, split_special_tokens=True)
    return gx.Vocabulary.from_tokenizer(tokenizer, size=size), encode


def _from_tiktoken(encoding, eos_ids):
    special = {name: encoding.encode_single_token(name) for name in encoding.special_tokens_set}
    texts = [encoding.decode_single_token_bytes(i) for i in range(encoding.n_vocab)]
    vocabulary = gx.Vocabulary(texts, eos_ids, special)
    vocabulary._encoder = encoding.encode_ordinary
    return vocabulary, encoding.encode_ordinary


@cache
def llama3():
    """128,256 ids, byte-level BPE. `<|eot_id|>` is the first EOS."""
    from llama_models.llama3.tokenizer import Tokenizer

    tokenizer = Tokenizer.get_instance()
    return _from_tiktoken(tokenizer.model, [tokenizer.eot_id, tokenizer.eos_id, tokenizer.eom_id])


@cache
def llama4():
    """202,048 ids, byte-level BPE."""
    from llama_models.llama4.tokenizer import Tokenizer

    tokenizer = Tokenizer.get_instance()
    return _from_tiktoken(tokenizer.model, [tokenizer.eot_id, tokenizer.eos_id, tokenizer.eom_id])


@cache
def tekken():
    """Mistral NeMo's 131,072 ids, byte-level BPE, with the special tokens first."""
    import tiktoken

    data = json.loads(package_file("mistral_common", "data/tekken_240718.json").read_bytes())
    config = data["config"]
    reserved = config["default_num_special_tokens"]
    entries = data["vocab"][: config["default_vocab_size"] - reserved]
    ranks = {base64.b64decode(e["token_bytes"]): e["rank"] + reserved for e in entries}
    named = {0: "<unk>", 1: "<s>", 2: "</s>", 3: "[INST]", 4: "[/INST]", 9: "[TOOL_CALLS]"}
    special = {named.get(i, f"<SPECIAL_{i}>"): i for i in range(reserved)}
    encoding = tiktoken.Encoding(
        "tekken", pat_str=config["pattern"], mergeable_ranks=ranks, special_tokens=special
    )
    return _from_tiktoken(encoding, [2])


@cache
def mistral():
    """32,000 ids, SentencePiece with byte fallback. Decoding drops a leading space."""
    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor(str(package_file("mistral_common", "data/tokenizer.model.v1")))
    return gx.Vocabulary.from_tokenizer(mistral_tokenizer()), model.encode


@cache
def gpt2():
    """50,257 ids, byte-level BPE."""
    return _from_hub("openai-community/gpt2")


@cache
def smollm2():
    """49,152 ids, byte-level BPE with no token for some bytes."""
    return _from_hub("HuggingFaceTB/SmolLM2-135M-Instruct")


@cache
def t5():
    """32,100 Unigram ids under 32,128 logits. Decoding drops a leading space; `{` is missing."""
    return _from_hub("google-t5/t5-small", size=32128)
