"""The options of `Model.generate`, checked before any work is done."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

from transformers import GenerationConfig

from grammarx.engine.brief import brief
from grammarx.errors import InvalidInputError

_USE_PROCESSOR = "call the transformers model's generate with grammarx.LogitsProcessor"
_REFUSED = {
    "max_length": "use max_new_tokens",
    "streamer": "use Model.stream",
    "force_words_ids": "use grammarx.Phrase",
    "constraints": "use grammarx.Phrase",
    **dict.fromkeys(("eos_token_id", "generation_config"), "set it on the transformers model"),
    **dict.fromkeys(
        (
            "assistant_model",
            "assistant_early_exit",
            "prompt_lookup_num_tokens",
            "return_dict_in_generate",
            "output_scores",
            "output_logits",
            "penalty_alpha",
            "dola_layers",
            "num_beam_groups",
        ),
        _USE_PROCESSOR,
    ),
}
_GENERATE_ARGUMENTS = ("logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn")
_STOPPERS = ("stop_strings", "stopping_criteria")


@dataclass(frozen=True)
class Options:
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    num_beams: int = 1
    check: Callable[[str, bool], bool] | None = None
    score: Callable[[str], float] | None = None
    max_attempts: int = 100
    token_healing: bool = True
    jump_forward: bool = True
    num_return_sequences: int | None = None
    describe: bool = True
    repair: bool = True
    think: int = 0
    particles: int = 1
    logprobs: int | None = None
    """How many of the model's likeliest tokens to record at each step."""
    stop: tuple[str, ...] = ()
    max_time: float | None = None
    _started: float = field(default_factory=time.monotonic, compare=False)
    _on_beams: Callable[[list[Any]], None] | None = None
    """Told the beams that each step of a search keeps."""
    passed_on: dict[str, Any] = field(default_factory=dict)
    """Options that mean what they mean in transformers."""

    @classmethod
    def read(cls, **given: Any) -> Options:
        ours = {name: given.pop(name) for name in cls.__dataclass_fields__.keys() & given.keys()}
        samples = given.pop("do_sample", None)
        if samples is not None:
            ours["temperature"] = (ours.get("temperature") or 1.0) if samples else 0.0
        if "stop" in ours:
            ours["stop"] = _stop_strings(ours["stop"])
        return cls(**ours, passed_on={k: v for k, v in given.items() if v is not None})

    def __post_init__(self) -> None:
        check_count("num_beams", self.num_beams, 1)
        check_count("max_attempts", self.max_attempts, 0)
        check_count("think", self.think, 0)
        check_count("particles", self.particles, 1)
        if self.logprobs is not None:
            check_count("logprobs", self.logprobs, 0)
        for name, flag in (("describe", self.describe), ("repair", self.repair)):
            if not isinstance(flag, bool):
                raise InvalidInputError(f"{name} must be True or False, not {brief(flag)}")
        if not (self.max_time is None or (isinstance(self.max_time, Real) and self.max_time >= 0)):
            raise InvalidInputError(f"max_time must be a number of seconds, not {self.max_time!r}")
        if self.seed is not None:
            check_count("seed", self.seed, 0)
        if self.num_return_sequences is not None:
            check_count("num_return_sequences", self.num_return_sequences, 1)
        if not (isinstance(self.temperature, Real) and 0 <= self.temperature < math.inf):
            raise InvalidInputError(f"temperature must be 0 or more, not {self.temperature!r}")
        if not (isinstance(self.top_p, Real) and 0 < self.top_p <= 1):
            raise InvalidInputError(f"top_p must be above 0 and at most 1, not {self.top_p!r}")
        for name, function in (("check", self.check), ("score", self.score)):
            if function is not None and not callable(function):
                raise InvalidInputError(f"{name} must be a function, not {function!r}")
        for name in self.passed_on:
            if name in _REFUSED:
                raise InvalidInputError(f"Model does not take {name}; {_REFUSED[name]}")
            if name not in _GENERATE_ARGUMENTS and name not in vars(GenerationConfig()):
                raise InvalidInputError(f"{name!r} is not a generation option; check its spelling")
        self._check_combination()

    def _check_combination(self) -> None:
        if self.particles > 1 and self.temperature == 0:
            raise InvalidInputError("particles draw a sample; give a temperature, such as 1.0")
        if self.particles > 1 and (self.searches_beams or self.check is not None):
            raise InvalidInputError("particles cannot be combined with num_beams, score or check")
        if self.max_time is not None and self.check is not None:
            raise InvalidInputError(
                "max_time closes the output at once, and check might refuse that ending; bound "
                "the search with max_attempts instead"
            )

    @property
    def searches_beams(self) -> bool:
        return self.num_beams > 1 or self.score is not None

    @property
    def revises(self) -> bool:
        """Whether a search may step back. The caller's own processors may count on every step."""
        return self.repair and "logits_processor" not in self.passed_on

    @property
    def repairs(self) -> bool:
        """Whether to look for a value's likeliest text, which a sample is not meant to be."""
        return self.revises and self.temperature == 0

    @property
    def is_late(self) -> bool:
        return self.max_time is not None and time.monotonic() - self._started >= self.max_time

    def for_greedy(self) -> Options:
        return replace(self, num_beams=1, score=None, check=None, particles=1)

    def for_thinking(self, stop: str) -> Options:
        """Reasoning is one plain sample. `stop` is the marker that ends it, or ""."""
        return replace(self.for_greedy(), stop=(stop,) if stop else (), logprobs=None)

    def refuse_stoppers(self, constrained: bool) -> None:
        """Only plain, unconstrained generation may be cut off from outside."""
        if constrained or self.searches_beams or self.check is not None or self.particles > 1:
            for name in [*self.passed_on.keys() & _STOPPERS, *["stop"] * bool(self.stop)]:
                raise InvalidInputError(
                    f"{name} could cut off an output that a constraint, check or search has not "
                    "finished; end it with max_new_tokens, max_time or grammarx.Until instead"
                )

    def for_transformers(self) -> dict[str, Any]:
        """These override the model's own sampling defaults, so a call means the same anywhere."""
        sampling = {"temperature": float(self.temperature), "top_p": self.top_p, "top_k": 0}
        return {
            "do_sample": self.temperature > 0,
            "num_beams": self.num_beams,
            "num_return_sequences": 1,
            **(sampling if self.temperature > 0 else {}),
            **self.passed_on,
        }


def _stop_strings(stop: Any) -> tuple[str, ...]:
    stops = [stop] if isinstance(stop, str) else stop or ()
    if not isinstance(stops, list | tuple) or not all(isinstance(s, str) and s for s in stops):
        raise InvalidInputError(
            f"stop must be a non-empty string or a list of them, not {brief(stop)}"
        )
    return tuple(stops)


def check_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) < 2**63):
        raise InvalidInputError(f"{name} must be a whole number from {least} up, not {value!r}")
