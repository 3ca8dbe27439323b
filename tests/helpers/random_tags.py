"""Random structural tags over a tiny alphabet, where triggers, ends and excluded texts overlap."""

import itertools

TEXTS = ["".join(each) for size in range(6) for each in itertools.product("abc", repeat=size)]
_MARKERS = ["a", "b", "ab", "aa", "ba", "aba", "bc", "cc"]
_LEAVES = ["const_string", "any_text", "regex"]
_KINDS = ["sequence", "or", "star", "repeat", "tag", "triggered_tags", "dispatch", "separated"]


def _tag(rng, depth, begin):
    end = rng.choice([rng.choice(_MARKERS), rng.sample(_MARKERS, 2)])
    return {"type": "tag", "begin": begin, "content": random_format(rng, depth), "end": end}


def random_format(rng, depth=2):
    kind, inner = rng.choice(_KINDS if depth else _LEAVES), max(depth - rng.randint(1, 2), 0)
    excludes = rng.sample(_MARKERS, rng.randint(0, 1))
    flags = {name: rng.random() < 0.3 for name in ("at_least_one", "stop_after_first")}
    trigger = rng.choice(_MARKERS)
    if kind == "const_string":
        return {"type": kind, "value": rng.choice(["", *_MARKERS])}
    if kind == "any_text":
        return {"type": kind, "excludes": excludes, "max_chars": rng.choice([None, None, 2])}
    if kind == "regex":
        return {"type": kind, "pattern": rng.choice(["a*", "[bc]", "c?b"])}
    if kind in ("sequence", "or"):
        return {"type": kind, "elements": [random_format(rng, inner) for _ in range(2)]}
    if kind in ("star", "repeat"):
        counts = {"min": rng.randint(0, 2), "max": rng.choice([2, -1])} if kind == "repeat" else {}
        return {"type": kind, "content": random_format(rng, inner), **counts}
    if kind == "tag":
        return _tag(rng, inner, rng.choice(["", trigger]))
    if kind == "dispatch":
        rules = [[each, random_format(rng, inner)] for each in rng.sample(_MARKERS, 2)]
        return {"type": kind, "rules": rules, "excludes": excludes, "loop": rng.random() < 0.6}
    tags = [_tag(rng, inner, trigger + rest) for rest in rng.sample(["", "a", "c"], 2)]
    if kind == "separated":
        separator = rng.choice(["", "c"])
        return {"type": "tags_with_separator", "tags": tags, "separator": separator, **flags}
    return {"type": kind, "triggers": [trigger], "tags": tags, "excludes": excludes, **flags}


def accepted_by_xgrammar(data):
    import xgrammar

    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1)
    compiled = compiler.compile_structural_tag({"type": "structural_tag", "format": data})

    def accepts(text):
        matcher = xgrammar.GrammarMatcher(compiled, terminate_without_stop_token=True)
        return matcher.accept_string(text) and matcher.is_terminated()

    return set(filter(accepts, TEXTS))
