"""Wording that the terminal and the page share."""

from __future__ import annotations

from grammarx.decoding.fields import Field
from grammarx.explanation.steps import Rejected, Step

_TAIL_LENGTH = 28
_NEGLIGIBLE = 0.001


def tail(text: str) -> str:
    return "…" * (len(text) > _TAIL_LENGTH) + repr(text[-_TAIL_LENGTH:])


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < _NEGLIGIBLE else f"{share:.1%}"


def notable(step: Step) -> list[Rejected]:
    return [other for other in step.rejected if other.probability >= _NEGLIGIBLE]


def flags(step: Step) -> list[str]:
    marks = {"forced": step.forced, "budget": step.budget_intervened, "repaired": step.replaces}
    return [name for name, applies in marks.items() if applies]


def verdict(field: Field) -> str:
    deciders = ["the mask"] * field.overruled + ["the budget"] * field.budget_shaped
    return " and ".join(deciders) or "the model"


def summary(steps: tuple[Step, ...]) -> str:
    overruled = sum(step.push > 0.5 for step in steps)
    forced = sum(step.forced for step in steps)
    budget = sum(step.budget_intervened for step in steps)
    repaired = sum(bool(step.replaces) for step in steps)
    return (
        f"Steps: {len(steps)} in all, {overruled} mostly overruled, {forced} forced, "
        f"{budget} changed by the budget.{f' Values repaired: {repaired}.' if repaired else ''}"
    )


def shade(step: Step) -> str:
    """A background for black text: from white, for no push, to orange."""
    channels = (round(255 + (full - 255) * step.push) for full in (0xF5, 0x8A, 0x3C))
    return "#" + bytes(channels).hex()
