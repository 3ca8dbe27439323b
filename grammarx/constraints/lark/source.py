"""A grammar's text with the text of every file that it imports.

Lark never sees a real path. Each import has a key: `x.lark` for `%import x`, and the importer's key
plus `/x.lark` for `%import .x`, where the main grammar's key is `.`. So a `Source` means the same
on any machine, and loads again with no file access. Lark's bundled grammars are not stored.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lark.exceptions import LarkError, UnexpectedToken, VisitError
from lark.load_grammar import GrammarBuilder, PackageResource, stdlib_loader

from grammarx.constraints.files import read_text
from grammarx.constraints.lark.size import check_pasted_terminals
from grammarx.constraints.places import Place, line_and_column
from grammarx.engine.limits import DEFAULT_LIMITS
from grammarx.engine.memo import memoize
from grammarx.errors import GrammarxError, InvalidConstraintError, LimitError

Fetch = Callable[[str | None, str], str | None]
"""From the importer's key (None for a library import) and a file name to its text, if found."""

_MAIN = "."
_MAX_REPEATS = 50  # Lark follows a circle of imports until Python's stack is full
_SKIPPED = r'"(?:\\.|[^"\\\n])*"|//[^\n]*|#[^\n]*|/(?:\\.|[^/\\\n])+/'
# How Lark's messages mention the rule or terminal at fault.
_CULPRIT = re.compile(r"'(\w+)'|<(\w+) :|\((\w+)\)|(?:rule|terminal|Rule|defined:) (\w+)")


def _key(importer: str | None, name: str) -> str:
    name = name.replace(os.sep, "/")
    return name if importer is None else f"{importer}/{name}"


def _locate(text: str, name: str) -> Place | None:
    """Where a rule or terminal is defined, or else where a name or a literal first stands."""
    word = re.escape(name)
    definition = rf"(?m)^[ \t]*[?!]*({word})(?:\{{[^}}]*\}})?(?:\.[+-]?\d+)?[ \t]*:"
    if found := re.search(definition, text):
        return line_and_column(text, found.start(1))
    mentions = re.finditer(rf"(?<!\w)({word})(?!\w)|{_SKIPPED}", text)
    return next((line_and_column(text, found.start()) for found in mentions if found[1]), None)


@dataclass(frozen=True)
class Source:
    text: str
    imports: tuple[tuple[str, str], ...]
    """Keys and texts, in the order of loading."""

    builder: Any = field(default=None, compare=False, repr=False)
    """Lark's `GrammarBuilder`, with all of it loaded."""

    def locate(self, name: str) -> Place | None:
        return _locate(self.text, name)

    def placed(self, problem: str, *names: str) -> tuple[str, dict[str, Any]]:
        """An error's message and fields, at the first of these names that can be found."""
        for name in names:
            for key, text in ((_MAIN, self.text), *self.imports):
                if place := _locate(text, name):
                    return _placed(problem, key, place)
        return problem, {}


def _placed(problem: str, key: str, place: Place) -> tuple[str, dict[str, Any]]:
    line, column = place
    if key == _MAIN:
        return f"line {line}, column {column}: {problem}", {"line": line, "column": column}
    return f"line {line}, column {column} of the imported {Path(key).name}: {problem}", {}


def _syntax_error(cause: Exception, key: str) -> tuple[str, dict[str, Any]] | None:
    if isinstance(cause, UnexpectedToken):
        problem = f"unexpected {str(cause.token)!r:.40}; check the grammar's syntax here"
        return _placed(problem, key, (cause.line, cause.column))
    if found := re.match(r"(.*?),? at line (\d+) column (\d+)", str(cause)):
        problem = f"{found[1][0].lower()}{found[1][1:]}; check the grammar's syntax here"
        return _placed(problem, key, (int(found[2]), int(found[3])))
    return None


def _explain(cause: BaseException, source: Source) -> InvalidConstraintError:
    problem = " ".join(str(cause).split())[:600] or "Lark cannot load this grammar"
    names = [name for found in _CULPRIT.finditer(problem) for name in found.groups() if name]
    if "Reduce/Reduce" in problem:
        problem += "; give one of the rules a priority, or use parser='earley'"
    elif "not defined" in problem:
        problem += "; define or import it"
    message, fields = source.placed(problem, *names)
    return InvalidConstraintError(message, **fields)


