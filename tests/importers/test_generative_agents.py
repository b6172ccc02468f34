import json
import shutil
from collections import Counter
from datetime import datetime

import pytest

from judgekit.errors import InputError, JudgekitWarning
from judgekit.importers.load import iter_trajectories, load_trajectories
from judgekit.trajectory.models import View
from judgekit.trajectory.scenario import Scenario
from tests.support.formats import FORMATS, write

RUNS = FORMATS / "generative_agents"
ANA, BO, OVEN, LAWN = "Ana Reyes", "Bo Lind", "Town:Café:kitchen:oven", "Town:Park:lawn"


@pytest.fixture
def runs(tmp_path):
    return shutil.copytree(RUNS, tmp_path / "runs")


def edit(path, **changes):
    write(path, json.loads(path.read_bytes()) | changes)


@pytest.mark.parametrize(
    "path", ["raw", "raw/movement", "compressed", "compressed/master_movement.json"]
)
def test_every_way_in_gives_the_same_run(path):
    (run,) = load_trajectories(RUNS / path)
    assert run.id == path.split("/")[0]
    assert [
        (e.kind, e.actor, e.text, e.location, e.start.minute, e.end.minute if e.end else e.to)
        for e in run.events
    ] == [
        ("act", ANA, "baking", OVEN, 0, 20),
        ("act", BO, "walking", LAWN, 0, 20),
        ("act", ANA, "chatting", OVEN, 20, 40),
        ("act", BO, "chatting", LAWN, 20, 40),
        ("say", ANA, "Come to the café at five.", OVEN, 20, (BO,)),
        ("say", BO, "I will.", LAWN, 20, (ANA,)),
        ("act", ANA, "baking", OVEN, 40, 50),
        ("act", BO, "waiting to read", LAWN, 40, 50),
    ]
    # Nothing of `currently` or `daily_plan_req`, which tell how the run ended.
    persona = "Age: 41. Traits: warm, punctual. Background: Ana runs the café."
    assert [agent.persona for agent in run.agents] == [persona, None]


def test_the_same_words_later_are_a_new_conversation(runs):
    file = runs / "compressed" / "master_movement.json"
    edit(file, **{"5": json.loads(file.read_bytes())["2"]})
    events = load_trajectories(file)[0].events
    assert [event.start.minute for event in events if event.kind == "say"] == [20, 20, 50, 50]


@pytest.mark.parametrize(
    ("meta", "changes"),
    [
        ("compressed/meta.json", {"step": 3}),
        ("compressed/meta.json", {"curr_time": "March 4, 2024, 09:00:00"}),
        ("raw/reverie/meta.json", {"sec_per_step": 10}),
    ],
)
def test_meta_that_disagrees_is_a_warning(runs, meta, changes):
    edit(runs / meta, **changes)
    with pytest.warns(JudgekitWarning, match="disagrees.* 00:00:00 to .* 00:50:00"):
        assert load_trajectories(runs) == [
            run.model_copy(update={"metadata": run.metadata | changes})
            if meta.startswith(run.id)
            else run
            for run in load_trajectories(RUNS)
        ]


def test_without_meta_no_time_is_made_up(runs):
    (runs / "compressed" / "meta.json").unlink()
    with pytest.warns(JudgekitWarning, match="no times"):
        (run,) = load_trajectories(runs / "compressed")
    assert [event.start for event in run.events] == [None] * 8


def test_missing_and_broken_steps(runs):
    (runs / "raw" / "movement" / "1.json").unlink()
    with pytest.raises(InputError, match="between 0 and 2"):
        load_trajectories(runs / "raw")
    write(runs / "raw" / "movement" / "1.json", {"persona": {ANA: {}}})
    with pytest.raises(InputError, match=r"1\.json: persona\.Ana Reyes\.description"):
        load_trajectories(runs / "raw")


def test_a_gap_of_seconds_is_bridged(runs):
    steps = json.loads((file := runs / "compressed" / "master_movement.json").read_bytes())
    write(file, {number: states for number, states in steps.items() if number != "1"})
    edit(runs / "compressed" / "meta.json", sec_per_step=10, curr_time=None)
    (run,) = load_trajectories(runs / "compressed")
    assert len(run.events) == 8


