"""The style of a call's arguments, from calls that differ only in them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from grammarx.constraints.json_schema.style import JSON_STRING, KINDS, PYTHON_STRINGS, ArgumentStyle
from grammarx.constraints.tools.learning.probes import KEY, OTHER_KEY, Prober, is_tag

Write = Callable[[Mapping[str, Any]], str]
"""A reply with one call that has these arguments."""

NUMBER, OTHER_NUMBER = 7391, 8462
_WORD, _OTHER_WORD = "Zqworda", "Zqwordb"
_AWKWARD = f"{_WORD}\\\n<&{_OTHER_WORD}"


class UnlearnableError(Exception):
    """The probes do not fit what is being tried. The message says how."""


class Found(NamedTuple):
    style: ArgumentStyle
    sample: str
    """How the arguments `{KEY: NUMBER}` are written."""


def styles(prober: Prober, write: Write) -> Iterator[Found]:
    """Each style that fits, the likeliest first."""
    text = write({KEY: NUMBER})
    ordered = write({OTHER_KEY: NUMBER, KEY: OTHER_NUMBER})
    is_sorted = ordered.find(KEY) < ordered.find(OTHER_KEY)
    if sample := re.search(rf'\{{\s*"{KEY}"\s*:\s*{NUMBER}\s*\}}', text):
        spacing = _spacing(write({KEY: [NUMBER, OTHER_NUMBER]}))
        yield Found(ArgumentStyle(any_order=is_sorted, whitespace=spacing), sample[0])
    style, written = _Entries(prober, write).learn()
    yield Found(replace(style, any_order=is_sorted), written)


def _spacing(text: str) -> str | None:
    """None for the usual spacing, which leaves the choice to the schema."""
    gap = _between(text, f"{NUMBER},", str(OTHER_NUMBER))
    return {"": "compact", " ": None}.get(gap, "flexible")


def _split(text: str, *words: object) -> list[str]:
    """The text around these words, which come in this order."""
    parts = []
    for word in map(str, words):
        before, found, text = text.partition(word)
        if not found:
            raise UnlearnableError("it leaves out or changes some of a call's arguments")
        parts.append(before)
    return [*parts, text]


def _between(text: str, first: object, second: object) -> str:
    return _split(text, first, second)[1]


def split_gap(prober: Prober, before: str, gap: str, after: str) -> tuple[str, str, str]:
    """The gap between two repeated things, as what closes one, separates them, and opens one.

    What closes is also at the start of `after`, and what opens at the end of `before`.
    """
    closer = prober.common_start(gap, after)
    opener = prober.common_end(gap, before)
    # Where the two overlap, a whole tag stays with what it closes.
    if is_tag("".join(prober.solid_units(closer)[-1:])):
        opener = opener[max(len(closer) + len(opener) - len(gap), 0) :]
    closer = closer[: len(gap) - len(opener)]
    if not gap[len(closer) : len(gap) - len(opener)].strip():  # Blanks belong to neither.
        closer, opener = closer.rstrip(), opener.lstrip()
    return closer, gap[len(closer) : len(gap) - len(opener)], opener


class _Entries:
    """Arguments as a list of entries. Numbers show the frame, since nothing quotes them."""

    def __init__(self, prober: Prober, write: Write) -> None:
        self._prober = prober
        self._write = write
        two = write({KEY: NUMBER, OTHER_KEY: OTHER_NUMBER})
        before, self._link, gap, _, after = _split(two, KEY, NUMBER, OTHER_KEY, OTHER_NUMBER)
        self._before, self._after = before, after.replace(OTHER_KEY, "$key")
        parts = split_gap(prober, before, gap.replace(KEY, "$key"), self._after)
        self._closer, self._separator, self._opener = parts

    def _value(self, value: Any) -> str:
        """All from the key to what closes the entry."""
        text = self._write({KEY: value})
        after = self._after.replace("$key", KEY)
        if not text.startswith(self._before + KEY) or not text.endswith(after):
            return ""
        return text[len(self._before + KEY) : len(text) - len(after)]

    def learn(self) -> tuple[ArgumentStyle, str]:
        string_link, quote = _split(self._value(_WORD), _WORD)
        links = dict.fromkeys(KINDS, self._link)
        links["number"] = self._value(0.5).removesuffix("0.5") or self._link
        constants = {
            kind: self._value(value) for kind, value in (("boolean", True), ("null", None))
        }
        for kind, text in constants.items():
            links[kind] = re.sub("(true|null|True|None)$", "", text) or self._link
        fields = self._containers(links)
        opening_quote = string_link.removeprefix(self._link)
        if not string_link.startswith(self._link):
            links["string"], opening_quote = string_link, ""
        link, types = self._typed(links)
        if "item" in fields and types:
            tail = link.partition("$type")[2]
            label = types[KINDS.index("integer")]
            fields["item"] = fields["item"].replace(f"{label}{tail}$value", f"$type{tail}$value")
        style = ArgumentStyle(
            entry=f"{self._opener}$key{link}$value{self._closer}",
            separator=self._separator,
            types=types,
            python_constants=any(text.endswith(("True", "None")) for text in constants.values()),
            **{**fields, **self._strings(opening_quote, quote, fields)},
        )
        return style, f"{self._opener}{KEY}{self._link}{NUMBER}{self._closer.replace('$key', KEY)}"

    def _typed(self, links: dict[str, str]) -> tuple[str, tuple[str, ...]]:
        """The text between a key and its value, with `$type` for what depends on the value."""
        if len(set(links.values())) == 1:
            return self._link, ()
        head = self._prober.common_start(*links.values())
        rests = [link.removeprefix(head) for link in links.values()]
        tail = self._prober.common_end(*rests)
        return f"{head}$type{tail}", tuple(rest.removesuffix(tail) for rest in rests)

    def _containers(self, links: dict[str, str]) -> dict[str, Any]:
        """The fields for nested values. It also finds the links that come before them."""
        numbers = self._value([NUMBER, OTHER_NUMBER])
        start, gap, end = _split(numbers, NUMBER, OTHER_NUMBER)
        inner = self._value({OTHER_KEY: NUMBER})
        before_key, after_key, _ = _split(inner, OTHER_KEY, NUMBER)
        if end.strip() != "]":
            closer, _, opener = split_gap(self._prober, start, gap, end)
            links["array"] = start.removesuffix(opener)
            links["object"] = before_key.removesuffix(self._opener)
            return {"item": f"{opener}$value{closer}"}
        links["array"] = start.rpartition("[")[0]
        links["object"], _, key_quote = before_key.rpartition("{")
        words = self._value([_WORD, _AWKWARD])
        opening, closing, escaped, _ = _split(
            words.removeprefix(links["array"]), _WORD, _WORD, _OTHER_WORD
        )
        quotes = _quotes(opening[1:].strip(), closing.partition(",")[0], escaped)
        key = {"": "$raw", '"': JSON_STRING, "'": "$python"}.get(key_quote.strip())
        if key is None or not after_key.lstrip("\"'").startswith(":"):
            raise UnlearnableError("it writes the keys of nested objects in an unknown way")
        return {
            "quotes": quotes,
            "key": "$python" if quotes == PYTHON_STRINGS else key,
            "whitespace": _spacing(numbers),
            "nested_python_constants": bool(re.search("True|None", self._value([True, None]))),
        }

    def _strings(self, opening: str, closing: str, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields for a string that is an entry's own value."""
        start, escaped, end = _split(self._value(_AWKWARD), _WORD, _OTHER_WORD)
        strings = _quotes(opening, closing, escaped)
        stops: tuple[str, ...] = ()
        after_last = "".join(self._prober.units(self._after.removeprefix(self._closer))[:1])
        if end != closing:  # Awkward strings get a wrapper of their own.
            wrapper = start.removeprefix(self._value(_WORD).partition(_WORD)[0])
            strings, stops = (f"{wrapper}$raw{end}", *strings), (wrapper,)
        elif not self._closer and "$raw" in strings[0] and closing in ("", "'", '"'):
            # Nothing is escaped, so only what follows a quote shows that it closes the string.
            # The other quote has escapes, so that every string can be written.
            stops = (closing + (self._separator or self._opener), closing + after_last)
            others = [each for each in PYTHON_STRINGS if each[0] != closing]
            if not is_tag(self._opener):
                strings = (*strings, *others) if closing else (*others, *strings)
        elif "item" in fields and "$key" in self._closer:
            stops = (self._opener,)
        return {"strings": () if strings == fields.get("quotes") else strings, "stops": stops}


def _quotes(opening: str, closing: str, escaped: str) -> tuple[str, ...]:
    """The ways to write a string, given how a backslash and a newline were written."""
    if not escaped.startswith("\\\\"):
        return (f"{opening}$raw{closing}",)
    if opening == closing and opening in ("'", '"'):
        return (JSON_STRING,) if opening == '"' else PYTHON_STRINGS
    raise UnlearnableError("it escapes strings in an unknown way")
