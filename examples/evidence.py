"""Extract facts from a document, each with the words that back it.

    python examples/evidence.py [MODEL]

A small model may pick the wrong words, but it cannot make any up. Each quote is in the document,
and comes with its offsets there, so a reader can check it at a glance.
"""

import sys
from typing import Annotated

from pydantic import BaseModel

import grammarx as gx
from grammarx.cli.output import write

LEASE = (
    "The landlord lets the flat at 14 Quay Street to the tenant. The monthly rent is 950 euros, "
    "due on the first day of each month. The tenant pays a deposit of 1900 euros on signing. "
    "Either side may end the lease with 3 months of notice. Pets are not allowed."
)
MARGIN = 20


def extract(llm: gx.Model, document: str) -> dict[str, tuple[int, int]]:
    """For each fact, its start and end in the document."""
    # Without a bound, a small model may go on copying.
    quote = gx.Quote(document, max_length=30)

    class Terms(BaseModel):
        monthly_rent: Annotated[str, quote]
        deposit: Annotated[str, quote]
        notice_period: Annotated[str, quote]

    prompt = f"{document}\n\nGive the monthly rent, the deposit and the notice period as JSON."
    fields = llm.generate(prompt, Terms, max_new_tokens=64).fields
    return {name: span for name in Terms.model_fields if (span := fields[f"/{name}"].source_span)}


def in_context(document: str, start: int, end: int) -> str:
    before, after = document[max(start - MARGIN, 0) : start], document[end : end + MARGIN]
    return f"...{before}[{document[start:end]}]{after}..."


if __name__ == "__main__":
    model = gx.Model(*sys.argv[1:2])
    for name, (start, end) in extract(model, LEASE).items():
        write(f"{name} at {start}-{end}: {in_context(LEASE, start, end)}")
