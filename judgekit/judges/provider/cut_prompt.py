"""Notices a server that cut a prompt to fit its context and answered all the same, like Ollama."""

from judgekit.judges.prompt import text_of
from judgekit.judges.provider.transport import Call, Usage

_LEAST_CONTEXT = 2048
"""A smaller count is more likely a stand-in server's constant than a context that is full."""
_LEAST_CHARACTERS_PER_WORD = 5


def tokens_kept(call: Call, usage: Usage | None) -> int | None:
    """The server's count of the prompt, if it is too low for the whole of it.

    No word takes less than a token. Text without spaces, and a slight cut, go unnoticed.
    """
    if usage is None or usage.input < _LEAST_CONTEXT:
        return None
    text = text_of(call.messages)
    # Some gateways leave the cached part out of the count.
    counted = usage.input + usage.cached_input + usage.cache_write
    is_short = counted < len(text) / _LEAST_CHARACTERS_PER_WORD and counted < len(text.split())
    return usage.input if is_short else None
