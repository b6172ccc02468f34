"""Which transport carries a judge's calls. Each is imported only once it is needed."""

import re

from judgekit.judges.cache import Cache
from judgekit.judges.provider.endpoint import Endpoint
from judgekit.judges.provider.metered import Metered
from judgekit.judges.provider.prices import listed
from judgekit.judges.provider.transport import Transport
from judgekit.judges.settings import JudgeSettings, provider_of

_COMPATIBLE_SERVERS = {"hosted_vllm", "llamafile", "lm_studio"}
# OpenAI serves these by its Responses API alone, to which litellm translates. Its list has more.
_RESPONSES_ONLY = re.compile(
    r"(openai/)?(responses/|codex-|computer-use|(gpt-\d|o\d).*-(pro|codex|deep-research)\b)"
)


def connect(settings: JudgeSettings, endpoint: Endpoint, cache: Cache) -> Metered:
    return Metered(lambda: _open(settings, endpoint, cache), settings)


def _open(settings: JudgeSettings, endpoint: Endpoint, cache: Cache) -> Transport:
    if settings.batch:
        from judgekit.judges.provider.batch.transport import BatchTransport

        return BatchTransport(settings, endpoint, cache)
    if _is_direct(settings, endpoint):
        from judgekit.judges.provider.direct import DirectTransport

        return DirectTransport(settings, endpoint)
    from judgekit.judges.provider.litellm_transport import LiteLLMTransport

    return LiteLLMTransport(settings, endpoint)


def _is_direct(settings: JudgeSettings, endpoint: Endpoint) -> bool:
    """Whether the endpoint is certain to take OpenAI's chat completions."""
    if settings.transport == "litellm":
        return False
    provider = provider_of(settings.model)
    if provider == "openai":
        return not (_RESPONSES_ONLY.match(settings.model) or listed(settings.model).responses_only)
    if provider in ("ollama", "ollama_chat"):  # Its own protocol is at the root.
        return (endpoint.public or "").endswith("/v1")
    return provider in _COMPATIBLE_SERVERS and endpoint.url is not None
