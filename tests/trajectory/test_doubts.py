import pytest

from judgekit import Trajectory
from judgekit.errors import JudgekitWarning
from judgekit.trajectory.doubts import doubts_about
from judgekit.trajectory.mismatches import warn_of_misspellings
from tests.support.town import act, party

DAY = [act("Bo", "Ville:Hobbs Cafe:bar", "09:00"), act("Bo", "Ville:Park:pond", "20:00")]


def run(*events, id="t", **appointment):
    return Trajectory(id=id, events=events, scenario={"id": "s"} | party(**appointment))


@pytest.mark.parametrize(
    ("appointment", "meant"),
    [
        ({"place": "Hobs Cafe"}, "Hobbs Cafe"),
        ({"place": "Hobbs"}, "Hobbs Cafe"),
        ({"place": "Hobbs Cafe:barr"}, "Hobbs Cafe:bar"),
        ({"place": "咖啡馆"}, "霍布斯咖啡馆"),
        ({"place": "bar", "who": "Bo"}, "Bo Lind"),
        ({"place": "bar", "who": "bo lind"}, "Bo Lind"),
    ],
)
def test_a_near_miss_names_what_was_meant(appointment, meant):
    events = [act("Bo Lind", "Ville:Hobbs Cafe:bar", "09:00"), act("Ana", "霍布斯咖啡馆", "20:00")]
    given = [run(*events, **{"who": "Bo Lind"} | appointment)]
    (doubt,) = doubts_about(given)
    assert f"Did you mean '{meant}'" in doubt
    with pytest.warns(JudgekitWarning, match=f"Did you mean '{meant}'"):
        warn_of_misspellings(given)


def test_an_unknown_name_is_told_once_with_those_that_exist():
    person, place = doubts_about(run(*DAY, id=id, place="diner", who="Zed") for id in "ab")
    assert "'Zed'" in person
    assert "Their agents: Bo." in person
    assert "Their places: Hobbs Cafe, Park." in place


def test_a_place_that_another_episode_reaches_is_simply_missed():
    came = [act("Bo", "Room 1", "09:00"), act("Bo", "Room 2", "20:00")]
    stayed = [act("Bo", "Room 2", "09:00", "20:00")]
    assert doubts_about([run(*came, place="Room 1"), run(*stayed, place="Room 1")]) == []


def test_a_spelling_of_only_some_trajectories_is_told():
    other = [act("bo", "Park", "09:00", "20:00")]
    (doubt,) = doubts_about([run(*DAY, place="Park"), run(*other, place="Park")])
    assert "in some of these trajectories. Did you mean 'bo'?" in doubt


def test_an_appointment_past_every_recording_gives_both_spans():
    short = run(act("Bo", "Park", "09:00", "10:00"), place="Park")
    (doubt,) = doubts_about([short])
    assert "from 2023-02-14T17:00" in doubt
    assert "runs from 2023-02-14T09:00 to 2023-02-14T10:00" in doubt
    assert doubts_about([short, run(*DAY, place="Park")]) == []


def test_copies_count_within_a_system():
    events = [{"kind": "say", "actor": "Bo", "text": str(n)} for n in range(10)]
    a, b, c = (Trajectory(id=id, system=system, events=events) for id, system in ("ax", "bx", "cy"))
    (doubt,) = doubts_about([a, b, c])
    assert "same events: 'b' as 'a' (x). " in doubt
