"""Patterns for the strings that pydantic's types accept, where no standard format is enough."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from grammarx.constraints.json_schema.formats import (
    ALPHABETS,
    EAST_ASIAN_SCRIPTS,
    FORMATS,
    host_label,
)

_NEVER = r"[^\s\S]"
_DECIMAL = r"[0-9]{1,300}(\.[0-9]{1,300})?"
COMPLEX = rf"^(-?{_DECIMAL}([+-]{_DECIMAL}j|j)?)$"
ASCII = r"^[\x00-\x7f]*$"
STRIPPED = r"^([^\s\x85]([^]*[^\s\x85])?)?$"
UNCHANGED_BY = {
    "to_lower": r"^\P{Changes_When_Lowercased}*$",
    "to_upper": r"^\P{Changes_When_Uppercased}*$",
}
DURATION = (
    r"-?P(?=T?\d)(\d{1,5}Y)?(\d{1,5}M)?(\d{1,5}W)?(\d{1,8}D)?"
    r"(T(?=\d)(\d{1,5}H)?(\d{1,6}M)?(\d{1,8}(\.\d{1,6})?S)?)?"
)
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
        "fraction": rf"-?({_DECIMAL}|[0-9]{{1,300}}/[1-9][0-9]{{0,299}})",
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


def encoded(encoding: str, least: int, most: int | None) -> str:
    """From `least` to `most` bytes, in "hex" or "base64"."""
    # The characters for so many bytes, and what ends a text with each remainder.
    group, endings = "[0-9a-fA-F]{2}", [""]
    if encoding != "hex":
        group, endings = "~{4}", ["", "~[AQgw]==", "~~[AEIMQUYcgkosw048]="]
    options = []
    for left, ending in enumerate(endings):
        fewest = -((left - least) // len(endings))
        groups = None if most is None else (most - left) // len(endings)
        if groups is None or groups >= fewest:
            options.append(f"({group}){{{fewest},{'' if groups is None else groups}}}{ending}")
    return f"^({'|'.join(options) or _NEVER})$".replace("~", "[A-Za-z0-9_-]")


_LABEL = r"(?![xX][nN]--)[\w\u00df-\u00f6\u00f8-\u00ff-]+"
_DOMAIN = rf"({_LABEL}\.)*(?!0[xX]|[xX][nN]--)\d*[A-Za-z_-][\w-]*\.?"
"""A last label that looks like a number makes an address. Punycode would have to decode."""
_PORT = r"(:([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?"
SPECIAL_SCHEME = "(file|ftp|https?|wss?):"
URL_UNESCAPED = r"\w.~!$&()*+,:/?#%=;@\[\]-"
"""What stays one character in a URL's path, query and fragment."""
_LONGEST_ESCAPE = len("%F0%9F%90%88")


def url(core: Any) -> str:
    """URLs by the WHATWG's rules."""
    tail = rf"['|^{{}}\u00a1-\u{{10ffff}}{URL_UNESCAPED}]*"
    user = r"[\w.~!$&()*+%-]+"
    login = f"(({user}|({user})?:{user})@)?"
    place = rf"{login}({_DOMAIN}|{_IPV4}|\[{_IPV6}\]){_PORT}"
    if core["type"] == "multi-host-url":
        place = f"{place}(,{place})*"
    schemes = core.get("allowed_schemes")
    scheme = "[a-z][a-z0-9+.-]*"
    if schemes is not None:
        scheme = f"({'|'.join(name.replace('+', '[+]').replace('.', '[.]') for name in schemes)})"
    starts = [f"(?!file:){scheme}://{place}([/?#]{tail})?"]
    if core["type"] == "url":  # Other schemes take any name as a host.
        starts.append(rf"(?!{SPECIAL_SCHEME}){scheme}://{login}[\w.-]+{_PORT}([/?#]{tail})?")
    if not core.get("host_required"):
        starts.append(rf"((?=file:)|(?!{SPECIAL_SCHEME})){scheme}:///{tail}")
        takes_defaults = any(name.startswith("default_") for name in core)
        if core["type"] == "url" and not takes_defaults:
            starts.append(rf"(?!{SPECIAL_SCHEME}){scheme}:/?[\w+?]{tail}")
    return "|".join(starts)


def url_within(room: int, urls: str) -> str:
    """A URL's length is counted after escaping, so only a short one may need that."""
    return f"(?=[{URL_UNESCAPED}]*$|[^]{{0,{room // _LONGEST_ESCAPE}}}$)({urls})"


# Common scripts, in letters that Unicode normalisation leaves as they are.
_IN_MAILBOX = "A-Za-z0-9!#$%&'*+/=?^_`{|}~À-ÖØ-öø-žΑ-ΡΣ-Ωά-ώЀ-џぁ-ゖァ-ヺ一-龥가-힣-"
_MAILBOX = rf"[{_IN_MAILBOX}]+(\.[{_IN_MAILBOX}]+)*"
# An address has at most 254 bytes, in UTF-8 and in Punycode. So the mailbox gets 64, each of four
# labels 41, and the ending 18. One bound on the whole would make masks far slower.
_MAILBOX_SIZE = "([!-?A-~]{1,64}|[^@]{1,21})@[^]*"
_MAIL_LABELS = [
    host_label("A-Za-z0-9", 41),
    *(host_label(script, 16) for script in ALPHABETS),
    *(f"[{script}]{{1,8}}" for script in EAST_ASIAN_SCRIPTS),
]
_ADDRESS = rf"{_MAILBOX}@(({'|'.join(_MAIL_LABELS)})\.){{1,4}}[A-Za-z]{{2,18}}"
_NOT_RESERVED = r"(?![^]*\.(?i:arpa|invalid|local|localhost|onion|test)>?$)[^]*"


