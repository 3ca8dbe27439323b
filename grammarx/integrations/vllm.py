"""A logits processor for both of vLLM's model runners.

A request's constraint is compiled twice. At admission, an error rejects that request alone. In the
worker, which is another process, nothing may raise (see `follower`).
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import torch
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.sample import logits_processor as v1
from vllm.v1.worker.gpu.sample import logits_processor as v2

from grammarx._kernel import Automaton
from grammarx.constraints.serial import from_json
from grammarx.engine.bitmask import apply_bitmask
from grammarx.engine.compiler import byte_automaton, compile
from grammarx.engine.limits import Limits
from grammarx.engine.mask_buffers import open_bitmask
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import EmptyLanguageError, GrammarxError, InvalidInputError, VocabularyError
from grammarx.integrations.follower import Follower

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import ModelConfig, VllmConfig

__all__ = ["LogitsProcessor"]

_KEY = "grammarx"

# Sampling options that could cut a valid output short, or leave it no token to go on with.
_CONFLICTS = {
    "stop": "end the constraint with Until(...)",
    "ignore_eos": "leave it out",
    "min_tokens": "put a least length in the constraint",
    "bad_words": "use Avoid(...)",
    "allowed_token_ids": "use Choice(...) or Regex(...)",
    "structured_outputs": "send only one of the two",
    "thinking_token_budget": "use Until(..., max_tokens=...)",
}


class LogitsProcessor(v1.LogitsProcessor, v2.LogitsProcessor):  # type: ignore[misc]
    """Constrains each request that has `extra_args={"grammarx": constraint.to_json()}`."""

    limits = Limits()
    """What one request's constraint may take. Change it in a subclass."""

    def __init__(
        self, vllm_config: VllmConfig, *runner_arguments: Any, **named_arguments: Any
    ) -> None:
        """Runner V1 also passes a device and a flag; V2 passes its requests' state."""
        self._requests: Any = (
            runner_arguments[0] if runner_arguments else named_arguments.get("req_states")
        )
        self._vocabulary = _vocabulary(vllm_config.model_config)
        self._max_model_len: int = vllm_config.model_config.max_model_len
        self._by_row: dict[int, tuple[Follower, list[int]]] = {}
        self._by_slot: dict[int, Follower] = {}

    @classmethod
    def validate_params(cls, sampling_params: SamplingParams) -> None:
        source = _source(sampling_params)
        if source is None:
            return
        try:
            cls._admit(source, sampling_params, _admitting_model())
        except GrammarxError as error:
            raise ValueError(f"{_KEY}: {type(error).__name__}: {error}") from error

    @classmethod
    def _admit(cls, source: Any, params: SamplingParams, model: ModelConfig | None) -> None:
        if not isinstance(source, str):
            raise InvalidInputError(f"send constraint.to_json(), not a {type(source).__name__}")
        for option, remedy in _CONFLICTS.items():
            if getattr(params, option, None):
                raise InvalidInputError(f"{option} cannot go with a constraint; {remedy}")
        if model is None:
            if byte_automaton(from_json(source, cls.limits), cls.limits)._is_empty:
                raise EmptyLanguageError("no text satisfies this constraint")
            return
        vocabulary = _vocabulary(model)
        stops = [token for token in params.stop_token_ids or () if 0 <= token < vocabulary.size]
        if any(vocabulary._texts[token] for token in stops):
            raise InvalidInputError("stop_token_ids holds a token of ordinary text; leave it out")
        _automaton(source, vocabulary, cls.limits).matcher(params.max_tokens)

    def _follow(self, params: SamplingParams, prompt_length: int) -> Follower | None:
        source = _source(params)
        if source is None:
            return None
        room = self._max_model_len - prompt_length
        follower = Follower(self._vocabulary)
        try:
            automaton = _automaton(source, self._vocabulary, self.limits)
            follower.start(automaton, min(params.max_tokens or room, room))
        except Exception as error:  # Whatever it is, the other requests must go on.
            follower.fail(error)
        return follower

    def apply(self, logits: torch.Tensor, ctx: Any = None) -> torch.Tensor:
        rows = self._v1_rows() if ctx is None else self._v2_rows(ctx)
        if rows:
            bitmask = open_bitmask(len(logits), self._vocabulary.size)
            for row, follower, drafts in rows:
                follower.fill(bitmask, row, drafts)
            apply_bitmask(logits, bitmask)
        return logits

    # Runner V1 keeps a request in one row, and shares its growing list of output ids.

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        def added(params: SamplingParams, prompt: list[int] | None, output: list[int]) -> Any:
            follower = self._follow(params, len(prompt or ()))
            return follower and (follower, output)

        v1.process_dict_updates(self._by_row, batch_update, added)

    def _v1_rows(self) -> list[tuple[int, Follower, Sequence[int]]]:
        for follower, output in self._by_row.values():
            known = len(output)
            while known and output[known - 1] == -1:  # A placeholder for a token in flight.
                known -= 1
            follower.truncate(known)
            follower.extend(output[len(follower.tokens) : known])
        return [(row, follower, ()) for row, (follower, _) in self._by_row.items()]

    # Runner V2 keeps a request in one slot, and gives it a row for each draft token as well.

    def add_request(self, req_idx: int, sampling_params: SamplingParams) -> bool:
        self._by_slot.pop(req_idx, None)
        follower = self._follow(sampling_params, int(self._requests.prompt_len.np[req_idx]))
        if follower is not None:
            self._by_slot[req_idx] = follower
        return follower is not None

    def _v2_rows(self, ctx: Any) -> list[tuple[int, Follower, Sequence[int]]]:
        if self._by_slot.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return []
        columns = (ctx.expanded_idx_mapping, ctx.expanded_local_pos, ctx.pos, ctx.input_ids)
        # One copy from the device for the whole batch.
        slots, offsets, positions, fed = torch.stack([c.long() for c in columns]).tolist()
        rows: list[tuple[int, Follower, Sequence[int]]] = []
        for row, (slot, offset) in enumerate(zip(slots, offsets, strict=True)):
            follower = self._by_slot.get(slot)
            if follower is None or positions[row] + 1 < self._requests.prefill_len.np[slot]:
                continue
            if offset == 0:
                self._catch_up(follower, slot, positions[row] + 1, fed[row])
            rows.append((row, follower, fed[row - offset + 1 : row + 1]))
        return rows

    def _catch_up(self, follower: Follower, slot: int, length: int, last_token: int) -> None:
        prompt_length = int(self._requests.prompt_len.np[slot])
        follower.truncate(max(length - prompt_length, 0))
        seen = prompt_length + len(follower.tokens)
        if length - seen > 1:
            follower.extend(self._requests.all_token_ids.gpu[slot, seen : length - 1].tolist())
        if length > seen:
            follower.extend([last_token])


