"""What a server says of a failed request, which each one nests and words in its own way."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

_CODE_FIELDS = ("code", "type", "error_code", "quotaId")
_NUMBER = re.compile(r"\d+(\.\d+)?")


@dataclass(frozen=True, kw_only=True)
class Complaint:
    message: str
    codes: str = ""
    """Its names for programs, such as `insufficient_quota`. Unlike words, they quote no prompt."""
    delay: str = ""
    """Google's `retryDelay`, such as `31s`, which it sends in place of a header."""

    @classmethod
    def read(cls, data: bytes) -> "Complaint":
        text = data.decode(errors="replace")
        try:
            found = json.loads(text)
            fields = list(_texts(found))
        except (ValueError, RecursionError):
            return cls(message=text)
        if isinstance(found, list) and len(found) == 1:  # Gemini, in OpenAI's protocol.
            found = found[0]
        for name in ("error", "detail", "message"):
            if isinstance(found, dict) and found.get(name):
                found = found[name]
        return cls(
            message=found if isinstance(found, str) else text,
            codes=" ".join(value for name, value in fields if name in _CODE_FIELDS),
            delay=dict(fields).get("retryDelay", ""),
        )

    def wait(self, headers: Mapping[str, str]) -> float | None:
        """The seconds that the server asks for. `Retry-After` holds a number or a date."""
        after = header(headers, "retry-after")
        milliseconds = header(headers, "retry-after-ms")
        for text, unit in ((milliseconds, 0.001), (after, 1), (self.delay.removesuffix("s"), 1)):
            if _NUMBER.fullmatch(text.strip()):
                return float(text) * unit
        date = parsedate_tz(after)
        return max(0, mktime_tz(date) - time.time()) if date else None


def header(headers: Mapping[str, str], wanted: str) -> str:
    return next((value for name, value in headers.items() if name.lower() == wanted), "")


def _texts(found: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each string at any depth, with the name of its field."""
    if isinstance(found, str):
        yield name, found
    elif isinstance(found, dict):
        for key, value in found.items():
            yield from _texts(value, key)
    elif isinstance(found, list):
        for value in found:
            yield from _texts(value, name)
