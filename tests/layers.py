"""Holds the package to its layers; `make lint` runs it. pyproject.toml lists the layers."""

import ast
import sys
from collections import defaultdict
from pathlib import Path

from importlinter.cli import lint_imports

ROOT = Path(__file__).parent.parent
# These two are written together: constraints lower themselves through the engine's insides.
CORE = {"engine", "constraints"}


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def defined_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.id if isinstance(node, ast.Name) else node.attr


def used_names(tree):
    """Attributes of other objects, and imported names, each with its line."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls"):
            yield node.attr, node.lineno
        elif isinstance(node, ast.ImportFrom):
            names = [*(node.module or "").split("."), *(alias.name for alias in node.names)]
            yield from ((name, node.lineno) for name in names)


def private_reaches(package):
    """Each place above the core that uses a private name which only another package defines."""
    trees = {
        path: ast.parse(path.read_bytes())
        for path in sorted(package.rglob("*.py*"))
        if path.suffix in (".py", ".pyi")
    }
    owners = defaultdict(set, _kernel={"engine"})
    for path, tree in trees.items():
        for name in defined_names(tree):
            owners[name].add(path.relative_to(package).parts[0])
    for path, tree in trees.items():
        layer = path.relative_to(package).parts[0]
        for name, line in used_names(tree) if layer not in CORE else ():
            if is_private(name) and owners[name] and layer not in owners[name]:
                yield f"{path}:{line}: {name} is private to {', '.join(sorted(owners[name]))}"


if __name__ == "__main__":
    reaches = list(private_reaches(ROOT / "grammarx"))
    print(*reaches, sep="\n", end="\n" if reaches else "")
    broken = lint_imports(str(ROOT / "pyproject.toml"), no_cache=True, no_logo=True)
    sys.exit(broken or bool(reaches))
