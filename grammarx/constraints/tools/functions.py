"""A Python function as a tool: its parameters as a type, and its docstring as descriptions."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, NotRequired

from grammarx.errors import InvalidConstraintError


def _docstring(function: Any) -> tuple[str, dict[str, str]]:
    """What comes before the first section, and each parameter's description."""
    from docstring_parser import parse

    text = inspect.getdoc(function.func if isinstance(function, partial) else function) or ""
    # The parser wants a NumPy underline as long as its heading, and dedents after the first line.
    text = re.sub(r"(?m)^(.+)\n-+$", lambda found: f"{found[1]}\n{'-' * len(found[1])}", text)
    parsed = parse(f"\n{text}")
    entries = {each.arg_name: " ".join((each.description or "").split()) for each in parsed.params}
    return (parsed.description or "").strip(), entries


def summary(function: Any) -> str:
    return _docstring(function)[0]


def _described(parameter: inspect.Parameter, entries: Mapping[str, str]) -> str | None:
    notes = getattr(parameter.annotation, "__metadata__", ())
    return next((note for note in notes if isinstance(note, str)), entries.get(parameter.name))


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
    entries = _docstring(function)[1]
    fields = {}
    for parameter in signature.parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        kind: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = parameter.default
        if description := _described(parameter, entries):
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
