"""Regular expressions. Python's, ECMA's and Rust's syntaxes are read into one `tree`.

`reading` picks the parser, and `lowering` writes a tree as IR. `syntax` does both for the
terminals of Lark grammars.
"""

from grammarx.constraints.regex.constraint import Regex

__all__ = ["Regex"]
