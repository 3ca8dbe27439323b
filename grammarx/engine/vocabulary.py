"""A model's tokens as bytes. It is immutable, and owns the tables that its automata share."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral
from types import MappingProxyType
from typing import Any
from weakref import WeakKeyDictionary

from grammarx._kernel import Vocabulary as KernelVocabulary
from grammarx.engine.arguments import typed_errors
from grammarx.engine.automaton_cache import AutomatonCache
from grammarx.engine.brief import brief
from grammarx.engine.forking import delays_fork
from grammarx.engine.tokenizer_reader import TokenizerReader
from grammarx.errors import VocabularyError

_NEVER_IN_UTF8 = re.compile(rb"[\xf5-\xff]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_MAX_SIZE = 1 << 24


class _Built:
    """The vocabularies of one tokenizer, by (eos_ids, size), since its fingerprint last changed."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # So that threads wait for one reading, and do not repeat it.
        self.fingerprint: Hashable = None
        self.vocabularies: dict[Hashable, Vocabulary] = {}


_by_tokenizer: WeakKeyDictionary[Any, _Built] = WeakKeyDictionary()


def special_token_bytes(token_id: int) -> bytes:
    """What a special token spells: F5-FF never occur in UTF-8, so no text can imitate it."""
    return b"\xff" + bytes(0xF5 + int(digit) for digit in f"{token_id:o}") + b"\xfe"


class Vocabulary:
    """The bytes that each of a model's logits stands for.

    `token_bytes` has one entry per logit; None is never text. `special` names the tokens that only
    `Token(name)` allows. Set `drops_leading_space` if decoding removes one space from the very
    start of the output, as SentencePiece does.
    """

    @typed_errors
    def __init__(
        self,
        token_bytes: Iterable[bytes | None],
        eos_ids: int | Iterable[int],
        special: Mapping[str, int] | None = None,
        *,
        drops_leading_space: bool = False,
    ) -> None:
        texts = _checked_texts(token_bytes)
        self._eos_ids = _checked_eos_ids(eos_ids, len(texts))
        self._special = _checked_special({} if special is None else special, len(texts))
        self._names = {token_id: name for name, token_id in self._special.items()}
        self._drops_leading_space = bool(drops_leading_space)
        self._encoder: Callable[[str], list[int]] | None = None
        self._cached_twin: Vocabulary | None = None
        for token_id in (*self._names, *self._eos_ids):
            texts[token_id] = None
        self._texts = tuple(texts)
        for token_id in self._names.keys() - self._eos_ids:
            texts[token_id] = special_token_bytes(token_id)
        self._tokens = KernelVocabulary(texts, self._eos_ids, self._drops_leading_space)
        self._automata = AutomatonCache(self._tokens)

    @classmethod
    @delays_fork()
    def from_tokenizer(
        cls, tokenizer: Any, eos_ids: int | Iterable[int] | None = None, size: int | None = None
    ) -> Vocabulary:
        """The vocabulary of a transformers or tokenizers tokenizer, built once per tokenizer.

        `eos_ids` defaults to the tokenizer's. `size` is the width of the model's logits, if that
        is not the number of tokens.
        """
        reader = TokenizerReader(tokenizer)
        eos = _checked_eos_ids(reader.eos_ids() if eos_ids is None else eos_ids, _MAX_SIZE)
        if size is not None and not (_is_integer(size) and reader.base_size <= size <= _MAX_SIZE):
            raise VocabularyError(
                f"size must be the width of the logits, from {reader.base_size:,} (this "
                f"tokenizer's own tokens) to {_MAX_SIZE:,}, not {brief(size)}"
            )
        width = reader.size if size is None else size
        built = _by_tokenizer.setdefault(tokenizer, _Built())
        with built.lock:
            if built.fingerprint != reader.fingerprint:
                built.fingerprint, built.vocabularies = reader.fingerprint, {}
            if (eos, width) not in built.vocabularies:
                built.vocabularies[eos, width] = cls._read(reader, eos, size)
            return built.vocabularies[eos, width]

    @classmethod
    def _read(cls, reader: TokenizerReader, eos: Iterable[int], size: int | None) -> Vocabulary:
        texts = reader.texts()
        if size is not None:
            texts = texts[:size] + [None] * (size - len(texts))
        special = {name: i for name, i in reader.special.items() if i < len(texts)}
        drops = reader.decoder.drops_leading_space
        vocabulary = cls(texts, eos, special, drops_leading_space=drops)
        vocabulary._encoder = reader.encoder()
        return vocabulary

    @property
    def size(self) -> int:
        """The width of the logits."""
        return len(self._texts)

    @property
    def eos_ids(self) -> tuple[int, ...]:
        """The tokens that end the output. They are never text."""
        return self._eos_ids

    @property
    def special(self) -> Mapping[str, int]:
        """The id of each special token, by name."""
        return MappingProxyType(self._special)

    @property
    def token_bytes(self) -> tuple[bytes | None, ...]:
        """Each token's text. None for a token that is special, EOS or never written."""
        return self._texts

    @typed_errors
    def decode(self, token_ids: Iterable[int]) -> str:
        """The text of generated tokens, with special tokens by name, and without EOS."""
        if not isinstance(token_ids, Iterable):
            raise VocabularyError(f"token_ids must be a list of token ids, not {brief(token_ids)}")
        ids = [_checked_id(token_id, self.size, "token_ids") for token_id in token_ids]
        return self.decode_bytes(ids).decode(errors="replace")

    def split(self, text: bytes) -> list[int] | None:
        """`text` in the fewest tokens, or None if it cannot be spelled."""
        return self._tokens.split(text)

    def starting_with(self, prefix: bytes) -> list[int]:
        """The tokens whose text starts with `prefix`."""
        return self._tokens.starting_with(prefix)

    def piece(self, token_id: int) -> bytes:
        """What a token adds in mid-text: a special token adds its name, and EOS nothing."""
        if token_id in self._eos_ids:
            return b""
        return self._texts[token_id] or self._names.get(token_id, "").encode()

    def decode_bytes(self, token_ids: Iterable[int]) -> bytes:
        """As `decode`, for tokens that may stop inside a character."""
        text = b"".join(map(self.piece, token_ids))
        return text.removeprefix(b" ") if self._drops_leading_space else text

    def label(self, token_id: int) -> str:
        """A name for any token, to show to a person."""
        if text := self._texts[token_id]:
            escaped = text.decode(errors="surrogateescape")
            return _STRAY_BYTE.sub(lambda byte: f"<0x{ord(byte[0]) & 0xFF:02X}>", escaped)
        unnamed = "<eos>" if token_id in self._eos_ids else f"<id {token_id}>"
        return self._names.get(token_id, unnamed)

    def encode(self, text: bytes) -> list[int]:
        """The tokenizer's usual split of mid-text bytes; none if they cannot be spelled.

        With no tokenizer, or where the tokenizer alters the text, it is the fewest tokens.
        """
        usual = self._encoder(text.decode(errors="ignore")) if self._encoder else []
        pieces = [self._texts[i] if i < self.size else None for i in usual]
        if all(pieces) and b"".join(filter(None, pieces)) == text:
            return usual
        return self._tokens.split(text) or []

    def continuing(self) -> Vocabulary:
        """This vocabulary for output that continues a prompt, where every space is kept."""
        return self._twin() if self._drops_leading_space else self

    def after_space(self) -> Vocabulary:
        """This vocabulary where a first space is no part of the text."""
        return self if self._drops_leading_space else self._twin()

    def _twin(self) -> Vocabulary:
        """The same tokens, with the other treatment of a first space."""
        if self._cached_twin is None:
            self._cached_twin = _restore(*self._contents(), not self._drops_leading_space)
        return self._cached_twin

    # Their names in the first release.
    _spell, _encode, _without_dropped_space = decode_bytes, encode, continuing

    def _contents(self) -> tuple[Any, Any, Any, Any]:
        return self._texts, self._eos_ids, self._special, self._encoder

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (*self._contents(), self._drops_leading_space)

    def __repr__(self) -> str:
        return f"<Vocabulary of {self.size:,} tokens, eos_ids={list(self._eos_ids)}>"


