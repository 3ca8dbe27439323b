"""XGrammar's styles of arguments, and a schema written in one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.json_schema.style import ArgumentStyle
from grammarx.constraints.json_schema.styled import lower_styled
from grammarx.constraints.rules.lexemes import BLANKS_IN_GENERATION
from grammarx.constraints.structural_tag.fields import errors_at
from grammarx.engine import ir

_PADDED = ("$space$raw$space",)
_BARE = ("$raw",)


def _deepseek(tag: str) -> ArgumentStyle:
    return ArgumentStyle(
        entry=f'<{tag} name="$key" string="$type">$value</{tag}>',
        types=("true", *["false"] * 6),
        strings=_BARE,
    )


_DSML = "\uff5cDSML\uff5c"
_MINIMAX = "]<]minimax[>["

STYLES = {
    "json": ArgumentStyle(),
    "qwen_xml": ArgumentStyle(entry="<parameter=$key>$value</parameter>", strings=_PADDED),
    "minimax_xml": ArgumentStyle(
        entry='<parameter name="$key">$value</parameter>', strings=_PADDED
    ),
    "glm_xml": ArgumentStyle(
        entry="<arg_key>$key</arg_key>$space<arg_value>$value</arg_value>", strings=_PADDED
    ),
    "deepseek_xml": _deepseek(f"{_DSML}parameter"),
    "deepseek_v4_1_xml": _deepseek(f"{_DSML} parameter"),
    "kimi_k3_xml": ArgumentStyle(
        entry='<|open|>argument key="$key" type="$type"<|sep|>$value<|close|>argument<|sep|>',
        types=("string", "number", "number", "boolean", "null", "array", "object"),
        strings=_PADDED,
    ),
    "cohere_xml": ArgumentStyle(
        entry='<cofl:value name="$key" type="$type">$value</cofl:value>',
        item='<cofl:value type="$type">$value</cofl:value>',
        types=("raw", "json", "json", "json", "json", "list", "dict"),
        strings=_PADDED,
    ),
    "minimax_m3_xml": ArgumentStyle(
        entry=f"{_MINIMAX}<$key>$value{_MINIMAX}</$key>",
        item=f"{_MINIMAX}<item>$value{_MINIMAX}</item>",
        strings=_BARE,
        stops=(_MINIMAX,),
    ),
    "gemma": ArgumentStyle(quotes=('<|"|>$raw<|"|>',), key="$raw"),
}


@dataclass(frozen=True)
class StyledSchema:
    schema: JsonSchema
    style: ArgumentStyle
    pointer: str = field(compare=False)

    @classmethod
    def spaced(
        cls,
        schema: JsonSchema,
        style: ArgumentStyle,
        pointer: str,
        max_whitespace: int | None,
        for_generation: bool,
    ) -> StyledSchema:
        """Whitespace with no bound of its own gets one only `for_generation`."""
        if max_whitespace is None and for_generation:
            spacing = replace(style, padding=BLANKS_IN_GENERATION, whitespace="flexible")
        else:
            spacing = replace(style, padding=max_whitespace, whitespace="padding")
        return cls(schema, spacing, pointer)

    def _lower(self, target: ir.Target) -> int:
        with errors_at(self.pointer):
            return lower_styled(self.schema, self.style, target)