@contextmanager
def lark_errors(source: Callable[[], Source]) -> Iterator[None]:
    """Turn whatever Lark raises for a bad grammar, failed assertions included, into our errors."""
    try:
        yield
    except GrammarxError:
        raise
    except Exception as error:
        cause = error.orig_exc if isinstance(error, VisitError) else error
        if isinstance(cause, RecursionError):
            raise LimitError(
                "the grammar's nesting passes Limits.max_depth, or what Python's stack can hold; "
                "move inner groups into rules of their own",
                limit="max_depth",
            ) from None
        raise _explain(cause, source()) from error


class _Load:
    """One run of Lark's loader, which records what it asks for."""

    def __init__(self, text: str, fetch: Fetch) -> None:
        self._text, self._fetch = text, fetch
        self._size = 0
        self._parsing = _MAIN
        self._requests: list[tuple[str | None, str, str | None]] = []
        self._check_size(text)
        builder = GrammarBuilder(import_paths=[self._import])
        with lark_errors(self._so_far):
            try:
                builder.load_grammar(text, f"{_MAIN}/_")
            except LarkError as cause:
                # Lark parses each file before it looks at the next.
                if placed := _syntax_error(cause, self._parsing):
                    raise InvalidConstraintError(placed[0], **placed[1]) from cause
                raise
        self.source = Source(text, self._so_far().imports, builder)

    def is_current(self, fetch: Fetch) -> bool:
        return all(fetch(importer, name) == text for importer, name, text in self._requests)

    def _so_far(self) -> Source:
        found = {_key(by, name): text for by, name, text in self._requests if text is not None}
        return Source(self._text, tuple(found.items()))

    def _check_size(self, text: str) -> None:
        self._size += len(text)
        DEFAULT_LIMITS._check("max_source_bytes", self._size, "the grammar with its imports")
        check_pasted_terminals(re.sub(_SKIPPED, "", text), DEFAULT_LIMITS)

    def _import(self, importer: str | None, name: str) -> tuple[str, str]:
        """Never raises OSError, after which Lark would search the disk by itself."""
        key = _key(importer, name)
        text = self._fetch(importer, name)
        if text and sum(text == earlier for *_, earlier in self._requests) == _MAX_REPEATS:
            problem = f"it was loaded {_MAX_REPEATS} times; do the imports go round in a circle?"
            raise self._bad_import(name, problem)
        self._requests.append((importer, name, text))
        if text is None:
            text = self._bundled(importer, name)
        self._check_size(text)
        self._parsing = key
        return f"{key}/_", text

    def _bundled(self, importer: str | None, name: str) -> str:
        if importer is not None:
            raise self._bad_import(name, "there is no such file beside the importing grammar")
        try:
            return stdlib_loader(None, name)[1]
        except OSError:
            raise self._bad_import(
                name, "it was not found; add its folder to import_paths"
            ) from None

    def _bad_import(self, name: str, problem: str) -> InvalidConstraintError:
        message, fields = self._so_far().placed(f"cannot import {name}: {problem}", Path(name).stem)
        return InvalidConstraintError(message, **fields)


@memoize
def _last_load(text: str) -> list[_Load]:
    """A slot for this text's latest load, which holds while its imports read the same."""
    return []


def load(text: str, fetch: Fetch) -> Source:
    slot = _last_load(text)
    for earlier in slot[:]:
        if earlier.is_current(fetch):
            return earlier.source
    latest = _Load(text, fetch)
    slot[:] = [latest]
    return latest.source


def stored_files(imports: dict[str, str]) -> Fetch:
    return lambda importer, name: imports.get(_key(importer, name))


class FileSearch:
    """Finds imports where Lark does: in `import_paths`, then beside the importing file."""

    def __init__(self, path: Path | None, import_paths: Sequence[Any]) -> None:
        script = path or getattr(sys.modules.get("__main__"), "__file__", None)
        self._folders: dict[str, Any] = {_MAIN: str(Path(script).parent) if script else "."}
        self._import_paths = import_paths

    def __call__(self, importer: str | None, name: str) -> str | None:
        beside = None if importer is None else self._folders.get(importer)
        for place in [*self._import_paths, *([beside] if isinstance(beside, str) else [])]:
            if callable(place):
                try:
                    origin, text = place(beside, name)
                except OSError:
                    continue
            elif os.path.isfile(origin := os.path.join(place, name)):
                text = read_text(Path(origin))
            else:
                continue
            self._folders[_key(importer, name)] = _folder(origin)
            return str(text)
        return None


def _folder(origin: Any) -> Any:
    if isinstance(origin, PackageResource):
        return origin._replace(path=os.path.dirname(origin.path))
    return os.path.dirname(origin)
