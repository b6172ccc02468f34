"""What every summary counts and says, be its rows ratings or choices."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import not_
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import Field

from judgekit.calibration.certificate import Certificate, Standing
from judgekit.calibration.result import Verdict
from judgekit.calibration.scored import scenarios_in
from judgekit.document.blocks import Block, Cell, EstimateCell, Row, Section, Table, causes
from judgekit.document.terminal import Printable
from judgekit.document.wording import counted, readable
from judgekit.errors import listing
from judgekit.files.models import StrictModel
from judgekit.judges.panel import absences
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import BriefRating, Preference, Status
from judgekit.runs.folder import Run, mismatches_in
from judgekit.runs.task import Originals
from judgekit.stats.estimate import Estimate, flat_row
from judgekit.stats.jackknife import Claim

WARNING = "Warning: "


class Judged(StrictModel):
    """An estimate by one judge on one metric, and whether to believe it."""

    judge: str
    metric: str
    claim: Claim
    scenarios: int
    """How many it rests on."""
    calibrated: bool
    """Whether a matching certificate trusts the judge on this metric."""
    denied: bool = Field(default=False, exclude_if=not_)
    """Whether a matching certificate has a verdict other than trusted."""
    rejected: bool = Field(default=False, exclude_if=not_)
    """Whether that verdict is rejected, and not insufficient evidence."""
    computed: bool = False
    """Whether code answers the metric, which then needs no certificate."""

    kind: ClassVar[str]
    """What a CSV file calls it."""

    @property
    def estimate(self) -> Estimate:
        """The judge's own, uncorrected."""
        raise NotImplementedError

    def cell(self, estimate: Estimate, mark: str = "", even: float = 0) -> EstimateCell:
        """One of its estimates, for a table."""
        return EstimateCell(estimate, mark, even=even, narrow=self.claim == "these_scenarios")


class LeadFinding(NamedTuple):
    """What one judge finds of the systems on one metric."""

    about: Judged
    leader: str | None
    """The system whose lead over every other counts."""
    text: str


class BaseSummary(Printable, StrictModel):
    """What a summary holds beside its figures."""

    notes: tuple[str, ...]
    """What a reader must know before comparing or quoting the figures."""
    judgments: int
    """For a pair, one in each order."""
    failures: dict[str, int]
    """The number of failed judgments by cause, commonest first."""
    not_applicable: dict[str, int]
    """The same for the judgments that did not apply."""

    def leads(self) -> list[LeadFinding]:
        """Who is ahead, for each judge and metric on which systems can be compared."""
        raise NotImplementedError

    def describe(self) -> Iterator[Block]:
        yield from describe_leads(self.leads())
        yield from self.notes
        yield causes("Not applicable:", self.not_applicable)


AnyRow = TypeVar("AnyRow", BriefRating, Preference)
AnyJudged = TypeVar("AnyJudged", bound=Judged)


class Group(NamedTuple, Generic[AnyRow]):
    """One judge's rows on one metric, and what a certificate says of them."""

    judge: str
    metric: str
    rows: list[AnyRow]
    standing: Standing | None
    computed: bool = False

    @property
    def whose(self) -> dict[str, Any]:
        """The fields that each of its figures has."""
        verdict = self.standing.verdict if self.standing else None
        return {
            "judge": self.judge,
            "metric": self.metric,
            "calibrated": bool(self.standing and self.standing.trusted),
            "denied": verdict not in (None, Verdict.TRUSTED),
            "rejected": verdict is Verdict.REJECTED,
            "computed": self.computed,
        }

    @property
    def notes(self) -> list[str]:
        if self.standing is None or all(row.status == "not_applicable" for row in self.rows):
            return []
        return [f"{self.judge} on {self.metric}: {self.standing.note}."]


def groups_of(
    run: Run, rows: Sequence[AnyRow], certificate: Certificate | None
) -> Iterator[Group[AnyRow]]:
    for (judge, metric), own in grouped(rows, lambda row: (row.rater, row.metric)).items():
        computed, standing = run.rubric.metric(metric).is_computed, None
        if certificate is not None and not computed:
            fingerprint = run.fingerprint(judge, metric)
            standing = certificate.standing(fingerprint, metric, judge, scenarios_in([run]))
        yield Group(judge, metric, own, standing, computed)


