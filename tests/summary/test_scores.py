import pytest

from judgekit import score, summarize
from judgekit.judges import Judgment
from tests.support.scripted import FunctionJudge, rubric, said, trajectory


@pytest.fixture
def summary(tmp_path):
    def summary(trajectories, answer=said, **options):
        judge = FunctionJudge(answer)
        return summarize(score(trajectories, judge=judge, rubric=rubric(), out=tmp_path, **options))

    return summary


def episodes(groups, system="s"):
    """Each group of digits is a scenario, and each digit the score of an episode."""
    return [
        trajectory(f"{g}-{e}", digit, system=system, scenario=f"scenario-{g}")
        for g, group in enumerate(groups.split())
        for e, digit in enumerate(group)
    ]


def test_scenarios_weigh_alike_and_repeats_add_no_certainty(summary):
    trajectories = episodes("1111 5 1 5 1 5 1 5 1 5")
    (once,) = summary(trajectories).scores
    assert (once.judge_score.value, once.claim, once.scenarios) == (3, "new_scenarios", 10)
    assert once.judge_score.high == pytest.approx(3 + 2.262157 * (40 / 9 / 10) ** 0.5)
    assert not once.calibrated
    assert summary(trajectories, repeats=3).scores[0].judge_score == once.judge_score


def test_reruns_of_one_scenario_get_an_interval_over_episodes(summary):
    (row,) = summary(episodes("234234")).scores
    assert row.claim == "these_scenarios"
    assert row.judge_score.low < row.judge_score.value == 3 < row.judge_score.high


def test_one_trajectory_has_no_interval(summary):
    (row,) = summary(episodes("4")).scores
    assert (row.judge_score.value, row.judge_score.low) == (4, None)


def test_many_failures_withhold_the_mean(summary):
    found = summary(
        episodes("3 3 3 1"), lambda request: 3 if said(request) == 3 else Judgment.failed("cut")
    )
    (row,) = found.scores
    assert (row.judge_score.value, row.failure_rate, row.filled_means) == (None, 0.25, (2.5, 3.5))
    assert found.failures == {"cut": 1}


def test_systems_on_different_scenarios_are_flagged(summary):
    (note,) = summary(episodes("3 4", "a") + episodes("3", "b")).notes
    assert "same scenarios" in note


def test_systems_without_scenarios_are_flagged(summary):
    (note,) = summary([trajectory("t", system="a"), trajectory("t", system="b")]).notes
    assert "(2 of 2) are left out of the differences" in note
