"""Asking again when a type's own validator refuses an output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from grammarx.chat.messages import read_messages
from grammarx.constraints.base import Constraint
from grammarx.constraints.queries import value_of
from grammarx.decoding.task import Result, Task
from grammarx.decoding.task_builder import Request, TaskBuilder
from grammarx.errors import BudgetError, InvalidInputError, NoValidOutputError


@dataclass(frozen=True)
class Retries:
    builder: TaskBuilder
    requests: Sequence[Request]
    tasks: Sequence[Task]
    most: int

    def __call__(self, number: int, attempts: Sequence[Result]) -> Task | None:
        """The next task for a request, whose prompt shows each refused answer and the reason."""
        # The first task's constraint is kept, so that a Quote cannot quote a refused answer.
        request, constraint = self.requests[number], self.tasks[number].constraint
        if constraint is None or len(attempts) > self.most:
            return None
        prompt, is_raw = request.prompt, self.builder.is_raw(request)
        for attempt in attempts:
            if (refusal := _refusal(constraint, attempt.text)) is None:
                return None
            reply = f"That answer was refused.\n{refusal}\nWrite it again, corrected."
            if is_raw:
                prompt += f"{attempt.text}\n\n{reply}\n\n{request.prompt}"
            else:
                prompt = _with_turns(prompt, attempt.text, reply)
        try:
            return self.builder.build(replace(request, prompt=prompt, constraint=constraint))
        except (InvalidInputError, BudgetError):
            return None  # The longer prompt does not fit, and the last answer should not be lost.


def _refusal(constraint: Constraint, text: str) -> str | None:
    try:
        value_of(constraint, text)
    except NoValidOutputError as error:
        if not isinstance(cause := error.__cause__, ValidationError):
            return None
        faults = [("/".join(map(str, fault["loc"])), fault["msg"]) for fault in cause.errors()]
        return "\n".join(f"{where}: {why}" if where else why for where, why in faults)
    return None


def _with_turns(prompt: Any, answer: str, reply: str) -> list[Any]:
    """The chat with two more turns. A prefilled message starts the next answer too."""
    messages = read_messages(prompt)
    is_prefilled = messages[-1]["role"] == "assistant" and "tool_calls" not in messages[-1]
    prefill = [messages.pop()] if is_prefilled else []
    start = prefill[0]["content"] if prefill else ""
    turns = [{"role": "assistant", "content": start + answer}, {"role": "user", "content": reply}]
    return [*messages, *turns, *prefill]
