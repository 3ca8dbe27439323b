"""Sets and dicts with a minimum length, whose members must differ in Python, not just as text."""

import dataclasses
import datetime as dt
import enum
import ipaddress
import json
import random
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

import pydantic
import pytest
from oracle import BYTES, random_walk
from pydantic import Field, StringConstraints
from typing_extensions import TypeAliasType

import grammarx as gx

Level = enum.IntEnum("Level", {"LOW": 1, "HIGH": 7})
Price = TypeAliasType("Price", Decimal)
Nested = TypeAliasType("Nested", "int | tuple[Nested, ...]")
LOWERED = StringConstraints(to_lower=True)
ID = "0000000a-0000-0000-0000-000000000000"


@dataclasses.dataclass(frozen=True)
class Stop:
    at: dt.time
    platform: int = 1


def at_least(count, container):
    return Annotated[container, Field(min_length=count)]


def as_keys(*keys):
    return json.dumps(dict.fromkeys(keys, 0), ensure_ascii=False)


# A type, two texts of one value, and a text of another value. The first and last are kept.
STRINGS = [
    (Decimal, "1.5", "1.50", "7"),
    (Price | None, "0", "-0", "-0.25"),
    (dt.time, "09:30:00", "09:30", "09:30:00.500000"),
    (dt.time, "09:30:00.000001", "09:30:00.0000019", "09:30:00Z"),
    (dt.datetime, "2024-02-29T00:00:00", "2024-02-29", "2024-02-29T00:00:00Z"),
    (dt.datetime, "2024-02-29T12:00:00Z", "2024-02-29T13:00:00+01:00", "2024-02-29T13:00:00Z"),
    (dt.timedelta, "PT1M", "PT60S", "-P1Y35DT0.5S"),
    (dt.timedelta, "PT0S", "P0D", "PT23H"),
    (uuid.UUID, ID, ID.upper(), ID.replace("a", "b")),
    (pydantic.HttpUrl, "http://a.example/", "http://A.example", "http://a.example:8080/b?c#d"),
    (pydantic.HttpUrl, "https://a/b", "https://a:443/b", "https://[::1]/%C3%A9"),
    (pydantic.AnyUrl, "s3://a/b", "s3://a/c/../b", "mailto:a@b.example"),
    (ipaddress.IPv6Address, "1::a", "1:0::A", "1:0:0:1::1"),
    (ipaddress.IPv4Interface, "192.0.2.7/32", "192.0.2.7", "192.0.2.7/24"),
    (pydantic.IPvAnyAddress, "::1", "::0001", "192.0.2.7"),
    (pydantic.EmailStr, "ann@example.org", "ann@Example.org", "bo@example.org"),
    (PurePosixPath, "a/b", "a/./b", "/a/b.txt"),
    (Annotated[str, LOWERED], "zürich", "ZÜRICH", "a b"),
    (Annotated[str, StringConstraints(strip_whitespace=True)], "a", "a ", "A"),
]
KEYS = [
    (float, "0.0", "0.000", "1e-07"),
    (float, "0.1", "0.10000000000000001", "1.5e+300"),
    (float, "100.0", "1e2", "-0.0001"),
    (int, "0", "-0", "-12"),
    (int | float, "1", "1.0", "2.5"),
    (Level | float, "7", "7.0", "2"),
    (bool | float, "true", "1", "2.5"),
]
ITEMS = [
    (float, "0.1", "0.10000000000000001", "1.0"),
    (Decimal, '"1"', "1", '"2"'),
    (Decimal | int, "1", '"1"', "2.5"),
    (Any, "true", "1.0", '"a"'),
    (tuple[bool, Decimal], '[true, "1"]', '[true, "1.0"]', '[false, "1"]'),
    (
        Stop,
        '{"at": "09:30:00", "platform": 1}',
        '{"at": "09:30:00"}',
        '{"at": "09:30:00", "platform": 2}',
    ),
]
CASES = [
    *(
        (dict[kind, int], as_keys(one, same), as_keys(one, other))
        for kind, one, same, other in STRINGS + KEYS
    ),
    *(
        (set[kind], f'["{one}", "{same}"]', f'["{one}", "{other}"]')
        for kind, one, same, other in STRINGS
    ),
    *((set[kind], f"[{one}, {same}]", f"[{one}, {other}]") for kind, one, same, other in ITEMS),
]


@pytest.mark.parametrize(("container", "equal", "distinct"), CASES, ids=lambda x: str(x)[:30])
def test_members_that_are_equal_in_python_count_once(container, equal, distinct):
    adapter = pydantic.TypeAdapter(at_least(2, container))
    with pytest.raises(pydantic.ValidationError, match="too_short"):
        adapter.validate_json(equal)
    adapter.validate_json(distinct)
    constraint = gx.JsonSchema(at_least(2, container))
    assert not constraint.matches(equal)
    assert constraint.matches(distinct)


@pytest.mark.parametrize("container", dict.fromkeys(case[0] for case in CASES), ids=str)
def test_the_shortest_members_are_distinct_too(container):
    """A tight budget leaves few texts, so any two spellings of one value would soon meet."""
    annotation = at_least(6, container)
    automaton, rng = gx.compile(gx.JsonSchema(annotation), BYTES), random.Random(0)
    for budget in (1, 8, 20, 150):
        pydantic.TypeAdapter(annotation).validate_json(random_walk(automaton, rng, budget))


def test_any_spelling_will_do_where_nothing_is_counted():
    class Prices(pydantic.BaseModel):
        counted: at_least(2, dict[Price, Price])
        other: at_least(1, dict[Price, int])

    text = '{"counted": {"1": "1.50", "2": "1.50"}, "other": {"1.50": 0}}'
    assert gx.JsonSchema(Prices).matches(text)


@pytest.mark.parametrize(
    "member",
    [
        Fraction,
        frozenset[int],
        ipaddress.IPv6Network,
        tuple[bool | int],
        Nested,
        Annotated[Literal["a", "A"], LOWERED],
    ],
    ids=str,
)
def test_a_count_that_cannot_be_enforced_is_refused(member):
    with pytest.raises(gx.UnsupportedError) as caught:
        gx.JsonSchema(at_least(2, set[member]))
    assert caught.value.feature == "min_length"
    gx.JsonSchema(at_least(1, set[member]))
