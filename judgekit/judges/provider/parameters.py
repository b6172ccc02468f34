"""What a judge asks to send, and what its model refused."""

from functools import cached_property
from typing import Any

from judgekit.errors import warn
from judgekit.judges.cache import Cache
from judgekit.judges.provider.endpoint import Endpoint
from judgekit.judges.settings import JudgeSettings

_SENT_AS_SET = {"temperature", "top_p", "seed", "reasoning_effort", "max_tokens"}
_LOGPROBS = {"logprobs": True, "top_logprobs": 10}
_FEWER = {"top_logprobs": 5}
"""The most that Azure and some of OpenAI's models give, where the protocol allows 20."""


class Parameters:
    """Refusals are kept in the cache, so that a cached rerun has the same fingerprint."""

    def __init__(self, settings: JudgeSettings, endpoint: Endpoint, cache: Cache) -> None:
        self._asked = settings.model_dump(include=_SENT_AS_SET, exclude_none=True)
        self._asked |= {"response_format": "json_schema"} | (_LOGPROBS if settings.logprobs else {})
        self._judge = settings.rater
        self._cache = cache
        self._key = ["refused", settings.model, endpoint.public, self._asked]
        self._confirmed: set[str] = set()

    @property
    def sent(self) -> dict[str, Any]:
        kept = {name: value for name, value in self._asked.items() if name not in self._dropped}
        return _FEWER | kept if self._asks_for_fewer else kept

    @property
    def refused(self) -> dict[str, Any]:
        return {name: value for name, value in self._asked.items() if name in self._dropped}

    def drop(self, name: str, value: object) -> None:
        """`value` is the refused one. Another call may have changed it since."""
        may_be_fewer = name in _FEWER and value != _FEWER[name]
        self._dropped.update(_LOGPROBS if name in _LOGPROBS and not may_be_fewer else [name])

    def confirm(self) -> None:
        """Remember and announce what was dropped, now that a call worked without it."""
        if new := self._dropped - self._confirmed:
            self._confirmed |= new
            self._cache.set(self._key, sorted(self._dropped))
            names = ", ".join(f"{name}={self._asked[name]}" for name in sorted(new))
            how = "without"
            if self._asks_for_fewer and "top_logprobs" in new:
                fewer = f"with top_logprobs={_FEWER['top_logprobs']}"
                how = fewer if len(new) == 1 else f"{fewer} and without the rest"
            warn(f"{self._judge} refused {names}. It runs {how}, as its fingerprint records.")

    @property
    def _asks_for_fewer(self) -> bool:
        return "top_logprobs" in self._dropped and "logprobs" not in self._dropped

    @cached_property
    def _dropped(self) -> set[str]:
        stored = self._cache.get(self._key)
        return {name for name in self._asked if isinstance(stored, list) and name in stored}
