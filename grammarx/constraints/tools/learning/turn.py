"""What a template writes around an assistant's reply: its header, its thinking and its end."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from grammarx.constraints.tools.learning.probes import (
    ASK,
    CONTENT,
    KEY,
    NAMES,
    REASONING,
    Message,
    Prober,
    is_tag,
    prints_parts,
)

SWITCHES = ("enable_thinking", "thinking")
"""The options of `apply_chat_template` that by convention turn thinking on and off."""

_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "thought", "tool_plan")
_PROBE_CALL = ((NAMES[0], {KEY: 1}),)
_CLOSING_TAG = re.compile(r"</[^<>\s'\"]+>|\[/[^\[\]\s'\"]+\]")


class _Marks(NamedTuple):
    start: str
    """All that precedes the reasoning."""
    closing: str
    """All from the reasoning to the content."""
    field: str = ""


@dataclass(frozen=True)
class Turn:
    """A turn is: header, perhaps thinking, and then an answer or calls."""

    header: str
    """From the end of the user's text to where the model's own writing starts."""
    answer: str = ""
    """What introduces a reply that is text."""
    end: str = ""
    """What follows such a reply."""
    opening: str = ""
    closing: str = ""
    """What surrounds thinking. Both are empty if the template has none."""
    stop: str = ""
    """The part of `closing` by which a model ends its thinking."""
    no_thinking: str = ""
    """What it writes where there is no thinking, such as an empty block."""
    switches: tuple[str, ...] = ()
    reasoning_field: str = ""
    """The field of a message from which it writes thinking."""

    def reply(self, text: str) -> str:
        """What follows the header and any empty thinking, in a text from after the user's."""
        rest = text.removeprefix(self.header)
        opening, closing = (re.escape(mark.strip()) for mark in (self.opening, self.closing))
        optional = "?" if self.no_thinking else ""
        return re.sub(rf"\A\s*({opening}){optional}\s*{closing}", "", rest) if opening else rest


def learn_turn(prober: Prober) -> Turn:
    return _TurnLearner(prober).learn()


