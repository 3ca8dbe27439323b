"""Lark grammars. Lark reads them and builds their tables; this package lowers the result.

Only `constraint` and `options` are imported with grammarx; the other modules import Lark.
"""

from grammarx.constraints.lark.constraint import Lark

__all__ = ["Lark"]
