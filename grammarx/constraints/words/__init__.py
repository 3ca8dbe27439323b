"""Constraints on the words that a text must, or must not, contain."""

from grammarx.constraints.words.phrases import Avoid, Ordered, Phrase
from grammarx.constraints.words.template import Template

__all__ = ["Avoid", "Ordered", "Phrase", "Template"]
