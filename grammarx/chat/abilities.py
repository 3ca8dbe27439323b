"""What one chat template can show. Each fact is found by a made-up chat, when first needed.

Templates refuse what they do not know, or worse, leave it out. So a fact holds only if every word
of its chat comes out.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from grammarx.chat.messages import Message
from grammarx.constraints.tools.formats import FORMATS, ToolFormat
from grammarx.constraints.tools.learning import Prober, Turn, learn_format, learn_turn
from grammarx.constraints.tools.learning.probes import (
    IDS,
    KEY,
    NAMES,
    call_message,
    definitions,
    prints_parts,
    with_parts,
)
from grammarx.errors import UnsupportedError


def _said(role: str, number: int) -> Message:
    return {"role": role, "content": f"Zqword{number}"}


class Abilities:
    def __init__(self, tokenizer: Any, options: Mapping[str, Any]) -> None:
        self.prober = Prober(tokenizer, options)

    def _shows(self, *chat: Message, with_tools: bool = False) -> bool:
        words = re.findall(r"Zqword\d", repr(chat))
        messages = self.prober.fitted(chat)
        options = {"tools": definitions()} if with_tools and self.tools else {}
        text = self.prober.render(messages, add_generation_prompt=True, **options) or ""
        return all(word in text for word in words) and not prints_parts(text)

    def _always_shows(self, *chat: Message) -> bool:
        """Some templates take another branch when they are given tools."""
        return self._shows(*chat) and (not self.tools or self._shows(*chat, with_tools=True))

    def _shows_calls(
        self, count: int, results: bool, content: str = "", with_tools: bool = True
    ) -> bool:
        if (form := self.prober.call_form) is None:
            return False
        calls = [(NAMES[index], {KEY: f"Zqword{index}"}) for index in range(count)]
        reply = call_message(calls, form) | ({"content": content} if content else {})
        after = [
            _said("tool", 5 + index) | {"tool_call_id": IDS[index], "name": NAMES[index]}
            for index in range(count)
        ]
        chat = [_said("user", 3), reply, *(after if results else [_said("user", 5)])]
        return self._shows(*chat, with_tools=with_tools)

    @cached_property
    def turn(self) -> Turn:
        return learn_turn(self.prober)

    @cached_property
    def format(self) -> ToolFormat | None:
        """The format for a reply that follows any thinking. None if it cannot be learned."""
        try:
            format = learn_format(self.prober, ToolFormat, FORMATS.values())
        except UnsupportedError as error:
            if self.prober.call_form is not None:
                warnings.warn(f"{error}. Until then, the format is hermes", stacklevel=2)
            return None
        notes = tuple(note for note in format.notes if note != format.thinking)
        in_prompt = len(self.turn.no_thinking) - len(self.turn.no_thinking.rstrip())
        return replace(format, notes=notes, padding=max(format.padding - in_prompt, 0))

    @cached_property
    def system(self) -> bool:
        return self._always_shows(_said("system", 0), _said("user", 1))

    @cached_property
    def later_system(self) -> bool:
        turns = ("system",) * self.system + ("user", "assistant", "system", "user")
        return self._always_shows(*(_said(role, index) for index, role in enumerate(turns)))

    @cached_property
    def any_turns(self) -> bool:
        """Whether turns need not alternate, starting with the user's."""
        turns = ("assistant", "user", "user", "assistant", "assistant", "user")
        return self._shows(*(_said(role, index) for index, role in enumerate(turns)))

    @cached_property
    def parts(self) -> bool:
        return self._shows(with_parts(_said("user", 0)))

    @cached_property
    def tools(self) -> bool:
        """Whether it lists the tools that it is given."""
        chat = self.prober.fitted([_said("user", 0)])
        return NAMES[0] in (self.prober.render(chat, tools=definitions()) or "")

    @cached_property
    def results(self) -> bool:
        return self._shows_calls(1, results=True)

    @cached_property
    def calls(self) -> bool:
        return self.results or self._shows_calls(1, results=False)

    @cached_property
    def calls_without_tools(self) -> bool:
        return self._shows_calls(1, self.results, with_tools=False)

    @cached_property
    def raw_arguments(self) -> bool:
        """Whether it writes a call whose arguments are any text."""
        call = {
            "type": "function",
            "id": IDS[0],
            "function": {"name": NAMES[0], "arguments": "Zqword1"},
        }
        reply = {"role": "assistant", "content": "", "tool_calls": [call]}
        return self._shows(_said("user", 0), reply, _said("user", 2))

    @cached_property
    def parallel_calls(self) -> bool:
        return self._shows_calls(2, self.results)

    @cached_property
    def text_with_calls(self) -> bool:
        return self._shows_calls(1, self.results, content="Zqword4")
