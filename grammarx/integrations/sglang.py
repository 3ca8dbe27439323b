"""SGLang's grammar backend, which `--grammar-backend grammarx` chooses.

SGLang tells a backend only a grammar's text, and shares the result among requests. A budget belongs
to one request, so we wrap the manager's one method that has the request in hand.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache, wraps
from typing import Any

import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    InvalidGrammarObject,
)
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.runtime_context import get_serving
from sglang.srt.sampling import sampling_params

from grammarx.constraints.queries import for_generation, has_own_thinking
from grammarx.constraints.stops import up_to_stops
from grammarx.engine.bitmask import apply_bitmask
from grammarx.engine.compiler import Compiler
from grammarx.engine.mask_buffers import open_bitmask
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import GrammarxError, InvalidInputError, UnsupportedError
from grammarx.integrations import wire
from grammarx.integrations.follower import Follower
from grammarx.integrations.reply import Reply, Thinking

_FIELDS = {"ebnf": "grammar", "full_assistant_ebnf": "grammar"}
_CONFLICTS = ("ignore_eos", "min_new_tokens", "stop_regex_strs")
_UNSUPPORTED_FLAGS = ("enable_strict_thinking", "constrained_json_whitespace_pattern")


def create_backend(server_args: Any, tokenizer: Any, size: int, eos_ids: Any) -> _Backend:
    for flag in _UNSUPPORTED_FLAGS:
        if getattr(get_serving(), flag, None):
            name = "--" + flag.replace("_", "-")
            raise UnsupportedError(f"grammarx does not support {name}; leave it out", feature=name)
    _show_requests_to_backend()
    more = getattr(tokenizer, "additional_stop_token_ids", None) or ()
    ends = {tokenizer.eos_token_id, *(eos_ids or ()), *more} - {None}
    return _Backend(Vocabulary.from_tokenizer(tokenizer, sorted(ends), size).continuing())


@cache
def _show_requests_to_backend() -> None:
    original = getattr(GrammarManager, "process_req_with_grammar", None)
    if original is None or "get_cached_or_future_value" not in inspect.getsource(original):
        raise UnsupportedError(
            "grammarx cannot serve this SGLang, whose GrammarManager has changed; use SGLang 1.0, "
            "upgrade grammarx, or choose another --grammar-backend",
            feature="SGLang version",
        )

    @wraps(original)
    def process_request(manager: Any, request: Any) -> Any:
        if isinstance(manager.grammar_backend, _Backend):
            manager.grammar_backend.admitting = request, manager.scheduler
        return original(manager, request)

    GrammarManager.process_req_with_grammar = process_request


class _Backend(BaseGrammarBackend):  # type: ignore[misc]
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._compiler = Compiler(vocabulary)
        self.admitting: tuple[Any, Any] = (None, None)
        """The request that the manager is asking about, and the scheduler."""

    def get_cached_or_future_value(
        self, key: tuple[str, str], require_reasoning: bool
    ) -> tuple[Future[Any], bool]:
        """Always a miss, so that neither compiling nor planning holds up the scheduler."""
        return self.executor.submit(self._grammar, key, *self.admitting), False

    def set_cache(self, key: tuple[str, str], value: Any) -> None:
        """A grammar is one request's. Its automaton is in the compiler's cache."""

    def _grammar(self, key: tuple[str, str], request: Any, scheduler: Any) -> Any:
        try:
            reply = self._reply(*key, request, scheduler)
        except GrammarxError as error:
            return InvalidGrammarObject(f"grammarx: {type(error).__name__}: {error}")
        return _Grammar(Follower(self._compiler.vocabulary, reply))

    def _reply(self, kind: str, source: str, request: Any, scheduler: Any) -> Reply:
        params, vocabulary = request.sampling_params, self._compiler.vocabulary
        for option in _CONFLICTS:
            if getattr(params, option, None):
                raise InvalidInputError(f"{option} cannot go with a constraint; leave it out")
        compact = get_serving().constrained_json_disable_any_whitespace
        fields = {_FIELDS.get(kind, kind): source, "disable_any_whitespace": compact}
        constraint = for_generation(wire.from_structured_outputs(fields))
        stops = (token for token in params.stop_token_ids or () if 0 <= token < vocabulary.size)
        blocked = [token for token in stops if token not in vocabulary.eos_ids]
        wire.refuse_needed_stops(blocked, vocabulary, source)
        covers_thinking = kind == "full_assistant_ebnf" or has_own_thinking(constraint)
        thinking = None if covers_thinking else _thinking(request, scheduler.model_config)
        constraint = up_to_stops(constraint, wire.stop_strings(params.stop_strs))
        # A node that only reads the prompt is told to write one token; another writes the rest.
        only_reads = getattr(scheduler.disaggregation_mode, "value", None) == "prefill"
        budget = None if only_reads else params.max_new_tokens
        return Reply(self._compiler.compile(constraint), budget, thinking, blocked)


def _thinking(request: Any, model_config: Any) -> Thinking | None:
    custom = request.sampling_params.custom_params
    if not (request.require_reasoning and get_serving().reasoning_parser):
        return None
    if sampling_params.get_request_reasoning_in_grammar(custom):
        return None
    allowed = getattr(model_config, "request_selectable_think_end_id_sequences", None)
    chosen = sampling_params.get_request_reasoning_end_token_ids(custom, allowed_sequences=allowed)
    closing = list(chosen or model_config.think_end_ids or ())
    if not closing:
        return None
    most = (custom or {}).get("thinking_budget")

    def has_ended(tokens: Sequence[int]) -> bool:
        return list(tokens[-len(closing) :]) == closing

    return Thinking(
        closing, has_ended, max_tokens=most if isinstance(most, int) and most >= 0 else None
    )


class _Grammar(BaseGrammarObject):  # type: ignore[misc]
    def __init__(self, follower: Follower) -> None:
        super().__init__()
        self._follower = follower

    def accept_token(self, token: int) -> None:
        if not (self.is_terminated() or self.try_accept_tokens([token])):
            # SGLang ends this request alone on a ValueError.
            raise InvalidInputError(f"the constraint does not allow the token {token} here")

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        accepted = self._follower.try_extend(tokens)
        if accepted and tokens:
            self.current_token = tokens[-1]
        return accepted

    def rollback(self, k: int) -> None:
        self._follower.truncate(len(self._follower.tokens) - k)

    def is_terminated(self) -> bool:
        return self._follower.is_finished

    def allocate_vocab_mask(self, vocab_size: int, batch_size: int, device: Any) -> torch.Tensor:
        return torch.from_numpy(open_bitmask(batch_size, vocab_size))

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        self._follower.fill(vocab_mask.numpy(), idx)

    @staticmethod
    def reset_vocab_mask(vocab_mask: torch.Tensor) -> None:
        vocab_mask.fill_(-1)

    @staticmethod
    def move_vocab_mask(vocab_mask: torch.Tensor, device: Any) -> torch.Tensor:
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        apply_bitmask(logits, vocab_mask)
