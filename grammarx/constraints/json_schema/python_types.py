"""Python types as schemas, and JSON text as their instances. Importing this loads pydantic."""

from __future__ import annotations

from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from grammarx.errors import InvalidConstraintError, NoValidOutputError

_AS_STRINGS = {
    "int": "^(0|-?[1-9][0-9]*)$",
    "float": r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$",
    "bool": "^(true|false)$",
}


def _fixed_point(digits: int | None, places: int) -> JsonSchemaValue:
    rules: JsonSchemaValue = {"multipleOf": float(f"1e-{places}")}
    if digits is not None:
        bound = 10 ** (digits - places)
        rules |= {"exclusiveMinimum": -bound, "exclusiveMaximum": bound}
    return rules


class _Generator(GenerateJsonSchema):
    """Adds what pydantic demands of an instance, but leaves out of its schemas."""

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
            return dict(number)
        return {"anyOf": [number, string | {"pattern": _AS_STRINGS["float"]}]}

    def uuid_schema(self, schema: core_schema.UuidSchema) -> JsonSchemaValue:
        result = super().uuid_schema(schema)
        if version := schema.get("version"):
            layout = f"^x{{8}}-x{{4}}-{version}x{{3}}-[89abAB]x{{3}}-x{{12}}$"
            result["pattern"] = layout.replace("x", "[0-9a-fA-F]")
        return result

    def url_schema(self, schema: core_schema.UrlSchema) -> JsonSchemaValue:
        result = super().url_schema(schema)
        if schemes := schema.get("allowed_schemes"):
            names = "|".join(scheme.replace("+", r"\+") for scheme in schemes)
            host = r"([a-zA-Z0-9]+(-[a-zA-Z0-9]+)*\.)*[a-zA-Z]+"
            result["pattern"] = f"^({names})://{host}(:[0-9]{{1,4}})?([/?#]|$)"
        return result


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
