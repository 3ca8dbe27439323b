"""The ways, other than JSON, in which models write a tool's arguments, as plain data.

A style only changes how a JSON value is spelled. `notation` turns it into lexemes for the one
lowering, so every keyword of a schema holds in every style.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

from grammarx.constraints.json_schema.layout import STYLES
from grammarx.constraints.json_schema.text import Spelling
from grammarx.constraints.spelling import checked_text
from grammarx.constraints.stored import NULL, StoredForm
from grammarx.errors import InvalidConstraintError

KINDS = ("string", "integer", "number", "boolean", "null", "array", "object")
JSON_STRING = '"$json"'
PYTHON_STRINGS = ("'$python'", '"$python"')

_QUOTED = re.compile(r"(.*)\$(json|python|raw)(.*)", re.DOTALL)
_ESCAPED = (JSON_STRING, *PYTHON_STRINGS)
_TEXT_LISTS = ("types", "strings", "quotes", "stops", "excludes")
_FLAGS = ("python_constants", "nested_python_constants", "any_order")


class Quoting(NamedTuple):
    """One way to write a string: templates for what surrounds it, and its spelling."""

    before: str
    spelling: Spelling
    after: str


class Frame(NamedTuple):
    """What surrounds the value of an entry or an item. An entry's starts after the key."""

    head: str
    tail: str