def totals(run: Run, rows: Sequence[AnyRow], copies: Originals, notes: list[str]) -> dict[str, Any]:
    """The fields of `BaseSummary`. It outlives the terminal, so it notes what scoring warned of."""

    def by_cause(status: Status) -> dict[str, int]:
        return dict(Counter(str(row.error) for row in rows if row.status == status).most_common())

    if counts := Counter(system for system, _ in copies):
        whose = listing(f"{count} of {system}" for system, count in counts.items())
        notes = [*notes, f"Episodes that copy another are not counted again: {whose}."]
    return {
        "notes": (
            *absences(rows),
            *notes,
            *(WARNING + mismatch.fact for mismatch in mismatches_in(run)),
        ),
        "judgments": len(rows),
        "failures": by_cause("failed"),
        "not_applicable": by_cause("not_applicable"),
    }


def misquotations(quotations: Iterable[tuple[str, bool]]) -> Iterator[str]:
    """From the judge of each quotation, and whether it was verified."""
    checks = Counter(quotations)
    for (judge, verified), wrong in checks.items():
        if not verified:
            total = wrong + checks[judge, True]
            yield f"Quotations by {judge} not found in the event cited: {wrong} of {total}."


def flat(figure: Judged, *first: str) -> dict[str, Any]:
    """For a data frame. A claim says what an interval holds for, so without one there is none."""
    fields = {name: value for name, value in figure if not name.startswith("filled_")}
    row = flat_row(**dict.fromkeys(("judge", "metric", *first)) | fields)
    return row | {"claim": None} if figure.estimate.low is None else row


def trust(figure: Judged) -> str:
    if figure.denied:
        return (Verdict.REJECTED if figure.rejected else Verdict.INSUFFICIENT_EVIDENCE).words
    return "computed" if figure.computed else "trusted" if figure.calibrated else "uncalibrated"


def is_level(gap: float, significant: bool) -> bool:
    """A gap that prints as zero names no leader, unless it counts."""
    return not (significant or round(gap, 2))


def lead_words(about: Judged, significant: bool, gap: Estimate) -> str:
    """Whether a gap counts."""
    if gap.low is None:
        return f"The gap cannot be tested, as {gap.reason}"
    narrow = " in these scenarios" * (about.claim == "these_scenarios")
    return f"The gap counts{narrow}" if significant else "The gap may be chance"


def describe_leads(leads: Sequence[LeadFinding]) -> Iterator[str]:
    named = len({lead.about.judge for lead in leads}) > 1
    for about, _, text in leads:
        yield f"{readable(about.metric)}{f', by {about.judge}' * named}: {text}"


def judge_tables(
    figures: Sequence[AnyJudged], row: Callable[[AnyJudged], Row], title: str = "Judge: "
) -> Iterator[Block]:
    for judge, own in grouped(figures, lambda one: one.judge).items():
        yield Section(title + judge, [Table.from_rows(map(row, own))])


def mean_cell(mean: Estimate, filled: tuple[float, float] | None, even: float = 0) -> Cell:
    if filled:
        return "withheld ({:.2f} to {:.2f})".format(*filled)
    return "not applicable" if mean.value is None else EstimateCell(mean, even=even)


def basis_cell(figure: Judged, count: int, unit: str) -> str:
    """What the interval is over: scenarios or, for the narrow claim, so many of `unit`."""
    narrow = figure.claim == "these_scenarios"
    return counted(count, unit) if narrow else counted(figure.scenarios, "scenario")


def interval_notes(units: str, figures: Sequence[Judged]) -> Iterator[str]:
    if any(one.claim == "these_scenarios" for one in figures):
        yield f"An interval over {units} holds for these few scenarios only, not for new ones."
    known = (one.estimate for one in figures if one.estimate.value is not None)
    for reason in dict.fromkeys(one.reason for one in known if one.low is None):
        yield f"[none] means no interval: {reason}."
