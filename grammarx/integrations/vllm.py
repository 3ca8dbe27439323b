"""A logits processor for both of vLLM's model runners.

A request's constraint is compiled twice. At admission, an error rejects that request alone. In the
worker, which is another process, nothing may raise (see `follower`).
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import torch
from vllm.v1.sample import logits_processor as v1
from vllm.v1.worker.gpu.sample import logits_processor as v2

from grammarx.constraints.queries import for_generation, has_own_thinking
from grammarx.constraints.serial import from_json
from grammarx.engine.bitmask import apply_bitmask
from grammarx.engine.compiler import Compiler, byte_automaton
from grammarx.engine.limits import Limits
from grammarx.engine.mask_buffers import new_bitmask
from grammarx.errors import EmptyLanguageError, GrammarxError, InvalidInputError
from grammarx.integrations import vllm_requests
from grammarx.integrations.follower import Follower
from grammarx.integrations.vllm_requests import STORED_KEY, stored_constraint
from grammarx.integrations.wire import refuse_needed_stops

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import ModelConfig, VllmConfig

__all__ = ["LogitsProcessor"]

_CONFLICTS = {
    **vllm_requests.CONFLICTS,
    "stop": "end the constraint with Until(...)",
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
        self._vocabulary = vllm_requests.vocabulary_of(vllm_config.model_config)
        self._config = vllm_config
        settings = getattr(vllm_config, "structured_outputs_config", None)
        self._has_reasoning_parser = bool(settings and settings.reasoning_parser)
        self._by_row: dict[int, tuple[Follower, list[int]]] = {}
        self._by_slot: dict[int, Follower | SamplingParams] = {}

    @classmethod
    def validate_params(cls, sampling_params: SamplingParams) -> None:
        source = stored_constraint(sampling_params)
        if source is None:
            return
        try:
            cls._admit(source, sampling_params, _admitting_model())
        except GrammarxError as error:
            raise ValueError(f"{STORED_KEY}: {type(error).__name__}: {error}") from error

    @classmethod
    def _admit(cls, source: Any, params: SamplingParams, model: ModelConfig | None) -> None:
        if not isinstance(source, str):
            raise InvalidInputError(f"send constraint.to_json(), not a {type(source).__name__}")
        vllm_requests.refuse_conflicts(params, _CONFLICTS)
        constraint = for_generation(from_json(source, cls.limits))
        if model is None:
            if byte_automaton(constraint, cls.limits).is_empty:
                raise EmptyLanguageError("no text satisfies this constraint")
            return
        vocabulary = vllm_requests.vocabulary_of(model)
        refuse_needed_stops(vllm_requests.extra_stop_tokens(params, vocabulary), vocabulary, source)
        budget = vllm_requests.budget_of(params, model.max_model_len)
        Compiler(vocabulary, cls.limits).compile(constraint).matcher(budget)

    def _follow(self, params: SamplingParams, prompt: Sequence[int]) -> Follower:
        follower = Follower(self._vocabulary)
        try:
            constraint = for_generation(from_json(stored_constraint(params), self.limits))
            thinks = self._has_reasoning_parser and not has_own_thinking(constraint)
            follower.start(
                Compiler(self._vocabulary, self.limits).compile(constraint),
                vllm_requests.budget_of(
                    params, self._config.model_config.max_model_len - len(prompt)
                ),
                vllm_requests.thinking_of(self._config, prompt) if thinks else None,
                vllm_requests.extra_stop_tokens(params, self._vocabulary),
            )
        except Exception as error:  # Whatever it is, the other requests must go on.
            follower.fail(error)
        return follower

    def apply(self, logits: torch.Tensor, ctx: Any = None) -> torch.Tensor:
        rows = sorted(self._v1_rows() if ctx is None else self._v2_rows(ctx), key=itemgetter(0))
        bitmask = new_bitmask(len(rows), self._vocabulary.size)
        for place, (_, follower, drafts) in enumerate(rows):
            follower.fill(bitmask, place, drafts)
        if len(rows) == len(logits):
            apply_bitmask(logits, bitmask)
        elif rows:
            index = torch.tensor([row for row, _, _ in rows], device=logits.device)
            constrained = logits.index_select(0, index)
            apply_bitmask(constrained, bitmask)
            logits.index_copy_(0, index, constrained)
        return logits

    # Runner V1 keeps a request in one row, and shares its growing list of output ids.

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        def added(params: SamplingParams, prompt: list[int] | None, output: list[int]) -> Any:
            is_constrained = stored_constraint(params) is not None
            return (self._follow(params, prompt or []), output) if is_constrained else None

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
        is_constrained = stored_constraint(sampling_params) is not None
        if is_constrained:
            self._by_slot[req_idx] = sampling_params
        return is_constrained

    def _follower_in(self, slot: int) -> Follower | None:
        """It starts at the request's first step, by when its prompt is on the device."""
        held = self._by_slot.get(slot)
        if held is None or isinstance(held, Follower):
            return held
        prompt = self._requests.all_token_ids.gpu[slot, : self._requests.prompt_len.np[slot]]
        follower = self._by_slot[slot] = self._follow(held, prompt.tolist())
        return follower

    def _v2_rows(self, ctx: Any) -> list[tuple[int, Follower, Sequence[int]]]:
        if self._by_slot.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return []
        columns = (ctx.expanded_idx_mapping, ctx.expanded_local_pos, ctx.pos, ctx.input_ids)
        # One copy from the device for the whole batch.
        slots, offsets, positions, fed = torch.stack([c.long() for c in columns]).tolist()
        rows: list[tuple[int, Follower, Sequence[int]]] = []
        for row, (slot, offset) in enumerate(zip(slots, offsets, strict=True)):
            follower = self._follower_in(slot)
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


vllm_requests.refuse_beam_search(lambda request: STORED_KEY in (request.vllm_xargs or {}))
