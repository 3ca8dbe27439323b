"""Each runner's protocol, driven by hand through vLLM's own loaders and data classes.

Runner V2 cannot start without a GPU, so only its device buffers are stand-ins.
"""

import os
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers.random_model import random_model
from integrations.live.cases import CASES
from transformers import AutoTokenizer
from vllm import EngineArgs, SamplingParams
from vllm.config import ModelConfig
from vllm.exceptions import VLLMValidationError
from vllm.v1.sample import logits_processor as v1
from vllm.v1.worker.gpu.sample import logits_processor as v2

import grammarx as gx
from grammarx.integrations.vllm import LogitsProcessor

NAME = "grammarx.integrations.vllm:LogitsProcessor"
MODEL = os.environ["GRAMMARX_MODEL"]
TOKENIZER = AutoTokenizer.from_pretrained(MODEL)
SIZE, EOS = len(TOKENIZER), TOKENIZER.eos_token_id
ONE, TWO, THREE, NINE = TOKENIZER.convert_tokens_to_ids(list("1239"))
COUNT = gx.Regex("123")
PROMPT = [100, 101, 102, 103]


@pytest.fixture(scope="module")
def config():
    return SimpleNamespace(model_config=ModelConfig(MODEL, dtype="float32", max_model_len=64))


def params(constraint, max_tokens=16):
    extra_args = constraint and {"grammarx": constraint.to_json()}
    return SamplingParams(max_tokens=max_tokens, extra_args=extra_args)


def allowed(logits):
    """Each row's tokens, or None if it is not masked."""
    rows = [row.isfinite().nonzero().flatten().tolist() for row in logits]
    return [None if len(row) == SIZE else row for row in rows]


class RunnerV2:
    def __init__(self, config):
        self.state = SimpleNamespace(
            device=torch.device("cpu"),
            max_num_reqs=4,
            vocab_size=SIZE,
            all_token_ids=SimpleNamespace(gpu=torch.zeros(4, 64, dtype=torch.int32)),
            prompt_len=SimpleNamespace(np=np.zeros(4, np.int32)),
            prefill_len=SimpleNamespace(np=np.zeros(4, np.int32)),
            total_len=None,
        )
        (self.processor,) = v2.build_custom_logits_processors(config, self.state, False, [NAME])
        self.tokens = {}

    def add(self, slot, sampling_params, output=()):
        self.tokens[slot] = [*PROMPT, *output]
        self.state.prompt_len.np[slot] = len(PROMPT)
        self.state.prefill_len.np[slot] = len(self.tokens[slot])
        masks = self.processor.add_request(slot, sampling_params)
        self.processor.apply_staged_writes()
        return masks

    def step(self, drafts_by_slot, unfed=0):
        rows = []
        for slot, drafts in drafts_by_slot.items():
            tokens = self.tokens[slot]
            self.state.all_token_ids.gpu[slot, : len(tokens)] = torch.tensor(tokens)
            last = len(tokens) - 1 - unfed
            rows += [(slot, i, t, last + i) for i, t in enumerate([tokens[last], *drafts])]
        slots, offsets, fed, positions = torch.tensor(rows).T
        context = v2.LogitsContext(
            expanded_idx_mapping=slots.int(),
            idx_mapping=torch.tensor(list(drafts_by_slot)),
            idx_mapping_np=np.array(list(drafts_by_slot)),
            expanded_local_pos=offsets.int(),
            input_ids=fed.int(),
            pos=positions,
            seq_lens_upper_bound_np=np.array([len(self.tokens[slot]) for slot in drafts_by_slot]),
        )
        return self.processor.apply(torch.randn(len(rows), SIZE), context)


def test_v2_rows_are_reordered_and_slots_reused(config):
    runner = RunnerV2(config)
    assert runner.add(2, params(COUNT))
    assert not runner.add(0, params(None))
    assert runner.add(3, params(gx.Regex("9")))
    assert allowed(runner.step({2: [], 0: [], 3: []})) == [[ONE], None, [NINE]]
    runner.tokens[2].append(ONE)
    runner.tokens[3].append(NINE)
    assert allowed(runner.step({3: [], 2: []})) == [[EOS], [TWO]]
    assert not runner.add(3, params(None))
    assert runner.add(2, params(COUNT))
    assert allowed(runner.step({3: [], 2: []})) == [None, [ONE]]


