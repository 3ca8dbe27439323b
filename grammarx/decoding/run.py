"""Tasks with their generation options, as transformers reads them. Nothing here runs the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import LogitsProcessor, LogitsProcessorList, StopStringCriteria

from grammarx.decoding.options import Options, check_count
from grammarx.decoding.preparation import encodes_media, encodes_prompt, prepare, without_encoder
from grammarx.decoding.reads import Context, Read
from grammarx.decoding.task import Task
from grammarx.errors import InvalidInputError

# The model's own are switched off, as its temperature is, so that a call means the same anywhere.
_NO_CUTOFFS = dict.fromkeys(("min_p", "top_h", "typical_p", "epsilon_cutoff", "eta_cutoff"))


class _OurPlace(LogitsProcessor):
    """Marks where, among transformers' processors, the mask belongs."""


@dataclass(frozen=True)
class Run:
    """One task, or several that the caller's own processors must see as one batch."""

    tasks: Sequence[Task]
    contexts: Sequence[Context]
    prompts: torch.Tensor
    """What processors see before each task's output, padded to one length."""
    config: Any
    before: LogitsProcessorList
    after: LogitsProcessorList
    stoppers: list[Any]
    generator: torch.Generator | None
    prefix: tuple[int, ...] = ()
    """Tokens between the prompt and the output, such as thinking."""

    def read(self, tokens: Sequence[int] = (), keep: int = 1, index: int = 0) -> Read:
        """Asks for the logits after each of the last `keep` of task `index`'s prompt and tokens."""
        return Read(self.contexts[index], (*self.prefix, *tokens), keep)

    def ids(self, rows: Sequence[Sequence[int]]) -> Any:
        """Equally long outputs after their prompts, for processors. A task's rows are adjacent."""
        prompts = self.prompts.repeat_interleave(len(rows) // len(self.prompts), dim=0)
        outputs = prompts.new_tensor([(*self.prefix, *row) for row in rows])
        return torch.cat([prompts, outputs], dim=1)


def start_run(
    model: Any,
    tokenizer: Any,
    tasks: Sequence[Task],
    options: Options,
    generator: torch.Generator | None = None,
) -> Run:
    place = _OurPlace()
    settings: dict[str, Any] = _NO_CUTOFFS | options.for_transformers()
    if encodes_media(model) and any(task.constraint is not None for task in tasks):
        # Whisper bans quotes and brackets, which a constraint may need.
        settings = dict.fromkeys(("suppress_tokens", "begin_suppress_tokens")) | settings
    processors = LogitsProcessorList([*settings.pop("logits_processor", ()), place])
    stoppers = list(settings.pop("stopping_criteria", ()))
    if stop_strings := settings.pop("stop_strings", None):
        try:
            stoppers.append(StopStringCriteria(tokenizer, stop_strings))
        except (ValueError, TypeError) as error:
            raise InvalidInputError(f"transformers refused stop_strings: {error}") from error
    cache_options = _cache_options(model, settings)
    inputs = without_encoder(model, [task.prompt_ids for task in tasks])
    if encodes_prompt(model):
        inputs |= _decoder_start(model, settings, len(tasks))
    prepared = prepare(
        model,
        **inputs,
        **settings | {"cache_implementation": None},
        max_new_tokens=max(task.max_tokens for task in tasks),
        logits_processor=processors,
        stopping_criteria=stoppers,
    )
    chunk_size = prepared.config.prefill_chunk_size
    if chunk_size is not None:
        check_count("prefill_chunk_size", chunk_size, 1)
    prompts = prepared.ids[:: prepared.config.num_beams]
    contexts = []
    for task, start in zip(tasks, prompts.tolist(), strict=True):
        ids, others = task.prompt_ids, task.inputs
        if encodes_prompt(model):
            ids, others = start, {**others, "input_ids": torch.tensor([ids])}
        length = len(ids) + task.max_tokens
        contexts.append(Context(tuple(ids), others, cache_options, chunk_size, length))
    at = prepared.processors.index(place)
    return Run(
        tasks,
        contexts,
        prompts,
        prepared.config,
        before=LogitsProcessorList(prepared.processors[:at]),
        after=LogitsProcessorList(prepared.processors[at + 1 :]),
        stoppers=list(prepared.stoppers) if stoppers else [],
        generator=generator,
    )


def _cache_options(model: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Those that ask for something other than the usual cache, from the call or from the model."""

    def setting(name: str) -> Any:
        return settings.get(name, getattr(model.generation_config, name, None))

    implementation = setting("cache_implementation")
    if implementation == "paged":
        raise InvalidInputError(
            "Model does not take cache_implementation='paged'; leave it out, since concurrent "
            "calls share passes without it"
        )
    if setting("use_cache") is False:
        return {"use_cache": False}
    if implementation in (None, "dynamic", "hybrid"):
        return {}
    names = ("cache_implementation", "cache_config", "max_cache_len")
    return {name: setting(name) for name in names if setting(name) is not None}


def _decoder_start(model: Any, settings: dict[str, Any], rows: int) -> dict[str, torch.Tensor]:
    """A forced first token, such as BART's `<s>` or a target language, is no part of the text."""
    first = settings.get("forced_bos_token_id", model.generation_config.forced_bos_token_id)
    if first is None:
        return {}
    settings["forced_bos_token_id"] = None
    start = settings.get("decoder_start_token_id", model.generation_config.decoder_start_token_id)
    start = model.generation_config.bos_token_id if start is None else start
    return {"decoder_input_ids": torch.tensor([[start, first]] * rows, device=model.device)}
