"""Generate as `Model.generate` does, then replay the output to describe each step."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from grammarx.decoding.model import Model
from grammarx.decoding.output import Output
from grammarx.decoding.prompts import Prompt, is_batch
from grammarx.decoding.trace import Trace, trace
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
    run = trace(model, prompt, constraint, max_new_tokens, chat, **options)
    task, lead = run.task, run.lead
    replay = Replay(run.automaton.matcher(task.max_new_tokens), run.automaton, lead)
    steps = []
    for length, (taken, row) in enumerate(zip(run.steps, run.logits, strict=True), 1):
        step = replay.step(taken.token, row.softmax(dim=-1).cpu().numpy(), _beams(run, length))
        steps.append(replace(step, replaces=task.vocabulary.decode(taken.replaces)))
    return Explanation(_as_text(prompt), run.result, tuple(steps), task.text(lead))


def _beams(run: Trace, length: int) -> tuple[Beam, ...]:
    """Those kept at one step. The winner is among them, even where it did not come from a beam."""
    kept = {beam.tokens: (beam.logprob, beam.bank) for beam in run.beams.get(length, ())}
    if kept:
        winner = Output(run.steps[:length])
        kept.setdefault(winner.tokens, (winner.logprob, max(bank for _, bank in kept.values())))
    return tuple(Beam(run.task.text([*run.lead, *tokens]), *rest) for tokens, rest in kept.items())


def _as_text(prompt: Prompt) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"{message['role']}: {message.get('content', '')}" for message in prompt)
