"""What all constraints share, and the operators `+`, `|` and `&`.

A subclass gives its identity (`_key`), its lowering and its stored form.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import replace
from itertools import chain
from typing import Any, ClassVar, cast

from grammarx.constraints.side_target import SideTarget
from grammarx.constraints.spelling import checked_text, literal_text
from grammarx.constraints.splitting import split_text
from grammarx.constraints.stored import CONSTRAINT, StoredForm, spread, to_json
from grammarx.engine import ir
from grammarx.engine.arguments import typed_errors
from grammarx.engine.brief import brief
from grammarx.engine.compiler import matches
from grammarx.engine.forking import delays_fork
from grammarx.engine.limits import DEFAULT_LIMITS, Limits
from grammarx.errors import InvalidConstraintError, UnsupportedError

Requirements = tuple[tuple[str, ...], ...]


class Constraint(ABC):
    """A set of texts. It is immutable and knows no model; it compares, hashes and pickles."""

    _is_regular = False
    """It lowers to an `Expr`, so it can be either side of an `&`."""

    _is_typed = False
    """Its `_value` is more than the text."""

    _is_json = False
    """It holds JSON, so word constraints beside it read escapes decoded."""

    _has_prose = True
    """It holds text other than JSON, where a backslash need not start an escape."""

    _has_words = False
    """It holds a word constraint, which adapts to the other side of an `&`."""

    _depth = 0

    def __init_subclass__(cls) -> None:
        """What every constructor needs; see the two decorators."""
        super().__init_subclass__()
        if init := cls.__dict__.get("__init__"):
            cls.__init__ = typed_errors(delays_fork()(init), InvalidConstraintError)  # type: ignore[method-assign]

    @abstractmethod
    def _key(self) -> Hashable:
        """Everything that tells this constraint from another of its class."""

    @abstractmethod
    def _lower(self, target: ir.Target) -> ir.Symbol:
        """A symbol for exactly these texts, which leaves no condition open at either end.

        A regular constraint gives an `Expr` and adds no rule; any other gives a rule.
        """

    def _lower_as_side(self, target: ir.Target) -> ir.Expr:
        """For a regular constraint: an `Expr` that is right on whatever the other side allows."""
        return cast(ir.Expr, self._lower(target))

    def _value(self, text: str) -> Any:
        """What `Result.value` holds for a valid text."""
        return text

    def _for_generation(self) -> Constraint:
        """This constraint with the defaults that keep a model from stalling."""
        return self

    def _with_source(self, source: str) -> Constraint:
        """This constraint, with `source` given to each `Quote` that has none."""
        return self

    def _requirements(self) -> Requirements:
        """The phrases that every valid text holds, each as its alternatives. A hint for search."""
        return ()

    def matches(self, text: str) -> bool:
        """Whether the whole text satisfies the constraint."""
        return matches(self, text)

    def to_json(self) -> str:
        """A versioned text that holds the whole constraint, for `grammarx.from_json`."""
        return to_json(self)

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> dict[str, Any]:
        """Pydantic calls this for `Annotated[str, constraint]`."""
        schema = handler(core_schema)
        if "x-grammarx" in schema:
            schema = {"allOf": [schema]}
        return {**schema, "x-grammarx": self.to_json()}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash((type(self), self._key()))

    def __add__(self, other: Constraint | str) -> Constraint:
        return Concatenation(self, other)

    def __radd__(self, other: str) -> Constraint:
        return Concatenation(other, self)

    def __or__(self, other: Constraint | str) -> Constraint:
        return Union(self, other)

    def __ror__(self, other: str) -> Constraint:
        return Union(other, self)

    def __and__(self, other: Constraint | str) -> Constraint:
        return Intersection(self, other)

    def __rand__(self, other: str) -> Constraint:
        return Intersection(other, self)


class Literal(Constraint):
    """Exactly this text: what a `str` operand means."""

    _is_regular = True
    _stored = StoredForm("literal", {"text": str})

    def __init__(self, text: str) -> None:
        self._text = checked_text(text, "a literal", empty=True)

    @property
    def text(self) -> str:
        return self._text

    def _key(self) -> Hashable:
        return self._text

    def _lower(self, target: ir.Target) -> ir.Expr:
        return literal_text(self._text)

    def __repr__(self) -> str:
        return repr(self._text)


class _Combination(Constraint):
    """Constraints joined by one operator. A chain is flat, so its length costs no depth."""

    _sign: ClassVar[str]

    def __init__(self, *operands: Constraint | str) -> None:
        if not operands:
            raise InvalidConstraintError(f"{self._sign} needs at least one operand")
        parts = [self._checked(operand) for operand in operands]
        # The operands have summed up their own parts, which keeps a long chain cheap.
        self._is_regular = all(part._is_regular for part in parts)
        self._is_typed = any(part._is_typed for part in parts)
        self._is_json = any(part._is_json for part in parts)
        self._has_prose = any(part._has_prose for part in parts)
        self._has_words = any(part._has_words for part in parts)
        self._depth = max(part._depth + (type(part) is not type(self)) for part in parts)
        self._check_depth(DEFAULT_LIMITS)
        flat: list[Constraint] = []
        for part in parts:
            flat += part.parts if isinstance(part, type(self)) else [part]
        self._parts: tuple[Constraint, ...] = tuple(flat)

    def _checked(self, operand: object) -> Constraint:
        if isinstance(operand, str):
            return Literal(operand)
        if isinstance(operand, Constraint):
            return operand
        raise InvalidConstraintError(
            f"{self._sign} takes constraints and strings, not {brief(operand)}; "
            "wrap a type or a schema in JsonSchema(...), and a list in Choice(...)"
        )

    def _check_depth(self, limits: Limits) -> None:
        limits._check("max_depth", self._depth, "the nesting of +, | and &")

    @property
    def parts(self) -> tuple[Constraint, ...]:
        return self._parts

    def _key(self) -> Hashable:
        return self._parts

    def _lower_parts(self, target: ir.Target) -> list[ir.Symbol]:
        self._check_depth(target.limits)
        return [part._lower(target) for part in self._parts]

    def _for_generation(self) -> Constraint:
        return type(self)(*[part._for_generation() for part in self._parts])

    def _with_source(self, source: str) -> Constraint:
        return type(self)(*[part._with_source(source) for part in self._parts])

    def _requirements(self) -> Requirements:
        return tuple(phrase for part in self._parts for phrase in part._requirements())

    def __repr__(self) -> str:
        return "(" + f" {self._sign} ".join(map(repr, self._parts)) + ")"


class Concatenation(_Combination):
    """One after another. Its value is that of its typed part, or a tuple if there are several."""

    _sign = "+"
    _stored = StoredForm("sequence", {"parts": [CONSTRAINT]}, spread("parts"))

    def _lower(self, target: ir.Target) -> ir.Symbol:
        symbols = self._lower_parts(target)
        return ir.concat(cast(list[ir.Expr], symbols)) if self._is_regular else target.rule(symbols)

    def _value(self, text: str) -> Any:
        if not self._is_typed:
            return text
        pieces = split_text(text, self._parts, [part._is_typed for part in self._parts])
        pairs = zip(self._parts, pieces, strict=True)
        values = [part._value(piece) for part, piece in pairs if part._is_typed]
        return values[0] if len(values) == 1 else tuple(values)


class Union(_Combination):
    """Any of the parts. Its value is that of the first part that matches."""

    _sign = "|"
    _stored = StoredForm("any", {"parts": [CONSTRAINT]}, spread("parts"))

    def _lower(self, target: ir.Target) -> ir.Symbol:
        symbols = self._lower_parts(target)
        if self._is_regular:
            return ir.either(cast(list[ir.Expr], symbols))
        return target.rule(*([symbol] for symbol in symbols))

    def _value(self, text: str) -> Any:
        if not self._is_typed:
            return text
        matching = (part for part in self._parts[:-1] if part.matches(text))
        return next(matching, self._parts[-1])._value(text)

    def _requirements(self) -> Requirements:
        sides = [part._requirements() for part in self._parts]
        common = [phrase for phrase in sides[0] if all(phrase in side for side in sides)]
        own = [[phrase for phrase in side if phrase not in common] for side in sides]
        paired = (tuple(chain(*phrases)) for phrases in zip(*own, strict=False))
        return (*common, *paired)


def _has_an_impossible_phrase(parts: list[tuple[Constraint, ir.Expr]], limits: Limits) -> bool:
    """Try the phrases one at a time: the kernel would give up only after every subset of them."""
    phrases = [expr for part, expr in parts if part._requirements()]
    others = [expr for part, expr in parts if not part._requirements()]
    if len(phrases) < 4 or not others:
        return False
    # One search for all, joined by a byte that no text holds.
    unbroken = ir.repeat(ir.byte_set(bytes(byte for byte in range(256) if byte != 0xC0)))
    trials = [ir.concat([ir.both([p, unbroken, *others]), ir.literal(b"\xc0")]) for p in phrases]
    return ir.example(ir.concat(trials), limits.max_work) is None


class Intersection(_Combination):
    """All of the parts. One, the *subject*, sets what the text is made of; the rest watch it."""

    _sign = "&"
    _stored = StoredForm("all", {"parts": [CONSTRAINT]}, spread("parts"))

    def __init__(self, *operands: Constraint | str) -> None:
        super().__init__(*operands)
        grammars = [type(part).__name__ for part in self._parts if not part._is_regular]
        if len(grammars) > 1:
            raise UnsupportedError(
                f"both sides of & hold a grammar, a schema or a token cap ({grammars[0]} and "
                f"{grammars[1]}); one side must be regular, such as a Regex, Phrase or Avoid. "
                "To meet two schemas, use allOf",
                feature="intersection of grammars",
            )

    def _subject(self) -> Constraint:
        return min(self._parts, key=lambda part: (part._is_regular, part._has_words))

    def _lower(self, target: ir.Target) -> ir.Symbol:
        self._check_depth(target.limits)
        subject = self._subject()
        level = target.watch_level + (not subject._is_regular)
        symbol = subject._lower(replace(target, watch_level=level))
        beside = SideTarget.beside(target, subject._is_json, subject._has_prose)
        lowered = [(p, p._lower_as_side(beside)) for p in self._parts if p is not subject]
        sides = [side for _, side in lowered]
        if not sides:
            return symbol
        if isinstance(symbol, ir.Expr):
            lowered.append((subject, symbol))
        if _has_an_impossible_phrase(lowered, target.limits):
            return ir.NOTHING if self._is_regular else target.rule()
        if isinstance(symbol, ir.Expr):
            return ir.both([symbol, *sides])
        return target.rule([ir.watch(level, ir.both(sides)), symbol, ir.release(level)])

    def _value(self, text: str) -> Any:
        return self._subject()._value(text)
