"""A schema file and the files that it refers to, as one document that needs no files.

Each other file goes into the root's `$defs` as a resource with an address of its own, and the
references to it are pointed at that address. Only files in the root file's folder, or below it,
are read.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from grammarx.constraints.files import read_text
from grammarx.constraints.json_schema.document import Document, Schema, Site
from grammarx.constraints.json_schema.source import parse
from grammarx.errors import InvalidConstraintError

_LATEST_DRAFT = "https://json-schema.org/schema"


def read_bundle(path: Path) -> Any:
    root = parse(read_text(path), str(path))
    if not any(_outside_references(Document(root))):
        return root
    return _Bundle(Path(os.path.abspath(path)), root).build()


def _outside_references(document: Document) -> list[Site]:
    return [
        site
        for schema, resource in document.references
        if document.home_of(site := Site(document, schema, "$ref"), resource) is None
    ]


class _Bundle:
    def __init__(self, path: Path, root: Schema) -> None:
        self._folder = path.parent
        self._root = root
        self._pending: list[tuple[Path, Document]] = []
        self._addresses: dict[Path, str] = {}
        self._embedded: dict[str, Schema] = {}
        self._add(path, root, _LATEST_DRAFT)

    def build(self) -> Schema:
        while self._pending:
            path, document = self._pending.pop()
            for site in _outside_references(document):
                address, _, fragment = site.schema["$ref"].partition("#")
                if other := self._file_for(address, path, document):
                    if other not in self._addresses:
                        self._embed(other, site, document.root.root["$schema"])
                    site.schema["$ref"] = f"{self._addresses[other]}#{fragment}"
        self._root["$defs"] = self._root.get("$defs", {}) | self._embedded
        return self._root

    def _file_for(self, address: str, referrer: Path, document: Document) -> Path | None:
        """The file that an address means, if it is relative, or beside the referrer's own."""
        address = address.removeprefix(document.root.uri.rpartition("/")[0] + "/")
        if urlsplit(address).scheme or address.startswith("/"):
            return None
        path = Path(os.path.normpath(referrer.parent / unquote(address)))
        return path if path.is_relative_to(self._folder) else None

    def _embed(self, path: Path, site: Site, draft: str) -> None:
        if not os.path.isfile(path):
            raise site.malformed(f"names the file {str(path)!r}, which is not there; add it")
        schema = parse(read_text(path), str(path))
        if type(schema) is bool:
            schema = {"allOf": [schema]}
        try:
            self._add(path, schema, draft)
        except InvalidConstraintError as error:
            raise InvalidConstraintError(f"{path}: {error}", pointer=error.pointer) from None
        self._embedded[f"file:{path.relative_to(self._folder).as_posix()}"] = schema

    def _add(self, path: Path, schema: Any, draft: str) -> None:
        if type(schema) is dict:
            schema.setdefault("$schema", draft)
        root = Document(schema).root
        if root.uri.startswith("file:") or root.uri in self._addresses.values():
            name = quote(path.relative_to(self._folder).as_posix(), errors="surrogateescape")
            schema["id" if root.draft == 4 else "$id"] = f"file:///{name}"
        document = Document(schema)
        self._addresses[path] = document.root.uri
        self._pending.append((path, document))
