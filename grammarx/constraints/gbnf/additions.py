"""XGrammar's additions to GBNF: macros such as `Regex("a+")`, and options such as `[lazy]`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from grammarx.constraints.gbnf import nodes
from grammarx.constraints.gbnf.nodes import Node, Reference, Rule
from grammarx.constraints.markers import free_text
from grammarx.constraints.regex.reading import translate_whole
from grammarx.constraints.rules import errors
from grammarx.constraints.rules.lexemes import chunk_runs
from grammarx.constraints.rules.rule_set import Capture
from grammarx.constraints.rules.tokens import MAX_TOKENS, by_id
from grammarx.constraints.spelling import ANY_BYTE, ANY_BYTES
from grammarx.engine import ir
from grammarx.engine.limits import Limits
from grammarx.errors import InvalidConstraintError, UnsupportedError

MACROS = ("Regex", "Substring", "TagDispatch", "Token", "ExcludeToken", "TokenTagDispatch")

_ITEM = re.compile(
    r"""(?:\s|\#[^\r\n]*+)*+
    (?: (?P<key> \w++ ) \s*+ = | (?P<text> " (?: [^"\\] | \\. )*+ " )
      | (?P<whole> \d{1,10}+ (?![\w.]) ) | (?P<number> \d[\d.eE+-]*+ ) | (?P<name> [\w.-]+ )
      | (?P<mark> .? ) )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_UNESCAPED_IN_JSON = ir.repeat(ir.byte_set(bytes(range(32, 256)).translate(None, b'"\\')))
_REGEX_FLAGS = {"i": re.IGNORECASE.value, "s": re.DOTALL.value, "u": 0}
_KINDS = {str: "a string", int: "a whole number", bool: "true or false", list: "a tuple"}


