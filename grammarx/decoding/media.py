"""Images and sound in chat messages.

A string is never taken for a path or an address, since messages may come from a stranger. Only a
`Path` names a file.
"""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grammarx.errors import InvalidInputError

Part = Mapping[str, Any]

_KINDS = {"image": "image", "image_url": "image", "audio": "audio", "input_audio": "audio"}
_SOURCE_KEYS = (*_KINDS, "path", "url")
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")  # Some others run outside programs.
_MAX_SECONDS = 3600  # A few kilobytes of compressed silence can unpack to gigabytes.


def with_plain_parts(prompt: Any) -> tuple[Any, list[Part]]:
    """The prompt with each image and sound as the bare part that templates expect, and those parts.

    Each of the parts has a "type" of "image" or "audio", and a "source".
    """
    found: list[Part] = []

    def plain(part: Any) -> Any:
        kind = part.get("type") if isinstance(part, Mapping) else None
        if kind in ("video", "video_url"):
            raise InvalidInputError("Model does not read video; pass some of its frames as images")
        if not isinstance(kind, str) or kind not in _KINDS:
            return part
        source = next((part[key] for key in _SOURCE_KEYS if part.get(key) is not None), None)
        found.append({**part, "type": _KINDS[kind], "source": source})
        return {"type": _KINDS[kind]}

    def has_parts(message: Any) -> bool:
        return isinstance(message, Mapping) and isinstance(message.get("content"), list | tuple)

    if not isinstance(prompt, list | tuple):
        return prompt, found
    messages = [
        {**m, "content": [*map(plain, m["content"])]} if has_parts(m) else m for m in prompt
    ]
    return messages, found


def text_of(prompt: Any) -> str:
    """All the text of a prompt's messages. Whatever is malformed is left for the template."""
    if not isinstance(prompt, list | tuple):
        return prompt if isinstance(prompt, str) else ""
    texts = []
    for message in prompt:
        content = message.get("content") if isinstance(message, Mapping) else None
        for part in content if isinstance(content, list | tuple) else [content]:
            texts.append(part.get("text") if isinstance(part, Mapping) else part)
    return "\n".join(text for text in texts if isinstance(text, str))


def processor_arguments(processor: Any, parts: Sequence[Part]) -> dict[str, Any]:
    """The images and sounds, as a processor takes them."""
    arguments: dict[str, Any] = {}
    if images := [part for part in parts if part["type"] == "image"]:
        _component(processor, "image_processor", "images")
        arguments["images"] = [read_image(part["source"]) for part in images]
    if sounds := [part for part in parts if part["type"] == "audio"]:
        extractor = _component(processor, "feature_extractor", "sound")
        arguments["sampling_rate"] = rate = extractor.sampling_rate
        arguments["audio"] = [_read_sound(part, rate) for part in sounds]
    return arguments


def _component(processor: Any, name: str, what: str) -> Any:
    if (component := getattr(processor, name, None)) is None:
        raise InvalidInputError(
            f"this model takes no {what}; load one that does by its name, or pass its processor in "
            "place of the tokenizer"
        )
    return component


def read_image(source: Any) -> Any:
    """An upright RGB picture. What is transparent becomes white."""
    images, operations = _library("PIL.Image"), _library("PIL.ImageOps")
    try:
        if isinstance(source, np.ndarray):
            source = images.fromarray(source)
        elif not isinstance(source, images.Image):
            source = images.open(_file(source, "an image is a PIL image"), formats=_IMAGE_FORMATS)
        picture = operations.exif_transpose(source).convert("RGBA")
    except images.UnidentifiedImageError as error:
        raise InvalidInputError(f"the image is none of {', '.join(_IMAGE_FORMATS)}") from error
    except InvalidInputError:
        raise
    except (OSError, ValueError, TypeError, SyntaxError, images.DecompressionBombError) as error:
        raise InvalidInputError(f"cannot read the image: {error}") from error
    return images.alpha_composite(images.new("RGBA", picture.size, "white"), picture).convert("RGB")


def _read_sound(part: Part, wanted_rate: int) -> NDArray[np.float32]:
    """One channel, at the model's rate."""
    source, rate = part["source"], part.get("sampling_rate", wanted_rate)
    if hasattr(source, "shape"):
        samples = np.asarray(source)
        if samples.ndim != 1 or samples.dtype.kind != "f" or not isinstance(rate, int) or rate < 1:
            raise InvalidInputError(
                "an array of sound has one dimension, floats from -1 to 1, and a whole number as "
                "its sampling_rate"
            )
    else:
        files = _library("soundfile")
        try:
            with files.SoundFile(_file(source, "a sound is an array")) as file:
                rate = file.samplerate
                channels = file.read(_MAX_SECONDS * rate + 1, "float32", always_2d=True)
        except files.LibsndfileError as error:
            raise InvalidInputError(f"cannot read the sound: {error.error_string}") from error
        samples = channels.mean(axis=1)
    if not 0 < len(samples) <= _MAX_SECONDS * rate:
        raise InvalidInputError(f"the sound is empty, or longer than {_MAX_SECONDS:,} seconds")
    samples = samples.astype(np.float32)
    return samples if rate == wanted_rate else _library("soxr").resample(samples, rate, wanted_rate)


def _file(source: Any, usual: str) -> io.BytesIO:
    encoded = None
    if isinstance(source, Mapping):  # OpenAI's forms
        source, encoded = source.get("url"), source.get("data")
    if isinstance(source, str) and source.startswith("data:"):
        encoded = source.partition(";base64,")[2]
    try:
        if isinstance(encoded, str):
            return io.BytesIO(base64.b64decode(encoded))
        if isinstance(source, os.PathLike):
            return io.BytesIO(Path(source).read_bytes())
    except OSError as error:
        raise InvalidInputError(f"cannot read {source}: {error.strerror}") from error
    except ValueError as error:
        raise InvalidInputError(f"cannot read the attachment: {error}") from error
    if isinstance(source, bytes):
        return io.BytesIO(source)
    raise InvalidInputError(
        f"{usual}, a pathlib.Path, a file's bytes or a data: URL, not {source!r:.60}; a string is "
        "never opened or fetched"
    )


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InvalidInputError(
            f"this needs {name}; install grammarx with its media extra"
        ) from error
