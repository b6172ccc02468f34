import csv
import json
import math
from pathlib import Path

import pytest

from judgekit import Trajectory
from judgekit.errors import InputError
from judgekit.fidelity import audit_reasons
from judgekit.fidelity.survey import read_answers

EXAMPLE = Path(__file__).parents[2] / "fixtures/fidelity/reasons"
TABLES = EXAMPLE / "simulated.csv", EXAMPLE / "people.csv"


def runs_of(table):
    for row in csv.DictReader(table.read_text().splitlines()):
        who = row["respondent"]
        codes = {name[7:]: int(row[name]) for name in row if name.startswith("reason.")}
        yield Trajectory(
            id=f"{who}-{row['item']}",
            scenario=row["item"],
            events=[
                {"kind": "observe", "text": row.get("stimulus", "")},
                {"kind": "think", "actor": who, "text": row["rationale"]},
            ],
            metadata={"outcome": row.get("outcome"), "reason": codes},
        )


def say(actor, text="Too dear.", **fields):
    return {"kind": "say", "actor": actor, "text": text, **fields}


def run(*events, **fields):
    return Trajectory(**{"id": "a", "scenario": "tea", "events": events or [say("Ana")]} | fields)


def test_trajectories_give_the_audit_of_their_tables(cli, tmp_path):
    expected = audit_reasons(TABLES[0], reference=TABLES[1])
    assert audit_reasons(runs_of(TABLES[0]), reference=runs_of(TABLES[1])) == expected
    (tmp_path / "runs").mkdir()
    file = tmp_path / "runs/all.jsonl"
    file.write_text("".join(json.dumps(each.to_json()) + "\n" for each in runs_of(TABLES[0])))
    for path in (file, file.parent):
        result = cli("fidelity", "reasons", path, "--reference", TABLES[1], "--json")
        assert result.json["sections"] == expected.to_json()["sections"]


def test_json_lines_with_a_respondent_are_a_table(tmp_path):
    rows = csv.DictReader(TABLES[0].read_text().splitlines())
    (path := tmp_path / "answers.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert audit_reasons(path, reference=TABLES[1]) == audit_reasons(TABLES[0], reference=TABLES[1])


def test_each_agent_of_a_group_has_its_own_words_stimulus_and_outcome():
    group = run(
        {"kind": "observe", "text": "A kettle."},
        {"kind": "observe", "text": "Half price.", "to": "Bo"},
        {"kind": "think", "actor": "Ana", "text": "I have one."},
        say("Ana", "No.", metadata={"outcome": 1}),
        say("Bo", "A bargain."),
        {"kind": "observe", "text": "The shop shuts."},
        metadata={"outcome": 5, "context": {"shop": "north"}},
    )
    answers = read_answers(group, side="reference")
    keys = list(answers.rows)
    assert keys == [("Ana", "tea"), ("Bo", "tea")]
    assert answers.texts("rationale", keys) == ["I have one.\nNo.", "A bargain."]
    assert answers.texts("stimulus", keys) == ["A kettle.", "A kettle.\nHalf price.\nNo."]
    assert answers.texts("context.shop", keys) == ["north", "north"]
    assert answers.numbers("outcome", keys) == pytest.approx([1, math.nan], nan_ok=True)


@pytest.mark.parametrize("actor", ["assistant", "7"])
def test_metadata_names_the_respondent_of_an_interview(actor):
    chat = run(say("user", "A kettle?"), say(actor), metadata={"respondent": 7, "item": "pot"})
    answers = read_answers(chat, side="simulated")
    assert list(answers.rows) == [("7", "pot")]
    texts = [answers.texts(name, list(answers.rows)) for name in ("stimulus", "rationale")]
    assert texts == [["A kettle?"], ["Too dear."]]


def test_an_agent_that_observed_nothing_was_shown_the_scenario():
    answers = read_answers(run(scenario={"id": "tea", "description": "Green."}), side="reference")
    assert answers.texts("stimulus", [("Ana", "tea")]) == ["Green."]


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([], "there are no answers"),
        ([run()], "no metadata holds 'outcome'"),
        ([run(metadata={"outcome": "yes"})], "trajectory 'a': metadata 'outcome': 'yes' is not a"),
        ([run(scenario=None)], "trajectory 'a': there is no scenario"),
        ([run({"kind": "say", "text": "Hm."})], "trajectory 'a': there is no agent"),
        ([run(), run(id="b")], "trajectory 'b': 'Ana' answers 'tea' a second time"),
        ([run(), run(system="other")], "several systems"),
        ([run(say("Ana"), say("Bo"), metadata={"respondent": "Cy"})], "'Cy' is none of"),
        ([run(*(say("Ana", metadata={"outcome": n}) for n in (1, 2)))], "differ in the metadata"),
    ],
)
def test_bad_trajectories_are_refused(runs, message):
    with pytest.raises(InputError, match=message):
        audit_reasons(run(), reference=runs)


def test_a_table_without_respondents_is_told_what_it_lacks(tmp_path):
    (path := tmp_path / "answers.csv").write_text("who,item,outcome\nAna,tea,3\n")
    with pytest.raises(InputError, match="needs a column 'respondent'"):
        audit_reasons(TABLES[0], reference=path)
