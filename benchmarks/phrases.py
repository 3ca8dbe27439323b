"""Forced phrases with GPT-2, beside the constrained beam search of transformers 4.56.2.

    python benchmarks/phrases.py [--tuning] [--old-python VENV/bin/python] [--drop-in] [--show]

The weights were chosen on phrases.jsonl, which --tuning runs, and never on phrases_fresh.jsonl.
VENV holds torch and transformers==4.56.2. Its outputs are kept in build/, so it is needed once.
Every output is judged on its text alone, and scored again by the model with no EOS. It is dumped if
it ran to the length limit and still lacked a phrase three tokens before its end. It is
hasty if its first two words are both required ones.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import torch
import transformers

MODEL = "openai-community/gpt2"
OPTIONS = {"num_beams": 8, "max_new_tokens": 24, "no_repeat_ngram_size": 2}
OLD_VERSION = "4.56.2"
HERE = Path(__file__).parent


class Searches:
    """Each method gives the generated ids for one case."""

    def __init__(self):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
        self._llm = None

    def unconstrained(self, case, **options):
        inputs = self.tokenizer(case["prompt"], return_tensors="pt")
        eos = self.tokenizer.eos_token_id
        output = self.model.generate(**inputs, **OPTIONS, **options, pad_token_id=eos)
        return [token for token in output[0, inputs.input_ids.shape[1] :].tolist() if token != eos]

    def forced_ids(self, case, **options):
        ids = [[self.tokenizer.encode(" " + text) for text in one_of] for one_of in case["phrases"]]
        return self.unconstrained(case, force_words_ids=ids, **options)

    def drop_in(self, case):
        import grammarx as gx  # Not at the top: the old environment runs this file too.

        return self.forced_ids(case, custom_generate=gx.constrained_beam_search)

    def phrases(self, case, **options):
        import grammarx as gx

        self._llm = self._llm or gx.Model(self.model, self.tokenizer)
        constraint, *others = (gx.Phrase(*one_of) for one_of in case["phrases"])
        for other in others:
            constraint &= other
        return self._llm.generate(case["prompt"], constraint, **OPTIONS | options).tokens

    @torch.no_grad()
    def logprob_per_token(self, case, tokens):
        ids = torch.tensor([self.tokenizer.encode(case["prompt"]) + tokens])
        logprobs = self.model(ids).logits[0, -len(tokens) - 1 : -1].log_softmax(dim=-1)
        return logprobs[range(len(tokens)), tokens].mean().item()

    def tokens_to_satisfy(self, case, tokens):
        """How many of the tokens it takes to have every phrase as a whole word, or None."""
        text = self.tokenizer.decode(tokens)
        matches = [
            re.search(rf"\b(?:{'|'.join(map(re.escape, one_of))})\b", text)
            for one_of in case["phrases"]
        ]
        if not all(matches):
            return None
        end = max(match.end() for match in matches)
        return next(n for n in range(1000) if len(self.tokenizer.decode(tokens[:n])) >= end)


def timed(methods, cases):
    """The methods take turns on each case, so that a busy machine slows them all alike."""
    for method in methods.values():
        method({"prompt": "To warm up", "phrases": [["first"]]})
    runs = {name: [] for name in methods}
    for case in cases:
        for name, method in methods.items():
            start = time.process_time()
            tokens = method(case)
            runs[name].append({"tokens": tokens, "seconds": time.process_time() - start})
    return runs


def run_old_search(cases, saved):
    if transformers.__version__ != OLD_VERSION:
        sys.exit(f"--old-python has transformers {transformers.__version__}, not {OLD_VERSION}")
    runs = timed({"old": Searches().forced_ids}, cases)["old"]
    saved.parent.mkdir(exist_ok=True)
    saved.write_text(json.dumps(runs))


def is_hasty(case, text):
    required = {word for one_of in case["phrases"] for phrase in one_of for word in phrase.split()}
    return required.issuperset(re.findall(r"\w+", text)[:2])


def report(searches, cases, runs):
    baseline = sum(run["seconds"] for run in runs["unconstrained"])
    print(
        "| Search | Satisfied | Hasty | Dumped | Last phrase ends at token | Ends a sentence "
        "| Log-prob per token | Time |\n|---|---|---|---|---|---|---|---|"
    )
    for name, its_runs in runs.items():
        outputs = [(case, run["tokens"]) for case, run in zip(cases, its_runs, strict=True)]
        ends = [searches.tokens_to_satisfy(*output) for output in outputs]
        met = [end for end in ends if end is not None]
        # Model counts EOS in the limit, so its longest output has one token fewer.
        dumped = sum(
            len(tokens) >= OPTIONS["max_new_tokens"] - 1 and (end is None or end > len(tokens) - 3)
            for (_, tokens), end in zip(outputs, ends, strict=True)
        )
        quartiles = statistics.quantiles(met, method="inclusive") if len(met) > 1 else []
        logprob = statistics.mean(searches.logprob_per_token(*output) for output in outputs)
        seconds = sum(run["seconds"] for run in its_runs)
        texts = [searches.tokenizer.decode(tokens) for _, tokens in outputs]
        hasty = sum(map(is_hasty, cases, texts))
        whole = sum(text.rstrip('"” \n').endswith((".", "!", "?")) for text in texts)
        placing = f"{hasty} | {dumped} | {' / '.join(f'{value:.0f}' for value in quartiles)}"
        print(
            f"| {name} | {len(met)} of {len(cases)} | {placing} | {whole}"
            f" | {logprob:.2f} | {seconds:.1f} s, {seconds / baseline:.2f}x |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--old-python", help=f"a Python that has transformers {OLD_VERSION}")
    parser.add_argument("--tuning", action="store_true", help="the prompts that chose the weights")
    parser.add_argument("--drop-in", action="store_true", help="run constrained_beam_search too")
    parser.add_argument("--show", action="store_true", help="print every output")
    parser.add_argument("--first", type=int, help="only the first N prompts")
    parser.add_argument("--as-old", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    torch.set_num_threads(1)
    file = HERE / ("phrases.jsonl" if args.tuning else "phrases_fresh.jsonl")
    saved = HERE.parent / "build" / f"{file.stem}-{OLD_VERSION}.json"
    cases = [json.loads(line) for line in file.read_text().splitlines()]
    if args.as_old:
        return run_old_search(cases, saved)
    if args.old_python:
        subprocess.run([args.old_python, __file__, "--as-old", *sys.argv[1:]], check=True)
    cases = cases[: args.first]
    searches = Searches()
    methods = {
        "unconstrained": searches.unconstrained,
        "beams": searches.phrases,
        "greedy": partial(searches.phrases, num_beams=1),
        "greedy, repair=False": partial(searches.phrases, num_beams=1, repair=False),
    }
    if args.drop_in:
        methods["beams, repair=False"] = partial(searches.phrases, repair=False)
        methods["constrained_beam_search"] = searches.drop_in
    runs = timed(methods, cases)
    if saved.exists():
        runs[f"transformers {OLD_VERSION}"] = json.loads(saved.read_text())[: len(cases)]
    else:
        print(f"Pass --old-python to compare with transformers {OLD_VERSION}.", file=sys.stderr)
    for number, case in enumerate(cases if args.show else ()):
        print(f"\n{case['prompt']} {case['phrases']}")
        for name in list(runs)[1:]:
            print(f"  {name}: {searches.tokenizer.decode(runs[name][number]['tokens'])!r}")
    return report(searches, cases, runs)


if __name__ == "__main__":
    main()
