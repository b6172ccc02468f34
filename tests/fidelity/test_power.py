from math import sqrt

import pytest

from judgekit.fidelity.power import units_needed
from judgekit.stats.estimate import Estimate


@pytest.mark.parametrize("level", [0.95, 0.995])
@pytest.mark.parametrize(("value", "margin"), [(0.3, 0), (0, 0.5), (-0.2, -0.1)])
def test_it_is_the_fewest_units_at_which_a_t_test_has_the_power(value, margin, level):
    from scipy.stats import nct, t

    def power(count):
        return nct.sf(t.ppf(level, count - 1), count - 1, abs(value - margin) * sqrt(count))

    estimate = Estimate(value=value, standard_error=1 / sqrt(25))
    needed = units_needed(estimate, margin=margin, confidence_level=level, units=25)
    assert power(needed - 1) < 0.9 <= power(needed)


@pytest.mark.parametrize("estimate", [Estimate(value=1.0), Estimate(value=0.0, standard_error=1.0)])
def test_no_number_follows_without_a_spread_or_a_distance(estimate):
    assert units_needed(estimate, margin=0, confidence_level=0.95, units=25) is None
