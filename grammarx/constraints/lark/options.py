"""The options of a Lark constraint, checked and reduced to plain values."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from grammarx.engine.brief import brief
from grammarx.errors import InvalidConstraintError, UnsupportedError

# The first of each is what "auto" means.
_LEXERS = {"earley": ("dynamic", "basic", "dynamic_complete"), "lalr": ("contextual", "basic")}
_INDENTER_METHODS = ("process", "_process", "handle_NL")


def _name(value: object, what: str) -> str:
    if not isinstance(value, str) or not value:
        raise InvalidConstraintError(f"{what} must be a name, not {brief(value)}")
    return str(value)


def terminal_names(values: object, what: str) -> tuple[str, ...]:
    if isinstance(values, str):
        values = [values]
    if not isinstance(values, Iterable):
        raise InvalidConstraintError(f"{what} must list terminals by name, not {brief(values)}")
    return tuple(sorted({_name(value, f"each terminal in {what}") for value in values}))


def whole_number(value: object, least: int, what: str) -> int:
    if type(value) is not int or not least <= value < 1 << 31:
        raise InvalidConstraintError(
            f"{what} must be a whole number from {least} up to 2**31 - 1, not {brief(value)}"
        )
    return value


@dataclass(frozen=True)
class Indentation:
    """The settings of a Lark `Indenter`."""

    newline: str
    indent: str
    dedent: str
    openers: tuple[str, ...]
    closers: tuple[str, ...]
    always_accept: tuple[str, ...]
    tab_len: int

    def __post_init__(self) -> None:
        for field in ("openers", "closers", "always_accept"):
            names = terminal_names(getattr(self, field), f"the Indenter's {field}")
            object.__setattr__(self, field, names)
        layout = {
            _name(getattr(self, field), f"the Indenter's {field} terminal")
            for field in ("newline", "indent", "dedent")
        }
        whole_number(self.tab_len, 1, "the Indenter's tab_len")
        if len(layout - {*self.openers, *self.closers}) < 3:
            raise InvalidConstraintError(
                "the Indenter gives one terminal two roles; NL_type, INDENT_type and DEDENT_type "
                "must differ from each other and from the brackets"
            )


def indentation_of(postlex: Any) -> Indentation | None:
    if postlex is None:
        return None
    from lark.indenter import Indenter

    if isinstance(postlex, type) and issubclass(postlex, Indenter):
        raise InvalidConstraintError(f"postlex takes an instance: pass {postlex.__name__}()")
    if not isinstance(postlex, Indenter):
        raise UnsupportedError(
            f"postlex={type(postlex).__name__} runs code, which cannot be enforced; "
            "the one supported post-lexer is lark.indenter.Indenter",
            feature="postlex",
        )
    for method in _INDENTER_METHODS:
        if getattr(getattr(postlex, method), "__func__", None) is not getattr(Indenter, method):
            raise UnsupportedError(
                f"postlex={type(postlex).__name__} overrides Indenter.{method}, and code cannot be "
                "enforced; use a subclass that only sets the terminals and tab_len",
                feature="postlex",
            )
    return Indentation(
        postlex.NL_type,
        postlex.INDENT_type,
        postlex.DEDENT_type,
        tuple(postlex.OPEN_PAREN_types),
        tuple(postlex.CLOSE_PAREN_types),
        tuple(postlex.always_accept),
        postlex.tab_len,
    )


@dataclass(frozen=True)
class Mode:
    """The options that decide how Lark parses."""

    start: str
    parser: str
    lexer: str
    indentation: Indentation | None

    @property
    def is_dynamic(self) -> bool:
        return self.lexer.startswith("dynamic")


def checked_mode(start: Any, parser: Any, lexer: Any, indentation: Indentation | None) -> Mode:
    if isinstance(start, list | tuple) and len(start) == 1:
        (start,) = start
    if parser == "cyk":
        raise UnsupportedError(
            "parser='cyk' is not supported; use parser='earley' with lexer='basic'", feature="cyk"
        )
    if not isinstance(parser, str) or parser not in _LEXERS:
        raise InvalidConstraintError(f"parser must be 'earley' or 'lalr', not {brief(parser)}")
    if isinstance(lexer, type):
        raise UnsupportedError(
            f"the custom lexer {lexer.__name__} runs code, which cannot be enforced; "
            "use one of Lark's own lexers",
            feature="custom lexer",
        )
    lexers = [name for name in _LEXERS[parser] if not (indentation and "dynamic" in name)]
    if lexer != "auto" and lexer not in lexers:
        raise InvalidConstraintError(
            f"parser={parser!r}{' with an Indenter' if indentation else ''} takes the lexer "
            f"{' or '.join(map(repr, lexers))}, not {brief(lexer)}"
        )
    lexer = lexers[0] if lexer == "auto" else lexer
    return Mode(_name(start, "start"), parser, lexer, indentation)


def check_dialect(dialect: object, mode: Mode, excludes_or_imports: bool) -> None:
    if dialect not in ("lark", "llguidance"):
        raise InvalidConstraintError(
            f"dialect must be 'lark' or 'llguidance', not {brief(dialect)}"
        )
    if dialect == "llguidance" and (mode.lexer != "dynamic" or excludes_or_imports):
        raise InvalidConstraintError(
            "llguidance's dialect has one parser and one lexer, and imports no files; leave out "
            "parser, lexer, postlex, import_paths and exclude"
        )


# Lark's other options, so that a call can be copied from `lark.Lark(...)` as it is.
_ONLY_SHAPE_THE_TREE = frozenset(
    {
        "ambiguity",
        "cache",
        "cache_grammar",
        "debug",
        "keep_all_tokens",
        "maybe_placeholders",
        "ordered_sets",
        "propagate_positions",
        "tree_class",
    }
)
_RUN_CODE = frozenset({"edit_terminals", "lexer_callbacks", "transformer"})
_CHANGE_THE_LANGUAGE = frozenset(
    {"g_regex_flags", "priority", "regex", "source_path", "strict", "use_bytes"}
)


def check_other_options(options: dict[str, object]) -> None:
    for name, value in options.items():
        if name in _ONLY_SHAPE_THE_TREE:
            continue
        if name not in _RUN_CODE | _CHANGE_THE_LANGUAGE:
            raise InvalidConstraintError(f"Lark has no option {name!r}; check its spelling")
        if value in ("auto", "normal") if name == "priority" else not value:
            continue
        reason = "runs code, which cannot be enforced" if name in _RUN_CODE else "is not supported"
        raise UnsupportedError(
            f"the option {name} {reason}; leave it out and say the same in the grammar",
            feature=name,
        )
