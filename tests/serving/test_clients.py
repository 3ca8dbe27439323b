"""Each framework gets a typed answer and makes a tool call, with a real model."""

from typing import Literal

import pytest
from helpers.serving import KEY, serving
from pydantic import BaseModel

EXTRACT = "Extract the person: Alan Turing was 41."
ASK = "What is the weather in Paris?"
SETTINGS = {"temperature": 0, "max_tokens": 48}


class Person(BaseModel):
    name: str
    age: int


class Weather(BaseModel):
    """Today's weather in a city."""

    city: Literal["London", "Paris"]


@pytest.fixture(scope="module")
def client(smollm2):
    with serving(smollm2) as served:
        yield served


def chat(text):
    return {"model": "smol", "messages": [{"role": "user", "content": text}], **SETTINGS}


def test_openai(client):
    import openai

    reply = client.chat.completions.parse(**chat(EXTRACT), response_format=Person)
    assert reply.choices[0].message.parsed == Person(name="Alan Turing", age=41)
    tools = [openai.pydantic_function_tool(Weather)]
    with client.chat.completions.stream(**chat(ASK), tools=tools, tool_choice="required") as stream:
        message = stream.get_final_completion().choices[0].message
    assert message.tool_calls[0].function.parsed_arguments == Weather(city="Paris")


@pytest.mark.parametrize("mode", ["TOOLS", "JSON_SCHEMA"])
def test_instructor(client, mode):
    import instructor

    patched = instructor.from_openai(client, mode=instructor.Mode[mode])
    assert isinstance(patched.create(**chat(EXTRACT), response_model=Person, max_retries=0), Person)


def test_pydantic_ai(client):
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("smol", provider=OpenAIProvider(str(client.base_url), KEY))
    agent = Agent(model, output_type=NativeOutput(Person), model_settings=SETTINGS)
    assert agent.run_sync(EXTRACT).output.age == 41

    def weather(city: Literal["London", "Paris"]) -> str:
        """Today's weather in a city."""
        return f"Sun in {city}"

    agent = Agent(model, output_type=weather, model_settings=SETTINGS)
    assert agent.run_sync(ASK).output == "Sun in Paris"


def test_langchain(client):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="smol", base_url=str(client.base_url), api_key=KEY, **SETTINGS)
    assert model.with_structured_output(Person).invoke(EXTRACT).age == 41
    reply = model.bind_tools([Weather], tool_choice="required").invoke(ASK)
    assert reply.tool_calls[0]["args"] == {"city": "Paris"}


def test_smolagents(client):
    from smolagents import OpenAIServerModel, ToolCallingAgent

    model = OpenAIServerModel("smol", str(client.base_url), KEY, **SETTINGS)
    schema = {"name": "person", "schema": Person.model_json_schema()}
    answer = model.generate(
        chat(EXTRACT)["messages"], response_format={"type": "json_schema", "json_schema": schema}
    )
    assert Person.model_validate_json(answer.content).age == 41
    agent = ToolCallingAgent([], model, max_steps=1, verbosity_level=-1)
    agent.prompt_templates["system_prompt"] = "Answer with a tool."  # Its own has 2,000 tokens.
    agent.run(ASK)
    assert agent.memory.steps[1].tool_calls[0].name == "final_answer"
