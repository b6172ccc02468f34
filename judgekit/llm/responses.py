"""Reads what servers answer: completions, and errors in each server's own words."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypedDict

import msgspec

from judgekit.errors import JudgeError
from judgekit.llm.endpoint import Endpoint
from judgekit.llm.logprobs import Token
from judgekit.llm.model import CallError, TooLongError
from judgekit.llm.reply import lone_object, text_of
from judgekit.llm.transport import (
    BadReplyError,
    Call,
    Completion,
    CrowdedError,
    RateLimitError,
    RefusedParameterError,
    TransientError,
    Usage,
)

_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
_ENDINGS = {
    "length": "length|max_.*tokens|context_window",
    "content_filter": "filter|refusal|sensitive|safety|recitation|guardrail",
    "stop": "stop|^end|eos|^complete|^finish(ed)?$|^(tool|function)_|^normal|success|unspecified",
}

_THINKING_FIELDS = ("reasoning_content", "reasoning", "thinking")
_ONLY_THINKING = (
    "The model wrote only in the reasoning field, and a draft there is no verdict. "
    "Turn its thinking off, or correct the server's reasoning parser."
)

_UNBILLED = {*range(400, 500), 529} - {408, 499}
_CODE_FIELDS = ("code", "type", "error_code", "quotaId")
_NUMBER = re.compile(r"\d+(\.\d+)?")


class _Logprobs(TypedDict, total=False):
    content: list[Token] | None


class _ChoiceFields(TypedDict, total=False):
    message: Any
    finish_reason: Any
    error: Any
    logprobs: _Logprobs | None


class _ResponseFields(TypedDict, total=False):
    choices: list[_ChoiceFields]
    usage: Any
    error: Any


_DECODER = msgspec.json.Decoder(_ResponseFields)


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.I)


_TOO_LONG = _any_of(
    r"context.?(length|window|size|limit)",  # OpenAI, vLLM, llama.cpp, LM Studio
    r"(prompt|input) is too long",  # Anthropic, Bedrock
    r"maximum number of tokens",  # Gemini
    r"tokens exceed the configured limit",  # OpenAI
    r"maximum (model|prompt|input) length",  # vLLM, xAI
    r"reduce the length of the messages",  # Groq
    r"current length is \d+ while limit is",  # Cerebras
    r"`inputs` tokens \+ `max_new_tokens` must be",  # Text Generation Inference
)
_CROWDED = _any_of(r"context size has been exceeded")  # llama.cpp, whose slots share one context
_CUT_OFF = _any_of(
    r"model output limit was reached",  # OpenAI, where thinking took all the room
    r"max completion tokens reached",  # Groq
)
# Not "exceeded your current quota", which Gemini also says of a limit per minute.
_NO_CREDIT = _any_of(
    r"insufficient_quota|billing_hard_limit|credit.balance",
    r"(spend|organization_usage)_limit_(exceeded|reached)",
    r"reached your (specified )?(workspace )?API usage limits",  # Anthropic
)
_DAILY_QUOTA = _any_of(r"\w+PerDay[\w-]*")  # Gemini's quotaId
_BAD_KEY = _any_of(r"(invalid|incorrect).(x-)?api.key", r"api.key.(not valid|invalid)")
_NO_MODEL = _any_of(
    r"model_not_found|(invalid|unknown|no such|not a valid) model",
    r"model( \S+)? (does not|not) (exist|found)",
)
_OBJECTION = _any_of(
    r"support|allowed|permitted|unrecognized|unknown|unexpected|invalid|available|must|deprecated",
    r"cannot|not enabled|may only|grammar is too large",
)
_TOO_MANY = _any_of(r"less than|at most|more than|greater than")
_OTHER_NAMES = {
    "response_format": r"json.?schema|structured outputs?|response.?schema|output_format"
    r"|compiled grammar|maxItems",
    "logprobs": "top_logprobs",
    "max_tokens": "max_completion_tokens",
}
"""What servers call a parameter, besides its own name."""


def read_response(
    status: int, data: bytes, headers: Mapping[str, str], *, call: Call, endpoint: Endpoint
) -> Completion:
    """The completion in an HTTP response. Raises what `read_error` makes of any other."""
    if not 200 <= status < 300:
        raise read_error(status, data, headers, call=call, endpoint=endpoint)
    try:
        response = _decode(data)
    except (ValueError, RecursionError):
        raise TransientError("the server's response is not JSON") from None
    return read_completion(response, headers, call=call, endpoint=endpoint)


def read_completion(
    response: Mapping[str, Any], headers: Mapping[str, str], *, call: Call, endpoint: Endpoint
) -> Completion:
    """A chat completion in OpenAI's protocol."""
    try:
        if error := _error_in(response) or _error_in(choice := response["choices"][0]):
            # Gateways that have already sent their 200 put the real status into the body.
            code = error.get("code") if isinstance(error, dict) else None
            status = code if isinstance(code, int) and code >= 400 else 502
            body = json.dumps({"error": error}).encode()
            raise read_error(status, body, headers, call=call, endpoint=endpoint)
        message, finish = choice.get("message") or {}, choice.get("finish_reason")
        # litellm reports an ending that it does not know, and some errors, as "stop".
        native = _kept(choice, "native_finish_reason") if finish == "stop" else None
        refusal = message.get("refusal") or _kept(message, "refusal")
        text = _text(message.get("content") or "")
        # Some servers hold the thinking to the schema, and the model ends with that object.
        thoughts = [] if text.strip() else [message.get(name) for name in _THINKING_FIELDS]
        thought = next((one for one in thoughts if one and isinstance(one, str)), "")
        tokens = (choice.get("logprobs") or {}).get("content")
        return Completion(
            text=lone_object(thought) if thought else text,
            finish_reason=finish_reason(native or finish),
            refusal=str(refusal) if refusal else None,
            tokens=tokens if isinstance(tokens, list) else (),
            usage=_usage(response.get("usage")),
            advice=_ONLY_THINKING if thought else "",
        )
    except _MISSHAPEN:
        raise TransientError("the server's response holds no reply") from None


