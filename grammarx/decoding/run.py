"""A batch of tasks, set up by transformers and stepped by us.

`generate` is called with a decoding method that only hands back what it is given. So encoders,
caches and every generation option are prepared by the library that defines them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import LogitsProcessor, LogitsProcessorList, StopStringCriteria

from grammarx.decoding.options import Options
from grammarx.decoding.stepper import Stepper
from grammarx.decoding.task import Task
from grammarx.errors import InvalidInputError


class _OurPlace(LogitsProcessor):
    """Marks where, among transformers' processors, the mask belongs."""


@dataclass(frozen=True)
class Run:
    """Task i has `config.num_beams` adjacent rows of the stepper."""

    tasks: Sequence[Task]
    stepper: Stepper
    config: Any
    before: LogitsProcessorList
    after: LogitsProcessorList
    stoppers: list[Any]
    generator: torch.Generator | None

    def pick(self, ids: Any, masked_scores: Any) -> list[int]:
        """Each row's next token: the best, or a sample."""
        scores = self.after(ids, masked_scores)
        if not self.config.do_sample:
            return list(scores.argmax(dim=-1).tolist())
        return sample(scores, self.generator)


def sample(scores: torch.Tensor, generator: torch.Generator | None) -> list[int]:
    weights = scores.softmax(dim=-1)
    # A tiny temperature overflows to NaN, where the limit is the best token.
    overflowed = weights.isnan().any(dim=-1)
    weights[overflowed] = 0
    weights[overflowed, scores[overflowed].argmax(dim=-1)] = 1
    return list(torch.multinomial(weights, 1, generator=generator)[:, 0].tolist())


def start_run(
    model: Any,
    tokenizer: Any,
    tasks: Sequence[Task],
    options: Options,
    generator: torch.Generator | None = None,
) -> Run:
    def hand_back(
        model: Any,
        input_ids: torch.Tensor,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        **model_kwargs: Any,
    ) -> Run:
        at = logits_processor.index(place)
        before = LogitsProcessorList(logits_processor[:at])
        after = LogitsProcessorList(logits_processor[at + 1 :])
        stepper = Stepper(model, input_ids, model_kwargs)
        cut_short = options.passed_on.keys() & {"max_time", "stopping_criteria"} or stop_strings
        stoppers = list(stopping_criteria) if cut_short else []
        return Run(tasks, stepper, generation_config, before, after, stoppers, generator)

    place = _OurPlace()
    settings = options.for_transformers()
    processors = LogitsProcessorList([*settings.pop("logits_processor", ()), place])
    stopping_criteria = list(settings.pop("stopping_criteria", ()))
    allowed_tokens = settings.pop("prefix_allowed_tokens_fn", None)
    stop_strings = settings.pop("stop_strings", None)
    # A model's own ways of ending would compete with the budget's.
    ending = dict.fromkeys(("max_length", "stop_strings", "forced_eos_token_id"))
    settings = {"pad_token_id": _pad_id(model, tasks), **ending, **settings}
    try:
        if stop_strings:
            stopping_criteria.append(StopStringCriteria(tokenizer, stop_strings))
        inputs = _padded_inputs(model, tasks)
        if model.config.is_encoder_decoder:
            inputs |= _decoder_start(model, settings, len(tasks))
        run: Run = model.generate(
            **inputs,
            **settings,
            max_new_tokens=max(task.max_new_tokens for task in tasks),
            logits_processor=processors,
            stopping_criteria=stopping_criteria,
            prefix_allowed_tokens_fn=allowed_tokens,
            custom_generate=hand_back,
        )
    except (ValueError, TypeError) as error:
        raise InvalidInputError(f"transformers refused the generation options: {error}") from error
    return run


def _pad_id(model: Any, tasks: Sequence[Task]) -> int:
    pad_id: int | None = model.generation_config.pad_token_id
    return tasks[0].vocabulary.eos_ids[0] if pad_id is None or pad_id < 0 else pad_id


def _padded_inputs(model: Any, tasks: Sequence[Task]) -> dict[str, torch.Tensor]:
    """A causal model continues its last column, so its padding goes on the left."""
    width = max(len(task.prompt_ids) for task in tasks)
    ids = torch.full((len(tasks), width), _pad_id(model, tasks))
    mask = torch.zeros_like(ids)
    for row, task in enumerate(tasks):
        length = len(task.prompt_ids)
        start = 0 if model.config.is_encoder_decoder else width - length
        ids[row, start : start + length] = torch.tensor(task.prompt_ids)
        mask[row, start : start + length] = 1
    return {"input_ids": ids.to(model.device), "attention_mask": mask.to(model.device)}


def _decoder_start(model: Any, settings: dict[str, Any], rows: int) -> dict[str, torch.Tensor]:
    """A forced first token, such as BART's `<s>` or a target language, is no part of the text."""
    first = settings.get("forced_bos_token_id", model.generation_config.forced_bos_token_id)
    if first is None:
        return {}
    settings["forced_bos_token_id"] = None
    start = settings.get("decoder_start_token_id", model.generation_config.decoder_start_token_id)
    start = model.generation_config.bos_token_id if start is None else start
    return {"decoder_input_ids": torch.tensor([[start, first]] * rows, device=model.device)}
