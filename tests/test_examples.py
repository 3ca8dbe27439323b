import runpy

from helpers.data import ROOT


def test_the_example_agent_runs_a_call_in_every_turn(smollm2):
    example = runpy.run_path(str(ROOT / "examples" / "agent.py"))
    chat = list(example["converse"](smollm2, example["Shop"](), example["REQUESTS"][:2]))
    assert [message["role"] for message in chat] == ["user", "assistant", "tool", "assistant"] * 2
    for asked, answered in zip(chat[1::4], chat[2::4], strict=True):
        (call,) = asked["tool_calls"]
        assert call["function"]["name"] == answered["name"]
        assert answered["content"].startswith(("One ", "Added.", "The total"))
