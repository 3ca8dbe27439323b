"""The native kernel. `grammarx.engine.ir` explains expressions and rules."""

from collections.abc import Sequence
from typing import Any, Self, final

@final
class Expr:
    """An immutable set of byte strings, or a zero-width condition. Compares by identity."""

def literal(text: bytes) -> Expr: ...
def byte_set(members: bytes) -> Expr:
    """Any one of these bytes."""

def concat(parts: Sequence[Expr]) -> Expr:
    """One after another; with no parts, the empty string."""

def either(options: Sequence[Expr]) -> Expr:
    """The union; with no options, nothing. Under `first_match`, only for character classes."""

def prefer(options: Sequence[Expr]) -> Expr:
    """The union, where `first_match` tries the options in order."""

def both(parts: Sequence[Expr]) -> Expr:
    """The intersection."""

def minus(kept: Expr, removed: Expr) -> Expr: ...
def repeat(body: Expr, least: int = 0, most: int | None = None, lazy: bool = False) -> Expr:
    """A counter, never unrolled. `lazy` matters only under `first_match`."""

def dfa(moves: Sequence[Sequence[tuple[int, int]]], accepting: Sequence[int]) -> Expr:
    """An explicit automaton that starts in state 0; `moves[state]` holds (byte, next state)."""

def first_match(body: Expr) -> Expr:
    """Only the match that a backtracking engine finds first, given the text that follows."""

def closed(body: Expr) -> Expr:
    """`body` as a whole text: its conditions see nothing before or after it."""

def ahead(body: Expr) -> Expr:
    """The condition that some prefix of the rest of the text matches `body`."""

def behind(body: Expr) -> Expr:
    """The condition that some suffix of this lexeme so far matches `body`; see `remember`."""

def at_end() -> Expr:
    """The condition that no text follows."""

def negate(condition: Expr) -> Expr:
    """The opposite of a zero-width expression."""

def remember(lookbehinds: Sequence[Expr]) -> Expr:
    """A zero-width lexeme: from here to `release(0)`, these `behind`s see earlier lexemes."""

def watch(level: int, side: Expr) -> Expr:
    """A zero-width lexeme: the text from here to `release(level)` must match `side`."""

def release(level: int) -> Expr:
    """A zero-width lexeme that ends a `watch`. Level 0 ends the text for all other conditions."""

def substrings(text: str, joining: Sequence[tuple[int, int]], unique: bool) -> Expr:
    """The pieces of `text` that do not start or end between two of the `joining` code points.

    With `unique`, only those that have one occurrence among the places where a piece may start.
    """

@final
class Decoder:
    """A transducer from escaped text to bytes, which is never freed; see `lexemes/decoded.h`."""

    def __init__(self, moves: Sequence[Sequence[tuple[int, bytes, int]]]) -> None:
        """`moves[state]` holds (the byte read, the bytes written, the next state)."""

def decoded(body: Expr, decoder: Decoder) -> Expr:
    """The texts that decode to a text of `body`."""

def expression_bytes_made() -> int: ...
def work_done() -> int: ...
def matches_text(expr: Expr, text: bytes, max_work: int) -> bool: ...
def find_example(expr: Expr, max_work: int) -> bytes | None:
    """A short text that `expr` matches, or None if there is none."""

@final
class Grammar:
    """Rules under construction. A rule is an int; a symbol is a rule or a lexeme (`Expr`)."""

    def __init__(self) -> None: ...
    def rule(self) -> int:
        """A new rule that matches nothing until alternatives are added."""

    def add(self, rule: int, symbols: Sequence[Expr | int]) -> None:
        """Add an alternative. Any recursion or ambiguity is allowed."""

    def timed(self, lexeme: Expr, max_tokens: int) -> int:
        """A rule for `lexeme`. After so many tokens in it, only the shortest way on is allowed."""

    def lr_parser(self, table: tuple[Any, ...]) -> int:
        """A rule for an LR table, with the named fields of `constraints.lr_table.LrTable`."""

    def repetition(
        self,
        item: int | None,
        separator: Expr | None,
        least: int,
        most: int | None,
        marked: int | None = None,
        marked_least: int = 0,
        marked_most: int | None = None,
    ) -> int:
        """A rule for `least` to `most` separated items, so many of them `marked`, at no cost.

        Each is an `item` or a `marked`. An unbounded repetition's items must not match nothing.
        """

    def distinct_items(
        self,
        empty: Expr,
        opener: Expr,
        separator: Expr,
        closer: Expr,
        items: Sequence[int],
        least: int,
        most: int | None,
    ) -> int:
        """A rule for a list of distinct JSON values; see `kernel/parsing/distinct.h`.

        `items` has a rule for each position, and the last goes on.
        """

    def collection(
        self,
        empty: Expr,
        opener: Expr,
        separator: Expr,
        closer: Expr,
        link: Expr | None,
        members: Sequence[tuple[bytes, int | None, bool, bool]],
        others: Sequence[tuple[Expr, int | None, bool]],
        least: int,
        most: int | None,
    ) -> int:
        """A rule for `empty`, or `opener entry (separator entry)* closer` with distinct keys.

        An entry is a key, then `link` and a value if it has a value rule. Keys compare as bytes.
        A member is (key, value, required, ordered). Ordered members keep their order; all other
        entries may come whenever no required ordered member is missing. A class of others is
        (keys, value, required), where required means at least one. Classes are disjoint, have no
        open conditions, and never match a member's key, even if its value rule is empty. Two
        classes may have the same keys if only one is required and `least` asks for no other entry.
        """

