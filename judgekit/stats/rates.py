"""Yes or no: people's rate of yes within each of the judge's answers, and all that follows.

The judge's own rate comes from all that it judged, labelled or not. So the figures are right
however many labels were drawn from each answer, and whether or not the table says so.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from judgekit.stats.agreement import Sample
from judgekit.stats.estimate import CONFIDENCE_LEVEL, Estimate, Floats, denoised
from judgekit.stats.jackknife import Jackknifed, Units
from judgekit.stats.means import error_floor, on_logit, weighted_mean


@dataclass(frozen=True, kw_only=True)
class _Table:
    """Each share on the whole sample, then without each unit."""

    judge: Floats
    """The judge's rate of yes."""
    yes: Floats
    no: Floats
    """The shares of all items where people say yes, and the judge says yes or no."""
    labels: dict[str, float]
    """How many items are labelled for each answer."""
    units: Units

    @classmethod
    def of(cls, judge: Floats, sample: Sample, units: Units) -> Self:
        """`judge` holds the replicates of its rate."""

        def cell(own: Floats, share: Floats) -> Floats:
            within = units.jackknife([own * sample.people.means, own], _ratio, undefined="")
            return np.where(denoised(share) > 0, share * within.values, 0.0)

        yes, no = sample.judge, 1 - sample.judge
        labels = {"yes": float(yes.sum()), "no": float(no.sum())}
        return cls(
            judge=judge, yes=cell(yes, judge), no=cell(no, 1 - judge), labels=labels, units=units
        )

    @property
    def human(self) -> Floats:
        return self.yes + self.no

    def phi(self) -> Floats:
        """A judge that never varies gets 0."""
        judge, people = (denoised(rate * (1 - rate)) for rate in (self.judge, self.human))
        r = _ratio(self.yes - self.judge * self.human, np.sqrt(np.abs(judge * people)))
        return np.where(people > 0, np.where(judge > 0, r, 0.0), np.nan)

    def figure(self, of: Callable[[Self], Floats], undefined: str = "") -> Jackknifed:
        for answer in self.labels:
            if np.isnan(getattr(self, answer)[0]):
                undefined = f"nothing is labelled where the judge says {answer}"
        return Jackknifed(values=of(self), units=self.units, undefined=undefined)

    def explained(self, found: Estimate) -> Estimate:
        """Names the answer whose labels are too few for an interval."""
        thin = [answer for answer in self.labels if np.isnan(getattr(self, answer)[1:]).any()]
        if found.value is None or found.low is not None or len(thin) != 1:
            return found
        reason = f"a single {self.units.name} has labels where the judge says {thin[0]}"
        return replace(found, reason=reason)

    def floor(self, of: Callable[[Self], Floats]) -> float:
        """The least standard error: the pull of one contrary label.

        The labels of one answer often all agree, and the jackknife then sees no doubt in them.
        """
        pulls = [0.0]
        for answer, share in (("yes", self.judge), ("no", 1 - self.judge)):
            cell, count = getattr(self, answer), max(self.labels[answer], 1)
            moved = (replace(self, **{answer: cell + (end - cell) / count}) for end in (0, share))
            pulls += [abs(of(table)[0] - of(self)[0]) for table in moved]
        return float(np.nanmax(pulls))


def is_binary(sample: Sample) -> bool:
    """Not so for the shares that a yes/no metric gives whole trajectories."""
    sides = (sample.everything.answers, sample.people.scores)
    return all(((side == 0) | (side == 1)).all() for side in sides)


def reweighted(sample: Sample) -> Sample:
    """With weights that give each of the judge's answers its share of all that it judged."""
    stated = sample.units.weights
    weights, rate = (
        np.ones(len(sample.judge)) if stated is None else stated,
        _rate(sample).values[0],
    )
    drawn = np.bincount(answers := sample.judge.astype(np.intp), weights, 2)
    weights = weights * np.array([1 - rate, rate])[answers] / drawn[answers]
    return replace(sample, units=sample.units.weighted(weights))


def phi(sample: Sample) -> Jackknifed:
    """Pearson's r of the table. It has the sample's own units, so that it combines with alpha."""
    return _labelled_table(sample).figure(_Table.phi, "the labels do not vary")


def phi_estimate(sample: Sample) -> Estimate:
    table = _labelled_table(sample)
    return table.explained(phi(sample).estimate(floor=table.floor(_Table.phi)).clipped(-1, 1))


def neglected(sample: Sample) -> dict[str, int]:
    """The labelled items of the judge's commoner answer, if they are under half its due share."""
    if not sample.judge.size or not is_binary(sample):
        return {}
    rate = _rate(sample).values[0]
    count = int((sample.judge == (rate > 0.5)).sum())
    is_short = 2 * count < max(rate, 1 - rate) * len(sample.judge)
    return {"labelled_yes" if rate > 0.5 else "labelled_no": count} if is_short else {}


def rates(sample: Sample, confidence_level: float = CONFIDENCE_LEVEL) -> dict[str, Estimate]:
    """The judge's rate and people's, their gap, and the judge's agreement, precision and recall."""
    every, judge = sample.everything, _rate(sample)
    labelled = every.units.of_item[: len(sample.judge)]
    units = replace(every.units, of_item=labelled, weights=sample.units.weights)
    table = _Table.of(judge.values, sample, units)
    degrees = len(sample.units) - len(np.unique(sample.units.strata))

    def estimate(of: Callable[[_Table], Floats], undefined: str = "") -> Estimate:
        found = table.figure(of, undefined).estimate(
            floor=table.floor(of), degrees_of_freedom=degrees, confidence_level=confidence_level
        )
        return table.explained(found)

    shares = {
        "agreement": estimate(lambda t: 1 - t.judge + t.yes - t.no),
        "precision": estimate(lambda t: _ratio(t.yes, t.judge), "the judge never says yes"),
        "recall": estimate(lambda t: _ratio(t.yes, t.human), "no label says yes"),
        "human_rate": estimate(lambda t: t.human),
        "judge_rate": judge.estimate(
            floor=error_floor(judge.values[0], len(every.answers), (0, 1))
        ),
    }
    offset = estimate(lambda t: t.judge - t.human).clipped(-1, 1)
    return {name: on_logit(share) for name, share in shares.items()} | {"offset": offset}


def _rate(sample: Sample) -> Jackknifed:
    answers, units = sample.everything
    return weighted_mean(answers, np.ones(len(answers)), units)


def _labelled_table(sample: Sample) -> _Table:
    """Only units with a label are deleted."""
    units, same = sample.units, np.zeros(len(sample.units), np.intp)
    same[units.of_item] = sample.everything.units.of_item[: len(sample.judge)]
    judge = _rate(sample).values[np.concatenate([[0], same + 1])]
    return _Table.of(judge, sample, units)


def _ratio(part: Floats, whole: Floats) -> Floats:
    """What subtraction leaves of an empty whole is nothing."""
    return part / np.where(denoised(whole) > 0, whole, np.nan)
