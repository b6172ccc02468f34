from tests.support.formats import FORMATS, run, write

RUNS = FORMATS / "judgekit" / "runs.jsonl"


def test_convert_then_show(cli, tmp_path):
    out = tmp_path / "out.jsonl"
    converted = cli("convert", RUNS, "--out", out, "--system", "mine", "--json")
    assert (converted.code, converted.json["trajectories"]) == (0, 2)
    shown = cli("show", out)
    assert "run-1 (system: mine)" in shown.out
    assert "Come at five!" in shown.out
    assert "reward" not in shown.out


def test_show_json_with_a_scenario(cli, tmp_path):
    window = {"start": "2023-02-14T16:00", "end": "2023-02-14T17:00"}
    party = {"id": "party", "appointments": [{"who": "Ana", "place": "café", **window}]}
    scenario = write(tmp_path / "party.json", party)
    first = cli("show", RUNS, "--scenario", scenario, "--json").json["trajectories"][0]
    assert first["id"] == "run-1"
    assert "sets the tables" in first["timeline"]
    assert first["facts"]["attendance"][0]["share"] == 1


def test_a_malformed_line_is_one_message(cli, tmp_path):
    result = cli("show", write(tmp_path / "runs.jsonl", run(), {"id": "b"}), "--json")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert "runs.jsonl, line 2: events" in result.err


def test_show_lists_units_briefly_and_in_full_as_json(cli, tmp_path):
    events = [{"kind": "say", "actor": "Ana", "text": f"line {n}"} for n in range(300)]
    events[3] = {"kind": "act", "actor": "Bo", "text": "waves"}
    scenario = {"id": "s", "requirements": ["Bo waves."]}
    file = write(tmp_path / "run.json", {"id": "t", "scenario": scenario, "events": events})
    assert cli("show", file).out.strip().splitlines()[-5:] == [
        "- agent (2): Ana, Bo",
        "- requirement (1): 1",
        "- utterance (299): 1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 12, 13 and 287 more",
        "- step (300): 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 and 288 more",
        "- activity (1): 4",
    ]
    units = cli("show", file, "--json").json["trajectories"][0]["units"]
    assert len(units["utterance"]) == 299
    assert units["activity"] == [
        {"id": "4", "title": "[4] Bo: waves", "agent": "Bo", "events": [4]}
    ]