class Arguments:
    """The values between a pair of brackets. Those with a name are checked as they are taken."""

    def __init__(self, text: str, opening: int, unescape: Callable[[int, int], str]) -> None:
        """`unescape` gives the string that is written between two offsets."""
        self._text, self._opening, self._unescape = text, opening, unescape
        self.end = opening + 1
        self._named: dict[str, Any] = {}
        self._values = self._read_list(")" if text[opening] == "(" else "]", nested=False)

    def _next(self) -> re.Match[str]:
        item = _ITEM.match(self._text, self.end)
        assert item
        self.end = item.end()
        return item

    def _read_list(self, closer: str, nested: bool) -> list[Any]:
        values = []
        while (item := self._next())["mark"] != closer:
            if item["key"] and not nested and item["key"] not in self._named:
                self._named[item["key"]] = self._read_value(self._next(), nested)
            else:
                values.append(self._read_value(item, nested))
            mark = self._next()["mark"]
            if mark == closer:
                break
            if mark != ",":
                raise errors.invalid(self._text, self.end - 1, f"expected a comma or {closer}")
        return values

    def _read_value(self, item: re.Match[str], nested: bool) -> Any:
        start = item.start(item.lastgroup or 0)
        if item["text"]:
            return self._unescape(start + 1, item.end() - 1)
        if item["whole"] and int(item["whole"]) <= MAX_TOKENS:
            return int(item["whole"])
        if item["number"]:
            return 0.0  # Only a temperature may have a fraction, and its value is not used.
        if item["name"]:
            return {"true": True, "false": False}.get(item["name"], Reference(item["name"], start))
        if item["mark"] == "(" and not nested:
            return self._read_list(")", nested=True)
        problem = "expected a string, a number below 2**31, a name or a tuple, each name once"
        raise errors.invalid(self._text, start, problem)

    def _invalid(self, problem: str) -> InvalidConstraintError:
        return errors.invalid(self._text, self._opening, problem)

    def _checked(self, value: Any, kind: type, role: str) -> Any:
        if type(value) is not kind:
            raise self._invalid(f"{role} must be {_KINDS.get(kind, 'a name')}")
        return value

    def _take(self, name: str, kind: type, default: Any = None) -> Any:
        return self._checked(self._named.pop(name), kind, name) if name in self._named else default

    def _positional(self, kind: type) -> list[Any]:
        return [self._checked(value, kind, "each argument") for value in self._values]

    def _finish(self) -> None:
        if self._named:
            raise self._invalid(f"{min(self._named)!r:.40} is not known here; leave it out")

    def set_options(self, rule: Rule) -> None:
        self._named |= {flag.name: True for flag in self._positional(Reference)}
        rule.lazy = self._take("lazy", bool, False)
        rule.max_chars = self._take("max_chars", int)
        rule.max_tokens = self._take("max_tokens", int)
        rule.has_temperature = self._named.pop("temperature", None) is not None
        if self._named.get("capture") is True:
            self._named["capture"] = rule.name
        name, ending_name = self._take("capture", str), self._take("stop_capture", str)
        if "capture_hidden_body_rule_id" in self._named:
            problem = "it refers to XGrammar's own numbering of rules; pass the Lark grammar itself"
            raise errors.unsupported(self._text, self._opening, problem, "capture_hidden_rule_id")
        stop = self._take("capture_hidden_stop_bytes", int, 0)
        if size := self._take("capture_hidden_suffix_bytes", int, stop):
            ending = ir.repeat(ANY_BYTE, size, size)
            rule.capture = Capture(name, ANY_BYTES, ending, ending_name, hides_ending=bool(stop))
        elif name:
            rule.capture = Capture(name)
        self._finish()

    def macro(self, name: str, rule: Rule, limits: Limits) -> Node:
        node: Node
        if name == "Regex":
            node = nodes.Lexeme(self._regex(limits))
        elif name == "Substring":
            node = nodes.Lexeme(chunk_runs(self._positional(str), limits))
        elif name == "TagDispatch":
            node = nodes.TextDispatch(*self._dispatch(rule, str, self._some_text))
            if not node.branches:
                node = nodes.Lexeme(free_text(node.excludes))
        elif name == "TokenTagDispatch":
            node = nodes.TokenDispatch(*self._dispatch(rule, int, by_id))
        elif self._values:
            node = nodes.Tokens(tuple(map(by_id, self._positional(int))), name == "ExcludeToken")
        else:
            raise self._invalid(f"{name} needs at least one token id")
        self._finish()
        return node

    def _some_text(self, text: str) -> str:
        if not text:
            raise self._invalid("a trigger or an excluded text must not be empty")
        return text

    def _dispatch(
        self, rule: Rule, kind: type, convert: Callable[[Any], Any]
    ) -> tuple[Any, Any, bool]:
        branches = []
        for pair in self._positional(list):
            if list(map(type, pair)) != [kind, Reference]:
                raise self._invalid(f"each tuple must hold {_KINDS[kind]} and a rule's name")
            branches.append((convert(pair[0]), rule.add(pair[1])))
        excluded = self._take("excludes", list, [])
        excludes = (convert(self._checked(each, kind, "each of excludes")) for each in excluded)
        return tuple(branches), tuple(excludes), self._take("loop_after_dispatch", bool, True)

    def _regex(self, limits: Limits) -> ir.Expr:
        patterns, letters = self._positional(str), set(self._take("flags", str, "s"))
        if len(patterns) != 1 or letters - _REGEX_FLAGS.keys():
            raise self._invalid("Regex takes one pattern, and flags from i, s and u")
        try:
            expr = translate_whole(
                patterns[0], "ecma", sum(map(_REGEX_FLAGS.__getitem__, letters)), limits
            )
        except InvalidConstraintError as cause:
            raise self._invalid(f"the pattern has {cause}") from None
        except UnsupportedError as cause:
            raise errors.unsupported(self._text, self._opening, str(cause), cause.feature) from None
        return ir.both([expr, _UNESCAPED_IN_JSON]) if self._take("json_string", bool) else expr
