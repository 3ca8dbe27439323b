"""`grammarx generate`."""

import json
from typing import Annotated

import typer

import grammarx as gx
from grammarx.cli import options
from grammarx.cli.output import report, write
from grammarx.cli.prompt_input import PromptInput
from grammarx.cli.results import result_fields

_LONGEST_QUOTE = 60


@options.with_groups
def generate(
    given: PromptInput,
    shared: options.Shared,
    as_json: Annotated[
        bool, options.option("--json", None, "Print the whole result as one JSON object.")
    ] = False,
) -> None:
    """Generate text that satisfies a constraint."""
    constraint = shared.constraint()
    prompt = given.read()
    llm = options.load_model(shared.model)
    request = (prompt, constraint, shared.max_new_tokens)
    if as_json or shared.beams > 1:
        result = llm.generate(*request, **shared.generation())
        write(json.dumps(result_fields(result, in_full=True)) if as_json else result.text)
    else:
        stream = llm.stream(*request, **shared.generation())
        for piece in stream:
            write(piece, end="")
        write("")
        assert stream.result is not None
        result = stream.result
    _report_on(result, shared.max_new_tokens)


def _report_on(result: gx.Result, budget: int) -> None:
    fields = result_fields(result)
    if result.thinking:
        report(f"Thinking: {result.thinking}")
    for pointer, cause in fields.get("decided_by", {}).items():
        text = result.text[slice(*result.fields[pointer].span)]
        quote = text[:_LONGEST_QUOTE] + "..." * (len(text) > _LONGEST_QUOTE)
        report(f"The {cause} overruled the model in {pointer or 'the output'}: {quote}")
    if result.budget_shaped:
        report(f"The budget of {budget} tokens shaped the ending; see --max-new-tokens.")
    if "error" in fields:
        report(f"error: {fields['error']}")
        raise typer.Exit(1)
