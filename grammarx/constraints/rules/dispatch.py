"""Free text that gives way to a rule wherever a trigger occurs, as around tool calls.

As in XGrammar, a special token counts as its name here: free text may hold one, and fixed text
may be written with one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from grammarx.constraints.markers import free_text, marker
from grammarx.constraints.rules.rule_set import Extension, NamesTokens, RuleSet, Symbol
from grammarx.constraints.rules.tokens import (
    ANY_OUTPUT,
    OneOf,
    RunWithout,
    TokenRef,
    holding,
)
from grammarx.constraints.spelling import ANY_BYTES
from grammarx.engine import charset, ir
from grammarx.engine.vocabulary import Vocabulary, special_token_bytes


@dataclass(frozen=True)
class FreeText:
    """Any output that holds none of the stops."""

    stops: tuple[str, ...]
    max_chars: int | None = None

    def _lower(self, target: ir.Target) -> ir.Expr:
        if self.max_chars is not None:
            return ir.both([free_text(self.stops), ir.repeat(charset.ANY_CHAR, 0, self.max_chars)])
        if target.vocabulary is None:
            return free_text(self.stops)
        stops = [marker(stop, target) for stop in self.stops]
        special = target.vocabulary.special
        for stop in self.stops:
            for name in _overlapping(special, stop):
                stops.append(ir.literal(special_token_bytes(special[name])))
        return ir.minus(ANY_OUTPUT, holding(ir.either(stops)))


@dataclass(frozen=True)
class Fixed(NamesTokens):
    """One of these texts. Where one ends with an EOS token's name, that token will do."""

    texts: tuple[str, ...]
    after: FreeText | None = None

    def _up_to_eos(self, vocabulary: Vocabulary | None) -> list[str]:
        names = list(map(vocabulary.label, vocabulary.eos_ids)) if vocabulary else []
        return [text.removesuffix(n) for text in self.texts for n in names if text.endswith(n)]

    def names_eos(self, vocabulary: Vocabulary) -> bool:
        return bool(self._up_to_eos(vocabulary))

    def _lower(self, target: ir.Target) -> ir.Symbol:
        written = [marker(text, target) for text in self.texts]
        ended = [
            ir.concat([marker(text, target), ir.at_end()])
            for text in self._up_to_eos(target.vocabulary)
        ]
        free = self.after._lower(target) if self.after else ir.EMPTY
        lexeme = ir.concat([free, ir.either(written + ended)])
        return target.rule([lexeme]) if ended else lexeme


def joined(symbols: Iterable[Symbol]) -> list[Symbol]:
    """The same sequence, with free text and the fixed text after it as one lexeme.

    Alone, free text can end inside any token, and so each of its masks would walk them all.
    """
    result: list[Symbol] = []
    for symbol in symbols:
        last = result[-1] if result else None
        if isinstance(last, FreeText) and isinstance(symbol, Fixed) and not symbol.after:
            result[-1] = Fixed(symbol.texts, after=last)
        else:
            result.append(symbol)
    return result


def _overlapping(names: Mapping[str, int], stop: str) -> list[str]:
    """The names that could supply a piece of the stop without lying inside it."""
    longest = min(max(map(len, names), default=0), len(stop))
    starts = tuple(stop[:size] for size in range(1, longest))
    ends = tuple(stop[-size:] for size in range(1, longest))
    return [
        name
        for name in names
        if (stop in name or name.endswith(starts) or name.startswith(ends)) and name not in stop
    ]


@dataclass(frozen=True)
class _Opening(Extension):
    """Free text, then `begin`, with no stop that starts before its trigger does."""

    free: FreeText
    trigger: str
    begin: str

    @property
    def stem(self) -> FreeText:
        return self.free

    def extend(self, before: ir.Symbol, target: ir.Target) -> int:
        assert isinstance(before, ir.Expr)
        # After "a", the trigger "aa" would be complete one character early.
        overlaps = [
            marker(stop[:size], target)
            for stop in self.free.stops
            for size in range(max(len(stop) - len(self.trigger), 1), len(stop))
            if self.trigger.startswith(stop[size:])
        ]
        if overlaps:
            before = ir.minus(before, ir.concat([ANY_BYTES, ir.either(overlaps)]))
        # Tags with one trigger share its lexeme. That must not end inside a special token.
        shared = len(self.trigger)
        for name in target.vocabulary.special if target.vocabulary else ():
            if (found := self.begin.rfind(name, 0, len(self.trigger) + len(name) - 1)) >= 0:
                shared = max(shared, found + len(name))
        head, rest = marker(self.begin[:shared], target), marker(self.begin[shared:], target)
        return target.rule([ir.concat([before, head]), *[rest] * (shared < len(self.begin))])


def exits_from_free_text(rules: RuleSet) -> Iterator[str]:
    """The fixed texts that follow some free text, such as the start of each call."""
    for symbol in rules.symbols():
        if isinstance(symbol, _Opening):
            yield symbol.begin
        elif isinstance(symbol, Fixed) and symbol.after:
            yield from filter(None, symbol.texts)


def text_dispatch(
    rules: RuleSet,
    triggers: Sequence[str],
    branches: Sequence[tuple[str, str, Sequence[Symbol]]],
    excludes: Sequence[str],
    loop: bool,
) -> list[Symbol]:
    """A branch is its trigger, the fixed text that starts with that, and what follows."""
    free = FreeText(tuple(dict.fromkeys([*triggers, *excludes])))
    taken = [
        [_Opening(free, trigger, begin), *rest]
        for trigger, begin, rest in branches
        if not any(text in trigger for text in excludes)
    ]
    return _dispatch(rules, free, rules.rule(*taken), loop)


def token_dispatch(
    rules: RuleSet,
    triggers: Sequence[TokenRef],
    branches: Sequence[tuple[TokenRef, Sequence[Symbol]]],
    excludes: Sequence[TokenRef],
    loop: bool,
) -> list[Symbol]:
    """A branch is its trigger, and what follows."""
    free = RunWithout((*triggers, *excludes))
    taken = rules.rule(*([OneOf((trigger,)), *rest] for trigger, rest in branches))
    return _dispatch(rules, free, rules.rule([free, taken]), loop)


def _dispatch(rules: RuleSet, free: Symbol, branch: int, loop: bool) -> list[Symbol]:
    return [*rules.repeat(branch, 0, None), free] if loop else [rules.rule([free], [branch])]
