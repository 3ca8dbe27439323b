"""What our backend and our logits processor both read from vLLM: the model, and a request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any

from vllm.exceptions import VLLMValidationError
from vllm.reasoning import ReasoningParserManager
from vllm.tokenizers import cached_tokenizer_from_config

from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError, UnsupportedError, VocabularyError
from grammarx.integrations.reply import Thinking

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import ModelConfig, VllmConfig

STORED_KEY = "grammarx"

# Sampling options that could cut a valid output short, or leave it no token to go on with.
CONFLICTS = {
    "ignore_eos": "leave it out",
    "min_tokens": "put a least length in the constraint",
    "bad_words": "use Avoid(...)",
    "allowed_token_ids": "use Choice(...) or Regex(...)",
}

# By id, since a ModelConfig does not hash. Holding the config keeps its id from being reused.
_vocabularies: dict[int, tuple[ModelConfig, Vocabulary]] = {}


def vocabulary_of(model: ModelConfig) -> Vocabulary:
    if id(model) not in _vocabularies:
        tokenizer = cached_tokenizer_from_config(model)
        if tokenizer is None:
            raise VocabularyError("grammarx needs the tokenizer; do not set skip_tokenizer_init")
        more = model.try_get_generation_config().get("eos_token_id")
        eos_ids = [tokenizer.eos_token_id, *(more if isinstance(more, list) else [more])]
        vocabulary = Vocabulary.from_tokenizer(
            tokenizer, [token for token in eos_ids if token is not None], model.get_vocab_size()
        )
        # vLLM decodes an output as the continuation of its prompt.
        _vocabularies[id(model)] = model, vocabulary.continuing()
    return _vocabularies[id(model)][1]


def stored_constraint(params: SamplingParams) -> Any:
    return (params.extra_args or {}).get(STORED_KEY)


def refuse_conflicts(params: SamplingParams, conflicts: dict[str, str] = CONFLICTS) -> None:
    for option, remedy in conflicts.items():
        if getattr(params, option, None):
            raise InvalidInputError(f"{option} cannot go with a constraint; {remedy}")
    if getattr(getattr(params, "repetition_detection", None), "max_pattern_size", 0):
        raise InvalidInputError(
            "repetition_detection cannot go with a constraint; max_tokens ends a loop validly"
        )


def extra_stop_tokens(params: SamplingParams, vocabulary: Vocabulary) -> list[int]:
    """The tokens other than EOS at which this request would end."""
    ids = (token for token in params.stop_token_ids or () if 0 <= token < vocabulary.size)
    return [token for token in ids if token not in vocabulary.eos_ids]


def budget_of(params: SamplingParams, room: int) -> int | None:
    """`room` is what the prompt leaves of the context."""
    # A node that only reads the prompt is told to write one token, and another writes the rest.
    if ((params.extra_args or {}).get("kv_transfer_params") or {}).get("do_remote_decode"):
        return None
    return min(params.max_tokens or room, room)


def thinking_of(
    config: VllmConfig,
    prompt: Sequence[int],
    ended: bool | None = None,
    parser_options: dict[str, Any] | None = None,
) -> Thinking | None:
    """None if the reply starts with its answer. `ended` is what the server has found, if known."""
    settings = config.structured_outputs_config
    if ended or settings.enable_in_reasoning or not settings.reasoning_parser:
        return None
    parser = ReasoningParserManager.get_reasoning_parser(settings.reasoning_parser)
    tokenizer = cached_tokenizer_from_config(config.model_config)
    reasoner = parser(tokenizer=tokenizer, **parser_options or {})
    if ended is None and reasoner.is_reasoning_end(prompt):
        return None

    def has_ended(tokens: Sequence[int]) -> bool:
        return bool(reasoner.is_reasoning_end_streaming(tokens, tokens[-1:]))

    closing = config.reasoning_config and config.reasoning_config.reasoning_end_token_ids
    if not closing:
        raise UnsupportedError(
            "this reasoning parser does not say how its thinking is closed, so an answer could "
            "not be given in time; set reasoning_start_str and reasoning_end_str in "
            "--reasoning-config",
            feature="reasoning parser",
        )
    ends = getattr(reasoner, "reasoning_end_token_ids", None) or ()
    openers = [token for token in ends if reasoner.find_reasoning_end([token]).implicit]
    return Thinking(closing, has_ended, openers)


def refuse_beam_search(is_constrained: Callable[[Any], bool]) -> None:
    """vLLM's servers drop a request's constraint when it asks for beam search."""

    def guarded(original: Any) -> Any:
        @wraps(original)
        def to_beam_search_params(request: Any, *arguments: Any, **options: Any) -> Any:
            if is_constrained(request):
                raise VLLMValidationError("use_beam_search cannot go with a constraint; use n")
            return original(request, *arguments, **options)

        return to_beam_search_params

    for route, name in (("chat_completion", "ChatCompletion"), ("completion", "Completion")):
        protocol = import_module(f"vllm.entrypoints.openai.{route}.protocol")
        kind = getattr(protocol, f"{name}Request")
        kind.to_beam_search_params = guarded(kind.to_beam_search_params)
