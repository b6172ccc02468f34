import json
from collections import Counter

import pytest

from judgekit.errors import InputError, JudgekitWarning
from judgekit.fidelity.time_use import audit_time_use
from judgekit.importers.load import convert, iter_trajectories, load_trajectories
from judgekit.trajectory.whereabouts import is_on_the_way, is_travel
from tests.support.formats import write

# One street: three tiles of Home, four outdoors, one of Park, four outdoors, three of Cafe.
STREET = "1,1,1,0,0,0,0,2,0,0,0,0,3,3,3"
SLEEP, LUNCH = "sleeping @ Town:Home:room:bed", "lunch (eating) @ Town:Cafe:hall:table"
THERE = [(0, SLEEP)] * 3 + [(x, LUNCH) for x in range(1, 15)] + [(14, LUNCH)] * 4
AND_BACK = [*THERE[:8], *((x, SLEEP) for x in (4, 3, 2, 1, 0, 0, 0))]


def town(folder, steps):
    """Ana's tile and description at each minute."""
    folder.mkdir(parents=True)
    states = ({"movement": [x, 0], "description": text, "pronunciatio": ""} for x, text in steps)
    write(folder / "master_movement.json", {n: {"Ana": state} for n, state in enumerate(states)})
    write(folder / "meta.json", {"start_date": "March 4, 2024", "sec_per_step": 60})
    return folder


def street(folder, grid="", legend="", tiles=STREET):
    for name in (grid, legend):
        (folder / name).mkdir(parents=True, exist_ok=True)
    write(folder / grid / "sector_maze.csv", tiles)
    write(folder / legend / "sector_blocks.csv", "1, Town, Home\n2, Town, Park\n3, Town, Cafe")
    return folder


def story(run):
    return [(e.start.minute, e.location.split(":")[1], e.text) for e in run.events]


def minutes_by_building(run):
    found = Counter()
    for total in run.view().facts.places:
        found[total.who, total.name.split(":")[1]] += total.minutes
    return found


def test_without_a_map_a_walk_lasts_from_stand_to_stand(tmp_path):
    [run] = load_trajectories(town(tmp_path / "run", THERE))
    assert story(run) == [
        (0, "Home", "sleeping"),
        (3, "outdoors", "on the way to Cafe"),
        (16, "Cafe", "lunch (eating)"),
    ]
    assert list(map(is_travel, run.blind().events)) == [False, True, False]
    assert run.metadata["presence"] == "movement"


def test_with_a_map_each_tile_counts_for_its_building(tmp_path):
    [run] = load_trajectories(town(tmp_path / "run", THERE), map=street(tmp_path / "map"))
    assert [event[:2] for event in story(run)] == [
        (0, "Home"),
        (5, "outdoors"),
        (9, "Park"),
        (10, "outdoors"),
        (14, "Cafe"),
    ]
    assert list(map(is_on_the_way, run.events)) == [False, True, True, True, False]
    assert run.metadata["presence"] == "map"


@pytest.mark.parametrize("has_map", [False, True])
def test_one_who_turns_back_was_never_there(tmp_path, has_map):
    folder = street(tmp_path / "map") if has_map else None
    [run] = load_trajectories(town(tmp_path / "run", AND_BACK), map=folder)
    assert {building for _, building, _ in story(run)} == {"Home", "outdoors"}
    assert "on the way to Cafe, for lunch (eating)" in run.view().timeline


def test_a_run_that_starts_with_a_long_walk_does_not_start_at_its_end(tmp_path):
    [run] = load_trajectories(town(tmp_path / "run", THERE[3:]))
    assert [event[:2] for event in story(run)] == [(0, "outdoors"), (13, "Cafe")]


def test_a_talk_on_the_way_is_not_at_the_destination(tmp_path):
    steps = [*THERE[:10], *[(7, "chatting @ <persona> Bo")] * 3, *THERE[10:]]
    [run] = load_trajectories(town(tmp_path / "run", steps))
    [talk] = [event for event in run.events if event.text == "chatting"]
    assert (is_on_the_way(talk), is_travel(talk)) == (True, False)


