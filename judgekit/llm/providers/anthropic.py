"""Anthropic: single calls through litellm, and its Message Batches API in OpenAI's words."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from io import BytesIO
from typing import Any

from judgekit.llm.batch_transport import BatchTransport
from judgekit.llm.batches import BatchRecord, BatchResults, CancelledBatchError, Vendor
from judgekit.llm.chat import ChatModel
from judgekit.llm.endpoint import Endpoint, header_from
from judgekit.llm.model import Provider
from judgekit.llm.providers.litellm import LiteLLMTransport, import_litellm
from judgekit.llm.responses import finish_reason, read_error
from judgekit.llm.transport import (
    Call,
    Completion,
    RefusedParameterError,
    TransientError,
    Transport,
    Usage,
    response_format,
    with_cache_marker,
)

_NOT_OFFERED = ("logprobs", "seed")
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


def open_transport(endpoint: Endpoint) -> Transport:
    if endpoint.settings.batch:
        return BatchTransport(AnthropicBatches(endpoint))
    return LiteLLMTransport(endpoint)


PROVIDER = Provider(
    prefixes=("anthropic",),
    load=partial(ChatModel, transport=open_transport),
    batch_prefixes=("anthropic",),
)


class AnthropicBatches(Vendor):
    """The requests go up in one call, and one file of results comes back."""

    most_requests = 100_000
    most_bytes = 256_000_000
    route = "/v1/messages/batches"
    cursor = "after_id"

    def __init__(self, endpoint: Endpoint) -> None:
        base = endpoint.public or "https://api.anthropic.com"
        key = header_from(endpoint.key_variable)
        super().__init__(
            endpoint,
            base=base.removesuffix("/messages").removesuffix("/v1"),
            headers={"x-api-key": key or "none", "anthropic-version": "2023-06-01"},
        )
        self._model = endpoint.settings.model.removeprefix("anthropic/")

    def body(self, call: Call) -> Mapping[str, Any]:
        asked = call.parameters
        for name in _NOT_OFFERED:
            if name in asked:
                raise RefusedParameterError(f"Anthropic has no {name}", parameter=name)
        thinking: dict[str, Any] = {}
        if effort := asked.get("reasoning_effort"):
            thinking = _thinking_fields(self._model, effort, asked.get("max_tokens"))
        output = thinking.pop("output_config", {})
        if "response_format" in asked:
            schema = response_format(call.reply_type, "claude")["json_schema"]["schema"]
            output["format"] = {"type": "json_schema", "schema": schema}
        return {
            "model": self._model,
            "max_tokens": asked.get("max_tokens", self.endpoint.settings.max_tokens),
            "system": "\n\n".join(m["content"] for m in call.messages if m["role"] == "system"),
            "messages": [m for m in with_cache_marker(call.messages) if m["role"] != "system"],
            **{name: asked[name] for name in ("temperature", "top_p") if name in asked},
            **thinking,
            **({"output_config": output} if output else {}),
        }

    def line(self, custom_id: str, body: bytes) -> bytes:
        return f'{{"custom_id":"{custom_id}","params":'.encode() + body + b"}"

    async def create(self, lines: Sequence[bytes], token: str) -> str:
        requests = BytesIO(b'{"requests":[%s]}' % b",".join(lines))
        headers = {"Content-Type": "application/json"}
        return str((await self.json("POST", self.route, data=requests, headers=headers))["id"])

    def created(self, batch: Mapping[str, Any]) -> float:
        return datetime.fromisoformat(batch["created_at"]).timestamp()

    def may_be(self, batch: Mapping[str, Any], record: BatchRecord) -> bool:
        return bool(sum(batch["request_counts"].values()) == record.size)

    async def results(self, batch: str) -> BatchResults | None:
        if (await self.json("GET", f"{self.route}/{batch}"))["processing_status"] != "ended":
            return None
        # Not `results_url`, which behind a gateway would send the key to another host.
        return BatchResults(batch, [f"{self.route}/{batch}/results"], "ended")

    def read(self, result: Mapping[str, Any], call: Call) -> Completion:
        outcome = result["result"]
        match outcome["type"]:
            case "succeeded":
                return _completion(outcome["message"])
            case "canceled":
                raise CancelledBatchError
            case "expired":
                raise TransientError("its batch expired")
        error = outcome["error"]["error"]
        message = error["message"].replace("output_config.format", "response_format")
        message = message.replace("effort", "reasoning_effort")
        status = _STATUSES.get(error["type"], 500)
        raise read_error(status, message, {}, call=call, endpoint=self.endpoint)


def _completion(message: Mapping[str, Any]) -> Completion:
    usage = message["usage"]
    read = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    return Completion(
        refusal=(message.get("stop_details") or {}).get("explanation"),
        text="".join(block["text"] for block in message["content"] if block["type"] == "text"),
        finish_reason=finish_reason(message["stop_reason"]),
        usage=Usage(
            input=usage["input_tokens"] + read + written,
            output=usage["output_tokens"],
            cached_input=read,
            cache_write=written,
        ),
    )


def _thinking_fields(model: str, effort: str, max_tokens: int | None) -> dict[str, Any]:
    """Some models take an effort and others a budget, and litellm's list tells which."""
    litellm = import_litellm()
    try:
        fields = litellm.get_optional_params(
            model=model,
            custom_llm_provider="anthropic",
            reasoning_effort=effort,
            max_tokens=max_tokens,
            drop_params=False,
        )
    except litellm.BadRequestError:
        cause = f"{model} does not take reasoning_effort={effort}"
        raise RefusedParameterError(cause, parameter="reasoning_effort") from None
    wanted = ("max_tokens", "thinking", "output_config")
    return {name: fields[name] for name in wanted if name in fields}
