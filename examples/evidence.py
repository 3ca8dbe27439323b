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


def extract(llm: gx.Model, document: str) -> dict[str, tuple[int, int, int]]:
    """For each fact, its value, and the start and end of its evidence in the document."""
    # Without a bound, a small model may go on copying.
    piece = gx.Quote(document, max_length=80)

    class Fact(BaseModel):
        value: int
        quote: Annotated[str, piece]

    class Terms(BaseModel):
        monthly_rent: Fact
        deposit: Fact
        months_of_notice: Fact

    prompt = (
        f"{document}\n\nGive the monthly rent, the deposit and the notice period as JSON. "
        "For each, quote the few words that state it."
    )
    result = llm.generate(prompt, Terms, max_new_tokens=160)
    return {
        name: (fact.value, *span)
        for name, fact in result.value
        if (span := result.fields[f"/{name}/quote"].source_span)
    }


if __name__ == "__main__":
    model = gx.Model(*sys.argv[1:2])
    for name, (value, start, end) in extract(model, LEASE).items():
        write(f'{name} = {value}, from {start}-{end}: "{LEASE[start:end]}"')
