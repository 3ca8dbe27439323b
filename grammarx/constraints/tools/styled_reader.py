"""Reading arguments that are written in a style, as JSON.

A raw `12` may be a number or a string, and only the schema knows which. So the reader is a search.
It turns the text into JSON piece by piece, and a matcher for the schema refuses the wrong turns.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from grammarx.constraints.json_schema.notation import PYTHON_CONSTANTS, not_in_keys
from grammarx.constraints.json_schema.style import KINDS, ArgumentStyle, Frame, Quoting, solid
from grammarx.engine.matcher import Matcher

_CONSTANTS = {word: constant.value.decode() for constant, word in PYTHON_CONSTANTS.items()}
_SCALAR = re.compile(r"-?[0-9][0-9.eE+-]*|true|false|null|True|False|None")
_BLANKS = re.compile(r"[ \t\r\n]*")
_MARKS = {"[": "[", "]": "]", "{": "{", "}": "}", ",": ", ", ":": ": "}
_KINDS_BY_START = {"[": "array", "{": "object", "t": "boolean", "f": "boolean", "n": "null"}
_PYTHON_ONLY = re.compile(r"""\\x(..)|\\U(.{8})|\\(')|\\.|(")""", re.DOTALL)

_MAX_VISITS = 32
"""To one place, by different readings of what precedes it. It keeps the search linear."""


class _Open(NamedTuple):
    """A container that is being read, and those around it."""

    closer: str
    tail: str
    """The template that closes it in the text."""
    outer: _Open | None


class _Place(NamedTuple):
    position: int
    container: _Open | None
    is_first: bool = False


class _Step(NamedTuple):
    place: _Place
    json: str


class StyledReader:
    def __init__(self, style: ArgumentStyle) -> None:
        self._style = style
        self._space = "" if style.padding == 0 else _BLANKS.pattern
        self._bare_key = re.compile(_key_source(":", False))
        opener = style.entry.partition("$key")[0]
        self._entry_key = (
            f"{self._source(opener)}(?P<key>{_key_source(style.key_end, bool(opener))})"
        )

    def readings(self, text: str, start: int, matcher: Matcher) -> Iterator[tuple[int, str]]:
        """Each place where valid arguments can end, and their JSON. `matcher` is over bytes."""
        if self._style.entry:
            first = [_Step(_Place(start, _Open("}", "", None), True), "{")]
        else:
            first = [_Step(_Place(end, None), value) for end, value in self._nested(text, start)]
        choices = [(iter(first), matcher)]
        path: list[str] = []
        visits: Counter[int] = Counter()
        while choices:
            steps, before = choices[-1]
            step = next(steps, None)
            if step is None:
                del choices[-1], path[-1:]
                continue
            after = before.fork()
            if not all(map(after.accept, step.json.encode(errors="surrogatepass"))):
                continue
            if step.place.container is None:
                if after.is_complete:
                    yield step.place.position, "".join([*path, step.json])
            elif visits[step.place.position] < _MAX_VISITS:
                visits[step.place.position] += 1
                path.append(step.json)
                choices.append((self._steps(text, step.place), after))

    def _source(self, template: str) -> str:
        return self._space.join(map(re.escape, template.split("$space")))

    def _end(self, template: str, text: str, position: int) -> int | None:
        found = re.compile(self._source(template)).match(text, position)
        return found.end() if found else None

    def _steps(self, text: str, place: _Place) -> Iterator[_Step]:
        """One more entry or item, or else the end of the container."""
        style, container = self._style, place.container
        assert container is not None
        gap, comma = ("$space", "") if place.is_first else (f"$space{style.separator}$space", ", ")
        if (start := self._end(gap, text, place.position)) is not None:
            if container.closer == "]":
                values = self._values(text, start, style.frame(style.item), container)
                yield from (_Step(after, comma + value) for after, value in values)
            elif keyed := re.compile(self._entry_key).match(text, start):
                head, tail = style.frame(style.entry)
                frame = Frame(head, tail.replace("$key", keyed["key"]))
                key = f"{comma}{_dumps(keyed['key'])}: "
                values = self._values(text, keyed.end(), frame, container)
                yield from (_Step(after, key + value) for after, value in values)
        if (end := self._end("$space" + container.tail, text, place.position)) is not None:
            yield _Step(_Place(end, container.outer), container.closer)

    def _values(self, text: str, position: int, frame: Frame, container: _Open) -> Iterator[_Step]:
        """The readings of a value in its frame. Where it could be either, a string comes last."""
        style = self._style
        labels = dict(zip(KINDS, style.types or [""] * len(KINDS), strict=True))
        starts = {
            kind: start
            for kind, label in labels.items()
            if (start := self._end(frame.head.replace("$type", label), text, position)) is not None
        }
        for start in dict.fromkeys(starts.values()):
            for end, value in self._nested(text, self._end("$space", text, start) or start):
                kind = _KINDS_BY_START.get(value[0], "number")
                kind = "integer" if kind not in starts and value.lstrip("-").isdigit() else kind
                is_tagged = style.item and kind in ("array", "object")
                after = self._end("$space" + frame.tail, text, end)
                if after and value[0] != '"' and starts.get(kind) == start and not is_tagged:
                    yield _Step(_Place(after, container), value)
        nested = [
            _Step(_Place(starts[kind], _Open(closer, frame.tail, container), True), opener)
            for kind, (opener, closer) in (("array", "[]"), ("object", "{}"))
            if style.item and kind in starts
        ]
        for quoting in style.quotings(framed=True) if "string" in starts else ():
            for end, value in self._string(text, starts["string"], quoting, frame.tail):
                yield _Step(_Place(end, container), value)
        yield from nested

    def _nested(self, text: str, position: int) -> Iterator[tuple[int, str]]:
        """The value in brackets, or the scalar, that starts here. The matcher checks its form."""
        parts: list[str] = []
        brackets: list[str] = []
        while not parts or brackets:
            if parts:
                position = skip_blanks(text, position)
            is_key = brackets[-1:] == ["{"] and parts[-1] in ("{", ", ")
            token = self._token(text, position, is_key)
            if token is None or (not brackets and token[1] in ("]", "}", ", ", ": ")):
                return
            position = token[0]
            parts.append(token[1])
            if token[1] in ("[", "{"):
                brackets.append(token[1])
            elif token[1] in ("]", "}"):
                brackets.pop()
        yield position, "".join(parts)

    def _token(self, text: str, position: int, is_key: bool) -> tuple[int, str] | None:
        quotings = self._style.quotings(framed=False)
        if is_key and self._style.key != "$raw":
            quotings += self._style.key_quotings
        elif is_key and (key := self._bare_key.match(text, position)):
            return key.end(), _dumps(key[0])
        for quoting in quotings:
            if string := next(self._string(text, position, quoting, ""), None):
                return string
        if scalar := _SCALAR.match(text, position):
            return scalar.end(), _CONSTANTS.get(scalar[0], scalar[0])
        mark = _MARKS.get(text[position : position + 1])
        return (position + 1, mark) if mark else None

    def _string(
        self, text: str, position: int, quoting: Quoting, tail: str
    ) -> Iterator[tuple[int, str]]:
        before, spelling, after = quoting
        if spelling.kind == "raw":
            quote = solid(after)
            stops = [stop for stop in self._style.stops if stop.startswith(quote)]
            is_ended_by_stop = stops and (quote or not tail)
            ending = f"(?={'|'.join(map(re.escape, stops))}|\\Z)" if is_ended_by_stop else ""
            # The string ends at its first closing quote or tag, whatever follows that.
            first, later = (after, tail) if quote else (after + tail, "")
            body = f"{self._source(before)}(.*?){ending}{self._source(first)}"
            source = f"(?>{body}){self._source(later)}"
        else:
            quote = spelling.closer.decode()
            source = rf"{quote}((?:[^{quote}\\]++|\\.)*+){quote}{self._source(tail)}"
        if found := re.compile(source, re.DOTALL).match(text, position):
            try:
                value = found[1] if spelling.kind == "raw" else _unescaped(found[1])
            except ValueError:
                return
            if spelling.kind != "raw" or not any(end in value for end in spelling.ends):
                yield found.end(), _dumps(value)


def _key_source(end: str, is_opened: bool) -> str:
    at_edges, inside = (f"[^{re.escape(banned)}]" for banned in not_in_keys(end, is_opened))
    return f"{at_edges}(?:{inside}*{at_edges})?"


def skip_blanks(text: str, position: int) -> int:
    blanks = _BLANKS.match(text, position)
    return blanks.end() if blanks else position


def _unescaped(body: str) -> str:
    """It reads JSON's escapes and Python's."""

    def as_json(found: re.Match[str]) -> str:
        if code := found[1] or found[2]:
            return json.dumps(chr(int(code, 16)))[1:-1]
        return found[3] or ('\\"' if found[4] else found[0])

    return str(json.loads(f'"{_PYTHON_ONLY.sub(as_json, body)}"', strict=False))


def _dumps(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
