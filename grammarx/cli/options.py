"""The options that commands share, and the constraint and model that they describe."""

from __future__ import annotations

import operator
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import grammarx as gx
from grammarx.cli.output import report
from grammarx.errors import InvalidInputError

if TYPE_CHECKING:
    from grammarx.decoding.model import Model

ModelName = Annotated[
    str, Option("--model", metavar="NAME", help="A model on the Hugging Face Hub, or its folder.")
]
RegexOption = Annotated[
    str | None, Option("--regex", metavar="PATTERN", help="Match this Python regular expression.")
]
GrammarOption = Annotated[
    str | None,
    Option(
        "--grammar", metavar="FILE_OR_NAME", help="Follow this grammar file or bundled grammar."
    ),
]
SchemaOption = Annotated[
    Path | None, Option("--schema", metavar="FILE", help="Write JSON that fits this JSON Schema.")
]
ChoiceOption = Annotated[
    list[str] | None,
    Option("--choice", metavar="TEXT", help="Be one of these. Repeat it for each."),
]
PhraseOption = Annotated[
    list[str] | None, Option("--phrase", metavar="WORDS", help="Contain this. May be repeated.")
]
AvoidOption = Annotated[
    list[str] | None,
    Option("--avoid", metavar="WORDS", help="Never contain this. May be repeated."),
]
PhraseFileOption = Annotated[
    list[Path] | None, Option("--phrase-file", metavar="FILE", help="A --phrase on each line.")
]
AvoidFileOption = Annotated[
    list[Path] | None, Option("--avoid-file", metavar="FILE", help="An --avoid on each line.")
]
BeamsOption = Annotated[
    int, Option("--beams", min=1, metavar="N", help="Search with this many beams.")
]
MaxNewTokensOption = Annotated[
    int, Option("--max-new-tokens", min=1, metavar="N", help="Finish within this many tokens.")
]
TemperatureOption = Annotated[
    float, Option("--temperature", min=0, metavar="T", help="Sample; 0 takes the best token.")
]
TopPOption = Annotated[
    float,
    Option("--top-p", min=0, max=1, metavar="P", help="Sample from this share of the probability."),
]
SeedOption = Annotated[
    int | None, Option("--seed", min=0, metavar="N", help="Make sampling repeatable.")
]


def refuse_together(given: list[str]) -> None:
    """`given` names those that are present, of some options that exclude each other."""
    if len(given) > 1:
        raise InvalidInputError(f"{' and '.join(given)} cannot be combined; give one of them")


def build_constraint(
    regex: str | None = None,
    grammar: str | None = None,
    schema: Path | None = None,
    choice: list[str] | None = None,
    phrase: list[str] | None = None,
    avoid: list[str] | None = None,
    phrase_file: list[Path] | None = None,
    avoid_file: list[Path] | None = None,
) -> gx.Constraint | None:
    """The output's one shape, if any, with all the words that it must and must not contain."""
    shapes = {
        "--regex": regex,
        "--grammar": grammar,
        "--schema": schema,
        "--choice": choice or None,
    }
    refuse_together([flag for flag, value in shapes.items() if value is not None])
    parts: list[gx.Constraint] = []
    if regex is not None:
        parts.append(gx.Regex(regex))
    if grammar is not None:
        parts.append(gx.load(grammar))
    if schema is not None:
        parts.append(gx.JsonSchema(schema))
    if choice:
        parts.append(gx.Choice(choice))
    listed = [words for path in phrase_file or () for words in gx.Phrase(path).alternatives]
    parts += map(gx.Phrase, [*(phrase or ()), *listed])
    if avoid or avoid_file:
        parts.append(gx.Avoid(*avoid or (), *avoid_file or ()))
    if not parts:
        return None
    constraint: gx.Constraint = reduce(operator.and_, parts)
    # Most faults need no model to be found, and should not wait for one to download.
    gx.compile(constraint, gx.Vocabulary([*(bytes([byte]) for byte in range(256)), None], [256]))
    return constraint


def load_model(name: str) -> Model:
    report(f"Loading {name}")
    return gx.Model(name)
