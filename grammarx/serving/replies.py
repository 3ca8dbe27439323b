"""The bodies of replies, whole or in chunks."""

from __future__ import annotations

import time
import uuid
from collections.abc import AsyncIterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from grammarx.serving.choices import Choice, Json
from grammarx.serving.requests import ChatRequest, CompletionRequest

if TYPE_CHECKING:
    from grammarx.decoding.task import TokenLogprob

_LEAST_LOGPROB = -9999.0  # OpenAI's stand-in for minus infinity, which JSON lacks.


class Reply:
    def __init__(
        self, request: ChatRequest | CompletionRequest, choices: Sequence[Choice], model: str
    ) -> None:
        self._request, self._choices = request, choices
        self._is_chat = isinstance(request, ChatRequest)
        self._head = {
            "id": ("chatcmpl-" if self._is_chat else "cmpl-") + uuid.uuid4().hex,
            "created": int(time.time()),
            "model": model,
        }

    async def whole(self) -> Json:
        entries = []
        for index, choice in enumerate(self._choices):
            async for _ in choice.deltas():
                pass
            body = {"message": choice.message()} if self._is_chat else {"text": choice.text}
            entries.append({"index": index, **body, **self._ending(choice)})
        kind = "chat.completion" if self._is_chat else "text_completion"
        return {**self._head, "object": kind, "choices": entries, "usage": self._usage()}

    async def chunks(self) -> AsyncIterator[Json]:
        """One choice after another. The model works on all of them at once."""
        kind = "chat.completion.chunk" if self._is_chat else "text_completion"
        head = {**self._head, "object": kind}

        def chunk(index: int, delta: Json, ending: Json | None = None) -> Json:
            body = {"delta": delta} if self._is_chat else {"text": delta.get("content", "")}
            ending = ending or {"finish_reason": None, "logprobs": None}
            return {**head, "choices": [{"index": index, **body, **ending}]}

        for index, choice in enumerate(self._choices):
            if self._is_chat:
                yield chunk(index, {"role": "assistant", "content": ""})
            async for delta in choice.deltas():
                yield chunk(index, delta)
            yield chunk(index, {}, self._ending(choice))
        if self._request.stream_options.include_usage:
            yield {**head, "choices": [], "usage": self._usage()}

    def _ending(self, choice: Choice) -> Json:
        wanted, tokens = self._request.logprobs, choice.result.logprobs
        logprobs = None
        if wanted is not None and wanted is not False:
            logprobs = _chat_logprobs(tokens) if self._is_chat else _completion_logprobs(tokens)
        return {**choice.ending(), "logprobs": logprobs}

    def _usage(self) -> Json:
        results = [choice.result for choice in self._choices]
        read = sum(result.prompt_tokens for result in results[:: self._request.n])
        thought = sum(result.thinking_tokens for result in results)
        written = thought + sum(len(result.tokens) for result in results)
        return {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "completion_tokens_details": {"reasoning_tokens": thought},
        }


def _text(token: TokenLogprob) -> str:
    return token.data.decode(errors="replace")


def _logprob(token: TokenLogprob) -> float:
    return max(token.logprob, _LEAST_LOGPROB)


def _chat_logprobs(tokens: Sequence[TokenLogprob]) -> Json:
    def entry(token: TokenLogprob) -> Json:
        return {"token": _text(token), "bytes": list(token.data), "logprob": _logprob(token)}

    content = [entry(token) | {"top_logprobs": list(map(entry, token.top))} for token in tokens]
    return {"content": content, "refusal": None}


def _completion_logprobs(tokens: Sequence[TokenLogprob]) -> Json:
    texts = list(map(_text, tokens))
    return {
        "tokens": texts,
        "token_logprobs": list(map(_logprob, tokens)),
        "top_logprobs": [{_text(top): _logprob(top) for top in token.top} for token in tokens],
        "text_offset": list(accumulate(map(len, texts), initial=0))[:-1],
    }