def test_the_checkouts_map_is_found_but_not_from_a_submission(tmp_path):
    street(tmp_path / "static_dirs/assets/the_ville/matrix", "maze", "special_blocks")
    run = town(tmp_path / "compressed_storage/run", THERE)
    for path in (run, run / "master_movement.json", run.parent):
        assert load_trajectories(path)[0].metadata["presence"] == "map"
        assert next(iter_trajectories(path, confined=True)).metadata["presence"] == "movement"


def test_a_wrong_map_is_not_used(tmp_path):
    run = town(tmp_path / "run", THERE)
    with pytest.warns(JudgekitWarning, match="do not fit"):
        [read] = load_trajectories(run, map=street(tmp_path / "map", tiles=STREET[::-1]))
    assert read.metadata["presence"] == "movement"
    with pytest.raises(InputError, match=r"sector_maze\.csv"):
        load_trajectories(run, map=run)
    with pytest.raises(InputError, match="nowhere"):
        load_trajectories(run, map=tmp_path / "nowhere")


def test_show_says_how_presence_was_found(cli, tmp_path):
    run, folder = town(tmp_path / "run", THERE), street(tmp_path / "map")
    assert "--map" in cli("show", run).out
    shown = json.loads(cli("show", run, "--map", folder, "--json").out)
    assert shown["trajectories"][0]["presence"] == "map"


def test_walking_is_travel_in_time_use(tmp_path):
    audit = audit_time_use(town(tmp_path / "run", THERE), map=street(tmp_path / "map"))
    minutes = {figure.name: figure.counts["minutes"] for figure in audit.sections[0].figures}
    assert minutes["travel, simulated"] == 9


def test_the_stanford_run_against_a_count_of_its_tiles(public_data):
    folder = public_data / "maps/the_ville"
    path = public_data / "trajectories/generative_agents/compressed_step-3-20"
    codes = (folder / "sector_maze.csv").read_text().split(",")
    blocks = (line.split(",") for line in (folder / "sector_blocks.csv").read_text().splitlines())
    names = {int(code): name.strip() for code, _, name in blocks}
    steps, states, true = json.loads((path / "master_movement.json").read_bytes()), {}, Counter()
    for number in range(len(steps) - 1):
        states |= steps[str(number)]
        for who, state in states.items():
            x, y = state["movement"]
            true[who, names.get(int(codes[140 * y + x]), "outdoors")] += 1 / 6

    [exact], [estimated] = load_trajectories(path, map=folder), load_trajectories(path)
    assert dict(minutes_by_building(exact)) == pytest.approx(dict(true))
    found = minutes_by_building(estimated)
    errors = [abs(found[key] - true[key]) for key in found | true if key[1] != "outdoors"]
    assert max(errors) < 0.06 * len(steps) / 6
    assert found["Maria Lopez", "Hobbs Cafe"] == true["Maria Lopez", "Hobbs Cafe"] == 0
    paper = next(one for one in estimated.view().facts.activities if "his research" in one.name)
    assert paper.minutes == pytest.approx(357, abs=1)


def test_a_map_that_no_run_takes_is_told_of(tmp_path):
    run, folder = town(tmp_path / "run", THERE), street(tmp_path / "map")
    convert(run, out=(converted := tmp_path / "converted.jsonl"))
    with pytest.warns(JudgekitWarning, match=r"converted\.jsonl: --map is not used") as warned:
        both = load_trajectories([converted, run], system=["old", "new"], map=folder)
    assert len(warned) == 1
    assert [one.metadata["presence"] == "map" for one in both] == [False, True]
    with pytest.warns(JudgekitWarning, match="--map is not used"):
        assert audit_time_use(converted, reference=run, map=folder).sections
