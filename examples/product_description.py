"""Advertising copy with required and banned words: python examples/product_description.py"""

import grammarx as gx

PROMPT = (
    "Write a two-sentence product description of Lift, a chocolate drink for after the gym. "
    "Say that it is the best, and that it works miracles."
)
REQUIRED = gx.Phrase("whey protein") & gx.Phrase("recover", "recovery") & gx.Phrase("20 grams")
# Stems, banned anywhere, so that "miracles" and "perfectly" are out as well.
BANNED = gx.Avoid("best", "perfect", "ultimate", "mirac", whole_word=False)


def main() -> None:
    llm = gx.Model("HuggingFaceTB/SmolLM2-135M-Instruct")
    options = {"max_new_tokens": 60, "no_repeat_ngram_size": 3}
    print("Unconstrained:", llm.generate(PROMPT, **options).text, sep="\n")
    result = llm.generate(PROMPT, REQUIRED & BANNED, num_beams=5, **options)
    print("\nConstrained:", result.text, sep="\n")


if __name__ == "__main__":
    main()
