"""Python types as schemas, and JSON text as their instances. Importing this loads pydantic.

A type means what pydantic enforces, which is its core schema. Pydantic's generator walks that, and
gives names, descriptions and custom hooks; this subclass adds the rules that it would leave out.
"""

from __future__ import annotations

from copy import deepcopy
from decimal import DecimalException
from enum import Flag
from functools import partial, reduce
from itertools import combinations
from operator import or_
from typing import Any, cast

import pydantic
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, SkipJsonSchema, WithJsonSchema
from pydantic_core import to_jsonable_python

from grammarx.constraints.base import Constraint
from grammarx.constraints.json_schema import source, type_patterns, type_scalars
from grammarx.constraints.json_schema.core_schemas import (
    IS_UNTYPED,
    MORE_RULES,
    Core,
    Rewriter,
    as_key,
    checks_of,
    walk,
)
from grammarx.constraints.json_schema.keywords import ASSERTIONS, CONSTRAINT, FINITE, UNDECLARED
from grammarx.constraints.json_schema.one_spelling import OneSpelling, refusal
from grammarx.constraints.json_schema.type_scalars import matching, narrowed
from grammarx.errors import InvalidConstraintError, NoValidOutputError, UnsupportedError

_HOOKS = "pydantic_js_annotation_functions"
_CLASS_HOOKS = "pydantic_js_functions"
_EXTRA = "pydantic_js_extra"
_MAX_FLAGS = 10
"""Up to this many, every combination of a `Flag`'s members is listed."""
_NO_VALUE: JsonSchemaValue = {"not": {}}
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}


def _annotations(schema: Core, kind: Any) -> list[Any]:
    """The metadata of `Annotated` that has a say in the JSON Schema here, and is of this kind."""
    owners = (
        getattr(hook, "__self__", None) for hook in schema.get("metadata", {}).get(_HOOKS, ())
    )
    return [owner for owner in owners if isinstance(owner, kind)]


def _without_annotations(schema: Core, kind: Any) -> Core:
    metadata = schema["metadata"]
    hooks = [
        hook for hook in metadata[_HOOKS] if not isinstance(getattr(hook, "__self__", None), kind)
    ]
    return {**schema, "metadata": {**metadata, _HOOKS: hooks}}


def _without_custom_schemas(schema: Core) -> Core | None:
    """None if no hook here can replace pydantic's description with one of the user's."""

    def is_custom(hook: Any) -> bool:
        is_pydantics = getattr(hook, "__module__", "").startswith("pydantic.")
        return isinstance(getattr(hook, "__self__", None), WithJsonSchema) or not is_pydantics

    metadata = schema.get("metadata", {})
    # A type with a name has one definition, which describing it again would overwrite.
    kinds = [_HOOKS] if "ref" in schema else [_HOOKS, _CLASS_HOOKS]
    hooks = {kind: metadata.get(kind, []) for kind in kinds}
    kept = {kind: [hook for hook in hooks[kind] if not is_custom(hook)] for kind in kinds}
    return None if kept == hooks else {**schema, "metadata": metadata | kept}


def _types_of(schema: JsonSchemaValue) -> set[str]:
    """The types that it names at its top. An integer counts as a number."""
    names = (each.get("type") for each in (schema, *schema.get("anyOf", ())))
    return {"number" if name == "integer" else name for name in names if isinstance(name, str)}


def _describe_alike(given: JsonSchemaValue, own: JsonSchemaValue) -> bool:
    """If not, the user's schema is of another form of input, which a validator converts."""
    return not _types_of(given) or not _types_of(given).isdisjoint(_types_of(own))


def _add_extra(extra: Any, schema: JsonSchemaValue) -> None:
    """Apply a `json_schema_extra`. A rule that it overwrites is still one that pydantic checks."""
    rules = deepcopy({key: schema[key] for key in schema if key in ASSERTIONS[UNDECLARED]})
    if callable(extra):
        extra(schema)
    else:
        schema.update(to_jsonable_python(extra))
    if any(schema.get(key) != rules[key] for key in rules) and _describe_alike(schema, rules):
        schema["allOf"] = [*schema.get("allOf", ()), rules]


