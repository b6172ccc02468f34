"""What holds for every control."""

import pytest

from fixtures.town.episodes import generate
from judgekit.calibration.probes import registry
from judgekit.calibration.probes.edits import Probe
from judgekit.calibration.probes.registry import CONTROLS, controls_for
from judgekit.errors import InputError
from judgekit.importers.load import load_trajectories
from judgekit.metrics.rubric import load_rubric
from judgekit.trajectory.models import Trajectory, View
from tests.support.damage import CHINESE, day, edits, errands, run
from tests.support.scripted import rubric

TOWN = list(generate(scenarios=2))
SAMPLES = [*TOWN, day(), day(CHINESE), errands()]


def assert_sound(name, trajectory, found):
    before = View(trajectory)
    assert [edit.position for edit in found] in ([], [None], ["start", "middle", "end"])
    for edit in found:
        after = View(edit.trajectory)
        assert Trajectory.model_validate(edit.trajectory.to_json()) == edit.trajectory
        assert (edit.kind, edit.trajectory.id) == (name, trajectory.id)
        assert after.text() != before.text()
        assert abs(after.length - before.length) <= max(50, before.length / 20)


@pytest.mark.parametrize("name", CONTROLS)
def test_edits_are_valid_seeded_visible_and_about_as_long(name):
    assert isinstance(CONTROLS[name], Probe)
    assert any(edits(name, trajectory) for trajectory in SAMPLES)
    for trajectory in SAMPLES:
        original = trajectory.model_dump()
        found = edits(name, trajectory)
        assert_sound(name, trajectory, found)
        assert found == edits(name, trajectory)
        assert trajectory.model_dump() == original


@pytest.mark.parametrize("name", CONTROLS)
def test_without_events_there_is_nothing_to_damage(name):
    assert edits(name, run()) == []


@pytest.mark.parametrize("kind", ["say", "act", "think", "tool_call", "tool_result", "observe"])
@pytest.mark.parametrize("text", ["", "3", "no no no", "好"])
def test_the_general_control_damages_any_event_and_no_other_breaks_on_it(kind, text):
    trajectory = run({"kind": kind, "text": text})
    assert len(edits("garbled", trajectory)) == 1
    for name in CONTROLS:
        assert_sound(name, trajectory, edits(name, trajectory))


@pytest.mark.parametrize("name", [name for name in CONTROLS if "tool" not in name])
def test_chinese_gets_the_same_edits_as_english_and_no_english_words(name):
    english, chinese = edits(name, day()), edits(name, day(CHINESE))
    assert english
    assert [edit.position for edit in chinese] == [edit.position for edit in english]
    for damaged in (edit.trajectory for edit in chinese):
        words = [f"{event.text}{event.location or ''}" for event in damaged.events]
        words += damaged.scenario.requirements if damaged.scenario else ()
        assert not any(letter.isascii() and letter.isalpha() for letter in "".join(words))


def test_a_metric_gets_the_controls_that_it_names_or_the_general_one():
    named = rubric(controls=["wrong_place", "swapped_roles", "wrong_place"]).metrics[0]
    assert [control.name for control in controls_for(named)] == ["wrong_place", "swapped_roles"]
    assert [control.name for control in controls_for(rubric().metrics[0])] == ["garbled"]


def test_an_unknown_control_is_an_error_with_a_suggestion():
    with pytest.raises(InputError, match=r"'quality'.*'wrong_plaice'.*Did you mean 'wrong_place'"):
        controls_for(rubric(controls=["wrong_plaice"]).metrics[0])


def assert_every_control_applies(name, trajectory):
    for metric in load_rubric(name).metrics:
        assert metric.controls
        for control in controls_for(metric):
            found = edits(control.name, trajectory, metric)
            assert found, (metric.name, control.name)
            assert_sound(control.name, trajectory, found)
            assert not any(View(edit.trajectory).lacks(metric.needs) for edit in found)


@pytest.mark.parametrize(
    ("name", "trajectory"),
    [
        ("social-simulation", TOWN[0]),
        ("social-simulation", day()),
        ("dialogue", day()),
        ("dialogue", errands()),
        ("agent-task", errands()),
    ],
)
def test_the_built_in_rubrics_name_controls_that_apply(name, trajectory):
    assert_every_control_applies(name, trajectory)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("social-simulation", "generative_agents/compressed_step-3-20"),
        ("agent-task", "openai_chat"),
        ("dialogue", "openai_chat"),
    ],
)
def test_they_apply_to_real_runs(public_data, name, path):
    for trajectory in load_trajectories(public_data / "trajectories" / path):
        assert_every_control_applies(name, trajectory)


def test_a_control_registers_itself():
    @registry.control
    def cut_short(trajectory, metric, rng):
        return [(trajectory.model_copy(update={"events": trajectory.events[:1]}), "end")]

    try:
        [edit] = edits("cut_short", day())
        assert (edit.kind, edit.position, len(edit.trajectory.events)) == ("cut_short", "end", 1)
    finally:
        del CONTROLS["cut_short"]
