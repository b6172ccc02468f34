import numpy as np
import pytest

from judgekit.stats.means import Correction, LabelledScores, human_scale_mean, scenario_mean
from tests.support.ratings import H1, SCENARIOS, F, World

BOUNDS = (1, 5)


def system(seed=0, labelled=40, bias=0.0):
    world = World(seed=seed, items=130, scenario_count=50)
    labels = np.where(world.rng.permutation(130) < labelled, world.rate(), np.nan)
    return world.rate(bias=bias), labels, world.scenarios


def human_scale_gap(a, b, bounds):
    first, second = (Correction.of(x.scores, x.scenarios, {"": x}, bounds=bounds) for x in (a, b))
    return first.less(second)


def by_hand(f, y, scenarios, judge_weight=None):
    _, numbers, sizes = np.unique(scenarios, return_inverse=True, return_counts=True)
    weights, known = 1 / sizes[numbers], ~np.isnan(y)
    if judge_weight is None:
        (spread, covariance), _ = np.cov(f[known], y[known], aweights=weights[known])
        judge_weight = np.clip(covariance / spread, 0, 1)
    shift = np.average(f, weights=weights) - np.average(f[known], weights=weights[known])
    return np.average(y[known], weights=weights[known]) + judge_weight * shift


def test_reference_values(monkeypatch):
    monkeypatch.setattr("judgekit.stats.means.FEW_SCENARIOS", 2)
    reference = F, np.where(np.arange(24) % 3 == 1, H1, np.nan), SCENARIOS
    fitted = human_scale_mean(*reference, bounds=BOUNDS)
    assert (fitted.value, fitted.standard_error) == pytest.approx((3.504545, 0.340462), abs=1e-6)
    assert by_hand(*reference, 0.963636) == pytest.approx(fitted.value, abs=1e-6)
    # ppi-python 0.2.3 with lam = 1, which is a weight of all items over the unlabelled ones.
    assert by_hand(*reference, 24 / 16) == pytest.approx(3.4375)
    # Its tuned lam takes the judge's variance from all items, and the covariance with 1/n.
    covariance = np.cov(F[1::3], H1[1::3], bias=True)[0, 1]
    assert by_hand(*reference, covariance / F.var(ddof=1)) == pytest.approx(3.519184, abs=1e-6)


def test_each_replicate_is_refitted_and_unequal_episodes_are_weighted():
    f, y, scenarios = system()
    found = human_scale_mean(f, y, scenarios, bounds=BOUNDS)
    replicates = [by_hand(*(v[scenarios != g] for v in (f, y, scenarios))) for g in range(50)]
    assert found.value == pytest.approx(by_hand(f, y, scenarios))
    assert found.standard_error == pytest.approx(np.sqrt(49 * np.var(replicates)))
    assert found.degrees_of_freedom == len(set(scenarios[~np.isnan(y)])) - 1


def test_with_every_episode_labelled_it_is_the_labels_mean():
    f, y, scenarios = system(labelled=130)
    found = human_scale_mean(f, y, scenarios, bounds=BOUNDS)
    plain = scenario_mean(y, scenarios, bounds=BOUNDS)
    assert (found.low, found.high) == pytest.approx((plain.low, plain.high))


def test_leniency_and_a_constant_judge_change_nothing():
    f, y, scenarios = system()

    def value(scores):
        return human_scale_mean(scores, y, scenarios, bounds=BOUNDS).value

    assert value(f + 0.7) == pytest.approx(value(f))
    assert value(np.full(130, 4.1)) == pytest.approx(value(-np.nan_to_num(y, nan=np.nanmean(y))))


def test_the_floor_counts_labels():
    labels = np.where(np.arange(100) < 20, 5, np.nan)
    found = human_scale_mean([5] * 100, labels, range(100), bounds=BOUNDS)
    assert (found.value, found.high, found.standard_error) == (5, 5, 4 / 20)


@pytest.mark.parametrize(("labelled", "words"), [(0, "no labels"), (9, "has them in 9")])
def test_too_few_labelled_scenarios(labelled, words):
    labels = np.where(np.arange(40) < 2 * labelled, 3, np.nan)
    found = human_scale_mean(np.arange(40) % 5 + 1, labels, np.arange(40) // 2, bounds=BOUNDS)
    assert found.value is None
    assert words in found.reason


def test_a_gap_is_on_shared_scenarios_with_each_systems_own_labels():
    a, b = system(bias=1), [column[:100] for column in system(seed=1)]
    b[2] = b[2] + 10
    gap = human_scale_gap(LabelledScores(*a), LabelledScores(*b), bounds=BOUNDS)
    first, second = [v[a[2] >= 10] for v in a], [v[b[2] < 50] for v in b]
    assert gap.value == pytest.approx(by_hand(*first) - by_hand(*second))
    unlabelled = LabelledScores(*system(labelled=0))
    assert "has them in 0" in human_scale_gap(LabelledScores(*a), unlabelled, bounds=BOUNDS).reason
