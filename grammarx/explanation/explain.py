"""Generate as `Model.generate` does, then replay the output to describe each step.

Replaying keeps the search loops free of bookkeeping, and works for all of them alike.
"""

from __future__ import annotations

from typing import Any

from grammarx.decoding.automata import compiled
from grammarx.decoding.model import Model
from grammarx.decoding.options import Options
from grammarx.decoding.prompts import Prompt, is_batch
from grammarx.defaults import DEFAULT_MAX_NEW_TOKENS
from grammarx.errors import InvalidInputError
from grammarx.explanation.explanation import Explanation
from grammarx.explanation.replay import Replay
from grammarx.explanation.steps import Beam


def explain(
    model: Model,
    prompt: Prompt,
    constraint: Any,
    max_new_tokens: int = DEFAULT_MAX_NEW_TOKENS,
    *,
    chat: bool = True,
    **options: Any,
) -> Explanation:
    """What `constraint` does to `model` at each step. The options are those of `generate`."""
    if not isinstance(model, Model):
        raise InvalidInputError(f"explain takes a grammarx.Model, not {type(model).__name__}")
    if constraint is None or is_batch(prompt) or options.get("num_return_sequences"):
        raise InvalidInputError("explain follows one output; give it one prompt and a constraint")
    searches_beams = Options.read(**options).searches_beams
    task = model._task(prompt, constraint, max_new_tokens, chat)
    # By length, so that a step taken again after backtracking replaces the first attempt.
    kept: dict[int, list[tuple[tuple[int, ...], float, int]]] = {}

    def record(beams: list[Any]) -> None:
        if beams and searches_beams:
            kept[len(beams[0].tokens)] = [(beam.tokens, beam.logprob, beam.bank) for beam in beams]

    [result] = model._complete([task], _on_beams=record, **options)
    budgeted, tokens, logits = model._replay(task, result)
    assert budgeted is not None
    assert task.constraint is not None
    lead = result.tokens[: result._lead_length]
    replay = Replay(budgeted, compiled(task.constraint, task.vocabulary, model._limits), lead)
    steps = []
    for length, (token, row) in enumerate(zip(tokens, logits, strict=True), 1):
        beams = (
            Beam(task.text([*lead, *ids]), logprob, bank)
            for ids, logprob, bank in kept.get(length, ())
        )
        steps.append(replay.step(token, row.softmax(dim=-1).cpu().numpy(), tuple(beams)))
    return Explanation(_as_text(prompt), result, tuple(steps), task.text(lead))


def _as_text(prompt: Prompt) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"{message['role']}: {message.get('content', '')}" for message in prompt)
