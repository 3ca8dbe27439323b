"""Lark as the judge of `gx.Lark`, and random grammars to put before both."""

import os
from pathlib import Path

import lark
from lark.indenter import Indenter, PythonIndenter

from helpers.data import read_cases

MODES = [
    ("earley", "dynamic"),
    ("earley", "dynamic_complete"),
    ("earley", "basic"),
    ("lalr", "contextual"),
    ("lalr", "basic"),
]

STRINGS = ['"a"', '"b"', '"c"', '"ab"', '"ba"', '"aa"', '"abc"', '"A"i', '"AB"i', '" "', '"a "']
PATTERNS = [
    *("/a+/", "/[ab]+/", "/[abc]+/", "/a|ab/", "/ab|a/", "/ab?/", "/ab*?/", "/a(bc)?/", "/b*c/"),
    *("/[ab]{2}/", "/[bc]{1,2}/", "/c.*?c/", "/[A-B]+/i", "/ +/", "/ *b/", "/(ab)+/"),
]
CONDITIONS = ["/a(?!b)/", "/a+(?=c)/", "/(?<!a)b/", "/(?<=a)[bc]/", r"/\bb/", r"/c+\b/", "/b$/"]
IGNORES = ['" "', "/ +/", '"c"', "/cc/", "/ [^ ]/", "/c[ab]*/"]


class Blocks(Indenter):
    NL_type = "_NL"
    OPEN_PAREN_types = ("LPAR",)
    CLOSE_PAREN_types = ("RPAR",)
    INDENT_type = "_INDENT"
    DEDENT_type = "_DEDENT"
    tab_len = 2


class Judge:
    """Whether Lark parses a text."""

    def __init__(self, grammar, **options):
        self.trees, self.most_trees = 0, float("inf")
        if options.get("parser") == "lalr":
            options["tree_class"] = self.count_tree
        else:
            options["ambiguity"] = "forest"
        load = lark.Lark.open if isinstance(grammar, Path) else lark.Lark
        self.parser = load(str(grammar), **options)

    def count_tree(self, *arguments):
        """Priorities can make Lark's LALR parser reduce for ever."""
        self.trees += 1
        if self.trees > self.most_trees:
            raise lark.ParseError
        return lark.Tree(*arguments)

    def __call__(self, text):
        self.trees, self.most_trees = 0, 200 * (len(text) + 1)
        try:
            self.parser.parse(text)
        except (lark.LarkError, IndexError, AssertionError):  # the Indenter raises all three
            return False
        except RuntimeError as error:  # two parses that differ in their last ignored text
            return "multiple start symbol items" in str(error)
        return True


def random_rules(rng, terminals, operators=("", "", "", "", "?", "*", "+")):
    names = ["start", "x", "y"][: rng.randint(1, 3)]

    def alternative(symbols):
        count = rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 3])
        return " ".join(rng.choice(symbols) + rng.choice(operators) for _ in range(count))

    lines = []
    for name in names:
        options = [alternative(terminals * 2 + names * 2) for _ in range(rng.randint(1, 2))]
        options.append(alternative(terminals))
        lines.append(f"{name}{rng.choice(['', '', '.2'])}: {' | '.join(dict.fromkeys(options))}")
    return lines


def random_grammar(rng, conditions=True):
    """Over the alphabet "abc ", with terminals that overlap and rules that conflict."""
    pool = STRINGS + PATTERNS + CONDITIONS * conditions
    patterns = rng.sample(pool, rng.randint(2, 5))
    names = [f"T{index}" for index in range(len(patterns))]
    lines = random_rules(rng, names)
    for name, pattern in zip(names, patterns, strict=True):
        lines.append(f"{name}{rng.choice(['', '', '', '', '.2', '.-1'])}: {pattern}")
    lines += [f"%ignore {each}" for each in rng.sample(IGNORES + names, rng.choice([0, 1, 1, 2]))]
    return "\n".join(lines)


def random_indented_grammar(rng):
    """For `Blocks`, over the alphabet "a()#\\n\\t "."""
    symbols = ['"a"', '"a"', "_NL", '("a" _NL)', "(_NL _INDENT start _DEDENT)", '("(" start ")")']
    extras = ["_INDENT", "_DEDENT", '(_NL _INDENT "a")', '("(" "a"* ")")', '(_INDENT "a" _NL)']
    lines = random_rules(rng, symbols + rng.sample(extras, 2))
    newline = rng.choice([r"/\n[\t ]*/", r"/(\n[\t ]*)+/", r"/(\n[\t ]*|#[^\n]*)+/", r"/\n ?/"])
    ignore = rng.choice(["", '%ignore " "', r"%ignore /[\t ]+/", r"%ignore /#[^\n]*/"])
    return "\n".join([*lines, f"_NL: {newline}", "%declare _INDENT _DEDENT", ignore])


def real_cases():
    """Grammars from real projects, if GRAMMARX_DATA names their folder."""
    if "GRAMMARX_DATA" not in os.environ:
        return []
    folder = Path(os.environ["GRAMMARX_DATA"]) / "lark"
    cases = read_cases(folder / "cases.jsonl")
    for case in cases:
        case["path"] = folder / case["file"]
        if case["indenter"]:
            case["options"]["postlex"] = PythonIndenter()
        is_hcl = case["id"] == "hcl2"
        case["exclude"] = ["HEREDOC_TEMPLATE", "HEREDOC_TEMPLATE_TRIM"] if is_hcl else []
    return cases
