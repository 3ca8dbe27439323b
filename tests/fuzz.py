"""Mutates valid inputs, and builds random IR, looking for anything but a typed error.

    python tests/fuzz.py [CPU_SECONDS] [SEED]

Whatever compiles is walked under a budget, with each mask compared to the reference.
"""

import faulthandler
import json
import random
import sys
import time
import traceback
import warnings
from functools import partial, update_wrapper

from dialect_examples import EBNF, LLGUIDANCE, RUST_PATTERNS, TAGS
from helpers.data import regression_cases
from mixed_constraints import CONSTRAINTS
from oracle import random_walk

import grammarx as gx
from grammarx.constraints.captures import captures_of
from grammarx.engine import ir

LIMITS = gx.Limits(max_work=300_000)
PIECES = [
    *(bytes([b]) for b in range(0xF5)),
    b"ab",
    b"aab",
    b'":',
    b'","',
    b"  ",
    b"1,",
    b"]}",
    b"ba",
]
SPECIAL = {"<think>": len(PIECES) + 1, "</think>": len(PIECES) + 2}
VOCABULARY = gx.Vocabulary([*PIECES, None, None, None], [len(PIECES)], SPECIAL)
SOURCES = {
    kind: [case["source"] for case in regression_cases(kind)]
    for kind in ("regex", "lark", "json_schema")
}
GBNF = ['root ::= item ("," item){0,3}\nitem ::= [a-c]+ | "(" root ")" | [^a-z] . # end']
STORED = [json.loads(constraint.to_json()) for constraint in CONSTRAINTS.values()]
ODD_VALUES = [
    None,
    True,
    False,
    0,
    -1,
    1.5,
    2**70,
    1e308,
    "",
    "#",
    "\ud800",
    "a(",
    [],
    {},
    [[]],
    {"": {}},
]


def mutate_text(rng, sources):
    text = rng.choice(sources)
    for _ in range(rng.randint(1, 3)):
        donor, start = rng.choice(sources), rng.randint(0, len(text))
        at = rng.randrange(len(donor))
        insert = rng.choice(
            [donor[at : at + rng.randint(1, 12)], "", rng.choice('()[]{}|*+?\\"/^$\0é9')]
        )
        text = text[:start] + insert + text[start + rng.randint(0, 3) :]
    return text


def containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers(child)


def mutate_json(rng, sources):
    value, donor = json.loads(json.dumps([rng.choice(sources), rng.choice(sources)]))
    for _ in range(rng.randint(1, 3)):
        target, giver = (rng.choice(list(containers(each))) for each in (value, donor))
        key, given = (
            rng.choice(list(c) if isinstance(c, dict) else range(len(c))) for c in (target, giver)
        )
        if isinstance(target, dict) and isinstance(giver, dict) and rng.random() < 0.6:
            key = given
        new = rng.choice(ODD_VALUES) if rng.random() < 0.25 else giver[given]
        target[key] = json.loads(json.dumps(new))
    return value


