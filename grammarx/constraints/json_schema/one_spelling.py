"""One spelling for each member of a set, or key of a dict, that has a minimum length.

The masks keep such members apart as JSON. Pydantic counts them after reading, when the keys "0.0"
and "0.000" have become one. So each value keeps a single spelling, which is pydantic's own where it
has only one. A type for which we know no such spelling is refused.
"""

from __future__ import annotations

from decimal import Decimal
from functools import cache
from ipaddress import IPv6Address
from itertools import combinations, product

from grammarx.constraints.json_schema.core_schemas import CHANGED, Core, listed_values, walk
from grammarx.constraints.json_schema.document import Schema
from grammarx.constraints.json_schema.keywords import FORMAT
from grammarx.constraints.json_schema.type_patterns import SPECIAL_SCHEME, URL_UNESCAPED
from grammarx.constraints.json_schema.type_scalars import fixed_point, narrowed
from grammarx.errors import UnsupportedError

_DIGITS = 15
"""Decimals with no more significant digits than this never round to the same double."""
_FEW_DIGITS = rf"(?=-?[0.]*(\.?\d){{0,{_DIGITS}}}[0.]*(e|$))"
_SHORTEST = r"(?!-0$)-?\d+(\.\d*[1-9])?"
_SHORTEST_DOUBLE = rf"{_FEW_DIGITS}(?!-?\d{{{_DIGITS + 1}}}){_SHORTEST}"
_REPR = (
    rf"0\.0|{_FEW_DIGITS}-?(0\.0{{0,3}}[1-9](\d*[1-9])?|[1-9]\d{{0,15}}\.(0|\d*[1-9])"
    r"|[1-9](\.\d*[1-9])?e(-(0[5-9]|[1-9]\d|[12]\d\d|30[0-7])|\+(1[6-9]|[2-9]\d|[1-3]\d\d)))"
)
_MOMENT = r"([\d-]{10}T)?\d\d:\d\d:\d\d(\.(?!0{6})\d{6})?Z?"
_DURATION = (
    r"PT0S|-?P([1-9]\d*Y)?(([1-9]\d?|[12]\d\d|3[0-5]\d|36[0-4])D)?"
    r"(T(([1-9]|1\d|2[0-3])H)?(([1-9]|[1-5]\d)M)?((?!0S)[1-5]?\d(\.\d*[1-9])?S)?)?"
)
_NO_CAPITALS = r"[\x00-@\[-\x7f]*"
_SEGMENT = r"(?!\.(/|$))[^/\\]+"

_BY_TYPE = {"time": _MOMENT, "datetime": _MOMENT, "timedelta": _DURATION, "uuid": _NO_CAPITALS}
_EQUAL_KEYS: list[list[object]] = [["true", "True", "1"], ["false", "False", "0"]]
_EQUAL_ITEMS: list[list[object]] = [[True, 1], [False, 0]]
_NUMBERS = ("bool", "int", "float", "decimal")
_CHOICES = ("union", "tagged-union", "literal", "enum", "any")
_RECORDS = ("tuple", "named-tuple", "model", "dataclass")
_REFUSED_TYPES = ("complex", "fraction", "frozenset", "json", "multi-host-url")
_REFUSED_FORMATS = (
    "ipv6interface",
    "ipv6network",
    "ipvanyinterface",
    "ipvanynetwork",
    "name-email",
)


def refusal(members: str) -> UnsupportedError:
    return UnsupportedError(
        f"min_length cannot be enforced on a set or dict of {members}, since different texts can "
        "be equal there in Python; use a list, or test the length with check=",
        feature="min_length",
    )


