"""Patterns for the strings that pydantic's types accept, where no standard format is enough."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from grammarx.constraints.json_schema.formats import FORMATS

FIXED_POINT = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
COMPLEX = r"^(-?[0-9]+(\.[0-9]+)?([+-][0-9]+(\.[0-9]+)?j|j)?)$"
ASCII = r"^[\x00-\x7f]*$"
HEX = "^([0-9a-fA-F]{2})*$"
STRIPPED = r"^([^\s\x85]([^]*[^\s\x85])?)?$"
NAIVE_DATETIME = rf"^{FORMATS['date'].source}T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?$"
DURATION = r"^P(\d{1,5}[YMWD])*(T(\d{1,5}H)?(\d{1,6}M)?(\d{1,8}S)?)?$"
"""Few enough digits that the sum stays inside what pydantic can hold."""

_IPV4, _IPV6 = FORMATS["ipv4"].source, FORMATS["ipv6"].source
_IPV4_INTERFACE = rf"{_IPV4}(/(3[0-2]|[12]?\d))?"
_IPV6_INTERFACE = rf"{_IPV6}(/(12[0-8]|1[01]\d|[1-9]?\d))?"


def _ipv4_network(prefix: int) -> str:
    whole, bits = divmod(prefix, 8)
    partial = "|".join(map(str, range(0, 256, 256 >> bits)))
    octets = [r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"] * whole + [f"({partial})", "0", "0", "0"]
    return r"\.".join(octets[:4]) + f"/{prefix}"


_IPV4_NETWORK = "|".join(map(_ipv4_network, range(33)))
_IPV6_NETWORK = f"::/0|{_IPV6}/128|" + "|".join(
    f"([0-9a-fA-F]{{1,4}}:){{1,{groups}}}:/{16 * groups}" for groups in range(1, 8)
)
_BASE64 = "(x{4})*(x[AQgw]==|xx[AEIMQUYcgkosw048]=)?"

OWN_FORMATS = {
    name: f"^({source})$"
    for name, source in {
        "base64": _BASE64.replace("x", "[A-Za-z0-9+/]"),
        "base64url": _BASE64.replace("x", "[A-Za-z0-9_-]"),
        "fraction": r"-?[0-9]+(\.[0-9]+|/[1-9][0-9]*)?",
        "ipv4interface": _IPV4_INTERFACE,
        "ipv4network": _IPV4_NETWORK,
        "ipv6interface": _IPV6_INTERFACE,
        "ipv6network": _IPV6_NETWORK,
        "ipvanyaddress": f"{_IPV4}|{_IPV6}",
        "ipvanyinterface": f"{_IPV4_INTERFACE}|{_IPV6_INTERFACE}",
        "ipvanynetwork": f"{_IPV4_NETWORK}|{_IPV6_NETWORK}",
    }.items()
}
"""Formats that only pydantic knows, and that would otherwise be mere annotations."""


_DISPUTED = {
    r"\\[sS]": r"\x85\ufeff",
    r"\\D|\[\^[^]]*\\d": r"\p{Nd}",
    r"\\[WbB]|\[\^[^]]*\\w": r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\u200c\u200d",
}


def undisputed(pattern: str) -> list[str]:
    """Leave out characters that ECMA-262's classes may admit here, and pydantic's would not."""
    disputed = "".join(chars for use, chars in _DISPUTED.items() if re.search(use, pattern))
    return [rf"^([\x00-\x7f]|[^{disputed}])*$"] if disputed else []


def url(schemes: list[str] | None) -> str:
    """The start of a URI that is also a URL by the WHATWG's stricter rules on hosts and ports."""
    host = rf"(([a-zA-Z0-9]+(-[a-zA-Z0-9]+)*\.)*[a-zA-Z]+|{_IPV4})"
    port = r"(:([1-5]?\d{1,4}|6[0-4]\d{3}))?"
    rest = rf"://([\w.~-]+(:[\w.~-]+)?@)?{host}{port}([/?#]|$)"
    if schemes is None:
        name = "[a-z][a-z0-9+.-]*"
        return f"^(file:///|(?!file:){name}{rest}|(?!(file|ftp|https?|wss?):){name}:[^/])"
    hosted = "|".join(scheme.replace("+", r"\+") for scheme in schemes if scheme != "file")
    starts = ["file:///"] * ("file" in schemes) + [f"({hosted}){rest}"] * bool(hosted)
    return f"^({'|'.join(starts)})"


def moment_bounds(schema: Any) -> list[str]:
    """Patterns that keep a date, time or datetime within the bounds of its core schema."""
    bounds = [(name, schema[name]) for name in ("gt", "ge", "lt", "le") if name in schema]
    if when := schema.get("now_op"):
        today = date.today()
        if schema["type"] == "datetime":
            # A day's margin on each side holds in every time zone.
            today += timedelta(days=1 if when == "future" else -1)
        bounds.append(("gt" if when == "future" else "lt", today))
    return [_beyond(name, bound) for name, bound in bounds if isinstance(bound, date | time)]


def _beyond(comparison: str, bound: date | time) -> str:
    """ISO 8601 texts in one time zone sort as their moments do, so compare digit by digit."""
    if isinstance(bound, datetime) and bound.tzinfo:
        bound = bound.astimezone(UTC)
    text, zone, is_whole = bound.isoformat(), "", True
    if isinstance(bound, datetime | time):
        is_whole = not bound.microsecond
        text = bound.replace(microsecond=0, tzinfo=None).isoformat()
        if offset := bound.replace(microsecond=0).isoformat().removeprefix(text):
            zone = r".*(Z|\+00:00)$" if offset == "+00:00" else f".*[{offset[0]}]{offset[1:]}$"
    starts = []
    for index, digit in enumerate(text):
        if digit.isdigit():
            below, _, above = "0123456789".partition(digit)
            if others := above if comparison.startswith("g") else below:
                starts.append(f"{text[:index]}[{others}]")
    if comparison == "le" or (comparison == "ge" and is_whole):
        starts.append(text + r"(?!\.)" * (comparison == "le"))
    return f"^({'|'.join(starts) or '[]'}){zone}"
