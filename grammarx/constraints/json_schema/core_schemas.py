"""Rewrites of pydantic's core schemas, which put into each leaf what is checked outside it.

Pydantic writes `ge=0` into an `int`. On a union, or after a validator, it wraps the schema in a
function instead, and its JSON Schema loses the rule. Here such a *check* moves down to the leaves:
the schemas that unions, references and validators choose among or wrap. A user's own validator is
taken to return its value unchanged.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from pydantic_core import SchemaValidator, ValidationError, core_schema, from_json, to_json

Core = dict[str, Any]

MORE_RULES = "grammarx_more_rules"
"""In a leaf: further schemas that its value must fit."""
IS_UNTYPED = "grammarx_is_untyped"
"""In a `str` leaf: it stands for the strings of `Any`, to which no config applies."""
CHANGED = "grammarx_changed"
"""In a leaf that lists its values: what earlier checks have made of them, as by `to_lower`."""

_BUILT_IN = "pydantic._internal._validators"
_BOUNDS = frozenset(["gt", "ge", "lt", "le"])
_NUMERIC = _BOUNDS | {"multiple_of", "allow_inf_nan"}
_LENGTHS = frozenset(["min_length", "max_length"])
_CHECKED = _NUMERIC | _LENGTHS | {"max_digits", "decimal_places"}
_VALIDATORS = ("function-before", "function-after", "function-wrap")
_INNER = dict.fromkeys([*_VALIDATORS, "default", "custom-error", "missing-sentinel"], "schema")
_INNER |= {"json-or-python": "json_schema", "lax-or-strict": "lax_schema"}
_MAPPINGS = ("dict", "ordered-dict", "counter", "frozendict", "typed-dict")
_MUTABLE = ("list", "deque", "set", *_MAPPINGS)
_CONTAINERS = (*_MUTABLE, "frozenset", "tuple", "named-tuple")
_LISTED = ("none", "bool", "literal", "enum")
_NOT_VALIDATING = ("metadata", "default", "serialization", "expected", "members")
_UNTYPED_TEXT = {"type": "str", IS_UNTYPED: True}
_SCALARS = [*({"type": kind} for kind in ("none", "bool", "int", "float")), _UNTYPED_TEXT]

# For each kind of leaf: a value of it, and the rules that its schema can take.
_LEAVES: dict[str, tuple[Any, frozenset[str]]] = {
    "int": (1, _NUMERIC),
    "float": (1.0, _NUMERIC),
    "decimal": (Decimal(1), _CHECKED - _LENGTHS),
    "fraction": (Fraction(1), _BOUNDS),
    "date": (dt.date.min, _BOUNDS),
    "time": (dt.time(), _BOUNDS),
    "datetime": (dt.datetime(2000, 1, 1), _BOUNDS),
    "timedelta": (dt.timedelta(), _BOUNDS),
    **dict.fromkeys(["str", "url", "multi-host-url"], ("a", _LENGTHS)),
    "bytes": (b"a", _LENGTHS),
    "uuid": (UUID(int=0), frozenset()),
    **dict.fromkeys(_CONTAINERS, ([], _LENGTHS)),
}


class Check(NamedTuple):
    rules: Core
    """As a leaf would hold them. They have a "type" if they are a `str` schema of their own."""
    validator: SchemaValidator

    def applies_to(self, value: Any) -> bool:
        """On a value of the wrong type, a check raises TypeError, which no union catches."""
        try:
            _passes(self.validator.validate_python, value)
        except TypeError:
            return False
        return True

    def passes(self, value: Any) -> bool:
        return self.applies_to(value) and _passes(self.validator.validate_python, value)


def _passes(validate: Callable[[Any], Any], value: Any) -> bool:
    try:
        validate(value)
    except ValidationError:
        return False
    return True


def checks_of(schema: Core, config: Any = None) -> list[Check]:
    """What this schema adds to the one inside it, if it is one of pydantic's own wrappers."""
    if schema["type"] == "chain":
        steps = [(step, _behind_validators(step)) for step in schema["steps"][1:]]
        return [
            Check(inner, SchemaValidator(step, config))
            for step, inner in steps
            if inner["type"] == "str"
        ]
    if schema["type"] != "function-after":
        return []
    function = schema["function"]["function"]
    rules = function.keywords if isinstance(function, partial) else {}
    function = function.func if isinstance(function, partial) else function
    if getattr(function, "__module__", None) != _BUILT_IN:
        return []
    if function.__name__ == "forbid_inf_nan_check":
        rules = {"allow_inf_nan": False}
    if not rules or not rules.keys() <= _CHECKED:
        return []
    alone = core_schema.no_info_after_validator_function(
        schema["function"]["function"], core_schema.any_schema()
    )
    return [Check(rules, SchemaValidator(alone))]


