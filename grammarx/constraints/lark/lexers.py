"""Lark's lexers as lexemes.

The dynamic lexer matches each terminal alone. The basic and contextual lexers try a set of
terminals in a fixed order, take the first that matches, and then give a pattern's token the type of
a string terminal that equals it. So a token's lexeme is "no earlier terminal matches here, and this
one does". Only rivals that can match in the same place are mentioned, and equal lexemes are one
object, because every distinct lexeme multiplies the work of the parser.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import lark.lexer

from grammarx.constraints.lark.terminals import Terminal
from grammarx.engine import charset, ir
from grammarx.errors import LimitError

# Before 1.3, Lark compared a token with a string using `$`, which allows one more newline.
_AFTER_KEYWORD = (
    ir.EMPTY if hasattr(lark.lexer.Scanner, "fullmatch") else ir.repeat(ir.literal(b"\n"), 0, 1)
)
_MAX_RIVALRY_WORK = 100_000


@dataclass(frozen=True)
class Lexer:
    tokens: dict[str, ir.Expr]
    """The text that becomes a token of each type. Types that never occur are missing."""

    ignored: tuple[ir.Expr, ...]


def dynamic_lexer(
    terminals: Iterable[Terminal], ignore: Collection[str], exclude: Collection[str], complete: bool
) -> Lexer:
    """If `complete`, Lark also matches each prefix of a token as a text of its own."""
    kept = [terminal for terminal in terminals if terminal.name not in exclude]
    ignored = tuple(terminal.lexeme for terminal in kept if terminal.name in ignore)
    tokens = {each.name: ir.closed(each.lexeme) if complete else each.lexeme for each in kept}
    return Lexer(tokens, ignored)


def _members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def _lark_order(terminal: Terminal) -> tuple[int, int, int, str]:
    pattern = terminal.definition.pattern
    return -terminal.definition.priority, -pattern.max_width, -len(pattern.value), terminal.name


def _ascii_mask(chars: charset.CharSet) -> int:
    """A bit for each ASCII character, and one for all the others."""
    mask = 0
    for low, high in chars:
        mask |= (2 << min(high, 128)) - (1 << min(low, 128))
        if high >= 128:
            break
    return mask


def _can_match_together(one: Terminal, other: Terminal) -> bool:
    """Whether both might match at the same place; True when in doubt."""
    if one.string and other.string and (one.string + other.string).isascii():
        return all(a == b for a, b in zip(one.string.lower(), other.string.lower(), strict=False))
    if one.lookbehinds or other.lookbehinds:
        return True
    together = ir.concat([ir.ahead(one.matches), other.matches, charset.ANY_TEXT])
    try:
        return ir.example(together, _MAX_RIVALRY_WORK) is not None
    except LimitError:
        return True


class OrderedLexers:
    """Lark's `BasicLexer` for any subset of the terminals. Sets of them are bit masks."""

    def __init__(
        self, terminals: Iterable[Terminal], ignore: Collection[str], exclude: Collection[str]
    ) -> None:
        self._terminals = sorted(terminals, key=_lark_order)
        self._bits = {terminal.name: 1 << i for i, terminal in enumerate(self._terminals)}
        self._ignored, self._excluded = self._mask(ignore), self._mask(exclude)
        self._starting_alike = self._find_alike()
        self._keywords = [0] * len(self._terminals)
        """Per pattern, the strings that its tokens may become."""

        self._embedded = [0] * len(self._terminals)
        """Per pattern, those of them that Lark leaves to it and does not try by themselves."""

        for index, terminal in enumerate(self._terminals):
            if terminal.string is None:
                self._find_keywords(index)
        self._lexer = cache(self._build_lexer)
        self._token = cache(self._build_token)
        self._lexeme = cache(self._build_lexeme)
        self._union = cache(ir.either)
        self._are_rivals = cache(_can_match_together)

    def over(self, names: Iterable[str]) -> Lexer:
        """The lexer that tries these terminals and the ignored ones."""
        return self._lexer(self._mask(names) | self._ignored)

    def _mask(self, names: Iterable[str]) -> int:
        return sum(self._bits.get(name, 0) for name in set(names))

    def _find_alike(self) -> list[int]:
        """Per terminal, the terminals that may begin with the same character."""
        firsts = [_ascii_mask(terminal.first_chars) for terminal in self._terminals]
        groups: dict[int, int] = {}
        for index, first in enumerate(firsts):
            groups[first] = groups.get(first, 0) | 1 << index
        alike = {a: sum(group for b, group in groups.items() if a & b) for a in groups}
        return [alike[first] for first in firsts]

    def _find_keywords(self, index: int) -> None:
        definition = self._terminals[index].definition
        for other in _members(self._starting_alike[index]):
            keyword = self._terminals[other]
            if not keyword.string or keyword.definition.priority != definition.priority:
                continue
            found = re.match(definition.pattern.to_regexp(), keyword.string)
            if found and found[0] == keyword.string:
                self._keywords[index] |= 1 << other
                if set(keyword.definition.pattern.flags) <= set(definition.pattern.flags):
                    self._embedded[index] |= 1 << other

    def _build_lexer(self, present: int) -> Lexer:
        tried = present
        for index in _members(present):
            tried &= ~self._embedded[index]
        options: dict[int, list[ir.Expr]] = {}
        ignored = []
        for index in _members(tried):
            bit = 1 << index
            earlier = tried & (bit - 1)
            rivals = earlier & self._starting_alike[index]
            if bit & self._ignored:
                if not bit & self._excluded:
                    ignored.append(self._token(index, index, rivals, 0))
                continue
            keywords = present & self._keywords[index]
            options.setdefault(index, []).append(self._token(index, index, rivals, keywords))
            for keyword in _members(keywords):
                alike = self._starting_alike[keyword]
                first_choices = keywords & alike & ((1 << keyword) - 1)
                lexeme = self._token(index, keyword, earlier & alike, first_choices)
                options.setdefault(keyword, []).append(lexeme)
        tokens = {
            self._terminals[kind].name: self._union(tuple(found)) if found[1:] else found[0]
            for kind, found in options.items()
            if not self._excluded >> kind & 1
        }
        return Lexer(tokens, tuple(ignored))

    def _build_token(self, matched: int, kind: int, earlier: int, keywords: int) -> ir.Expr:
        """`matched` wins over `earlier`, and its token is none of `keywords` but is a `kind`."""
        if kind != matched:
            keywords = self._rivals(kind, keywords)
        return self._lexeme(matched, kind, self._rivals(kind, earlier), keywords)

    def _rivals(self, index: int, candidates: int) -> int:
        terminal, terminals = self._terminals[index], self._terminals
        return sum(1 << i for i in _members(candidates) if self._are_rivals(terminals[i], terminal))

    def _build_lexeme(self, matched: int, kind: int, rivals: int, keywords: int) -> ir.Expr:
        lexeme = self._terminals[matched].lexeme
        if kind != matched:
            lexeme = ir.both([ir.concat([self._terminals[kind].matches, _AFTER_KEYWORD]), lexeme])
        if keywords:
            lexeme = ir.minus(lexeme, ir.concat([self._any_of(keywords), _AFTER_KEYWORD]))
        if rivals:
            lexeme = ir.concat([ir.negate(ir.ahead(self._any_of(rivals))), lexeme])
        return lexeme

    def _any_of(self, mask: int) -> ir.Expr:
        return ir.either([self._terminals[index].matches for index in _members(mask)])
