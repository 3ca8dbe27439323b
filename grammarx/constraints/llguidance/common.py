"""The terminals that `%import common` offers: Lark's, as regular languages in Rust's syntax."""

_INT = "[0-9]+"
_EXPONENT = f"[eE][+-]?{_INT}"
_DECIMAL = rf"(?:{_INT}\.[0-9]*|\.{_INT})"
_FLOAT = f"(?:{_INT}{_EXPONENT}|{_DECIMAL}(?:{_EXPONENT})?)"
_NUMBERS = {"INT": _INT, "FLOAT": _FLOAT, "NUMBER": f"(?:{_INT}|{_FLOAT})"}

COMMON = {
    **_NUMBERS,
    **{f"SIGNED_{name}": f"[+-]?{pattern}" for name, pattern in _NUMBERS.items()},
    "DECIMAL": _DECIMAL,
    "_EXP": _EXPONENT,
    "DIGIT": "[[:digit:]]",
    "HEXDIGIT": "[[:xdigit:]]",
    "LCASE_LETTER": "[[:lower:]]",
    "UCASE_LETTER": "[[:upper:]]",
    "LETTER": "[[:alpha:]]",
    "WORD": "[[:alpha:]]+",
    "CNAME": "[[:alpha:]_][[:word:]]*",
    "ESCAPED_STRING": r'"(?:\\.|[^"\\])*"',
    "WS": r"[ \t\n\f\r]+",
    "WS_INLINE": "[[:blank:]]+",
    "CR": r"\r",
    "LF": r"\n",
    "NEWLINE": r"(?:\r?\n)+",
    "SH_COMMENT": "#.*",
    "CPP_COMMENT": "//.*",
    "SQL_COMMENT": "--.*",
    "C_COMMENT": r"/\*(?:[^*]|\*+[^*/])*\*+/",
}
