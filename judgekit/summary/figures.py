"""The figures of a run of ratings: means, shares, slices and differences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from operator import not_
from typing import Any

from pydantic import Field

from judgekit.calibration.judge_score import JudgeScore, correction, judge_score, per_trajectory
from judgekit.calibration.policy import Thresholds
from judgekit.document.wording import counted
from judgekit.metrics.kind import MetricKind, Series
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import BriefRating, Rating
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Claim
from judgekit.stats.means import NO_LABELS, UNBOUNDED, Correction
from judgekit.stats.ranks import Gap, ScenarioScores, corrected, shared_gap
from judgekit.summary.common import Group, Judged
from judgekit.summary.labels import Drawn
from judgekit.summary.slices import ALL_SYSTEMS, MODEL, Part

_MOST_FAILED = Thresholds().max_failure_rate
MOST_SYSTEMS = 50
"""For differences, since the pairs grow with the square of the systems."""

_Whose = tuple[str | None, str]
"""A series' label, and a system."""


class SystemScore(Judged, JudgeScore):
    """One judge's mean for one system on one metric."""

    system: str
    human_scale_score: Estimate = Estimate.undefined(NO_LABELS)
    """Corrected with the system's own random labels."""
    corrected: bool = False
    """Whether that has a value. It is then the headline, in place of `judge_score`."""
    tuned_on: int | None = Field(default=None, exclude_if=not_)
    """How many trajectories a judge learned from, where all the system's figures omit them."""
    units: int = 0
    """In the trajectories, once for each criterion and repeat."""
    units_judged: int = 0
    """Fewer where they were sampled. The failed and inapplicable are among them."""
    units_failed: int = 0
    units_not_applicable: int = 0
    facts: int | None = Field(default=None, exclude_if=not_)
    """Beside a sample, how many of the judged units code answers, which it does in full."""
    facts_not_applicable: int | None = Field(default=None, exclude_if=not_)
    in_passages: int = 0
    """How many ratings read some of their record in passages."""

    kind = "mean"

    @property
    def estimate(self) -> Estimate:
        return self.judge_score

    @property
    def items(self) -> int:
        return self.trajectories

    @property
    def withheld(self) -> bool:
        return self.judge_score.value is None and self.failures > 0

    @property
    def caveat(self) -> str:
        """What a reader must know of the units behind the figure, if anything."""
        facts, moot = self.facts or 0, self.facts_not_applicable or 0
        asked, idle = self.units_judged - facts, self.units_not_applicable - moot
        partial = self.units_judged < self.units
        sampled = partial and idle < asked  # Or no figure rests on the sample.
        parts = [
            f"{asked:,} of {self.units - facts:,} questions sampled" * sampled,
            f"{idle:,} of them not applicable" * (sampled and idle > 0),
            f"{counted(facts - moot, 'fact')} counted in full by code" * (partial and facts > moot),
            f"{counted(self.units_failed, 'question')} failed" * bool(self.units_failed),
            f"{counted(self.in_passages, 'rating')} read in passages" * bool(self.in_passages),
        ]
        return ", ".join(filter(None, parts))


class LabelShare(SystemScore):
    """How often one judge gave one system a label. `judge_score` is that share."""

    label: str

    kind = "share"


class Slice(SystemScore):
    """A figure for one value of a key. No certificate measures a slice, so none is `calibrated`."""

    by: str
    value: str
    label: str | None = None
    """The label whose share this is, on a categorical metric."""
    answer: str | None = Field(default=None, exclude_if=not_)
    """For a checklist's criterion, the one whose share this is: that which passes."""
    without: str | None = Field(default=None, exclude_if=not_)
    """The criteria that the system's whole score has, and this lacks."""
    human_scale_score: Estimate = Estimate.undefined("slices are not corrected")
    whole_calibrated: bool
    """Whether a certificate trusts the judge on the metric as a whole."""

    kind = "slice"


