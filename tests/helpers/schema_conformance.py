"""Verdicts on one schema case, for the tests and for benchmarks/conformance.py."""

import numpy as np
from oracle import passes

import grammarx as gx
from helpers.schema_oracle import is_valid

OUTCOMES = RIGHT, KEY_ORDER, REFUSED, VALID_REJECTED, INVALID_ACCEPTED, CRASH = (
    "wholly right",
    "wholly right only with any_order",
    "refused",
    "a valid text rejected",
    "an invalid text accepted",
    "crashed",
)


def judge(case, vocabulary, encode, any_order=False):
    """The case's outcome, and the error or text behind it."""
    try:
        automaton = gx.compile(gx.JsonSchema(case["source"], any_order=any_order), vocabulary)
        accepted = next((t for t in case["reject"] if passes(automaton, encode(t))), None)
        rejected = next((t for t in case["accept"] if not passes(automaton, encode(t))), None)
    except gx.EmptyLanguageError:
        accepted, rejected = None, next(iter(case["accept"]), None)
    except gx.LimitError as error:
        return REFUSED, f"{error.limit} {error}"
    except gx.GrammarxError as error:
        return REFUSED, str(error)
    except Exception as error:
        return CRASH, repr(error)
    if accepted is not None:
        return INVALID_ACCEPTED, accepted
    if rejected is None:
        return RIGHT, ""
    if any_order:
        return VALID_REJECTED, rejected
    outcome, detail = judge(case, vocabulary, encode, any_order=True)
    return KEY_ORDER if outcome == RIGHT else outcome, detail


def _walk(automaton, rng, spare_tokens=100):
    """Often takes one of the first ids, which are single characters, so that strings do end."""
    vocabulary = automaton.vocabulary
    matcher = automaton.matcher(len(automaton.matcher()._completion()) + spare_tokens)
    mask = np.empty((1, -(-vocabulary.size // 32)), np.int32)
    tokens = []
    while not matcher.is_finished:
        matcher.fill_bitmask(mask, 0)
        words = np.flatnonzero(mask[0])
        assert len(words), f"dead end after {vocabulary._spell(tokens)!r}"
        word = int(rng.choice(words if rng.random() < 0.3 else words[: rng.choice([1, 1, 3])]))
        bits = int(mask[0, word])
        tokens.append(32 * word + rng.choice([bit for bit in range(32) if bits >> bit & 1]))
        assert matcher.accept(tokens[-1]), vocabulary._spell(tokens)
    return vocabulary._spell(tokens).decode()


def walk_fault(schema, vocabulary, rng):
    """What went wrong in a random walk in each key order: "" if nothing, None if it is refused."""
    for any_order in (False, True):
        try:
            automaton = gx.compile(gx.JsonSchema(schema, any_order=any_order), vocabulary)
        except gx.GrammarxError:
            return None
        try:
            text = _walk(automaton, rng)
        except (AssertionError, gx.GrammarxError) as error:
            return repr(error)
        if not is_valid(schema, text):
            return f"invalid output {text}"
    return ""
