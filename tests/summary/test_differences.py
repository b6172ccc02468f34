import json

import numpy as np
import pytest
from scipy import stats

from benchmarks.differences import coverage
from judgekit.judges import Judgment
from judgekit.stats.ranks import corrected, shared_gap
from tests.summary.test_scores import episodes, summary  # noqa: F401
from tests.support.scripted import said

# ruff: noqa: F811

SYSTEMS = {"a": "152435142534", "b": "241523351142", "c": "554535545315"}


def numbers(digits):
    return [int(digit) for digit in digits]


def test_pairs_of_systems_get_paired_t_intervals_widened_for_their_number(summary):
    found = summary([e for name, own in SYSTEMS.items() for e in episodes(" ".join(own), name)])
    tests = [
        stats.ttest_rel(numbers(SYSTEMS[gap.system_a]), numbers(SYSTEMS[gap.system_b]))
        for gap in found.differences
    ]
    assert [gap.system_a + gap.system_b for gap in found.differences] == ["ab", "ac", "bc"]
    for gap, test in zip(found.differences, tests, strict=True):
        assert (gap.claim, gap.scenarios) == ("new_scenarios", 12)
        limits = gap.difference.low, gap.difference.high
        assert limits == pytest.approx(test.confidence_interval(1 - 0.05 / 3))
    least = min(gap.adjusted_p_value for gap in found.differences)
    assert least == pytest.approx(3 * min(test.pvalue for test in tests))
    assert "A less B [95%]" in str(found)
    assert len(json.loads(json.dumps(found.to_json()))["differences"]) == 3
    assert found.difference_rows()[0]["difference_low"] == found.differences[0].difference.low


def test_reruns_of_one_scenario_get_welchs_interval_as_their_means_get_episodes(summary):
    found = summary(episodes(SYSTEMS["a"], "a") + episodes(SYSTEMS["c"], "c"))
    (gap,) = found.differences
    test = stats.ttest_ind(numbers(SYSTEMS["a"]), numbers(SYSTEMS["c"]), equal_var=False)
    assert gap.claim == found.scores[0].claim == "these_scenarios"
    assert (gap.difference.low, gap.difference.high) == pytest.approx(test.confidence_interval())


def test_only_shared_scenarios_count(summary):
    (gap,) = summary(episodes("44 1111", "a") + episodes("3", "b")).differences
    assert (gap.difference.value, gap.difference.low, gap.scenarios) == (1, None, 1)
    assert gap.adjusted_p_value is None


def test_a_withheld_mean_withholds_its_differences(summary):
    found = summary(
        episodes("3 3 3 1", "a") + episodes("4 4 4 4", "b"),
        lambda request: Judgment.failed("cut") if said(request) == 1 else said(request),
    )
    assert found.differences[0].difference.value is None
    assert "No difference is given where too many" in str(found)


@pytest.mark.parametrize(("scenarios", "reruns"), [(1, 8), (3, 4), (12, 1)])
def test_equal_systems_seldom_differ(scenarios, reruns):
    rng, alarms, trials = np.random.default_rng(0), 0, 300
    for _ in range(trials):
        ease = rng.uniform(0.2, 0.8, scenarios)
        a, b, c = (
            {at: (1 + rng.binomial(4, p, reruns)).tolist() for at, p in enumerate(ease)}
            for _ in range(3)
        )
        gaps = [shared_gap(*pair, bounds=(1, 5))[0] for pair in ((a, b), (a, c), (b, c))]
        alarms += any(not g.estimate.low <= 0 <= g.estimate.high for g in corrected(gaps, span=4))
    assert stats.binomtest(alarms, trials, 0.05, alternative="greater").pvalue > 0.05


def test_each_interval_holds_by_itself_and_all_together_somewhat_less_often():
    """Where only one gap is near 0, Holm's last step tests it at the whole 5%."""
    trials = 1000
    found = coverage([0, 0, 0.5, 1], trials, np.random.default_rng(0))

    def surely_below(share, level):
        return stats.binomtest(round(share * trials), trials, level, "less").pvalue < 0.01

    assert not surely_below(found.each, 0.95)
    assert not surely_below(1 - found.false_gap, 0.95)
    assert surely_below(found.together, 0.95)
    assert not surely_below(found.together, 0.90)
