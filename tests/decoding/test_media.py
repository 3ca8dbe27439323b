"""Images and sound in chat messages."""

import base64
import io

import numpy as np
import pytest
import soundfile
import transformers
from helpers.architectures import MEDIA, byte_tokenizer, plain_logprob, tiny_model, tiny_weights
from helpers.data import ROOT
from PIL import Image

import grammarx as gx
from grammarx.decoding.media import read_image

COMMAND = ROOT / "tests/data/kitchen-off.flac"
WORD = gx.Regex("[a-z]{3}")
CHAT = (
    "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for part in m.content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    "{% endif %}<|end|>{% endfor %}"
)


def message(*parts):
    return [{"role": "user", "content": list(parts)}]


def picture():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8))


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def llava():
    tokenizer = byte_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<unused>", "<image>"]})
    assert tokenizer.convert_tokens_to_ids("<image>") == MEDIA
    sizes = {"size": {"shortest_edge": 4}, "crop_size": {"height": 4, "width": 4}}
    images = transformers.CLIPImageProcessorPil(**sizes)
    processor = transformers.LlavaProcessor(images, tokenizer, patch_size=2, chat_template=CHAT)
    return gx.Model(tiny_weights("llava"), processor)


def test_each_way_to_give_an_image_matches_the_processors_own_inputs(llava, tmp_path):
    (path := tmp_path / "a.png").write_bytes(saved(picture()))
    url = "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()
    parts = [{"type": "image", "image": one} for one in (picture(), path, path.read_bytes())]
    parts += [{"type": "image", "image": np.asarray(picture())}]
    parts += [{"type": "image_url", "image_url": {"url": url}}]
    chats = [message(part, {"type": "text", "text": "What?"}) for part in parts]
    inputs = llava.processor.apply_chat_template(
        chats[0], tokenize=True, return_dict=True, return_tensors="pt"
    )
    ids, pixels = inputs["input_ids"][0].tolist(), {"pixel_values": inputs["pixel_values"]}
    for result in llava.generate(chats, WORD, describe=False):
        expected = plain_logprob(llava.model, ids, result.tokens, pixels)
        assert result.logprob == pytest.approx(expected, abs=1e-3)
    assert WORD.matches(llava.generate("Text alone.", WORD).text)


def test_options_are_ranked_with_the_image_in_view(llava):
    chat = message({"type": "image", "image": picture()})
    inputs = llava.processor.apply_chat_template(
        chat, tokenize=True, return_dict=True, return_tensors="pt"
    )
    ids, pixels = inputs["input_ids"][0].tolist(), {"pixel_values": inputs["pixel_values"]}
    shares = llava.rank(chat, ["a", "bcd"], ignore_case=False)
    short, long = (
        plain_logprob(llava.model, ids, llava.tokenizer.encode(text), pixels)
        for text in ("a", "bcd")
    )
    assert np.log(shares["a"] / shares["bcd"]) == pytest.approx(short - long, abs=1e-3)


def test_a_photo_is_turned_upright_and_transparency_becomes_white():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert read_image(saved(picture(), "JPEG", exif=exif)).size == (6, 8)
    assert read_image(Image.new("RGBA", (1, 1))).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("key", ["image", "path", "url"])
def test_a_string_never_names_a_file(llava, tmp_path, key):
    (path := tmp_path / "a.png").write_bytes(saved(picture()))
    for name in (str(path), path.as_uri()):
        with pytest.raises(gx.InvalidInputError, match="never opened or fetched"):
            llava.generate(message({"type": "image", key: name}), WORD)


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        ({"type": "image", "image": b"not a picture"}, "none of PNG"),
        ({"type": "image", "image": saved(picture())[:90]}, "cannot read the image"),
        ({"type": "image", "path": ROOT / "missing.png"}, "missing.png"),
        ({"type": "image"}, "an image is"),
        ({"type": "audio", "audio": np.zeros(9)}, "takes no sound"),
        ({"type": "video", "video": []}, "frames"),
    ],
)
def test_bad_parts_are_named(llava, part, reason):
    with pytest.raises(gx.InvalidInputError, match=reason):
        llava.generate(message(part), WORD)


def test_a_text_model_refuses_an_image_rather_than_ignore_it():
    with pytest.raises(gx.InvalidInputError, match="takes no images"):
        tiny_model("llama", CHAT).generate(message({"type": "image", "image": picture()}), WORD)


@pytest.fixture(scope="module")
def whisper():
    return gx.Model("openai/whisper-tiny", device="cpu")


@pytest.mark.model
def test_whisper_hears_a_command_under_a_grammar(whisper):
    commands = gx.Regex(r"Turn (on|off) the (hall|kitchen|bedroom) (light|fan)\.")
    samples, rate = soundfile.read(COMMAND)
    assert rate != 16000
    parts = [{"type": "audio", "audio": samples, "sampling_rate": rate, "language": "en"}]
    parts += [{"type": "audio", "audio": COMMAND}]
    for result in whisper.generate([message(part) for part in parts], commands):
        assert result.text == "Turn off the kitchen light."
        assert result.logprob > -8


@pytest.mark.model
@pytest.mark.parametrize(
    ("prompt", "reason"),
    [
        ("Hello", "one sound"),
        (message({"type": "audio", "audio": np.zeros(16000 * 31)}), "at most 30 seconds"),
        (message({"type": "audio", "audio": np.zeros(9, dtype=np.int16)}), "floats"),
        (message({"type": "audio", "audio": np.zeros(9), "language": "English"}), "one of af"),
        (message({"type": "audio", "audio": b"RIFF"}), "cannot read the sound"),
    ],
)
def test_what_whisper_cannot_hear_is_named(whisper, prompt, reason):
    with pytest.raises(gx.InvalidInputError, match=reason):
        whisper.generate(prompt, WORD)