def finish_reason(ending: object) -> str:
    """In OpenAI's words. Any other ending broke the reply off, however whole its text looks."""
    if not ending or ending == "stop":
        return "stop"
    for reason, words in _ENDINGS.items():
        if re.search(words, str(ending), re.IGNORECASE):
            return reason
    word = ending if re.fullmatch(r"[A-Za-z_]{1,40}", str(ending)) else "unknown"
    raise TransientError(f"the reply broke off (finish reason: {word})")


def read_error(
    status: int, body: bytes | str, headers: Mapping[str, str], *, call: Call, endpoint: Endpoint
) -> CallError | JudgeError:
    """Which of our few kinds of failure an HTTP error is. A body of text is the message alone."""
    error = _HttpError(status, body, headers, call, endpoint)
    failure = error.of_access() or error.of_call()
    if isinstance(failure, CallError):
        failure.was_sent = True
        failure.may_be_billed &= isinstance(failure, BadReplyError) or status not in _UNBILLED
    return failure


class _HttpError:
    def __init__(
        self,
        status: int,
        body: bytes | str,
        headers: Mapping[str, str],
        call: Call,
        endpoint: Endpoint,
    ) -> None:
        message, fields = (body, []) if isinstance(body, str) else _error_body(body)
        self.status, self.call, self.endpoint = status, call, endpoint
        self.server = endpoint.public or "The provider"
        self.headers = {name.lower(): value for name, value in reversed([*headers.items()])}
        self.message = " ".join(endpoint.scrub(message).split())
        self.cause = f"HTTP {status}: {self.message:.300}"
        self.codes = " ".join(value for name, value in fields if name in _CODE_FIELDS)
        """Names for programs, such as `insufficient_quota`. Unlike words, they quote no prompt."""
        self.delay = dict(fields).get("retryDelay", "").removesuffix("s")
        """Google sends it in place of a header."""
        self.rejected = dict(fields).get("failed_generation", "").strip()
        """The reply that Groq would not pass on, or its reason."""

    def of_access(self) -> JudgeError | None:
        """A failure of the route or the account, whatever the call was."""
        status, server, endpoint = self.status, self.server, self.endpoint
        if status == 407:
            return JudgeError("The proxy wants a login. Put it into HTTPS_PROXY or HTTP_PROXY.")
        if 300 <= status < 400:
            # Without its query, which can repeat a secret.
            target = self.headers.get("location", "").partition("?")[0].rpartition("@")[2]
            return JudgeError(
                f"{server} redirects to {endpoint.scrub(target)!r:.200} (HTTP {status}). "
                "The key is not sent on: if you trust that address, make it the endpoint."
            )
        if status == 401 or self._says(_BAD_KEY):
            # The server's words are left out, as they often hold a part of the key.
            problem = "rejected the key. Check" if endpoint.key else "needs a valid key. Set"
            return JudgeError(f"{server} {problem} {endpoint.key_variable}.")
        if status == 402 and self._wait() is not None:  # OpenRouter, until other calls have ended.
            return None
        if status == 402 or self._says(_NO_CREDIT):
            return JudgeError(
                f"{server} says that the account has no credit, or has reached its spending "
                f"limit ({self.cause})."
            )
        # It comes with a delay of seconds, as if it were a limit per minute.
        if status == 429 and (quota := _DAILY_QUOTA.search(self.codes)):
            return JudgeError(
                f"{server} says that the day's quota is used up ({endpoint.scrub(quota[0]):.100}). "
                "Run the same command when it has been renewed, and it resumes."
            )
        return None

    def of_call(self) -> CallError | JudgeError:
        status, message, cause, endpoint = self.status, self.message, self.cause, self.endpoint
        if _CROWDED.match(message) or self._says(_CROWDED):
            return CrowdedError(cause)
        if status == 400 and re.search("json_validate_failed|tool_use_failed", self.codes):
            text = self.rejected
            is_open = text.startswith("{") and not text.endswith("}")
            is_cut = is_open or not text or bool(_CUT_OFF.match(text)) or self._says(_CUT_OFF)
            return BadReplyError(cause, text=lone_object(text), is_cut=is_cut)
        if status == 413 or (
            status not in (402, 429) and _TOO_LONG.search(f"{message} {self.codes}")
        ):
            return TooLongError.because(cause)
        if status == 400 and self._says(_CUT_OFF):
            return BadReplyError(cause)
        if status in (400, 403, 422, 501) and (parameter := _refused_parameter(message, self.call)):
            return RefusedParameterError(cause, parameter=parameter)
        if status == 429 and "request too large" in message.lower():  # For a whole minute's tokens.
            return CallError(
                f"{cause.rstrip('.')}. No wait mends this: set context_tokens below the account's "
                "limit, lower max_tokens, or have the limit raised."
            )
        if status in (402, 408, 409, 429) or status >= 500:
            kind = RateLimitError if status in (402, 429) else TransientError
            return kind(cause, retry_after=self._wait())
        if status in (404, 405) or self._says(_NO_MODEL):
            too = ", and that the endpoint is whole; most end in /v1" if endpoint.url else ""
            lacking = f"{self.server} has no model {endpoint.settings.model!r}"
            return JudgeError(f"{lacking} ({cause}). Check the name{too}.")
        if status == 403 and not re.search("moderation|flagged|policy", message, re.I):
            fix = f"Check {endpoint.key_variable}."
            return JudgeError(f"{self.server} denies access ({cause}). {fix}")
        return CallError(cause)

    def _says(self, pattern: re.Pattern[str]) -> bool:
        """In the server's own words. Errors can quote the prompt, and trajectories hold errors."""
        return bool(pattern.search(self.codes)) or any(
            found[0] not in text_of(self.call.messages) for found in pattern.finditer(self.message)
        )

    def _wait(self) -> float | None:
        """The seconds that the server asks for. `Retry-After` holds a number or a date."""
        after = self.headers.get("retry-after", "")
        milliseconds = self.headers.get("retry-after-ms", "")
        for text, unit in ((milliseconds, 0.001), (after, 1), (self.delay, 1)):
            if _NUMBER.fullmatch(text.strip()):
                return float(text) * unit
        date = parsedate_tz(after)
        return max(0, mktime_tz(date) - time.time()) if date else None


