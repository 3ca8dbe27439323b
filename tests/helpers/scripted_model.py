"""Tiny models for testing searches: some that follow a table, and one with random weights."""

import math

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast
from transformers.modeling_outputs import CausalLMOutputWithPast

import grammarx as gx

EOS = "<eos>"


def tokenizer_of(words, with_bytes):
    """Each word is one token, with its leading space. Single bytes may be tokens as well."""
    pieces = [EOS, "The", *(f"Ġ{word}" for word in words)]
    if with_bytes:
        pieces += sorted(pre_tokenizers.ByteLevel.alphabet())
    ids = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(ids, [], ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=EOS, pad_token=EOS)


def _config(tokenizer):
    ids = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), tokenizer.eos_token_id)
    shape = {"n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
    return GPT2Config(vocab_size=len(tokenizer), **shape, **ids)


class _Scripted(GPT2LMHeadModel):
    def forward(self, input_ids, attention_mask=None, **ignored):
        texts = self.tokenizer.batch_decode(input_ids, skip_special_tokens=True)
        self.seen.append(texts)
        logits = torch.zeros(*input_ids.shape, len(self.tokenizer))
        for row, text in enumerate(texts):
            if endings := [ending for ending in self.script if text.endswith(ending)]:
                logits[row] = -30
                for word, chance in self.script[max(endings, key=len)].items():
                    (token,) = self.tokenizer.encode(word if word == EOS else f" {word}")
                    logits[row, :, token] = math.log(chance)
        return CausalLMOutputWithPast(logits=logits)


def scripted(script, with_bytes=False):
    """`script` maps the end of a text to each next word's chance. Elsewhere all are equal.

    `.model.seen` lists the texts of each forward pass.
    """
    words = dict.fromkeys(word for chances in script.values() for word in chances if word != EOS)
    tokenizer = tokenizer_of(words, with_bytes)
    model = _Scripted(_config(tokenizer)).eval()
    model.generation_config.use_cache = False
    model.script, model.tokenizer, model.seen = script, tokenizer, []
    return gx.Model(model, tokenizer)


class _Speller(GPT2LMHeadModel):
    def forward(self, input_ids, attention_mask=None, **ignored):
        self.passes.append(len(input_ids))
        logits = torch.zeros(*input_ids.shape, len(self.tokenizer))
        for row, ids in enumerate(input_ids.tolist()):
            kept = range(len(ids)) if attention_mask is None else attention_mask[row].nonzero()
            seen = ()
            for position in map(int, kept):
                # What follows the last "The" is the output.
                seen = () if ids[position] == 1 else (*seen, ids[position])
                logits[row, position] = self._next(seen)
        return CausalLMOutputWithPast(logits=logits)

    def _next(self, seen):
        weights = torch.full((len(self.tokenizer),), 1e-9)
        for tokens, chance in self.texts.items():
            if tokens[: len(seen)] == seen and len(tokens) > len(seen):
                weights[tokens[len(seen)]] += chance
        return weights.log()


def speller(texts, words=()):
    """After the prompt "The", it writes each text with its chance. Elsewhere all tokens are equal.

    A token is a byte, or one of `words` with a space. `.model.passes` has each pass's row count.
    """
    tokenizer = tokenizer_of(words, with_bytes=True)
    model = _Speller(_config(tokenizer)).eval()
    model.generation_config.use_cache = False
    model.texts = {(*tokenizer.encode(text), 0): chance for text, chance in texts.items()}
    model.tokenizer, model.passes = tokenizer, []
    return gx.Model(model, tokenizer)


def random_model(words, with_bytes=False, seed=0):
    tokenizer = tokenizer_of(words, with_bytes)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return gx.Model(GPT2LMHeadModel(_config(tokenizer)).eval(), tokenizer)


@torch.no_grad()
def logprob_of(llm, prompt, tokens):
    """The model's log-probability of `tokens`, from one pass with no cache."""
    ids = llm.tokenizer.encode(prompt)
    if llm.model.config.is_encoder_decoder:
        logits = llm.model(torch.tensor([ids]), labels=torch.tensor([tokens])).logits[0]
    else:
        logits = llm.model(torch.tensor([ids + tokens])).logits[0, len(ids) - 1 : -1]
    return logits.log_softmax(dim=-1)[range(len(tokens)), tokens].sum().item()