class _TurnLearner:
    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self._before, _, self._end = prober.reply({"content": CONTENT}).partition(CONTENT)
        call = prober.calls(_PROBE_CALL)
        self._shared = prober.common_start(self._before, call) if call else self._before
        """What precedes both an answer and a call."""
        self._switches = tuple(filter(self._is_switch, SWITCHES))
        settings = [{}, *({name: on} for name in self._switches for on in (False, True))]
        prompts = (prober.prompt(**setting) for setting in settings)
        # A switch may add to the user's text, after which nothing lines up.
        self._prompts = [p for p in prompts if prober.common_start(p, self._before).strip()]

    def _is_switch(self, name: str) -> bool:
        def whole_prompt(on: bool) -> str | None:
            return self._prober.render([ASK], add_generation_prompt=True, **{name: on})

        return name in self._prober.source and whole_prompt(False) != whole_prompt(True)

    def learn(self) -> Turn:
        for marks in chain(self._from_reasoning(), self._from_prompts(), self._from_tags()):
            if turn := self._with_thinking(*marks):
                return turn
        # The prompt may go further than a finished turn does, or another way.
        prompt = self._prober.prompt()
        header = prompt if prompt and self._shared.startswith(prompt) else self._shared
        return Turn(header, self._before.removeprefix(header), self._end, switches=self._switches)

    def _from_reasoning(self) -> Iterator[_Marks]:
        """From a reply that has reasoning, in whichever field or part the template reads."""
        prober, on = self._prober, dict.fromkeys(self._switches, True)
        fields = [name for name in _REASONING_FIELDS if name in prober.source]
        replies: dict[str, Message] = {f: {"content": CONTENT, f: REASONING} for f in fields}
        if "thinking" in fields:
            thought = {"type": "thinking", "thinking": REASONING}
            replies[""] = {"content": [thought, {"type": "text", "text": CONTENT}]}
        for field, reply in replies.items():
            text = prober.reply(reply, **on)
            start, _, rest = text.partition(REASONING)
            if CONTENT in rest and not prints_parts(text):
                # The opening may be written only by the prompt.
                longer = [prompt for prompt in self._prompts if prompt.startswith(start)]
                start = max(longer, key=len) if longer and start == self._before else start
                yield _Marks(start, rest.partition(CONTENT)[0], field)
        for field in fields:  # Some templates keep thinking only where it leads to a call.
            reasoning: Message = {field: REASONING}
            start, _, rest = prober.calls(_PROBE_CALL, **reasoning).partition(REASONING)
            for mark in prober.solid_units(rest)[:1]:
                yield _Marks(start, re.findall(rf"\s*{re.escape(mark)}\s*", rest)[0], field)

    def _from_prompts(self) -> Iterator[_Marks]:
        """From a prompt that opens thinking, or opens and closes it."""
        for prompt in [*self._prompts, self._before]:
            header = self._prober.common_start(prompt, self._before, *self._prompts)
            units = self._prober.solid_units(prompt.removeprefix(header))
            if not units or not is_tag(units[0]):
                continue
            is_pair = len(units) > 1 and re.findall(r"\w+", units[0]) == re.findall(
                r"\w+", units[-1]
            )
            if is_pair and units[0][1] == "|":
                start, closing, gap = prompt.rpartition(units[-1])
                yield _Marks(start, closing + gap)
            elif units[0][1] != "|" and (prompt != self._before or "/" in units[-1]):
                yield self._marks_of(units[0].replace("/", "", 1))

    def _from_tags(self) -> Iterator[_Marks]:
        """From a template that cuts the thinking out of earlier replies."""
        for closer in dict.fromkeys(_CLOSING_TAG.findall(self._prober.source)):
            opener = closer.replace("/", "", 1)
            earlier = {"role": "assistant", "content": f"{opener}{REASONING}{closer}{CONTENT}"}
            text = self._prober.render([ASK, earlier, ASK]) or ""
            if CONTENT in text and REASONING not in text:
                yield self._marks_of(opener)

    def _marks_of(self, opener: str) -> _Marks:
        """For a pair of tags, with the usual newlines unless a prompt shows that it has none."""
        closer = f"{opener[0]}/{opener[1:]}"
        shown = (re.search(rf"{re.escape(opener)}(\n?)", p) for p in [*self._prompts, self._before])
        gap = next((found[1] for found in shown if found), "\n")
        shared = self._prober.common_start(self._before, *self._prompts)
        header = shared.partition(opener)[0].partition(closer)[0]
        return _Marks(header + opener + gap, gap + closer + 2 * gap)

    def _with_thinking(self, start: str, closing: str, field: str) -> Turn | None:
        prober, before = self._prober, self._before
        units = prober.units(prober.common_start(start, before, *self._prompts))
        # The opening is never blank, and never starts between a tag and its word.
        while units and not start.removeprefix("".join(units)).strip():
            units.pop()
        if units and is_tag(units[-1]) and start.removeprefix("".join(units))[0].isalpha():
            units.pop()
        header = "".join(units)
        opening = start.removeprefix(header)
        is_header = start == before and not is_tag(opening.strip())
        if not closing.strip() or not header.strip() or is_header:
            return None
        first = prober.solid_units(closing)[0]
        stop = first if is_tag(first) else closing.strip().splitlines()[0]
        no_thinking = self._shared.removeprefix(header) if stop in before[len(header) :] else ""
        answer = before.removeprefix(header + no_thinking)
        if answer.strip() in ("", opening.strip()):
            no_thinking, answer = no_thinking and no_thinking + answer, ""
        closing = closing.removesuffix(answer)
        return Turn(
            header, answer, self._end, opening, closing, stop, no_thinking, self._switches, field
        )