class Difference(Judged):
    """One system's mean or share of a label less another's, where both have a score."""

    label: str | None
    system_a: str
    system_b: str
    difference: Estimate
    """A's less B's. Its interval excludes 0 exactly where the p-value is below 0.05."""
    adjusted_p_value: float | None
    """Two-sided, after Holm's correction among those of one judge and metric."""
    corrected: bool = False
    """Whether both systems have a corrected score."""
    headline: Estimate
    """The gap of those if so, and else `difference`. It decides which system is better."""
    headline_p_value: float | None
    significant: bool = False
    """Whether the headline counts."""
    ahead: str | None = None
    """By the headline, the one nearer the better end, or with the larger share of a label."""

    kind = "difference"

    @property
    def estimate(self) -> Estimate:
        return self.difference


def system_scores(
    group: Group[BriefRating], kind: MetricKind, max_failure_rate: float = _MOST_FAILED
) -> Iterator[SystemScore]:
    """For each system, the mean of each of the kind's series."""
    for system, rows in _by_system(group.rows).items():
        for label, fields in _figures(rows, kind, max_failure_rate):
            fields |= group.whose | {"system": system}
            yield LabelShare(**fields, label=label) if label else SystemScore(**fields)


def corrections(
    group: Group[BriefRating], metric: Metric, drawn: Drawn
) -> Iterator[tuple[_Whose, Correction]]:
    unseen = (row for row in group.rows if (row.system, row.trajectory) not in drawn.learned)
    for system, rows in _by_system(unseen).items():
        if (labels := drawn.labels.get((group.metric, system))) and not group.computed:
            units = drawn.units.get((group.judge, group.metric, system), ())
            for series in metric.scale.series:
                fit = correction(metric, series, _valued(rows, series), labels, units)
                yield (series.label, system), fit


def corrected_scores(
    group: Group[BriefRating], kind: MetricKind, fits: Mapping[_Whose, Correction], drawn: Drawn
) -> tuple[Group[BriefRating], list[SystemScore]]:
    """With the rows behind them. All figures of a corrected system are of the same trajectories."""
    means = {whose: fit.mean() for whose, fit in fits.items()}
    systems = {system for (_, system), mean in means.items() if mean.value is not None}
    left = {(r.system, r.trajectory) for r in group.rows if r.system in systems} & {*drawn.learned}
    group = group._replace(rows=[r for r in group.rows if (r.system, r.trajectory) not in left])

    def with_correction(score: SystemScore) -> SystemScore:
        if (mean := means.get((label_of(score), score.system))) is None:
            return score
        if score.withheld:  # Failures may hide the worst episodes from the corrected mean too.
            mean = score.judge_score
        found = {"human_scale_score": mean, "corrected": mean.value is not None}
        learned = sum(system == score.system for system, _ in left)
        return score.model_copy(update=found | {"tuned_on": learned or None})

    return group, list(map(with_correction, system_scores(group, kind)))


def _figures(
    rows: Sequence[BriefRating], kind: MetricKind, max_failure_rate: float = _MOST_FAILED
) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """Each series' label, and the fields that a mean and a slice have in common."""
    counts = [row.units for row in rows if row.units]
    shared: dict[str, Any] = {
        "units": sum(one.total for one in counts),
        "units_judged": sum(one.judged for one in counts),
        "units_failed": sum(one.failed for one in counts),
        "units_not_applicable": sum(one.not_applicable for one in counts),
        "in_passages": sum(row.reading == "passages" for row in rows if row.units),
        "facts": sum(len(row.facts) for row in rows) or None,
        "facts_not_applicable": sum(row.facts.count("not_applicable") for row in rows) or None,
    }
    if kind.max >= UNBOUNDED:  # No failure can be counted as the highest.
        shared["filled_means"] = None
    for series in kind.series:
        score = judge_score(_valued(rows, series), series.scale, max_failure_rate)
        yield series.label, dict(score) | shared


