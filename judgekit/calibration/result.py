"""The result for one judge and metric: its checks, its statistics and its verdict."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from itertools import islice
from operator import not_
from string import ascii_lowercase
from typing import Literal, NoReturn

from pydantic import Field

from judgekit.calibration.judge_score import SystemScores
from judgekit.calibration.policy import Policy
from judgekit.files.models import StrictModel
from judgekit.judges.protocol import Fingerprint
from judgekit.metrics.choice import PAIR, TIE
from judgekit.metrics.kind import Level, MetricKind, Words
from judgekit.metrics.rubric import StoredKind, restored
from judgekit.ratings.rows import Source
from judgekit.stats.agreement import AltTest
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Claim
from judgekit.stats.ranks import Gap

Outcome = Literal["pass", "fail", "inconclusive", "not_run", "not_applicable"]
"""`not_applicable` is for a check without a meaning for the metric. No more data could run it."""

PRECONDITIONS = ("labels", "failures")
"""Checks that every policy requires."""

CODES: Mapping[str, int] = {name: code for code, name in enumerate((TIE, *ascii_lowercase))}
"""How a certificate numbers choices: 0 for a tie, 1 for a, 2 for b."""

MOST_EXAMPLES = 3


class Verdict(StrEnum):
    TRUSTED = "trusted"
    REJECTED = "rejected"
    INSUFFICIENT_EVIDENCE = "insufficient_evidence"

    def __bool__(self) -> NoReturn:
        raise TypeError("A verdict has three values. Compare it, as in `verdict == 'trusted'`.")

    @property
    def words(self) -> str:
        return self.value.replace("_", " ")


class Side(StrictModel):
    """A trajectory as one rater saw it, and what they made of it."""

    title: str
    score: float | None = None
    label: str | None = Field(default=None, exclude_if=lambda label: label is None)
    """In place of `score`, for a categorical metric."""
    text: str | None = None
    reasoning: str | None = None


class Example(StrictModel):
    """One of the worst cases behind a check, as two sides to compare."""

    trajectory: str
    unit: str | None = Field(default=None, exclude_if=lambda unit: unit is None)
    system: str | None = None
    kind: str | None = None
    left: Side
    right: Side


class Check(StrictModel):
    """The result of one check on one judge and metric."""

    outcome: Outcome
    summary: str
    """What was found, in plain words."""
    advice: str | None = None
    """What to do next."""
    estimates: dict[str, Estimate] = Field(default_factory=dict)
    counts: dict[str, int] = Field(default_factory=dict)
    needed: int | None = None
    """About how many more trajectories or pairs would settle an inconclusive check."""
    examples: tuple[Example, ...] = ()
    margin: float | None = Field(default=None, exclude_if=lambda margin: margin is None)
    """Of a probe on labels or on units' answers, where it depends on their frequencies."""
    withholds: bool = Field(default=False, exclude_if=not_)
    """A warning that stands against trust, though the check is only a veto."""

    @property
    def satisfies(self) -> bool:
        """Whether a policy that requires this check may still give trust."""
        return self.outcome in ("pass", "not_applicable")


def not_run(why: str, advice: str | None = None) -> Check:
    return Check(outcome="not_run", summary=why, advice=advice)


def role_of(check: str, policy: Policy) -> Literal["required", "veto", "reported"]:
    """What a check's outcome can do to the verdict."""
    if check in PRECONDITIONS + policy.require:
        return "required"
    return "veto" if check in policy.veto else "reported"


def blockers(checks: Mapping[str, Check], policy: Policy) -> list[str]:
    """Those of the checks that stand against trust. Failures come first."""
    failed = [n for n in policy.named if n in checks and checks[n].outcome == "fail"]
    unmet = [n for n in PRECONDITIONS + policy.require if n in checks and not checks[n].satisfies]
    warned = [n for n in policy.veto if n in checks and checks[n].withholds]
    return list(dict.fromkeys(failed + unmet + warned))


def decide(checks: Mapping[str, Check], policy: Policy) -> Verdict:
    """Lack of evidence is never a pass: a required check that is absent withholds trust."""
    if any(checks[name].outcome == "fail" for name in policy.named if name in checks):
        return Verdict.REJECTED
    if checks.keys() >= {*PRECONDITIONS, *policy.require} and not blockers(checks, policy):
        return Verdict.TRUSTED
    return Verdict.INSUFFICIENT_EVIDENCE


class Assessment(StrictModel):
    """A verdict and its evidence under one claim."""

    verdict: Verdict
    claim: Claim
    statistics: dict[str, Estimate]
    checks: dict[str, Check]


