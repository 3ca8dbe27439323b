"""A checked schema document: its resources and anchors, where references lead, and error sites.

Subschemas are the parsed dicts themselves, told apart by identity. One pass checks the keywords and
finds the identifiers; a JSON pointer is only worked out for an error.

The `referencing` library would slow start-up. On 151 MaskBench schemas with references, its lookups
took a median of 122 microseconds against 26 here, where a whole first mask takes about 330.
"""

from __future__ import annotations

import json
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urljoin

from grammarx.constraints.base import Constraint
from grammarx.constraints.error_context import errors_within
from grammarx.constraints.json_schema import source
from grammarx.constraints.json_schema.keywords import (
    FIELDS,
    FORMS,
    TYPE_NAMES,
    UNDECLARED,
    draft_of,
)
from grammarx.constraints.serial import from_json
from grammarx.errors import InvalidConstraintError, UnsupportedError

Schema = dict[str, Any]

_BASE_URI = "file:///"
_TYPE_NAMES = tuple(sorted(TYPE_NAMES, reverse=True))
"""A tuple, since a value may be unhashable. Half of all keywords are one such `type`."""
_NAMING = frozenset(["$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor"])


@dataclass(eq=False, slots=True)
class Resource:
    """A schema with a URI of its own, and the anchors in it."""

    root: Any
    uri: str
    draft: int
    parent: Resource | None = None
    anchors: dict[str, Schema] = field(default_factory=dict)
    dynamic_anchors: dict[str, Schema] = field(default_factory=dict)
    """`$recursiveAnchor` is the one named ""."""


@dataclass(eq=False, slots=True)
class Site:
    """A keyword in a subschema, to blame for an error."""

    document: Document
    schema: Schema
    keyword: str

    def at(self, keyword: str) -> Site:
        return Site(self.document, self.schema, keyword)

    @property
    def pointer(self) -> str:
        pending: list[tuple[Any, str]] = [(self.document.root.root, "")]
        while (found := pending.pop())[0] is not self.schema:
            value, path = found
            steps = value.items() if type(value) is dict else enumerate(value)
            pending += [(v, f"{path}/{_escape(k)}") for k, v in steps if type(v) in (dict, list)]
        return f"{found[1]}/{self.keyword}"

    def malformed(self, problem: str, key: str | int | None = None) -> InvalidConstraintError:
        pointer = self.pointer if key is None else f"{self.pointer}/{_escape(key)}"
        return InvalidConstraintError(f"{self.place(pointer)} {problem}", pointer=pointer)

    def unsupported(self, problem: str) -> UnsupportedError:
        pointer = self.pointer
        message = f"{self.place(pointer)} cannot be enforced: {problem}"
        return UnsupportedError(message, feature=self.keyword, pointer=pointer)

    def place(self, pointer: str | None = None) -> str:
        pointer = pointer or self.pointer
        return f"{self.keyword} at {pointer if pointer.isprintable() else ascii(pointer)}"


def _escape(step: str | int) -> str:
    return str(step).replace("~", "~0").replace("/", "~1")


def _show(value: Any) -> str:
    if type(value) in (dict, list) and value:
        return "this object" if type(value) is dict else "this list"
    return json.dumps(value, default=float)[:60]


def _drop_nulls(schema: Schema, keywords: Container[str]) -> None:
    """Go and other languages write a keyword that is not set as null."""
    for keyword, value in list(schema.items()):
        if value is None and keyword in keywords and keyword != "const":
            del schema[keyword]


