"""The options of `Model.generate`, checked before any work is done."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from transformers import GenerationConfig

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
_STOPPERS = ("stop_strings", "stopping_criteria", "max_time")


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
        return cls(**ours, passed_on={k: v for k, v in given.items() if v is not None})

    def __post_init__(self) -> None:
        check_count("num_beams", self.num_beams, 1)
        check_count("max_attempts", self.max_attempts, 0)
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

    @property
    def searches_beams(self) -> bool:
        return self.num_beams > 1 or self.score is not None

    def refuse_stoppers(self, constrained: bool) -> None:
        """Only plain, unconstrained generation may be cut off from outside."""
        if constrained or self.searches_beams or self.check is not None:
            for name in self.passed_on.keys() & _STOPPERS:
                raise InvalidInputError(
                    f"{name} could cut off an output that a constraint, check or beam search has "
                    "not finished; end it with max_new_tokens or grammarx.Until instead"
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


def check_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) < 2**63):
        raise InvalidInputError(f"{name} must be a whole number from {least} up, not {value!r}")
