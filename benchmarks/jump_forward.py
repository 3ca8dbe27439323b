"""Forward passes and wall time that jump-forward saves on a key-heavy schema.

    python benchmarks/jump_forward.py [--model NAME]

Each prompt is run greedily with and without jump-forward, and then with no constraint, through
transformers' own generate, for as many tokens as the jump-forward run wrote.
"""

import argparse
import time
from collections import Counter
from typing import Literal

import torch
from pydantic import BaseModel, Field

import grammarx as gx


class Order(BaseModel):
    customer_name: str = Field(max_length=30)
    number_of_items: int = Field(ge=1, le=99)
    shipping_method: Literal["standard", "express", "pickup"]
    is_gift_wrapped: bool
    destination_city: str = Field(max_length=30)
    payment_status: Literal["paid", "pending", "refunded"]


SENTENCES = [
    "Maria paid for 3 items, to go by express to Lisbon, gift wrapped.",
    "Tom will pick up 12 items in Leeds, unwrapped. He has not paid yet.",
    "Yuki was refunded for 1 item that went by standard post to Osaka.",
    "Omar wants 7 gift wrapped items in Cairo by express, and has paid.",
]


def unconstrained(llm, prompt, length):
    messages = [{"role": "user", "content": prompt}]
    inputs = llm.tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    ).to(llm.model.device)
    llm.model.generate(**inputs, do_sample=False, min_new_tokens=length, max_new_tokens=length)
    return length


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    llm = gx.Model(parser.parse_args().model)
    constraint = gx.JsonSchema(Order, whitespace="spaced")
    llm.generate("Warm up.", constraint)
    passes = []
    llm.model.register_forward_hook(lambda *_: passes.append(None))
    totals = {name: Counter() for name in ("jump-forward", "token by token", "unconstrained")}

    def constrained(prompt, jump_forward):
        result = llm.generate(prompt, constraint, jump_forward=jump_forward)
        Order.model_validate_json(result.text)
        return len(result.tokens) + 1

    def measure(name, job, *arguments):
        passes.clear()
        started = time.perf_counter()
        tokens = job(*arguments)
        totals[name].update(tokens=tokens, passes=len(passes), wall=time.perf_counter() - started)
        return tokens

    for sentence in SENTENCES:
        prompt = f"Write this order as JSON: {sentence}"
        length = measure("jump-forward", constrained, prompt, True)
        measure("token by token", constrained, prompt, False)
        measure("unconstrained", unconstrained, llm, prompt, length)
    print(f"{len(SENTENCES)} prompts on {llm.model.device}, {torch.get_num_threads()} threads")
    print(f"{'':16}{'tokens':>8}{'passes':>8}{'seconds':>9}")
    for name, total in totals.items():
        print(f"{name:16}{total['tokens']:8}{total['passes']:8}{total['wall']:9.1f}")
    jumped = totals["jump-forward"]
    print(f"jump-forward saves {1 - jumped['passes'] / jumped['tokens']:.0%} of the passes")


if __name__ == "__main__":
    main()