def test_public_run(public_data):
    folder = public_data / "trajectories" / "generative_agents"
    movement = folder / "compressed_step-3-20" / "master_movement.json"
    party = {"place": "Hobbs Cafe", "start": "2023-02-14T17:00", "end": "2023-02-14T19:00"}
    scenario = Scenario(id="party", appointments=[party | {"who": "Maria Lopez"}])
    run, raw = load_trajectories([movement, folder / "storage_step-3-20.tar.gz"], scenario=scenario)
    # Only the raw sample has the agents' memories.
    assert run.events == tuple(event for event in raw.events if event.kind != "think")
    assert sum("plan for Monday" in event.text for event in raw.events) == 3
    assert run.agents == raw.agents
    assert run.agents[0].goal.startswith("Isabella Rodriguez is planning on having a Valentine's")
    assert len(run.agents) == 3
    assert not any("party" in agent.persona for agent in run.agents)
    assert Counter(event.kind for event in run.events)["say"] == 87
    states = (
        state for step in json.loads(movement.read_bytes()).values() for state in step.values()
    )
    told = "\n".join(event.text for event in run.events)
    assert all(text.partition(" @ ")[0] in told for text in {s["description"] for s in states})
    said = [event for event in run.events if event.kind == "say"]
    assert all(len(event.to) == 1 and event.start for event in said)
    assert all(event.location and "<" not in event.location for event in run.events)
    assert len({event.start for event in said}) == 8
    assert run.events[0].start == datetime(2023, 2, 13)
    assert max(e.end for e in run.events if e.kind == "act") == datetime(2023, 2, 14, 0, 2, 20)
    view = View(run)
    assert len(view.timeline.encode()) * 25 <= movement.stat().st_size
    assert all(" ".join(event.text.split()) in view.timeline for event in said)
    assert [row["covered"] for row in view.facts.to_json()["attendance"]] == [False]


def scratch(folder):
    return folder / "personas" / ANA / "bootstrap_memory" / "scratch.json"


@pytest.mark.parametrize(
    ("changes", "goal"),
    [
        ({"curr_time": None}, "Invite Bo."),
        ({"curr_time": "March 4, 2024, 23:00:00"}, "Invite Bo."),
        ({"curr_time": "March 5, 2024, 00:00:00"}, None),
        ({"curr_time": None, "age": 7}, None),
    ],
)
def test_the_brief_comes_from_a_fork_that_has_not_rewritten_it(runs, changes, goal):
    base = scratch(runs / "base")
    base.parent.mkdir(parents=True)
    shutil.copy(scratch(runs / "raw"), base)
    edit(base, currently="Invite Bo.", daily_plan_req="Opens at 8", **changes)
    ana = load_trajectories(runs / "raw")[0].agents[0]
    assert (ana.goal, "Opens at 8" in ana.persona) == (goal, bool(goal))
    assert next(iter_trajectories(runs / "raw", confined=True)).agents[0].goal is None


def test_plans_and_thoughts_are_told_once(runs):
    nodes = [
        ("thought", 1, "00:10", "Bake, then read."),
        ("thought", 1, "00:10", "Bo is late"),
        ("event", 0, "00:10", "The oven is hot"),
        ("thought", 1, "00:30", "Bo is late."),
        ("thought", 2, "00:30", "Bo is often late"),
        ("thought", 1, "09:00", "The run is over"),
    ]
    memories = {
        text + time: {
            "type": kind,
            "depth": depth,
            "created": f"2024-03-04 {time}:00",
            "description": text,
        }
        for kind, depth, time, text in reversed(nodes)
    }
    folder = scratch(runs / "raw").with_name("associative_memory")
    folder.mkdir()
    write(folder / "nodes.json", memories)
    events = load_trajectories(runs / "raw")[0].events
    assert [(e.actor, e.start.minute, e.text) for e in events if e.kind == "think"] == [
        (ANA, 10, "Bake, then read; Bo is late")
    ]
