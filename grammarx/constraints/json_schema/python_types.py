"""Python types as schemas, and JSON text as their instances. Importing this loads pydantic."""

from __future__ import annotations

import math
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from grammarx.constraints.json_schema import type_patterns
from grammarx.errors import InvalidConstraintError, NoValidOutputError

_AS_STRINGS = {
    "int": "^(0|-?[1-9][0-9]*)$",
    "float": type_patterns.FIXED_POINT,
    "decimal": type_patterns.FIXED_POINT,
    "bool": "^(true|false)$",
}
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_LARGEST_DOUBLE = 1e308


def _matching(schema: JsonSchemaValue, *patterns: str) -> JsonSchemaValue:
    for pattern in patterns:
        if schema.setdefault("pattern", pattern) != pattern:
            schema.setdefault("allOf", []).append({"pattern": pattern})
    return schema


def _as_double(number: JsonSchemaValue, finite: bool) -> JsonSchemaValue:
    """Pydantic rounds to a double first, which may land on an exclusive bound or on infinity."""
    for inclusive, exclusive, sign in (
        ("minimum", "exclusiveMinimum", -1),
        ("maximum", "exclusiveMaximum", 1),
    ):
        if bound := number.get(exclusive):
            number.setdefault(inclusive, math.nextafter(bound, -sign * math.inf))
        elif finite and exclusive not in number:
            number.setdefault(inclusive, sign * _LARGEST_DOUBLE)
    return number


def _fixed_point(digits: int | None, places: int) -> JsonSchemaValue:
    rules: JsonSchemaValue = {"multipleOf": float(f"1e-{places}")}
    if digits is not None:
        bound = 10 ** (digits - places)
        rules |= {"exclusiveMinimum": -bound, "exclusiveMaximum": bound}
    return rules


class _Generator(GenerateJsonSchema):
    """Adds what pydantic demands of an instance, but leaves out of its schemas."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        result = super().generate_inner(schema)
        if pattern := type_patterns.OWN_FORMATS.get(str(result.get("format"))):
            result.setdefault("pattern", pattern)
        return result

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        result = super().tagged_union_schema(schema)
        if "discriminator" in result:
            result["required"] = [result["discriminator"]["propertyName"]]
        else:
            # A function picks the branch, so several may fit.
            result["anyOf"] = result.pop("oneOf")
        return result

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        result = super().dict_schema(schema)
        if "patternProperties" in result:
            result["additionalProperties"] = False
        if pattern := _AS_STRINGS.get(schema.get("keys_schema", {}).get("type", "")):
            result["propertyNames"] = {"pattern": pattern}
        return result

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        number, string = super().decimal_schema(schema)["anyOf"]
        digits, places = schema.get("max_digits"), schema.get("decimal_places")
        if digits is not None or places is not None:
            splits = range((digits or 0) + 1) if places is None else [places]
            return {**number, "anyOf": [_fixed_point(digits, each) for each in splits]}
        if number != {"type": "number"}:
            return _as_double(number, finite=True)
        string |= {"pattern": type_patterns.FIXED_POINT}
        return {"anyOf": [_as_double(number, finite=True), string]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        finite = not schema.get("allow_inf_nan", self._config.allow_inf_nan)
        result = _as_double(super().float_schema(schema), finite)
        if "multipleOf" in result:
            # Pydantic's tolerance is absolute, and finer than the spacing of large doubles.
            small = {"minimum": -4e6, "maximum": 4e6}
            result["anyOf"] = [small, {"type": "integer", "minimum": -1e14, "maximum": 1e14}]
        return result

    def fraction_schema(self, schema: Any) -> JsonSchemaValue:
        number, string = super().fraction_schema(schema)["anyOf"]
        if number == {"type": "number"}:
            string = _matching(string, type_patterns.OWN_FORMATS["fraction"])
            return {"anyOf": [_as_double(number, finite=True), string]}
        return _as_double(number, finite=True)

    def complex_schema(self, schema: core_schema.ComplexSchema) -> JsonSchemaValue:
        return _matching(super().complex_schema(schema), type_patterns.COMPLEX)

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        result = super().str_schema(schema)
        result = _matching(result, *type_patterns.undisputed(result.get("pattern", "")))
        strips = schema.get("strip_whitespace", self._config.str_strip_whitespace)
        if strips and result.keys() & {"minLength", "pattern"}:
            return _matching(result, type_patterns.STRIPPED)
        return result

    def bytes_schema(self, schema: core_schema.BytesSchema) -> JsonSchemaValue:
        result = super().bytes_schema(schema)
        encoding = self._config.config_dict.get("val_json_bytes", "utf8")
        if encoding == "hex":
            return _matching(result, type_patterns.HEX)
        if encoding == "base64":
            return result | {"format": "base64url"}
        # The schema counts characters, and pydantic counts bytes.
        return _matching(result, type_patterns.ASCII) if "maxLength" in result else result

    def date_schema(self, schema: core_schema.DateSchema) -> JsonSchemaValue:
        return _matching(super().date_schema(schema), *type_patterns.moment_bounds(schema))

    def time_schema(self, schema: core_schema.TimeSchema) -> JsonSchemaValue:
        return _matching(super().time_schema(schema), *type_patterns.moment_bounds(schema))

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        result = super().datetime_schema(schema)
        if schema.get("tz_constraint") == "naive":
            result = {"type": "string", "pattern": type_patterns.NAIVE_DATETIME}
        return _matching(result, *type_patterns.moment_bounds(schema))

    def timedelta_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().timedelta_schema(schema)
        seconds = {
            key: schema[name].total_seconds() for name, key in _BOUNDS.items() if name in schema
        }
        if result["type"] == "string" and not seconds:
            return _matching(result, type_patterns.DURATION)
        if schema.get("strict", self._config.strict):
            return result  # It takes no number.
        plain = {"type": "number", "multipleOf": 0.001, "minimum": -1e12, "maximum": 1e12}
        return plain | {"description": "A duration in seconds."} | seconds

    def uuid_schema(self, schema: core_schema.UuidSchema) -> JsonSchemaValue:
        result = super().uuid_schema(schema)
        if version := schema.get("version"):
            layout = f"^x{{8}}-x{{4}}-{version}x{{3}}-[89abAB]x{{3}}-x{{12}}$"
            result["pattern"] = layout.replace("x", "[0-9a-fA-F]")
        return result

    def url_schema(self, schema: core_schema.UrlSchema) -> JsonSchemaValue:
        pattern = type_patterns.url(schema.get("allowed_schemes"))
        return _matching(super().url_schema(schema), pattern)

    def multi_host_url_schema(self, schema: core_schema.MultiHostUrlSchema) -> JsonSchemaValue:
        pattern = type_patterns.url(schema.get("allowed_schemes"))
        return _matching(super().multi_host_url_schema(schema) | {"format": "uri"}, pattern)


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
