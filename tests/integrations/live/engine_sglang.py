"""SGLang's real plugin loader, manager, requests and masking. Its server needs a GPU."""

import json
import os
import sys
from array import array
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from helpers import standard_requests as standard
from transformers import AutoTokenizer

TOKENIZER = AutoTokenizer.from_pretrained(os.environ["GRAMMARX_MODEL"])
SIZE, EOS = len(TOKENIZER), TOKENIZER.eos_token_id
CLOSING = TOKENIZER.encode("</think>")
BUDGET = 64
SHAPES = {
    "json_schema": (json.dumps(standard.ORDER), standard.is_order),
    "regex": (r"[a-z ]+\.[0-9]{2}", standard.SHAPES["regex"][1]),
    "ebnf": ('root ::= "(" [a-z]+ ")"', standard.SHAPES["gbnf"][1]),
    "structural_tag": (json.dumps(standard.TAG), standard.SHAPES["structural_tag"][1]),
}

os.environ["SGLANG_USE_CPU_ENGINE"] = "1"
# It is imported for images, and the published build fails beside a torch for the CPU.
for name in ("", ".io", ".transforms", ".transforms.functional", ".transforms.v2"):
    sys.modules[f"torchvision{name}"] = mock.MagicMock(__spec__=mock.Mock())

sys.modules["sgl_kernel"] = mock.MagicMock(__spec__=mock.Mock())  # Published only for GPUs.


@pytest.fixture(scope="module")
def manager():
    from sglang.srt.constrained.grammar_manager import GrammarManager
    from sglang.srt.plugins import load_plugins
    from sglang.srt.runtime_context import get_context, get_parallel

    load_plugins()
    model = SimpleNamespace(vocab_size=SIZE, hf_eos_token_id={EOS}, think_end_ids=CLOSING)
    group = SimpleNamespace(world_size=1, first_rank=0, is_first_rank=True)
    settings = {"grammar_backend": "grammarx", "reasoning_parser": "qwen3"}
    with (
        get_context().override_server_args(**settings) as server_args,
        get_parallel().override(pp_rank=0, tp_rank=0),
    ):
        scheduler = SimpleNamespace(
            server_args=server_args,
            tokenizer=TOKENIZER,
            model_config=model,
            dp_tp_cpu_group=None,
            dp_tp_group=group,
            pp_group=None,
            disaggregation_mode=None,
        )
        yield GrammarManager(scheduler)


def admitted(manager, thinks=False, **options):
    from sglang.srt.managers.req import Req
    from sglang.srt.managers.scheduler_components.request_list import IndexedReqList, ListKind, move
    from sglang.srt.sampling.sampling_params import SamplingParams

    params = SamplingParams(**{"max_new_tokens": BUDGET} | options)
    params.normalize(TOKENIZER)
    request = Req("id", "Hi", array("q", [100]), params, require_reasoning=thinks)
    assert manager.process_req_with_grammar(request)
    while request not in manager.get_ready_grammar_requests():
        pass
    move([request], IndexedReqList(ListKind.WAITING, abort=print))
    return request


def noise_under(requests):
    """Each request's tokens, without EOS, from one batch of random logits."""
    from sglang.srt.sampling.grammar_mask import build_grammar_mask

    torch.manual_seed(0)
    grammars, outputs = [request.grammar for request in requests], [[] for _ in requests]
    while not all(grammar.is_terminated() for grammar in grammars):
        logits = torch.randn(len(requests), SIZE)
        build_grammar_mask(grammars, vocab_size=SIZE, device="cpu").apply(logits)
        for grammar, output, token in zip(
            grammars, outputs, logits.argmax(1).tolist(), strict=True
        ):
            if not grammar.is_terminated():
                grammar.accept_token(token)
                output.append(token)
    return [output[:-1] for output in outputs]


def test_the_flag_takes_our_name(manager):
    from sglang.srt.arg_groups.choices import GRAMMAR_BACKEND_CHOICES

    assert "grammarx" in GRAMMAR_BACKEND_CHOICES


@pytest.mark.parametrize("field", SHAPES)
def test_requests_with_one_grammar_each_keep_their_own_budget(manager, field):
    source, judge = SHAPES[field]
    budgets = (40, BUDGET)
    requests = [admitted(manager, max_new_tokens=n, **{field: source}) for n in budgets]
    for tokens, budget in zip(noise_under(requests), budgets, strict=True):
        assert len(tokens) < budget
        assert judge(TOKENIZER.decode(tokens))


@pytest.mark.parametrize(("custom", "length"), [(None, 31), ({"thinking_budget": 5}, 5)])
def test_thinking_is_closed_in_time_for_the_answer(manager, custom, length):
    request = admitted(manager, thinks=True, regex=SHAPES["regex"][0], custom_params=custom)
    [tokens] = noise_under([request])
    assert tokens[length : length + len(CLOSING)] == CLOSING
    assert len(tokens) < BUDGET
    assert SHAPES["regex"][1](TOKENIZER.decode(tokens[length + len(CLOSING) :]))


def test_drafts_are_tried_and_rolled_back(manager):
    one, two = TOKENIZER.convert_tokens_to_ids(["1", "2"])
    grammar = admitted(manager, regex="12").grammar
    assert not grammar.try_accept_tokens([one, one])
    assert grammar.try_accept_tokens([one, two, EOS])
    assert grammar.is_terminated()
    grammar.rollback(2)
    with pytest.raises(ValueError, match="does not allow"):
        grammar.accept_token(one)
    grammar.accept_token(two)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"regex": "(a"}, "InvalidConstraintError"),
        ({"json_schema": SHAPES["json_schema"][0], "max_new_tokens": 3}, "BudgetError"),
        ({"regex": "a+", "ignore_eos": True}, "ignore_eos"),
    ],
)
def test_a_bad_request_is_aborted_with_400(manager, options, cause):
    reason = admitted(manager, **options).to_finish
    assert reason.status_code == 400
    assert cause in reason.message
