"""Wording that the terminal and the page share."""

from __future__ import annotations

from grammarx.explanation.steps import Step


def printable(text: str) -> str:
    """`text` with escapes for the characters that would steer a display or not show on it."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def flags(step: Step) -> list[str]:
    return ["forced"] * step.forced + ["budget"] * step.budget_intervened


def summary(steps: tuple[Step, ...]) -> str:
    overruled = sum(step.removed > 0.5 for step in steps)
    return (
        f"{len(steps)} steps. The mask removed most of the probability at {overruled}, "
        f"the text was forced at {sum(step.forced for step in steps)}, "
        f"and the budget intervened at {sum(step.budget_intervened for step in steps)}."
    )


def shade(step: Step) -> str:
    """A background for black text: white where the mask removed nothing, orange where all."""
    channels = (round(255 + (full - 255) * step.removed) for full in (0xF5, 0x8A, 0x3C))
    return "#" + bytes(channels).hex()
