"""Tools of every kind, shared by the tests of formats, parsing and storage."""

import datetime
import enum
from typing import Literal

from pydantic import BaseModel, Field


class Unit(enum.Enum):
    CELSIUS = "c"
    FAHRENHEIT = "f"


def weather(city: str, unit: Unit = Unit.CELSIUS, days: int = 1) -> str:
    """Forecast the weather.

    Args:
        city: Where, as a name
            in English.
        days (int): How far ahead.
    """
    return f"{city}: 20 {unit.value} for {days} days"


class Meeting(BaseModel):
    """Book a meeting."""

    day: datetime.date
    room: Literal["red", "blue"]
    seats: int = Field(ge=1, le=9)


SEARCH_SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string"}, "limit": {"type": "integer", "minimum": 1}},
    "required": ["query"],
}
OPENAI = {"type": "function", "function": {"name": "search", "parameters": SEARCH_SCHEMA}}
MCP = {"name": "search.all", "description": "Search everywhere.", "inputSchema": SEARCH_SCHEMA}
NO_ARGUMENTS = {"type": "function", "name": "now"}

NOTE_PATTERN = r"[a}\]; \n]{0,6}"
SUM_GRAMMAR = 'start: INT ("+" INT)*\n%import common.INT'
REGEX = {
    "type": "custom",
    "name": "note",
    "format": {"type": "grammar", "syntax": "regex", "definition": NOTE_PATTERN},
}
GRAMMAR = {
    "type": "custom",
    "custom": {
        "name": "add",
        "format": {"type": "grammar", "grammar": {"syntax": "lark", "definition": SUM_GRAMMAR}},
    },
}

ALL = [weather, Meeting, OPENAI, MCP, NO_ARGUMENTS, REGEX, GRAMMAR]
