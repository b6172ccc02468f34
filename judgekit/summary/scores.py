"""A run's means, each with its interval, its failures and the certificate behind it, if any."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from judgekit.calibration.certificate import Certificate, Standing
from judgekit.calibration.judge_score import JudgeScore, judge_score
from judgekit.calibration.policy import Thresholds
from judgekit.files import Versioned
from judgekit.ratings.mark import Mark
from judgekit.ratings.row import Rating
from judgekit.rubric import Scale
from judgekit.runs.folder import RATINGS, Run
from judgekit.runs.log import whole_rows
from judgekit.stats.estimate import flat_row
from judgekit.summary.remarks import causes, misquotations
from judgekit.terminal import Printable

_SHARE = Scale(min=0, max=1)


class SystemScore(JudgeScore):
    """One judge's mean for one system on one metric."""

    judge: str
    system: str
    metric: str
    calibrated: bool
    """Whether a matching certificate trusts the judge on this metric."""


class LabelShare(SystemScore):
    """How often one judge gave one system a label. `judge_score` is that share."""

    label: str


class Summary(Printable, Versioned):
    scores: tuple[SystemScore, ...]
    shares: tuple[LabelShare, ...] = Field(default=(), exclude_if=lambda shares: not shares)
    """For categorical metrics, which have no mean."""
    notes: tuple[str, ...]
    """What a reader must know before comparing or quoting the means."""
    judgments: int
    windowed: int = 0
    """How many of the judgments read their trajectory in windows."""
    failures: dict[str, int]
    """The number of failed judgments by cause, commonest first."""
    not_applicable: dict[str, int]
    """The same for the judgments that did not apply."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def rows(self) -> list[dict[str, Any]]:
        """One for each judge, metric and system, and for a categorical metric each label."""
        whose = ("judge", "metric", "system", "label")
        rest = [name for name in SystemScore.model_fields if name not in (*whose, "filled_means")]
        return [
            flat_row(**{name: getattr(score, name, None) for name in (*whose, *rest)})
            for score in (*self.scores, *self.shares)
        ]

    def show(self) -> None:
        from judgekit.summary.printing import print_scores

        print_scores(self)


def summarize_scores(run: Run, certificate: Certificate | None = None) -> Summary:
    ratings = _marks(run)
    groups: dict[tuple[str, str], list[Mark]] = defaultdict(list)
    for rating in ratings:
        groups[rating.rater, rating.metric].append(rating)

    scores: list[SystemScore] = []
    shares: list[LabelShare] = []
    quotations = ((r.rater, verified) for r in ratings for verified in r.verified)
    notes = [*_comparability_notes(ratings), *misquotations(quotations), *_window_notes(ratings)]
    for (judge, metric), rows in groups.items():
        trusted = False
        if certificate is not None:
            scenarios = {rating.scenario for rating in rows}
            standing = certificate.standing(
                run.fingerprint(judge, metric), metric, judge, scenarios
            )
            trusted = standing.trusted
            notes.append(f"{judge} on {metric}: {standing.note}.{_length_warning(rows, standing)}")
        for system in sorted({str(rating.system) for rating in rows}):
            own = [rating for rating in rows if rating.system == system]
            asked = run.rubric.metric(metric)
            whose = {"judge": judge, "system": system, "metric": metric, "calibrated": trusted}
            shares += (
                LabelShare(**dict(label_share(own, one)) | whose, label=one) for one in asked.labels
            )
            if not asked.labels:
                scores.append(SystemScore(**dict(judge_score(own, asked.scale)) | whose))

    return Summary(
        scores=tuple(scores),
        shares=tuple(shares),
        notes=tuple(notes),
        judgments=len(ratings),
        windowed=sum(rating.windowed for rating in ratings),
        failures=causes(ratings, "failed"),
        not_applicable=causes(ratings, "not_applicable"),
    )


def label_share(
    marks: Sequence[Mark], label: str, max_failure_rate: float = Thresholds().max_failure_rate
) -> JudgeScore:
    """The mean of a score that is 1 for this label and 0 for the others."""
    hits = [m._replace(score=float(m.label == label)) if m.label else m for m in marks]
    return judge_score(hits, _SHARE, max_failure_rate)


def _marks(run: Run) -> list[Mark]:
    """The latest of each key. The rows pass by one at a time, as their reasoning is large."""
    marks = (Mark.of(row) for row, _ in whole_rows(run.path / RATINGS, Rating))
    return list({mark.key: mark for mark in marks}.values())


def _length_warning(ratings: Sequence[Mark], standing: Standing) -> str:
    if not standing.trusted or standing.length_range is None:
        return ""
    shortest, longest = standing.length_range
    outside = {
        (rating.system, rating.trajectory)
        for rating in ratings
        if rating.length is not None and not shortest <= rating.length <= longest
    }
    return f" Outside the calibrated range of length: {len(outside)}." if outside else ""


def _window_notes(ratings: Sequence[Mark]) -> Iterator[str]:
    totals = Counter((rating.rater, rating.system) for rating in ratings)
    windowed = Counter((r.rater, r.system) for r in ratings if r.windowed)
    for (judge, system), count in windowed.items():
        yield (
            f"{judge} read {count} of {totals[judge, system]} judgments of {system} in windows. "
            "The worst window counts, which is harder on longer trajectories."
        )


def _comparability_notes(ratings: Sequence[Mark]) -> Iterator[str]:
    scenarios: dict[str | None, set[str | None]] = defaultdict(set)
    for rating in ratings:
        scenarios[rating.system].add(rating.scenario)
    if len(scenarios) < 2:
        return
    if any(None in found for found in scenarios.values()):
        yield (
            "Trajectories without a scenario count as scenarios of their own, so the systems "
            "were not compared on the same tasks. Give a scenario file to bind them."
        )
    elif len(set(map(frozenset, scenarios.values()))) > 1:
        yield "The systems did not all run the same scenarios, so their means do not compare."
