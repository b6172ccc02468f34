"""Several systems in folders, and the mistakes that are easy to make with them."""

import csv
import json
import warnings
from pathlib import Path

import pytest

import judgekit
from judgekit.errors import JudgekitWarning
from tests.support.scripted import FunctionJudge, rubric
from tests.support.town import act, party

BOTH = ("old", "new", "--system", "old", "--system", "new")
RULES = ("--judge", "rules", "--scenario", "party.json")
SCENARIO = {"id": "party"} | party()


def write_scenario(**changes):
    Path("party.json").write_text(json.dumps(SCENARIO | party(**changes)))


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scenario()
    for system, place in (("old", "Park"), ("new", "Cafe")):
        Path(system).mkdir()
        for seed in ("s0", "s1"):
            run = {"id": seed, "events": [act("Bo", place, "09:00", "20:00")]}
            Path(system, f"{seed}.json").write_text(json.dumps(run))


def means(folder):
    scores = judgekit.summarize(folder).scores
    return {s.system: s.judge_score.value for s in scores if s.metric == "location_adherence"}


def test_each_path_gets_its_name_in_every_command(cli):
    done = cli("score", *BOTH, *RULES, "--out", "run")
    assert (done.code, means("run")) == (0, {"old": 1, "new": 5})
    assert done.out.count("role_fulfillment") == 1
    assert cli("convert", *BOTH, "--out", "all.jsonl").code == 0
    expected = [(system, seed) for system in ("old", "new") for seed in ("s0", "s1")]
    assert [(one.system, one.id) for one in judgekit.load_trajectories("all.jsonl")] == expected
    shown = json.loads(cli("show", *BOTH, "--json").out)["trajectories"]
    assert [(one["system"], one["id"]) for one in shown] == expected


def test_python_takes_a_list_of_names_and_a_dict():
    judgekit.score(
        ["old", "new"], system=["old", "new"], scenario=SCENARIO, judge="rules", out="run"
    )
    assert means("run") == {"old": 1, "new": 5}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("show", "old", "--system", "a", "--system", "b"), r"2 systems (a, b) for 1 path"),
        (("score", "old", *RULES, "--out", "a", "--out=b"), "--out is given 2 times"),
        (("decisions", "extract", "old", "--system", "a", "--system", "b"), "--system is given 2"),
        (("score", "old", *RULES), "Name a folder for the run with --out"),
    ],
)
def test_bad_usage_is_refused(cli, arguments, message):
    done = cli(*arguments)
    assert done.code == 2
    assert message in done.err


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"trajectories": {"id": "t", "events": []}}, "a Trajectory or a path, not a dict"),
        ({"trajectories": None}, "a Trajectory or a path"),
        ({"scenario": 3}, "scenario: expected a dict"),
        ({"scenario": [{"id": "a", "role": {}}]}, r"scenario\[0\]: role: unknown field"),
        ({"system": {"old": "a"}}, "system: expected a name or a list"),
        ({"out": 3}, "out: expected a path"),
        ({"repeats": "2"}, "repeats must be a whole number"),
    ],
)
def test_a_wrong_type_is_named(wrong, message):
    with pytest.raises(judgekit.JudgekitError, match=message):
        judgekit.score(**{"trajectories": "old", "judge": "rules", "out": "run"} | wrong)


def test_the_refusal_says_how_to_add_a_system(cli):
    cli("score", "new", "--system", "new", *RULES, "--out", "run")
    refused = cli("score", "old", "--system", "old", *RULES, "--out", "run")
    assert "from the system 'new'" in refused.err
    assert "each PATH with its --system" in refused.err
    assert cli("score", *BOTH, *RULES, "--out", "run").code == 0
    assert means("run") == {"old": 1, "new": 5}


def test_the_refusal_names_what_changed(cli):
    cli("score", "new", *RULES, "--out", "run")
    unbound = cli("score", "new", *RULES[:2], "--out", "run").err
    assert all(words in unbound for words in ("scenario was {", "is now absent", "--scenario"))
    assert "events[0].location was 'Cafe'" in cli("score", "old", *RULES, "--out", "run").err
    write_scenario(place="Pub")
    changed = cli("score", "new", *RULES, "--out", "run").err
    assert "scenario.appointments[0].place was 'Cafe' and is now 'Pub'" in changed
    assert means("run") == {"unnamed": 5}


def test_an_unknown_place_is_told_before_the_first_call(recwarn):
    judge = FunctionJudge(lambda request: len(recwarn.list) and 5)
    run = judgekit.score("old", scenario=SCENARIO, judge=judge, rubric=rubric(), out="run")
    assert "'Cafe'" in str(recwarn.pop(JudgekitWarning).message)
    assert [rating.score for rating in run.ratings()] == [5, 5]


