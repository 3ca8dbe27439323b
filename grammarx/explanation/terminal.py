"""An explanation for a terminal. All text goes in as `Text`, which rich never reads as markup."""

from __future__ import annotations

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from grammarx.decoding.task import Result
from grammarx.display import visible
from grammarx.explanation.steps import Step
from grammarx.explanation.wording import flags, notable, percent, shade, summary, tail, verdict


def render(lead: str, steps: tuple[Step, ...], result: Result) -> Group:
    output = Text.assemble(visible(lead), *((visible(step.text), _style(step)) for step in steps))
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    table.add_column("step", justify="right")
    table.add_column("token", overflow="fold", max_width=20)
    for heading in ("chance", "allowed", "removed"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("what happened", overflow="fold")
    for number, step in enumerate(steps, 1):
        table.add_row(
            str(number),
            Text(repr(step.token), _style(step)),
            percent(step.probability),
            f"{step.allowed:,}",
            percent(step.removed),
            Text("\n").join(_notes(step)),
        )
    return Group(output, Text(), table, Text(), _fields(result), Text(), Text(summary(steps)))


def _fields(result: Result) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    table.add_column("field", overflow="fold")
    table.add_column("text", overflow="fold")
    table.add_column("log-probability", justify="right")
    table.add_column("decided by")
    for pointer, field in result.fields.items():
        name, text = visible(pointer) or "(whole)", tail(result.text[slice(*field.span)])
        table.add_row(Text(name), Text(text), f"{field.logprob:.1f}", verdict(field))
    return table


def _style(step: Step) -> str:
    return f"#000000 on {shade(step)}"


def _notes(step: Step) -> list[Text]:
    marks = [(f"{flag}; ", "bold") for flag in flags(step)]
    expectation = f"expected {step.expected}"
    notes = [Text.assemble(*marks, expectation)]
    if step.replaces:
        notes.append(Text(f"stepped back from {step.replaces!r}", "magenta"))
    for rejected in notable(step):
        reason = "" if rejected.reason == expectation else f": {rejected.reason}"
        notes.append(Text(f"not {rejected.token!r} {percent(rejected.probability)}{reason}", "dim"))
    for bank, beams in step.banks.items():
        for beam in beams:
            notes.append(Text(f"bank {bank}: {tail(beam.text)} {beam.logprob:.1f}", "cyan"))
    return notes
