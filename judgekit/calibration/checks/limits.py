"""What the checks share: an estimate against its limits, and how much more data would settle it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from math import ceil, inf, log1p
from typing import NamedTuple, TypeAlias

from judgekit.calibration.policy import Thresholds
from judgekit.calibration.result import Check, Outcome
from judgekit.stats.agreement import Sample
from judgekit.stats.estimate import CONFIDENCE_LEVEL, LABELS_TO_REJECT, Estimate, is_constant
from judgekit.stats.ranks import bonferroni_level

# (z(0.95) + z(0.80)) / z(0.95): a bound that would only just clear its limit does so half the time.
_FOR_FOUR_IN_FIVE = 1.51
_MOST_NEEDED = 100_000


class Conclusion(NamedTuple):
    """The outcome of a check and its words, before the figures are added."""

    outcome: Outcome
    summary: str = ""
    advice: str | None = None
    needed: int | None = None
    withholds: bool = False

    def check(
        self, estimates: Mapping[str, Estimate], counts: Mapping[str, int], note: str = ""
    ) -> Check:
        fields = self._replace(summary=f"{self.summary} {note}".strip())._asdict()
        return Check(**fields, estimates=dict(estimates), counts=dict(counts))


@dataclass(frozen=True)
class Limit:
    """An estimate that should lie between `low` and `high`."""

    estimate: Estimate
    low: float = -inf
    high: float = inf
    unseen: bool = False
    """The estimate counts events and saw none, so its bound falls as 1/n, not as its root."""

    @property
    def holds(self) -> bool:
        return self.estimate.surely_above(self.low) and self.estimate.surely_below(self.high)

    @property
    def broken(self) -> bool:
        return self.estimate.surely_below(self.low) or self.estimate.surely_above(self.high)

    @property
    def exceeded(self) -> bool:
        """The value lies on the wrong side, whatever its bounds."""
        value = self.estimate.value
        return value is not None and not self.low <= value <= self.high

    @property
    def suspect(self) -> bool:
        """Exceeded, and by an effect that is surely not 0."""
        return self.exceeded and (self.estimate.surely_above(0) or self.estimate.surely_below(0))

    @property
    def growth(self) -> float:
        """By what factor the sample must grow to settle this, if the value is the true one."""
        found = self.estimate
        value, lower, upper = found.value, found.lower_bound, found.upper_bound
        if value is None or lower is None or upper is None:
            return 2.0  # Without a spread there is nothing to project.
        limit = min(self.low, self.high, key=lambda limit: abs(limit - value))
        if limit == value:
            return inf
        if self.unseen and upper < 1:
            return log1p(-upper) / log1p(-limit)
        ratio = ((upper if limit > value else lower) - value) / (limit - value)
        return (_FOR_FOUR_IN_FIVE * ratio) ** 2


Limits: TypeAlias = dict[str, Limit]


class Leads(NamedTuple):
    """How the summary of each outcome begins, and the advice after a fail."""

    passed: str
    undecided: str
    failed: str
    remedy: str


class Margin(NamedTuple):
    """Where a statistic must lie, and what a chart calls it."""

    meaning: str
    low: float = -inf
    high: float = inf
    is_share: bool = False
    """Whether it is a share of calls, and not points on the metric's scale."""

    def limit(self, estimate: Estimate) -> Limit:
        return Limit(estimate, self.low, self.high)


