"""How much data a test needs, and how much would settle what an audit leaves in doubt."""

from math import ceil
from statistics import NormalDist

from judgekit.stats.estimate import Estimate

POWER = 0.9
FEWEST_USERS = 10
"""With fewer, an audit makes no test."""


def units_needed(estimate: Estimate, *, confidence_level: float, units: int) -> int | None:
    """About how many units in all put the estimate's one-sided bound above zero.

    It takes the estimate, which rests on `units`, for the truth, and further units to be like
    those. None if the estimate has no standard error or is not itself above zero.
    """
    if estimate.value is None or estimate.standard_error is None or estimate.value <= 0:
        return None
    bound, reach = (NormalDist().inv_cdf(share) for share in (confidence_level, POWER))
    ratio = (bound + reach) * estimate.standard_error / estimate.value
    # The second term pays for using Student's t in place of the normal (Guenther, 1981).
    return ceil(units * ratio**2 + bound**2 / 2)
