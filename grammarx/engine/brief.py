"""A caller's value in an error message: short, and whatever it is, never a second error."""

from reprlib import Repr

_MOST_CHARACTERS = 80


class _Brief(Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxstring = self.maxother = _MOST_CHARACTERS

    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to write an integer of more than 4,300 digits.
        if x.bit_length() > 1000:
            return f"<an integer of {x.bit_length():,} bits>"
        return super().repr_int(x, level)


def brief(value: object) -> str:
    """`repr(value)`, cut short if it is long, deep or huge."""
    text = _Brief().repr(value)
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 3] + "..."
