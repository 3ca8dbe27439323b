"""Random walks under a budget, on vocabularies too large to list each mask."""

import time
from dataclasses import dataclass, field

import numpy as np

import grammarx as gx

BANNED = [
    *("damn", "hell", "stupid", "idiot", "as an AI", "sorry"),
    *("password", "delve", "miracle", "cure", "guarantee", "Acme Corp"),
]


def smallest_budget(automaton):
    try:
        automaton.matcher(1)
    except gx.BudgetError as error:
        return error.needed
    return 1


def mask_for(vocabulary):
    return np.empty((1, -(-vocabulary.size // 32)), np.int32)


def allows(mask, token):
    return bool(int(mask[0, token // 32]) >> token % 32 & 1)


def random_token(mask, rng):
    """Drawing a word of the mask first favours the rare tokens, which end lexemes."""
    words = np.flatnonzero(mask[0])
    if not len(words):
        return None
    first = 32 * int(words[rng.randrange(len(words))])
    return rng.choice([token for token in range(first, first + 32) if allows(mask, token)])


@dataclass
class Walk:
    text: str | None = None
    """None if the walk got stuck or ran over."""

    tokens: list[int] = field(default_factory=list)
    step_ns: list[int] = field(default_factory=list)
    overruns: int = 0


def common_token(mask, rng):
    """A BPE vocabulary starts with single characters and common pieces, which build structure."""
    token = random_token(mask[:, : rng.choice([3, 32, 128])], rng)
    return random_token(mask, rng) if token is None else token


def walk(automaton, budget, rng, tempting=(), opening=()):
    """The tokens of `opening` for as long as they are allowed, and then random ones.

    Now and then one of `tempting` is taken, if it is allowed.
    """
    matcher, mask, done = automaton.matcher(budget), mask_for(automaton.vocabulary), Walk()
    draw, opening = rng.choice([random_token, common_token]), iter(opening)
    while not matcher.is_finished and len(done.tokens) < budget:
        started = time.thread_time_ns()
        matcher.fill_bitmask(mask, 0)
        elapsed = time.thread_time_ns() - started
        token = next(opening, None)
        if token is None and tempting and rng.random() < 0.2:
            token = rng.choice(tempting)
        if token is None or not allows(mask, token):
            token, opening = draw(mask, rng), iter(())
        started = time.thread_time_ns()
        if token is None or not matcher.accept(token):
            return done
        done.step_ns.append(elapsed + time.thread_time_ns() - started)
        done.tokens.append(token)
    if matcher.is_finished:
        done.text = automaton.vocabulary.decode_bytes(done.tokens).decode()
    done.overruns = matcher.overruns
    return done


def feed(matcher, tokens):
    """Each token must be in the mask, and the text must then be complete."""
    mask = mask_for(matcher.vocabulary)
    for place, token in enumerate(tokens):
        matcher.fill_bitmask(mask, 0)
        assert allows(mask, token), f"token {place} is refused"
        assert matcher.accept(token)
    assert matcher.is_complete
