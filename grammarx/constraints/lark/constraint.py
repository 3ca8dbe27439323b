"""`Lark`: the constraint that users see."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable, Iterable
from contextlib import suppress
from copy import copy
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.files import bundled_grammar, read_text
from grammarx.constraints.lark import options
from grammarx.constraints.llguidance import reading as llguidance
from grammarx.constraints.rules.rule_set import RuleSet
from grammarx.constraints.stored import NULL, StoredForm
from grammarx.engine import ir
from grammarx.engine.brief import brief
from grammarx.engine.limits import DEFAULT_LIMITS, Limits
from grammarx.errors import GrammarxError, InvalidConstraintError, LimitError

if TYPE_CHECKING:
    from grammarx.constraints.lark.analysis import Analysis
    from grammarx.constraints.lark.source import Fetch

# Room for a line break with deep indentation, or a short comment.
_MAX_IGNORED_IN_GENERATION = 32


class Lark(Constraint):
    """The texts that `lark.Lark` parses with the same options.

    `grammar` is the grammar's text, or a `Path` to its file. `postlex` may be a Lark `Indenter`.
    Texts that use a terminal in `exclude`, or that have more than `max_ignored` characters of
    `%ignore` text in a row, are left out. Lark's options that only shape its tree are accepted and
    have no effect.

    With `dialect="llguidance"`, the grammar means what it means to that engine, to OpenAI's custom
    tools and to vLLM. The other options are then only `start` and `max_ignored`.
    """

    _imports: tuple[tuple[str, str], ...] = ()
    _stored = StoredForm(
        "lark",
        {
            "text": str,
            "imports": dict,
            "start": str,
            "parser": str,
            "lexer": str,
            "indenter": (dict, NULL),
            "exclude": [str],
            "max_ignored": (int, NULL),
            "dialect": str,
        },
        lambda cls, **data: cls._from_data(data),
        lambda lark: lark._to_data(),
        added={"dialect": "lark"},
    )

    def __init__(
        self,
        grammar: str | os.PathLike[str],
        start: str = "start",
        parser: str = "earley",
        lexer: str = "auto",
        postlex: Any = None,
        import_paths: Iterable[Any] = (),
        exclude: Iterable[str] = (),
        max_ignored: int | None = None,
        *,
        dialect: str = "lark",
        **lark_options: object,
    ) -> None:
        options.check_other_options(lark_options)
        mode = options.checked_mode(start, parser, lexer, options.indentation_of(postlex))
        path = Path(grammar) if isinstance(grammar, os.PathLike) else None
        text = read_text(path) if path else _checked_text(grammar)
        places = _checked_paths(import_paths)
        self._configure(text, dialect, mode, exclude, max_ignored, has_imports=bool(places))
        if dialect == "llguidance":
            self._load_llguidance()
            return
        from grammarx.constraints.lark.source import FileSearch

        try:
            self._load(FileSearch(path, places))
        except InvalidConstraintError as error:
            if mode.is_dynamic and _llguidance_reads(text, mode.start):
                advice = 'dialect="llguidance" (--dialect llguidance)'
                error.args = (f"{error}. It reads in llguidance's dialect, so try {advice}",)
            raise

    def _configure(
        self,
        text: str,
        dialect: str,
        mode: options.Mode,
        exclude: object,
        max_ignored: object,
        has_imports: bool,
    ) -> None:
        self._text, self._dialect, self._mode = text, dialect, mode
        self._exclude = options.terminal_names(exclude, "exclude")
        self._max_ignored = (
            None if max_ignored is None else options.whole_number(max_ignored, 0, "max_ignored")
        )
        options.check_dialect(dialect, mode, bool(self._exclude or has_imports))

    def _load_llguidance(self) -> None:
        self._is_json = "%json" in self._text
        # Faults show where the grammar is given; limits are for `compile`, which may raise them.
        with suppress(LimitError):
            for message in llguidance.productions(self._text, self.start, DEFAULT_LIMITS).warnings:
                warnings.warn(message, stacklevel=3)

    def _load(self, fetch: Fetch) -> None:
        from grammarx.constraints.lark.source import load

        self._source = load(self._text, fetch)
        self._imports = self._source.imports
        self._is_json = self._text == _json_grammar()
        self._has_prose = not self._is_json
        with suppress(LimitError):
            self._analysis()

    @property
    def dialect(self) -> str:
        return self._dialect

    @property
    def text(self) -> str:
        return self._text

    @property
    def start(self) -> str:
        return self._mode.start

    @property
    def parser(self) -> str:
        return self._mode.parser

    @property
    def lexer(self) -> str:
        """The lexer in use; never "auto"."""
        return self._mode.lexer

    @property
    def exclude(self) -> tuple[str, ...]:
        return self._exclude

    @property
    def max_ignored(self) -> int | None:
        return self._max_ignored

    def _analysis(self, limits: Limits = DEFAULT_LIMITS) -> Analysis:
        from grammarx.constraints.lark.analysis import analyse

        return analyse(self._source, self._mode, self._exclude, limits)

    def _rules(self, limits: Limits = DEFAULT_LIMITS) -> RuleSet | None:
        if self._dialect == "lark":
            return None
        return llguidance.rule_set(self._text, self.start, self._max_ignored, limits)

    def _key(self) -> Hashable:
        return (
            self._text,
            self._imports,
            self._dialect,
            self._mode,
            self._exclude,
            self._max_ignored,
        )

    def _lower(self, target: ir.Target) -> int:
        if rules := self._rules(target.limits):
            return rules.lower(target)
        from grammarx.constraints.lark.lowering import lower

        return lower(self._analysis(target.limits), self._max_ignored, target)

    def _for_generation(self) -> Lark:
        if self._max_ignored is not None:
            return self
        bounded = copy(self)
        bounded._max_ignored = _MAX_IGNORED_IN_GENERATION
        return bounded

    def _to_data(self) -> dict[str, Any]:
        """Everything about this constraint, as JSON values."""
        indenter = self._mode.indentation and {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self._mode.indentation).items()
        }
        return {
            "text": self.text,
            "imports": dict(self._imports),
            "start": self.start,
            "parser": self.parser,
            "lexer": self.lexer,
            "indenter": indenter,
            "exclude": list(self._exclude),
            "max_ignored": self._max_ignored,
            "dialect": self._dialect,
        }

    @classmethod
    def _from_data(cls, data: Any) -> Lark:
        """The inverse of `_to_data`. It trusts nothing and opens no file."""
        try:
            text = _checked_text(data["text"])
            imports = {key: _checked_text(each) for key, each in data["imports"].items()}
            indentation = data["indenter"] and options.Indentation(**data["indenter"])
            mode = options.checked_mode(
                data["start"], data["parser"], data["lexer"], indentation or None
            )
            exclude, max_ignored = data["exclude"], data["max_ignored"]
        except (AttributeError, KeyError, TypeError) as cause:
            raise InvalidConstraintError(
                f"a stored Lark constraint is malformed ({cause!r:.100}); save it again"
            ) from cause
        constraint = cls.__new__(cls)
        dialect = data.get("dialect", "lark")
        constraint._configure(text, dialect, mode, exclude, max_ignored, has_imports=bool(imports))
        if dialect == "llguidance":
            constraint._load_llguidance()
        else:
            from grammarx.constraints.lark.source import stored_files

            constraint._load(stored_files(imports))
        return constraint

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_data, (self._to_data(),)

    def __repr__(self) -> str:
        text = self.text if len(self.text) <= 60 else f"{self.text[:57]}..."
        if self._dialect != "lark":
            return f"Lark({text!r}, start={self.start!r}, dialect={self._dialect!r})"
        return f"Lark({text!r}, start={self.start!r}, parser={self.parser!r}, lexer={self.lexer!r})"


def _llguidance_reads(text: str, start: str) -> bool:
    try:
        llguidance.productions(text, start, DEFAULT_LIMITS)
    except GrammarxError:
        return False
    return True


@cache
def _json_grammar() -> str:
    """It is known by its text, so that a stored copy also shows word constraints its escapes."""
    return read_text(bundled_grammar("json"))


def _checked_text(grammar: object) -> str:
    if not isinstance(grammar, str):
        raise InvalidConstraintError(
            f"a Lark grammar must be its text or a Path, not {type(grammar).__name__}"
        )
    if grammar.endswith(".lark") and "\n" not in grammar and ": " not in grammar:
        raise InvalidConstraintError(
            f"{grammar!r:.100} looks like a file name, but a str is the grammar's text; pass a Path"
        )
    return grammar.removeprefix("\ufeff")


def _checked_paths(import_paths: Any) -> list[Any]:
    is_one = isinstance(import_paths, str) or not isinstance(import_paths, Iterable)
    places = [import_paths] if is_one else list(import_paths)
    for place in places:
        if not (isinstance(place, str | os.PathLike) or callable(place)):
            raise InvalidConstraintError(
                f"import_paths must hold folders or Lark loaders, not {brief(place)}"
            )
    return places
