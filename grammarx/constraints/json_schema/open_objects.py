"""Edits that keep some objects open under `extra_keys=False`. None changes what is valid."""

from __future__ import annotations

from grammarx.constraints.json_schema import source
from grammarx.constraints.json_schema.document import Document

_SIGNS = ('"properties":{}', '"propertyNames"', '"minProperties"')


def kept_open(text: str, at_top: bool) -> str:
    """The schema's text, where an object that lists no keys, or asks for more, may have any.

    Without `at_top`, the whole value stays as it is: `"properties": {}` there means no arguments.
    """
    if not any(sign in text for sign in _SIGNS):
        return text
    document = Document(source.parse(text))
    # Beside this keyword, `additionalProperties: true` would make more keys valid.
    may_declare = '"unevaluatedProperties"' not in text
    for schema, _ in document.subschemas():
        declared = schema.get("properties", ())
        if declared == {} and (at_top or schema is not document.root.root):
            del schema["properties"]
        if may_declare and (
            "propertyNames" in schema or schema.get("minProperties", 0) > len(declared)
        ):
            schema.setdefault("additionalProperties", True)
    return source.write(document.root.root)
