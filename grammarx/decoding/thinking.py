"""`think=N`: free text first, and then the tokens that lead from it into the answer."""

from __future__ import annotations

from dataclasses import replace

from grammarx.decoding.hypothesis import Decoder
from grammarx.decoding.options import Options
from grammarx.decoding.reads import Policy, Settled
from grammarx.decoding.run import Run
from grammarx.decoding.sampling import sample
from grammarx.decoding.task import Thought


def think(run: Run, options: Options) -> Policy[Thought]:
    """The model thinks until its marker, EOS or the limit. Only the answer is searched."""
    [task] = run.tasks
    thinking = task.thinking
    assert thinking is not None
    free = replace(task, constraint=None, matcher=None, max_new_tokens=thinking.max_tokens)
    plain = options.for_thinking(thinking.stop)
    decoder = Decoder(replace(run, tasks=[free], stoppers=[]), plain)
    output = yield from sample(decoder, lambda text: Settled(thinking=text.strip()))
    tokens = [token for token in output.tokens if token not in task.vocabulary.eos_ids]
    data = task.vocabulary.decode_bytes(tokens)
    text = free.text(tokens).partition(thinking.stop)[0] if thinking.stop else free.text(tokens)
    if output.text_length is None:
        first = b"" if task.matcher is None else task.matcher.next_bytes()
        closing = (
            thinking.before_number
            if first.translate(None, b" \t\r\n-").isdigit()
            else thinking.closing
        )
    else:
        # The model's last token may reach past the marker, into the whitespace that follows it.
        closing = thinking.after_stop if data.endswith(thinking.stop.encode()) else ()
    return Thought(text.strip(), len(tokens), (*tokens, *closing))
