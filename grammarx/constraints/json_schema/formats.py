"""The formats of draft 2020-12, as patterns that follow their RFCs' grammars.

Where a format is not regular, or common parsers refuse part of it, it has two patterns: the strings
that are surely valid, which we generate, and those that may be, which a negation must leave out.
"""

from __future__ import annotations

from dataclasses import dataclass

from grammarx.constraints.json_schema.patterns import Pattern
from grammarx.constraints.json_schema.text import JSON, Spelling
from grammarx.engine import ir


@dataclass(frozen=True)
class Format:
    source: str
    wider: str | None = None
    size: str | None = None
    """A further pattern, which bounds a length."""
    plainly_spelled: bool = True

    def body(self, canonical: bool, sure: bool, spelling: Spelling = JSON) -> ir.Expr:
        if self.wider and not sure:
            return Pattern(f"^(?:{self.wider})$").body(canonical, True, spelling)
        body = Pattern(f"^(?:{self.source})$").body(canonical, True, spelling)
        if self.size is None:
            return body
        return ir.both([body, Pattern(self.size).body(canonical, True, spelling)])


_HEX = "[0-9A-Fa-f]"
_ANYTHING = "[^]*"

_NONZERO_BY_4 = "(?:0[48]|[2468][048]|[13579][26])"
_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_MONTH_DAY = (
    r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
    r"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
_DATE = rf"(?:{_YEAR}-{_MONTH_DAY}|(?:\d\d{_NONZERO_BY_4}|{_NONZERO_BY_4}00)-02-29)"
_WIDER_DATE = f"(?:{_DATE}|0000-(?:{_MONTH_DAY}|02-29))"
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_CLOCK}:[0-5]\d(?:\.\d+)?(?:[Zz]|[+-]{_CLOCK})"
_WIDER_TIME = _TIME.replace(r":[0-5]\d(?:\.", r":(?:[0-5]\d|60)(?:\.")

_HOURS = r"T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)"
_DURATION = rf"P(?:(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)(?:{_HOURS})?|{_HOURS}|\d+W)"

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"


def _ipv6() -> str:
    last_two = f"(?:{_GROUP}:{_GROUP}|{_IPV4})"
    tails = [*(f"(?:{_GROUP}:){{{count}}}{last_two}" for count in range(5, -1, -1)), _GROUP, ""]
    heads = ["", *(f"(?:{_GROUP}(?::{_GROUP}){{0,{count}}})?" for count in range(7))]
    shortened = "|".join(f"{head}::{tail}" for head, tail in zip(heads, tails, strict=True))
    return f"(?:(?:{_GROUP}:){{6}}{last_two}|{shortened})"


_IPV6 = _ipv6()


def host_label(letters: str, longest: int) -> str:
    """It has no `--` in third and fourth place, as Punycode has."""
    letter, inner = f"[{letters}]", f"[{letters}-]"
    tail = f"{inner}{{0,{longest - 5}}}{letter}"
    return f"{letter}(?:{inner}{{0,2}}{letter}|{inner}(?:{letter}{inner}|-{letter}){tail})?"


_LETTER = "[A-Za-z0-9]"
_LABEL = host_label("A-Za-z0-9", 63)
_HOSTNAME = rf"{_LABEL}(?:\.{_LABEL})*"
_ANY_LABEL = f"{_LETTER}(?:[A-Za-z0-9-]{{0,61}}{_LETTER})?"

ALPHABETS = ["a-z0-9ß-öø-ÿ", "ά-ώ", "а-џ"]
EAST_ASIAN_SCRIPTS = ["ぁ-ゖァ-ヺ一-龥", "가-힣"]
# Short labels in one script each, so that Punycode keeps them under 64 bytes.
_SCRIPTS = ALPHABETS + EAST_ASIAN_SCRIPTS
_IDN_LABEL = "(?:" + "|".join(f"[{script}]{{1,14}}" for script in _SCRIPTS) + ")"
_IDN_HOSTNAME = rf"(?:{_HOSTNAME}|{_IDN_LABEL}(?:\.{_IDN_LABEL}){{0,2}}(?:\.[a-z]{{2,24}})?)"

_WIDE = r"\u00a0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef" + "".join(
    rf"\u{{{plane:x}0000}}-\u{{{plane:x}fffd}}" for plane in range(1, 14)
)
_WIDE += r"\u{e1000}-\u{efffd}"
# RFC 3987, section 4.1, bars the marks and embeddings that change the direction of text.
_IN_IRI = _WIDE.replace(r"-\ud7ff", r"-\u200d\u2010-\u2029\u202f-\ud7ff")
_PRIVATE = r"\ue000-\uf8ff\u{f0000}-\u{ffffd}\u{100000}-\u{10fffd}"
_PERCENT = f"%{_HEX}{_HEX}"


