"""Errors, as the status and body that OpenAI's clients expect."""

from __future__ import annotations

import logging
from http import HTTPStatus
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException

from grammarx.errors import BudgetError, GrammarxError, QueueFullError

_log = logging.getLogger("grammarx")

_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}


def refusal(error: Exception) -> tuple[int, dict[str, Any]]:
    parameter = None
    if isinstance(error, HTTPException):
        status, message, code = error.status_code, error.detail, HTTPStatus(error.status_code).name
    elif isinstance(error, ValidationError):
        status, code = 400, "invalid_field"
        parameter, message = _first_fault(error)
    elif isinstance(error, GrammarxError):
        status = 429 if isinstance(error, QueueFullError) else 400
        message, code = str(error), type(error).__name__
        parameter = "max_tokens" if isinstance(error, BudgetError) else None
    else:
        _log.error("a request failed", exc_info=error)
        status, message, code = 500, "the server failed; its log has the cause", "internal_error"
    kind = _TYPES.get(status, "invalid_request_error")
    return status, {"error": {"message": message, "type": kind, "param": parameter, "code": code}}


def _first_fault(error: ValidationError) -> tuple[str | None, str]:
    faults = error.errors(include_input=False)
    name = faults[0]["loc"][:1]
    # Of the branches of a union, the one that got furthest is the one that was meant.
    fault = max((f for f in faults if f["loc"][:1] == name), key=lambda f: len(f["loc"]))
    place = ".".join(f"{part!s:.60}" for part in fault["loc"]) or "the body"
    unknown = fault["type"] == "extra_forbidden"
    problem = "this server cannot honour it; leave it out" if unknown else fault["msg"]
    return (f"{name[0]!s:.60}" if name else None), f"{place}: {problem}"
