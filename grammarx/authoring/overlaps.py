"""Finds a text that two Lark terminals both match."""

from __future__ import annotations

import re
from typing import Any

import interegular

from grammarx.constraints.lark.terminals import Terminal
from grammarx.engine import charset, ir
from grammarx.engine.memo import memoize
from grammarx.errors import LimitError

_MAX_WORK = 200_000
# interegular cannot read lookarounds or \b, misreads Unicode, and has no limit on its work, which
# grows exponentially with a count. The kernel searches such patterns instead.
_BEYOND_INTEREGULAR = re.compile(
    r"\(\?<?[=!]|\\[bBwWdDsS]|[^\x00-\x7f]|[0-9]\}|\{[0-9]|(?s:.){200}"
)


def common_text(one: Terminal, other: Terminal) -> str | None:
    """A short text that each lexes whole, if a bounded search finds one."""
    if not charset.intersect(one.first_chars, other.first_chars):
        return None
    patterns = [terminal.definition.pattern.to_regexp() for terminal in (one, other)]
    example = one.string or other.string
    if not example:
        first, second = map(_automaton, patterns)
        if first is not None and second is not None:
            example = _interegular_example(first & second)
        else:
            example = _kernel_example(one, other)
    matches = [re.match(pattern, example or "") for pattern in patterns]
    return example if all(match and match[0] == example for match in matches) else None


@memoize
def _automaton(pattern: str) -> Any:
    if _BEYOND_INTEREGULAR.search(pattern):
        return None
    try:
        return interegular.parse_pattern(pattern).to_fsm()
    except (interegular.Unsupported, interegular.InvalidSyntax):
        return None


def _interegular_example(both: Any) -> str | None:
    try:
        symbols = next(filter(None, both.strings(_MAX_WORK)), ())
    except ValueError:  # out of work
        return None
    unlisted = "\N{LATIN SMALL LETTER E WITH ACUTE}"  # the patterns are ASCII
    return "".join(symbol if isinstance(symbol, str) else unlisted for symbol in symbols)


def _kernel_example(one: Terminal, other: Terminal) -> str | None:
    try:
        example = ir.example(ir.both([ir.closed(one.lexeme), ir.closed(other.lexeme)]), _MAX_WORK)
    except LimitError:
        return None
    return example.decode() if example else None
