"""`grammarx serve`."""

from __future__ import annotations

import socket
from ipaddress import ip_address
from typing import Annotated

from typer import Option

from grammarx.cli import options
from grammarx.cli.output import report
from grammarx.defaults import DEFAULT_MODEL
from grammarx.errors import InvalidInputError


def serve(
    model: Annotated[
        str, Option(metavar="NAME", help="A model on the Hugging Face Hub, or its folder.")
    ] = DEFAULT_MODEL,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    api_key: Annotated[
        str | None,
        Option(metavar="KEY", envvar="GRAMMARX_API_KEY", help="Answer only requests with this."),
    ] = None,
    served_model_name: Annotated[
        str | None, Option(metavar="NAME", help="What requests call the model.")
    ] = None,
    max_context: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Tokens of prompt and reply; by default, the model's own."),
    ] = None,
    max_requests: Annotated[
        int, Option(min=1, metavar="N", help="Requests in progress or waiting. More get 429.")
    ] = 64,
    max_body_bytes: Annotated[
        int, Option(min=1, metavar="N", help="A larger request gets 413.")
    ] = 16 << 20,
) -> None:
    """Serve a model behind OpenAI's API, with structured outputs and tool calls."""
    try:
        from grammarx.serving.app import create_app, create_server
    except ModuleNotFoundError as error:
        raise InvalidInputError(
            f"serve needs {error.name}; install grammarx with its serve extra"
        ) from error
    if api_key == "":
        raise InvalidInputError("--api-key is empty; give a key, or leave the option out")
    with _bound(host, port) as listener:  # Before the model loads, which can take minutes.
        llm = options.load_model(model)
        config = llm.model.config.get_text_config(decoder=True)
        llm.max_context = max_context or getattr(config, "max_position_embeddings", None)
        name = served_model_name or model
        app = create_app(
            llm, name, api_key=api_key, max_requests=max_requests, max_body_bytes=max_body_bytes
        )
        address, port = listener.getsockname()[:2]
        if api_key is None and not ip_address(address).is_loopback:
            report("warning: anyone who can reach this address can use the model; set --api-key")
        report(
            f"Serving {name} at http://{f'[{address}]' if ':' in address else address}:{port}/v1"
        )
        create_server(app).run([listener])


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if not host:
        raise InvalidInputError("--host is empty; give an address, such as 127.0.0.1")
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        raise InvalidInputError(f"cannot listen on {host}, port {port}: {error}") from error