def _behind_validators(schema: Core) -> Core:
    while schema["type"] in _VALIDATORS:
        schema = schema["schema"]
    return schema


class Rewriter:
    """Each rewrite gives a new schema, or None if no value is left."""

    def __init__(self, root: Core, config: Callable[[], Mapping[str, Any]]) -> None:
        """`config` gives that of the model that is being described."""
        self._config = config
        self._definitions = {each["ref"]: each for each in root.get("definitions", ())}
        self._open: set[str] = set()

    def standing_alone(self, schema: Core) -> Core:
        """A part of the root, with the definitions that it refers to."""
        used: dict[str, Core] = {}
        pending = [schema]
        while pending:
            names = {part["schema_ref"] for part in walk(pending.pop()) if "schema_ref" in part}
            for name in names - used.keys():
                used[name] = self._definitions[name]
                pending.append(used[name])
        return {"type": "definitions", "schema": schema, "definitions": list(used.values())}

    def written_out(self, part: Any) -> Any:
        """A copy with no references, whose fields have no defaults. It must not be recursive."""
        if type(part) in (list, tuple):
            return type(part)(self.written_out(each) for each in part)
        if not isinstance(part, dict):
            return part
        if not isinstance(kind := part.get("type"), str):
            return {key: self.written_out(each) for key, each in part.items()}
        if kind == "definition-ref":
            steps = [self.written_out(self._definitions[part["schema_ref"]])]
        elif kind == "default":
            steps = [self.written_out(part["schema"])]
        else:
            return {
                key: each if key in _NOT_VALIDATING else self.written_out(each)
                for key, each in part.items()
                if key != "ref"
            }
        return {"type": "chain", "steps": steps, "metadata": part.get("metadata", {})}

    def is_recursive(self, schema: Core, enclosing: frozenset[str] = frozenset()) -> bool:
        return any(
            name in enclosing or self.is_recursive(self._definitions[name], enclosing | {name})
            for name in {part["schema_ref"] for part in walk(schema) if "schema_ref" in part}
        )

    def with_checks_inside(self, schema: Core) -> Core:
        """The same schema. If it is a wrapper for checks, they are in its leaves too."""
        if schema["type"] not in ("chain", "function-after"):
            return schema
        config = {k: v for k, v in self._config().items() if k.startswith(("str_", "regex_"))}
        if not (checks := checks_of(schema, config)):
            return schema
        inner = schema["steps"][0] if schema["type"] == "chain" else schema["schema"]
        for check in checks:
            # If it applies to no leaf, a validator must be turning the value into another type.
            inner = self.map_leaves(inner, partial(self._checked, check)) or inner
        metadata = dict(schema.get("metadata", {}))
        # Pydantic's guess at the keywords would override tighter ones, or be no keywords at all.
        metadata["pydantic_js_updates"] = {
            keyword: value
            for keyword, value in metadata.get("pydantic_js_updates", {}).items()
            if keyword not in _CHECKED and not keyword.startswith(("min", "max"))
        }
        kept = {"ref": schema["ref"]} if "ref" in schema else {}
        return {"type": "chain", "steps": [inner], "metadata": metadata, **kept}

    def map_leaves(self, schema: Core, change: Callable[[Core], Core | None]) -> Core | None:
        schema = self.with_checks_inside(schema)
        changed = self._map_parts(schema, change)
        if changed is None or changed == schema:
            return changed and schema
        # It is no longer the type that its reference names.
        return {key: value for key, value in changed.items() if key != "ref"}

    def _map_parts(self, schema: Core, change: Callable[[Core], Core | None]) -> Core | None:
        kind, each = schema["type"], partial(self.map_leaves, change=change)
        if kind == "definition-ref":
            return self._map_reference(schema, change)
        key = (
            "strict_schema"
            if kind == "lax-or-strict" and schema.get("strict")
            else _INNER.get(kind)
        )
        if key in schema and not schema.get("json_schema_input_schema"):
            inner = each(schema[key])
            return inner and {**schema, key: inner}
        if kind == "chain":
            inner = each(schema["steps"][0])
            return inner and {**schema, "steps": [inner]}
        if kind == "tagged-union":
            kept = {tag: each(choice) for tag, choice in schema["choices"].items()}
            kept = {tag: choice for tag, choice in kept.items() if choice}
            return {**schema, "choices": kept} if kept else None
        if kind == "union":
            choices = [
                choice[0] if isinstance(choice, tuple) else choice for choice in schema["choices"]
            ]
        elif kind == "nullable":
            choices = [schema["schema"], {"type": "none"}]
        else:
            return change(schema)
        left = list(filter(None, map(each, choices)))
        return {**schema, "type": "union", "choices": left} if left else None

    def _map_reference(self, schema: Core, change: Callable[[Core], Core | None]) -> Core | None:
        name = schema["schema_ref"]
        if name in self._open or name not in self._definitions:
            return schema
        self._open.add(name)
        target = self.map_leaves(self._definitions[name], change)
        self._open.remove(name)
        if target is None or "ref" in target:
            return target and schema
        return {"type": "chain", "steps": [target], "metadata": schema.get("metadata", {})}

    def _checked(self, check: Check, leaf: Core) -> Core | None:
        kind, rules = leaf["type"], check.rules
        if kind == "any":
            choices = [*_SCALARS, {"type": "list"}, {"type": "dict"}]
            return self.map_leaves(
                {**leaf, "type": "union", "choices": choices}, partial(self._checked, check)
            )
        if kind in _LISTED:
            return _filtered(leaf, check)
        if kind not in _LEAVES:
            # What a check means for a class is in its code, if it has any for that.
            cls = leaf.get("cls")
            is_unordered = cls and cls.__lt__ is vars(object)["__lt__"]
            return None if is_unordered and not hasattr(cls, "__len__") else leaf
        value, known = _LEAVES[kind]
        if kind in ("time", "datetime"):
            # Python compares only two moments that both have a zone, or both have none.
            is_naive = check.applies_to(value)
            value = value if is_naive else value.replace(tzinfo=dt.UTC)
            leaf = {"tz_constraint": "naive" if is_naive else "aware", **leaf}
        if not check.applies_to(value):
            return None
        if "type" not in rules and not rules.keys() <= known:
            return leaf
        if kind == "float" and "multiple_of" in rules:
            rules = {"exact_multiple_of": rules["multiple_of"]}
        return {**leaf, MORE_RULES: [*leaf.get(MORE_RULES, ()), rules]}

    def hashable(self, leaf: Core) -> Core | None:
        """The values of a leaf that a set can hold."""
        kind = leaf["type"]
        if kind == "any":
            return {**leaf, "type": "union", "choices": _SCALARS}
        if kind in _MUTABLE or ("cls" in leaf and leaf["cls"].__hash__ is None):
            return None
        if kind != "tuple":
            return leaf
        items = [self.map_leaves(item, self.hashable) for item in leaf["items_schema"]]
        return {**leaf, "items_schema": items} if all(items) else None


