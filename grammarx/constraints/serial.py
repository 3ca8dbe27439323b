"""Reading a stored constraint; `stored` has the format.

What is read may come from a stranger: each field's type is checked before a constructor sees it,
and no field is ever taken for a path, a URL or the name of code.
"""

from __future__ import annotations

import json
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.error_context import errors_within
from grammarx.constraints.stored import CONSTRAINT, KINDS, NULL, StoredForm
from grammarx.engine.forking import delays_fork
from grammarx.engine.limits import DEFAULT_LIMITS, Limits, checked_limits, depth_as_limit
from grammarx.errors import InvalidConstraintError, InvalidInputError, UnsupportedError

VERSION = 2


@delays_fork()
def from_json(text: str | bytes, limits: Limits = DEFAULT_LIMITS) -> Constraint:
    """The constraint that `to_json` stored. Loading runs no code, and reads no file or URL."""
    if not isinstance(text, str | bytes):
        raise InvalidInputError(f"from_json takes what to_json gave, not {type(text).__name__}")
    checked_limits(limits)
    # Escaping may spell one byte of a source in six.
    limits._check("max_source_bytes", len(text) // 6, "the stored constraint")
    with depth_as_limit("the stored constraint"):
        stored = _parse(text)
        version = stored.get("grammarx") if isinstance(stored, dict) else None
        if type(version) is not int or version < 1:
            raise _invalid("", 'there is no "grammarx" version; pass what to_json() gave')
        if version > VERSION:
            raise UnsupportedError(
                f"this constraint is stored in format {version}, and this grammarx reads up to "
                f"format {VERSION}; upgrade grammarx",
                feature="format version",
            )
        _check_fields(stored, {"grammarx", "constraint"}, "")
        constraint: Constraint = _read(
            stored["constraint"], CONSTRAINT, "/constraint", 0, limits, version
        )
    return constraint


def _parse(text: str | bytes) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except json.JSONDecodeError as cause:
        raise InvalidConstraintError(
            f"line {cause.lineno}, column {cause.colno}: the stored constraint is not JSON "
            f"({cause.msg}); pass what to_json() gave",
            line=cause.lineno,
            column=cause.colno,
        ) from None
    except ValueError as cause:
        raise _invalid("", f"it is not usable JSON ({cause})") from None


def _read(data: Any, shape: Any, pointer: str, depth: int, limits: Limits, version: int) -> Any:
    if shape is CONSTRAINT:
        limits._check("max_depth", depth, "the stored constraint's nesting")
        name = _expect(data, dict, pointer).pop("type", None)
        if not isinstance(name, str) or name not in KINDS or KINDS[name].since > version:
            known = ", ".join(kind for kind, form in KINDS.items() if form.since <= version)
            raise _invalid(f"{pointer}/type", f"{name!r:.40} is not one of {known}")
        shape, depth = KINDS[name], depth + 1
    if isinstance(shape, list):
        items = []
        for index, item in enumerate(_expect(data, list, pointer)):
            items.append(_read(item, shape[0], f"{pointer}/{index}", depth, limits, version))
        return items
    if not isinstance(shape, StoredForm):
        return _expect(data, shape, pointer)
    given = _expect(data, dict, pointer).keys() if version > 1 else ()
    values = {name: value for name, value in shape.added.items() if name not in given}
    _check_fields(data, shape.fields.keys() - values.keys(), pointer)
    for name, item in data.items():
        values[name] = _read(item, shape.fields[name], f"{pointer}/{name}", depth, limits, version)
    with errors_within(f"the stored constraint at {pointer}"):
        return shape.build(shape.owner, **values)


def _check_fields(data: Any, names: set[str], pointer: str) -> None:
    if odd := sorted(_expect(data, dict, pointer).keys() ^ names):
        problem = "is missing" if odd[0] in names else "does not belong here"
        raise _invalid(pointer, f"the field {odd[0]!r:.40} {problem}")


def _expect(data: Any, types: type | tuple[type, ...], pointer: str) -> Any:
    allowed = types if isinstance(types, tuple) else (types,)
    if type(data) not in allowed:
        names = " or ".join("null" if kind is NULL else kind.__name__ for kind in allowed)
        raise _invalid(pointer, f"expected {names}, not {json.dumps(data):.40}")
    return data


def _invalid(pointer: str, problem: str) -> InvalidConstraintError:
    place = f" at {pointer}" if pointer else ""
    return InvalidConstraintError(
        f"the stored constraint is malformed{place}: {problem}", pointer=pointer
    )