def random_expr(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        leaves = [
            ir.literal(b"a"),
            ir.literal(b"ab"),
            ir.byte_set(b"ab"),
            ir.literal(b"b"),
            ir.EMPTY,
        ]
        return rng.choice([*leaves, *leaves, ir.NOTHING, ir.at_end()])
    a, b = random_expr(rng, depth - 1), random_expr(rng, depth - 1)
    least = rng.randint(0, 2)
    return rng.choice(
        [
            ir.concat([a, b]),
            ir.concat([b, a, b]),
            ir.prefer([a, b]),
            ir.both([a, b]),
            ir.minus(a, b),
            ir.repeat(a, least, rng.choice([None, least + 1, 40]), rng.random() < 0.3),
            ir.first_match(a),
            ir.closed(a),
            ir.concat([rng.choice([ir.ahead, ir.behind])(a), b]),
            ir.concat([a, ir.negate(ir.ahead(b))]),
        ]
    )


class RandomRules(gx.Constraint):
    """The kernel's input at random, of shapes that no front end writes."""

    def __init__(self, seed):
        self.seed = seed

    def __repr__(self):
        return f"RandomRules({self.seed})"

    def _key(self):
        return self.seed

    def _lower(self, target):
        rng, grammar = random.Random(self.seed), target.grammar
        own = [grammar.rule() for _ in range(3)]
        comma, count = ir.literal(b","), rng.randint(0, 3)
        keys = ir.concat([ir.closed(random_expr(rng, 2)), ir.literal(b":")])
        members = [
            (key, rng.choice([*own, None]), rng.random() < 0.4, rng.random() < 0.5)
            for key in (b"a:", b"1")
        ]
        brackets = [ir.literal(text) for text in (b"{}", b"{", b",", b"}")]
        rules = [
            *own,
            grammar.repetition(own[1], comma, count, rng.choice([None, 3]), own[2], count // 2, 2),
            grammar.collection(*brackets, None, members, [(keys, own[2], False)], count, None),
        ]
        for rule in own * 2:
            symbols = [
                rng.choice([rng.choice(rules), random_expr(rng, 3)])
                for _ in range(rng.randint(0, 3))
            ]
            if any(isinstance(symbol, int) for symbol in symbols):  # no cycle may match nothing
                symbols.insert(rng.randint(0, len(symbols)), ir.byte_set(b"ab("))
            grammar.add(rule, symbols)
        return own[0]


def in_dialect(kind, dialect):
    return update_wrapper(partial(kind, dialect=dialect), kind, updated=())


def sources(examples):
    return [source for source, *_ in examples.values()]


def random_input(rng):
    parser = rng.choice(["earley", "lalr"])
    return rng.choice(
        [
            lambda: (gx.Regex, mutate_text(rng, SOURCES["regex"])),
            lambda: (lambda text: gx.Lark(text, parser=parser), mutate_text(rng, SOURCES["lark"])),
            lambda: (gx.Gbnf, mutate_text(rng, GBNF)),
            lambda: (in_dialect(gx.Regex, "rust"), mutate_text(rng, RUST_PATTERNS)),
            lambda: (in_dialect(gx.Regex, "ecma"), mutate_text(rng, SOURCES["regex"])),
            lambda: (in_dialect(gx.Lark, "llguidance"), mutate_text(rng, sources(LLGUIDANCE))),
            lambda: (in_dialect(gx.Gbnf, "xgrammar"), mutate_text(rng, sources(EBNF))),
            lambda: (gx.StructuralTag, mutate_json(rng, sources(TAGS))),
            lambda: (gx.JsonSchema, mutate_json(rng, SOURCES["json_schema"])),
            lambda: (gx.from_json, json.dumps(mutate_json(rng, STORED))),
            lambda: (RandomRules, rng.getrandbits(32)),
        ]
    )()


def check(make, source, rng):
    """True if the input compiled and was walked, False if it was refused."""
    try:
        constraint = make(source)
        text = random_walk(gx.compile(constraint, VOCABULARY, LIMITS), rng, 6, check_masks=True)
        assert constraint.matches(text), text
        captures_of(constraint, text)
    except gx.GrammarxError:
        return False
    return True


def main(seconds=60, seed=0):
    faulthandler.enable()
    warnings.simplefilter("ignore")
    outcomes = {True: 0, False: 0, None: 0}
    while time.process_time() < seconds:
        seed += 1
        rng = random.Random(seed)
        make, source = random_input(rng)
        try:
            outcomes[check(make, source, rng)] += 1
        except Exception:
            outcomes[None] += 1
            print(
                f"seed {seed}: {make.__name__} {source!a}\n{traceback.format_exc(-1)}", flush=True
            )
    print("{} walked, {} refused, {} faults".format(*outcomes.values()))
    return outcomes[None] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
