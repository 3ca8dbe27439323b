"""The probabilities of whole options."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from grammarx.constraints.choice import Choice
from grammarx.decoding.reads import Policy
from grammarx.decoding.run import Run
from grammarx.engine.brief import brief
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError

# Each spelling in a pass holds a copy of the prompt's cache, and logits for each of its tokens.
_SPELLINGS_PER_PASS = 64
_COPIED_TOKENS_PER_PASS = 8192


def _spellings(choice: Choice) -> dict[str, list[str]]:
    """For each option, the texts that count for it: those in the usual letter cases."""
    if not choice.ignore_case:
        return {option: [option] for option in choice.options}
    owners = {option: option for option in choice.options}
    for option in choice.options:
        capitalised = option[:1].upper() + option[1:]
        for text in (option.lower(), capitalised, option.title(), option.upper()):
            owners.setdefault(text, option)
    texts: dict[str, list[str]] = {option: [] for option in choice.options}
    for text, option in owners.items():
        texts[option].append(text)
    return texts


def _splits(texts: Sequence[str], vocabulary: Vocabulary) -> list[list[int]]:
    """The usual tokens of those of an option's texts that the vocabulary can spell."""

    def split(text: bytes) -> list[int]:
        # A tokenizer that drops a leading space when it decodes also writes one when it encodes.
        spaced = vocabulary.encode(b" " + text)
        return spaced if vocabulary.decode_bytes(spaced) == text else vocabulary.encode(text)

    splits = [split(text.encode()) if text else [] for text in texts]
    if not any(splits) and texts[0]:
        raise InvalidInputError(
            f"this model's vocabulary cannot spell the option {brief(texts[0])}"
        )
    return [tokens for tokens in splits if tokens] or [[]]


def option_logprobs(run: Run, choice: Choice) -> Policy[torch.Tensor]:
    """For each option, the log-probability that one of its spellings and then an EOS is written."""
    vocabulary = run.tasks[0].vocabulary
    eos_ids = list(vocabulary.eos_ids)
    options = [_splits(texts, vocabulary) for texts in _spellings(choice).values()]
    spelled = [tokens for splits in options for tokens in splits]
    totals = []
    count = min(_SPELLINGS_PER_PASS, 1 + _COPIED_TOKENS_PER_PASS // len(run.tasks[0].prompt_ids))
    for at in range(0, len(spelled), count):
        some = spelled[at : at + count]
        answers = yield [run.read(tokens, len(tokens) + 1) for tokens in some]
        for tokens, logits in zip(some, answers, strict=True):
            logprobs = logits.log_softmax(dim=-1)
            own = logprobs[range(len(tokens)), list(tokens)].sum()
            totals.append(own + logprobs[-1, eos_ids].logsumexp(dim=0))
    groups = torch.split(torch.stack(totals).cpu().double(), [len(splits) for splits in options])
    return torch.stack([group.logsumexp(dim=0) for group in groups])


def ranked(options: Sequence[str], logprobs: torch.Tensor) -> dict[str, float]:
    """Shares that add up to one, best first."""
    shares = zip(options, logprobs.softmax(dim=0).tolist(), strict=True)
    return dict(sorted(shares, key=lambda share: -share[1]))
