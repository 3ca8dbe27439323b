"""`grammarx rank`."""

import json
from typing import Annotated

import grammarx as gx
from grammarx.cli import options
from grammarx.cli.options import option
from grammarx.cli.output import write
from grammarx.cli.prompt_input import PromptInput
from grammarx.defaults import DEFAULT_MODEL


@options.with_groups
def rank(
    given: PromptInput,
    choice: Annotated[list[str], option("--choice", "TEXT", "An option. Repeat it for each.")],
    model: options.ModelName = DEFAULT_MODEL,
    system: options.SystemOption = None,
    baseline: Annotated[
        str | None, option("--baseline", "TEXT", "The prompt without the case to be judged.")
    ] = None,
    ignore_case: Annotated[
        bool, option("--ignore-case/--match-case", None, "Count other capitals as the same option.")
    ] = True,
    as_json: Annotated[bool, option("--json", None, "Print one JSON object.")] = False,
) -> None:
    """Give the probability of each option as the whole answer, best first."""
    options.checked(gx.Choice(choice))
    prompt = given.read()
    llm = options.load_model(model)
    chances = llm.rank(prompt, choice, ignore_case=ignore_case, baseline=baseline, system=system)
    lines = [f"{chance:.4f}\t{text}" for text, chance in chances.items()]
    write(json.dumps(chances) if as_json else "\n".join(lines))
