"""How much data would settle what an audit leaves in doubt."""

from math import ceil
from statistics import NormalDist

from judgekit.stats.estimate import Estimate

POWER = 0.9


def units_needed(
    estimate: Estimate, *, margin: float, confidence_level: float, units: int, power: float = POWER
) -> int | None:
    """About how many units in all put a one-sided bound on the estimate's side of `margin`.

    It takes the estimate, which rests on `units`, for the truth, and further units to be like
    those. None if the estimate has no standard error or lies on the margin.
    """
    if estimate.value is None or estimate.standard_error is None or estimate.value == margin:
        return None
    bound, reach = (NormalDist().inv_cdf(share) for share in (confidence_level, power))
    ratio = (bound + reach) * estimate.standard_error / (estimate.value - margin)
    # The second term pays for using Student's t in place of the normal (Guenther, 1981).
    return ceil(units * ratio**2 + bound**2 / 2)
