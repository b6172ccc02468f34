import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from judgekit.stats import agreement
from judgekit.stats.agreement import alpha
from judgekit.stats.regression import excess_slope
from tests.support.ratings import H1, H2, SCENARIOS, F, World, sample

BOTH = sample(F, np.column_stack([H1, H2]), SCENARIOS)
STATISTICS = [
    agreement.pearson,
    agreement.kappa,
    agreement.spearman,
    agreement.kendall,
    agreement.offset,
    agreement.mean_absolute_error,
]


def test_reference_correlation_and_contrast():
    r = agreement.pearson(BOTH)
    assert (r.estimate().value, r.estimate().standard_error) == pytest.approx(
        (0.883124, 0.031829), abs=1e-6
    )
    contrast = r - 0.4 * alpha(BOTH.people, BOTH.units)
    assert contrast.estimate().lower_bound == pytest.approx(0.624841, abs=1e-6)


def test_reference_kappa_and_rank_correlations():
    one = sample(F, H1[:, None], SCENARIOS)
    found = [f(one).values[0] for f in (agreement.kappa, agreement.spearman, agreement.kendall)]
    assert found == pytest.approx([0.743590, 0.885492, 0.832574], abs=1e-6)


@pytest.mark.parametrize(("judged", "rated"), [(2, 2), (5, 9), (10**6, 3), (10**6, 10**6)])
def test_rank_correlations_equal_scipys_with_any_number_of_ties(judged, rated):
    rng = np.random.default_rng(0)
    quality, scenarios = rng.random(300), np.arange(300) % 3
    judge, people = (np.floor(n * (quality + rng.random(300)) / 2) for n in (judged, rated))
    whole = sample(judge, people[:, None], scenarios)
    kept = [(judge[scenarios != n], people[scenarios != n]) for n in range(-1, 3)]
    for ours, theirs in (
        (agreement.kendall, stats.kendalltau),
        (agreement.spearman, stats.spearmanr),
    ):
        expected = [theirs(*sides).statistic for sides in kept]
        assert sorted(ours(whole).values) == pytest.approx(sorted(expected), abs=1e-12)


def test_replicates_by_subtraction_equal_recomputation():
    world = World(items=60, scenario_count=7)
    judge, people = world.rate(bias=0.4), world.people()
    people[::4, 1:] = np.nan
    lengths = world.rng.lognormal(size=60)
    whole = world.sample(judge, people)
    for replicate, deleted in enumerate(range(-1, 7)):
        keep = world.scenarios != deleted
        items, raters = np.nonzero(~np.isnan(people) & keep[:, None])
        f, h = judge[items], people[items, raters]
        gaps = (judge - np.nanmean(people, axis=1))[keep]
        for statistic, expected in [
            (agreement.pearson(whole), stats.pearsonr(f, h).statistic),
            (agreement.kappa(whole), cohen_kappa_score(f, h, weights="quadratic")),
            (agreement.offset(whole), gaps.mean()),
            (agreement.mean_absolute_error(whole), np.abs(gaps).mean()),
            (agreement.share_within(whole, 0), np.mean(f == h)),
            (agreement.share_within(whole, 1), np.mean(np.abs(f - h) <= 1)),
            (
                excess_slope(whole, np.log(lengths), standardised=True),
                stats.linregress(stats.zscore(np.log(lengths[keep])), gaps).slope,
            ),
        ]:
            assert statistic.values[replicate] == pytest.approx(expected)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("claim", ["new_scenarios", "these_scenarios"])
def test_row_order_and_names_change_nothing(statistic, claim):
    world = World(items=450, scenario_count=150)
    judge, people, order = world.rate(), world.people(), world.rng.permutation(450)
    renamed = [f"name {999 - scenario}" for scenario in world.scenarios[order]]
    before = statistic(world.sample(judge, people, claim)).estimate()
    after = statistic(sample(judge[order], people[order], renamed, claim)).estimate()
    assert after.to_json() == pytest.approx(before.to_json())


def test_rounding_noise_is_not_variation():
    noisy = sample(3.3 + H1 * 1e-15, H1[:, None], SCENARIOS)
    assert np.ptp(noisy.judge) > 0
    assert not agreement.pearson(noisy).values.any()
    assert agreement.spearman(noisy).estimate().reason == "the judge's scores do not vary"


def test_people_who_do_not_vary_leave_r_undefined():
    flat = sample(F, np.full((24, 2), 4.0), SCENARIOS)
    assert agreement.pearson(flat).estimate().value is None


def test_many_scenarios_are_deleted_in_groups_and_say_so():
    world = World(items=3000, scenario_count=3000)
    large = world.sample(world.rate(), world.people(1))
    grouped, exact = agreement.spearman(large).estimate(), agreement.pearson(large).estimate()
    assert (grouped.method, grouped.degrees_of_freedom) == ("scenario group jackknife", 99)
    assert grouped.standard_error == pytest.approx(exact.standard_error, rel=0.25)


def test_confusion_and_histogram_round_weighted_scores():
    small = sample([1.4, 2.5, 2.6], [[1, 2], [3, 3], [3, np.nan]], "abc")
    cells = [(1, 1, 1, 1 / 6), (1, 2, 1, 1 / 6), (3, 3, 3, 2 / 3)]
    assert np.array(agreement.confusion(small)) == pytest.approx(np.array(cells))
    assert agreement.histogram(small.judge) == {1: 1, 3: 2}


@pytest.mark.parametrize(
    "statistic", [agreement.pearson, agreement.kappa, lambda s: alpha(s.people, s.units)]
)
def test_coverage(statistic):
    def estimate(world):
        return statistic(world.sample(world.rate())).estimate()

    truth = estimate(World(items=200_000, scenario_count=200_000)).value
    found = [estimate(World(seed)) for seed in range(1000)]
    assert 0.93 <= np.mean([each.low <= truth <= each.high for each in found]) <= 0.975
