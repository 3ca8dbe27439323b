"""One Lark terminal as expressions. Every Lark lexer takes the first match that `re` finds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lark.lexer import PatternStr, TerminalDef

from grammarx.constraints.lark.source import Source
from grammarx.constraints.regex import syntax as regex_syntax
from grammarx.constraints.spelling import literal_text
from grammarx.engine import charset, ir
from grammarx.engine.limits import Limits
from grammarx.errors import InvalidConstraintError, UnsupportedError


@dataclass(frozen=True, eq=False)
class Terminal:
    definition: TerminalDef
    matches: ir.Expr
    """Every match but the empty one. Where one of these begins, the terminal wins its turn."""

    lexeme: ir.Expr
    """The match that the lexer takes. Never empty."""

    first_chars: charset.CharSet
    min_width: int = 1
    """A lower bound on the characters of `lexeme`."""

    lookbehinds: tuple[ir.Expr, ...] = ()
    is_nullable: bool = False

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def string(self) -> str | None:
        """The text, if Lark counts this terminal as a string rather than a pattern."""
        pattern = self.definition.pattern
        return pattern.value if isinstance(pattern, PatternStr) else None


def translate(
    definition: TerminalDef, source: Source, lexer: str, is_excluded: bool, limits: Limits
) -> Terminal:
    """Errors name the terminal, and point at it in the grammar."""
    try:
        return _translate(definition, lexer, limits)
    except UnsupportedError as cause:
        if is_excluded:
            return _only_a_rival(definition, lexer, limits)
        advice = f", or leave the terminal out with exclude=[{definition.name!r}]"
        message, fields = _placed(definition, source, f"{cause}{advice}")
        raise UnsupportedError(message, feature=cause.feature, **fields) from None
    except InvalidConstraintError as cause:
        message, fields = _placed(definition, source, str(cause))
        raise InvalidConstraintError(message, **fields) from None


def _placed(definition: TerminalDef, source: Source, problem: str) -> tuple[str, dict[str, Any]]:
    raw = definition.pattern.raw or definition.name
    own_name = definition.name.rpartition("__")[2]  # Lark prefixes imported names
    problem = f"in the terminal {definition.user_repr():.60}, {problem}"
    return source.placed(problem, definition.name, raw, own_name)


def _translate(definition: TerminalDef, lexer: str, limits: Limits) -> Terminal:
    pattern = definition.pattern
    if isinstance(pattern, PatternStr) and pattern.value and not pattern.flags:
        text = literal_text(pattern.value)
        return Terminal(
            definition, text, text, charset.from_text(pattern.value[0]), len(pattern.value)
        )
    regex = regex_syntax.translate_terminal(pattern.to_regexp(), 0, limits)
    matches = regex.expr
    lexeme = matches if regex.min_width == regex.max_width else ir.first_match(matches)
    if lexer == "dynamic_complete" and (regex.looks_ahead or regex.lookbehinds):
        raise UnsupportedError(
            "a condition on the surrounding text cannot be enforced with "
            "lexer='dynamic_complete'; use lexer='dynamic'",
            feature="lookaround with dynamic_complete",
        )
    is_nullable = regex.min_width == 0
    if is_nullable:
        _check_always_nullable(regex, limits)
        matches, lexeme = ir.minus(matches, ir.EMPTY), ir.minus(lexeme, ir.EMPTY)
        if ir.example(lexeme, limits.max_work) is None:
            lexeme = matches  # the first match of /.*?/ is always empty, which nobody means
    width = max(regex.min_width, 1)
    return Terminal(
        definition, matches, lexeme, regex.first_chars, width, regex.lookbehinds, is_nullable
    )


def _check_always_nullable(regex: regex_syntax.Terminal, limits: Limits) -> None:
    if not regex.has_conditions:
        return
    fails = ir.negate(ir.ahead(ir.both([regex.expr, ir.EMPTY])))
    anywhere = ir.concat([charset.ANY_TEXT, fails, charset.ANY_TEXT])
    if ir.example(anywhere, limits.max_work) is not None:
        raise UnsupportedError(
            "the pattern matches nothing but a condition, which Lark refuses too; "
            "move the condition into the terminal before or after it",
            feature="zero-width terminal",
        )


def _only_a_rival(definition: TerminalDef, lexer: str, limits: Limits) -> Terminal:
    """An excluded terminal that cannot be enforced. Lark's lexer would still try it, so other
    terminals must keep off any text that it might match."""
    if lexer.startswith("dynamic"):
        return Terminal(definition, ir.NOTHING, ir.NOTHING, ())
    regex = regex_syntax.translate_terminal(definition.pattern.to_regexp(), 0, limits, loosely=True)
    matches = ir.minus(regex.expr, ir.EMPTY)
    return Terminal(
        definition, matches, ir.NOTHING, regex.first_chars, lookbehinds=regex.lookbehinds
    )
