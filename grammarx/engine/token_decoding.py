"""The bytes of each token, worked out from the `decoder` section of a tokenizer.json.

We constrain the text that the decoder returns. That is possible when the text is the tokens'
bytes one after another, less at most one leading space. Any other pipeline is refused.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from typing import Any

from grammarx.errors import VocabularyError

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def _byte_level_alphabet() -> str:
    """The character that stands for each byte: itself if visible, else the next from U+0100."""
    stand_ins = map(chr, range(0x100, 0x200))
    return "".join(
        c if c.isprintable() and c != " " else next(stand_ins) for c in map(chr, range(256))
    )


_BYTE_OF_CHARACTER = {ord(c): byte for byte, c in enumerate(_byte_level_alphabet())}


def unreadable(reason: str) -> VocabularyError:
    return VocabularyError(
        f"cannot read this tokenizer's bytes exactly: {reason}. Use a byte-level BPE, "
        "SentencePiece or Unigram tokenizer, or list the bytes with Vocabulary(token_bytes, ...)"
    )


def flatten(component: dict[str, Any] | None, children: str) -> Iterator[dict[str, Any]]:
    """The steps of a tokenizer.json component, with each `Sequence` opened."""
    if component is not None and component["type"] == "Sequence":
        for child in component[children]:
            yield from flatten(child, children)
    elif component is not None:
        yield component


class Decoder:
    """A pipeline of this shape: edits to each token, then bytes, then one stripped space."""

    def __init__(self, config: dict[str, Any] | None) -> None:
        if config is None:
            raise unreadable("it has no decoder, so decoding puts a space between all tokens")
        # Each edit is (old, new, new in the first token).
        self._edits: list[tuple[str, str, str]] = []
        self._byte_step: str | None = None
        self._is_fused = False
        self._strips_space = False
        self._edits_first_token = False
        for step in flatten(config, "decoders"):
            self._add(step)

    @property
    def drops_leading_space(self) -> bool:
        return self._strips_space or self._edits_first_token

    def _add(self, step: dict[str, Any]) -> None:
        kind = step["type"]
        # Once tokens are joined, an edit could match across two of them.
        is_per_token = self._byte_step is None and not self._is_fused
        if kind == "Replace" and is_per_token and step["pattern"].get("String"):
            self._edits.append((step["pattern"]["String"], step["content"], step["content"]))
        elif kind == "Metaspace" and is_per_token:
            first = " " if step["prepend_scheme"] == "never" else ""
            self._edits.append((step["replacement"], " ", first))
            self._edits_first_token |= not first
        elif kind in ("ByteLevel", "ByteFallback") and is_per_token:
            self._byte_step = kind
            self._is_fused = kind == "ByteLevel"
        elif kind == "Fuse":
            self._is_fused = True
        elif kind == "Strip" and step["start"] == step["stop"] == 0:
            pass
        elif (
            kind == "Strip" and self._is_fused and not self.drops_leading_space and _is_space(step)
        ):
            self._strips_space = True
        else:
            raise unreadable(
                f"what its {kind} decoding step does to a token depends on the tokens around it"
            )

    def text(self, piece: str) -> bytes | None:
        """The bytes of a token, or None if it would spell something else as the first token."""
        text = self._decode(piece, is_first=False)
        if self._edits_first_token and self._decode(piece, is_first=True) != text.removeprefix(
            b" "
        ):
            return None
        return text

    def _decode(self, piece: str, is_first: bool) -> bytes:
        for old, new, first in self._edits:
            piece = piece.replace(old, first if is_first else new)
        if self._byte_step == "ByteLevel":
            try:
                return codecs.charmap_encode(piece, "strict", _BYTE_OF_CHARACTER)[0]
            except UnicodeEncodeError:
                return piece.encode()  # an added token outside the alphabet stands for itself
        if self._byte_step == "ByteFallback" and (byte := _BYTE_TOKEN.fullmatch(piece)):
            return bytes.fromhex(byte[1])
        return piece.encode()


def _is_space(strip: dict[str, Any]) -> bool:
    return (strip["content"], strip["start"], strip["stop"]) == (" ", 1, 0)
