"""The engine core's side: one grammar for each request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from vllm.v1.structured_output.backend_types import (
    StructuredOutputBackend,
    StructuredOutputGrammar,
)

from grammarx.constraints.queries import for_generation, has_own_thinking
from grammarx.constraints.stops import up_to_stops
from grammarx.engine.compiler import Compiler
from grammarx.engine.mask_buffers import open_bitmask
from grammarx.errors import UnsupportedError
from grammarx.integrations import vllm_requests, wire
from grammarx.integrations.follower import Follower
from grammarx.integrations.reply import Reply

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import VllmConfig


def start_reply(
    config: VllmConfig,
    params: SamplingParams,
    prompt: Sequence[int],
    reasoning_ended: bool | None = None,
    parser_options: dict[str, Any] | None = None,
) -> Reply:
    """Raises whatever is wrong with a request that has `structured_outputs`."""
    vllm_requests.refuse_conflicts(params)
    names = (*wire.KINDS, *wire.OPTIONS)
    fields = {name: getattr(params.structured_outputs, name) for name in names}
    for name in ("disable_any_whitespace", "disable_additional_properties"):
        fields[name] = fields[name] or getattr(config.structured_outputs_config, name)
    constraint = for_generation(wire.from_structured_outputs(fields))
    vocabulary = vllm_requests.vocabulary_of(config.model_config)
    if blocked := vllm_requests.extra_stop_tokens(params, vocabulary):
        wire.refuse_needed_stops(blocked, vocabulary, str(fields))
    thinking = None
    if not has_own_thinking(constraint):
        thinking = vllm_requests.thinking_of(config, prompt, reasoning_ended, parser_options)
    constraint = up_to_stops(constraint, wire.stop_strings(params.stop))
    budget = vllm_requests.budget_of(params, config.model_config.max_model_len - len(prompt))
    return Reply(Compiler(vocabulary).compile(constraint), budget, thinking, blocked)


class Grammar(StructuredOutputGrammar):  # type: ignore[misc]
    """An exception here would stop the engine, so a request that fails refuses its next token."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        """An illegal draft is refused, and leaves the request as it was."""
        return self._follower.try_extend(tokens)

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self._follower.legal_count(tokens)]

    def rollback(self, num_tokens: int) -> None:
        self._follower.truncate(len(self._follower.tokens) - num_tokens)

    def fill_bitmask(self, bitmask: torch.Tensor, batch_index: int) -> None:
        self._follower.fill(bitmask.numpy(), batch_index)

    def is_terminated(self) -> bool:
        return self._follower.is_finished

    def reset(self) -> None:
        self._follower.truncate(0)


class Backend(StructuredOutputBackend):  # type: ignore[misc]
    def compile_grammar(self, *arguments: Any, **options: Any) -> Grammar:
        raise UnsupportedError(
            "this version of vLLM asks for a grammar without its request, and so without its "
            "budget; unset GRAMMARX_VLLM",
            feature="vLLM version",
        )

    def allocate_token_bitmask(self, max_num_seqs: int) -> torch.Tensor:
        return torch.from_numpy(open_bitmask(max_num_seqs, self.vocab_size))

    def destroy(self) -> None:
        """Automata belong to the vocabulary's cache, so there is nothing to free."""


def with_our_backend(original: Any) -> Any:
    """Wraps the constructor of vLLM's manager."""

    def initialise(manager: Any, vllm_config: VllmConfig) -> None:
        original(manager, vllm_config)
        model = vllm_config.model_config
        tokenizer = getattr(manager, "tokenizer", None)
        if tokenizer is not None:
            vllm_requests.vocabulary_of(model)  # A tokenizer that we cannot read stops the start.
        manager.backend = Backend(vllm_config, tokenizer, model.get_vocab_size())
        manager.backend_name = "grammarx"
        # The thinking's tokens count towards the budget too, so the grammar must see them.
        manager.enable_in_reasoning = True

    return initialise


def create_grammar(manager: Any, request: Any) -> Grammar:
    config, structure = manager.vllm_config, request.structured_output_request
    # A prompt may be given as embeddings, and then only its length is known.
    prompt = request.prompt_token_ids or [0] * request.num_prompt_tokens
    reply = start_reply(
        config,
        request.sampling_params,
        prompt,
        structure.reasoning_ended,
        structure.reasoning_parser_kwargs,
    )
    return Grammar(Follower(vllm_requests.vocabulary_of(config.model_config), reply))
