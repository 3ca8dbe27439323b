"""Structured generation that is always valid and always finishes within its budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.captures import Captures
from grammarx.constraints.choice import Choice
from grammarx.constraints.description import describe
from grammarx.constraints.gbnf import Gbnf
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.json_schema.style import ArgumentStyle
from grammarx.constraints.lark import Lark
from grammarx.constraints.loading import load
from grammarx.constraints.markers import Token, Until
from grammarx.constraints.quote import Quotation, Quote
from grammarx.constraints.regex import Regex
from grammarx.constraints.serial import from_json
from grammarx.constraints.structural_tag import StructuralTag
from grammarx.constraints.tools.constraint import Tools
from grammarx.constraints.tools.formats import ToolFormat
from grammarx.constraints.tools.streaming import Event
from grammarx.constraints.tools.tool import Tool, ToolCall
from grammarx.constraints.words import Avoid, Ordered, Phrase, Template
from grammarx.decoding.task import Result
from grammarx.engine.bitmask import apply_bitmask
from grammarx.engine.compiler import Compiler, compile
from grammarx.engine.forking import delays_fork
from grammarx.engine.limits import Limits
from grammarx.engine.matcher import Automaton, Matcher, fill_bitmasks
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import (
    BudgetError,
    BudgetWarning,
    EmptyLanguageError,
    GrammarxError,
    InvalidConstraintError,
    InvalidInputError,
    LimitError,
    NoValidOutputError,
    OutputError,
    QueueFullError,
    UnsupportedError,
    VocabularyError,
)
from grammarx.integrations.prompts import embed_prompt, embedded_prompt

if TYPE_CHECKING:
    from grammarx.decoding.fields import Field
    from grammarx.decoding.model import Model
    from grammarx.decoding.stream import AsyncStream, Stream
    from grammarx.decoding.task import TokenLogprob
    from grammarx.explanation.explain import explain
    from grammarx.explanation.explanation import Explanation
    from grammarx.integrations.constrained_beams import constrained_beam_search
    from grammarx.integrations.token_constraints import DisjunctiveConstraint, PhrasalConstraint
    from grammarx.integrations.transformers import LogitsProcessor

# These load torch and transformers, so they are imported on first use.
_LAZY = {
    "AsyncStream": "grammarx.decoding.stream",
    "Stream": "grammarx.decoding.stream",
    "TokenLogprob": "grammarx.decoding.task",
    "Field": "grammarx.decoding.fields",
    "constrained_beam_search": "grammarx.integrations.constrained_beams",
    "DisjunctiveConstraint": "grammarx.integrations.token_constraints",
    "PhrasalConstraint": "grammarx.integrations.token_constraints",
    "Explanation": "grammarx.explanation.explanation",
    "explain": "grammarx.explanation.explain",
    "LogitsProcessor": "grammarx.integrations.transformers",
    "Model": "grammarx.decoding.model",
}

__all__ = [
    "ArgumentStyle",
    "AsyncStream",
    "Automaton",
    "Avoid",
    "BudgetError",
    "BudgetWarning",
    "Captures",
    "Choice",
    "Compiler",
    "Constraint",
    "DisjunctiveConstraint",
    "EmptyLanguageError",
    "Event",
    "Explanation",
    "Field",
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
    "OutputError",
    "PhrasalConstraint",
    "Phrase",
    "QueueFullError",
    "Quotation",
    "Quote",
    "Regex",
    "Result",
    "Stream",
    "StructuralTag",
    "Template",
    "Token",
    "TokenLogprob",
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
    "describe",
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
        with delays_fork():
            return getattr(import_module(_LAZY[name]), name)
