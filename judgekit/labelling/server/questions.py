"""What a rater is asked. Only a `Document` and a `Prompt` ever reach the page."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from judgekit.files import StrictModel, Versioned, digest

Stored = TypeVar("Stored", bound=Versioned)


@dataclass(frozen=True, kw_only=True)
class Section:
    heading: str
    lines: Sequence[str]
    searchable: bool = False


@dataclass(frozen=True, kw_only=True)
class Document:
    """One column of what the rater reads."""

    title: str = ""
    sections: Sequence[Section]


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """A question whose answer is a whole number from `low` to `high`."""

    topic: str
    text: str
    guide: str = ""
    low: int
    high: int
    meanings: dict[int, str]
    labels: tuple[str, ...] = ()
    """Where the numbers only stand for categories, the name of each, from `low` on."""
    writable: bool = False
    """Whether the rater may write an answer instead."""


class Reply(StrictModel):
    """An answer as the page sees it. With neither a value nor a text, it is "cannot tell"."""

    value: int | None = None
    written: str | None = None
    note: str | None = None


class Question(ABC, Generic[Stored]):
    """Turns a reply into a stored row and back, undoing any shuffle."""

    identity: ClassVar[tuple[str, ...]]
    """The fields of a row that say which question it answers."""

    @property
    @abstractmethod
    def prompt(self) -> Prompt: ...

    @abstractmethod
    def row(self, reply: Reply) -> Stored: ...

    @abstractmethod
    def reply(self, row: Stored) -> Reply | None:
        """None where the row holds an answer that this question does not offer."""

    @cached_property
    def id(self) -> str:
        return question_id(self.row(Reply()), self.identity)


def question_id(row: Versioned, identity: Sequence[str]) -> str:
    return digest([getattr(row, field) for field in identity])


@dataclass(frozen=True, kw_only=True)
class Card:
    """Something to read, and the questions about it."""

    documents: Callable[[], list[Document]]
    questions: Sequence[Question[Any]]


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """One rater's work."""

    rater: str
    folder: Path
    noun: str
    """What a card shows."""
    cards: Sequence[Card]

    @property
    def file(self) -> Path:
        return self.folder / f"{_file_stem(self.rater)}.jsonl"


_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_]{1,40}")


def _file_stem(rater: str) -> str:
    """Safe and distinct on every file system, also one that ignores case or reserves names."""
    if _PLAIN.fullmatch(rater):
        return rater
    words = re.sub(r"[^a-z0-9]+", "_", rater.lower()).strip("_")[:40]
    return f"{words or 'rater'}-{digest(rater)[:8]}"
