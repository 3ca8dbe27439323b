"""Generate as `Model.generate` does, then replay the output to describe each step.

Replaying keeps the search loops free of bookkeeping, and works for all of them alike.
"""

from __future__ import annotations

import secrets
from dataclasses import replace
from typing import Any

from grammarx.decoding.automata import compiled
from grammarx.decoding.model import Model
from grammarx.decoding.options import Options
from grammarx.decoding.prompts import Prompt, is_batch
from grammarx.decoding.task import Task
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
    if options.get("seed") is None:
        options["seed"] = secrets.randbits(32)  # so that healing comes out the same twice
    settings = Options.read(**options)
    task = model._task(prompt, constraint, max_new_tokens, chat)
    healed = model._healed(task, settings, model._generator(settings))
    beams_by_length: dict[int, tuple[Beam, ...]] = {}

    def record(beams: list[Any]) -> None:
        if beams and settings.searches_beams:
            kept = tuple(Beam(healed.text(b.tokens), b.logprob, b.bank) for b in beams)
            beams_by_length[len(beams[0].tokens)] = kept

    [result] = model._complete([task], _on_beams=record, **options)
    tokens = result.tokens[len(healed.lead) :]
    logits = model._teacher_forced(healed, [*tokens, task.vocabulary.eos_ids[0]])
    # A result does not say which EOS ended it.
    eos = max(task.vocabulary.eos_ids, key=lambda token: float(logits[-1, token]))
    replay = _replay(model, task)
    lead = "".join(map(replay.advance, healed.lead))
    steps = []
    for length, (token, row) in enumerate(zip([*tokens, eos], logits, strict=True), 1):
        step = replay.step(token, row.softmax(dim=-1).cpu().numpy())
        steps.append(replace(step, beams=beams_by_length.get(length, ())))
    return Explanation(_as_text(prompt), result, tuple(steps), lead)


def _replay(model: Model, task: Task) -> Replay:
    assert task.constraint is not None
    automaton = compiled(task.constraint, task.vocabulary, model._limits)
    return Replay(automaton.matcher(task.max_new_tokens), automaton.matcher())


def _as_text(prompt: Prompt) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"{message['role']}: {message.get('content', '')}" for message in prompt)