def slices_of(group: Group[BriefRating], key: str, parts: Mapping[str, Part]) -> Iterator[Slice]:
    # A system is often named after its agents' models, and a model is judged with any partner.
    pooled = key == MODEL and len({row.system for row in group.rows}) > 1
    whose = group.whose | {"calibrated": False, "whole_calibrated": group.whose["calibrated"]}
    for value, (metric, rows, lacking, answer) in parts.items():
        for system, own in ({ALL_SYSTEMS: rows} if pooled else _by_system(rows)).items():
            lacked = {name for one in _by_system(own) for name in lacking.get(one, ())}
            about = {"answer": answer, "without": ", ".join(sorted(lacked)) or None}
            for label, fields in _figures(own, metric.scale):
                if fields["calls"]:
                    fields |= whose | about | {"computed": metric.is_computed}
                    yield Slice(**fields, system=system, by=key, value=value, label=label)


def label_of(figure: object) -> str | None:
    """The label whose share this is about. None for a mean."""
    return getattr(figure, "label", None)


def differences_of(
    group: Group[BriefRating],
    metric: Metric,
    means: Sequence[SystemScore],
    fits: Mapping[_Whose, Correction],
) -> Iterator[Difference]:
    """Each pair of systems in each series, on the scenarios that both ran, adjusted together."""
    kind, systems = metric.scale, _by_system(group.rows)
    if not 1 < len(systems) <= MOST_SYSTEMS:
        return
    withheld = {one.system for one in means if one.withheld}
    usable = {(label_of(one), one.system) for one in means if one.corrected}
    found: dict[tuple[str | None, str, str], tuple[Gap, Claim]] = {}
    human: dict[tuple[str | None, str, str], Gap] = {}
    for series in kind.series:
        scores = {name: by_scenario(_valued(own, series)) for name, own in systems.items()}
        for a, b in combinations([system for system in systems if scores[system]], 2):
            gap, claim = shared_gap(scores[a], scores[b], bounds=series.scale.bounds)
            if a in withheld or b in withheld:
                lost = Estimate.undefined("too many of a system's calls failed")
                gap = Gap(estimate=lost, scenarios=gap.scenarios)
            found[series.label, a, b] = gap, claim
            if usable >= {first := (series.label, a), second := (series.label, b)}:
                human[series.label, a, b] = Gap.tested(
                    fits[first].less(fits[second]), gap.scenarios
                )
    span = max(series.scale.span for series in kind.series)
    gaps = corrected([gap for gap, _ in found.values()], span=span)
    heads = corrected([human.get(pair, gap) for pair, (gap, _) in found.items()], span=span)
    for ((label, a, b), (_, claim)), gap, head in zip(found.items(), gaps, heads, strict=True):
        first_leads = head.ahead == (metric.higher_is_better or label is not None)
        yield Difference(
            **group.whose,
            label=label,
            system_a=a,
            system_b=b,
            difference=gap.estimate,
            adjusted_p_value=gap.adjusted_p_value,
            claim=claim,
            scenarios=gap.scenarios,
            corrected=(label, a, b) in human,
            headline=head.estimate,
            headline_p_value=head.adjusted_p_value,
            significant=head.significant,
            ahead=(a if first_leads else b) if round(head.estimate.value or 0, 10) else None,
        )


def _by_system(rows: Iterable[BriefRating]) -> dict[str, list[BriefRating]]:
    return dict(sorted(grouped(rows, lambda row: str(row.system)).items()))


def _valued(rows: Iterable[BriefRating], series: Series) -> list[BriefRating]:
    """With the series' number as their score. For a label, that is its share of any units."""
    return [
        row._replace(score=row.shares[series.label])
        if series.label and row.shares and row.label
        else row._replace(score=series.of(row))
        for row in rows
    ]


def by_scenario(rows: Sequence[Rating | BriefRating]) -> ScenarioScores:
    scores: dict[object, list[float]] = {}
    for score, scenario in zip(*per_trajectory(rows), strict=True):
        scores.setdefault(scenario, []).append(score)
    return scores