_HOST_SIZE = "^[^]{0,253}$"
_DOMAIN_SIZE = "^[^]*@[^@]{1,255}$"


def _email(extra: str, domain: str) -> str:
    atom = f"[A-Za-z0-9!#$%&'*+/=?^_`{{|}}~{extra}-]+"
    quoted = rf'"(?:[ !#-\[\]-~{extra}]|\\[ -~])*"'
    return rf"(?:{atom}(?:\.{atom})*|{quoted})@(?:{domain}|\[(?:{_IPV4}|IPv6:{_IPV6})\])"


def _uri(extra: str, private: str, relative: bool) -> str:
    plain = f"A-Za-z0-9._~!$&'()*+,;={extra}\\-"

    def one(more: str) -> str:
        return f"(?:[{plain}{more}]|{_PERCENT})"

    future = rf"[vV]{_HEX}+\.[A-Za-z0-9._~!$&'()*+,;=:\-]+"
    authority = rf"(?:{one(':')}*@)?(?:\[(?:{_IPV6}|{future})\]|{one('')}*)(?::\d*)?"
    path = f"{one(':@/')}*"
    rooted = f"//{authority}(?:/{path})?|/(?:{one(':@')}{path})?"
    start = f"[A-Za-z][A-Za-z0-9+.-]*:(?:{rooted}|{one(':@')}{path})?"
    if relative:
        start = f"(?:{start}|{rooted}|{one('@')}+(?:/{path})?)?"
    return rf"{start}(?:\?{one(':@/?' + private)}*)?(?:#{one(':@/?')}*)?"


_VARIABLE = rf"(?:\w|{_PERCENT})(?:\.?(?:\w|{_PERCENT}))*(?::[1-9]\d{{0,3}}|\*)?"
_TEMPLATE = (
    rf"(?:[!#$&(-;=?-\[\]_a-z~{_WIDE}{_PRIVATE}]|{_PERCENT}"
    rf"|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
)
_POINTER = "(?:/(?:[^~/]|~[01])*)*"


def _regex() -> str:
    """Patterns with groups two deep at most, in the syntax that ECMA-262 and `re` share."""
    escape = r"\\[dDwWsStnrfv^$\\.*+?()[\]{}|/]"
    ranges = "a-[b-z]|A-[B-Z]|[01]-[1-9]"
    members = rf"\[\^?(?:[^\\\]\[^&~|-]|{escape}|{ranges})+-?\]"
    count = r"(?:[*+?]|\{\d{1,3},?\}|\{[01],[1-9]\d{0,2}\}|\{\d,[1-9]\d\})\??"
    atom = simple = rf"[^^$\\.*+?()[\]{{}}|]|\.|{escape}|{members}"
    for _ in range(3):
        body = rf"(?:(?:{atom})(?:{count})?|[|^$]|\\b)*"
        atom = rf"{simple}|\((?:\?:)?{body}\)"
    return body


FORMATS = {
    "date": Format(_DATE, _WIDER_DATE),
    "time": Format(_TIME, _WIDER_TIME),
    "date-time": Format(f"{_DATE}[Tt]{_TIME}", f"{_WIDER_DATE}[Tt]{_WIDER_TIME}"),
    "duration": Format(_DURATION),
    "email": Format(_email("", rf"{_ANY_LABEL}(?:\.{_ANY_LABEL})*"), "[^]*@[^]*", _DOMAIN_SIZE),
    "idn-email": Format(
        _email(_WIDE, _IDN_HOSTNAME), "[^]*@[^]*", _DOMAIN_SIZE, plainly_spelled=False
    ),
    "hostname": Format(_HOSTNAME, rf"{_ANY_LABEL}(?:\.{_ANY_LABEL})*\.?", _HOST_SIZE),
    "idn-hostname": Format(_IDN_HOSTNAME, _ANYTHING, _HOST_SIZE, plainly_spelled=False),
    "ipv4": Format(_IPV4),
    "ipv6": Format(_IPV6),
    "uri": Format(_uri("", "", relative=False)),
    "uri-reference": Format(_uri("", "", relative=True)),
    "iri": Format(_uri(_IN_IRI, _PRIVATE, relative=False), plainly_spelled=False),
    "iri-reference": Format(_uri(_IN_IRI, _PRIVATE, relative=True), plainly_spelled=False),
    "uuid": Format(f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"),
    "uri-template": Format(_TEMPLATE, _ANYTHING, plainly_spelled=False),
    "json-pointer": Format(_POINTER, plainly_spelled=False),
    "relative-json-pointer": Format(
        rf"(?:0|[1-9]+0?)(?:#|{_POINTER})", r"\d[^]*", plainly_spelled=False
    ),
    "regex": Format(_regex(), _ANYTHING, plainly_spelled=False),
}
