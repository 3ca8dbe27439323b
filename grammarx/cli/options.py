"""The options that commands share, and the constraint and model that they describe."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import grammarx as gx
from grammarx.cli.output import report
from grammarx.cli.schemas import read_schema
from grammarx.defaults import DEFAULT_MAX_NEW_TOKENS, DEFAULT_MODEL
from grammarx.errors import InvalidInputError

if TYPE_CHECKING:
    from grammarx.decoding.model import Model


def option(flag: str, metavar: str | None, text: str, **checks: Any) -> Any:
    return Option(flag, metavar=metavar, help=text, **checks)


ModelName = Annotated[
    str, option("--model", "NAME", "A model on the Hugging Face Hub, or its folder.")
]
SystemOption = Annotated[str | None, option("--system", "TEXT", "A system message.")]
SeedOption = Annotated[int | None, option("--seed", "N", "Make sampling repeatable.", min=0)]


@dataclass(frozen=True)
class Shared:
    """The options of every command that generates."""

    model: ModelName = DEFAULT_MODEL
    system: SystemOption = None
    regex: Annotated[
        str | None, option("--regex", "PATTERN", "Match this Python regular expression.")
    ] = None
    grammar: Annotated[
        str | None,
        option("--grammar", "FILE_OR_NAME", "Follow this grammar file or bundled grammar."),
    ] = None
    schema: Annotated[
        str | None,
        option("--schema", "SCHEMA", "Write JSON that fits this file, JSON text or module:Class."),
    ] = None
    whitespace: Annotated[
        str | None,
        option("--whitespace", "STYLE", "JSON's spacing: compact, spaced, flexible or an indent."),
    ] = None
    any_order: Annotated[bool, option("--any-order", None, "Let keys come in any order.")] = False
    extra_keys: Annotated[
        bool | None,
        option("--extra-keys/--no-extra-keys", None, "Allow keys that the schema does not name."),
    ] = None
    choice: Annotated[
        list[str] | None, option("--choice", "TEXT", "Be one of these. Repeat it for each.")
    ] = None
    phrase: Annotated[
        list[str] | None, option("--phrase", "WORDS", "Contain this. May be repeated.")
    ] = None
    avoid: Annotated[
        list[str] | None, option("--avoid", "WORDS", "Never contain this. May be repeated.")
    ] = None
    phrase_file: Annotated[
        list[Path] | None, option("--phrase-file", "FILE", "A --phrase on each line.")
    ] = None
    avoid_file: Annotated[
        list[Path] | None, option("--avoid-file", "FILE", "An --avoid on each line.")
    ] = None
    max_new_tokens: Annotated[
        int, option("--max-new-tokens", "N", "Finish within this many tokens.", min=1)
    ] = DEFAULT_MAX_NEW_TOKENS
    max_time: Annotated[
        float | None, option("--max-time", "SECONDS", "Close the output after this long.", min=0)
    ] = None
    think: Annotated[
        int, option("--think", "N", "Reason freely first, for up to this many tokens.", min=0)
    ] = 0
    describe: Annotated[
        bool, option("--describe/--no-describe", None, "Tell the model what is wanted.")
    ] = True
    repair: Annotated[
        bool, option("--repair/--no-repair", None, "Step back where the model was overruled.")
    ] = True
    max_retries: Annotated[
        int, option("--max-retries", "N", "Ask again if the class's validator refuses.", min=0)
    ] = 0
    beams: Annotated[int, option("--beams", "N", "Search with this many beams.", min=1)] = 1
    temperature: Annotated[
        float, option("--temperature", "T", "Sample; 0 takes the best token.", min=0)
    ] = 0.0
    top_p: Annotated[
        float, option("--top-p", "P", "Sample from this share of the probability.", min=0, max=1)
    ] = 1.0
    particles: Annotated[
        int, option("--particles", "N", "Draw one of this many weighted samples.", min=1)
    ] = 1
    seed: SeedOption = None

    def shape(self) -> gx.Constraint | None:
        """The constraint that one of --regex, --grammar, --schema and --choice gives."""
        names = ("regex", "grammar", "schema", "choice")
        refuse_together([f"--{name}" for name in names if getattr(self, name) not in (None, [])])
        if self.regex is not None:
            return gx.Regex(self.regex)
        if self.grammar is not None:
            return gx.load(self.grammar)
        if self.schema is not None:
            return gx.JsonSchema(read_schema(self.schema), **self.schema_options())
        return gx.Choice(self.choice) if self.choice else None

    def schema_options(self) -> dict[str, Any]:
        """Those of `JsonSchema`'s options that were given."""
        style = self.whitespace
        given = {
            "whitespace": int(style) if style and style.isdecimal() else style,
            "any_order": self.any_order or None,
            "extra_keys": self.extra_keys,
        }
        return {name: value for name, value in given.items() if value is not None}

    def words(self) -> list[gx.Constraint]:
        """What the output must and must not contain."""
        listed = [
            words for path in self.phrase_file or () for words in gx.Phrase(path).alternatives
        ]
        parts: list[gx.Constraint] = [*map(gx.Phrase, [*(self.phrase or ()), *listed])]
        if self.avoid or self.avoid_file:
            parts.append(gx.Avoid(*self.avoid or (), *self.avoid_file or ()))
        return parts

    def constraint(self) -> gx.Constraint | None:
        if self.schema is None and (given := self.schema_options()):
            raise InvalidInputError(f"--{next(iter(given)).replace('_', '-')} needs a --schema")
        return checked(all_of(self.shape(), *self.words()))

    def generation(self) -> dict[str, Any]:
        """The options of `Model.generate`, other than the constraint and the budget."""
        names = ["system", "max_time", "think", "describe", "repair", "max_retries"]
        names += ["temperature", "top_p", "particles", "seed"]
        return {"num_beams": self.beams} | {name: getattr(self, name) for name in names}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each parameter that is a dataclass, in place of that parameter."""

    def parameters(function: Any) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(function, eval_str=True).parameters

    own = parameters(command)
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }

    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in parameters(group)})
        command(**given)

    flat: list[inspect.Parameter] = []
    for name, parameter in own.items():
        flat += parameters(groups[name]).values() if name in groups else [parameter]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__dict__["__signature__"] = inspect.Signature(
        [p.replace(kind=p.KEYWORD_ONLY) for p in flat]
    )
    return run


def refuse_together(given: list[str]) -> None:
    """`given` names those that are present, of some options that exclude each other."""
    if len(given) > 1:
        raise InvalidInputError(f"{' and '.join(given)} cannot be combined; give one of them")


def all_of(*parts: gx.Constraint | None) -> gx.Constraint | None:
    present = [part for part in parts if part is not None]
    return reduce(operator.and_, present) if present else None


def checked(constraint: gx.Constraint | None) -> gx.Constraint | None:
    """Most faults need no model to be found, and should not wait for one to download."""
    if constraint is not None:
        gx.compile(constraint, gx.Vocabulary([*(bytes([b]) for b in range(256)), None], [256]))
    return constraint


def load_model(name: str) -> Model:
    report(f"Loading {name}")
    return gx.Model(name)
