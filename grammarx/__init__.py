"""Structured generation that is always valid and always finishes within its budget."""

from grammarx._kernel import Automaton, Matcher, fill_bitmasks
from grammarx.constraints.base import Constraint
from grammarx.constraints.markers import Token, Until
from grammarx.constraints.regex import Choice, Regex
from grammarx.constraints.template import Template
from grammarx.constraints.words import Avoid, Ordered, Phrase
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
    "Avoid",
    "BudgetError",
    "Choice",
    "Constraint",
    "EmptyLanguageError",
    "GrammarxError",
    "InvalidConstraintError",
    "InvalidInputError",
    "LimitError",
    "Limits",
    "Matcher",
    "NoValidOutputError",
    "Ordered",
    "Phrase",
    "Regex",
    "Template",
    "Token",
    "UnsupportedError",
    "Until",
    "Vocabulary",
    "VocabularyError",
    "compile",
    "fill_bitmasks",
]
