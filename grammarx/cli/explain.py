"""`grammarx explain`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

import grammarx as gx
from grammarx.cli import options
from grammarx.cli.output import report, write
from grammarx.defaults import DEFAULT_MAX_NEW_TOKENS, DEFAULT_MODEL
from grammarx.errors import InvalidInputError

HtmlOption = Annotated[
    Path | None, typer.Option("--html", metavar="OUT", help="Also write one self-contained page.")
]


def explain(
    prompt: Annotated[str, typer.Argument(help="What to ask the model.")],
    model: options.ModelName = DEFAULT_MODEL,
    regex: options.RegexOption = None,
    grammar: options.GrammarOption = None,
    schema: options.SchemaOption = None,
    choice: options.ChoiceOption = None,
    phrase: options.PhraseOption = None,
    avoid: options.AvoidOption = None,
    phrase_file: options.PhraseFileOption = None,
    avoid_file: options.AvoidFileOption = None,
    beams: options.BeamsOption = 1,
    max_new_tokens: options.MaxNewTokensOption = DEFAULT_MAX_NEW_TOKENS,
    temperature: options.TemperatureOption = 0.0,
    top_p: options.TopPOption = 1.0,
    seed: options.SeedOption = None,
    html: HtmlOption = None,
) -> None:
    """Generate, and show what the constraint did to the model at each step."""
    constraint = options.build_constraint(
        regex, grammar, schema, choice, phrase, avoid, phrase_file, avoid_file
    )
    if constraint is None:
        raise InvalidInputError(
            "there is no constraint to explain; give --regex, --grammar, --schema, --choice, "
            "--phrase or --avoid"
        )
    llm = options.load_model(model)
    explanation = gx.explain(
        llm,
        prompt,
        constraint,
        max_new_tokens,
        num_beams=beams,
        temperature=temperature,
        top_p=top_p,
        seed=seed,
    )
    if sys.stdout.isatty():
        Console().print(explanation)
    else:
        write(str(explanation))
    if html is not None:
        try:
            html.write_text(explanation.to_html(), encoding="utf-8")
        except OSError as error:
            raise InvalidInputError(f"cannot write {html}: {error.strerror}") from error
        report(f"Wrote {html}")
