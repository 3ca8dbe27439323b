"""`Model` under other models' templates. The weights only have to finish within the budget."""

import runpy

import pytest
from helpers.data import ROOT
from helpers.templates import trl_templates
from helpers.tools import weather

import grammarx as gx


@pytest.mark.parametrize(("name", "start"), [("qwen3_6", "<function="), ("gemma4", "call:")])
def test_the_loop_works_in_the_templates_own_format(name, start, smollm2, monkeypatch):
    monkeypatch.setattr(smollm2.tokenizer, "chat_template", trl_templates()[name].read_text())
    tools = gx.Tools([weather], choice="required")
    reply = smollm2.generate("How warm is Oslo?", tools, max_new_tokens=48)
    assert f"{start}weather" in reply.text
    assert tools.parse(reply.text) == reply.value
    (call,) = tools.message(reply.text)["tool_calls"]
    assert call["function"]["arguments"]["city"] == reply.value[0].arguments["city"]


def test_the_example_agents_loop_ends_in_a_value(smollm2):
    example = runpy.run_path(str(ROOT / "examples" / "agent.py"))
    price = example["solve"](smollm2, example["Shop"](), "How much is a cherry?", max_calls=2)
    assert isinstance(price, example["Price"])
