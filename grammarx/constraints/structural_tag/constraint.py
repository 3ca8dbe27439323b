"""The `StructuralTag` constraint."""

from __future__ import annotations

import json
import os
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.files import read_text
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.rules.rule_set import RuleSet
from grammarx.constraints.stored import StoredForm
from grammarx.constraints.structural_tag import formats
from grammarx.engine import ir
from grammarx.engine.limits import DEFAULT_LIMITS, Limits, depth_as_limit
from grammarx.engine.memo import memoize
from grammarx.errors import InvalidConstraintError, LimitError

_NAME = "the structural tag"
# About 50 ms. Most tags have made all their masks within a fiftieth of that.
_MOST_REHEARSAL_WORK = 500_000


@memoize
def _read(text: str, limits: Limits, for_generation: bool) -> RuleSet:
    limits._check("max_source_bytes", len(text), f"{_NAME}'s size")
    with depth_as_limit(_NAME):
        return formats.read(json.loads(text), limits, for_generation)


class StructuralTag(Constraint):
    """The texts of an XGrammar structural tag, with its schemas enforced exactly.

    `tag` is a dict, JSON text, the `Path` of a file, or XGrammar's own object. It may be the
    whole tag, just its format, or the legacy form with "structures" and "triggers".
    """

    _is_json = True
    _stored = StoredForm(
        "structural_tag",
        {"text": str, "bounds_whitespace": bool},
        lambda cls, text, bounds_whitespace: cls(text, bounds_whitespace=bounds_whitespace),
        lambda tag: {"text": tag._text},
        since=2,
    )

    def __init__(self, tag: Any, *, bounds_whitespace: bool = False) -> None:
        """With `bounds_whitespace`, a run of whitespace has a bound where the tag gives none."""
        if isinstance(tag, os.PathLike):
            tag = read_text(Path(tag))
        with depth_as_limit(_NAME):
            self._text = _write(_parse(tag) if isinstance(tag, str) else tag)
        self._bounds_whitespace = bool(bounds_whitespace)
        # Faults show where the tag is written; limits are for `compile`, which may raise them.
        with suppress(LimitError):
            self._rules()

    @property
    def tag(self) -> Any:
        """A copy of the tag, as JSON data."""
        return json.loads(self._text)

    @property
    def bounds_whitespace(self) -> bool:
        return self._bounds_whitespace

    def _rules(self, limits: Limits = DEFAULT_LIMITS) -> RuleSet:
        return _read(self._text, limits, self._bounds_whitespace)

    def _key(self) -> Hashable:
        return self._text, self._bounds_whitespace

    def _lower(self, target: ir.Target) -> int:
        if target.vocabulary is not None:
            target.rehearsal.for_masks = _MOST_REHEARSAL_WORK
        return self._rules(target.limits).lower(target)

    def _for_generation(self) -> StructuralTag:
        return StructuralTag(self._text, bounds_whitespace=True)

    def __repr__(self) -> str:
        return (
            f"StructuralTag({self._text if len(self._text) <= 200 else self._text[:197] + '...'})"
        )


def _parse(text: str) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as cause:
        raise InvalidConstraintError(
            f"line {cause.lineno}, column {cause.colno}: {_NAME} is not JSON ({cause.msg}); "
            "for a file, pass a Path",
            line=cause.lineno,
            column=cause.colno,
        ) from None
    except ValueError as cause:
        raise InvalidConstraintError(f"{_NAME} is not usable JSON ({cause})") from None


def _as_data(value: Any) -> Any:
    """For what JSON cannot write: XGrammar's objects, and a type in the place of a schema."""
    if isinstance(value, type):
        return JsonSchema(value).schema
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    raise TypeError(f"it holds a {type(value).__name__}")


def _write(tag: Any) -> str:
    try:
        return json.dumps(tag, default=_as_data, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as cause:
        raise InvalidConstraintError(f"{_NAME} must be JSON data, but {cause}") from None