class Document:
    def __init__(self, root: Any) -> None:
        if type(root) not in (dict, bool):
            raise InvalidConstraintError(
                f"a schema must be an object, true or false, not {_show(root)}", pointer=""
            )
        self.root = Resource(root, _BASE_URI, UNDECLARED)
        self.resources = {id(root): self.root}
        """By the identity of each one's root."""
        self.by_uri = {_BASE_URI: self.root}
        self.references: list[tuple[Schema, Resource]] = []
        self.depth = 0
        self._checked: dict[int, tuple[Schema, Resource]] = {}
        self._constraints: dict[str, Constraint] = {}
        if type(root) is dict:
            self._check(root, self.root)

    def _check(self, top: Schema, resource: Resource) -> None:
        pending = [(top, resource, 1)]
        checked, references = {}, []
        while pending:
            schema, resource, depth = pending.pop()
            if depth > self.depth:
                self.depth = depth
            if not _NAMING.isdisjoint(schema):
                resource = self._identify(schema, resource)
            checked[id(schema)] = schema, resource
            forms = FORMS[resource.draft]
            if None in schema.values():
                _drop_nulls(schema, forms)
            if FIELDS in schema and schema is not self.root.root:
                raise Site(self, schema, FIELDS).unsupported("it counts only at the root; move it")
            if "$ref" in schema:
                references.append((schema, resource))
            for keyword, value in schema.items():
                if keyword not in forms or (keyword == "type" and value in _TYPE_NAMES):
                    continue
                description, fits, subschemas = forms[keyword]
                if not fits(value):
                    site = Site(self, schema, keyword)
                    raise site.malformed(f"must be {description}, not {_show(value)}")
                if subschemas is None:
                    continue
                for child in subschemas(value):
                    if type(child) is dict:
                        pending.append((child, resource, depth + 1))
                    elif type(child) is not bool:
                        steps = value.items() if type(value) is dict else enumerate(value)
                        raise Site(self, schema, keyword).malformed(
                            f"must be a schema (an object, true or false), not {_show(child)}",
                            next(step for step, entry in steps if entry is child),
                        )
        self._checked.update(checked)
        self.references += references

    def _identify(self, schema: Schema, resource: Resource) -> Resource:
        """Record the names that a subschema gives itself, and return its resource."""
        is_root = schema is self.root.root
        draft = resource.draft
        declared = schema.get("$schema")
        if type(declared) is str and (is_root or "$id" in schema or "id" in schema):
            draft = draft_of(declared)
            if draft < 4:
                raise Site(self, schema, "$schema").unsupported("use draft 4 or later")
        if is_root:
            resource.draft = draft
        keyword = "id" if draft == 4 else "$id"
        name = schema.get(keyword)
        # Up to draft 7, `$ref` hides its siblings, but a whole document still has its address.
        if type(name) is str and (draft > 7 or "$ref" not in schema or declared):
            address, _, anchor = name.partition("#")
            if address:
                uri = _join(resource.uri, address, Site(self, schema, keyword))
                if is_root:
                    resource.uri = uri
                else:
                    resource = self.resources[id(schema)] = Resource(schema, uri, draft, resource)
                self.by_uri.setdefault(uri, resource)
            if anchor:
                resource.anchors[anchor] = schema
        if draft > 7 and type(anchor := schema.get("$anchor", "")) is str and anchor:
            resource.anchors[anchor] = schema
        if draft > 2019 and type(anchor := schema.get("$dynamicAnchor", "")) is str and anchor:
            resource.anchors[anchor] = resource.dynamic_anchors[anchor] = schema
        if draft > 7 and schema.get("$recursiveAnchor") is True and schema is resource.root:
            resource.dynamic_anchors[""] = schema
        return resource

    def subschemas(self) -> list[tuple[Schema, Resource]]:
        """Every subschema that is an object, and the resource around it."""
        # The list grows as references lead under unknown keywords.
        for schema, resource in self.references:
            # It may never be used; if it is, compiling reports it.
            with suppress(InvalidConstraintError, UnsupportedError):
                self.resolve(Site(self, schema, "$ref"), resource)
        return list(self._checked.values())

    def constraint(self, site: Site, stored: str | dict[str, Any]) -> Constraint:
        """The constraint that is stored at a site, as text or parsed."""
        text = stored if isinstance(stored, str) else source.write(stored)
        if text not in self._constraints:
            with errors_within(site.place()):
                self._constraints[text] = from_json(text)
        return self._constraints[text]

    def home_of(self, site: Site, resource: Resource) -> Resource | None:
        """The resource that a reference points into, if it is in this document."""
        address = site.schema[site.keyword].partition("#")[0]
        return self.by_uri.get(_join(resource.uri, address, site)) if address else resource

    def resolve(self, site: Site, resource: Resource) -> tuple[Any, Resource]:
        """The subschema that a reference names, and the resource around it."""
        reference = site.schema[site.keyword]
        home = self.home_of(site, resource)
        if home is None:
            raise site.unsupported(
                f"{reference!r} is outside the schema, and URLs are never fetched; copy it into "
                "$defs, or give the schema as a Path with the other file beside it"
            )
        fragment = unquote(reference.partition("#")[2])
        if fragment and not fragment.startswith("/"):
            if fragment not in home.anchors:
                raise site.malformed(f"names the anchor {fragment!r}, which no subschema has")
            return home.anchors[fragment], home
        if reference.startswith("#") and home.parent and home.draft == 4 != home.parent.draft:
            # The outer draft does not know `id`, so its validators start from the outer root.
            with suppress(InvalidConstraintError):
                return self._at_pointer(site, home, fragment)
            home = home.parent
        return self._at_pointer(site, home, fragment)

    def _at_pointer(self, site: Site, home: Resource, fragment: str) -> tuple[Any, Resource]:
        reference, target = site.schema[site.keyword], home.root
        for step in fragment.split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            if type(target) is dict and step in target:
                target = target[step]
            elif type(target) is list and step in map(str, range(len(target))):
                target = target[int(step)]
            else:
                raise site.malformed(f"leads nowhere: {reference!r} has no {step!r}; correct it")
            home = self.resources.get(id(target), home)
        if type(target) not in (dict, bool):
            raise site.malformed(f"must lead to a schema, but {reference!r} is {_show(target)}")
        if type(target) is dict and id(target) not in self._checked:
            # It lies under an unknown keyword, such as OpenAPI's `components`.
            self._check(target, home)
        return target, home


def _join(base: str, address: str, site: Site) -> str:
    try:
        return urljoin(base, address)
    except ValueError as cause:
        raise site.malformed(f"must be a URI, not {address!r}") from cause
