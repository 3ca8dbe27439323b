"""Showing text that came from a user or a model, so that a display never obeys it."""

from unicodedata import category

# Controls, line separators and invisible format characters, such as those that reverse a line.
_ESCAPED = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_KEPT = "\t\n\u200c\u200d"  # The two joiners are part of emoji and of some scripts.


def visible(text: str) -> str:
    """`text` with escapes for the characters that would steer a display or not show on it."""
    return "".join(c if c in _KEPT or category(c) not in _ESCAPED else ascii(c)[1:-1] for c in text)
