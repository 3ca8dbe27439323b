"""Random Python types, and how grammarx and pydantic disagree on one.

python -m helpers.random_types FIRST COUNT, from tests/, tries the types with those seeds.
"""

import collections
import dataclasses
import datetime as dt
import enum
import ipaddress
import random
import re
import sys
import uuid
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    NamedTuple,
    NotRequired,
    Optional,
    TypeVar,
    Union,
)

import annotated_types
import pydantic
from oracle import BYTES, random_walk
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, WrapValidator
from typing_extensions import TypeAliasType, TypedDict

import grammarx as gx

Level = enum.IntEnum("Level", {"LOW": 1, "HIGH": 7})
Colour = enum.StrEnum("Colour", {"RED": "red", "TEAL": "Teal ", "GREY": "grün"})
Mixed = enum.Enum("Mixed", {"ONE": 1, "WORD": "word"})
Item = TypeVar("Item")
Tree = TypeAliasType("Tree", Union[int, "list[Tree]"])


class Box(pydantic.BaseModel, Generic[Item]):
    item: Item


class Chain(pydantic.BaseModel, Generic[Item]):
    item: Item
    rest: "Chain[Item] | None" = None


class Kind(NamedTuple):
    annotation: Any
    value: Callable[[], Any]
    """Gives a value that is often valid."""
    rules: tuple[str, ...] = ()
    """The families of rules that some of its values can take."""
    is_hashable: bool = True


NOON = dt.datetime(2024, 2, 29, 12)
INTEGERS = [0, 1, -1, 2, 3, 6, 7, 10, 12, 72, -15, 10**20]
EXPONENTS = [1e-7, 1e20, 1.5e300, sys.float_info.max]
"""A union may read the integer 10**20 as the float that equals it."""
FLOATS = [0.0, 0.5, -2.5, 1.0, 3.0, 7.25, 10.0, *EXPONENTS]
TEXTS = ["", "a", "AB", "abc", "Zürich", "ZÜRICH", "yes", "No", "12", "५", "a b", 'q"\n', "猫🐈"]
DELTAS = [dt.timedelta(seconds=each) for each in (0, 1.5, 60, 3605, -90, 86400, 400 * 86400 + 5)]
URLS = ["http://node01:8080", "https://a.example/b?c=é#d", "s3://my-bucket/key", "http://[::1]/"]
ZONES = [None, dt.UTC]
LEAVES = [
    (int, INTEGERS, "number"),
    (float, FLOATS, "number"),
    (pydantic.NonNegativeInt, INTEGERS, "number"),
    (Decimal, [Decimal(each) for each in ("0", "1.50", "-2.5", "7", "12.125")], "number"),
    (Level, list(Level), "number"),
    (Literal[2, 6, 72], [2, 6, 72], "number"),
    (bool, [True, False], "number"),
    (str, TEXTS, "text"),
    (Colour, list(Colour), "text"),
    (Literal["a", "Zürich", "12"], TEXTS, "text"),
    (bytes, [b"", b"a", b"abc"], "length"),
    (dt.date, [dt.date(2024, 2, 28), dt.date(2024, 3, 1), dt.date(1969, 7, 20)], "date"),
    (dt.time, [dt.time(9, 30), dt.time(17, 0, 1, 5), dt.time(23, tzinfo=dt.UTC)], "time"),
    (dt.datetime, [NOON.replace(hour=h, tzinfo=z) for h in (1, 12, 23) for z in ZONES], "datetime"),
    (dt.timedelta, DELTAS, "timedelta"),
    (uuid.UUID, [uuid.UUID(int=7)], None),
    (pydantic.AnyUrl, URLS, None),
    (pydantic.HttpUrl, URLS, None),
    (ipaddress.IPv4Address, ["192.0.2.7"], None),
    (Mixed, list(Mixed), None),
    (None, [None], None),
]
PATTERNS = [
    r"^\w+$",
    r"(?i)^(yes|no|zürich)$",
    r"\A[[:alpha:]]+\z",
    r"^\d*$",
    r"b",
    r"^\p{Lu}",
    r"^[\w--\d]{2}",
    r"^\S*$",
    r"(?s)^.{2,3}$",
    re.compile(r"^ [a-z]+ $", re.VERBOSE | re.IGNORECASE),
    re.compile(r"^\w+\Z", re.ASCII),
]
BOUNDS = {
    "number": [0, 1, 6, 10, -3],
    "date": [dt.date(2024, 2, 28), dt.date(2000, 1, 1)],
    "time": [dt.time(9, 30), dt.time(17, 0, 1, 5)],
    "datetime": [NOON, NOON.replace(tzinfo=dt.UTC)],
    "timedelta": DELTAS,
}
MIXED_ZONES = re.compile(r"Unable to apply constraint '[gl][te]' to supplied value .*\d\d:\d\d")
RESPELLED = re.compile(r'"-?\d[\d.e+-]*"|\d{16}')
"""The numbers of which the manual keeps one spelling, in a set or dict with a minimum length."""
CRASH = "pydantic crashes, comparing a moment that has a zone with one that has none"
REFUSED = "min_length is refused by name"
NARROWED = "the walks validate, but under min_length a dump's number has another spelling"
NO_VERDICT = (CRASH, REFUSED, NARROWED)
VALIDATORS = [
    AfterValidator(lambda value: value),
    BeforeValidator(lambda value: value),
    WrapValidator(lambda value, handler: handler(value)),
]


