"""A slip at the gate is named as what it is, with a fix that works."""

import csv
import json
import re
import shutil

import pytest

from judgekit import gate, rank
from judgekit.errors import InputError, JudgekitWarning
from judgekit.runs import dry_run
from judgekit.trajectory.scenario import Scenario
from tests.support.boards import METRICS, build_board, edit_board, submission


def test_episodes_are_not_renamed_in_silence(board):
    said = "name the system 'tardy'. They are submitted as 'steady'"
    with pytest.warns(JudgekitWarning, match=said):
        dry_run(gate, submission("tardy"), board=board, system="steady")
    with pytest.warns(JudgekitWarning, match=said):
        assert gate(submission("tardy"), board=board, system="steady").system == "steady"
    assert gate(submission(name="unnamed"), board=board, system="mine")


def test_a_dry_run_names_the_entry_that_it_would_contest(board):
    gate(submission(), board=board, team="lab")
    gate(submission("tardy"), board=board, team="lab")
    forecast = dry_run(gate, submission("wandering"), board=board, team="LAB")
    said = (
        f"It would contest steady (attempt 1), the entry of the team lab on {', '.join(METRICS)}."
    )
    assert said in " ".join(str(forecast).split())
    assert said in forecast.to_json()["notes"]
    assert "contest" not in str(dry_run(gate, submission("wandering"), board=board))


def test_the_csv_says_on_what_terms_the_judge_is_trusted(board):
    gate(submission(), board=board)
    row = next(csv.DictReader(rank(board).to_csv().splitlines()))
    assert row["certificate"].startswith("trusted under the plain policy, on constructed labels")


@pytest.mark.parametrize("kept", [False, True], ids=["moved", "copied"])
@pytest.mark.parametrize("path", ["spring.yaml", "boards/board.yaml"])
def test_a_board_under_another_path_starts_no_second_record(board, path, kept):
    gate(submission(), board=board)
    other = board.parent / path
    other.parent.mkdir(exist_ok=True)
    shutil.copy(board, other)
    if other.parent != board.parent:
        fields = json.loads(board.read_text())
        paths = ("run", "certificate", "scenarios", "policy")
        edit_board(other, **{name: f"../{fields[name]}" for name in paths})
    if not kept:
        board.unlink()
    for call in (lambda: rank(other), lambda: gate(submission(name="thief"), board=other)):
        with pytest.raises(InputError, match=re.escape(str(board.with_suffix(".record")))):
            call()
    assert not other.with_suffix(".record").exists()
    board.with_suffix(".record").rename(other.with_suffix(".record"))
    assert rank(other).attempts == 1


def test_a_board_that_was_renamed_and_edited_stops_until_it_is_declared_new(board):
    gate(submission(), board=board)
    other = board.rename(board.with_name("spring.yaml"))
    edit_board(other, name="Spring", metrics=METRICS[:1])
    with pytest.raises(InputError, match=r"board\.record"):
        rank(other)
    other.with_suffix(".record").mkdir()
    (other.with_suffix(".record") / "attempts.jsonl").touch()
    assert gate(submission(), board=other).number == 1


@pytest.mark.parametrize("fields", [{"name": "Spring"}, {"metrics": METRICS[:1]}])
def test_different_boards_share_a_folder(board, fields):
    gate(submission(), board=board)
    other = shutil.copy(board, board.with_name("other.yaml"))
    edit_board(other, **fields)
    assert gate(submission(), board=other).number == 1
    assert gate(submission("tardy"), board=board).number == 2


def test_a_metric_that_the_run_did_not_score_is_not_blamed_on_the_rubric(tmp_path):
    board = build_board(tmp_path / "one", metrics=METRICS[1:])
    edit_board(board, metrics=METRICS[:1])
    with pytest.raises(InputError, match=f"did not score '{METRICS[0]}', only {METRICS[1]}"):
        rank(board)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"team": 7}, "^team: expected a string, not int"),
        ({"system": ["a"]}, "^system: expected a string"),
        ({"api_base": 8000}, "^api_base: expected a string"),
        ({"progress": True}, "^progress: expected a function"),
        ({"board": {"run": "run"}}, "^board: expected a path, not dict"),
        ({"judge": 7}, "^judge: "),
        ({"judge": {"model": "rules", "name": "x"}}, "^judge: the board's judge is rules, not x"),
        ({"submission": []}, "holds no episodes"),
        ({"submission": submission()[:6] + submission("tardy")[6:], "system": "x"}, "no system"),
        ({"submission": [], "system": "mine"}, "holds no episodes"),
        ({"submission": submission(name="unnamed")}, "`system=`"),
    ],
)
def test_a_wrong_argument_is_named_and_is_no_attempt(board, arguments, said):
    with pytest.raises(InputError, match=said):
        gate(**{"submission": submission(), "board": board} | arguments)
    assert not board.with_suffix(".record").exists()


@pytest.mark.parametrize("board", [7, None, {"run": "run"}])
def test_rank_names_a_board_of_the_wrong_type(board):
    with pytest.raises(InputError, match=r"^board: expected a path"):
        rank(board)


@pytest.mark.parametrize(
    ("field", "meant"),
    [("run", "run"), ("certificate", "calibration"), ("scenarios", "scenarios.json")],
)
def test_a_path_from_outside_the_boards_folder_is_named(board, field, meant):
    edit_board(board, **{field: f"{board.parent.name}/{meant}"})
    with pytest.raises(
        InputError, match=f"{field}: .*{meant} does not exist.* relative to this file"
    ):
        rank(board)


def test_episodes_of_another_version_of_a_scenario_are_not_called_cut(board):
    first, second, *rest = submission()
    other = second.scenario.model_copy(update={"id": first.scenario_id})
    foreign = second.model_copy(update={"id": "foreign", "scenario": other})
    bare = Scenario(id=second.scenario_id)
    cut = second.model_copy(update={"events": second.events[:4], "scenario": bare})
    version, gap = gate([foreign, cut, *rest], board=board).reasons
    assert version.code == gap.code == "not_covered"
    assert "other roles or appointments than the board's scenarios give them: foreign." in (
        version.message
    )
    assert "whole recordings" not in version.message
    assert "whole recordings" in gap.message
    assert "foreign" not in gap.message
