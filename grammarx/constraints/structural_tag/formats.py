"""From the formats of a structural tag to rules. Each method of `_Reader` is one format."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from grammarx.constraints.gbnf import Gbnf
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.regex import Regex
from grammarx.constraints.rules.dispatch import (
    Fixed,
    FreeText,
    joined,
    text_dispatch,
    token_dispatch,
)
from grammarx.constraints.rules.rule_set import RuleSet, Symbol
from grammarx.constraints.rules.tokens import (
    MAX_TOKENS,
    Capped,
    OneOf,
    OtherThan,
    RunWithout,
    TokenRef,
)
from grammarx.constraints.structural_tag.fields import (
    Fields,
    errors_at,
    expect,
    invalid,
    some_text,
    token,
)
from grammarx.constraints.structural_tag.lark import XgrammarLark
from grammarx.constraints.structural_tag.styles import STYLES, StyledSchema
from grammarx.engine.limits import Limits

# A format may leave out its "type". The first of these fields that it has then tells.
_TYPE_BY_FIELD = {
    "begin": "tag",
    "value": "const_string",
    "json_schema": "json_schema",
    "elements": "sequence",
    "triggers": "triggered_tags",
    "separator": "tags_with_separator",
    "content": "optional",
    "rules": "dispatch",
    "excludes": "any_text",
}


class _Within(NamedTuple):
    """Where a format stands. Free text stops at the end of the nearest tag around it."""

    depth: int = 0
    end_texts: tuple[str, ...] = ()
    end_tokens: tuple[TokenRef, ...] = ()


class _Tag(NamedTuple):
    begin: str | OneOf
    rest: list[Symbol]
    pointer: str

    def whole(self) -> list[Symbol]:
        return [*_fixed(self.begin), *self.rest]


def _fixed(text: str | OneOf) -> list[Symbol]:
    return [text] if isinstance(text, OneOf) else [Fixed((text,))] if text else []


def is_tag(data: Any) -> bool:
    """Whether this JSON data is meant as a structural tag, and not as a schema."""
    match data:
        case {"type": str(kind)}:
            return kind == "structural_tag" or kind in _FORMATS
        case {"format": dict()} | {"begin": _, "content": dict(), "end": _}:
            return True
        case {"triggers": list()}:
            return "structures" in data or "tags" in data
    return False


def read(tag: Any, limits: Limits, for_generation: bool) -> RuleSet:
    """`tag` is JSON data: a whole structural tag in either form, or just a format."""
    reader = _Reader(limits, for_generation)
    fields = Fields(tag, "")
    if "structures" in fields or "format" in fields or tag.get("type") == "structural_tag":
        if fields.take("type", str, default="structural_tag") != "structural_tag":
            raise invalid("/type", 'expected "structural_tag"')
        symbols = (
            reader.legacy(fields) if "structures" in fields else reader.inner(fields, "format")
        )
        fields.finish()
    else:
        symbols = reader.format(tag, "")
    reader.rules.add(0, symbols)
    return reader.rules


class _Reader:
    def __init__(self, limits: Limits, for_generation: bool) -> None:
        self.rules = RuleSet()
        self._limits, self._for_generation = limits, for_generation
        self._within = _Within()

    def format(self, data: Any, pointer: str) -> list[Symbol]:
        fields = Fields(data, pointer)
        implied = next((kind for name, kind in _TYPE_BY_FIELD.items() if name in fields), None)
        kind = fields.take("type", str, default=implied)
        if kind not in _FORMATS:
            raise invalid(pointer, f"the type {kind!r:.40} is not one of {', '.join(_FORMATS)}")
        outer = self._within
        self._limits._check("max_depth", outer.depth, "the structural tag's nesting")
        self._within = outer._replace(depth=outer.depth + 1)
        symbols = _FORMATS[kind](self, fields)
        self._within = outer
        fields.finish()
        return symbols

    def inner(self, fields: Fields, name: str = "content") -> list[Symbol]:
        return self.format(fields.take(name, dict), fields.at(name))

    def legacy(self, fields: Fields) -> list[Symbol]:
        tags = []
        for data, pointer in fields.items("structures"):
            structure = Fields(data, pointer)
            schema = structure.take("schema", dict, bool, str)
            content = self._schema(Fields({}, pointer), schema, structure.at("schema"), "json")
            rest = [*content, *_fixed(structure.take("end", str))]
            tags.append(_Tag(structure.take("begin", str), rest, pointer))
            structure.finish()
        return self._triggered(fields, tags)

    def const_string(self, fields: Fields) -> list[Symbol]:
        return _fixed(fields.take("value", str))

    def json_schema(self, fields: Fields, style: str = "json") -> list[Symbol]:
        schema = fields.take("json_schema", dict, bool)
        style = fields.take("style", str, default=style)
        if style not in STYLES:
            raise invalid(fields.at("style"), f"{style!r:.40} is not one of {', '.join(STYLES)}")
        return self._schema(fields, schema, fields.at("json_schema"), style)

    def qwen_xml_parameter(self, fields: Fields) -> list[Symbol]:
        return self.json_schema(fields, "qwen_xml")

    def _schema(self, options: Fields, data: Any, pointer: str, style_name: str) -> list[Symbol]:
        any_order, style = options.flag("any_order"), STYLES[style_name]
        if excludes := options.excludes():
            style = replace(style, excludes=excludes)
        with errors_at(pointer):
            schema = JsonSchema(data, any_order=any_order, extra_keys=False)
        most = options.count("max_whitespace_cnt")
        return [StyledSchema.spaced(schema, style, pointer, most, self._for_generation)]

    def any_text(self, fields: Fields) -> list[Symbol]:
        stops = (*fields.excludes(), *self._within.end_texts)
        return self._capped(fields, FreeText(stops, fields.count("max_chars")))

    def any_tokens(self, fields: Fields) -> list[Symbol]:
        return self._capped(fields, RunWithout(self._excluded_tokens(fields)))

    def _capped(self, fields: Fields, lexeme: FreeText | RunWithout) -> list[Symbol]:
        most = fields.count("max_tokens")
        return [lexeme if most is None else Capped(lexeme, most)]

    def _excluded_tokens(self, fields: Fields) -> tuple[TokenRef, ...]:
        return (*fields.exclude_tokens(), *self._within.end_tokens)

    def token(self, fields: Fields) -> list[Symbol]:
        return [_one_token(fields)]

    def exclude_token(self, fields: Fields) -> list[Symbol]:
        return [OtherThan(self._excluded_tokens(fields))]

    def regex(self, fields: Fields) -> list[Symbol]:
        pattern = fields.take("pattern", str)
        with errors_at(fields.at("pattern")):
            return [Regex(pattern, re.DOTALL, dialect="ecma")]

    def grammar(self, fields: Fields) -> list[Symbol]:
        text, syntax = fields.take("grammar", str), fields.take("syntax", str, default="ebnf")
        if syntax not in ("ebnf", "lark"):
            raise invalid(fields.at("syntax"), 'expected "ebnf" or "lark"')
        with errors_at(fields.at("grammar")):
            if syntax == "lark":
                return [XgrammarLark.read(text, self._limits, self._for_generation)]
            return [Gbnf(text, dialect="xgrammar")]

    def sequence(self, fields: Fields) -> list[Symbol]:
        return joined(symbol for item in fields.items("elements") for symbol in self.format(*item))

    def either(self, fields: Fields) -> list[Symbol]:
        return [self.rules.rule(*[self.format(*item) for item in fields.items("elements")])]

    def repeated(self, fields: Fields, least: int, most: int | None) -> list[Symbol]:
        return self.rules.repeat(self.rules.rule(self.inner(fields)), least, most)

    def repeat(self, fields: Fields) -> list[Symbol]:
        least, most = fields.required_count("min"), fields.take("max", int)
        if most < least and most != -1:
            raise invalid(fields.pointer, "max is less than min; swap them, or use -1 for no max")
        # XGrammar takes a max that no output could reach as none.
        return self.repeated(fields, least, most if 0 <= most <= MAX_TOKENS else None)

    def tag(self, fields: Fields) -> list[Symbol]:
        return self._tag(fields).whole()

    def _tag(self, fields: Fields) -> _Tag:
        begin, end = fields.take("begin", str, dict), fields.take("end", str, list, dict)
        if isinstance(begin, dict):
            begin = _token_format(begin, fields.at("begin"))
        outer = self._within
        if isinstance(end, dict):
            closer = _token_format(end, fields.at("end"))
            self._within = _Within(outer.depth, end_tokens=closer.tokens)
            ending = _fixed(closer)
        else:
            if end == []:
                raise invalid(fields.at("end"), "this list must not be empty")
            texts = [end] if isinstance(end, str) else end
            texts = tuple(expect(text, fields.at("end"), str) for text in texts)
            ending = [Fixed(texts)] if any(texts) else []
            self._within = _Within(outer.depth, end_texts=tuple(filter(None, texts)))
        content = self.inner(fields)
        self._within = outer
        return _Tag(begin, joined([*content, *ending]), fields.pointer)

    def _tags(self, fields: Fields) -> list[_Tag]:
        tags = []
        for item in fields.items("tags"):
            inner = Fields(*item)
            if inner.take("type", str, default="tag") != "tag":
                raise invalid(inner.at("type"), 'expected "tag"')
            tags.append(self._tag(inner))
            inner.finish()
        return tags

    def _any_of(self, tags: list[_Tag]) -> int:
        return self.rules.rule(*(tag.whole() for tag in tags))

    def tags_with_separator(self, fields: Fields) -> list[Symbol]:
        one, separator = self._any_of(self._tags(fields)), _fixed(fields.take("separator", str))
        some = self.rules.rule([one])
        if not fields.flag("stop_after_first"):
            self.rules.add(some, [some, *separator, one])
        return self.rules.repeat(some, fields.flag("at_least_one"), 1)

    def triggered_tags(self, fields: Fields) -> list[Symbol]:
        return self._triggered(fields, self._tags(fields))

    def _triggered(self, fields: Fields, tags: list[_Tag]) -> list[Symbol]:
        triggers = [some_text(*item) for item in fields.items("triggers")]
        branches = []
        for begin, rest, pointer in tags:
            found = {each for each in triggers if isinstance(begin, str) and begin.startswith(each)}
            if len(found) != 1:
                problem = f"its begin must start with exactly one trigger, not {len(found)}"
                raise invalid(pointer, problem)
            branches.append((found.pop(), str(begin), rest))
        excludes = (*fields.excludes(), *self._within.end_texts)
        loop = not fields.flag("stop_after_first")
        free = text_dispatch(self.rules, triggers, branches, excludes, loop)
        return [self._any_of(tags), *free * loop] if fields.flag("at_least_one") else free

    def token_triggered_tags(self, fields: Fields) -> list[Symbol]:
        tags, branches = self._tags(fields), []
        triggers = [token(*item) for item in fields.items("trigger_tokens")]
        for begin, rest, pointer in tags:
            # Only a vocabulary can tell whether a name and an id are one token.
            if isinstance(begin, str) or all(
                type(each) is type(begin.tokens[0]) and each != begin.tokens[0] for each in triggers
            ):
                raise invalid(pointer, "its begin must be one of the trigger tokens")
            branches.append((begin.tokens[0], rest))
        loop = not fields.flag("stop_after_first")
        free = token_dispatch(self.rules, triggers, branches, self._excluded_tokens(fields), loop)
        return [self._any_of(tags), *free * loop] if fields.flag("at_least_one") else free

    def dispatch(self, fields: Fields) -> list[Symbol]:
        pairs = self._pairs(fields, some_text)
        branches = [(trigger, trigger, rest) for trigger, rest in pairs]
        triggers, loop = [trigger for trigger, _ in pairs], fields.flag("loop", default=True)
        return text_dispatch(self.rules, triggers, branches, fields.excludes(), loop)

    def token_dispatch(self, fields: Fields) -> list[Symbol]:
        pairs = self._pairs(fields, token)
        triggers, loop = [trigger for trigger, _ in pairs], fields.flag("loop", default=True)
        return token_dispatch(self.rules, triggers, pairs, fields.exclude_tokens(), loop)

    def _pairs(
        self, fields: Fields, read_trigger: Callable[[Any, str], Any]
    ) -> list[tuple[Any, list[Symbol]]]:
        pairs = []
        for pair, pointer in fields.items("rules"):
            if len(expect(pair, pointer, list)) != 2:
                raise invalid(pointer, "expected a trigger and a format")
            trigger = read_trigger(pair[0], f"{pointer}/0")
            pairs.append((trigger, self.format(pair[1], f"{pointer}/1")))
        return pairs


def _one_token(fields: Fields) -> OneOf:
    return OneOf((token(fields.take("token", int, str), fields.at("token")),))


def _token_format(data: Any, pointer: str) -> OneOf:
    fields = Fields(data, pointer)
    if fields.take("type", str, default="token") != "token":
        raise invalid(pointer, "expected a string or a token format")
    part = _one_token(fields)
    fields.finish()
    return part


_FORMATS: dict[str, Callable[[_Reader, Fields], list[Symbol]]] = {
    "any_text": _Reader.any_text,
    "any_tokens": _Reader.any_tokens,
    "const_string": _Reader.const_string,
    "dispatch": _Reader.dispatch,
    "exclude_token": _Reader.exclude_token,
    "grammar": _Reader.grammar,
    "json_schema": _Reader.json_schema,
    "optional": lambda reader, fields: reader.repeated(fields, 0, 1),
    "or": _Reader.either,
    "plus": lambda reader, fields: reader.repeated(fields, 1, None),
    "qwen_xml_parameter": _Reader.qwen_xml_parameter,
    "regex": _Reader.regex,
    "repeat": _Reader.repeat,
    "sequence": _Reader.sequence,
    "star": lambda reader, fields: reader.repeated(fields, 0, None),
    "tag": _Reader.tag,
    "tags_with_separator": _Reader.tags_with_separator,
    "token": _Reader.token,
    "token_dispatch": _Reader.token_dispatch,
    "token_triggered_tags": _Reader.token_triggered_tags,
    "triggered_tags": _Reader.triggered_tags,
}
