"""What a search asks of the model.

A search never calls the model. It is a generator, a *policy*, that yields a list of `Read`s and is
sent their logits. So one scheduler can serve many searches with each forward pass.

A hypothesis is just its tokens: to fork, extend or shorten one, make another tuple. Each read is
continued from the longest prefix that it shares with a read of its context's previous list.
"""

from __future__ import annotations

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Context:
    """All that the model is given before one search's tokens."""

    ids: tuple[int, ...]
    """What the tokens continue: the prompt, or the first tokens of a decoder."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Other tensors, as a batch of one: an encoder's input, images or sound."""
    cache_options: Mapping[str, Any] = field(default_factory=dict)
    """The caller's options for transformers' cache, such as `use_cache`."""
    chunk_size: int | None = None
    """The most tokens of a row in one pass."""
    max_length: int = 0
    """The most tokens that a read will have, with `ids`."""


class Read(NamedTuple):
    """Asks for the logits after each of the last `keep` of `context.ids + tokens`.

    The answer is a float32 tensor of shape [keep, vocabulary size], which must not be changed.
    """

    context: Context
    tokens: tuple[int, ...] = ()
    keep: int = 1


class Settled(NamedTuple):
    """All the text so far that the search will not take back. Streams show it."""

    text: str = ""
    thinking: str = ""


Policy: TypeAlias = Generator[list[Read] | Settled, Any, T]
"""After a list of reads it is sent a list of their logits, and after `Settled` it is sent None."""
