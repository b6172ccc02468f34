import numpy as np
import pytest

from judgekit.calibration.calibrate import calibrate
from judgekit.calibration.label_plan import POOR_SHARE, Simulation
from judgekit.calibration.planning import plan
from judgekit.calibration.policy import Thresholds
from judgekit.errors import InputError
from judgekit.runs.score import score
from judgekit.stats.agreement import alpha, pearson
from judgekit.stats.ranks import paired_gap
from tests.support.pairs import side
from tests.support.ratings import World, write_csv
from tests.support.scripted import FunctionJudge, rubric, said


@pytest.mark.parametrize("rate", [None, 0.1])
def test_simulated_ratings_have_the_stated_agreement(rate, monkeypatch):
    monkeypatch.setattr("judgekit.calibration.label_plan._JUDGED_UNITS", 1_000_000)
    sample = Simulation(alpha=0.6, share=0.5, thresholds=Thresholds(), yes=rate).sample(
        np.random.default_rng(0), size=150_000, raters=2, scenarios=50_000
    )
    assert alpha(sample.people, sample.units).estimate().value == pytest.approx(0.6, abs=0.02)
    assert pearson(sample).estimate().value == pytest.approx(0.3, abs=0.015)
    if rate:  # The roots of 0.1 and 0.9 are as 1 to 3.
        assert sample.judge.mean() == pytest.approx(0.25, abs=0.01)
        assert sample.people.counts.mean() == pytest.approx(4 / 3)


@pytest.mark.parametrize(
    ("people", "share", "size", "raters", "outcome", "expected"),
    [
        (0.3, 1, 100, 3, "pass", 0.29),
        (0.45, 1, 150, 2, "pass", 0.95),
        (0.45, 0.5, 100, 3, "fail", 0.46),
        (0.6, POOR_SHARE, 100, 3, "fail", 0.91),
        (0.45, 1, 100, 1, "pass", 0.26),
    ],
)
def test_rates_match_an_independent_simulation_of_the_rule(
    people, share, size, raters, outcome, expected
):
    simulation = Simulation(alpha=people, share=share, thresholds=Thresholds(), seed=0)
    found = simulation.rate(outcome, size=size, raters=raters, scenarios=25)
    assert found == pytest.approx(expected, abs=3 * np.sqrt(expected * (1 - expected) / 400))


@pytest.fixture
def quickly(monkeypatch):
    monkeypatch.setattr("judgekit.calibration.label_plan.SIMULATIONS", 50)


def test_the_command_plans_whole_runs_and_units(cli, quickly):
    found = cli("plan", "--raters", 2, "--minutes", 2, "--json").json
    (whole,), (units,) = found["labels"], found["units"]
    assert 80 <= whole["trajectories"] <= 150
    assert whole["minutes"] == 2 * whole["labels"] == 4 * whole["trajectories"]
    assert units["labels"] == pytest.approx(units["units"] * 4 / 3, abs=1)
    assert units["minutes"] == pytest.approx(units["labels"] / 6)
    assert units["labels"] >= Thresholds().min_unit_labels
    assert all(way["chance"] >= 0.8 > 0.06 > way["poor_judge_passes"] for way in (whole, units))
    assert "55" in cli("plan", "--gap", 0.3, "--sd", 0.778).out


def test_three_scenarios_are_enough_for_a_claim_about_them(cli, quickly):
    found = cli("plan", "--raters", 2, "--scenarios", 3, "--claim", "these_scenarios", "--json")
    ways = found.json["labels"] + found.json["units"]
    assert [(way["scenarios"], way["enough"]) for way in ways] == [(3, True), (3, True)]


def test_a_judge_as_good_as_noisy_people_is_not_planned_to_fail(quickly):
    found = plan(alpha=0.3, raters=2)
    assert (found.outcome, found.labels[0].enough, found.units[0].enough) == ("pass", False, False)
    assert "0.32" in found.note


def test_a_certificate_gives_alpha_and_a_useless_judge_is_planned_to_fail(tmp_path, quickly):
    world = World()
    scores = write_csv(tmp_path / "scores.csv", world.rows("j", world.rate()))
    human = write_csv(tmp_path / "labels.csv", world.labels())
    certificate = calibrate(scores, human=human, out=tmp_path / "c", policy="recorded")
    found = plan(certificate=tmp_path / "c", share=0, raters=2)
    assert (found.alpha, found.outcome) == (certificate.agreement[0].among_people.value, "fail")
    assert found.labels[0].enough


def test_the_planned_scenarios_find_the_gap_four_times_in_five():
    count, rng = plan(gap=0.3, sd=0.78).gaps[0].scenarios, np.random.default_rng(0)
    level = {n: [3.0] for n in range(count)}
    ahead = (dict(enumerate(rng.normal(3.3, 0.78, (count, 1)))) for _ in range(1500))
    found = np.mean([paired_gap(each, level, bounds=(1, 5)).significant for each in ahead])
    assert found == pytest.approx(0.8, abs=0.03)


def test_a_pilot_gives_the_sd_of_its_differences(tmp_path):
    both = side("one", [3] * 12) + side("two", [2, 4] * 6)
    run = score(both, judge=FunctionJudge(said), out=tmp_path / "run", rubric=rubric())
    (found,) = plan(gap=0.5, pilot=run).gaps
    assert found.sd == pytest.approx(np.sqrt(12 / 11))
    assert found.scenarios == plan(gap=0.5, sd=found.sd).gaps[0].scenarios


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": float("nan")}, "--alpha"),
        ({"chance": 80}, "--chance"),
        ({"raters": 0}, "--raters"),
        ({"rate": 1}, "--rate"),
        ({"claim": "any"}, "new_scenarios"),
        ({"share": 3}, "No judge"),
        ({"scenarios": 3}, "these_scenarios"),
        ({"gap": 0.3}, "--sd or --pilot"),
        ({"gap": 1e-9, "sd": 1}, "same scale"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        plan(**options)


def test_a_certificate_of_choices_gives_no_plan_for_labels(tmp_path):
    def choices(rater):
        return [{"pair": n, "rater": rater, "winner": "ab"[n % 2]} for n in range(8)]

    found = calibrate(choices("judge"), human=choices("ana"), policy="recorded", out=tmp_path)
    with pytest.raises(InputError, match="have choices: preference"):
        plan(certificate=found)
