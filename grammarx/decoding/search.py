"""From a run to its results: which search the options ask for, and what comes before and after."""

from __future__ import annotations

from dataclasses import replace

from grammarx.constraints.queries import required_phrases
from grammarx.decoding.beams import search_beams
from grammarx.decoding.endings import at_sentence_end, ends_a_sentence
from grammarx.decoding.hypothesis import Decoder
from grammarx.decoding.options import Options
from grammarx.decoding.output import Output
from grammarx.decoding.particles import sample_particles
from grammarx.decoding.reads import Policy, Settled
from grammarx.decoding.run import Run
from grammarx.decoding.sampling import sample
from grammarx.decoding.task import Result, Task, Thought, result_of
from grammarx.decoding.thinking import think


def search(run: Run, options: Options) -> Policy[list[Result]]:
    """A result for each of the run's tasks."""
    wanted = options.num_return_sequences if options.searches_beams else 1
    if len(run.tasks) > 1:
        found = yield from search_beams(run, options)
        return [
            result_of(task, outputs[:wanted])
            for task, outputs in zip(run.tasks, found, strict=True)
        ]
    [task] = run.tasks
    thought = Thought()
    if task.thinking is not None:
        thought = yield from think(run, options)
        run = replace(run, prefix=thought.tokens)
    outputs = yield from _outputs(Decoder(run, options), thought.text or "")
    result = result_of(task, outputs[:wanted], thought)
    yield Settled(result.text, result.thinking or "")
    return [result]


def _outputs(decoder: Decoder, thinking: str) -> Policy[list[Output]]:
    run, options, task = decoder.run, decoder.options, decoder.task
    if options.particles > 1:
        return [(yield from sample_particles(decoder))]
    if options.searches_beams or options.check is not None:
        [found] = yield from search_beams(run, options)
    else:
        found = [(yield from sample(decoder, lambda text: Settled(text, thinking)))]
    outputs = []
    for output in found:
        outputs.append((yield from at_sentence_end(decoder, output)))
    if outputs != found:
        outputs.sort(key=lambda output: -_score(output, run.config.length_penalty))
        outputs.sort(key=lambda output: not ends_a_sentence(task.text(output.tokens)))
    if _competes_with_greedy(task, options):
        plain = Decoder(run, options.for_greedy())
        greedy = yield from sample(plain, lambda _: Settled(thinking=thinking))
        greedy = yield from at_sentence_end(plain, greedy)
        outputs.insert(0, _no_worse_than(greedy, outputs, options))
    by_text: dict[bytes, Output] = {}
    for output in outputs:
        by_text.setdefault(task.vocabulary.decode_bytes(output.tokens), output)
    return list(by_text.values())[: options.num_beams]


def _competes_with_greedy(task: Task, options: Options) -> bool:
    """Beams can lose the greedy path, so it is decoded too, where likelihood is the only aim.

    It is not with required phrases: the likeliest text is often one that leaves them to the end.
    """
    if task.constraint is None or required_phrases(task.constraint) or options.is_late:
        return False
    has_own_aim = options.check is not None or options.score is not None
    return options.num_beams > 1 and options.repairs and not has_own_aim


def _no_worse_than(greedy: Output, beams: list[Output], options: Options) -> Output:
    """The best beam that is as likely as `greedy`, by the caller's length penalty if any."""
    penalty = options.passed_on.get("length_penalty", 0.0)
    # The same text differs by rounding between one row and several.
    least = _score(greedy, penalty) - 1e-3
    return next((beam for beam in beams if _score(beam, penalty) >= least), greedy)


def _score(output: Output, length_penalty: float) -> float:
    return float(output.logprob / len(output.steps) ** length_penalty)
