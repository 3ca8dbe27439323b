"""Extract a typed object from a sentence: python examples/demo.py ["Another sentence."]"""

import sys

from pydantic import BaseModel, Field

import grammarx as gx


class Person(BaseModel):
    name: str
    occupation: str
    birth_year: int
    age_at_death: int = Field(ge=0, le=125)


SENTENCE = "The mathematician Ada Lovelace was born on 10 December 1815 and died at 36."


def main() -> None:
    sentence = " ".join(sys.argv[1:]) or SENTENCE
    llm = gx.Model()
    prompt = f"Extract the person as JSON.\n\n{sentence}"
    print(sentence)
    print(repr(llm.generate(prompt, Person).value))


if __name__ == "__main__":
    main()
