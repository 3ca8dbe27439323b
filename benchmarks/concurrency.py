"""What concurrent calls cost beside one batch, and what a chat's second turn reads.

    python benchmarks/concurrency.py [--model NAME] [--rounds N]

Eight different prompts are answered under one type. Each way of asking gets a new `Model` around
the same weights, so none starts with another's prompts in its cache. The time is the CPU time of
the whole process, and the least of the rounds.
"""

import argparse
import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from pydantic import BaseModel, Field

import grammarx as gx


class Person(BaseModel):
    name: str = Field(max_length=30)
    age: int = Field(ge=0, le=120)
    city: str = Field(max_length=30)


PROMPTS = [
    "Maria, 34, lives in Lisbon.",
    "Tom turned 61 last week, at his home in Leeds.",
    "Yuki is a student of 19 from Osaka.",
    "At 45, Omar has never left Cairo.",
    "Ingrid moved to Bergen when she retired. She is 70 now.",
    "Chen, who is 28, works in Shanghai.",
    "The youngest is Amara, 7, of Lagos.",
    "Pablo runs a bakery in Seville, and will not say that he is 52.",
]


def as_list(llm):
    return llm.generate(PROMPTS, Person)


def from_tasks(llm):
    async def ask():
        return await asyncio.gather(*(llm.agenerate(prompt, Person) for prompt in PROMPTS))

    return asyncio.run(ask())


def from_threads(llm):
    with ThreadPoolExecutor(len(PROMPTS)) as pool:
        return list(pool.map(lambda prompt: llm.generate(prompt, Person), PROMPTS))


def one_by_one(llm):
    return [llm.generate(prompt, Person) for prompt in PROMPTS]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    llm = gx.Model(arguments.model)
    llm.generate(PROMPTS[0], Person)  # Compiles the type.
    passes = []
    llm.model.register_forward_pre_hook(
        lambda _, __, inputs: passes.append(inputs["input_ids"].numel()), with_kwargs=True
    )

    def measure(ask):
        fresh, start = gx.Model(llm.model, llm.tokenizer), time.process_time()
        passes.clear()
        texts = [result.text for result in ask(fresh)]
        return time.process_time() - start, len(passes), texts

    ways = (as_list, from_tasks, from_threads, one_by_one)
    rounds = [[measure(ask) for ask in ways] for _ in range(arguments.rounds)]
    best = [min(runs) for runs in zip(*rounds, strict=True)]
    print(
        "| Asked | CPU seconds | Against the list | Passes | Same outputs |\n|---|--:|--:|--:|--:|"
    )
    for ask, (seconds, count, texts) in zip(ways, best, strict=True):
        same = sum(map(str.__eq__, texts, best[0][2]))
        print(f"| {ask.__name__} | {seconds:.2f} | {seconds / best[0][0]:.2f} | {count} | {same} |")

    chat = [{"role": "user", "content": " ".join(PROMPTS * 8) + "\nWho lives in Osaka?"}]
    for turn in (1, 2):
        passes.clear()
        start = time.process_time()
        result = llm.generate(chat, max_new_tokens=12)
        print(
            f"Turn {turn}: a prompt of {result.prompt_tokens} tokens, of which {passes[0]} were "
            f"read; {time.process_time() - start:.2f} s"
        )
        chat += [{"role": "assistant", "content": result.text}]
        chat += [{"role": "user", "content": "And who lives in Leeds?"}]


if __name__ == "__main__":
    main()
