"""Every model that no other provider takes: called by litellm, and validated by instructor.

Importing either takes seconds, so that waits for the first request.
"""

import difflib
import inspect
import logging
import math
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, Self, TypeVar, cast
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel

from judgekit.errors import JudgeError
from judgekit.llm.chat import ChatModel
from judgekit.llm.endpoint import Endpoint, header_from
from judgekit.llm.model import CallError, Provider, TooLongError, all_providers
from judgekit.llm.reply import Message, UnusableReplyError
from judgekit.llm.responses import read_completion, read_error
from judgekit.llm.transport import (
    CACHE_BREAKPOINT,
    CACHE_CONTROL,
    NEEDS_BREAKPOINT,
    REPAIRS,
    Call,
    Completion,
    RefusedParameterError,
    TransientError,
    Transport,
    UnreachableError,
    Write,
    response_format,
    said_by_model,
    with_cache_marker,
)

_OWN_CREDENTIALS = ("bedrock", "sagemaker", "vertex_ai", "ollama")
_NO_CONNECTION = {"ConnectError", "ConnectTimeout", "ClientConnectorError"}
_UNREADABLE = ("Error converting to valid response", "Unable to get json response")
_THINK_TAG = re.compile(r"(<|\\u003[cC])(budget:)?think")
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception\w* ?[-:] )+")

T = TypeVar("T")


def import_litellm() -> Any:
    """litellm, kept quiet. Call it for each run, as `catch_warnings` takes its filter away."""
    # Without these, importing litellm fetches a price list and loads any .env file that it finds.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True  # Its banner goes to standard output.
    if "LITELLM_LOG" not in os.environ:  # It repeats a notice for every call.
        logging.getLogger("LiteLLM").setLevel(logging.ERROR)
    # It logs each failed call, which a run reports itself.
    logging.getLogger("instructor.v2.retry").setLevel(logging.CRITICAL)
    # About litellm's own types, which pydantic builds at their first use.
    warnings.filterwarnings("ignore", r".* on TypedDict class .* `ReadOnly`", module="pydantic")
    return litellm


