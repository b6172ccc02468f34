import numpy as np
import pytest
from scipy import stats

from judgekit.stats.agreement import alternative_annotator
from tests.support.ratings import World

SCALE = (1, 5)


@pytest.mark.parametrize("epsilon", [0, 0.05, 0.1, 0.15, 0.2])
def test_the_alternative_annotator_follows_its_definition(epsilon):
    world = World(items=150)
    people, judge = world.people(5), world.rate(0.75)
    people[world.rng.random(people.shape) < 0.2] = np.nan
    p_values, advantages = [], []
    for rater in range(5):
        own, rest = people[:, rater], np.delete(people, rater, axis=1)
        keep = ~np.isnan(own) & ~np.isnan(rest).all(axis=1)
        person, model = (np.nanmean((rest - s[:, None])[keep] ** 2, axis=1) for s in (own, judge))
        lead = (person <= model) * 1.0 - (model <= person)
        p_values.append(stats.ttest_1samp(lead, epsilon, alternative="less").pvalue)
        advantages.append((model <= person).mean())
    test = alternative_annotator(judge, people, SCALE, epsilon)
    assert test.winning_rate == (stats.false_discovery_control(p_values, method="by") < 0.05).mean()
    assert test.advantage == pytest.approx(np.mean(advantages))


def test_a_constant_judge_beats_noisy_raters():
    world = World(items=300)
    test = alternative_annotator(np.full(300, 1.0), world.people(3, 0.4), SCALE, 0.2)
    assert (test.winning_rate, test.constant_score, test.constant_winning_rate) == (0, 3, 1)


@pytest.mark.parametrize(("items", "raters"), [(29, 3), (100, 1), (0, 0)])
def test_too_few_ratings_give_no_alternative_annotator_test(items, raters):
    test = alternative_annotator(np.ones(items), np.ones((items, raters)), SCALE, 0.2)
    assert test.winning_rate is None
    assert "needs 2 raters" in test.reason


def test_decimals_cost_a_judge_no_ties_with_whole_labels():
    world = World(items=150)
    people, judge = world.people(4), world.rate(0.75)
    near = judge + world.rng.uniform(-0.3, 0.3, len(judge))
    assert alternative_annotator(near, people, SCALE) == alternative_annotator(judge, people, SCALE)