@dataclass(frozen=True, kw_only=True, repr=False)
class ArgumentStyle:
    """How a tool's arguments are written. The default is JSON."""

    entry: str = ""
    """One argument: `$key`, perhaps `$type`, then `$value`, and perhaps `$key` again. If this is
    empty, the arguments are one value, written like a nested one."""

    separator: str = ""
    """What comes between entries, and between items."""

    item: str = ""
    """One item of an array: perhaps `$type`, then `$value`. If this is set, objects and arrays
    are written as entries and items at every depth."""

    types: tuple[str, ...] = ()
    """The texts of `$type` for a string, integer, number, boolean, null, array and object."""

    strings: tuple[str, ...] = ()
    """The ways to write a string that is an entry's or item's own value. By default, `quotes`."""

    quotes: tuple[str, ...] = (JSON_STRING,)
    """The ways to write a nested string: `"$json"`, `'$python'`, `"$python"`, or any text around
    `$raw`. A raw string has no escapes, and never holds the quote or tag that closes it."""

    key: str = JSON_STRING
    """How the keys of a nested object are written: `"$json"`, `$raw` for no quotes, or `$python`
    for either of Python's quotes, the same throughout one object."""

    stops: tuple[str, ...] = ()
    """More texts that no raw string holds. If some start with its closing quote, then only those
    end the string, and the quote may occur in it otherwise."""

    excludes: tuple[str, ...] = ()
    """Texts that no string or key holds, as it is written."""

    padding: int | None = 0
    """How many blanks may come at `$space`, around entries, and around an entry's value unless
    it is a string. None is any number."""

    whitespace: str | None = None
    """The spacing of nested values, in place of the schema's own: "flexible", "compact", "spaced",
    or "padding" for that in every gap."""

    python_constants: bool = False
    """Whether an entry's own value may also be `True`, `False` or `None`."""

    nested_python_constants: bool = False
    """The same for nested values."""

    any_order: bool = False
    """Whether keys may come in any order, as they must for a model that sorts them."""

    _stored = StoredForm(
        None,
        {
            **dict.fromkeys(("entry", "separator", "item", "key"), str),
            **{name: [str] for name in _TEXT_LISTS},
            **dict.fromkeys(_FLAGS, bool),
            "padding": (int, NULL),
            "whitespace": (str, NULL),
        },
        since=2,
    )

    def __post_init__(self) -> None:
        for name in ("entry", "separator", "item", "key"):
            checked_text(getattr(self, name), f"ArgumentStyle.{name}", empty=True)
        for name in _TEXT_LISTS:
            value = getattr(self, name)
            texts = value if isinstance(value, tuple | list) else (value,)
            role = f"each of ArgumentStyle.{name}"
            checked = (checked_text(text, role, empty=name == "types") for text in texts)
            object.__setattr__(self, name, tuple(checked))
        for name in _FLAGS:
            if not isinstance(getattr(self, name), bool):
                raise _invalid(name, "must be True or False")
        if self.padding is not None and not (type(self.padding) is int and self.padding >= 0):
            raise _invalid("padding", "must be a whole number from 0, or None")
        if self.whitespace not in (None, "padding", *STYLES):
            raise _invalid("whitespace", f"must be None, padding, {', '.join(STYLES)}")
        self._check_frames()
        self._check_strings()

    def _check_frames(self) -> None:
        shape = r"\$key(\$type)?\$value(\$key)?"
        if self.entry and not re.fullmatch(shape, _slots(self.entry)):
            raise _invalid("entry", "needs $key, perhaps $type, then $value")
        if self.entry and not self.key_end:
            raise _invalid("entry", "needs some text that ends the $key")
        if self.item and not (self.entry and _slots(self.item) in ("$value", "$type$value")):
            raise _invalid("item", "needs a $value, perhaps after a $type, and an entry beside it")
        if self.item and not all(map(solid, (*self.frame(self.item), self.frame(self.entry).tail))):
            raise _invalid("item", "and entry need text that opens and closes each $value")
        tag = solid(self.frame(self.entry).tail.partition("$key")[0])
        if self.item and not solid(self.frame(self.item).tail).startswith(tag):
            raise _invalid("item", "must be closed as an entry is")
        if len(self.types) != (len(KINDS) if "$type" in self.entry + self.item else 0):
            raise _invalid("types", f"must go with a $type, and list {', '.join(KINDS)}")

    def _check_strings(self) -> None:
        for name, templates in (("strings", self.strings), ("quotes", self.quotes)):
            for template in templates:
                if template not in _ESCAPED and _slots(template, "json|python|raw") != "$raw":
                    raise _invalid(name, f"must be {', '.join(_ESCAPED)}, or text around $raw")
        if self.key not in (JSON_STRING, "$python", "$raw"):
            raise _invalid("key", f"must be {JSON_STRING}, $python or $raw")
        if not self.quotes or not all(solid(each.rpartition("$raw")[2]) for each in self.quotes):
            raise _invalid("quotes", "needs a template, and a closing quote in each")
        for quoting in self.quotings(bool(self.entry)):
            if quoting.spelling.kind == "raw" and quoting.spelling.ends == self.excludes:
                raise _invalid("strings", "needs a closing quote or tag, or stops, to end a $raw")

    @cached_property
    def is_json(self) -> bool:
        """Whether what it writes is JSON."""
        plain = (self.entry, self.quotes, self.key) == ("", (JSON_STRING,), JSON_STRING)
        return plain and not self.nested_python_constants

    @property
    def key_end(self) -> str:
        """The character that ends an entry's key."""
        return self.frame(self.entry).head.replace("$space", "").partition("$type")[0][:1]

    @cached_property
    def key_quotings(self) -> tuple[Quoting, ...]:
        return tuple(map(self.quoting, PYTHON_STRINGS if self.key == "$python" else [self.key]))

    def frame(self, template: str) -> Frame:
        head, _, tail = template.split("$key", 1)[-1].partition("$value")
        return Frame(head, tail)

    def quotings(self, framed: bool) -> tuple[Quoting, ...]:
        """The ways to write a string that is an entry's or item's own value, or a nested one."""
        if not framed:
            return self._nested_quotings
        tail = self.frame(self.entry).tail
        return tuple(self.quoting(template, tail) for template in self.strings or self.quotes)

    @cached_property
    def _nested_quotings(self) -> tuple[Quoting, ...]:
        return tuple(map(self.quoting, self.quotes))

    def quoting(self, template: str, tail: str = "") -> Quoting:
        before, kind, after = _QUOTED.findall(template)[0]
        if kind != "raw":
            return Quoting("", Spelling(kind, before.encode(), after.encode(), self.excludes), "")
        tag = tail.partition("$key")[0]
        closer = solid(after) or solid(tag) or tag.replace("$space", "")
        is_implied = closer and not any(stop.startswith(closer) for stop in self.stops)
        ends = (*([closer] if is_implied else []), *self.stops, *self.excludes)
        return Quoting(before, Spelling("raw", b"", b"", ends), after)

    def __repr__(self) -> str:
        return repr_without_defaults(self)


def solid(template: str) -> str:
    """Its first stretch of fixed text, without the blanks around it."""
    return next(filter(None, map(str.strip, template.split("$space"))), "")


def repr_without_defaults(data: Any) -> str:
    given = [field.name for field in fields(data) if getattr(data, field.name) != field.default]
    return f"{type(data).__name__}({', '.join(f'{n}={getattr(data, n)!r}' for n in given)})"


def _slots(template: str, names: str = "key|type|value") -> str:
    return "".join(re.findall(rf"\$(?:{names})", template))


def _invalid(field: str, problem: str) -> InvalidConstraintError:
    return InvalidConstraintError(f"ArgumentStyle.{field} {problem}")


JSON_STYLE = ArgumentStyle()