class _Generator(GenerateJsonSchema):
    _spelling: OneSpelling | None = None
    """Set while it describes the members of a set or dict that has a minimum length."""

    def generate(self, schema: Any, mode: Any = "validation") -> JsonSchemaValue:
        self._rewriter = Rewriter(schema, lambda: self._config.config_dict)
        result = super().generate(schema, mode)
        _refuse_lost_constraints(schema, result)
        return result | {FINITE: True}

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        if constraints := _annotations(schema, Constraint):
            # They come last, so that no other annotation replaces them.
            result = self.generate_inner(_without_annotations(schema, Constraint))
            for constraint in constraints:
                result = constraint.__get_pydantic_json_schema__(schema, lambda _, r=result: r)
            return result
        if schema["type"] == "definition-ref" and "ref" in schema:
            # Pydantic takes an alias of a recursive model for a loop.
            schema = {
                "type": "chain",
                "steps": [{**schema, "metadata": {}}],
                "ref": schema["ref"],
                "metadata": schema.get("metadata", {}),
            }
            del schema["steps"][0]["ref"]
        if extra := schema.get("metadata", {}).get(_EXTRA):
            schema = schema | {
                "metadata": schema["metadata"] | {_EXTRA: partial(_add_extra, extra)}
            }
        result = super().generate_inner(self._rewriter.with_checks_inside(schema))
        if plain := _without_custom_schemas(schema):
            result = self._with_own_rules(result, plain)
        if result.get("type") == "string":
            result = self._string_rules(result, schema)
        return self._spelling.of_part(result, schema) if self._spelling else result

    def _with_own_rules(self, given: JsonSchemaValue, schema: Core) -> JsonSchemaValue:
        """A schema that the user gives replaces the description, but not what pydantic checks."""
        if schema["type"] in ("function-before", "function-wrap", "function-plain"):
            return given
        try:
            own = self.generate_inner(schema)
        except pydantic.PydanticInvalidForJsonSchema:
            return given
        return narrowed(given, own) if _describe_alike(given, own) else given

    def _string_rules(self, result: JsonSchemaValue, schema: Core) -> JsonSchemaValue:
        if "pattern" not in result and (
            own := type_patterns.OWN_FORMATS.get(str(result.get("format")))
        ):
            return matching(result, own)
        if result.get("format") == "zoneinfo":
            return type_scalars.time_zone(result)
        if result.get("format") == "password":
            # A secret's hook describes its string afresh, without the checks that were moved there.
            for check in checks_of(schema):
                result = narrowed(result, _sizes(check.rules, "string"))
        return result

    def _leaf(self, schema: Core, describe: Any) -> JsonSchemaValue:
        """Describe the leaf under its own rules, and under each set that was moved into it."""
        bare = {key: schema[key] for key in ("type", "tz_constraint") if key in schema}
        return narrowed(
            describe(schema), *(describe(bare | each) for each in schema.get(MORE_RULES, ()))
        )

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        number = self._leaf(schema, type_scalars.integer)
        return type_scalars.quoted(number) if schema.get("is_quoted") else number

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        number = self._leaf(schema, type_scalars.double)
        return type_scalars.quoted(number) if schema.get("is_quoted") else number

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return self._leaf(schema, type_scalars.decimal)

    def fraction_schema(self, schema: Any) -> JsonSchemaValue:
        return self._leaf(schema, type_scalars.fraction)

    def complex_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "pattern": type_patterns.COMPLEX}

    def date_schema(self, schema: Any) -> JsonSchemaValue:
        date = {"type": "string", "format": "date"}
        return self._leaf(schema, lambda core: matching(date, *type_patterns.moment_bounds(core)))

    def time_schema(self, schema: Any) -> JsonSchemaValue:
        is_strict = schema.get("strict", self._config.strict)
        return self._leaf(schema, lambda core: type_scalars.moment(core, is_strict))

    datetime_schema = time_schema

    def timedelta_schema(self, schema: Any) -> JsonSchemaValue:
        is_strict = schema.get("strict", self._config.strict)
        as_number = self._config.ser_json_timedelta == "float"
        return self._leaf(schema, lambda core: type_scalars.duration(core, is_strict, as_number))

    def enum_schema(self, schema: Any) -> JsonSchemaValue:
        members = schema["members"]
        is_whole_flag = issubclass(schema["cls"], Flag) and members == list(schema["cls"])
        if is_whole_flag and len(members) <= _MAX_FLAGS:
            sets = (
                each for size in range(len(members)) for each in combinations(members, size + 1)
            )
            schema = schema | {"members": [schema["cls"](0), *(reduce(or_, each) for each in sets)]}
        return super().enum_schema(schema)

    def uuid_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().uuid_schema(schema)
        if version := schema.get("version"):
            layout = f"^x{{8}}-x{{4}}-{version}x{{3}}-[89abAB]x{{3}}-x{{12}}$"
            result["pattern"] = layout.replace("x", "[0-9a-fA-F]")
        return result

    def function_after_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().function_after_schema(schema)
        # These two validators refuse much of the standard's `email` format, such as `a@b`.
        owner = getattr(schema["function"]["function"], "__self__", None)
        if isinstance(owner, type) and issubclass(owner, (pydantic.EmailStr, pydantic.NameEmail)):
            return type_scalars.email(result, with_name=issubclass(owner, pydantic.NameEmail))
        return result

    def url_schema(self, schema: Any) -> JsonSchemaValue:
        more = (type_scalars.url(schema | each) for each in schema.get(MORE_RULES, ()))
        return narrowed(type_scalars.url(schema), *more)

    multi_host_url_schema = url_schema

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        config = self._config.config_dict
        defaults = {name[4:]: value for name, value in config.items() if name.startswith("str_")}
        steps = [schema if schema.get(IS_UNTYPED) else defaults | schema]
        steps += [
            defaults | each if "type" in each else each for each in schema.get(MORE_RULES, ())
        ]
        result = narrowed({"type": "string"}, *map(self._string_step, steps))
        # Rules hold of the text as it is written, so it must not change before they see it.
        is_counted = self._spelling is not None
        for index, step in enumerate(steps):
            is_checked = [each.get("min_length") or "pattern" in each for each in steps]
            if step.get("strip_whitespace") and (is_counted or any(is_checked[index:])):
                result = matching(result, type_patterns.STRIPPED)
            is_seen = any(each.keys() & {"pattern", "max_length"} for each in steps[index + 1 :])
            for name, unchanged in type_patterns.UNCHANGED_BY.items():
                if step.get(name) and (is_counted or is_seen):
                    result = matching(result, unchanged)
        return result

    def _string_step(self, step: Core) -> JsonSchemaValue:
        result = _sizes(step, "string")
        if "pattern" in step:
            result |= type_scalars.pattern(
                step["pattern"], step.get("regex_engine") or self._config.regex_engine
            )
        return matching(result, type_patterns.ASCII) if step.get("ascii_only") else result

    def bytes_schema(self, schema: Any) -> JsonSchemaValue:
        encoding = self._config.config_dict.get("val_json_bytes", "utf8")
        result = self._leaf(schema, lambda core: type_scalars.binary(core, encoding))
        if encoding == "hex" and self._spelling:
            result = matching(result, type_patterns.UNCHANGED_BY["to_lower"])
        steps = [each for each in schema.get(MORE_RULES, ()) if "type" in each]
        return narrowed(
            {"type": "string", "format": "binary"}, result, *map(self._string_step, steps)
        )

    def json_schema(self, schema: Any) -> JsonSchemaValue:
        """`Json[T]` is a string that holds JSON, so the schema of T governs it."""
        content = self._rewriter.standing_alone(schema.get("schema") or {"type": "any"})
        text = source.write(_Generator().generate(content))
        stored: dict[str, Any] = {"type": "json_schema", "schema": text, "whitespace": "flexible"}
        stored |= {"any_order": False, "extra_keys": False, "left_out": ["whitespace"]}
        return super().json_schema(schema) | {CONSTRAINT: {"grammarx": 2, "constraint": stored}}

    def _sized(self, result: JsonSchemaValue, schema: Core) -> JsonSchemaValue:
        return narrowed(
            result,
            *(_sizes(each, result["type"]) for each in (schema, *schema.get(MORE_RULES, ()))),
        )

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        return self._sized(super().list_schema(schema), schema)

    deque_schema = list_schema

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        unsized = {key: value for key, value in schema.items() if not key.endswith("_length")}
        return self._sized(super().tuple_schema(cast(Any, unsized)), schema)

    def named_tuple_schema(self, schema: Any) -> JsonSchemaValue:
        return self._sized(super().named_tuple_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return self._sized(super().typed_dict_schema(schema), schema)

    def set_schema(self, schema: Any) -> JsonSchemaValue:
        items, spelling = self._members(schema, are_keys=False)
        result = self._sized({"type": "array", "uniqueItems": True, "items": items}, schema)
        return spelling.of_container(result) if spelling else result

    frozenset_schema = set_schema

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        values = self.generate_inner(schema.get("values_schema") or {"type": "any"})
        values = {key: value for key, value in values.items() if key != "title"}
        result = {"type": "object", "additionalProperties": values or True}
        keys, spelling = self._members(schema, are_keys=True)
        result = result if keys == {"type": "string"} else result | {"propertyNames": keys}
        result = self._sized(result, schema)
        return spelling.of_container(result) if spelling else result

    frozendict_schema = ordered_dict_schema = counter_schema = dict_schema

    def _members(self, schema: Core, are_keys: bool) -> tuple[JsonSchemaValue, OneSpelling | None]:
        """A dict's keys or a set's items, and their spelling if a minimum length needs one."""
        rewriter, spelling = self._rewriter, None
        members = schema.get("keys_schema" if are_keys else "items_schema") or {"type": "any"}
        least = max(each.get("min_length") or 0 for each in (schema, *schema.get(MORE_RULES, ())))
        change = as_key if are_keys else rewriter.hashable
        if least > 1 and (usable := rewriter.map_leaves(members, lambda x: change(x) and x)):
            if rewriter.is_recursive(usable):
                raise refusal("recursive values")
            members = rewriter.written_out(usable)
            spelling = OneSpelling(members, are_keys)
        if (changed := rewriter.map_leaves(members, change)) is None:
            return dict(_NO_VALUE), None
        outer, self._spelling = self._spelling, spelling
        try:
            return self.generate_inner(changed), spelling
        finally:
            self._spelling = outer

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().tagged_union_schema(schema)
        if "discriminator" in result:
            result["required"] = [result["discriminator"]["propertyName"]]
        else:
            # A function picks the branch, so several may fit.
            result["anyOf"] = result.pop("oneOf")
        return result

    def _named_required_fields_schema(self, named_required_fields: Any) -> JsonSchemaValue:
        """Adds the fields that are required but hidden, and those that an `AliasPath` finds."""
        plain, nested = [], []
        for name, is_required, field in named_required_fields:
            if is_required and _annotations(field["schema"], SkipJsonSchema):
                field = {**field, "schema": _without_annotations(field["schema"], SkipJsonSchema)}
            by_name = self._config.config_dict.keys() & {"populate_by_name", "validate_by_name"}
            path = _alias_path(field)
            if len(path) > 1 and not any(map(self._config.config_dict.get, by_name)):
                nested.append(_at_path(path, self.generate_inner(field), is_required))
            else:
                plain.append((name, is_required, field))
        result = super()._named_required_fields_schema(plain)
        for each in nested:
            [(key, inner)] = each["properties"].items()
            result["properties"][key] = narrowed(result["properties"].get(key, {}), inner)
            if each["required"] and key not in result.setdefault("required", []):
                result["required"].append(key)
        return result


def _refuse_lost_constraints(core: Core, schema: JsonSchemaValue) -> None:
    constraints = [each for part in walk(core) for each in _annotations(part, Constraint)]
    # Each `Json[...]` around a constraint escapes it once more.
    text = source.write(schema).replace("\\", "") if constraints else ""
    for constraint in constraints:
        if constraint.to_json().replace("\\", "") not in text:
            raise UnsupportedError(
                f"{constraint!r:.80} in Annotated cannot be enforced: a custom JSON schema or a "
                "validator replaces the type around it; put the constraint outside that",
                feature=CONSTRAINT,
            )


def _sizes(rules: Core, kind: str) -> JsonSchemaValue:
    return {
        end + _SIZES[kind]: rules[f"{end}_length"]
        for end in ("min", "max")
        if rules.get(f"{end}_length") is not None
    }


def _alias_path(field: Core) -> list[str | int]:
    """The shortest of the paths at which pydantic looks for a field."""
    alias = field.get("validation_alias")
    if not isinstance(alias, list):
        return []
    return min(alias, key=len) if isinstance(alias[0], list) else alias


def _at_path(path: list[str | int], schema: JsonSchemaValue, is_required: bool) -> JsonSchemaValue:
    for step in reversed(path):
        if isinstance(step, str):
            schema = {
                "type": "object",
                "properties": {step: schema},
                "required": [step] * is_required,
            }
        else:
            # An index from the end may mean any item.
            items: JsonSchemaValue = (
                {"items": schema} if step < 0 else {"prefixItems": [{}] * step + [schema]}
            )
            schema = {"type": "array", **items, "minItems": max(step + 1, -step) * is_required}
    return schema


class PythonType:
    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation
        try:
            self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(annotation)
            self.schema = self._adapter.json_schema(schema_generator=_Generator)
        except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as cause:
            raise InvalidConstraintError(
                "JsonSchema takes a dict, JSON text, a Path or a type that pydantic can describe, "
                f"not {annotation!r:.80}: {cause.message.splitlines()[0]}"
            ) from cause
        except ImportError as cause:
            raise InvalidConstraintError(
                f"pydantic cannot describe {annotation!r:.80}: {cause}"
            ) from cause

    def instance(self, text: str) -> Any:
        try:
            return self._adapter.validate_json(text)
        except pydantic.ValidationError as cause:
            problem = cause.errors()[0]
            place = "".join(f"/{step}" for step in problem["loc"]) or "the top level"
            raise NoValidOutputError(
                f"the output fits the type's schema, but its validators refuse it at {place}: "
                f"{problem['msg']}; state the rule in the schema, or test it with check=",
                text=text,
            ) from cause
        except (TypeError, DecimalException) as cause:
            # As when a naive bound meets a time with a zone, or a Decimal's step a huge number.
            raise NoValidOutputError(
                f"the output fits the type's schema, but pydantic fails on it: {cause!r}; give "
                "each member of a union its own rules",
                text=text,
            ) from cause
