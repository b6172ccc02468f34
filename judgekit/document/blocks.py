"""The blocks that a result describes itself in, whatever medium then shows it.

All text in a block is plain text. Each renderer escapes it, so users' text stays text.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, Self, TypeAlias, TypeVar

from judgekit.document.wording import MISSING

Item = TypeVar("Item")
Bounds: TypeAlias = tuple[float, float]
Tone: TypeAlias = Literal["good", "bad", "open", "muted"]
"""`open` is for what is unsettled, or calls for care."""


class Interval(Protocol):
    """What a renderer reads of an `Estimate`."""

    @property
    def value(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...
    @property
    def reason(self) -> str | None: ...


@dataclass(frozen=True)
class EstimateCell:
    """An estimate in a table. Each medium has its own way to write one."""

    estimate: Interval
    mark: str = ""
    """A sign such as †, which the legend explains."""
    places: int = 2
    """Of the value. Its limits have two, or as many as keep them off `even`."""
    even: float = 0
    """What no effect would give. An interval that excludes it must not seem to reach it."""
    narrow: bool = False
    """Whether its interval holds for these scenarios only."""

    @property
    def parts(self) -> tuple[str, str]:
        """The value and its bracket. Each is empty where there is none."""
        value, low, high = self.estimate.value, self.estimate.low, self.estimate.high
        if value is None or low is None or high is None:
            return "" if value is None else f"{value:z.{self.places}f}", ""
        clear = (n for n in range(2, 7) if not round(low, n) <= self.even <= round(high, n))
        places = next(clear, 2)
        return f"{value:z.{max(self.places, places)}f}", f"[{low:z.{places}f}, {high:z.{places}f}]"

    @property
    def text(self) -> str:
        """As a sentence writes it."""
        return " ".join(self.parts).strip()

    def __str__(self) -> str:
        """As a terminal writes it."""
        value, bracket = self.parts
        return f"{value} {bracket or '[none]'}{self.mark}" if value else MISSING


Cell: TypeAlias = str | int | EstimateCell
Row: TypeAlias = dict[str, Cell]
"""By heading."""


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    _: KW_ONLY
    caption: str = ""
    """One or two sentences."""
    legend: str = ""
    """What the marks, the gaps and the less plain columns mean."""
    name: str = "table"
    """For its label in LaTeX. It is never users' text."""

    @classmethod
    def from_rows(cls, rows: Iterable[Row], **options: str) -> Self:
        """Without the columns in which every cell is empty text."""
        rows = list(rows)
        shown = [key for first in rows[:1] for key in first if any(row[key] != "" for row in rows)]
        body = [[MISSING if row[key] == "" else row[key] for key in shown] for row in rows]
        return cls(shown, body, **options)

    @classmethod
    def of(cls, items: Sequence[Item], columns: Mapping[str, Callable[[Item], Cell]]) -> Self:
        return cls.from_rows({key: cell(item) for key, cell in columns.items()} for item in items)

    @property
    def columns(self) -> dict[str, list[Cell]]:
        return {heading: [row[at] for row in self.rows] for at, heading in enumerate(self.headings)}


@dataclass(frozen=True)
class Finding:
    """A paragraph that stands out, or has details beneath it. Any other is just a `str`."""

    text: str
    _: KW_ONLY
    tone: Tone | None = None
    strong: bool = False
    details: Sequence["Block"] = ()


@dataclass(frozen=True)
class Verbatim:
    """A command, a path or an excerpt. It keeps its spaces and is not wrapped, to be copied."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A list. Without lines, nothing of it is shown."""

    lines: Sequence[str]
    title: str = ""


@dataclass(frozen=True, kw_only=True)
class ChartRow:
    label: str
    estimate: Interval
    second: Interval | None = None
    """Drawn below the first, with a hollow diamond."""
    control: bool = False
    """Whether the row's one estimate is of the second series, and so drawn like `second`."""
    note: str = ""
    margin: Bounds | None = None
    """Where the estimate should lie. An end may be infinite."""
    outcome: str | None = None
    link: str | None = None


@dataclass(frozen=True)
class Chart:
    """Estimates along one axis, with their figures beside them. Only a page draws it."""

    rows: Sequence[ChartRow]
    _: KW_ONLY
    bounds: Bounds | None = None
    """By default, they hold the reference, or zero, and all that is drawn."""
    reference: float | None = None
    """Where to draw a line, such as that of no effect."""
    series: tuple[str, str] | None = None
    """The names of the first and the second series, shown where there is a second."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    _: KW_ONLY
    state: str | None = None
    """A verdict or an outcome, which a page shows as a badge beside the title."""
    anchor: str | None = None
    folded: bool | None = None
    """Whether it starts closed on a page. With None, it cannot be closed."""


Block: TypeAlias = str | Finding | Verbatim | Bullets | Table | Chart | Section
"""A paragraph's line breaks become spaces, and an empty one is left out."""


def causes(heading: str, counts: Mapping[str, int], most: int = 3) -> Block:
    """The commonest causes of something under a heading, from counts in falling order."""
    lines = [f"{count} × {cause}" for cause, count in counts.items()][:most]
    if rest := sum(list(counts.values())[most:]):
        lines.append(f"{rest} × other causes, which the run's rows have")
    return Finding(heading, details=lines) if lines else ""


@dataclass(frozen=True)
class Document:
    """A whole page: the conclusion first, and then the sections behind it."""

    kind: str
    """Such as "calibration report"."""
    title: str
    conclusion: Section
    """Its title is the headline, and its state gives the colour."""
    sections: Sequence[Section]


class Reportable:
    """What `judgekit report` can write. Each form is made only when it is asked for."""

    def page(self) -> Document:
        raise NotImplementedError

    def tables(self) -> Iterable[Table]:
        """For a paper, each with a short caption."""
        raise NotImplementedError

    def rows(self) -> list[dict[str, Any]]:
        """The figures, for a data frame or a CSV file."""
        raise NotImplementedError

    def methods(self) -> str:
        """A paragraph for a paper."""
        return ""

    def caveats(self) -> Iterable[str]:
        """What an author must know before quoting the tables. It stands beside them."""
        return ()

    def warnings(self) -> list[str]:
        """What may make the figures mislead. It is also warned of when the tables are written."""
        return []
