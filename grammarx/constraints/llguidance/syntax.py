"""Reads the dialect into `nodes`. Names are looked up later, and only where they are used."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from grammarx.constraints.llguidance import nodes
from grammarx.constraints.llguidance.common import COMMON
from grammarx.constraints.llguidance.cursor import Cursor
from grammarx.constraints.llguidance.nodes import Definition, Grammar, Node
from grammarx.constraints.llguidance.parameters import read_argument, read_condition
from grammarx.constraints.rules import errors
from grammarx.constraints.rules.tokens import MAX_TOKENS
from grammarx.engine.limits import Limits
from grammarx.errors import UnsupportedError

_MAX_COUNT = (1 << 31) - 1
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ENDS_SEQUENCE = frozenset(("newline", "end", "|", "&", "->", "%if", ")", "]", "}"))
_NUMBER_AHEAD = re.compile(r"[ \t]*[+-]?\d")
_COUNT_AHEAD = re.compile(r"[ \t]*[+\-\d,]")
_ID_RANGE = re.compile(r"(\d{1,10})(?:-(\d{1,10}))?", re.ASCII)
_OPTIONS = ("ignore_once", "allow_initial_skip", "no_forcing", "allow_invalid_utf8")
# Rust's letters include the vowel signs of Hindi and Thai, which those of `re` do not.
_WORD = r"\p{Alphabetic}\p{N}_"
_WORDS = rf"[{_WORD}]+|\p{{White_Space}}+|[^{_WORD}\p{{White_Space}}]+"


def parse(text: str, limits: Limits) -> Grammar:
    return _Parser(text, limits).grammar(0, "end")


class _Parser(Cursor):
    def __init__(self, text: str, limits: Limits) -> None:
        super().__init__(text)
        self._limits = limits
        self._depth = 0

    def _only_in_lark(self, feature: str) -> UnsupportedError:
        problem = f"llguidance's dialect has no {feature}; rewrite this, or use Lark's own dialect"
        return errors.unsupported(self.text, self.offset, problem, feature)

    def grammar(self, offset: int, closer: str) -> Grammar:
        grammar = Grammar(offset)
        while not self.skip(closer):
            if self.kind in ("rule", "terminal"):
                self._define(grammar, self._definition())
            elif self.skip("%ignore"):
                grammar.ignored.append(self._options())
            elif self.skip("%import"):
                self._import(grammar)
            elif self.kind in ("%llguidance", "%grammar_options"):
                self._set_options(grammar)
            elif self.kind in ("%declare", "%override", "%extend"):
                raise self._only_in_lark(self.kind)
            elif not self.skip("newline"):
                raise self.unexpected("a rule, a terminal or a directive")
        return grammar

    def _define(self, grammar: Grammar, definition: Definition) -> None:
        if grammar.definitions.setdefault(definition.name, definition) is not definition:
            problem = f"{definition.name!r:.40} is defined twice; join the two with |"
            raise self.invalid(definition.offset, problem)

    def _definition(self) -> Definition:
        offset, is_rule, name = self.offset, self.kind == "rule", self.advance().lstrip("!?")
        is_parametric = is_rule and self.skip("::")
        if is_parametric:
            self.expect("_")
        if self.kind in ("{", "."):
            raise self._only_in_lark("templates" if self.kind == "{" else "priorities")
        attributes = self._attributes(name) if is_rule and self.skip("[") else {}
        self.expect(":")
        return Definition(offset, name, self._options(), is_rule, is_parametric, attributes)

    def _attributes(self, rule: str) -> dict[str, Any]:
        attributes: dict[str, Any] = {}
        while not self.skip("]"):
            offset, key = self.offset, self.expect("rule")
            if key in ("stop", "suffix") and attributes.keys() & {"stop", "suffix"}:
                raise self.invalid(offset, "a rule takes one stop or suffix; join them with |")
            if key == "lazy" or (key == "capture" and self.kind != "="):
                attributes.setdefault(key, rule)
            else:
                attributes[key] = self._attribute_value(key, offset)
            if self.kind != "]":
                self.expect(",")
        return attributes

    def _attribute_value(self, key: str, offset: int) -> Any:
        readers: dict[str, Callable[[], Any]] = {
            "capture": self.string,
            "stop_capture": self.string,
            "stop": self._value,
            "suffix": self._value,
            "max_tokens": lambda: self.whole_number(MAX_TOKENS),
            "max_chars": lambda: self.whole_number(_MAX_COUNT),
            "temperature": lambda: self.expect("number"),
        }
        if key not in readers:
            problem = f"{key!r:.40} is no attribute; there are lazy, {', '.join(readers)}"
            raise self.invalid(offset, problem)
        self.expect("=")
        return readers[key]()

    def _import(self, grammar: Grammar) -> None:
        if self.written != "common":
            raise self._only_in_lark("imports other than from common")
        self.advance()
        several = self.skip("(")
        if not several:
            self.expect(".")
        while True:
            offset, name = self.offset, self.expect("terminal")
            if name not in COMMON:
                raise self.invalid(offset, f"common has no {name:.40}; it has {', '.join(COMMON)}")
            alias = self.name() if self.skip("->") else name
            self._define(grammar, Definition(offset, alias, nodes.Regex(offset, COMMON[name])))
            if not (several and self.skip(",")):
                break
        if several:
            self.expect(")")

    def _set_options(self, grammar: Grammar) -> None:
        offset, directive, options = self.offset, self.kind, self.json_after_directive()
        if not isinstance(options, dict) or not all(
            name in _OPTIONS and isinstance(value, bool) for name, value in options.items()
        ):
            problem = f"{directive} takes an object with true or false for {', '.join(_OPTIONS)}"
            raise self.invalid(offset, problem)
        if options.get("allow_invalid_utf8"):
            problem = "output is always UTF-8; leave allow_invalid_utf8 out, and match characters"
            raise errors.unsupported(self.text, offset, problem, "allow_invalid_utf8")
        grammar.options |= options

    def _options(self) -> Node:
        self._limits._check("max_depth", self._depth, "the grammar's nesting")
        self._depth += 1
        offset, options = self.offset, [self._alternative()]
        while self.skip("|"):
            options.append(self._alternative())
        self._depth -= 1
        return options[0] if len(options) == 1 else nodes.Options(offset, options)

    def _alternative(self) -> Node:
        sides: list[Node] = []
        while not sides or self.skip("&"):
            offset, parts = self.offset, []
            while self.kind not in _ENDS_SEQUENCE:
                parts.append(self._repeated(self._atom()))
            sides.append(parts[0] if len(parts) == 1 else nodes.Sequence(offset, parts))
        node = sides[0] if len(sides) == 1 else nodes.Both(sides[0].offset, sides)
        if self.skip("->"):
            self.expect("rule")  # An alias only names a node of Lark's tree.
        offset = self.offset
        return nodes.Conditional(offset, node, read_condition(self)) if self.skip("%if") else node

    def _atom(self) -> Node:
        offset, negated = self.offset, self.skip("~")
        if self.skip("("):
            node = self._options()
            self.expect(")")
        elif self.skip("["):
            node = nodes.Repeat(offset, self._options(), 0, 1)
            self.expect("]")
        else:
            node = self._value()
        return nodes.Not(offset, node) if negated else node

    def _repeated(self, node: Node) -> Node:
        offset = self.offset
        most: int | None
        if self.kind in _COUNTS:
            least, most = _COUNTS[self.advance()]
        elif self.kind == "~" and self.is_followed_by(_NUMBER_AHEAD):
            self.advance()
            least = self.whole_number(_MAX_COUNT)
            most = self.whole_number(_MAX_COUNT) if self.skip("..") else least
        elif self.kind == "{":
            if isinstance(node, nodes.Name) and not self.is_followed_by(_COUNT_AHEAD):
                raise self._only_in_lark("templates")
            self.advance()
            most = least = 0 if self.kind == "," else self.whole_number(_MAX_COUNT)
            if self.skip(","):
                most = None if self.kind == "}" else self.whole_number(_MAX_COUNT)
            self.expect("}")
        else:
            return node
        if most is not None and most < least:
            raise self.invalid(offset, "this count runs backwards; swap its numbers")
        return nodes.Repeat(offset, node, least, most)

    def _value(self) -> Node:
        offset, kind, written = self.offset, self.kind, self.written
        if kind in ("rule", "terminal"):
            self.advance()
            return nodes.Name(offset, written, read_argument(self) if self.skip("::") else None)
        if kind == "string":
            text = self.string()
            if self.skip(".."):
                return self._range(offset, text, self.string())
            return nodes.Literal(offset, text, written.endswith("i"))
        if kind == "regex":
            pattern, _, flags = self.advance()[1:].rpartition("/")
            return nodes.Regex(offset, pattern, flags)
        if kind == "token":
            return self._tokens(offset, self.advance())
        if kind == "%json":
            return nodes.Json(offset, self.json_after_directive())
        if kind == "%regex":
            return self._substrings(offset, self.json_after_directive())
        if self.skip("%lark"):
            self.expect("{")
            return self.grammar(offset, "}")
        if kind == "@":
            problem = "it names another grammar of a list; put that here, in %lark {} or %json"
            raise errors.unsupported(self.text, offset, problem, "grammar reference")
        raise self.unexpected("a name, a string, a regex or a group")

    def _range(self, offset: int, low: str, high: str) -> Node:
        if not (len(low) == len(high) == 1 and low <= high):
            raise self.invalid(offset, "a range runs from one character to the same or a later one")
        return nodes.Regex(offset, rf"[\x{{{ord(low):x}}}-\x{{{ord(high):x}}}]")

    def _tokens(self, offset: int, written: str) -> Node:
        if not (written.startswith("<[") and written.endswith("]>")):
            return nodes.Tokens(offset, (written,))
        if written == "<[*]>":
            return nodes.Tokens(offset, (), negated=True)
        items = filter(None, written[2:-2].removeprefix("^").split(","))
        found = [_ID_RANGE.fullmatch(item) for item in items]
        runs = [range(int(m[1]), int(m[2] or m[1]) + 1) if m else range(0) for m in found]
        if not runs or not all(runs):
            raise self.invalid(offset, "write token ids as in <[7]>, <[1-9,12]>, <[^7]> or <[*]>")
        return nodes.Tokens(offset, tuple(runs), negated=written[2] == "^")

    def _substrings(self, offset: int, data: Any) -> Node:
        fields = data.items() if isinstance(data, dict) else ()
        match [(key, value) for key, value in fields if value is not None]:
            case [("substring_chars", str(text))]:
                return nodes.Substrings(offset, list(text))
            case [("substring_words", str(text))]:
                import regex  # It takes longer to load than most grammars do to compile.

                return nodes.Substrings(offset, regex.findall(_WORDS, text))
            case [("substring_chunks", list(chunks))] if all(type(each) is str for each in chunks):
                return nodes.Substrings(offset, chunks)
        raise self.invalid(
            offset,
            "%regex takes an object with one field: substring_chars or substring_words with a "
            "string, or substring_chunks with a list of strings",
        )
