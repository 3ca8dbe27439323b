"""The logits processor for transformers' `generate`, in any of its modes."""

from __future__ import annotations

import math
import weakref
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from grammarx.constraints.queries import for_generation
from grammarx.decoding.masking import starved_error
from grammarx.decoding.options import check_count
from grammarx.engine.bitmask import apply_bitmask, copy_masked
from grammarx.engine.brief import brief
from grammarx.engine.compiler import Compiler
from grammarx.engine.limits import Limits, limits_or_default
from grammarx.engine.mask_buffers import new_bitmask, words_for
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError
from grammarx.integrations.generation import Generation, Ids

_MAX_GUESSES = 64  # Readings of the ids kept at once; a draft adds one for each illegal token.


class LogitsProcessor(transformers.LogitsProcessor):
    """Keeps every row of `generate` within its constraint. Use it from one thread at a time.

    `constraint` is one for all prompts, or a list with one for each. Give it the same
    `max_new_tokens` as `generate`, and every output finishes in time. `eos_ids` defaults to the
    tokenizer's EOS; `generate` must stop at each of them. A `Vocabulary` can stand for both.

    With `in_place`, it may overwrite the scores that it is given, which saves copying a large
    batch. `generate` then returns masked values for `output_logits`.
    """

    def __init__(
        self,
        constraint: Any,
        tokenizer: Any,
        max_new_tokens: int | None = None,
        eos_ids: int | Iterable[int] | None = None,
        *,
        limits: Limits | None = None,
        in_place: bool = False,
    ) -> None:
        if not isinstance(in_place, bool):
            raise InvalidInputError(f"in_place must be True or False, not {brief(in_place)}")
        constraints = constraint if isinstance(constraint, list | tuple) else [constraint]
        if not constraints:
            raise InvalidInputError("the list of constraints is empty; give one for each prompt")
        if max_new_tokens is not None:
            check_count("max_new_tokens", max_new_tokens, 1)
        if isinstance(tokenizer, Vocabulary) and eos_ids is None:
            self._vocabulary = vocabulary = tokenizer
        else:
            self._vocabulary = vocabulary = Vocabulary.from_tokenizer(tokenizer, eos_ids)
        compiler = Compiler(vocabulary, limits_or_default(limits))
        self._automata = [compiler.compile(for_generation(one)) for one in constraints]
        self._max_new_tokens = max_new_tokens
        self._in_place = in_place
        self._starts = [automaton.matcher(max_new_tokens) for automaton in self._automata]
        self.reset()

    def reset(self) -> None:
        """Take the next ids as a new prompt, even if they look like a step of the last call."""
        # By the logits' width, because an assistant with another tokenizer calls us too.
        self._generations: dict[int, deque[Generation]] = {}
        self._bitmask = new_bitmask(0, self._vocabulary.size)
        self._buffers = _Buffers()

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        ids = _checked_ids(input_ids, scores)
        generation = self._follow(ids, scores.shape[1])
        live = generation.batch.live
        if len(self._bitmask) != len(live):
            self._bitmask = new_bitmask(len(live), self._vocabulary.size)
        generation.batch.fill(self._bitmask)
        # An ended row's token is thrown away, but sampling needs something to draw.
        ended = [row for row, matcher in enumerate(live) if matcher is None] if None in live else []
        if ended:
            self._bitmask[ended] = 0
        allowed, empty = self._mask(scores)
        if starved := [row for row in empty if live[row] is not None]:
            if ids.shape[1] == 1 and self._forces_start_token(scores):
                self._generations[scores.shape[1]][-1] = self._after_start_token(ids, scores)
                return scores
            self._check_starved(generation, set(starved), scores)
        if empty and allowed is scores:
            allowed[empty] = -math.inf
        if ended:
            allowed[ended, self._vocabulary.eos_ids[0]] = 0.0
        return allowed

    def _mask(self, scores: torch.Tensor) -> tuple[torch.Tensor, list[int]]:
        """The masked scores, and the rows that have no token left.

        In place, those rows are left as they were, since they may hold a forced start token.
        """
        is_native = scores.is_cpu and scores.dtype is torch.float32 and scores.stride(1) == 1
        if not is_native:
            copy = scores.detach().clone(memory_format=torch.contiguous_format)
            apply_bitmask(copy, self._bitmask[:, : words_for(copy.shape[1])])
            highest = copy.amax(dim=1).tolist()  # One wait for the device; `nonzero` adds another.
            return copy, [row for row, score in enumerate(highest) if score == -math.inf]
        source = scores.numpy(force=True)
        rows_overlap = len(source) > 1 and scores.stride(0) < scores.shape[1]
        if self._in_place and not scores.requires_grad and not rows_overlap:
            return scores, copy_masked(source, source, self._bitmask)
        target = self._buffers.lend(source.shape)
        return torch.from_numpy(target), copy_masked(source, target, self._bitmask)

    def _follow(self, ids: Ids, width: int) -> Generation:
        """The call that `ids` belong to.

        Rows that have all ended may be a draft's, or the next turn's prompt. They are taken as a
        prompt, and the earlier reading is kept in case the ids go back to it.
        """
        guesses = self._generations.get(width)
        if guesses is None:
            self._check_width(width)
            guesses = self._generations[width] = deque(maxlen=_MAX_GUESSES)
        while guesses and not guesses[-1].follow(ids):
            if guesses[-1].is_at_prompt(ids):
                return guesses[-1]
            guesses.pop()
        if not guesses or guesses[-1].could_be_prompts():
            if len(ids) % len(self._starts):
                raise InvalidInputError(
                    f"the processor has {len(self._starts)} constraints, but the batch has "
                    f"{len(ids)} rows; give one constraint, or one for each prompt of the batch"
                )
            guesses.append(Generation(ids, self._starts))
        return guesses[-1]

    def _check_width(self, width: int) -> None:
        vocabulary = self._vocabulary
        if width <= max(vocabulary.eos_ids) or any(vocabulary.token_bytes[width:]):
            raise InvalidInputError(
                f"the model scores {width:,} tokens, but the tokenizer has {vocabulary.size:,}; "
                "give the processor the model's own tokenizer"
            )

    def _forces_start_token(self, scores: torch.Tensor) -> bool:
        """Whether `forced_bos_token_id` is placing BART's `<s>`, or a target language."""
        tokens = torch.isfinite(scores).any(dim=0).nonzero().flatten().tolist()
        vocabulary = self._vocabulary
        return (
            len(tokens) == 1
            and tokens[0] in vocabulary.special.values()
            and tokens[0] not in vocabulary.eos_ids
        )

    def _after_start_token(self, ids: Ids, scores: torch.Tensor) -> Generation:
        """That token counts as prompt, but `generate` takes it out of `max_new_tokens`."""
        budget = None if self._max_new_tokens is None else self._max_new_tokens - 1
        prompts = np.hstack([ids, scores.argmax(dim=1, keepdim=True).numpy(force=True)])
        return Generation(prompts, [automaton.matcher(budget) for automaton in self._automata])

    def _check_starved(self, generation: Generation, rows: set[int], scores: torch.Tensor) -> None:
        """Beam search can afford to lose a beam. Any other mode would go on with garbage."""
        # Only beam search passes log-probabilities, or reorders rows.
        in_beams = generation.beams > 1 or bool((scores.logsumexp(dim=1).abs() < 1e-3).any())
        for row in sorted(rows):
            if not (in_beams and generation.has_other_beams(row, rows)):
                text = self._vocabulary.decode_bytes(generation.generated(row))
                raise starved_error(text.decode(errors="ignore"))


class _Buffers:
    """Room for masked copies of the scores, since `generate` may keep the originals.

    Fresh memory costs several times the copy itself, so a buffer is used again once every tensor
    that it backed is gone. `generate` holds one step's scores while it asks for the next.
    """

    def __init__(self) -> None:
        self._lent: deque[tuple[NDArray[np.float32], weakref.ref[Any]]] = deque(maxlen=2)

    def lend(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        if self._lent and self._lent[0][1]() is None and self._lent[0][0].shape == shape:
            buffer = self._lent.popleft()[0]
        else:
            buffer = np.empty(shape, dtype=np.float32)
        view = buffer[:]
        self._lent.append((buffer, weakref.ref(view)))
        return view


def _checked_ids(input_ids: Any, scores: Any) -> Ids:
    if not (
        isinstance(input_ids, torch.Tensor)
        and isinstance(scores, torch.Tensor)
        and input_ids.ndim == scores.ndim == 2
        and input_ids.shape[0] == scores.shape[0] > 0
    ):
        raise InvalidInputError(
            "the processor takes two torch tensors: ids [rows, length] and scores [rows, tokens]"
        )
    return input_ids.numpy(force=True).astype(np.int64, copy=False)
