"""vLLM has no registry of backends, so we replace a few of its functions.

They are private, and each is checked first: a version that has moved one must stop, and not go on
with another backend.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any

from grammarx.errors import UnsupportedError

_TESTED = "0.32"
_PARAMS = "vllm.sampling_params:SamplingParams"
_INPUTS = "vllm.v1.engine.input_processor:InputProcessor"
_ASYNC_LLM = "vllm.v1.engine.async_llm:AsyncLLM"
_MANAGER = "vllm.v1.structured_output:StructuredOutputManager"
_BEAMS = "vllm.entrypoints.generate.beam_search.offline:BeamSearchOfflineMixin"
_PARSERS = "vllm.parser.abstract_parser"
# The functions that call what we replace or set, each with the names that its source must use.
_CALLERS = {
    f"{_PARAMS}.verify": ["self._validate_structured_outputs("],
    f"{_INPUTS}.process_inputs": ["EngineCoreRequest("],
    f"{_ASYNC_LLM}.add_request": [".process_inputs(", "reasoning_ended"],
    f"{_MANAGER}.grammar_init": ["self._create_grammar", "self.backend is None"],
    f"{_MANAGER}._get_constraint_bounds": ["self.enable_in_reasoning"],
    f"{_BEAMS}.beam_search": ["self._init_beam_search_structured_output("],
    f"{_PARSERS}:DelegatingParser._apply_structural_tag": [
        "_xgrammar_supports(",
        "default_tool_strict_level",
    ],
}


def install() -> None:
    for place, names in _CALLERS.items():
        _check(place, names)
    from grammarx.integrations.vllm_backend import admission, grammar
    from grammarx.integrations.vllm_requests import refuse_beam_search

    resolve_name(_PARAMS)._validate_structured_outputs = admission.check_model
    _wrap(_INPUTS, "process_inputs", admission.admitting)
    _wrap(_ASYNC_LLM, "add_request", admission.admitting_in_a_thread)
    _wrap(_MANAGER, "__init__", grammar.with_our_backend)
    resolve_name(_MANAGER)._create_grammar = grammar.create_grammar
    resolve_name(_BEAMS)._init_beam_search_structured_output = admission.refuse_offline_beams
    refuse_beam_search(admission.asks_for_structure)
    # vLLM drops the tools' grammar beside a schema that XGrammar cannot read.
    resolve_name(_PARSERS)._xgrammar_supports = lambda structured_outputs: True
    # Its own default leaves a tool's arguments free unless the tool is marked strict.
    tool_parser = resolve_name("vllm.tool_parsers.abstract_tool_parser:ToolParser")
    levels = resolve_name("vllm.tool_parsers.tool_strict_level:ToolStrictLevel")
    tool_parser.default_tool_strict_level = levels.PARAMETER


def _check(place: str, names: list[str]) -> None:
    try:
        source = inspect.getsource(resolve_name(place))
    except (AttributeError, ImportError, OSError):
        source = ""
    if not all(name in source for name in names):
        raise UnsupportedError(
            f"grammarx cannot serve vLLM {version('vllm')}, in which {place} has changed; use "
            f"vLLM {_TESTED}, upgrade grammarx, or unset GRAMMARX_VLLM",
            feature="vLLM version",
        )


def _wrap(place: str, name: str, wrapper: Callable[[Any], Any]) -> None:
    owner = resolve_name(place)
    original = getattr(owner, name)
    setattr(owner, name, wraps(original)(wrapper(original)))
