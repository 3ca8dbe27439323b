"""Random Python patterns over a few characters, so that short texts exercise them fully."""

import itertools

LETTERS = "ab \né"

_ATOMS = [
    "a",
    "a",
    "a",
    "b",
    "b",
    " ",
    r"\n",
    "é",
    "A",
    "É",
    ".",
    "[ab]",
    "[^a]",
    r"\w",
    r"\W",
    r"\s",
]
_ANCHORS = ["^", "$", r"\A", r"\Z", r"\b", r"\B"]
_COUNTS = ["*", "*", "+", "?", "?", "{2}", "{0,2}", "{1,3}", "{2,}", "{2,3}", "{0}"]
_FLAGS = ["i", "s", "m", "a", "ai", "-i"]

PLAIN = ()
FEATURES = ("anchor", "ahead", "behind", "atomic", "possessive", "flags")


def texts_up_to(length, letters=LETTERS):
    return ["".join(t) for n in range(length + 1) for t in itertools.product(letters, repeat=n)]


def random_pattern(rng, features=FEATURES, depth=3):
    def inner():
        return random_pattern(rng, features, depth - 1)

    if depth == 0 or rng.random() < 0.1:
        if "anchor" in features and rng.random() < 0.2:
            return rng.choice(_ANCHORS)
        return rng.choice([*_ATOMS, ""])
    kind = rng.choice(["sequence"] * 4 + ["branch", "repeat"] * 2 + list(features))
    if kind == "branch":
        return f"(?:{'|'.join(inner() for _ in range(rng.randint(2, 3)))})"
    if kind == "repeat":
        return f"(?:{inner()}){rng.choice(_COUNTS)}{rng.choice(['', '', '?'])}"
    if kind == "possessive":
        return f"(?:{inner()}){rng.choice(_COUNTS)}+{inner()}"
    if kind == "atomic":
        return f"(?>{inner()}){inner()}"
    if kind == "ahead":
        return f"(?{rng.choice('=!')}{inner()}){inner()}"
    if kind == "behind":
        body = _fixed_width(rng, rng.randint(0, 2), features, depth - 1)
        return f"{inner()}(?<{rng.choice('=!')}{body})"
    if kind == "flags":
        return f"(?{rng.choice(_FLAGS)}:{inner()})"
    if kind == "anchor":
        return inner() + rng.choice(_ANCHORS) + inner()
    return "".join(inner() for _ in range(rng.randint(2, 3)))


def _fixed_width(rng, width, features, depth):
    parts = [rng.choice(_ATOMS) for _ in range(width)]
    if depth and rng.random() < 0.3:
        conditions = [f"(?<{rng.choice('=!')}{_fixed_width(rng, 1, features, depth - 1)})"]
        if "anchor" in features:
            conditions.append(rng.choice(_ANCHORS))
        if "ahead" in features:
            conditions.append(f"(?{rng.choice('=!')}{random_pattern(rng, features, depth - 1)})")
        parts.insert(rng.randint(0, width), rng.choice(conditions))
    if depth and rng.random() < 0.2:
        return f"(?:{''.join(parts)}|{_fixed_width(rng, width, features, depth - 1)})"
    return "".join(parts)
