"""`grammarx generate`."""

from typing import Annotated

import typer

from grammarx.cli import options
from grammarx.cli.output import report, write
from grammarx.defaults import DEFAULT_MAX_NEW_TOKENS, DEFAULT_MODEL


def generate(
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
) -> None:
    """Generate text that satisfies a constraint."""
    constraint = options.build_constraint(
        regex, grammar, schema, choice, phrase, avoid, phrase_file, avoid_file
    )
    llm = options.load_model(model)
    request = (prompt, constraint, max_new_tokens, temperature, top_p, seed)
    if beams > 1:
        result = llm.generate(*request, num_beams=beams)
        write(result.text)
    else:
        stream = llm.stream(*request)
        for piece in stream:
            write(piece, end="")
        write("")
        assert stream.result is not None
        result = stream.result
    if result.budget_shaped:
        report(f"The budget of {max_new_tokens} tokens shaped the ending; see --max-new-tokens.")
