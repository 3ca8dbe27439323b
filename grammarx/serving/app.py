"""The routes. A request holds its place only while its client is connected."""

from __future__ import annotations

import asyncio
import hmac
import json
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Any

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from grammarx.errors import InvalidInputError, QueueFullError
from grammarx.serving.choices import Choice, Json
from grammarx.serving.refusals import refusal
from grammarx.serving.replies import Reply
from grammarx.serving.requests import ChatRequest, CompletionRequest

if TYPE_CHECKING:
    from grammarx.decoding.model import Model

_BODY_SECONDS = 60  # A client that stalls in mid-body would otherwise keep its place for ever.
# A request is lost if it is sent just as the server closes an idle connection. So the client must
# close first: OpenAI's does after 5 s, which is uvicorn's own default, and proxies after 60.
_IDLE_SECONDS = 75

_Kind = type[ChatRequest] | type[CompletionRequest]


def create_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(app, log_level="warning", timeout_keep_alive=_IDLE_SECONDS)
    return uvicorn.Server(config)


def create_app(
    llm: Model, name: str, *, api_key: str | None, max_requests: int, max_body_bytes: int
) -> FastAPI:
    def check_key(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.encode("latin-1"), (api_key or "").encode())
        if api_key is not None and not (is_right and scheme.lower() == "bearer"):
            raise HTTPException(401, "the API key is missing or wrong")

    server = _Server(llm, name, max_requests, max_body_bytes)
    card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "grammarx"}
    app = FastAPI(openapi_url=None, dependencies=[Depends(check_key)])
    app.add_exception_handler(HTTPException, lambda _, error: _refused(error))

    @app.post("/v1/chat/completions")
    async def chat() -> Response:
        return _Exchange(server, ChatRequest)

    @app.post("/v1/completions")
    async def complete() -> Response:
        return _Exchange(server, CompletionRequest)

    @app.get("/v1/models")
    async def models() -> Response:
        return _json({"object": "list", "data": [card]})

    @app.get("/v1/models/{model:path}")
    async def model(model: str) -> Response:
        server.check_name(model)
        return _json(card)

    return app


class _Server:
    def __init__(self, llm: Model, name: str, max_requests: int, max_body_bytes: int) -> None:
        self._llm, self._name = llm, name
        self._places, self._max_body_bytes = max_requests, max_body_bytes

    def check_name(self, name: str | None) -> None:
        if name not in (None, self._name):
            raise HTTPException(404, f"this server has only the model {self._name!r}")

    async def answer(self, kind: _Kind, request: Request, send: Send) -> None:
        if not self._places:
            raise QueueFullError("too many requests are in progress; try again later")
        self._places -= 1
        try:
            body = await self._body(request)
            work = asyncio.create_task(self._generate(kind, body, request, send))
            hang_up = asyncio.ensure_future(request.receive())  # Nothing else follows the body.
            try:
                await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
            finally:
                hang_up.cancel()
                work.cancel()
                with suppress(asyncio.CancelledError):
                    await work
        finally:
            self._places += 1

    async def _body(self, request: Request) -> bytes:
        # A web page may post a form to a local server, but JSON only with the server's leave.
        content_type = request.headers.get("content-type", "").partition(";")[0]
        if content_type.strip().lower() != "application/json":
            raise HTTPException(415, "send the header Content-Type: application/json")
        too_large = HTTPException(413, f"the body is over {self._max_body_bytes:,} bytes")
        if int(request.headers.get("content-length", 0)) > self._max_body_bytes:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > self._max_body_bytes:
                        raise too_large
        except TimeoutError:
            raise HTTPException(408, f"the body took over {_BODY_SECONDS} seconds") from None
        return bytes(body)

    async def _generate(self, kind: _Kind, body: bytes, request: Request, send: Send) -> None:
        fields = await asyncio.to_thread(_read, kind, body)
        self.check_name(fields.model)
        job = await asyncio.to_thread(fields.job, self._llm.vocabulary.size)
        async with AsyncExitStack() as streams:
            choices = []
            for prompt, options in zip(job.prompts, job.options, strict=True):
                stream = self._llm.astream(prompt, job.constraint, **options)
                choices.append(Choice(await streams.enter_async_context(stream), job))
            reply = Reply(fields, choices, self._name)
            if fields.stream:
                events = StreamingResponse(_events(reply.chunks()), media_type="text/event-stream")
                await events.stream_response(send)
            else:
                await _json(await reply.whole())(request.scope, request.receive, send)


class _Exchange(Response):
    """It reads the request as well, so that one task can watch the connection throughout."""

    def __init__(self, server: _Server, kind: _Kind) -> None:
        super().__init__()
        self._server, self._kind = server, kind

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._server.answer(self._kind, Request(scope, receive), send)
        except (ClientDisconnect, ConnectionError):
            return
        except Exception as error:
            await _refused(error)(scope, receive, send)


def _read(kind: _Kind, body: bytes) -> ChatRequest | CompletionRequest:
    try:
        data = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"the body is not usable JSON: {error}") from None
    return kind.model_validate(data)


async def _events(chunks: AsyncIterator[Json]) -> AsyncIterator[str]:
    try:
        async for chunk in chunks:
            yield f"data: {json.dumps(chunk)}\n\n"
    except Exception as error:  # The status has been sent, so the error comes as an event.
        yield f"data: {json.dumps(refusal(error)[1])}\n\n"
    yield "data: [DONE]\n\n"


def _json(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    # ASCII, because a message may quote a lone surrogate from the request.
    return Response(json.dumps(body), status, headers, media_type="application/json")


def _refused(error: Exception) -> Response:
    status, body = refusal(error)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
    return _json(body, status, headers.get(status))
