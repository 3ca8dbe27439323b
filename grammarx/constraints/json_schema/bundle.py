"""A schema file and the files that it refers to, as one document that needs no files.

Each other file goes into the root's `$defs` as a resource with an address of its own, and the
references to it are pointed at that address. Only files in the root file's folder, or below it,
are read.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from grammarx.constraints.error_context import errors_within
from grammarx.constraints.files import read_text
from grammarx.constraints.json_schema.document import Document, Resource, Site
from grammarx.constraints.json_schema.source import parse
from grammarx.errors import InvalidConstraintError

_LATEST_DRAFT = "https://json-schema.org/schema"


def read_bundle(path: Path) -> Any:
    root = parse(read_text(path), str(path))
    if outside := _outside_references(root):
        bundle = _Bundle(Path(os.path.abspath(path)), root)
        while sum(bundle.follow(*reference) for reference in outside):
            outside = _outside_references(root)
    return root


def _outside_references(root: Any) -> list[tuple[Site, Resource]]:
    document = Document(root)
    outside = []
    # The list grows as references lead under unknown keywords.
    for schema, resource in document.references:
        site = Site(document, schema, "$ref")
        if document.home_of(site, resource) is None:
            outside.append((site, resource))
        else:
            # It may never be used; if it is, compiling reports it.
            with suppress(InvalidConstraintError):
                document.resolve(site, resource)
    return outside


class _Bundle:
    def __init__(self, path: Path, root: Any) -> None:
        self._folder = path.parent
        self._root = root
        self._addresses: dict[Path, str] = {}
        self._paths: dict[int, Path] = {}
        """By the identity of each file's schema."""
        self._name(path, root)

    def follow(self, site: Site, resource: Resource) -> bool:
        """Embed the file that a reference names, if it may be read, and point at it."""
        while resource.parent and id(resource.root) not in self._paths:
            resource = resource.parent
        address, _, fragment = site.schema["$ref"].partition("#")
        # An address beside the referring file's own `$id` means a file beside it too.
        address = address.removeprefix(resource.uri.rpartition("/")[0] + "/")
        referrer = self._paths[id(resource.root)]
        path = Path(os.path.normpath(referrer.parent / unquote(address)))
        if urlsplit(address).scheme or address[:1] == "/" or not path.is_relative_to(self._folder):
            return False
        if path not in self._addresses:
            self._embed(path, site, resource.root.get("$schema", _LATEST_DRAFT))
        written = site.schema["$ref"]
        site.schema["$ref"] = f"{self._addresses[path]}#{fragment}"
        return bool(site.schema["$ref"] != written)

    def _embed(self, path: Path, site: Site, draft: str) -> None:
        if not os.path.isfile(path):
            raise site.malformed(f"names the file {str(path)!r}, which is not there; add it")
        schema = parse(read_text(path), str(path))
        if type(schema) is bool:
            schema = {"allOf": [schema]}
        if type(schema) is dict:
            schema.setdefault("$schema", draft)
        with errors_within(str(path)):
            self._name(path, schema)
        self._root.setdefault("$defs", {})[self._addresses[path]] = schema

    def _name(self, path: Path, schema: Any) -> None:
        """Give a file's schema an address that no other has, unless it has one."""
        resource = Document(schema).root
        address = resource.uri
        if address.startswith("file:") or address in self._addresses.values():
            name = path.relative_to(self._folder).as_posix()
            address = "file:///" + quote(name, errors="surrogateescape")
            schema["id" if resource.draft == 4 else "$id"] = address
        self._addresses[path] = address
        self._paths[id(schema)] = path
