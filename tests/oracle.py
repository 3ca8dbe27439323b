"""Shared checks: the slow reference mask, random walks, and feeding text through the masks."""

import numpy as np

import grammarx as gx

BYTES = gx.Vocabulary([*(bytes([b]) for b in range(256)), None], eos_ids=[256])


def vocabulary_of(*pieces):
    """A small vocabulary of these strings, with EOS last."""
    texts = [piece.encode() if isinstance(piece, str) else piece for piece in pieces]
    return gx.Vocabulary([*texts, None], eos_ids=[len(texts)])


def allowed(matcher):
    """The ids in the matcher's mask."""
    buffer = np.empty((1, -(-matcher.vocabulary.size // 32)), np.int32)
    matcher.fill_bitmask(buffer, 0)
    return np.flatnonzero(np.unpackbits(buffer.view(np.uint8), bitorder="little")).tolist()


def reference_allowed(matcher):
    """The slow reference: try every token, byte by byte, with no token table."""
    return [token for token in range(matcher.vocabulary.size) if matcher.fork().accept(token)]


def passes(automaton, tokens):
    """Whether the masks allow these tokens and then EOS. Mask and accept must agree."""
    matcher = automaton.matcher()
    buffer = np.empty((1, -(-automaton.vocabulary.size // 32)), np.int32)
    for token in [*tokens, automaton.vocabulary.eos_ids[0]]:
        matcher.fill_bitmask(buffer, 0)
        in_mask = bool(buffer[0, token // 32] >> (token % 32) & 1)
        assert matcher.accept(token) == in_mask
        if not in_mask:
            return False
    return True


def random_walk(automaton, rng, max_tokens=40, check_masks=False):
    """The text of a random walk through the masks, which must end in time with no dead end."""
    try:
        matcher = automaton.matcher(max_tokens=max_tokens)
    except gx.BudgetError as error:
        max_tokens += error.needed
        matcher = automaton.matcher(max_tokens=max_tokens)
    tokens = []
    while not matcher.is_finished:
        options = allowed(matcher)
        assert options, f"dead end after {automaton.vocabulary._spell(tokens)!r}"
        if check_masks and not matcher.overruns:  # past the work limit, only the plan is offered
            assert options == reference_allowed(matcher), automaton.vocabulary._spell(tokens)
        tokens.append(rng.choice(options))
        assert matcher.accept(tokens[-1])
    assert len(tokens) <= max_tokens
    return automaton.vocabulary._spell(tokens[:-1]).decode()
