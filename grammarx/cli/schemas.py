"""What `--schema` names: a file, JSON text or a Python type."""

from __future__ import annotations

import os
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

from grammarx.errors import InvalidInputError

_PYTHON_NAME = re.compile(r"[\w.]+:[\w.]+")


def read_schema(given: str) -> Any:
    """Something that `JsonSchema` takes. A file of that name wins."""
    if os.path.isfile(given):  # Unlike Path.is_file, this accepts a text too long for a name.
        return Path(given)
    if given.lstrip().startswith("{"):
        return given
    return _imported(given) if _PYTHON_NAME.fullmatch(given) else Path(given)


def _imported(name: str) -> Any:
    """The current folder is searched too, as it is under `python -m`."""
    sys.path.insert(0, folder := os.getcwd())
    try:
        return pkgutil.resolve_name(name.replace(".py:", ":"))
    except Exception as error:  # The module is the user's, and may raise anything.
        raise InvalidInputError(f"cannot import {name}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