def _error_body(data: bytes) -> tuple[str, list[tuple[str, str]]]:
    """Its message, and all its strings with the names of their fields."""
    text = data.decode(errors="replace")
    try:
        found = json.loads(text)
        fields = list(_texts(found))
    except (ValueError, RecursionError):
        return text, []
    if isinstance(found, list) and len(found) == 1:  # Gemini, in OpenAI's protocol.
        found = found[0]
    raw = None
    for name in ("error", "detail", "message"):
        if isinstance(found, dict) and found.get(name):
            found = found[name]
        if isinstance(found, dict) and isinstance(found.get("metadata"), dict):
            raw = found["metadata"].get("raw")
    message = found if isinstance(found, str) else text
    if not raw:
        return message, fields
    # OpenRouter wraps the error of the provider behind it.
    raw = raw if isinstance(raw, str) else json.dumps(raw)
    cause, more = _error_body(raw.encode(errors="replace"))
    return f"{message}: {cause}", fields + more


def _refused_parameter(message: str, call: Call) -> str | None:
    """The first of the sent parameters that an objection names. Later ones are often advice."""
    if not _OBJECTION.search(message):
        return None
    names = {name: _OTHER_NAMES.get(name, name) for name in call.parameters}
    named = [
        (found.start(), name)
        for name, others in names.items()
        if (found := re.search(rf"\b({name}|{others})\b", message, re.I))
    ]
    first = min(named)[1] if named else None
    return "top_logprobs" if first == "logprobs" and _TOO_MANY.search(message) else first


