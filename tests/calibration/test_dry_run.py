"""A dry run names all that rules out trust, whether or not it plans a call."""

import pytest

from judgekit import calibrate, score
from judgekit.runs.executor import dry_run
from tests.support.gatherings import METRIC, gatherings, write_labels
from tests.support.ratings import World


def said(*given, **options):
    return " ".join(dry_run(calibrate, *given, **options).notes)


def test_every_cause_is_named_and_the_scenarios_first():
    world = World(items=20)
    scores = world.rows("j", world.rate(), scenario="party")
    notes = said(scores, human=world.labels(scenario="party", source="model"))
    causes = "scenarios (found 1)", "trajectories (found 20)", "model labels", "cannot be called"
    assert [notes.index(cause) for cause in causes] == sorted(map(notes.index, causes))
    assert "Its calls" not in notes


@pytest.mark.parametrize("size", [None, 5])
def test_a_run_of_one_scenario_is_warned_of_with_calls_and_without(tmp_path, size):
    episodes = gatherings(12)
    episodes = [one.model_copy(update={"scenario": episodes[0].scenario}) for one in episodes]
    run = score(episodes, judge="rules", metrics=[METRIC], out=tmp_path / "run")
    notes = said(run, human=write_labels(tmp_path / "labels.csv", episodes), probe_size=size)
    assert "10 labelled scenarios (found 1)" in notes
    assert "30 labelled trajectories" in notes
    assert ("Any calls" in notes) == bool(size)


@pytest.mark.parametrize("skill", [0.9, 0.0])
def test_it_gives_no_free_look_at_a_tables_agreement(skill):
    world = World()
    assert not said(world.rows("j", world.rate(skill)), human=world.labels(), policy="recorded")
