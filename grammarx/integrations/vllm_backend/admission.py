"""The front end's side: a bad request is refused before the engine core sees it."""

from __future__ import annotations

import asyncio
from contextvars import ContextVar
from typing import Any

from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import StructuredOutputsParams

from grammarx.errors import GrammarxError
from grammarx.integrations.vllm_backend.grammar import start_reply
from grammarx.integrations.vllm_requests import STORED_KEY, stored_constraint

_is_admitted = ContextVar("is_admitted", default=False)


def check_model(params: Any, model_config: Any, *_: Any) -> None:
    """In place of vLLM's own validation, which knows neither the prompt nor our features."""
    if params.structured_outputs is not None and model_config.is_diffusion:
        raise VLLMValidationError("grammarx: a diffusion model cannot follow a constraint")


def admitting(original: Any) -> Any:
    """Wraps `process_inputs`, which every request passes through."""

    def process_inputs(
        inputs: Any, request_id: str, prompt: Any, params: Any, *arguments: Any, **options: Any
    ) -> Any:
        params = _with_stored_constraint(params)
        request = original(inputs, request_id, prompt, params, *arguments, **options)
        if _is_constrained(params) and not _is_admitted.get():
            _admit(inputs.vllm_config, request.sampling_params, request.prompt_token_ids or [])
        return request

    return process_inputs


def admitting_in_a_thread(original: Any) -> Any:
    """Wraps a server's `add_request`, which calls `process_inputs` on the event loop."""

    async def add_request(
        engine: Any, request_id: str, prompt: Any, params: Any, *arguments: Any, **options: Any
    ) -> Any:
        params = _with_stored_constraint(params)
        ids = prompt.get("prompt_token_ids") if isinstance(prompt, dict) else None
        is_admitted = ids is not None and _is_constrained(params)
        if is_admitted:
            reasoning = options.get("reasoning_ended"), options.get("reasoning_parser_kwargs")
            await asyncio.to_thread(_admit, engine.vllm_config, params, ids, *reasoning)
        mark = _is_admitted.set(is_admitted)
        try:
            return await original(engine, request_id, prompt, params, *arguments, **options)
        finally:
            _is_admitted.reset(mark)

    return add_request


def asks_for_structure(request: Any) -> bool:
    """Of a request as it comes over HTTP."""
    has_format = getattr(request.response_format, "type", "text") != "text"
    is_stored = STORED_KEY in (request.vllm_xargs or {})
    return has_format or is_stored or request.structured_outputs is not None


def refuse_offline_beams(*_: Any) -> None:
    raise VLLMValidationError("grammarx: beam search cannot go with a constraint; use n")


def _is_constrained(params: Any) -> bool:
    return getattr(params, "structured_outputs", None) is not None  # Pooling has no such field.


def _admit(*arguments: Any) -> None:
    try:
        start_reply(*arguments)
    except GrammarxError as error:
        raise VLLMValidationError(f"grammarx: {type(error).__name__}: {error}") from error


def _with_stored_constraint(params: Any) -> Any:
    """A constraint that was sent for the logits processor goes through the backend too."""
    stored = stored_constraint(params) if hasattr(params, "structured_outputs") else None
    if stored is None:
        return params
    if _is_constrained(params) or not isinstance(stored, str):
        raise VLLMValidationError("grammarx: send constraint.to_json(), and no other constraint")
    params = params.clone()
    params.extra_args = {k: v for k, v in params.extra_args.items() if k != STORED_KEY}
    params.structured_outputs = StructuredOutputsParams(grammar=stored)
    return params
