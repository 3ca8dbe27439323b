"""The Harmony format against its own encoder, which comes with vLLM."""

import pytest
from integrations.live.cases import weather
from openai_harmony import HarmonyEncodingName, Message, Role, load_harmony_encoding

import grammarx as gx

ENCODING = load_harmony_encoding(HarmonyEncodingName.HARMONY_GPT_OSS)
OPENING = ENCODING.encode("<|start|>assistant", allowed_special="all")


@pytest.fixture(scope="module")
def vocabulary():
    size = max(ENCODING.stop_tokens()) + 1
    special = {ENCODING.decode([i]): i for i in range(size) if ENCODING.is_special_token(i)}
    texts = [bytes(ENCODING._inner.decode_bytes([i])) for i in range(size)]
    return gx.Vocabulary(texts, ENCODING.stop_tokens_for_assistant_actions(), special)


def said(text, channel):
    return Message.from_role_and_content(Role.ASSISTANT, text).with_channel(channel)


@pytest.mark.parametrize("content_type", ["json", "<|constrain|>json"])
def test_the_encoders_calls_pass_the_masks_and_parse(vocabulary, content_type):
    tools = gx.Tools([weather], format="harmony")
    call = said('{"city":"Oslo","days":2}', "commentary").with_recipient("functions.weather")
    messages = [said("I need a forecast.", "analysis"), call.with_content_type(content_type)]
    tokens = [token for message in messages for token in ENCODING.render(message)][len(OPENING) :]
    matcher = gx.compile(tools, vocabulary).matcher()
    assert all(map(matcher.accept, tokens))
    assert matcher.is_finished
    assert tools.parse(ENCODING.decode(tokens))[0].run() == "Oslo: sun for 2 days"


def test_the_encoder_reads_a_shortest_call(vocabulary):
    tools = gx.Tools([weather], format="harmony", choice="required")
    text = gx.compile(tools, gx.Vocabulary([*(bytes([b]) for b in range(256)), None], [256]))
    tokens = ENCODING.encode(
        text.matcher()._completion().decode() + "<|call|>", allowed_special="all"
    )
    (message,) = ENCODING.parse_messages_from_completion_tokens(tokens, Role.ASSISTANT)
    assert message.recipient == "functions.weather"
    assert all(map(gx.compile(tools, vocabulary).matcher().accept, tokens))