def as_key(leaf: Core) -> Core | None:
    """The values of a leaf that pydantic reads from an object's key, which is a string."""
    kind = leaf["type"]
    if kind == "any":
        return leaf | _UNTYPED_TEXT
    if kind in ("int", "float"):
        return {**leaf, "is_quoted": True}
    if kind not in _LISTED:
        return None if kind in _CONTAINERS else leaf
    if not listed_values(leaf):
        return None
    validator = SchemaValidator(core_schema.dict_schema(leaf))
    keys = [to_json(value).decode() for value in listed_values(leaf)]
    # A union dumps a bool as Python writes it.
    keys += [str(value) for value in listed_values(leaf) if type(value) is bool]
    keys = [key if key.startswith('"') else to_json(key).decode() for key in keys]
    readable = [key for key in keys if _passes(validator.validate_json, f"{{{key}: 0}}")]
    return {"type": "literal", "expected": list(map(from_json, readable))} if readable else None


def listed_values(leaf: Core) -> list[Any]:
    if leaf["type"] in ("literal", "enum"):
        return list(leaf["expected" if leaf["type"] == "literal" else "members"])
    return [True, False] if leaf["type"] == "bool" else [None]


def _filtered(leaf: Core, check: Check) -> Core | None:
    values, changed = listed_values(leaf), leaf.get(CHANGED, {})
    seen = [changed.get(value, value) if isinstance(value, str) else value for value in values]
    if values and not any(map(check.applies_to, seen)):
        return None
    passing = [pair for pair in zip(values, seen, strict=True) if check.passes(pair[1])]
    texts = {v: check.validator.validate_python(now) for v, now in passing if isinstance(v, str)}
    if changed or any(value != now for value, now in texts.items()):
        leaf = leaf | {CHANGED: texts}
    kept = [value for value, _ in passing]
    if len(kept) == len(values):
        return leaf
    return leaf | (
        {"members": kept} if "members" in leaf else {"type": "literal", "expected": kept}
    )


def walk(schema: Any) -> Iterator[Core]:
    """Every part of a core schema that validates."""
    pending = [schema]
    while pending:
        part = pending.pop()
        if isinstance(part, list | tuple):
            pending += part
        elif isinstance(part, dict):
            is_schema = isinstance(part.get("type"), str)
            skipped = _NOT_VALIDATING if is_schema else ()
            pending += [inner for key, inner in part.items() if key not in skipped]
            if is_schema:
                yield part
