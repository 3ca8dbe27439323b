"""Tool calls as ordinary rules. Free text and the opening of the call after it are one lexeme."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from grammarx.constraints.markers import free_text, marker
from grammarx.constraints.spelling import any_of, literal_text
from grammarx.constraints.tools.formats import ID_CHARACTERS, ID_LENGTH, ToolFormat, around, pieces
from grammarx.constraints.tools.tool import Tool
from grammarx.engine import ir
from grammarx.engine.charset import ANY_TEXT

_ID = ir.repeat(ir.byte_set(ID_CHARACTERS.encode()), ID_LENGTH, ID_LENGTH)
_BLANKS = ir.repeat(ir.byte_set(b" \t\r\n"))


class ReplyRules:
    """The rules for one assistant's reply."""

    def __init__(self, format: ToolFormat, parallel: bool, target: ir.Target) -> None:
        self._format = format
        self._parallel = parallel
        self._target = target
        self._text = free_text(format.markers)
        looks_like_call = ir.concat([_BLANKS, any_of(format.starts), ANY_TEXT])
        self._first_text = ir.minus(self._text, looks_like_call) if format.starts else self._text

    def reply(self, tools: Sequence[Tool], may_be_text: bool) -> int:
        format, target = self._format, self._target
        body = target.rule()
        if may_be_text:
            target.grammar.add(body, [ir.concat([marker(format.answer, target), self._first_text])])
        if tools:
            for symbols in self._with_calls(self._calls(tools), may_be_text):
                target.grammar.add(body, [*symbols, *self._end()])
        if not format.notes:
            return body
        notes = target.rule(*([self._note(template)] for template in format.notes))
        return target.rule([target.grammar.repetition(notes, None, 0, None), body])

    def _with_calls(self, calls: dict[str, int], may_be_text: bool) -> list[list[ir.Symbol]]:
        format, target = self._format, self._target
        groups = list(format.group)
        if not self._parallel:
            groups = [group for group in groups if "$calls" not in group] or groups
        marked = [group for group in groups if may_be_text and format._follows_text(group)]
        bare = [group for group in groups if group not in marked]
        first = target.rule(
            *self._groups(bare, calls, ir.EMPTY), *self._groups(marked, calls, self._first_text)
        )
        if not (may_be_text and format.text_after):
            return [[first]]
        if not (self._parallel and marked):
            return [[first, self._text]]
        later = target.rule(*self._groups(marked, calls, self._text))
        return [[first, target.grammar.repetition(later, None, 0, None), self._text]]

    def _calls(self, tools: Sequence[Tool]) -> dict[str, int]:
        """For each text that may come before a name, a rule for the rest of the call."""
        target = self._target
        inputs = [tool._lower(target) for tool in tools]
        calls: dict[str, int] = defaultdict(target.rule)
        for raw in (False, True):
            named = [
                (literal_text(tool.name), symbol)
                for tool, symbol in zip(tools, inputs, strict=True)
                if tool._is_raw == raw
            ]
            # Templates that differ only after the arguments share the work up to there.
            endings = defaultdict(list)
            for before, between, after in map(
                around, self._format._templates(raw) if named else ()
            ):
                endings[before, between].append(self._spell(after))
            for (before, between), afters in endings.items():
                link = self._spell(between)
                choice = target.rule(*([ir.concat([name, link]), input] for name, input in named))
                target.grammar.add(calls[before], [choice, ir.either(afters)])
        return calls

    def _groups(
        self, groups: Sequence[str], calls: dict[str, int], lead: ir.Expr
    ) -> list[list[ir.Symbol]]:
        target = self._target
        alternatives: list[list[ir.Symbol]] = []
        for opening, slot, closing in map(pieces, groups):
            rest: list[ir.Symbol] = [self._spell(closing)] if closing else []
            if self._parallel and slot == "$calls":
                separator = self._format.separator or ""
                more = target.rule()
                for before, call in calls.items():
                    target.grammar.add(more, [self._spell(separator + before), call])
                rest.insert(0, target.grammar.repetition(more, None, 0, None))
            for before, call in calls.items():
                alternatives.append([ir.concat([lead, self._spell(opening + before)]), call, *rest])
        return alternatives

    def _note(self, template: str) -> ir.Expr:
        opening, _, closing = pieces(template)
        return ir.concat([marker(opening, self._target), self._text, marker(closing, self._target)])

    def _end(self) -> list[ir.Expr]:
        end, vocabulary = self._format.end, self._target.vocabulary
        if not end or (vocabulary and vocabulary.special.get(end) in vocabulary.eos_ids):
            return []
        return [ir.repeat(marker(end, self._target), 0, 1)]

    def _spell(self, template: str) -> ir.Expr:
        slots = r"(\$id|[ \n])" if self._format.spaces_optional else r"(\$id)"
        parts = []
        for index, piece in enumerate(re.split(slots, template)):
            if index % 2:
                parts.append(_ID if piece == "$id" else ir.repeat(literal_text(piece), 0, 1))
            elif piece:
                parts.append(marker(piece, self._target))
        return ir.concat(parts)
