"""Agreement on labels, with intervals that take no flawless sample for certainty."""

import numpy as np

from judgekit.stats.agreement import Sample, nominal_kappa, share_within
from judgekit.stats.alpha import nominal_alpha
from judgekit.stats.arrays import Floats
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Jackknifed


def kappa_estimate(sample: Sample) -> Estimate:
    by_chance = len(sample.judge) * _unlike_by_chance(sample.people.scores)
    return _estimate(nominal_kappa(sample), by_chance).clipped(-1, 1)


def alpha_estimate(sample: Sample) -> Estimate:
    people = sample.people
    twice = people.counts >= 2
    by_chance = float(twice.sum()) * _unlike_by_chance(people.scores[twice[people.items]])
    return _estimate(nominal_alpha(people, sample.units), by_chance).clipped(-1, 1)


def exact_agreement_estimate(sample: Sample) -> Estimate:
    return _estimate(share_within(sample, 0), len(sample.judge)).clipped(0, 1)


def _estimate(agreement: Jackknifed, items_to_zero: float) -> Estimate:
    """Without a disagreement the jackknife sees no spread, so the error is what one would cost.

    `items_to_zero` is how many items would have to disagree for an agreement of 0.
    """
    is_flawless = items_to_zero > 0 and np.isclose(agreement.values[0], 1)
    return agreement.estimate(floor=1 / items_to_zero if is_flawless else 0.0)


def _unlike_by_chance(labels: Floats) -> float:
    shares = np.unique(labels, return_counts=True)[1] / max(len(labels), 1)
    return float(1 - (shares**2).sum())
