"""OpenAI and the servers that speak its protocol, called with no client library between."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import msgspec

from judgekit.errors import InputError
from judgekit.llm.batch_transport import BatchTransport
from judgekit.llm.batches import (
    BatchRecord,
    BatchResults,
    CancelledBatchError,
    FullQueueError,
    Vendor,
)
from judgekit.llm.chat import ChatModel
from judgekit.llm.endpoint import OPENAI_URL, Endpoint, HttpClient, header_from
from judgekit.llm.model import Provider
from judgekit.llm.prices import listed
from judgekit.llm.providers.litellm import LiteLLMTransport
from judgekit.llm.responses import read_response
from judgekit.llm.settings import JudgeSettings, provider_of
from judgekit.llm.transport import (
    CACHE_BREAKPOINT,
    NEEDS_BREAKPOINT,
    Call,
    Completion,
    RefusedParameterError,
    TransientError,
    Transport,
    response_format,
    with_cache_marker,
)

_ROUTE = "/v1/chat/completions"
_AT_A_TIME = 8
_ENDED = ("completed", "failed", "expired", "cancelled")
_ACCOUNT = {
    "OPENAI_ORG_ID": "OpenAI-Organization",
    "OPENAI_ORGANIZATION": "OpenAI-Organization",
    "OPENAI_PROJECT_ID": "OpenAI-Project",
}

# OpenAI serves these by its Responses API alone, to which litellm translates. Its list has more.
_RESPONSES_ONLY = re.compile(
    r"(openai/)?(responses/|codex-|computer-use|(gpt-\d|o\d).*-(pro|codex|deep-research)\b)"
)

_REASONS = re.compile(r"(ft:)?(o\d|gpt-[5-9](?!-chat))")
# Later models can have their reasoning off, so there it is for the server to refuse.
_ALWAYS_REASONS = re.compile(r"(ft:)?(o\d|gpt-5(?!\.|-chat))")
# litellm sends these no system message, and one cache key must stand for one request.
_NO_SYSTEM_ROLE = re.compile(r"o[34](-|$)")


def open_transport(endpoint: Endpoint) -> Transport:
    if endpoint.settings.batch:
        return BatchTransport(OpenAIBatches(endpoint))
    return DirectTransport(endpoint) if is_direct(endpoint) else LiteLLMTransport(endpoint)


def load(settings: JudgeSettings) -> ChatModel:
    if settings.batch and _needs_responses(settings.model):
        raise InputError(
            f"{settings.model} takes only OpenAI's Responses API, and `batch: true` sends chat "
            "completions. Leave it out, or choose another model."
        )
    return ChatModel(settings, open_transport)


PROVIDER = Provider(
    prefixes=("openai", "hosted_vllm", "llamafile", "lm_studio", "ollama", "ollama_chat"),
    load=load,
    batch_prefixes=("openai",),
)


def is_direct(endpoint: Endpoint) -> bool:
    """Whether the endpoint is certain to take OpenAI's chat completions."""
    model = endpoint.settings.model
    if endpoint.settings.transport == "litellm":
        return False
    if provider_of(model) == "openai":
        return not _needs_responses(model)
    if model.startswith("ollama"):  # Its own protocol is at the root.
        return (endpoint.public or "").endswith("/v1")
    return endpoint.url is not None


def _needs_responses(model: str) -> bool:
    return bool(_RESPONSES_ONLY.match(model)) or listed(model).get("mode") == "responses"


class DirectTransport(HttpClient, Transport):
    """One chat completion for each call."""

    def __init__(self, endpoint: Endpoint) -> None:
        headers = _headers(endpoint) | {"Content-Type": "application/json"}
        super().__init__(endpoint, base=endpoint.public or OPENAI_URL, headers=headers)
        self._reasons = False
        self._turn = asyncio.Semaphore(_AT_A_TIME)

    async def send(self, call: Call) -> Completion:
        body = _body(call, self.endpoint, reasons=self._reasons)
        response, data = await self.request("POST", "/chat/completions", data=_encoded(body))
        # Replies come in bursts. Taken a few at a time, their next calls need not wait until the
        # whole burst is stored. One at a time, each step would find the processor's caches cold.
        async with self._turn:
            await asyncio.sleep(0)
        try:
            return read_response(
                response.status, data, response.headers, call=call, endpoint=self.endpoint
            )
        except RefusedParameterError as refusal:
            if "max_tokens" not in body or "'max_completion_tokens' instead" not in str(refusal):
                raise
            # A reasoning model under a name of its own. Without a limit, no budget would hold.
            self._reasons = True
            raise TransientError(str(refusal)) from None