@dataclass(frozen=True)
class SampleSize:
    """How large a sample is, beside the least that may pass."""

    counts: Mapping[str, int]
    """As a check stores them."""
    thresholds: Thresholds
    what: str = "items"
    unit: str = "scenario"
    """What is independent."""
    of_units: bool = False
    """Whether the items are parts of trajectories, which take more labels."""

    @property
    def count(self) -> int:
        return self.counts.get("items") or self.counts.get("pairs", 0)

    @property
    def units(self) -> int:
        return self.counts.get("units", 0)

    @property
    def labels(self) -> int | None:
        return self.counts.get("labels", 0) if self.of_units else None

    @property
    def needs(self) -> list[str]:
        """Each of the minimum counts that it misses, in words."""
        units = f"labelled {self.unit}s" if self.what.startswith("labelled") else f"{self.unit}s"
        return [
            f"{least} {name} (found {count})"
            for count, least, name in (
                (self.units, self.thresholds.min_scenarios, units),
                (self.count, self.thresholds.min_items, self.what),
                (self.labels, self.thresholds.min_unit_labels, "labels"),
            )
            if count is not None and count < least
        ]

    @property
    def lacks(self) -> str:
        return " and ".join(self.needs)

    def conclusion(
        self, limits: Limits, words: Callable[[Limits], str], leads: Leads
    ) -> Conclusion:
        """A fail on any broken limit, and a pass where all hold on enough pairs."""
        if broken := {name: limit for name, limit in limits.items() if limit.broken}:
            return Conclusion("fail", f"{leads.failed}: {words(broken)}.", leads.remedy)
        if undecided := {name: limit for name, limit in limits.items() if not limit.holds}:
            return self.unsettled(f"{leads.undecided}: {words(undecided)}.", undecided.values())
        if self.lacks:
            return self.unsettled(f"There are too few pairs for a pass: {words(limits)}.", [])
        return Conclusion("pass", f"{leads.passed}: {words(limits)}.")

    def unsettled(self, summary: str, limits: Iterable[Limit]) -> Conclusion:
        """One broken limit settles a check as a fail, and a pass takes all of them."""
        open_limits = [limit for limit in limits if not limit.holds]
        if wrong := [limit.growth for limit in open_limits if limit.exceeded]:
            needed = self._more(min(wrong))
            end = "probably as a fail, since the estimate lies on the wrong side of its limit"
        else:
            projected = self._more(max(o.growth for o in open_limits)) if open_limits else 0
            needed = max(projected, self._to_minimum(), 1)
            end = "probably as a pass"
        spread = ", with scenarios in proportion" if self.unit == "scenario" else ""
        advice = (
            f"Narrow enough intervals take about {self.count + needed:,} {self.what} in all "
            f"({needed:,} more{spread}). That would settle it, {end}. Fix the number beforehand."
        )
        if self.unit == "scenario" and self.units < self.thresholds.min_scenarios:
            advice = "More episodes or labels of the same scenarios cannot bring one."
        elif needed >= _MOST_NEEDED:
            advice = f"The estimate is so near its limit that {needed:,} more may not settle it."
        return self.inconclusive(summary, advice, needed)

    def inconclusive(self, summary: str, advice: str, needed: int) -> Conclusion:
        if self.lacks:
            advice = f"A pass needs at least {self.lacks}. {advice}"
        return Conclusion("inconclusive", summary, advice, needed)

    def _more(self, growth: float) -> int:
        """Rounded up to tens, as it is only a projection."""
        return 10 * ceil(min(max(self.count * (growth - 1), 1), _MOST_NEEDED) / 10)

    def _to_minimum(self) -> int:
        per_unit = self.count / self.units if self.units else 1
        least = max(self.thresholds.min_items, ceil(self.thresholds.min_scenarios * per_unit))
        if self.labels:
            least = max(least, ceil(self.count * self.thresholds.min_unit_labels / self.labels))
        return least - self.count


def joint_limits(
    parts: Collection[str], limit: Callable[[str, float], Limit], level: float = CONFIDENCE_LEVEL
) -> Limits:
    """The `limit` of each part at a confidence level, where all of them decide one outcome.

    A pass takes every one to hold, which needs no correction. A fail takes any, which does.
    """
    alone = {part: limit(part, level) for part in parts}
    corrected = bonferroni_level(len(parts), level)
    return {part: limit(part, corrected) if own.broken else own for part, own in alone.items()}


def stretch_of(sample: Sample) -> float | None:
    """By how much a narrow judge's differences must grow to be on the labels' scale.

    It is at least 1, and None for a judge that is constant where the labels are not, on enough
    items to rule out luck.
    """
    if is_constant(sample.people.means):
        return 1.0
    if is_constant(sample.judge):
        return None if sample.judge.size >= LABELS_TO_REJECT else 1.0
    return max(1.0, float(sample.people.means.std() / sample.judge.std()))
