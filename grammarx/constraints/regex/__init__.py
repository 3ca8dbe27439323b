"""Python's regular expressions. `syntax` also translates the terminals of Lark grammars."""

from grammarx.constraints.regex.constraint import Regex

__all__ = ["Regex"]
