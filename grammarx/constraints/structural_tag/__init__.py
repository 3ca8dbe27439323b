"""XGrammar's structural tags: `formats` reads one into rules, and `styles` spells its schemas."""

from grammarx.constraints.structural_tag.constraint import StructuralTag

__all__ = ["StructuralTag"]
