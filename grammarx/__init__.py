"""Structured generation that is always valid and always finishes within its budget."""

from grammarx._kernel import Automaton, Matcher, fill_bitmasks
from grammarx.constraints.base import Constraint
from grammarx.engine.compiler import compile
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

__all__ = [
    "Automaton",
    "BudgetError",
    "Constraint",
    "EmptyLanguageError",
    "GrammarxError",
    "InvalidConstraintError",
    "InvalidInputError",
    "LimitError",
    "Limits",
    "Matcher",
    "NoValidOutputError",
    "UnsupportedError",
    "Vocabulary",
    "VocabularyError",
    "compile",
    "fill_bitmasks",
]