class OpenAIBatches(Vendor):
    """A file of requests goes up, and files of results come back."""

    most_requests = 50_000
    most_bytes = 200_000_000
    route = "/batches"
    cursor = "after"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint, base=endpoint.public or OPENAI_URL, headers=_headers(endpoint))

    def body(self, call: Call) -> Mapping[str, Any]:
        return _body(call, self.endpoint)

    def line(self, custom_id: str, body: bytes) -> bytes:
        start = f'{{"custom_id":"{custom_id}","method":"POST","url":"{_ROUTE}","body":'
        return start.encode() + body + b"}\n"

    async def create(self, lines: Sequence[bytes], token: str) -> str:
        import aiohttp

        form = aiohttp.FormData({"purpose": "batch"})
        form.add_field("file", BytesIO(b"".join(lines)), filename=f"judgekit-{token}.jsonl")
        request = {
            "input_file_id": (await self.json("POST", "/files", data=form))["id"],
            "endpoint": _ROUTE,
            "completion_window": "24h",
            "metadata": {"judgekit": token},
        }
        return str((await self.json("POST", self.route, json=request))["id"])

    def created(self, batch: Mapping[str, Any]) -> float:
        return float(batch["created_at"])

    def may_be(self, batch: Mapping[str, Any], record: BatchRecord) -> bool:
        return (batch.get("metadata") or {}).get("judgekit") == record.token

    async def results(self, batch: str) -> BatchResults | None:
        found = await self.json("GET", f"{self.route}/{batch}")
        if found["status"] not in _ENDED:
            return None
        errors = (found.get("errors") or {}).get("data") or []
        words = "; ".join(f"{error.get('code')}: {error.get('message')}" for error in errors[:3])
        if "token_limit_exceeded" in words:
            raise FullQueueError(self.endpoint.scrub(words))
        files = filter(None, (found.get("output_file_id"), found.get("error_file_id")))
        paths = [f"/files/{file}/content" for file in files]
        return BatchResults(batch, paths, found["status"], self.endpoint.scrub(words))

    def read(self, result: Mapping[str, Any], call: Call) -> Completion:
        response = result.get("response") or {}
        body = response.get("body") or {}
        error = body.get("error") or result.get("error") or {}
        if error.get("code") == "batch_cancelled":
            raise CancelledBatchError
        if error.get("code") == "batch_expired":
            raise TransientError("its batch expired")
        data = json.dumps({"error": error} if error else body).encode()
        status = response.get("status_code", 500)
        return read_response(status, data, {}, call=call, endpoint=self.endpoint)


def _headers(endpoint: Endpoint) -> dict[str, str]:
    headers = {"User-Agent": "judgekit"}
    if provider_of(endpoint.settings.model) == "openai":
        for variable, name in _ACCOUNT.items():
            if value := header_from(variable):
                headers[name] = value
    if not endpoint.login and (key := header_from(endpoint.key_variable)):
        headers["Authorization"] = f"Bearer {key}"
    return headers


def _body(call: Call, endpoint: Endpoint, *, reasons: bool = False) -> dict[str, Any]:
    """A parameter that the model is known to refuse raises at once."""
    model = endpoint.settings.model.split("/", 1)[-1]
    body = {"model": model, "messages": call.messages, **call.parameters}
    if "response_format" in body:
        body["response_format"] = response_format(call.reply_type, model)
    if NEEDS_BREAKPOINT.search(model):
        body["messages"] = with_cache_marker(call.messages, CACHE_BREAKPOINT)
    if _ALWAYS_REASONS.match(model):
        _refuse_sampling(call, model)
    if _NO_SYSTEM_ROLE.match(model):
        body["messages"] = [
            message | {"role": "user"} if message["role"] == "system" else message
            for message in call.messages
        ]
    if "max_tokens" in body and (reasons or _REASONS.match(model)):
        body["max_completion_tokens"] = body.pop("max_tokens")  # The name that such models know.
    return body


def _encoded(body: Mapping[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:  # Half of a surrogate pair, which only an escape can carry.
        return json.dumps(body).encode()


def _refuse_sampling(call: Call, model: str) -> None:
    for name, value in call.parameters.items():
        if name in ("top_p", "logprobs") or (name == "temperature" and value != 1):
            raise RefusedParameterError(f"{model} does not take {name}={value}", parameter=name)
