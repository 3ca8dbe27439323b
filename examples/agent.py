"""A shop assistant that calls real Python functions, turn after turn.

    python examples/agent.py [MODEL]

A small model may choose a poor tool or a poor argument, but every call parses and runs.
`converse` takes one call for each request. `solve` lets the model choose between another call and
its final answer, so the loop ends in a typed value.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

import grammarx as gx
from grammarx.cli.output import write

Fruit = Literal["apple", "banana", "cherry"]
PRICES = {"apple": 0.5, "banana": 0.25, "cherry": 4.0}
REQUESTS = (
    "What is the price of a banana?",
    "Add 3 apples to my basket.",
    "Add 2 bananas to my basket.",
    "What is the total of my basket?",
)


class Shop:
    def __init__(self) -> None:
        self.basket: dict[str, int] = {}

    def price(self, fruit: Fruit) -> str:
        """Look up the price of one fruit."""
        return f"One {fruit} costs ${PRICES[fruit]:.2f}."

    def add_to_basket(self, fruit: Fruit, count: Annotated[int, Field(ge=1, le=20)]) -> str:
        """Add fruit to the basket."""
        self.basket[fruit] = self.basket.get(fruit, 0) + count
        return f"Added. The basket holds {self.basket}."

    def total(self) -> str:
        """Work out the total of the basket."""
        return f"The total is ${sum(PRICES[fruit] * n for fruit, n in self.basket.items()):.2f}."


class Price(BaseModel):
    fruit: Fruit
    dollars: Annotated[float, Field(ge=0)]


def solve(llm: gx.Model, shop: Shop, request: str, max_calls: int = 3) -> Price:
    """Look a price up. The first reply is a call, and the last is the answer."""
    call = gx.Tools([shop.price], choice="required")
    answer = gx.JsonSchema(Price)
    chat: list[dict[str, Any]] = [{"role": "user", "content": request}]
    for constraint in [call, *[call | answer] * (max_calls - 1)]:
        reply = llm.generate(chat, constraint, max_new_tokens=48)
        if isinstance(reply.value, Price):
            return reply.value
        chat.append(reply.message)
        chat += [{"role": "tool", "content": each.run()} for each in reply.value]
    price: Price = llm.generate(chat, answer, max_new_tokens=48).value
    return price


def converse(llm: gx.Model, shop: Shop, requests: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each message of the chat, as it is made."""
    functions = [shop.price, shop.add_to_basket, shop.total]
    # A model that was trained on tools can be left to decide, with choice="auto" throughout.
    must_call = gx.Tools(functions, choice="required")
    must_answer = gx.Tools(functions, choice="none") & gx.Regex(r"[A-Z][\w ,'$]*(\.\d\d)?\.")
    chat: list[dict[str, Any]] = [{"role": "system", "content": "You run a fruit shop."}]
    for request in requests:
        start = len(chat)
        chat.append({"role": "user", "content": request})
        reply = llm.generate(chat, must_call, max_new_tokens=48)
        chat.append(must_call.message(reply.text))
        for call in reply.value:
            chat.append({"role": "tool", "name": call.name, "content": call.run()})
        answer = llm.generate(chat, must_answer, max_new_tokens=24)
        chat.append({"role": "assistant", "content": answer.text})
        yield from chat[start:]


if __name__ == "__main__":
    model = gx.Model(*sys.argv[1:2])
    for message in converse(model, Shop(), REQUESTS):
        calls = [call["function"] for call in message.get("tool_calls", ())]
        shown = [f"{call['name']}({call['arguments']})" for call in calls]
        write(f"{message['role']:>9}: {' '.join(shown) or message['content']}")
    write(repr(solve(model, Shop(), "How much is a cherry?")))
