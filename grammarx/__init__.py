"""Structured generation that is always valid and always finishes within its budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from grammarx._kernel import Automaton, Matcher, fill_bitmasks
from grammarx.constraints.base import Constraint
from grammarx.constraints.choice import Choice
from grammarx.constraints.gbnf import Gbnf
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.lark import Lark
from grammarx.constraints.loading import load
from grammarx.constraints.markers import Token, Until
from grammarx.constraints.regex import Regex
from grammarx.constraints.serial import from_json
from grammarx.constraints.tools.constraint import Tools
from grammarx.constraints.tools.formats import ToolFormat
from grammarx.constraints.tools.tool import Tool, ToolCall
from grammarx.constraints.words import Avoid, Ordered, Phrase, Template
from grammarx.decoding.task import Result
from grammarx.engine.bitmask import apply_bitmask
from grammarx.engine.compiler import compile
from grammarx.engine.forced import forced_tokens as _forced_tokens
from grammarx.engine.limits import Limits
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import (
    BudgetError,
    EmptyLanguageError,
    GrammarxError,
    InvalidConstraintError,
    InvalidInputError,
    LimitError,
    NoValidOutputError,
    UnsupportedError,
    VocabularyError,
)
from grammarx.integrations.prompts import embed_prompt, embedded_prompt

if TYPE_CHECKING:
    from grammarx.decoding.model import Model
    from grammarx.explanation.explain import explain
    from grammarx.explanation.explanation import Explanation
    from grammarx.integrations.constrained_beams import constrained_beam_search
    from grammarx.integrations.token_constraints import DisjunctiveConstraint, PhrasalConstraint
    from grammarx.integrations.transformers import LogitsProcessor

# These load torch and transformers, so they are imported on first use.
_LAZY = {
    "constrained_beam_search": "grammarx.integrations.constrained_beams",
    "DisjunctiveConstraint": "grammarx.integrations.token_constraints",
    "PhrasalConstraint": "grammarx.integrations.token_constraints",
    "Explanation": "grammarx.explanation.explanation",
    "explain": "grammarx.explanation.explain",
    "LogitsProcessor": "grammarx.integrations.transformers",
    "Model": "grammarx.decoding.model",
}

# Matcher is the bound class itself, so its one Python method is attached rather than inherited.
setattr(Matcher, "forced_tokens", _forced_tokens)  # noqa: B010

__all__ = [
    "Automaton",
    "Avoid",
    "BudgetError",
    "Choice",
    "Constraint",
    "DisjunctiveConstraint",
    "EmptyLanguageError",
    "Explanation",
    "Gbnf",
    "GrammarxError",
    "InvalidConstraintError",
    "InvalidInputError",
    "JsonSchema",
    "Lark",
    "LimitError",
    "Limits",
    "LogitsProcessor",
    "Matcher",
    "Model",
    "NoValidOutputError",
    "Ordered",
    "PhrasalConstraint",
    "Phrase",
    "Regex",
    "Result",
    "Template",
    "Token",
    "Tool",
    "ToolCall",
    "ToolFormat",
    "Tools",
    "UnsupportedError",
    "Until",
    "Vocabulary",
    "VocabularyError",
    "apply_bitmask",
    "compile",
    "constrained_beam_search",
    "embed_prompt",
    "embedded_prompt",
    "explain",
    "fill_bitmasks",
    "from_json",
    "load",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker would take any misspelled name for an attribute.

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'grammarx' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)
