"""A vocabulary from a GGUF model, and a logits processor for llama-cpp-python."""

from __future__ import annotations

import ctypes
import os
from typing import Any
from weakref import WeakKeyDictionary

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from grammarx.decoding.automata import as_constraint, compiled, limits_or_default
from grammarx.engine.bitmask import apply_bitmask
from grammarx.engine.limits import Limits
from grammarx.engine.mask_buffers import open_bitmask
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError, VocabularyError
from grammarx.integrations.follower import Follower

__all__ = ["LogitsProcessor", "vocabulary"]

_NEVER_WRITTEN = llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN | llama_cpp.LLAMA_TOKEN_ATTR_UNUSED

_vocabularies: WeakKeyDictionary[Any, Vocabulary] = WeakKeyDictionary()


def vocabulary(model: Any) -> Vocabulary:
    """The vocabulary of a `llama_cpp.Llama`, or of a GGUF file, whose weights are not read."""
    if isinstance(model, str | os.PathLike):
        try:
            model = llama_cpp.Llama(os.fspath(model), vocab_only=True, verbose=False)
        except ValueError as cause:
            raise VocabularyError(f"cannot read {model} as a GGUF model: {cause}") from cause
    if not isinstance(model, llama_cpp.Llama):
        raise InvalidInputError(f"expected a llama_cpp.Llama, not {type(model).__name__}")
    if model not in _vocabularies:
        _vocabularies[model] = _read(llama_cpp.llama_model_get_vocab(model.model))
    return _vocabularies[model]


def _read(native: Any) -> Vocabulary:
    texts: list[bytes | None] = []
    special = {}
    for token in range(llama_cpp.llama_vocab_n_tokens(native)):
        attributes = llama_cpp.llama_vocab_get_attr(native, token)
        piece = _piece(native, token)
        if piece and attributes & llama_cpp.LLAMA_TOKEN_ATTR_CONTROL:
            special[piece.decode(errors="replace")] = token
        texts.append(None if attributes & _NEVER_WRITTEN else piece)
    eos_ids = [token for token in range(len(texts)) if llama_cpp.llama_vocab_is_eog(native, token)]
    return Vocabulary(texts, eos_ids, special)


def _piece(native: Any, token: int) -> bytes:
    # `Llama.detokenize` has a fixed buffer, and garbles longer tokens. With none, we get the size.
    size = -llama_cpp.llama_token_to_piece(native, token, None, 0, 0, True)
    buffer = ctypes.create_string_buffer(size)
    llama_cpp.llama_token_to_piece(native, token, buffer, size, 0, True)
    return buffer.raw


class LogitsProcessor:
    """Constrains a `Llama`'s completions, one at a time. Give both the same `max_tokens`.

    With no `max_tokens`, the budget is what the prompt leaves of the context.
    """

    def __init__(
        self,
        constraint: Any,
        llama: Any,
        max_tokens: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        if not isinstance(llama, llama_cpp.Llama):
            raise InvalidInputError(f"llama must be a llama_cpp.Llama, not {type(llama).__name__}")
        if llama.draft_model is not None:
            raise InvalidInputError(
                "with a draft_model, llama-cpp-python does not say which token is being chosen; "
                "load the model without one"
            )
        self._vocabulary = vocabulary(llama)
        constraint = as_constraint(constraint)._for_generation()
        self._automaton = compiled(constraint, self._vocabulary, limits_or_default(limits))
        # llama.cpp swallows what a processor raises, so a budget that is too small is refused here.
        self._automaton.matcher(max_tokens)
        self._context: int = llama.n_ctx()
        self._max_tokens = max_tokens or self._context
        self.reset()

    @property
    def text(self) -> str:
        """The last output, with the special tokens that llama-cpp-python's own text leaves out."""
        return self._vocabulary._spell(self._follower.tokens).decode(errors="replace")

    def reset(self) -> None:
        """Needed only if an output was abandoned, and the next prompt is all that was generated."""
        self._seen: NDArray[np.intc] | None = None
        self._follower = Follower(self._vocabulary)

    def __call__(
        self, input_ids: NDArray[np.intc], scores: NDArray[np.single]
    ) -> NDArray[np.single]:
        if self._continues(input_ids):
            self._follower.extend([int(input_ids[-1])])
        else:
            self.reset()
            room = max(self._context - len(input_ids), 1)
            self._follower.start(self._automaton, min(self._max_tokens, room))
        self._seen = np.array(input_ids)
        bitmask = open_bitmask(1, self._vocabulary.size)
        self._follower.fill(bitmask, 0)
        # The scores are a strided view of llama.cpp's candidates.
        masked = np.array(scores, np.single, ndmin=2)
        apply_bitmask(masked, bitmask)
        return masked.ravel()

    def _continues(self, input_ids: NDArray[np.intc]) -> bool:
        if self._seen is None or not np.array_equal(input_ids[:-1], self._seen):
            return False
        return self._follower.allows(int(input_ids[-1]))