class ConfusionCell(StrictModel):
    judge: int
    human: int
    count: int
    share: float | None = Field(default=None, exclude_if=lambda share: share is None)
    """Of all items, by the sample's weights. Earlier certificates lack it."""


class Slice(StrictModel):
    """A result's statistics on the items that have one value in a column."""

    by: str
    value: str
    items: int
    statistics: dict[str, Estimate]


class Result(Assessment):
    """All that is known of one judge on one metric."""

    judge: str
    metric: str
    level: Level = "trajectory"
    """Whether the labels met the metric's score, or the judge's answers unit by unit."""
    criterion: str | None = None
    """Each criterion of a checklist has a result of its own at the unit level."""
    unlabelled_criteria: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """The metric's other criteria that the judge answers, and that have no result."""
    scale: StoredKind
    lower_is_better: bool = Field(default=False, exclude_if=not_)
    """Where a rubric says so. For yes and no, that no is the better answer."""
    labels: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """Of a categorical metric. `scale`, `confusion` and `histograms` number them from 1."""
    these_scenarios: Assessment | None = None
    """The narrower claim, offered where there are too few scenarios for the wider one."""
    systems: tuple[SystemScores, ...]
    counts: dict[str, int]
    confusion: tuple[ConfusionCell, ...]
    histograms: dict[str, dict[int, int]]
    fingerprint: Fingerprint | None
    """Known for a run. A table's rows may carry its digest at most."""
    fingerprint_digest: str | None
    scenarios: tuple[str, ...]
    scenario_hashes: tuple[str, ...] = ()
    """Of their content, which is what a claim about these scenarios holds for."""
    length_range: tuple[float, float] | None
    attempts: int
    """How many different judges have been tried on these labels, this one included."""
    alternative_annotator: AltTest | None = None
    """Reported beside the best constant judge, which can pass it. It never decides a verdict."""
    slices: tuple[Slice, ...] = Field(default=(), exclude_if=not_)

    @property
    def kind(self) -> MetricKind:
        """The kind of the judge's answers, from the fields that a certificate stores it in."""
        return PAIR if "candidates" in self.counts else restored(self.scale, self.labels)

    @property
    def words(self) -> Words:
        return self.kind.words.at(self.level)

    @property
    def title(self) -> str:
        return title_of(self.metric, self.criterion)

    @property
    def codes(self) -> dict[str, int]:
        """The name of each answer in `confusion`, with its number. Empty for plain scores."""
        if "candidates" not in self.counts:
            return self.kind.options if self.kind.names or "precision" in self.statistics else {}
        seen = {code for cell in self.confusion for code in (cell.judge, cell.human)}
        return {name: code for name, code in CODES.items() if code in seen}


class RankedJudge(StrictModel):
    judge: str
    ranks: tuple[int, int]
    """Its best and worst. It gives up a rank only to a judge that is shown to be ahead."""
    leads: dict[str, Gap]
    """Over each judge further down, on the items that both scored."""


class MetricAgreement(StrictModel):
    """How raters of one kind agree on one metric, on all the items that they rated."""

    metric: str
    criterion: str | None = None
    claim: Claim
    among_people: Estimate
    among_judges: Estimate
    people: tuple[str, ...]
    judges: tuple[str, ...]
    ranking: tuple[RankedJudge, ...] = Field(default=(), exclude_if=not_)

    @property
    def title(self) -> str:
        return title_of(self.metric, self.criterion)


class Provenance(StrictModel):
    """What the verdicts rest on."""

    labels_hash: str
    scenarios_hash: str
    policy_hash: str
    policy: Policy
    label_sources: tuple[Source, ...]


class Verdicts(StrictModel):
    """What a `Certificate` stores, which is all that its wording reads."""

    results: tuple[Result, ...]
    agreement: tuple[MetricAgreement, ...]
    provenance: Provenance
    notes: tuple[str, ...] = ()
    """What was assumed or left out."""
    doubts: tuple[str, ...] = ()
    """What was odd about the raters, and whether they count."""


def title_of(metric: str, criterion: str | None) -> str:
    return f"{metric}/{criterion}" if criterion and criterion != metric else metric


def with_worst(check: Check, examples: Iterable[Example]) -> Check:
    """A check keeps the first few of its examples, unless it passed."""
    if check.outcome == "pass":
        return check
    return check.model_copy(update={"examples": tuple(islice(examples, MOST_EXAMPLES))})
