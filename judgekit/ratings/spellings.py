"""The words that people and tools write in a cell for a status, a source or a score."""

import re
from collections.abc import Mapping

from judgekit.files.tables.table import plain_name

WORDS: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "status": {
        "ok": ("ok", "success", "done", "complete", "completed"),
        "not_applicable": ("notapplicable", "na"),
        "failed": ("failed", "failure", "error", "timeout"),
    },
    "source": {
        "human": ("human", "person", "expert", "crowd"),
        "model": ("model", "llm"),
        "constructed": ("constructed",),
    },
}
_ANCHORED = re.compile(r"([+-]?\d+)(?:\s+[-–—]\s*|\s*[-–—=:.)]\s+|\s*[=(]\s*)[^\W\d_]\D*")


def spelled(field: str, text: str) -> str | None:
    """The field's own word for a cell."""
    return next((word for word, known in WORDS[field].items() if plain_name(text) in known), None)


def without_anchor(text: str) -> str:
    """The number of a form's answer, such as `1 - Not at all`. Any other text is as it was."""
    return anchored[1] if (anchored := _ANCHORED.fullmatch(text)) else text
