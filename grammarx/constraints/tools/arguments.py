"""One tool's arguments in one format: the rule for them, and how to read them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from grammarx.constraints.base import Constraint, Intersection
from grammarx.constraints.error_context import errors_within
from grammarx.constraints.json_schema.constraint import JsonSchema
from grammarx.constraints.json_schema.style import JSON_STYLE, ArgumentStyle
from grammarx.constraints.json_schema.styled import Styled
from grammarx.constraints.markers import free_text
from grammarx.constraints.splitting import match_ends
from grammarx.constraints.tools.styled_reader import StyledReader, skip_blanks
from grammarx.constraints.tools.syntax import RAW_KEY, CallSyntax
from grammarx.constraints.tools.tool import RAW_SCHEMA, Tool
from grammarx.engine import ir
from grammarx.engine.compiler import byte_automaton
from grammarx.engine.matcher import Automaton
from grammarx.errors import UnsupportedError

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]]', re.DOTALL)
_CLOSING_TAG = re.compile(r"<[^<>$]+>")
_ANY_SPACING = ArgumentStyle(whitespace="flexible")


class Arguments:
    def __init__(self, tool: Tool, format: CallSyntax) -> None:
        self.tool = tool
        self._format = format
        self._style = format.style
        self.is_json = self._style.is_json and not tool._is_raw
        self.is_verbatim = self._style.is_json and tool._is_raw
        """Whether they are a grammar tool's text, standing where JSON would."""

    @cached_property
    def _schema(self) -> JsonSchema:
        fields = {f"/{RAW_KEY}": self.tool.input}
        return self.tool._schema or JsonSchema(RAW_SCHEMA, extra_keys=False, fields=fields)

    @cached_property
    def _written(self) -> Constraint:
        """The constraint on the text itself."""
        input = self.tool.input
        if self.is_verbatim or self._style == JSON_STYLE:
            return input
        schema = Styled(self._schema, self._style)
        if not self._has_sides:
            return schema
        assert isinstance(input, Intersection)
        return Intersection(*(schema if part is self._schema else part for part in input.parts))

    @property
    def _has_sides(self) -> bool:
        return not self.tool._is_raw and self.tool.input is not self.tool._schema

    @cached_property
    def _checker(self) -> Automaton:
        """For reading: text from elsewhere need not keep our order, spacing and escapes."""
        schema = self._schema._with_plain_strings(False)
        try:
            return byte_automaton(Styled(schema, replace(_ANY_SPACING, any_order=True)))
        except UnsupportedError:
            return byte_automaton(Styled(schema, _ANY_SPACING))

    @property
    def may_be_empty(self) -> bool:
        return not self.tool._is_raw and self.tool.input.matches("{}")

    def lower(self, target: ir.Target) -> ir.Symbol:
        with errors_within(f"the tool {self.tool.name}"):
            symbol = self._written._lower(target)
        if not self.is_verbatim or isinstance(symbol, int):
            return symbol
        # Free text would otherwise run on past the end of its call.
        closers = [call.partition("$arguments")[2] for call in self._format.templates_for(True)]
        stops = [*self._format.markers, *_CLOSING_TAG.findall("".join(closers))]
        return ir.both([symbol, free_text(stops)])

    def readings(self, text: str, start: int) -> Iterator[tuple[int, str]]:
        """Where valid arguments that start here can end, and the input that the tool is given."""
        solid = skip_blanks(text, start)
        if not self._style.is_json:
            yield from self._styled_readings(text, start)
        elif self.is_verbatim or not text.startswith(("{", "["), solid):
            yield from ((end, text[start:end]) for end in match_ends(self._written, text, start))
        elif (end := json_end(text, solid)) and self._accepts(text[solid:end]):
            for padded in range(end, skip_blanks(text, end) + 1):
                yield padded, text[start:padded]

    def _accepts(self, text: str) -> bool:
        if self._written.matches(text):
            return True
        matcher = self._checker.matcher()
        fits = all(map(matcher.accept, text.encode(errors="surrogatepass")))
        return fits and matcher.is_complete and not self._has_sides

    def _styled_readings(self, text: str, start: int) -> Iterator[tuple[int, str]]:
        for end, value in StyledReader(self._style).readings(text, start, self._checker.matcher()):
            if self.tool._is_raw:
                yield end, json.loads(value)[RAW_KEY]
            elif not self._has_sides or self._written.matches(text[start:end]):
                yield end, value


def json_end(text: str, start: int) -> int | None:
    """Where the brackets that open here close."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += (token[0] in "{[") - (token[0] in "}]")
        if depth == 0:
            return token.end()
    return None
