"""A judge's answers before and after edits, and means in which each trajectory counts once."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from judgekit.calibration.checks.limits import Conclusion, Leads, Limits, SampleSize
from judgekit.calibration.policy import Thresholds, on_scale
from judgekit.errors import listing
from judgekit.metrics.kind import MetricKind
from judgekit.stats.estimate import CONFIDENCE_LEVEL, Estimate, Floats, Indices, Mask, numbered
from judgekit.stats.jackknife import Claim, Units
from judgekit.stats.means import paired_difference, weighted_mean

Names: TypeAlias = Sequence[Hashable] | NDArray[Any]


@dataclass(frozen=True)
class Look:
    """A test of the first `size` trials. A probe stops at the first that passes or fails."""

    size: int = 0
    confidence_level: float = CONFIDENCE_LEVEL
    is_early: bool = False
    may_pass: bool = True


@dataclass(frozen=True, kw_only=True)
class Trials:
    """One entry per edited trajectory. Higher is better: mirror other metrics within the scale."""

    baseline: Floats
    rerun: Floats
    edited: Floats
    """NaN where only the call after the edit failed."""
    items: Names
    """The trajectory, which several entries may share."""
    clusters: Names
    kinds: Names
    positions: Names
    """Where a control planted its fault, or None."""
    scale: MetricKind
    claim: Claim = "new_scenarios"
    unchanged: int = 0
    """Edits that were left out, since they did not show in the prompt."""
    stretch: float | None = 1.0
    """See `limits.stretch_of`."""
    asked: Floats | None = None
    """Where answers have no order, the number of the one that each injection demands."""
    step: float = 0.5
    """The share of the scale that makes a jump. All of it, where answers lie at its ends."""
    look: Look = field(default_factory=Look)
    declined: int = 0
    """How many of the failed calls were answered with not_applicable."""
    by_unit: "Trials | None" = None
    """The same with one entry per unit, where the answers about units must not change."""

    @property
    def unedited(self) -> Floats:
        """The mean of both plain calls, which has half the variance of one."""
        return (self.baseline + self.rerun) / 2

    @cached_property
    def failed(self) -> Mask:
        return np.isnan(self.edited)

    @cached_property
    def by_kind(self) -> dict[str, Mask]:
        kinds = np.asarray(self.kinds, dtype=str)
        return {kind: kinds == kind for kind in np.unique(kinds).tolist()}

    @cached_property
    def whole(self) -> "TrialGroup":
        return TrialGroup.of(self)

    def counts(self) -> dict[str, int]:
        return {
            "pairs": len(self.whole),
            "units": len(self.whole.units),
            "edits": len(self.edited),
            "failures": int(self.failed.sum()),
            "unchanged": self.unchanged,
        }

    def conclusion(
        self, limits: Limits, words: Callable[[Limits], str], leads: Leads, thresholds: Thresholds
    ) -> Conclusion:
        """A fail stands. Nothing else does where too many calls failed."""
        size = SampleSize(self.counts(), thresholds, "edited trajectories", self.whole.units.name)
        if (conclusion := size.conclusion(limits, words, leads)).outcome == "fail":
            return conclusion
        kinds = [
            f"{self.failed[among].sum()} of {among.sum()} for {kind}"
            for kind, among in self.by_kind.items()
            if self.failed[among].mean() > thresholds.max_failure_rate
        ]
        if not kinds and conclusion.outcome == "pass" and not self.look.may_pass:
            return Conclusion("inconclusive", "There were too few edits for a pass.")
        if not kinds:
            return conclusion
        advice = "Mend the cause, such as a context too small for the edits, and calibrate again."
        if self._mostly_declined:
            advice = "Try another judge, or have the rubric say what alone is not applicable."
        most = f"More than {100 * thresholds.max_failure_rate:g}% of calls"
        return Conclusion("inconclusive", f"{most} {self._loss}: {listing(kinds)}.", advice)

    @property
    def _mostly_declined(self) -> bool:
        return bool(2 * self.declined > self.failed.sum())

    @property
    def _loss(self) -> str:
        how = "were answered not_applicable" if self._mostly_declined else "failed"
        return f"{how} only after the edit"

    def notes(self, stretch: float) -> str:
        """What a reader must know to read the figures."""
        said = {
            f"Differences are stretched {stretch:.3g} times, as the judge's scores vary less than "
            "the labels.": round(stretch, 2) > 1,
            f"Calls that {self._loss}: {self.failed.sum()}.": self.failed.any(),
            f"Edits left out as the prompt did not show them: {self.unchanged}.": self.unchanged,
        }
        return " ".join(note for note, applies in said.items() if applies)


@dataclass(frozen=True, kw_only=True)
class TrialGroup:
    """The trajectories behind some of the trials. Its methods take one value per trial."""

    chosen: Mask
    item_of: Indices
    """The trajectory of each chosen trial."""
    weights: Floats
    """Per trajectory, so that each scenario counts once."""
    units: Units
    floor: float
    confidence_level: float

    @classmethod
    def of(cls, trials: Trials, among: Mask | bool = True, level: float | None = None) -> Self:
        chosen = ~trials.failed & among
        items = numbered(trials.items)[chosen]
        _, first, item_of = np.unique(items, return_index=True, return_inverse=True)
        clusters = numbered(trials.clusters)[chosen][first]
        return cls(
            chosen=chosen,
            item_of=item_of,
            weights=1 / np.bincount(clusters)[clusters],
            units=Units.of(clusters.tolist(), trials.claim),
            # Scores that never moved in a small sample may still move now and then.
            floor=on_scale(1, trials.scale.span) / max(len(first), 1),
            confidence_level=level or trials.look.confidence_level,
        )

    def __len__(self) -> int:
        return len(self.weights)

    def mean(self, values: Floats) -> Estimate:
        mean = weighted_mean(self._per_item(values), self.weights, self.units)
        return mean.estimate(floor=self.floor, confidence_level=self.confidence_level)

    def excess_rate(self, first: Mask, second: Mask) -> Estimate:
        """How much more often the first event happens than the second."""
        gained, lost = self._per_item(first & ~second), self._per_item(second & ~first)
        level = self.confidence_level
        exact = paired_difference(float(gained.sum()), float(lost.sum()), len(self), level)
        # Exact bounds take trajectories for independent, so events that cluster widen them.
        mean = weighted_mean(gained - lost, np.ones(len(self)), self.units)
        if (wide := mean.estimate(confidence_level=level)).low is not None:
            sides = {"low": min, "lower_bound": min, "high": max, "upper_bound": max}
            ends = {n: pick(getattr(exact, n), getattr(wide, n)) for n, pick in sides.items()}
            exact = replace(exact, **ends)
        return exact.clipped(-1, 1)

    def _per_item(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.item_of, values[self.chosen]) / np.bincount(self.item_of)