@final
class Vocabulary:
    """A vocabulary's trie, and the tables that its automata share."""

    def __init__(
        self, texts: Sequence[bytes | None], eos_ids: Sequence[int], drops_leading_space: bool
    ) -> None: ...
    @staticmethod
    def of_bytes() -> Vocabulary: ...
    @property
    def bound(self) -> int: ...
    def reserve(self, size: int) -> None: ...
    @property
    def cached_bytes(self) -> int: ...
    def starting_with(self, prefix: bytes) -> list[int]:
        """The tokens whose text starts with `prefix`."""

    def split(self, text: bytes) -> list[int] | None:
        """`text` in the fewest tokens, or None if it cannot be spelled."""

class Automaton:
    """A constraint compiled for one vocabulary. Threads may share it."""

    def __init__(
        self,
        grammar: Grammar,
        root: int,
        tokens: Vocabulary,
        vocabulary: Any,
        max_work: int,
        cache_bytes: int,
    ) -> None: ...
    @property
    def vocabulary(self) -> Any: ...
    @property
    def is_empty(self) -> bool: ...
    def _rehearse(self, for_summaries: int, for_masks: int) -> None: ...
    def _accepts(self, text: bytes) -> bool: ...

class Matcher:
    """One sequence's place in an automaton. Use it from one thread at a time."""

    def __init__(self, automaton: Automaton, max_tokens: int | None) -> None: ...
    def fill_bitmask(self, buffer: Any, row: int = 0) -> None:
        """Write the allowed tokens: token t is bit t % 32 of word t // 32 of the int32 row."""

    def accept(self, token_id: int) -> bool:
        """Move past a token. An illegal one gives False and changes nothing."""

    def describe(self) -> str:
        """The state, for a person to read."""

    def fork(self) -> Self: ...
    def rollback(self, n: int = 1) -> None: ...
    @property
    def is_complete(self) -> bool: ...
    @property
    def overruns(self) -> int: ...
    @property
    def is_finished(self) -> bool: ...
    @property
    def vocabulary(self) -> Any: ...
    @property
    def tokens_left(self) -> int | None:
        """What remains of the budget, EOS included."""

    @property
    def length(self) -> int:
        """How many tokens were accepted."""

    @property
    def distance(self) -> int:
        """At least the bytes in `completion()`, without building it."""

    def _recent_tokens(self, count: int) -> list[int]: ...
    def completion(self) -> bytes:
        """A short text that would make the output valid."""

    def forced_bytes(self) -> bytes:
        """The text that every valid continuation starts with, whatever the budget."""

    def next_bytes(self) -> bytes:
        """Each byte that may come next, whatever the budget."""

    def fill_unbudgeted(self, buffer: Any, row: int = 0) -> None:
        """The mask as it would be with no budget."""

    def fill_closer(self, buffer: Any, row: int = 0) -> None:
        """Just the tokens that shorten `distance`."""

def _counters() -> dict[str, int]: ...
def fill_bitmasks(matchers: Sequence[Matcher | None], buffer: Any) -> None:
    """Fill row i from matcher i. A row whose matcher is None allows every token."""

def apply_bitmask(logits: Any, buffer: Any, blocked_bits: int) -> None:
    """Overwrite each masked logit, viewed as a 16, 32 or 64-bit integer, with `blocked_bits`."""

def copy_masked(source: Any, target: Any, buffer: Any) -> list[int]:
    """Copy float32 logits, masked ones as -inf. Gives the rows that have nothing left."""
