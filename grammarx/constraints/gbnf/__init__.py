"""Grammars in llama.cpp's format: `syntax` reads them, and `lowering` writes them as rules."""

from grammarx.constraints.gbnf.constraint import Gbnf

__all__ = ["Gbnf"]
