"""`Model`: a transformers model that generates under constraints."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, overload

import torch

from grammarx._kernel import Matcher
from grammarx.decoding.automata import as_constraint, compiled, limits_or_default
from grammarx.decoding.beams import search_beams
from grammarx.decoding.healing import heal
from grammarx.decoding.loading import context_window, load_pretrained, vocabulary_of
from grammarx.decoding.options import Options, check_count
from grammarx.decoding.prompts import Messages, Prompt, encode_prompt, is_batch, is_raw
from grammarx.decoding.run import Run, start_run
from grammarx.decoding.sampling import sample_steps
from grammarx.decoding.stream import Stream
from grammarx.decoding.task import Output, Result, Task, result_of
from grammarx.defaults import DEFAULT_MAX_NEW_TOKENS, DEFAULT_MODEL
from grammarx.engine.limits import Limits
from grammarx.errors import BudgetError, InvalidInputError


class Model:
    """A causal or encoder-decoder language model, by name or folder, or already loaded.

    By name, it goes on the GPU if there is one, and `load_options` go to `from_pretrained`.
    """

    def __init__(
        self,
        model: Any = DEFAULT_MODEL,
        tokenizer: Any = None,
        *,
        device: str | torch.device | None = None,
        limits: Limits | None = None,
        **load_options: Any,
    ) -> None:
        self._limits = limits_or_default(limits)
        if isinstance(model, str | os.PathLike):
            model, tokenizer = load_pretrained(os.fspath(model), tokenizer, device, load_options)
        elif not hasattr(model, "generate") or tokenizer is None or load_options:
            raise InvalidInputError(
                "Model takes a model's name and options for loading it, or a transformers model "
                "that can generate and its tokenizer"
            )
        elif device is not None:
            model = model.to(device)
        self.model = model
        self.tokenizer = tokenizer
        self.vocabulary = vocabulary_of(model, tokenizer)

    @overload
    def generate(
        self, prompt: str | Messages, constraint: Any = None, *args: Any, **options: Any
    ) -> Result: ...
    @overload
    def generate(
        self, prompt: Sequence[Prompt], constraint: Any = None, *args: Any, **options: Any
    ) -> list[Result]: ...
    def generate(
        self,
        prompt: Any,
        constraint: Any = None,
        max_new_tokens: int | Sequence[int] = DEFAULT_MAX_NEW_TOKENS,
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int | None = None,
        num_beams: int = 1,
        check: Callable[[str, bool], bool] | None = None,
        score: Callable[[str], float] | None = None,
        max_attempts: int = 100,
        *,
        chat: bool = True,
        **options: Any,
    ) -> Result | list[Result]:
        """An output that satisfies `constraint` and ends within `max_new_tokens`, EOS included.

        A list of prompts gives a list of results; `constraint` and `max_new_tokens` may then be
        lists too. `chat=False` skips the chat template. `token_healing` and `jump_forward` can be
        set to False. Any other option means what it means in transformers.
        """
        prompts = prompt if is_batch(prompt) else [prompt]
        constraints = _one_each("constraint", constraint, prompt)
        budgets = _one_each("max_new_tokens", max_new_tokens, prompt)
        tasks = [self._task(*row, chat) for row in zip(prompts, constraints, budgets, strict=True)]
        results = self._complete(
            tasks,
            temperature=temperature,
            top_p=top_p,
            seed=seed,
            num_beams=num_beams,
            check=check,
            score=score,
            max_attempts=max_attempts,
            **options,
        )
        return results if is_batch(prompt) else results[0]

    def stream(
        self,
        prompt: Prompt,
        constraint: Any = None,
        max_new_tokens: int = DEFAULT_MAX_NEW_TOKENS,
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int | None = None,
        *,
        chat: bool = True,
        **options: Any,
    ) -> Stream:
        """The text that `generate` would give for one prompt, in pieces of whole characters.

        With `check` it comes in one piece, since until the end any of it could be taken back.
        """
        settings = Options.read(temperature=temperature, top_p=top_p, seed=seed, **options)
        if is_batch(prompt) or settings.searches_beams or settings.num_return_sequences:
            raise InvalidInputError(
                "stream makes one output for one prompt; for a list of prompts, num_beams, score "
                "or num_return_sequences, use generate"
            )
        task = self._task(prompt, constraint, max_new_tokens, chat)
        settings.refuse_stoppers(task.constraint is not None)
        generator = self._generator(settings)
        task = self._healed(task, settings, generator)
        run = start_run(self.model, self.tokenizer, [task], settings, generator)
        return Stream(task, _steps(run, settings))

    def _task(self, prompt: Any, constraint: Any, max_new_tokens: Any, chat: bool = True) -> Task:
        """Everything that can be wrong with one prompt is found here, before the model runs."""
        check_count("max_new_tokens", max_new_tokens, 1)
        if constraint is not None:
            constraint = as_constraint(constraint)._for_generation()
        ids = encode_prompt(self.tokenizer, prompt, constraint, chat) or self._empty_prompt()
        causal = not self.model.config.is_encoder_decoder
        continues = causal and is_raw(self.tokenizer, prompt, chat) and bool(prompt)
        vocabulary = self.vocabulary._without_dropped_space() if continues else self.vocabulary
        window = context_window(self.model)
        room = window - (len(ids) if causal else 2)
        if len(ids) > window or room < 1:
            raise InvalidInputError(
                f"the prompt has {len(ids):,} tokens, and the model reads at most {window:,}, "
                "output included; shorten the prompt"
            )
        budget = min(int(max_new_tokens), room)
        matcher = None
        if constraint is not None:
            try:
                matcher = compiled(constraint, vocabulary, self._limits).matcher(budget)
            except BudgetError as error:
                if error.needed <= room:
                    raise
                raise BudgetError(
                    f"a valid output needs {error.needed:,} tokens, but the model's context has "
                    f"room for {room:,}; shorten the prompt or the constraint",
                    needed=error.needed,
                ) from error
        raw_text = prompt.encode() if continues else b""
        return Task(ids, constraint, matcher, vocabulary, budget, raw_text)

    def _empty_prompt(self) -> list[int]:
        bos_id = self.model.generation_config.bos_token_id
        return [self.vocabulary.eos_ids[0] if bos_id is None else bos_id]

    def _complete(self, tasks: Sequence[Task], **given: Any) -> list[Result]:
        options = Options.read(**given)
        options.refuse_stoppers(any(task.constraint is not None for task in tasks))
        generator = self._generator(options)
        wanted = options.num_return_sequences
        copies = 1 if options.searches_beams else wanted or 1
        tasks = [self._healed(task, options, generator) for task in tasks for _ in range(copies)]
        results = []
        for batch in self._batches(tasks, options):
            run = start_run(self.model, self.tokenizer, batch, options, generator)
            if options.searches_beams:
                found = search_beams(run, options)
            else:
                *_, last = _steps(run, options)
                found = [[output] for output in last]
            results += [result_of(t, o[:wanted]) for t, o in zip(batch, found, strict=True)]
        return [_best_of(results[at : at + copies]) for at in range(0, len(results), copies)]

    def _replay(self, task: Task, result: Result) -> tuple[Matcher | None, list[int], torch.Tensor]:
        """The matcher at the first step, each step's token (EOS too), and each step's logits.

        Tokens that healing wrote into the prompt were no step, so the matcher is past them.
        """
        lead, tokens = result.tokens[: result._lead_length], result.tokens[result._lead_length :]
        matcher = None if task.matcher is None else task.matcher.fork()
        if matcher is not None:
            for token in lead:
                matcher.accept(token)
        healed = replace(task, prompt_ids=result._prompt_ids)
        stepper = start_run(self.model, self.tokenizer, [healed], Options()).stepper
        ended_itself = len(result.tokens) < task.max_new_tokens
        stepper.append(torch.tensor([tokens if ended_itself else tokens[:-1]], dtype=torch.long))
        logits = stepper.logits(len(tokens) + ended_itself)[0]
        if ended_itself:
            tokens.append(max(task.vocabulary.eos_ids, key=lambda eos: float(logits[-1, eos])))
        return matcher, tokens, logits

    def _batches(self, tasks: Sequence[Task], options: Options) -> list[Sequence[Task]]:
        """All the tasks together, unless they step back apart or padding would overflow."""
        longest_prompt = max((len(task.prompt_ids) for task in tasks), default=0)
        longest_output = max((task.max_new_tokens for task in tasks), default=0)
        backtracks = options.check is not None
        overflows = longest_prompt + longest_output > context_window(self.model)
        return [[task] for task in tasks] if backtracks or overflows or not tasks else [tasks]

    def _healed(self, task: Task, options: Options, generator: torch.Generator | None) -> Task:
        return heal(self.model, task, options, generator) if options.token_healing else task

    def _generator(self, options: Options) -> torch.Generator | None:
        """A seed gets a generator of its own, and leaves torch's global one alone."""
        if options.seed is None:
            return None
        return torch.Generator(self.model.device).manual_seed(int(options.seed))


def _steps(run: Run, options: Options) -> Iterator[list[Output]]:
    if options.check is None:
        yield from sample_steps(run, options.jump_forward)
    else:
        yield search_beams(run, options)[0][:1]


def _one_each(name: str, value: Any, prompt: Any) -> Sequence[Any]:
    if not is_batch(prompt):
        return [value]
    if not isinstance(value, list | tuple):
        return [value] * len(prompt)
    if len(value) != len(prompt):
        raise InvalidInputError(
            f"{name} lists {len(value)} for {len(prompt)} prompts; give one, or one for each"
        )
    return value


def _best_of(samples: list[Result]) -> Result:
    best, *others = sorted(samples, key=lambda result: -result.logprob)
    return replace(best, alternatives=others) if others else best