def test_the_warning_reaches_the_report(cli):
    assert cli("score", "old", *RULES, "--out", "run").code == 0
    assert cli("report", "run", "--out", "page.html").code == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "Their places: Park." in page
    assert cli("report", "run", "--out", "table.tex").code == 0
    assert "Their places: Park." in Path("table.tex").read_text(encoding="utf-8")


def test_a_run_that_scored_nothing_says_so(cli):
    write_scenario(start="21:00", end="22:00")
    done = cli("score", "new", *RULES, "--out", "run")
    assert "Nothing was scored" in done.out
    assert "calibrate " not in done.out


def test_a_part_of_a_run_points_to_the_whole(cli):
    raw = Path(__file__).parents[2] / "fixtures/formats/generative_agents/raw"
    personas = next(raw.rglob("personas"))
    assert f"Give the whole run: {personas.parent}\n" in cli("show", personas).err


def test_names_with_commas_between_them_are_refused():
    with pytest.raises(judgekit.JudgekitError, match=r"is one name.* --system a --system b"):
        judgekit.load_trajectories(["old/s0.json", "new/s1.json"], system="a, b")
    assert judgekit.load_trajectories("old", system="small, cold")[0].system == "small, cold"


@pytest.mark.parametrize("command", ["score", "compare"])
def test_names_in_the_wrong_order_are_refused(cli, command):
    def named(a, b):
        return cli(command, "old", "new", "--system", a, "--system", b, *RULES, "--dry-run")

    swapped = named("new", "old")
    assert swapped.code == 2
    assert "old is named 'new', new is named 'old'" in swapped.err
    assert named("old", "new").code == named("before", "after").code == 0


def test_a_model_is_still_asked_about_an_unreached_appointment():
    late = SCENARIO | party(start="21:00", end="22:00")
    with pytest.warns(JudgekitWarning, match="No recording reaches the appointment"):
        run = judgekit.score(
            "new", scenario=late, judge=["rules", FunctionJudge(lambda _: 3)], out="run"
        )
    place = {(r.rater == "rules", r.status) for r in run.ratings() if "location" in r.metric}
    assert place == {(True, "not_applicable"), (False, "ok")}


def test_a_wrong_name_reaches_the_summary_and_the_tables_but_no_caption(cli):
    write_scenario(who="Zed")
    cli("score", "new", *RULES, "--out", "run")
    note = judgekit.summarize("run").notes[-1]
    assert "'Zed', of the scenario 'party', is not an agent" in note
    for name in ("t.csv", "t.tex", "t.html"):
        cli("report", "run", "--out", name)
    assert all(
        "'Zed'" in row["warnings"] for row in csv.DictReader(Path("t.csv").read_text().splitlines())
    )
    comments, table = Path("t.tex").read_text().split(r"\begin{table*}")
    assert "Correct the scenario" in comments
    assert "is not an agent" in comments
    [caption] = [line for line in table.splitlines() if line.startswith(r"\caption")]
    assert "Zed" not in caption
    assert "'Zed', of the scenario 'party', is not an agent" in table  # In the note below it.


def test_a_missing_scenario_is_told_before_the_calls_and_beside_the_table(cli):
    told = "No trajectory has a scenario"
    assert told in cli("score", "new", "--judge", "rules", "--out", "run").err
    cli("report", "run", "--out", "t.tex")
    assert told in Path("t.tex").read_text().partition(r"\caption")[0]


def test_a_warning_points_at_each_of_the_users_lines():
    wrong = {"scenario": SCENARIO | party(who="Zed"), "judge": "rules"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        judgekit.score("new", out="first", **wrong)
        judgekit.score("new", out="second", **wrong)
    assert [one.filename for one in caught] == [__file__] * 2
    assert caught[1].lineno == caught[0].lineno + 1


def test_the_refusals_say_how_to_get_one_table(cli):
    cli("score", "new", *RULES, "--out", "run")
    for function in (judgekit.summarize, judgekit.write_report):
        with pytest.raises(judgekit.JudgekitError, match="score them into one folder"):
            function(["run", "run"])
    again = {"scenario": SCENARIO, "out": "run"}
    with pytest.raises(judgekit.JudgekitError, match=r"scores by rules .* each --judge"):
        judgekit.score("new", judge=FunctionJudge(), **again)
    with pytest.raises(judgekit.JudgekitError, match=r"on location_adherence.* the metrics of"):
        judgekit.score("new", judge="rules", metrics=["temporal_adherence"], **again)