def test_v2_draft_tokens_are_masked_and_never_committed(config):
    runner = RunnerV2(config)
    runner.add(1, params(COUNT))
    assert allowed(runner.step({1: [ONE, NINE, THREE]})) == [[ONE], [TWO], None, None]
    runner.tokens[1] += [ONE, TWO]
    assert allowed(runner.step({1: [THREE, -1]})) == [[THREE], [EOS], None]


def test_v2_resumes_a_preempted_request_through_a_chunked_prefill(config):
    runner = RunnerV2(config)
    runner.add(0, params(COUNT), output=[ONE, TWO])
    assert allowed(runner.step({0: []}, unfed=4)) == [None]
    assert allowed(runner.step({0: []})) == [[THREE]]


def test_v2_random_logits_give_valid_outputs_within_budget(config):
    torch.manual_seed(0)
    runner = RunnerV2(config)
    for constraint, judge in CASES.values():
        runner.add(0, params(constraint, max_tokens=40))
        while runner.tokens[0][-1] != EOS:
            runner.tokens[0].append(runner.step({0: []}).argmax().item())
        assert len(runner.tokens[0]) <= len(PROMPT) + 40
        assert judge(TOKENIZER.decode(runner.tokens[0][len(PROMPT) : -1]))


def test_v2_validates_with_no_model_in_sight():
    validate = v2.build_custom_logits_processors_params_validator([NAME])
    validate(params(COUNT))
    with pytest.raises(VLLMValidationError, match="EmptyLanguageError"):
        validate(params(gx.Phrase("a") & gx.Avoid("a")))


def test_a_request_that_fails_in_the_worker_never_reaches_eos(config):
    runner = RunnerV2(config)
    runner.add(0, params(gx.Token("<|no such token|>")))
    runner.add(1, params(COUNT), output=[NINE])
    runner.add(2, params(COUNT))
    uncompiled, derailed, healthy = allowed(runner.step({0: [], 1: [], 2: []}))
    assert len(uncompiled) == 1
    assert uncompiled == derailed != [EOS]
    assert healthy == [ONE]


def test_v1_follows_moves_placeholders_and_discarded_tokens(config):
    processor = LogitsProcessor(config, torch.device("cpu"), False)
    output = []

    def step(removed=(), added=(), moved=()):
        processor.update_state(v1.BatchUpdate(2, removed, added, moved))
        return allowed(processor.apply(torch.zeros(2, SIZE)))

    assert step(added=[(0, params(COUNT), PROMPT, output), (1, params(None), PROMPT, [])]) == [
        [ONE],
        None,
    ]
    output += [ONE, TWO, -1]
    assert step(moved=[(0, 1, v1.MoveDirectionality.SWAP)]) == [None, [THREE]]
    del output[1:]
    assert step() == [None, [TWO]]
    assert step(removed=[1]) == [None, None]


def test_with_a_reasoning_parser_the_thinking_is_closed_before_the_answer(tmp_path):
    for part in random_model(MODEL, ["<think>", "</think>"], width=64):
        part.save_pretrained(tmp_path)
    arguments = EngineArgs(str(tmp_path), max_model_len=64, reasoning_parser="deepseek_r1")
    processor = LogitsProcessor(arguments.create_engine_config(), torch.device("cpu"), False)
    close, output = SIZE + 1, []
    added = [(0, params(COUNT), PROMPT, output), (1, params(COUNT), [*PROMPT, close], [])]
    processor.update_state(v1.BatchUpdate(2, (), added, ()))
    assert allowed(processor.apply(torch.zeros(2, SIZE + 2)))[1] == [ONE]
    while EOS not in output:
        logits = torch.zeros(2, SIZE + 2)
        logits[:, EOS], logits[:, NINE] = 2, 1
        output.append(processor.apply(logits)[0].argmax().item())
    assert output == [*[NINE] * 8, close, ONE, TWO, THREE, EOS]


def test_a_special_stop_token_that_the_constraint_writes_is_refused(config):
    stop = TOKENIZER.convert_tokens_to_ids("<repo_name>")
    request = params(gx.Token("<repo_name>") + "1")
    request.stop_token_ids = [stop]
    with pytest.raises(gx.InvalidInputError, match="<repo_name>"):
        LogitsProcessor._admit(request.extra_args["grammarx"], request, config.model_config)