class LiteLLMTransport(Transport):
    """Refuses a mistyped provider or a missing key when it is made, before any request."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._litellm = import_litellm()
        self._settings = settings = endpoint.settings
        provider = _provider(settings.model)
        self._endpoint = Endpoint(settings, provider)
        if self._endpoint.url != endpoint.url:  # The fingerprint would name another endpoint.
            raise JudgeError(f"Write the judge with its provider: {provider}/{settings.model}.")
        self._key = _key(self._endpoint, provider)
        self._address = _address(self._endpoint, provider, self._key)
        # litellm translates this for Gemini, but leaves it off its list of what Gemini takes.
        self._also_allowed = ["top_logprobs"] if provider == "gemini" else []
        self._context: dict[str, Any] = {}
        if provider.startswith("ollama"):  # It would cut prompts to a small context of its choice.
            self._context = {"num_ctx": settings.context_tokens} if settings.context_tokens else {}
            self._context["extra_body"] = {"truncate": False, "shift": False}
        self._hides_cut_off = provider == "ollama"  # litellm ends its every reply with "stop".
        self._marker = _cache_marker(settings.model, provider)

    async def send(self, call: Call) -> Completion:
        parameters = dict(call.parameters)
        if "response_format" in parameters:
            # A copy, as litellm may adapt the schema to some providers in place.
            schema = response_format(call.reply_type, self._settings.model)
            parameters["response_format"] = deepcopy(schema)
        messages = with_cache_marker(call.messages, self._marker) if self._marker else call.messages
        seen: dict[str, Any] = {}
        try:
            response = await self._litellm.acompletion(
                model=self._settings.model,
                messages=[dict(message) for message in messages],
                api_key=self._key,
                timeout=self._settings.timeout,
                logger_fn=seen.update,
                num_retries=0,
                max_retries=0,
                drop_params=False,
                allowed_openai_params=self._also_allowed,
                **self._address,
                **deepcopy(self._context),
                **parameters,
            )
        except Exception as error:  # litellm's errors share no base class of their own.
            raise self._translate(error, call, seen.get("original_response")) from None
        fields = response.model_dump(warnings=False)
        if _THINK_TAG.search(str(seen.get("original_response"))):
            # litellm moves tagged thinking to a field where a lone object would be the verdict.
            for message in (choice["message"] for choice in fields["choices"]):
                if draft := message.get("reasoning_content"):
                    message["reasoning_content"] = f"<think>{draft}</think>"
        completion = read_completion(fields, {}, call=call, endpoint=self._endpoint)
        written = completion.usage.output if completion.usage else 0
        if self._hides_cut_off and written >= parameters.get("max_tokens", math.inf):
            return replace(completion, finish_reason="length")
        return completion

    async def valid_reply(
        self, messages: Sequence[Message], write: Write, read: Callable[[str], T]
    ) -> T:
        """instructor validates each reply, and asks for the repairs in its own words."""
        from instructor import Mode
        from instructor.core.exceptions import InstructorRetryException
        from instructor.core.retry import retry_async

        async def create(messages: list[Message]) -> Any:
            sent = [
                said_by_model(m["content"]) if m["role"] == "assistant" else m for m in messages
            ]
            reply = SimpleNamespace(role="assistant", content=await write(sent))
            return SimpleNamespace(choices=[SimpleNamespace(message=reply, finish_reason="stop")])

        try:
            # Not a patched client: given a context, that would run a trajectory as a template.
            verdict = await retry_async(
                create,
                _ValidReply,
                args=(),
                kwargs={"messages": list(messages)},
                context={"read": read},
                max_retries=REPAIRS,
                mode=Mode.JSON_SCHEMA,
            )
        except InstructorRetryException as wrapped:  # It wraps every error, a spent budget too.
            error = wrapped.__cause__
            if isinstance(error.__cause__, UnusableReplyError):
                error = error.__cause__
            raise error from None
        return cast(T, verdict.read)

    async def aclose(self) -> None:
        """Close what litellm holds for this event loop, which is about to end."""
        from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

        if client := self._address.get("client"):
            await client.close()
        await GLOBAL_LOGGING_WORKER.flush()
        await GLOBAL_LOGGING_WORKER.stop()
        held = self._litellm.in_memory_llm_clients_cache
        clients, this_loop = held.cache_dict, held.update_cache_key_with_event_loop("")
        for key in [key for key in clients if key.endswith(this_loop)]:
            if inspect.isawaitable(closing := getattr(clients.pop(key), "close", lambda: None)()):
                await closing

    def _translate(self, error: Exception, call: Call, body: object) -> CallError | JudgeError:
        message = _LITELLM_PREFIX.sub("", str(getattr(error, "message", error)))
        message = message.partition("\nTraceback")[0]
        causes = list(_causes(error))
        # litellm reports a refused connection as an HTTP 500.
        if _NO_CONNECTION & {kind.__name__ for cause in causes for kind in type(cause).__mro__}:
            return UnreachableError(f"no connection to {self._endpoint.public or 'the provider'}")
        if isinstance(error, self._litellm.Timeout):
            return TransientError(f"no reply in {self._settings.timeout:g} seconds")
        if isinstance(error, self._litellm.ContextWindowExceededError):
            return TooLongError.because(f"{self._endpoint.scrub(message):.300}")
        if message.startswith(_UNREADABLE):
            return TransientError("the server's response holds no reply")
        status = getattr(error, "status_code", 500)
        headers = getattr(error, "litellm_response_headers", None) or {}
        said: bytes | str = message
        if is_unsupported := isinstance(error, self._litellm.UnsupportedParamsError):
            # Its advice is to drop parameters in silence.
            status, said = 400, message.partition(" To drop ")[0]
        elif answer := _answer_behind(causes):  # litellm rewords it, and can change its status.
            status, said, headers = answer.status_code, answer.content, answer.headers
        elif isinstance(body, str) and '"raw"' in body:  # OpenRouter's cause, under a 200.
            said = body.encode(errors="replace")
        failure = read_error(status, said, headers, call=call, endpoint=self._endpoint)
        if is_unsupported and isinstance(failure, RefusedParameterError):
            failure.was_sent = False  # litellm refused it itself.
        return failure


PROVIDER = Provider(prefixes=(), load=partial(ChatModel, transport=LiteLLMTransport))


class _ValidReply(BaseModel):
    """What instructor validates a reply as. The rules are those of `read` in the context."""

    read: Any

    @classmethod
    def model_validate_json(cls, json_data: Any, *, context: Any = None, **_: Any) -> Self:
        from instructor.core.exceptions import ResponseParsingError

        try:
            return cls(read=context["read"](json_data))
        except UnusableReplyError as error:
            raise ResponseParsingError(str(error)) from error


def _address(endpoint: Endpoint, provider: str, key: str | None) -> dict[str, Any]:
    """The URL in parts: clients append their path after a query, and fail on a password."""
    url = urlsplit(endpoint.url or "")
    address: dict[str, Any] = {"api_base": endpoint.public}
    if endpoint.login:
        address["extra_headers"] = {"Authorization": endpoint.login}
    if url.query and provider == "openai":
        from openai import AsyncOpenAI

        query = dict(parse_qsl(url.query))
        address["client"] = AsyncOpenAI(
            base_url=endpoint.public, api_key=key, default_query=query, max_retries=0
        )
    elif url.query:  # litellm reads Azure's api-version from there.
        address["api_base"] = f"{endpoint.public}?{url.query}"
    return address


def _answer_behind(causes: list[BaseException]) -> Any:
    """The server's own HTTP response, where one caused the error."""
    refusals: list[Any] = [cause for cause in causes if type(cause).__name__ == "HTTPStatusError"]
    return refusals[-1].response if refusals and refusals[-1].response.is_closed else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _provider(model: str) -> str:
    litellm = import_litellm()
    prefix, slash, rest = model.partition("/")
    providers = [provider.value for provider in litellm.LlmProviders]
    try:
        return prefix if slash and prefix in providers else str(litellm.get_llm_provider(model)[1])
    except litellm.BadRequestError:
        providers += [name for provider in all_providers() for name in provider.prefixes]
        nearest = slash and difflib.get_close_matches(prefix.lower(), providers, 1, 0.7)
        fix = f" Did you mean '{nearest[0]}/{rest}'?" if nearest else ""
        raise JudgeError(
            f"{model!r} is not a known judge.{fix} A judge is <provider>/<model>, openai/<model> "
            "with --api-base for your own server, local/<hub id or folder>, rules, or a .yaml file."
        ) from None


def _cache_marker(model: str, provider: str) -> dict[str, Any] | None:
    if NEEDS_BREAKPOINT.search(model):
        return CACHE_BREAKPOINT
    # Other hosts of Claude refuse the marker for models that they do not cache.
    names = (model, model.removeprefix(f"{provider}/"))
    facts = import_litellm().model_cost
    caches = any(facts.get(name, {}).get("supports_prompt_caching") for name in names)
    return CACHE_CONTROL if provider == "anthropic" or ("claude" in model and caches) else None


def _key(endpoint: Endpoint, provider: str) -> str | None:
    """The key to send. None leaves it to litellm, which knows other variables and logins."""
    if endpoint.key:
        return header_from(endpoint.key_variable)
    missing = [endpoint.key_variable]
    if not endpoint.settings.api_key_env:
        found = import_litellm().validate_environment(endpoint.settings.model)
        is_blank = endpoint.key_variable in os.environ
        if provider.startswith(_OWN_CREDENTIALS) or (found["keys_in_environment"] and not is_blank):
            return None
        if endpoint.url:
            return "none"  # OpenAI's client insists on one, and most own servers ignore it.
        missing = found["missing_keys"] or missing
    raise endpoint.missing_key(missing)