def emails(with_name: bool) -> list[str]:
    """Patterns that together give addresses that `email_validator` takes, or also `Ann <...>`."""
    if not with_name:
        return [_ADDRESS, _MAILBOX_SIZE, _NOT_RESERVED]
    word = f"[{_IN_MAILBOX}]+"  # Older pydantic takes a dot only inside quotes.
    name = f'{word}( {word})*|"[ ,.{_IN_MAILBOX}]+"'
    size = f"([^<@]{{1,1000}}<)?{_MAILBOX_SIZE}"
    return [f"{_ADDRESS}|({name}) <{_ADDRESS}>", size, _NOT_RESERVED]


def moment(format: str, zone: str | int | None, is_strict: bool) -> str:
    """A "time" or "date-time" whose zone is optional, "naive", "aware" or so many seconds."""
    offset = "" if zone == "naive" else r"([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)" + "?" * (zone is None)
    if isinstance(zone, int):
        hours, minutes = divmod(abs(zone) // 60, 60)
        offset = f"([{'-' if zone < 0 else '+'}]{hours:02}:{minutes:02}{'' if zone else '|Z'})"
    clock = rf"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?{offset}"
    if format == "time":
        return clock
    may_be_midnight = zone in (None, "naive") and not is_strict
    return f"{FORMATS['date'].source}([Tt ]{clock})" + "?" * may_be_midnight


_UNITS = {"Y": 999, "D": 364, "H": 23, "M": 59, "S": 59}
"""The largest of each. Pydantic writes a duration in these units, and a year is 365 days."""


def duration_bound(comparison: str, bound: timedelta) -> str:
    """The durations beyond a bound, as pydantic writes them: a sign, and a size."""
    zero = timedelta(0)
    mirrored = comparison.translate(str.maketrans("gl", "lg"))
    # Sizes are never below zero, so such a bound admits all of them or none.
    positive, negative = (
        _sizes(side, size) if size >= zero else _sizes("ge" if side[0] == "g" else "lt", zero)
        for side, size in ((comparison, bound), (mirrored, -bound))
    )
    # Pydantic takes "-P0D" to be less than zero, though it reads it as zero.
    return f"({positive})|-(?=.*[1-9])({negative})"


def _sizes(comparison: str, bound: timedelta) -> str:
    """Sizes compare unit by unit."""
    minutes, seconds = divmod(bound.seconds, 60)
    amounts = [*divmod(bound.days, 365), *divmod(minutes, 60), seconds]
    same = [range(amount, amount + 1) for amount in amounts]
    every = [range(largest + 1) for largest in _UNITS.values()]
    options = [_duration(same, _fraction(comparison, bound.microseconds))]
    for index, amount in enumerate(amounts):
        if beyond := every[index][amount + 1 :] if comparison[0] == "g" else every[index][:amount]:
            options.append(_duration([*same[:index], beyond, *every[index + 1 :]], r"(\.\d+)?"))
    return "|".join(options)


def _duration(amounts: list[range], fraction: str) -> str:
    """A unit is left out where its amount is zero."""
    parts = []
    for numbers, unit in zip(amounts, _UNITS, strict=True):
        after = fraction if unit == "S" else ""
        may_be_zero = 0 in numbers and re.fullmatch(after, "") is not None
        parts.append(f"(({'|'.join(map(str, numbers))})({after}){unit})" + "?" * may_be_zero)
    clock = f"(T{''.join(parts[2:])})" + "?" * all(part.endswith("?") for part in parts[2:])
    return f"P{parts[0]}{parts[1]}{clock}"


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
    """ISO 8601 texts in one time zone sort as their moments do, so compare digit by digit.

    Where the text or the bound has no zone, pydantic compares their clocks.
    """
    if not isinstance(bound, datetime | time):
        return f"^({_differing(comparison, str(bound))}{f'|{bound}' * comparison.endswith('e')})"
    pattern = _clock_beyond(comparison, bound)
    if bound.utcoffset() is None:
        return f"^{pattern}([Zz+-]|$)"
    hours, minutes = re.findall("[+-]..|..", f"{bound:%z}")[:2]
    pattern += f"([{hours[0]}]{hours[1:]}:{minutes})?"
    if isinstance(bound, datetime) or not bound.utcoffset():
        in_utc = bound.astimezone(UTC) if isinstance(bound, datetime) else bound
        pattern += rf"|{_clock_beyond(comparison, in_utc)}(Z|\+00:00)"
    return f"^({pattern})$"


def _clock_beyond(comparison: str, bound: datetime | time) -> str:
    """Up to where the zone starts."""
    text = bound.replace(microsecond=0, tzinfo=None).isoformat()
    differing = rf"(?=({_differing(comparison, text)})).{{{len(text)}}}(\.\d+)?"
    return f"({differing}|{text}({_fraction(comparison, bound.microsecond)}))"


def _differing(comparison: str, text: str) -> str:
    """The starts of texts that first differ from this one by a digit that is beyond its own."""
    starts = []
    for index, digit in enumerate(text):
        if digit.isdigit():
            below, _, above = "0123456789".partition(digit)
            if others := above if comparison.startswith("g") else below:
                starts.append(f"{text[:index]}[{others}]")
    return "|".join(starts) or _NEVER


def _fraction(comparison: str, microseconds: int) -> str:
    """What may follow the bound's own whole second."""
    digits = f"{microseconds:06}"
    significant = digits.rstrip("0")
    options = [rf"\.({_differing(comparison, digits)})\d*"]
    if comparison.startswith("l") and microseconds:
        options += ["", *(rf"\.{significant[:size]}" for size in range(1, len(significant)))]
    if comparison.endswith("e"):
        options.append(rf"\.{significant}0*" if microseconds else r"(\.0+)?")
    return "|".join(options)