class Types:
    def __init__(self, seed, longest_minimum=2):
        self.longest_minimum = longest_minimum
        self.rng = random.Random(seed)
        self.has_exponents = True
        """The manual says that a multiple and a unique item are written without one."""
        self.names = (f"Type{number}" for number in range(1000))

    def any(self, depth=3):
        makers = [self.annotated, self.annotated, self.union, self.container, self.record]
        makers += [self.annotated, self.union, self.named, self.mapping]
        return (
            self.rng.choice(makers)(depth - 1)
            if depth > 0 and self.rng.random() < 0.85
            else self.leaf()
        )

    def leaf(self):
        annotation, values, family = self.rng.choice(LEAVES + LEAVES[:2] + LEAVES[7:8] * 4)

        def value():
            return self.rng.choice([v for v in values if self.has_exponents or v not in EXPONENTS])

        return Kind(annotation, value, (family,) * bool(family))

    def rule(self, family):
        choose = self.rng.choice
        if family == "text" and self.rng.random() < 0.6:
            return choose(
                [Field(pattern=choose(PATTERNS))] * 5
                + [StringConstraints(strip_whitespace=True), StringConstraints(to_lower=True)]
            )
        if family in ("text", "length"):
            least = Field(min_length=choose([1, self.longest_minimum]))
            return choose([least, annotated_types.MaxLen(choose([1, 2, 6]))])
        if family == "number" and self.rng.random() < 0.2:
            self.has_exponents = False
            return Field(multiple_of=choose([2, 3]))
        return Field(**{choose(["gt", "ge", "lt", "le"]): choose(BOUNDS[family])})

    def annotated(self, depth):
        inner, stack = self.any(depth), []
        for _ in range(self.rng.randint(1, 3)):
            is_rule = inner.rules and self.rng.random() < 0.7
            stack.append(
                self.rule(self.rng.choice(inner.rules)) if is_rule else self.rng.choice(VALIDATORS)
            )
        return inner._replace(annotation=Annotated[(inner.annotation, *stack)])

    def union(self, depth):
        """Its members take the same rules. A rule on the wrong type is an error in pydantic."""
        first = self.any(depth)
        if self.rng.random() < 0.25:
            maybe = lambda: self.rng.choice([first.value(), None])  # noqa: E731
            return first._replace(annotation=Optional[first.annotation], value=maybe)  # noqa: UP045
        others = [self.any(depth) for _ in range(4)]
        second = next((each for each in others if each.rules == first.rules), others[0])
        return Kind(
            Union[first.annotation, second.annotation],  # noqa: UP007
            lambda: self.rng.choice([first, second]).value(),
            first.rules if first.rules == second.rules else (),
            first.is_hashable and second.is_hashable,
        )

    def several(self, kind):
        return [kind.value() for _ in range(self.rng.randint(0, 3))]

    def container(self, depth):
        item, other = self.any(depth), self.leaf()
        choice = self.rng.randrange(4)
        if choice == 0:
            pair = tuple[item.annotation, other.annotation]
            return Kind(pair, lambda: (item.value(), other.value()), ("length",), item.is_hashable)
        self.has_exponents &= choice == 0
        if choice == 1:
            anything = self.rng.choice([list[Any], set[Any], dict[str, Any], Any])
            value = (
                (lambda: {"k": other.value()})
                if anything == dict[str, Any]
                else lambda: self.several(other)
            )
            return Kind(anything, value, ("length",), False)
        origins = [list, Sequence, collections.deque] + [set, frozenset] * 2 * item.is_hashable
        return Kind(
            self.rng.choice(origins)[item.annotation],
            lambda: self.several(item),
            ("length",),
            False,
        )

    def mapping(self, depth):
        key = self.rng.choice([self.annotated, self.union, lambda _: self.leaf()])(0)
        item = self.any(depth)
        value = lambda: {each: item.value() for each in self.several(key)}  # noqa: E731
        return Kind(dict[key.annotation, item.annotation], value, ("length",), False)

    def record(self, depth):
        first, second, name = self.any(depth), self.any(depth - 1), next(self.names)
        value = lambda: {"a": first.value(), "b": second.value()}  # noqa: E731
        choice = self.rng.randrange(4)
        if choice == 0:
            made = TypedDict(name, {"a": first.annotation, "b": NotRequired[second.annotation]})  # noqa: UP013
        elif choice == 1:
            made = dataclasses.make_dataclass(
                name, [("a", first.annotation), ("b", second.annotation)]
            )
        else:
            config = self.rng.choice([{}, {"extra": "forbid"}, {"str_max_length": 3}])
            fields = {"x": (first.annotation, Field(alias="a")), "b": (second.annotation, ...)}
            made = pydantic.create_model(name, __config__=config, **fields)
        return Kind(made, value, (), False)

    def named(self, depth):
        inner, choice = self.any(depth), self.rng.randrange(5)
        if choice == 0:
            return Kind(Box[inner.annotation], lambda: {"item": inner.value()}, (), False)
        if choice == 1:
            value = lambda: {"item": inner.value(), "rest": {"item": inner.value()}}  # noqa: E731
            return Kind(Chain[inner.annotation], value, (), False)
        if choice == 2:
            return Kind(Tree, lambda: self.rng.choice([3, [], [1, [2, []]]]), (), False)
        return inner._replace(annotation=TypeAliasType(next(self.names), inner.annotation))


