"""Constrained beam search as a `custom_generate` method, for code written for transformers 4."""

from __future__ import annotations

from collections import defaultdict
from itertools import takewhile
from typing import Any

import torch
from transformers import EosTokenCriteria, LogitsProcessorList, MaxLengthCriteria
from transformers.generation.utils import (
    GenerateBeamDecoderOnlyOutput,
    GenerateBeamEncoderDecoderOutput,
)

from grammarx.decoding.banks import Beam
from grammarx.decoding.beams import Batch
from grammarx.decoding.candidates import Goal
from grammarx.decoding.run import Run
from grammarx.decoding.stepper import Stepper
from grammarx.errors import NoValidOutputError
from grammarx.integrations.token_constraints import as_list, from_force_words_ids
from grammarx.integrations.token_progress import start_of

_PER_STEP = (
    "attentions",
    "hidden_states",
    "decoder_attentions",
    "cross_attentions",
    "decoder_hidden_states",
)


def constrained_beam_search(
    model: Any,
    input_ids: torch.Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **model_kwargs: Any,
) -> Any:
    """Pass this as `custom_generate`, with `force_words_ids`, `constraints` or both.

    Every returned sequence has all the words in its generated part.
    """
    config = generation_config
    before = list(takewhile(lambda p: not type(p).__name__.endswith("Warper"), logits_processor))
    run = Run(
        tasks=(),
        contexts=(),
        prompts=input_ids,
        config=config,
        before=LogitsProcessorList(before),
        after=LogitsProcessorList(logits_processor[len(before) :]),
        stoppers=[
            criterion
            for criterion in stopping_criteria
            if not isinstance(criterion, MaxLengthCriteria | EosTokenCriteria)
        ],
        generator=None,
    )
    goal = _goal(model, config, config.max_length - input_ids.shape[1])
    batch = Batch(run, [goal] * (len(input_ids) // config.num_beams))
    details: dict[str, Any] = defaultdict(tuple)
    stepper = Stepper(model, input_ids, model_kwargs)
    while batch.is_live:
        logits = stepper.logits()[:, -1]
        scores = batch.step(stepper.ids, logits)
        if config.return_dict_in_generate:
            step = {name: stepper.outputs.get(name) for name in _PER_STEP}
            step["logits"] = logits.clone() if config.output_logits else None
            step["scores"] = logits.new_tensor(scores) if config.output_scores else None
            for name, value in step.items():
                if value is not None:
                    details[name] += (value,)
        if config.num_beams > 1:
            stepper.select(torch.tensor(batch.parents))
        stepper.append(torch.tensor([tokens[-1:] for tokens in batch.rows]))
    results = _results(batch, input_ids, config, goal)
    if not config.return_dict_in_generate:
        return results["sequences"]
    if not model.config.is_encoder_decoder:
        return GenerateBeamDecoderOnlyOutput(**results, **details)
    for name in ("attentions", "hidden_states"):
        details[f"encoder_{name}"] = model_kwargs["encoder_outputs"].get(name)
    return GenerateBeamEncoderDecoderOutput(**results, **details)


def _goal(model: Any, config: Any, max_tokens: int) -> Goal:
    constraints = []
    if config.constraints not in (None, [], ()):
        constraints += as_list(config.constraints, "constraints")
    if config.force_words_ids is not None:
        constraints += from_force_words_ids(config.force_words_ids)
    eos = config._eos_token_tensor
    eos_ids = [] if eos is None else eos.tolist()
    forces_first = config.forced_bos_token_id is not None and config.max_length - max_tokens == 1
    forces_last = config.forced_eos_token_id is not None
    size = model.config.get_text_config(decoder=True).vocab_size
    start = start_of(constraints, max_tokens, forces_first, forces_last, eos_ids, size)
    return Goal(start, max_tokens, eos_ids, bool(constraints), config.length_penalty)


def _results(batch: Batch, input_ids: torch.Tensor, config: Any, goal: Goal) -> dict[str, Any]:
    # Without beams, transformers has already made a row for each sequence to return.
    wanted = min(config.num_return_sequences, config.num_beams)
    beams: list[Beam] = []
    scores: list[float] = []
    for number, search in enumerate(batch.searches):
        if not search.finished:
            raise NoValidOutputError(
                f"for prompt {number}, a logits processor left no way to write every forced word; "
                "drop or relax no_repeat_ngram_size, bad_words_ids, suppress_tokens or your own "
                "processor, or allow more tokens"
            )
        # The shape is fixed, so where there are too few outputs the last one is repeated.
        best = (search.finished + search.finished[-1:] * wanted)[:wanted]
        beams += best
        scores += map(search.final_score, best)
    length = max(len(beam.tokens) for beam in beams)
    pad = config._pad_token_tensor
    pad_id = next(iter(goal.eos_ids), 0) if pad is None else int(pad)

    def padded(values: tuple[int, ...], filler: int) -> tuple[int, ...]:
        return values + (filler,) * (length - len(values))

    generated = input_ids.new_tensor([padded(beam.tokens, pad_id) for beam in beams])
    prompts = input_ids[[beam.rows[0] for beam in beams]]
    device = input_ids.device
    return {
        "sequences": torch.cat([prompts, generated], dim=1),
        "sequences_scores": torch.tensor(scores, device=device) if config.output_scores else None,
        "beam_indices": input_ids.new_tensor([padded(beam.rows, -1) for beam in beams]),
    }
