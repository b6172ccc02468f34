"""Corrections for testing several things at once."""

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.arrays import Floats
from judgekit.stats.estimate import CONFIDENCE_LEVEL

ERROR_RATE = 1 - CONFIDENCE_LEVEL


def bonferroni_level(tests: int, confidence_level: float = CONFIDENCE_LEVEL) -> float:
    """The confidence level for each of several bounds that must hold together."""
    return 1 - (1 - confidence_level) / max(tests, 1)


def holm(p_values: ArrayLike) -> Floats:
    """Adjusted p-values, in the order given. The tests may depend on each other."""
    given = np.asarray(p_values, float)
    order, adjusted = np.argsort(given), np.empty(len(given))
    adjusted[order] = np.maximum.accumulate(given[order] * np.arange(len(given), 0, -1))
    return np.minimum(adjusted, 1.0)


def discoveries(p_values: Floats) -> int:
    """How many tests Benjamini and Yekutieli's rule rejects. They may depend on each other."""
    ranks = np.arange(1, len(p_values) + 1)
    limits = ERROR_RATE * ranks / (len(ranks) * (1 / ranks).sum())
    return int(ranks[np.sort(p_values) <= limits].max(initial=0))
