"""What the regular side of an `&` knows about the text that it watches."""

from __future__ import annotations

from dataclasses import dataclass

from grammarx.engine import ir


@dataclass
class SideTarget(ir.Target):
    """The target for that side. Word constraints adapt to it; others read the text as written."""

    has_json: bool = False
    has_prose: bool = True

    @classmethod
    def beside(cls, target: ir.Target, has_json: bool, has_prose: bool) -> SideTarget:
        if isinstance(target, cls):
            return target
        return cls(**vars(target), has_json=has_json, has_prose=has_prose)
