"""No decoding loop lets a model end a token where a banned word ends."""

import random
import re

import numpy as np
import pytest
import torch
from oracle import vocabulary_of

import grammarx as gx
from grammarx.engine.batch import MatcherBatch
from grammarx.engine.mask_buffers import new_bitmask, unpacked

PIECES = [" cat", "cat", "Cat", " CAT", " c", "at", "t", " ca", "s", " cats", " category", "bob"]
PIECES += [" ", ".", '"', "\\n", "(cat", " dog"]
VOCABULARY = vocabulary_of(*PIECES)


def refused(constraint, written, budget=None):
    """The pieces that the exact mask allows, and a loop does not."""
    matcher = gx.compile(constraint, VOCABULARY).matcher(budget)
    matcher = matcher.after(PIECES.index(piece) for piece in written)
    masks = new_bitmask(2, VOCABULARY.size)
    matcher.fill_bitmask(masks, 0)
    MatcherBatch([matcher]).fill(masks[1:])
    exact, narrowed = (unpacked(row, VOCABULARY.size) for row in masks)
    assert not (narrowed & ~exact).any()
    return {PIECES[token] for token in np.flatnonzero(exact & ~narrowed)}


@pytest.mark.parametrize(
    ("written", "also"),
    [([], {"cat", "Cat"}), ([" c"], {"at", "Cat"}), ([" ca"], {"t", "Cat"}), (["bob"], {"Cat"})],
)
def test_only_tokens_that_end_the_word_are_refused(written, also):
    assert refused(gx.Avoid("cat"), written) == {" cat", " CAT", "(cat"} | also


def test_case_phrases_and_json_escapes():
    assert refused(gx.Avoid("Cat", ignore_case=False), [" "]) == {"Cat"}
    assert refused(gx.Avoid("cat dog"), [" cat"]) == {" dog"}
    assert "cat" in refused(gx.JsonSchema(str) & gx.Avoid("cat"), ['"', "bob", "\\n"])


def test_a_ban_on_one_part_leaves_the_others_alone():
    constraint = gx.Regex("[a-z ]*") + "." + gx.Avoid("cat")
    assert refused(constraint, []) == set()
    assert " cat" in refused(constraint, ["."])


def test_the_last_way_to_finish_is_never_refused():
    constraint = gx.Choice(["cats"]) & gx.Avoid("cat")
    assert refused(constraint, [], budget=3) == set()
    assert constraint.matches("cats")


def test_no_walk_through_a_processor_commits_to_the_word():
    rng = random.Random(0)
    for _ in range(40):
        processor = gx.LogitsProcessor(gx.Avoid("cat"), VOCABULARY, 8)
        ids = [0]
        while ids[-1] not in VOCABULARY.eos_ids:
            scores = processor(torch.tensor([ids]), torch.zeros(1, VOCABULARY.size))
            ids.append(rng.choice(scores[0].isfinite().nonzero().flatten().tolist()))
            assert not re.search(r"(?i)\bcat\Z", VOCABULARY.decode(ids[1:]))
