"""A logits processor for mlx-lm."""

from __future__ import annotations

from typing import Any

import mlx.core as mx
import numpy as np

from grammarx.constraints.queries import for_generation
from grammarx.engine.compiler import Compiler
from grammarx.engine.limits import Limits, limits_or_default
from grammarx.engine.mask_buffers import open_bitmask, unpacked
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError
from grammarx.integrations.reply import Reply

__all__ = ["LogitsProcessor"]


class LogitsProcessor:
    """Constrains one generation at a time. Give it the same `max_tokens` as `generate`.

    `tokenizer` is the one that `mlx_lm.load` gives, or one from transformers.
    """

    def __init__(
        self,
        constraint: Any,
        tokenizer: Any,
        max_tokens: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._vocabulary = _vocabulary_of(tokenizer)
        compiler = Compiler(self._vocabulary, limits_or_default(limits))
        self._reply = Reply(compiler.compile(for_generation(constraint)), max_tokens)
        self._prompt: list[int] | None = None

    def reset(self) -> None:
        """Needed only if the next prompt is the last one and a start of what was generated."""
        self._prompt = None

    def __call__(self, tokens: mx.array, logits: mx.array) -> mx.array:
        size, width = self._vocabulary.size, logits.shape[-1]
        if logits.size != width or any(self._vocabulary.token_bytes[width:]):
            raise InvalidInputError(
                f"the logits have the shape {logits.shape}, and the tokenizer has {size:,} tokens; "
                "give each sequence a processor of its own, made with the model's own tokenizer"
            )
        ids = np.asarray(tokens).tolist()
        if not self._follow(ids):
            self._prompt = ids
            self._reply.truncate(0)
        # mlx-lm runs a step ahead, so it asks once more after EOS.
        if self._reply.is_finished:
            return logits
        bitmask = open_bitmask(1, size)
        self._reply.fill(bitmask, 0)
        allowed = unpacked(bitmask[0], width)  # Logits past the last token are blocked.
        return mx.where(mx.array(allowed), logits, -mx.inf)

    def _follow(self, ids: list[int]) -> bool:
        """Move to `ids` if they are a step of this generation. A rejected draft steps back."""
        if self._prompt is None or ids[: len(self._prompt)] != self._prompt:
            return False
        generated = ids[len(self._prompt) :]
        known = generated[:-1]
        if known != self._reply.tokens[: len(known)]:
            return False
        self._reply.truncate(len(known))
        return all(map(self._reply.accept, generated[-1:]))


def _vocabulary_of(tokenizer: Any) -> Vocabulary:
    # mlx-lm's wrapper adds the model's other EOS ids, and forwards only public attributes.
    inner = vars(tokenizer).get("_tokenizer") if hasattr(tokenizer, "detokenizer") else tokenizer
    eos_ids = None if inner is tokenizer else sorted(tokenizer.eos_token_ids)
    return Vocabulary.from_tokenizer(inner, eos_ids)