class OneSpelling:
    """For the members of one set or dict, given as a core schema with no references."""

    def __init__(self, members: Core, are_keys: bool) -> None:
        self._are_keys = are_keys
        parts = list(walk(members))
        choices = [self._numbers(part) for part in parts if part["type"] in _CHOICES]
        mixed = [kinds for kinds in choices if len(kinds) > 1]
        self._is_mixed = bool(mixed)
        """Whether one number could be written as two types, as 1 and 1.0 are."""
        self._has_bool = "bool" in self._numbers(members)
        for part in parts:
            if part["type"] in _REFUSED_TYPES:
                raise refusal(f"{part['type']} values")
            if part["type"] in _RECORDS and any("bool" in kinds for kinds in mixed):
                raise refusal("values with a part that may be a bool or a number")
            if part["type"] == "url" and any(name.startswith("default_") for name in part):
                raise refusal("URLs with defaults")
            if CHANGED in part:
                raise refusal("listed strings that are then stripped or change their case")

    def _numbers(self, schema: Core) -> set[str]:
        """The types of number in it. A key of any type is read as a string."""
        kinds: set[str] = set()
        for part in walk(schema):
            if part["type"] == "any" and not self._are_keys:
                kinds |= {"bool", "int", "float"}
            elif part["type"] in ("literal", "enum"):
                for value in listed_values(part):
                    classes = zip(_NUMBERS, (bool, int, float, Decimal), strict=True)
                    kinds.update([name for name, cls in classes if isinstance(value, cls)][:1])
            elif part["type"] in _NUMBERS:
                kinds.add(part["type"])
        return kinds

    def of_part(self, described: Schema, core: Core) -> Schema:
        """The JSON Schema of a part of the members, with only one text left for each value."""
        rule = self._rule(described, core["type"])
        # Each validator around a value passes its schema on, so it may have the rule already.
        if rule is None or rule in described.get("allOf", ()):
            return described
        return described | {"allOf": [*described.get("allOf", ()), rule]}

    def _rule(self, described: Schema, kind: str) -> Schema | None:
        if kind in ("int", "float", "decimal"):
            return self._number(kind)
        format = described.get("format")
        if format in _REFUSED_FORMATS:
            raise refusal(f"{format} values")
        pattern = _BY_TYPE.get(kind) or _by_format().get(str(format))
        return _text(pattern) if pattern else None

    def _number(self, kind: str) -> Schema | None:
        if kind == "decimal" and not self._is_mixed:
            return _text(_SHORTEST)
        if kind == "int":
            return _text(_SHORTEST) if self._are_keys else None
        if self._are_keys:
            return _text(_SHORTEST_DOUBLE if self._is_mixed else _REPR)
        # Unique items are compared by their exact value, which leaves only the rounding.
        places = range(_DIGITS + 1)
        return {"type": "number", "anyOf": [fixed_point(_DIGITS, each) for each in places]}

    def of_container(self, described: Schema) -> Schema:
        """Python takes True for 1, so only one of the two may appear."""
        if not self._has_bool:
            return described
        keyword = "propertyNames" if self._are_keys else "items"
        for group in _EQUAL_KEYS if self._are_keys else _EQUAL_ITEMS:
            others = combinations(group, len(group) - 1)
            ways = [{keyword: {"not": {"enum": list(each)}}} for each in others]
            described = narrowed(described, {"anyOf": ways})
        return described


def _text(pattern: str) -> Schema:
    return {"type": "string", FORMAT: pattern}


@cache
def _by_format() -> dict[str, str]:
    # Which groups are zero decides where "::" goes.
    layouts = (str(IPv6Address(":".join(groups))) for groups in product("01", repeat=8))
    ipv6 = "|".join(layouts).replace("1", "[1-9a-f][0-9a-f]{0,3}")
    path = f"/|/?{_SEGMENT}(/{_SEGMENT})*"
    return {
        "email": _NO_CAPITALS,
        "ipv4interface": ".*/.*",
        "ipv6": ipv6,
        "ipvanyaddress": rf"[\d.]+|{ipv6}",
        **dict.fromkeys(["path", "file-path", "directory-path"], path),
        "uri": _normal_url(ipv6),
    }


def _normal_url(ipv6: str) -> str:
    """URLs that parsing leaves as they are. The type's own pattern says which are valid."""
    default_port = "((http|ws)://[^/]*:80|(https|wss)://[^/]*:443|ftp://[^/]*:21)/"
    no_path = f"{SPECIAL_SCHEME}//[^/]*$"
    dots = r".*/(\.|%2[eE]){1,2}([/?#]|$)"
    place, tail = rf"([a-z0-9_.-]+|\[({ipv6})\])(:(0|[1-9]\d*))?", f"[{URL_UNESCAPED}]*"
    return (
        f"(?!{default_port}|{no_path}|{dots})[a-z0-9+.-]+:"
        rf"(//{place}(/{tail})?|///(?!/){tail}|\w{tail})"
    )