def _restore(
    texts: Iterable[bytes | None],
    eos_ids: tuple[int, ...],
    special: dict[str, int],
    encoder: Callable[[str], list[int]] | None,
    drops_leading_space: bool,
) -> Vocabulary:
    vocabulary = Vocabulary(texts, eos_ids, special, drops_leading_space=drops_leading_space)
    vocabulary._encoder = encoder
    return vocabulary


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _checked_texts(token_bytes: Iterable[bytes | None]) -> list[bytes | None]:
    if isinstance(token_bytes, str | bytes | Mapping) or not isinstance(token_bytes, Iterable):
        raise VocabularyError(
            f"token_bytes must be a list of bytes or None, not {type(token_bytes).__name__}; "
            "for a tokenizer, use Vocabulary.from_tokenizer(tokenizer)"
        )
    texts = list(token_bytes)
    for token_id, text in enumerate(texts):
        if text is not None and not isinstance(text, bytes):
            raise VocabularyError(
                f"token_bytes[{token_id}] must be bytes or None, not {type(text).__name__}"
            )
    # The bytes that UTF-8 never uses are kept for spelling special tokens.
    return [text if text and not _NEVER_IN_UTF8.search(text) else None for text in texts]


def _checked_id(value: Any, size: int, place: str) -> int:
    if not (_is_integer(value) and 0 <= value < size):
        raise VocabularyError(
            f"{place} holds {brief(value)}, which is not a token id of the vocabulary"
        )
    return int(value)


def _checked_eos_ids(eos_ids: Any, size: int) -> tuple[int, ...]:
    if hasattr(eos_ids, "tolist"):
        eos_ids = eos_ids.tolist()
    values = list(eos_ids) if isinstance(eos_ids, Iterable) else [eos_ids]
    if not values:
        raise VocabularyError("eos_ids is empty; give at least one token that ends the output")
    return tuple(dict.fromkeys(_checked_id(value, size, "eos_ids") for value in values))


def _checked_special(special: Mapping[str, int], size: int) -> dict[str, int]:
    if not isinstance(special, Mapping) or not all(isinstance(n, str) and n for n in special):
        raise VocabularyError("special must map each token's name, a non-empty str, to its id")
    return {name: _checked_id(i, size, f"special[{brief(name)}]") for name, i in special.items()}
