"""Lexemes that both llguidance and XGrammar offer: shortest matches, and runs of chunks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from grammarx.constraints.spelling import ANY_BYTE
from grammarx.engine import charset, ir
from grammarx.engine.limits import Limits

BLANKS_IN_GENERATION = 64
"""A line break and a deep indent, as in the "flexible" whitespace of `JsonSchema`."""

_SOME_BYTES = ir.repeat(ANY_BYTE, 1)

_Place = tuple[bytes, int]
"""What is left of the chunk being written, and the state of the suffix automaton after it."""


def stopping_at(kept: ir.Expr, ends: ir.Expr) -> ir.Expr:
    """The matches of `kept` that do not go on past a match of `ends`."""
    return ir.minus(kept, ir.concat([ends, _SOME_BYTES]))


def at_least(body: ir.Expr, chars: int) -> ir.Expr:
    """The matches with this many characters or more, at which `max_chars` ends a rule."""
    return ir.both([body, ir.repeat(charset.ANY_CHAR, chars)])


def chunk_runs(chunks: Sequence[str], limits: Limits) -> ir.Expr:
    """Any number of consecutive chunks, or none."""
    spelled = [chunk.encode(errors="surrogatepass") for chunk in chunks if chunk]
    by_chunk = _suffix_automaton(spelled)
    # Two chunks may start alike, so a state over bytes is a set of places.
    states: list[frozenset[_Place]] = [frozenset([(b"", 0)])]
    numbers = {states[0]: 0}
    moves = []
    work = 0
    for state in states:
        following: dict[int, set[_Place]] = defaultdict(set)
        for rest, after in state:
            for text, target in [(rest, after)] if rest else by_chunk[after].items():
                following[text[0]].add((text[1:], target))
        row = []
        for byte, places in sorted(following.items()):
            successor = frozenset(places)
            if successor not in numbers:
                numbers[successor] = len(states)
                states.append(successor)
            row.append((byte, numbers[successor]))
            work += len(places)
        moves.append(row)
        limits._check("max_grammar_symbols", work, "the automaton of a list of substrings")
    ends = [number for number, state in enumerate(states) if not all(rest for rest, _ in state)]
    return ir.dfa(moves, ends)


def _suffix_automaton(chunks: Sequence[bytes]) -> list[dict[bytes, int]]:
    """Each state's moves, by Blumer's construction. Its paths from state 0 are the runs."""
    moves: list[dict[bytes, int]] = [{}]
    link, length = [-1], [0]

    def new_state(its_moves: dict[bytes, int], its_link: int, its_length: int) -> int:
        moves.append(its_moves)
        link.append(its_link)
        length.append(its_length)
        return len(moves) - 1

    last = 0
    for chunk in chunks:
        state, last = last, new_state({}, 0, length[last] + 1)
        while state >= 0 and chunk not in moves[state]:
            moves[state][chunk] = last
            state = link[state]
        if state < 0:
            continue
        known = link[last] = moves[state][chunk]
        if length[known] > length[state] + 1:
            clone = new_state(dict(moves[known]), link[known], length[state] + 1)
            link[known] = link[last] = clone
            while state >= 0 and moves[state].get(chunk) == known:
                moves[state][chunk] = clone
                state = link[state]
    return moves
