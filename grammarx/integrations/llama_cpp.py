"""A vocabulary from a GGUF model, and a logits processor for llama-cpp-python."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from grammarx.constraints.base import Constraint
from grammarx.constraints.queries import for_generation, value_of
from grammarx.defaults import DEFAULT_MAX_NEW_TOKENS
from grammarx.engine.bitmask import apply_bitmask
from grammarx.engine.compiler import Compiler
from grammarx.engine.limits import Limits, limits_or_default
from grammarx.engine.mask_buffers import open_bitmask
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError, NoValidOutputError, VocabularyError
from grammarx.integrations.follower import Follower

__all__ = ["Completion", "LogitsProcessor", "generate", "vocabulary"]

_NEVER_WRITTEN = llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN | llama_cpp.LLAMA_TOKEN_ATTR_UNUSED

# Each of these would end the output early, or replace our processor.
_REFUSED = (
    "stop",
    "stopping_criteria",
    "stream",
    "grammar",
    "response_format",
    "tools",
    "functions",
)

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
        compiler = Compiler(self._vocabulary, limits_or_default(limits))
        self._automaton = compiler.compile(for_generation(constraint))
        # llama.cpp swallows what a processor raises, so a budget that is too small is refused here.
        self._automaton.matcher(max_tokens)
        self._context: int = llama.n_ctx()
        self._max_tokens = max_tokens or self._context
        self.reset()

    @property
    def text(self) -> str:
        """The last output, with the special tokens that llama-cpp-python's own text leaves out."""
        return self._vocabulary.decode(self._follower.tokens)

    @property
    def is_complete(self) -> bool:
        """Whether `text` is valid."""
        return self._follower.reply is not None and self._follower.reply.is_complete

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


@dataclass(frozen=True)
class Completion:
    """A valid output, with any special tokens by name."""

    text: str
    _constraint: Constraint = field(repr=False, compare=False)

    @property
    def value(self) -> Any:
        """The text as its constraint reads it: an instance of a type, JSON, tool calls, or text."""
        return value_of(self._constraint, self.text)


def generate(
    llama: Any,
    prompt: str | list[dict[str, Any]],
    constraint: Any,
    max_tokens: int = DEFAULT_MAX_NEW_TOKENS,
    *,
    logit_bias: Mapping[int, float] | None = None,
    limits: Limits | None = None,
    **options: Any,
) -> Completion:
    """A valid output, or an error. A string is continued as it is; messages are a chat.

    `options` go to `create_completion` or `create_chat_completion`.
    """
    for name in _REFUSED:
        if options.get(name):
            raise InvalidInputError(f"{name} cannot go with a constraint; leave it out")
    constraint = for_generation(constraint)
    processor = LogitsProcessor(constraint, llama, max_tokens, limits)
    # Given `logit_bias`, llama-cpp-python would drop every other processor.
    bias = [_biased(logit_bias, llama.n_vocab())] if logit_bias else []
    processors = [*bias, *(options.pop("logits_processor", None) or ()), processor]
    create = llama.create_completion if isinstance(prompt, str) else llama.create_chat_completion
    reply = create(
        prompt,
        max_tokens=max_tokens,
        logits_processor=llama_cpp.LogitsProcessorList(processors),
        **options,
    )
    is_cut = reply["choices"][0]["finish_reason"] != "stop"
    if is_cut or not processor.is_complete:
        cause = "the context or another processor" if is_cut else "the chat format's stop string"
        raise NoValidOutputError(
            f"{cause} ended the output after {processor.text[-60:]!r}; shorten the prompt, or "
            "render the chat yourself and pass it as a string",
            text=processor.text,
        )
    return Completion(processor.text, constraint)


def _biased(logit_bias: Mapping[int, float], size: int) -> Any:
    if not all(isinstance(token, int) and 0 <= token < size for token in logit_bias):
        raise InvalidInputError(f"the keys of logit_bias must be token ids below {size:,}")
    bias = np.zeros(size, np.single)
    bias[list(logit_bias)] = list(logit_bias.values())
    return lambda input_ids, scores: scores + bias
