"""`Model`: a transformers model that generates under constraints."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import aclosing, closing
from functools import partial
from typing import Any, TypeVar, overload

import torch

from grammarx.constraints.choice import Choice
from grammarx.decoding.completion import Completion
from grammarx.decoding.loading import is_processor, load_pretrained
from grammarx.decoding.options import Options, check_count
from grammarx.decoding.progress_bar import progress_bar
from grammarx.decoding.prompts import Messages, Prompt, is_batch
from grammarx.decoding.ranking import option_logprobs, ranked
from grammarx.decoding.reads import Policy
from grammarx.decoding.retries import Retries
from grammarx.decoding.run import start_run
from grammarx.decoding.scheduler import Scheduler
from grammarx.decoding.stream import AsyncStream, Stream
from grammarx.decoding.task import Result, Task
from grammarx.decoding.task_builder import PROMPT_OPTIONS, Request, TaskBuilder, split_options
from grammarx.decoding.waiting import Policies, follow, follow_async
from grammarx.defaults import DEFAULT_MAX_NEW_TOKENS, DEFAULT_MODEL
from grammarx.engine.arguments import typed_errors
from grammarx.engine.limits import Limits, limits_or_default
from grammarx.errors import InvalidInputError

T = TypeVar("T")


class Model:
    """A language model, by name or folder, or already loaded. Threads and tasks may share it.

    By name, it goes on the GPU if there is one, and `load_options` go to `from_pretrained`.
    For images or sound, a loaded model comes with its processor in place of the tokenizer.

    Args:
        max_context: the most tokens of a prompt and its output, if fewer than the model takes.
        max_batch_size: the most prompts that are worked on at once.
        max_queue: the most calls that may wait beyond those. One more raises `QueueFullError`.
        prefix_cache_bytes: the memory for earlier prompts, whose tokens are then not read again.
    """

    @typed_errors
    def __init__(
        self,
        model: Any = DEFAULT_MODEL,
        tokenizer: Any = None,
        *,
        device: str | torch.device | None = None,
        limits: Limits | None = None,
        max_context: int | None = None,
        max_batch_size: int = 32,
        max_queue: int = 256,
        prefix_cache_bytes: int = 1 << 30,
        **load_options: Any,
    ) -> None:
        self._limits = limits_or_default(limits)
        check_count("max_batch_size", max_batch_size, 1)
        check_count("max_queue", max_queue, 0)
        check_count("prefix_cache_bytes", prefix_cache_bytes, 0)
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
        self.processor = tokenizer if is_processor(tokenizer) else None
        self.tokenizer = tokenizer.tokenizer if is_processor(tokenizer) else tokenizer
        self._builder = TaskBuilder(model, self.tokenizer, self.processor, self._limits)
        self.max_context = max_context
        self.vocabulary = self._builder.vocabulary
        self._scheduler = Scheduler(model, max_batch_size, max_queue, prefix_cache_bytes)

    @property
    def max_context(self) -> int | None:
        return self._builder.max_context

    @max_context.setter
    def max_context(self, tokens: int | None) -> None:
        if tokens is not None:
            check_count("max_context", tokens, 2)
        self._builder.max_context = tokens

    @overload
    def generate(
        self, prompt: str | Messages, constraint: Any = None, *args: Any, **options: Any
    ) -> Result: ...
    @overload
    def generate(
        self, prompt: Sequence[Prompt], constraint: Any = None, *args: Any, **options: Any
    ) -> list[Result]: ...
    @typed_errors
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
        progress: bool | None = None,
        **options: Any,
    ) -> Result | list[Result]:
        """An output that satisfies `constraint` and ends within `max_new_tokens`, EOS included.

        A list of prompts gives a list of results; `constraint` and `max_new_tokens` may then be
        lists too. `chat=False` skips the chat template. `token_healing` and `jump_forward` can be
        set to False. Any other option means what it means in transformers.
        """
        options |= {"temperature": temperature, "top_p": top_p, "seed": seed, "chat": chat}
        options |= {"num_beams": num_beams, "max_attempts": max_attempts}
        completion = self._completion(
            prompt, constraint, max_new_tokens, check=check, score=score, **options
        )
        results = completion.results(self._run_all(completion, progress))
        return results if is_batch(prompt) else results[0]

    @overload
    async def agenerate(
        self, prompt: str | Messages, constraint: Any = None, *args: Any, **options: Any
    ) -> Result: ...
    @overload
    async def agenerate(
        self, prompt: Sequence[Prompt], constraint: Any = None, *args: Any, **options: Any
    ) -> list[Result]: ...
    async def agenerate(
        self,
        prompt: Any,
        constraint: Any = None,
        max_new_tokens: int | Sequence[int] = DEFAULT_MAX_NEW_TOKENS,
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int | None = None,
        *,
        progress: bool | None = False,
        **options: Any,
    ) -> Result | list[Result]:
        """`generate` for asyncio. It never blocks the event loop, and can be cancelled."""
        options |= {"temperature": temperature, "top_p": top_p, "seed": seed}
        prepare = partial(self._completion, prompt, constraint, max_new_tokens, **options)
        async with aclosing(follow_async(self._scheduler, prepare)) as changes:
            completion, call = await anext(changes)
            with progress_bar(len(completion), progress) as show:
                async for _ in changes:
                    show(len(call.results))
        results = completion.results(call.outcome())
        return results if is_batch(prompt) else results[0]

    @typed_errors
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

        With `check` or `max_retries` it comes in one piece, since any of it could be taken back.
        """
        options |= {"temperature": temperature, "top_p": top_p, "seed": seed, "chat": chat}
        return Stream(self._scheduler, self._streamed(prompt, constraint, max_new_tokens, options))

    def astream(
        self,
        prompt: Prompt,
        constraint: Any = None,
        max_new_tokens: int = DEFAULT_MAX_NEW_TOKENS,
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int | None = None,
        **options: Any,
    ) -> AsyncStream:
        """`stream` for asyncio. A bad request raises on `async with`, or on the first read."""
        options |= {"temperature": temperature, "top_p": top_p, "seed": seed}
        prepare = partial(self._streamed, prompt, constraint, max_new_tokens, options)
        return AsyncStream(self._scheduler, prepare)

    @overload
    def rank(
        self, prompt: str | Messages, options: Sequence[str], *args: Any, **shown: Any
    ) -> dict[str, float]: ...
    @overload
    def rank(
        self, prompt: Sequence[Prompt], options: Sequence[str], *args: Any, **shown: Any
    ) -> list[dict[str, float]]: ...
    @typed_errors
    def rank(
        self,
        prompt: Any,
        options: Sequence[str],
        ignore_case: bool = True,
        baseline: Prompt | None = None,
        *,
        describe: bool = False,
        **shown: Any,
    ) -> dict[str, float] | list[dict[str, float]]:
        """Each option's probability as the whole answer, best first. They add up to one.

        `baseline` is the prompt without the case to be judged. Each probability is first divided
        by its value there. `system`, `chat` and `chat_template_kwargs` are as for `generate`.
        """
        for name in shown.keys() - PROMPT_OPTIONS:
            raise InvalidInputError(f"rank does not take {name}; it only reads the options")
        choice = Choice(options, ignore_case=ignore_case)
        budget = 2 + max((len(option.encode()) for option in choice.options), default=0)
        prompts = list(prompt) if is_batch(prompt) else [prompt]
        policies = []
        for one in prompts if baseline is None else [*prompts, baseline]:
            task = self._task(one, choice, budget, describe=describe, **shown)
            run = start_run(self.model, self.tokenizer, [task], Options())
            policies.append(option_logprobs(run, choice))
        found = self._run_all(policies, progress=None if is_batch(prompt) else False)
        base = 0 if baseline is None else found.pop()
        shares = [ranked(choice.options, logprobs - base) for logprobs in found]
        return shares if is_batch(prompt) else shares[0]

    def _streamed(self, prompt: Any, constraint: Any, budget: Any, given: Any) -> Completion:
        several = given.get("score") or given.get("num_return_sequences")
        if is_batch(prompt) or several or given.get("num_beams", 1) != 1:
            raise InvalidInputError(
                "stream makes one output for one prompt; for a list of prompts, num_beams, score "
                "or num_return_sequences, use generate"
            )
        return self._completion(prompt, constraint, budget, **given)

    def _completion(
        self, prompt: Any, constraint: Any, budget: Any, max_retries: int = 0, **given: Any
    ) -> Completion:
        """Everything that can be wrong with a call is found here, before the model runs."""
        check_count("max_retries", max_retries, 0)
        shown, options = split_options(given)
        rows = zip(
            prompt if is_batch(prompt) else [prompt],
            _one_each("constraint", constraint, prompt),
            _one_each("max_new_tokens", budget, prompt),
            strict=True,
        )
        requests = [Request(*row, **shown) for row in rows]
        tasks = [self._builder.build(request) for request in requests]
        retries = Retries(self._builder, requests, tasks, max_retries) if max_retries else None
        return Completion(self.model, self.tokenizer, tasks, options, retries)

    def _task(self, *request: Any, **shown: Any) -> Task:
        return self._builder.build(Request(*request, **shown))

    def _complete(self, tasks: Sequence[Task], **given: Any) -> list[Result]:
        completion = Completion(self.model, self.tokenizer, tasks, Options.read(**given))
        return completion.results(self._run_all(completion))

    def _drive(self, policy: Policy[T]) -> T:
        """Run any policy to its end, beside the other calls."""
        result: T = self._run_all([policy])[0]
        return result

    def _run_all(self, policies: Policies, progress: bool | None = False) -> list[Any]:
        changes = follow(self._scheduler, policies)
        with closing(changes), progress_bar(len(policies), progress) as show:
            for call in changes:
                show(len(call.results))
        return call.outcome()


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
