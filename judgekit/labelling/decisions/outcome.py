"""What came of asking a judge about a file's decisions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from judgekit.files import FORMAT_VERSION


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a judge got on with a file's decisions."""

    judge: str
    decisions: int
    asked: int
    """The others had what they need already."""
    failures: dict[str, int]
    """By cause."""

    @classmethod
    def of(cls, judge: str, *, decisions: int, asked: int, causes: Mapping[str, str]) -> Self:
        """`causes` has that of each failure, by the decision's id."""
        failures = dict(Counter(causes.values()).most_common())
        return cls(judge=judge, decisions=decisions, asked=asked, failures=failures)

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION} | vars(self)
