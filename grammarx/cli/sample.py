"""`grammarx sample`."""

from __future__ import annotations

import json
from itertools import islice
from random import Random
from typing import Annotated

from typer import Option

from grammarx.authoring.sampling import samples
from grammarx.cli.options import SeedOption, with_groups
from grammarx.cli.output import write
from grammarx.cli.source import FileArgument, SourceOptions, check_length, open_source
from grammarx.constraints.base import Constraint
from grammarx.constraints.lark import Lark
from grammarx.constraints.queries import with_max_ignored
from grammarx.engine.compiler import byte_automaton
from grammarx.engine.matcher import Automaton


def _without_comments(constraint: Constraint) -> Automaton | None:
    """A Lark grammar with single spaces for ignored text, unless it needs more."""
    if not isinstance(constraint, Lark):
        return None
    automaton = byte_automaton(with_max_ignored(constraint, 1))
    return None if automaton.is_empty else automaton


@with_groups
def sample(
    file: FileArgument = None,
    count: Annotated[int, Option("-n", "--count", min=1, metavar="N", help="How many texts.")] = 5,
    length: Annotated[
        int, Option("--length", min=0, metavar="N", help="Bytes to spend beyond the shortest text.")
    ] = 80,
    as_json: Annotated[
        bool, Option("--json", help="Print each text as a JSON string on one line.")
    ] = False,
    seed: SeedOption = None,
    *,
    reading: SourceOptions,
) -> None:
    """Print random valid texts, with no model."""
    source = open_source(file, reading)
    automaton = _without_comments(source.constraint) or source.automaton()
    check_length(automaton)
    texts = list(islice(samples(source.constraint, automaton, Random(seed), length), count))
    if as_json:
        texts = [json.dumps(text, ensure_ascii=False) for text in texts]
    write(("\n\n" if any("\n" in text for text in texts) else "\n").join(texts))
