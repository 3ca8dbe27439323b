"""One generation, with what the model and the search saw at each step."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch

from grammarx.decoding.banks import Beam
from grammarx.decoding.model import Model
from grammarx.decoding.options import Options
from grammarx.decoding.output import Step
from grammarx.decoding.reads import Policy, Read
from grammarx.decoding.run import start_run
from grammarx.decoding.task import Result, Task
from grammarx.engine.compiler import Compiler
from grammarx.engine.matcher import Automaton


@dataclass(frozen=True)
class Trace:
    task: Task
    automaton: Automaton
    result: Result
    lead: tuple[int, ...]
    """The output that healing wrote into the prompt, which took no step."""
    steps: tuple[Step, ...]
    logits: torch.Tensor
    beams: dict[int, list[Beam]]
    """By length, so that a step taken again after backtracking replaces the first attempt."""


def trace(
    model: Model, prompt: Any, constraint: Any, max_new_tokens: int, chat: bool, **given: Any
) -> Trace:
    """The logits come from one more pass, which keeps the searches free of bookkeeping."""
    kept: list[list[Beam]] = []
    completion = model._completion(
        prompt, constraint, max_new_tokens, chat=chat, _on_beams=kept.append, **given
    )
    [task] = completion.tasks
    [result] = completion.results(model._run_all(completion))
    assert task.constraint is not None
    assert result._path is not None
    prompt_ids, thought, lead, steps = result._path
    run = start_run(model.model, model.tokenizer, [replace(task, prompt_ids=prompt_ids)], Options())
    tokens = [*thought, *(step.token for step in steps[:-1])]
    logits = model._drive(_answer(run.read(tokens, len(steps))))
    searches_beams = given.get("num_beams", 1) > 1 or given.get("score") is not None
    beams = {len(some[0].tokens): some for some in kept if some and searches_beams}
    automaton = Compiler(task.vocabulary, model._limits).compile(task.constraint)
    return Trace(task, automaton, result, lead, steps, logits, beams)


def _answer(read: Read) -> Policy[torch.Tensor]:
    logits: torch.Tensor = (yield [read])[0]
    return logits
