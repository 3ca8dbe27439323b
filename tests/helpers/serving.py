"""Our server on a free port of this machine, in a thread."""

import socket
import threading
from contextlib import contextmanager

import openai

from grammarx.serving.app import create_app, create_server

KEY = "secret"


@contextmanager
def serving(llm, max_requests=64, max_body_bytes=1 << 20):
    """Gives a client. The model is called "smol"."""
    limits = {"max_requests": max_requests, "max_body_bytes": max_body_bytes}
    app = create_app(llm, "smol", api_key=KEY, **limits)
    server = create_server(app)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        try:
            # Strictness has the client validate each reply against its types.
            with openai.OpenAI(
                base_url=url, api_key=KEY, max_retries=0, _strict_response_validation=True
            ) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def open_request(client, body, length=None):
    """A connection on which a chat request has been sent. Closing it abandons the request."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port))
    head = (
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {length or len(body)}\r\n\r\n"
    )
    connection.sendall(head.encode() + body.encode())
    return connection
