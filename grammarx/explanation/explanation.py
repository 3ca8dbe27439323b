"""The result of `explain`."""

from __future__ import annotations

import io
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from rich.console import Console, RenderableType

from grammarx.decoding.task import Result
from grammarx.display import visible
from grammarx.explanation import terminal, wording
from grammarx.explanation.steps import Step


@dataclass(frozen=True, repr=False)
class Explanation:
    """A generated output, and what the constraint did at each of its steps."""

    prompt: str
    result: Result
    steps: tuple[Step, ...]
    lead: str = ""
    """Output from before the first step, which token healing chose with the prompt's last token."""

    def to_html(self) -> str:
        """One self-contained page, with no script."""
        pages = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        pages.filters.update(
            flags=wording.flags,
            notable=wording.notable,
            percent=wording.percent,
            printable=visible,
            quoted=repr,
            shade=wording.shade,
            summary=wording.summary,
            tail=wording.tail,
            verdict=wording.verdict,
        )
        template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        return pages.from_string(template).render(vars(self))

    def __rich__(self) -> RenderableType:
        return terminal.render(self.lead, self.steps, self.result)

    def __str__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=120, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def __repr__(self) -> str:
        return f"<Explanation of {self.result.text!r} in {len(self.steps)} steps>"
