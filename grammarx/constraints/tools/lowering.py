"""Tool calls as ordinary rules. Free text and the opening of the call after it are one lexeme."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from string import ascii_letters, digits

from grammarx.constraints.json_schema.layout import blanks
from grammarx.constraints.markers import free_text, marker
from grammarx.constraints.spelling import any_of, literal_text
from grammarx.constraints.tools.arguments import Arguments
from grammarx.constraints.tools.syntax import CallSyntax, endings, pieces
from grammarx.constraints.tools.tool import Tool
from grammarx.engine import ir
from grammarx.engine.charset import ANY_TEXT

_FREE_SLOTS = {
    "$code": ir.repeat(ir.byte_set(f"{ascii_letters}{digits}".encode()), 9, 9),
    "$word": ir.repeat(ir.byte_set(f"{ascii_letters}{digits}_-".encode()), 1, 64),
    "$index": ir.repeat(ir.byte_set(digits.encode()), 1, 4),
}
_NEWLINE = ir.repeat(ir.literal(b"\n"), 0, 1)


class ReplyRules:
    """The rules for one assistant's reply."""

    def __init__(self, format: CallSyntax, parallel: bool, target: ir.Target) -> None:
        self._format = format
        self._parallel = parallel
        self._target = target
        self._spelled: dict[str, ir.Expr] = {}
        self._text = free_text(format.markers)
        looks_like_call = ir.concat([blanks(None), any_of(format.starts), ANY_TEXT])
        self._first_text = ir.minus(self._text, looks_like_call) if format.starts else self._text

    def reply(self, tools: Sequence[Tool], may_be_text: bool) -> int:
        format, target = self._format, self._target
        body = target.rule()
        if may_be_text:
            text = [marker(format.answer, target), self._first_text, self._end(format.answer_end)]
            target.grammar.add(body, [ir.concat(text)])
        if tools:
            target.grammar.add(body, self._with_calls(self._calls(tools), may_be_text))
        if not format.notes:
            return body
        notes = target.rule(*([self._note(template)] for template in format.notes))
        return target.rule([target.grammar.repetition(notes, None, 0, None), body])

    def _with_calls(self, calls: dict[str, int], may_be_text: bool) -> list[ir.Symbol]:
        format, target = self._format, self._target
        groups = list(format.group)
        if not self._parallel:
            groups = [group for group in groups if "$calls" not in group] or groups
        marked = [group for group in groups if may_be_text and format.follows_text(group)]
        bare = [group for group in groups if group not in marked]
        padding = blanks(format.padding)
        first = target.rule(
            *self._groups(bare, calls, padding), *self._groups(marked, calls, self._first_text)
        )
        if not (may_be_text and format.text_after):
            return [first, ir.concat([_NEWLINE, self._end(format.end)])]
        last = ir.concat([self._text, self._end(format.end)])
        if not (self._parallel and marked):
            return [first, last]
        later = target.rule(*self._groups(marked, calls, self._text))
        return [first, target.grammar.repetition(later, None, 0, None), last]

    def _calls(self, tools: Sequence[Tool]) -> dict[str, int]:
        """For each text that may come before a name, a rule for the rest of the call."""
        format, target = self._format, self._target
        calls: dict[str, int] = defaultdict(target.rule)
        for tool in tools:
            arguments = Arguments(tool, format)
            symbol = arguments.lower(target)
            # Templates that differ only after the arguments share the work up to there.
            tails = defaultdict(list)
            for template in format.templates_for(tool._is_raw):
                head, _, tail = format.with_id(template).partition("$arguments")
                tails[head].append(self._named(tail, tool.name))
            rests: list[tuple[str, list[ir.Symbol]]]
            rests = [(head, [symbol, ir.either(ways)]) for head, ways in tails.items()]
            if format.empty_call and arguments.may_be_empty:
                rests += [(format.with_id(template), []) for template in format.empty_call]
            for head, rest in rests:
                before = head.partition("$name")[0]
                named = self._named(head.removeprefix(before), tool.name)
                target.grammar.add(calls[before], [named, *rest])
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

    def _end(self, end: str) -> ir.Expr:
        """Nothing, or as much of an ending as comes before any EOS."""
        special = self._target.vocabulary.special if self._target.vocabulary else {}
        eos_ids = self._target.vocabulary.eos_ids if self._target.vocabulary else ()
        eos = [name for name, token in special.items() if token in eos_ids] if end else []
        texts = [text for text in endings(end) if not any(name in text for name in eos)]
        return ir.either([ir.EMPTY, *(marker(text, self._target) for text in texts)])

    def _named(self, template: str, name: str) -> ir.Expr:
        first, *later = map(self._spell, template.split("$name"))
        return ir.concat([first, *(part for text in later for part in (literal_text(name), text))])

    def _spell(self, template: str) -> ir.Expr:
        if template not in self._spelled:
            slots = "|".join(map(re.escape, _FREE_SLOTS)) + "|[ \n]" * self._format.spaces_optional
            parts = []
            for index, piece in enumerate(re.split(f"({slots})", template)):
                if piece in _FREE_SLOTS:
                    parts.append(_FREE_SLOTS[piece])
                elif index % 2:
                    parts.append(ir.repeat(literal_text(piece), 0, 1))
                elif piece:
                    parts.append(marker(piece, self._target))
            self._spelled[template] = ir.concat(parts)
        return self._spelled[template]