def _source(params: SamplingParams) -> Any:
    return (params.extra_args or {}).get(_KEY)


def _admitting_model() -> ModelConfig | None:
    """The model of the engine that is admitting a request.

    vLLM does not pass it to `validate_params`, which is the only place where a request can be
    refused, and a budget cannot be judged without the vocabulary. So it is read off the caller.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__") == "vllm.v1.engine.input_processor":
            return getattr(frame.f_locals.get("self"), "model_config", None)
        frame = frame.f_back
    return None


# By id, since a ModelConfig does not hash. Holding the config keeps its id from being reused.
_vocabularies: dict[int, tuple[ModelConfig, Vocabulary]] = {}


def _vocabulary(model: ModelConfig) -> Vocabulary:
    if id(model) not in _vocabularies:
        tokenizer = cached_tokenizer_from_config(model)
        if tokenizer is None:
            raise VocabularyError("grammarx needs the tokenizer; do not set skip_tokenizer_init")
        more = model.try_get_generation_config().get("eos_token_id")
        eos_ids = [tokenizer.eos_token_id, *(more if isinstance(more, list) else [more])]
        vocabulary = Vocabulary.from_tokenizer(
            tokenizer, [token for token in eos_ids if token is not None], model.get_vocab_size()
        )
        # vLLM decodes an output as the continuation of its prompt.
        _vocabularies[id(model)] = model, vocabulary._without_dropped_space()
    return _vocabularies[id(model)][1]


@lru_cache(maxsize=32)
def _automaton(source: str, vocabulary: Vocabulary, limits: Limits) -> Automaton:
    return compile(from_json(source, limits)._for_generation(), vocabulary, limits)
