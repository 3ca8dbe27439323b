"""What is recorded about each step. It is plain data, so it pickles and turns into JSON."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Rejected:
    """A likely token that the mask did not allow, or that beam search passed over."""

    token_id: int
    token: str
    probability: float
    reason: str


@dataclass(frozen=True)
class Beam:
    """A hypothesis that beam search kept."""

    text: str
    logprob: float
    bank: int


@dataclass(frozen=True)
class Step:
    """One token of the output, or the EOS that ends it. Probabilities are the model's own."""

    token_id: int
    token: str
    text: str
    """The whole characters that it added to the output."""
    probability: float
    allowed: int
    """How many tokens the mask allowed."""
    removed: float
    """The total probability of the others."""
    push: float
    """`removed`, plus the probability of likelier tokens that beam search passed over."""
    rejected: tuple[Rejected, ...]
    expected: str
    """What the constraint would take next, in words."""
    forced: bool
    """Whether the constraint had already fixed this text."""
    budget_intervened: bool
    """Whether the budget ruled out the likeliest token that the constraint allowed."""
    beams: tuple[Beam, ...]
    """Under beam search, every hypothesis alive after this step."""
    replaces: str = ""
    """Where a repair begins: what greedy decoding wrote from here on, before it stepped back."""

    @property
    def banks(self) -> dict[int, list[Beam]]:
        """The beams by bank, most advanced bank and likeliest beam first."""
        banks: dict[int, list[Beam]] = {}
        for beam in sorted(self.beams, key=lambda beam: (-beam.bank, -beam.logprob)):
            banks.setdefault(beam.bank, []).append(beam)
        return banks
