"""A Python function as a tool: its parameters as a type, and its docstring as descriptions."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, NotRequired

from grammarx.errors import InvalidConstraintError

_SECTION = re.compile(
    r"^(?:(?:Args|Arguments|Parameters|Returns|Yields|Raises|Examples?)(?::|\n-+)$|:(?:param|return))",
    re.MULTILINE,
)
# Google's style, Sphinx's and NumPy's. Lines that are indented further continue an entry.
_ENTRIES = (
    r"^(?P<indent> +){name}(?: \(.*?\))?:(?P<text>.*(?:\n(?P=indent) .*)*)",
    r"^:param (?:\S+ )?{name}:(?P<text>.*(?:\n .*)*)",
    r"^{name}(?: :.*)?(?P<text>(?:\n .*)+)",
)


def _docstring(function: Any) -> tuple[str, str]:
    """What comes before the first section, and the sections."""
    text = inspect.getdoc(function.func if isinstance(function, partial) else function) or ""
    cut = section.start() if (section := _SECTION.search(text)) else len(text)
    return text[:cut].strip(), text[cut:]


def summary(function: Any) -> str:
    return _docstring(function)[0]


def _described(parameter: inspect.Parameter, sections: str) -> str | None:
    for note in getattr(parameter.annotation, "__metadata__", ()):
        if isinstance(note, str):
            return note
    for entry in _ENTRIES if parameter.name in sections else ():
        if found := re.search(entry.format(name=parameter.name), sections, re.MULTILINE):
            return " ".join(found["text"].split())
    return None


def arguments_type(name: str, function: Callable[..., Any]) -> Any:
    """A TypedDict, which unlike a model takes any name and holds only the arguments given."""
    from pydantic import Field
    from pydantic.fields import FieldInfo
    from typing_extensions import TypedDict

    try:
        signature = inspect.signature(function, eval_str=True)
    except (NameError, AttributeError, TypeError, ValueError, SyntaxError) as cause:
        raise InvalidConstraintError(
            f"cannot read its signature ({cause}); define its types at the top of a module"
        ) from cause
    sections = _docstring(function)[1]
    fields = {}
    for parameter in signature.parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        kind: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = parameter.default
        if description := _described(parameter, sections):
            kind = Annotated[kind, Field(description=description)]
        if isinstance(default, FieldInfo):
            kind = Annotated[kind, default]
        elif default is not parameter.empty:
            if type(default) in (bool, int, str):
                kind = Annotated[kind, Field(json_schema_extra={"default": default})]
            kind = NotRequired[kind]
        fields[parameter.name] = kind
    return TypedDict(name, fields)  # type: ignore[operator]


def call_with(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    named = dict(arguments)
    parameters = inspect.signature(function).parameters.values()
    positional = [named.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]
    return function(*positional, **named)
