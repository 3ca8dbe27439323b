"""The manual's Python examples run, in order within a page, and its links lead somewhere."""

import re
import sys
from types import ModuleType

import pytest
from helpers.data import ROOT
from markdown_it import MarkdownIt

PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
LOADS_WEIGHTS = re.compile(r"\bModel\(|Model\w*\.from_pretrained")


def examples(markdown):
    """Each Python block not marked `<!-- not run -->`, padded to keep its line numbers."""
    tokens = MarkdownIt().parse(markdown)
    return [
        "\n" * (token.map[0] + 1) + token.content
        for before, token in zip([None, *tokens], tokens, strict=False)
        if token.type == "fence"
        and token.info == "python"
        and not (before and before.content.strip() == "<!-- not run -->")
    ]


def pages_with_examples():
    for page in PAGES:
        if blocks := examples(page.read_text(encoding="utf-8")):
            marks = [pytest.mark.model] if LOADS_WEIGHTS.search("".join(blocks)) else []
            yield pytest.param(page, blocks, id=page.name, marks=marks)


def test_only_marked_blocks_are_left_out():
    page = "```python\na\n```\n<!-- not run -->\n```python\nb\n```\n```sh\nc\n```\n"
    assert examples(page) == ["\na\n"]


@pytest.mark.parametrize(("page", "blocks"), list(pages_with_examples()))
def test_examples_run(page, blocks, tmp_path, monkeypatch):
    # Examples may read the project's sample files, and what they write stays out of the tree.
    for folder in ("examples", "grammars"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    module = ModuleType("example")  # dataclasses and pydantic look a class's module up
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for block in blocks:
        exec(compile(block, page, "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_to_files(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    inline = [child for token in tokens for child in token.children or []]
    targets = [child.attrGet("href") or child.attrGet("src") for child in inline]
    paths = [target.partition("#")[0] for target in targets if target and ":" not in target]
    assert [path for path in paths if not (page.parent / path).exists()] == []
