"""A format, from replies with one call and with several."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from grammarx.constraints.tools.learning.arguments import (
    NUMBER,
    Found,
    UnlearnableError,
    split_gap,
    styles,
)
from grammarx.constraints.tools.learning.check import AWKWARD_CALLS, PLAIN_CALLS, misreading
from grammarx.constraints.tools.learning.probes import (
    CONTENT,
    IDS,
    KEY,
    NAMES,
    Call,
    Prober,
    is_tag,
)
from grammarx.constraints.tools.learning.turn import learn_turn
from grammarx.constraints.tools.syntax import ID_WITH_NAME, CallSyntax, named_id
from grammarx.errors import InvalidConstraintError, UnsupportedError

Format = TypeVar("Format", bound=CallSyntax)

_LONG_ID = "call_zqidlongerthannine"
_SAMPLES = [(name, {KEY: NUMBER}) for name in NAMES]


def learn_format(prober: Prober, cls: type[Format], known: Iterable[Format]) -> Format:
    """A `known` format that fits is preferred, since it has spellings that models also use."""
    fallback, problem = None, ""
    try:
        learner = _Learner(prober)
        for format in learner.candidates(cls, known) if prober.call_form else ():
            if failure := misreading(format, learner.reply, PLAIN_CALLS):
                problem = failure
            elif not misreading(format, learner.reply, AWKWARD_CALLS):
                return format
            else:  # Some templates mangle such strings, as by trimming them.
                fallback = fallback or format
    except (UnlearnableError, InvalidConstraintError) as error:
        problem = problem or str(error)
    if fallback:
        return fallback
    if not prober.call_form:
        problem = "it writes no tool calls" + (prober.error and f" ({prober.error:.200})")
    name = getattr(prober.tokenizer, "name_or_path", "") or "this tokenizer"
    raise UnsupportedError(
        f"no tool format can be learned from the chat template of {name}: {problem}; pass "
        'format="hermes" or another name to Tools, or describe the format with ToolFormat(...)',
        feature="chat template",
    )


class _Learner:
    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self._turn = learn_turn(prober)
        text = prober.calls(_SAMPLES[:1])
        self._id = "$code"
        if NAMES[0] not in self._turn.reply(text):
            self._id = ID_WITH_NAME
        elif IDS[0] in text and _LONG_ID in prober.calls(_SAMPLES[:1], [_LONG_ID]):
            self._id = "$word"
        self._end = self._ending()
        self._notes = self._content_note()

    def _ending(self) -> str:
        """What ends the turn after calls: what ends any turn, or else a last tag of its own."""
        prober = self._prober
        one, two = (prober.calls(_SAMPLES[:count]) for count in (1, 2))
        tail = (two or one).rpartition(str(NUMBER))[2]
        end = self._turn.end.strip()
        if not end:  # Some templates end a turn only when another follows.
            end = "".join(prober.solid_units(prober.after_earlier_reply())[:1])
            return end if is_tag(end) and tail.rstrip().endswith(end) else ""
        if end in tail:
            return end
        if shared := prober.common_end(tail.rstrip(), end):
            follows_word = tail.rstrip().removesuffix(shared)[-1:].isalpha()
            return "".join(prober.units(shared)[follows_word:]).strip()
        last = "".join(prober.solid_units(tail)[-1:])
        return last if is_tag(last) and two.count(last) <= one.count(last) else ""

    def _content_note(self) -> tuple[str, ...]:
        """Where an answer is marked, text before a call is a message of its own."""
        plain = self._whole(_SAMPLES[:1])
        opening, found, rest = self._whole(_SAMPLES[:1], content=CONTENT).partition(CONTENT)
        if not (self._turn.answer.strip() and found and opening.strip() and NAMES[0] in rest):
            return ()
        if plain == opening + rest:  # It is written even when empty.
            after_header = re.escape(self._prober.solid_units(self._turn.header)[-1])
            closing = re.match(f"(?s)(.*?{after_header})?", rest)
            return (f"{opening}$text{closing[0] if closing else ''}",)
        closing_text = rest.removesuffix(plain)
        return (f"{opening}$text{closing_text}",) if closing_text != rest else ()

    def _whole(self, calls: Sequence[Call], **fields: Any) -> str:
        named = [named_id(name, index) for index, (name, _) in enumerate(calls)]
        ids = named if self._id == ID_WITH_NAME else IDS
        text = self._turn.reply(self._prober.calls(calls, ids, **fields))
        end = text.find(self._end, text.rfind(calls[-1][0]) + 1) if self._end else -1
        return (text if end < 0 else text[:end]).rstrip()

    def reply(self, calls: Sequence[Call], **fields: Any) -> str:
        """What the model itself writes for these calls."""
        text = self._whole(calls, **fields)
        for note in self._notes:
            text = text.removeprefix(note.replace("$text", ""))
        return text

    def candidates(self, cls: type[Format], known: Iterable[Format]) -> Iterator[Format]:
        turn = self._turn
        one = self.reply(_SAMPLES[:1])
        # Where an answer is marked, a call's first blanks stay in its template.
        padding = 0 if turn.answer.strip() else len(one) - len(one.lstrip())
        common: dict[str, Any] = {"padding": padding}
        if turn.opening:
            common["thinking"] = f"{turn.opening}$text{turn.closing}"
        is_parallel = NAMES[1] in self.reply(_SAMPLES[:2])
        for found in styles(self._prober, lambda arguments: self.reply([(NAMES[0], arguments)])):
            for format in known if found.style.is_json else ():
                if format.separator is not None or not is_parallel:
                    separator = format.separator if is_parallel else None
                    own: dict[str, Any] = {
                        "style": found.style,
                        "id": self._id,
                        "end": format.end or self._end,
                    }
                    yield replace(format, separator=separator, **own, **common)
            fields = self._calls(found, is_parallel)
            yield cls(**fields, **self._surroundings(fields), **common)

    def _template(self, calls: Sequence[Call], found: Found) -> str:
        """A reply with slots in place of what the probe put in."""
        text = self.reply(calls).replace(found.sample, "$arguments")
        text = text if self._turn.answer else text.lstrip()
        if self._id == ID_WITH_NAME:
            for index, (name, _) in enumerate(calls):
                text = text.replace(named_id(name, index), "$id")
        return re.sub("|".join(IDS), "$id", re.sub("|".join(NAMES), "$name", text))

    def _calls(self, found: Found, is_parallel: bool) -> dict[str, Any]:
        """The templates of a call and of a group, and what separates calls."""
        one, empty = (self._template([call], found) for call in (_SAMPLES[0], (NAMES[0], {})))
        opening = closing = ""
        separator, groups, others = None, ["$calls"], []
        if is_parallel:
            several = self._template(_SAMPLES, found)
            counted = _counters(several)
            one, empty, several = (counted.sub("$index", text) for text in (one, empty, several))
            if several.count("$arguments") != len(_SAMPLES):
                raise UnlearnableError(
                    "it writes the arguments of several calls unlike those of one"
                )
            before, gap, later_gap, after = several.split("$arguments")
            closer, separator, opener = split_gap(self._prober, before, gap, after)
            opening, closing = before.removesuffix(opener), after.removeprefix(closer)
            call = f"{opener}$arguments{closer}"
            groups = [f"{opening}$calls{closing}"]
            if later_gap != gap:  # As where a template closes the group after every later call.
                others.append(f"{opener}$arguments{later_gap.removesuffix(separator + opener)}")
            if one != opening + call + closing:
                opening, _, closing = one.partition(call)
                groups.insert(0, f"{opening}$call{closing}")
            one = call
        style, empty = found.style, empty.removeprefix(opening).removesuffix(closing)
        nothing = "" if style.entry else "{}"
        folded = one.replace("$arguments" + style.separator, "$arguments")
        if empty != one.replace("$arguments", nothing) and empty == folded.replace(
            "$arguments", ""
        ):
            # The separator also follows the last entry, so it is a part of each.
            one, style = folded, replace(style, entry=style.entry + style.separator, separator="")
        is_covered = re.sub(r"\{\s*\}", "{}", empty) == one.replace("$arguments", nothing)
        has_own = not is_covered and ("$name" in empty or "$id" in empty)
        return {
            "call": (one, *others),
            "empty_call": (empty,) if has_own else (),
            "style": style,
            "id": self._id,
            "group": tuple(groups),
            "separator": separator,
            "spaces_optional": style.is_json and bool(re.search(r'\{[^{}]*"\$name"', one)),
        }

    def _surroundings(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """How calls are told from free text, and what ends each."""
        prober, turn = self._prober, self._turn
        openings = [
            (group.partition("$call")[0] + fields["call"][0]).partition("$")[0].lstrip()
            for group in fields["group"]
        ]
        answer = turn.answer if turn.answer.strip() or not all(openings) else ""
        notes = self._notes
        if answer and self._restarts_after_thinking():
            notes = (f"{turn.opening}$text{turn.closing}", *notes)
        closings = [note.partition("$text")[2] for note in notes]
        markers = [self._marker(text) for text in (*openings, *closings) if text.strip()]
        if answer:  # Plain words may then occur in an answer.
            markers = [m for m in markers if is_tag(m) or any(c.startswith(m) for c in closings)]
        starts = [marker for marker in markers if not marker.strip("[{")]
        text_after = self.reply(_SAMPLES[:1], content=CONTENT).partition(NAMES[0])[2]
        return {
            "markers": tuple(dict.fromkeys(m for m in markers if m not in starts)),
            "starts": tuple(dict.fromkeys(starts)),
            "notes": tuple(dict.fromkeys(notes)),
            "answer": answer,
            "answer_end": turn.end.strip() if len(prober.solid_units(turn.end)) > 1 else "",
            "end": self._end,
            "text_after": CONTENT in text_after and not answer,
        }

    def _restarts_after_thinking(self) -> bool:
        last = self._prober.solid_units(self._turn.closing)[-1:]
        return bool(last) and self._turn.header.strip().endswith(last[0])

    def _marker(self, opening: str) -> str:
        """As much of its start as sets a call apart: a tag, brackets, or up to the first space."""
        first = self._prober.solid_units(opening)[0]
        if is_tag(first):
            return first
        return str(re.findall(r"\[\{|[\[{]|[^\s{\"]+|\S+", opening)[0])


def _counters(several: str) -> re.Pattern[str]:
    """A pattern for the digits that count the calls in a reply with three."""
    _, first, second, *_ = [*several.split("$arguments"), "", ""]
    pairs = enumerate(zip(first, second, strict=False))
    places = [at for at, (one, other) in pairs if one != other and (one + other).isdigit()]
    contexts = (f"(?<={re.escape(first[max(at - 3, 0) : at])})\\d" for at in places)
    return re.compile("|".join(contexts) or "(?!)")
