"""What a vocabulary needs from a transformers or tokenizers tokenizer. Nothing here changes it."""

from __future__ import annotations

import json
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from grammarx.engine.token_decoding import Decoder, flatten, unreadable
from grammarx.errors import VocabularyError

# A bare `tokenizers.Tokenizer` does not record which special tokens end the output.
_USUAL_EOS_NAMES = (
    "</s>",
    "<eos>",
    "[EOS]",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eot|>",
    "<end_of_turn>",
)
_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class MidTextEncoder:
    """The tokenizer's split of a text that goes on from another, so with no prefix space."""

    backend: Any

    def __call__(self, text: str) -> list[int]:
        self.backend.encode_special_tokens = True  # pickling forgets it
        return list(self.backend.encode(text).ids)


class TokenizerReader:
    """A view of a tokenizer. Making one is cheap; `texts` reads every token."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
        if not hasattr(self._backend, "get_added_tokens_decoder"):
            raise VocabularyError(
                f"{type(tokenizer).__name__} is not a tokenizers.Tokenizer, or a transformers "
                "tokenizer backed by one; load it with transformers.TokenizersBackend"
                ".from_pretrained(name), or list the bytes with Vocabulary(token_bytes, ...)"
            )
        self._added = dict(sorted(self._backend.get_added_tokens_decoder().items()))
        self._decoder_config = _config(self._backend.decoder)
        self.decoder = Decoder(self._decoder_config)
        self.base_size: int = self._backend.get_vocab_size(with_added_tokens=False)
        self.size = max(self.base_size, max(self._added, default=0) + 1)
        self.special = self._special_tokens()

    @property
    def fingerprint(self) -> Hashable:
        """Differs once tokens are added or the decoder is replaced."""
        added = tuple((token_id, token.content) for token_id, token in self._added.items())
        return self.base_size, added, tuple(self.special), json.dumps(self._decoder_config)

    def _special_tokens(self) -> dict[str, int]:
        special = {token.content: i for i, token in self._added.items() if token.special}
        unknown = getattr(self._backend.model, "unk_token", None)
        for name in [*getattr(self._tokenizer, "all_special_tokens", ()), unknown]:
            if name is not None and (token_id := self._backend.token_to_id(name)) is not None:
                special[name] = token_id
        return special

    def eos_ids(self) -> list[int]:
        if (declared := getattr(self._tokenizer, "eos_token_id", None)) is not None:
            return [declared]
        if found := [self.special[name] for name in _USUAL_EOS_NAMES if name in self.special]:
            return found
        raise VocabularyError("this tokenizer names no end-of-sequence token; pass eos_ids=[...]")

    def texts(self) -> list[bytes | None]:
        """The bytes of each token, checked on a sample against the tokenizer's own `decode`."""
        pieces = list(map(self._backend.id_to_token, range(self.size)))
        if None in pieces:  # The ids have gaps, so there may be more past the count.
            end = max(self._backend.get_vocab().values(), default=0) + 1
            pieces += map(self._backend.id_to_token, range(self.size, end))
        # Whisper's `decode` drops its timestamps, although they are not marked as special.
        for token_id, token in self._added.items():
            if not token.special and token.content.strip() and not self._decode([token_id]):
                self.special[token.content] = token_id
        for token_id in self.special.values():
            pieces[token_id] = None
        texts = [self.decoder.text(piece) if piece else None for piece in pieces]
        self._verify(texts)
        return texts

    def _verify(self, texts: list[bytes | None]) -> None:
        """Catch a tokenizer class that does more in `decode` than its decoder does."""
        spread = range(0, len(texts), len(texts) // _SAMPLE_SIZE + 1)
        sample = [(i, text) for i in [*spread, *self._added] if (text := texts[i])]
        sample = [(i, text) for i, text in sample if text.decode(errors="ignore").encode() == text]
        expected = b"".join(text for _, text in sample).decode()
        if self.decoder.drops_leading_space:
            expected = expected.removeprefix(" ")
        if self._decode([token_id for token_id, _ in sample]) != expected:
            raise unreadable("its decode() does not return its tokens' texts one after another")

    def _decode(self, ids: list[int]) -> str:
        is_wrapped = self._tokenizer is not self._backend
        options = {"clean_up_tokenization_spaces": False} if is_wrapped else {}
        return str(self._tokenizer.decode(ids, skip_special_tokens=False, **options))

    def encoder(self) -> MidTextEncoder:
        """A second tokenizer around the same model, without padding, truncation or prefixes."""
        normalizers = flatten(_config(self._backend.normalizer), "normalizers")
        steps = flatten(_config(self._backend.pre_tokenizer), "pretokenizers")
        # T5 splits spaces away, and then relies on the prefix to put one before each word.
        splitters = [step for step in steps if step["type"] != "WhitespaceSplit"]
        for step in splitters:
            if step["type"] == "Metaspace":
                step["prepend_scheme"] = "never"
            elif step["type"] == "ByteLevel":
                step["add_prefix_space"] = False
        kept = [step for step in normalizers if step["type"] not in ("Prepend", "Strip")]
        config = {
            "normalizer": {"type": "Sequence", "normalizers": kept},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters},
            "model": {"type": "BPE", "vocab": {}, "merges": []},
        }
        backend = type(self._backend).from_str(json.dumps(config))
        backend.model = self._backend.model
        backend.add_tokens(list(self._added.values()))
        return MidTextEncoder(backend)


def _config(component: Any) -> dict[str, Any] | None:
    """A component's section of tokenizer.json, without serialising the whole vocabulary."""
    if component is None:
        return None
    try:
        config: dict[str, Any] = json.loads(component.__getstate__())
    except Exception as cause:  # tokenizers raises a bare Exception
        raise unreadable(f"its {type(component).__name__} is custom Python code") from cause
    return config