def _texts(found: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(found, str):
        yield name, found
    elif isinstance(found, dict):
        for key, value in found.items():
            yield from _texts(value, key)
    elif isinstance(found, list):
        for value in found:
            yield from _texts(value, name)


def _decode(data: bytes) -> Any:
    try:
        return _DECODER.decode(data)
    except msgspec.DecodeError:  # Servers written in Python send -Infinity, which is not JSON.
        return json.loads(data)


def _error_in(part: Mapping[str, Any]) -> Any:
    """Some servers send an error with empty fields beside every reply."""
    error = part.get("error") or _kept(part, "error")
    return None if isinstance(error, dict) and not any(error.values()) else error


def _kept(part: Mapping[str, Any], name: str) -> Any:
    """A field of the provider's own, which litellm keeps aside."""
    return (part.get("provider_specific_fields") or {}).get(name)


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _usage(usage: Any) -> Usage | None:
    """None where the server does not say, for which litellm puts zeros."""
    try:
        prompt, details = int(usage["prompt_tokens"]), usage.get("prompt_tokens_details") or {}
        written = usage.get("cache_creation_input_tokens") or details.get("cache_write_tokens")
        counts = Usage(
            input=prompt,
            # Some servers count thinking in the total alone, and bill it all the same.
            output=max(int(usage["completion_tokens"]), (usage.get("total_tokens") or 0) - prompt),
            cached_input=int(details.get("cached_tokens") or 0),
            cache_write=int(written or 0),
        )
    except (*_MISSHAPEN, OverflowError):
        return None
    return counts if prompt > 0 and min(vars(counts).values()) >= 0 else None