def _dumps(adapter, kind):
    """JSON that pydantic writes for valid values, and reads back as it was."""
    for _ in range(5):
        try:
            value = adapter.validate_python(kind.value())
            text = adapter.dump_json(value, by_alias=True, warnings="error")
            if adapter.dump_json(adapter.validate_json(text), by_alias=True) == text:
                yield text.decode()
        except (TypeError, ValueError):
            continue


def disagreement(seed):
    """What went wrong for the type with this seed, or None; and how many texts were tried."""
    # Pydantic fails on a second adapter for an alias of a recursive model, so each has its own.
    kind, twin = Types(seed).any(), Types(seed).any()
    adapter = pydantic.TypeAdapter(kind.annotation)
    try:
        constraint = gx.JsonSchema(twin.annotation)
    except gx.UnsupportedError as error:
        if error.feature != "min_length":
            raise
        return REFUSED, 0
    dumps = list(_dumps(adapter, kind))
    rejected = [text for text in dumps if not constraint.matches(text)]
    for text in rejected:
        uncounted = gx.JsonSchema(Types(seed, longest_minimum=1).any().annotation)
        if not (RESPELLED.search(text) and uncounted.matches(text)):
            return f"rejects {text} for {kind.annotation}", 0
    try:
        automaton = gx.compile(constraint, BYTES)
    except gx.EmptyLanguageError:
        return (f"allows nothing for {kind.annotation}" if dumps else None), 0
    rng = random.Random(seed)
    walks = [random_walk(automaton, rng, budget) for budget in (10, 30, 60)]
    for text in walks:
        try:
            adapter.validate_json(text)
        except (TypeError, ValueError) as error:
            if isinstance(error, TypeError) and MIXED_ZONES.search(str(error)):
                return CRASH, 0
            return f"writes {text!a} for {kind.annotation}: {error!a:.300}", 0
    return (NARROWED if rejected else None), len(dumps) + len(walks)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    faults, texts, undecided = 0, 0, collections.Counter()
    for seed in range(first, first + count):
        try:
            fault, tried = disagreement(seed)
        except Exception as error:
            fault, tried = f"{error!r:.300} for {Types(seed).any().annotation}", 0
        undecided.update([fault] if fault in NO_VERDICT else [])
        faults, texts = faults + (fault not in (None, *NO_VERDICT)), texts + tried
        if fault:
            print(seed, fault, flush=True)
    print(f"{count:,} types, {texts:,} texts, {faults} disagreements")
    for reason in NO_VERDICT:
        print(f"{undecided[reason]} with no verdict: {reason}")
    sys.exit(faults > 0)
