"""An LR table as `Grammar.lr_parser` takes it. The kernel's `parsing/lr.h` runs it.

Terminals, rule names, states, lexers, lexemes and follower sets are numbered from 0. Terminal 0 is
the end of the text. With an Indenter, 1 to 3 are its newline, INDENT and DEDENT.
"""

from __future__ import annotations

from collections.abc import Set
from typing import NamedTuple

from grammarx.engine.ir import Expr


class Reduction(NamedTuple):
    origin: int
    """The rule's name."""

    length: int
    followers: int
    """The follower set of the terminals that may come next."""


class Lexing(NamedTuple):
    """How the text is read after a shift. The last two are lexemes."""

    lexer: int = 0
    ignored: int = 0
    ignored_in_brackets: int = 0


class Nesting(NamedTuple):
    """What a state must know of the Indenter."""

    depth_change: int = 0
    """Brackets opened, less those closed, by the symbol that leads to this state."""

    max_depth: int = 0
    """Depths of brackets from this one on behave alike until the state is popped."""

    needs_layout: bool = False
    """A newline, INDENT or DEDENT can come before the state is popped."""


class State(NamedTuple):
    shifts: dict[int, int]
    """From terminals to states."""

    direct: Set[int]
    """The shifted terminals that a search for a way to finish tries first."""

    gotos: dict[int, int]
    """From rule names to states."""

    reductions: list[Reduction]
    lexing: Lexing
    nesting: Nesting


class Indenter(NamedTuple):
    tab_width: int
    max_assumed: int
    """How many nested blocks a completion may have to open."""


class LrTable(NamedTuple):
    states: list[State]
    """The first is the start, and nothing leads to it."""

    final_state: int
    lexemes: list[Expr]
    """The first matches nothing, and stands for "none"."""

    lexers: list[list[int]]
    """Each gives a lexeme for every terminal."""

    follower_sets: list[list[int]]
    indenter: Indenter | None
