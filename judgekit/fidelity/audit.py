"""The result of an audit, its estimates beside their controls, and what all audits share."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from math import ceil
from pathlib import Path
from statistics import NormalDist
from typing import Any, Literal

from pydantic import Field

from judgekit.document.blocks import Block, Bullets, Chart, ChartRow, Document, Reportable, Table
from judgekit.document.blocks import Section as Part
from judgekit.document.terminal import Printable
from judgekit.files.models import StrictModel, Versioned
from judgekit.files.reading import PathLike
from judgekit.files.writing import Output, json_text, marked_by
from judgekit.stats.estimate import Estimate, flat_row
from judgekit.stats.jackknife import Units

AUDIT_FILE = "audit.json"

AuditOutcome = Literal["flagged", "not_flagged", "inconclusive"]
"""`not_flagged` is no proof of fidelity, and `inconclusive` means too little data to test."""

POWER = 0.9
FEWEST_USERS = 10
"""With fewer, an audit makes no test."""


class Figure(StrictModel):
    name: str
    estimate: Estimate
    control: bool = False
    """What the audited figure must be read against, such as chance or half of the reference."""
    counts: dict[str, float] | None = None

    @property
    def role(self) -> str:
        return "control" if self.control else ""


class Section(StrictModel):
    """Figures in one unit, so that they share a table and the axis of a plot."""

    title: str
    figures: tuple[Figure, ...]
    explanation: str = ""
    reference: float = Field(default=0, exclude_if=lambda reference: not reference)
    """Where a figure lies if nothing differs: 0 for a gap, and 1 for a ratio."""

    def table(self, caption: str = "") -> Table:
        rows = [(one.name, one.role, _in_words(one.estimate), _counts(one)) for one in self.figures]
        return Table(("Figure", "Role", "Estimate", "Counts"), rows, name="audit", caption=caption)

    def describe(self) -> Part:
        rows = [
            ChartRow(label=one.name, estimate=one.estimate, control=one.control, note=one.role)
            for one in self.figures
        ]
        series = ("audited", "control") if any(row.control for row in rows) else None
        chart = Chart(rows, reference=self.reference, series=series)
        return Part(self.title, [self.explanation, chart, self.table()])


class Audit(Printable, Reportable, Versioned):
    """The outcome of one audit of a simulator."""

    audit: str
    outcome: AuditOutcome
    finding: str
    flags: tuple[str, ...] = ()
    """A stable code for each failure that was found."""
    sections: tuple[Section, ...]
    unit: str
    """What the intervals treat as independent, such as `user` or `scenario`."""
    notes: tuple[str, ...] = ()
    """What was assumed or left out, and whether the coder is calibrated."""

    def save(self, out: PathLike) -> None:
        _output(out).write(json_text(self.to_json()))

    def rows(self) -> list[dict[str, Any]]:
        """One for each figure."""
        return [
            flat_row(
                section=section.title,
                figure=figure.name,
                control=figure.control,
                estimate=figure.estimate,
                confidence_level=figure.estimate.confidence_level,
            )
            for section in self.sections
            for figure in section.figures
        ]

    def describe(self) -> Iterator[Block]:
        yield from (section.describe() for section in self.sections)
        yield self._intervals
        yield Bullets(self.notes, "Notes")
        yield Part(f"{self._headline}. {self.finding}", [])

    def page(self) -> Document:
        blocks: list[Block] = [self.finding, Bullets((*self.notes, self._intervals), "Notes")]
        return Document(
            kind="fidelity audit",
            title=f"Fidelity audit: {self.audit}",
            conclusion=Part(self._headline, blocks, state=self.outcome),
            sections=[section.describe() for section in self.sections],
        )

    def tables(self) -> list[Table]:
        return [section.table(f"{section.title}. {self._intervals}") for section in self.sections]

    def caveats(self) -> tuple[str, ...]:
        return self.notes

    @property
    def _headline(self) -> str:
        return self.outcome.replace("_", " ").capitalize()

    @property
    def _intervals(self) -> str:
        return f"Intervals are in brackets, and treat each {self.unit} as independent."


class Draft:
    """An audit in the making. A folder that it could not be saved in is refused before the work."""

    def __init__(self, name: str, out: PathLike | None = None, *inputs: object) -> None:
        if out is not None:
            _output(out, *inputs).check()
        self.name, self.out, self.unit = name, out, "user"
        self.notes: list[str] = []
        self._sections: list[dict[str, Any]] = []

    def folder(self, name: str) -> Path | None:
        """Where to keep a run beside the audit, if that is saved."""
        return None if self.out is None else Path(self.out, name)

    def section(self, title: str, explanation: str = "", *, reference: float = 0) -> None:
        fields = {"title": title, "explanation": explanation, "reference": reference}
        self._sections.append(fields | {"figures": []})

    def figure(
        self, name: str, estimate: Estimate, *, control: bool = False, **counts: float
    ) -> None:
        """Add one to the latest section."""
        named = {key.replace("_", " "): count for key, count in counts.items()}
        figure = Figure(name=name, estimate=estimate, control=control, counts=named or None)
        self._sections[-1]["figures"].append(figure)

    def finish(self, outcome: AuditOutcome, finding: str, flags: Iterable[str] = ()) -> Audit:
        """The audit, which is first saved if there is a folder for it."""
        body = {"sections": self._sections, "unit": self.unit, "notes": self.notes}
        audit = Audit(audit=self.name, outcome=outcome, finding=finding, flags=[*flags], **body)
        if self.out is not None:
            audit.save(self.out)
        return audit


def units_of(names: Iterable[Hashable], unit: str) -> Units:
    """The items with one name form one independent `unit`, such as a user."""
    return replace(Units.of(names), name=unit)


def units_needed(estimate: Estimate, *, confidence_level: float, units: int) -> int | None:
    """About how many units in all put the estimate's one-sided bound above zero.

    It takes the estimate, which rests on `units`, for the truth, and further units to be like
    those. None if the estimate has no standard error or is not itself above zero.
    """
    if estimate.value is None or estimate.standard_error is None or estimate.value <= 0:
        return None
    bound, reach = (NormalDist().inv_cdf(share) for share in (confidence_level, POWER))
    ratio = (bound + reach) * estimate.standard_error / estimate.value
    # The second term pays for using Student's t in place of the normal (Guenther, 1981).
    return ceil(units * ratio**2 + bound**2 / 2)


def _output(out: PathLike, *inputs: object) -> Output:
    file = Path(out) / AUDIT_FILE
    return Output("audit", {file: Audit}, inputs, marked_by(file, "audit", "sections"))


def _in_words(estimate: Estimate) -> str:
    """To three places, since divergences and gains in error are small."""
    if estimate.value is None:
        return str(estimate)
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:z.3f}" + (f" ({estimate.reason})" if estimate.reason else "")
    level = f"{100 * estimate.confidence_level:.4g}%"
    return f"{estimate.value:z.3f} [{estimate.low:z.3f}, {estimate.high:z.3f}] at {level}"


def _counts(figure: Figure) -> str:
    counts = (figure.counts or {}).items()
    return "; ".join(f"{name}: {round(count, 3):,.12g}" for name, count in counts)
