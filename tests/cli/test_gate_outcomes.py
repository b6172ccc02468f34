"""What the gate and the leaderboard tell a submitter and a maintainer."""

import re
import shutil

import pytest

from judgekit import gate, rank, write_report
from judgekit.leaderboard.board import load_board
from judgekit.trajectory.events import Event
from tests.support.boards import METRICS, edit_board, save, submission

BARK = Event(kind="observe", text="A dog barks.")


@pytest.fixture
def submit(cli, board):
    def run(episodes, *flags):
        return cli("gate", save(board.parent / "entry.jsonl", episodes), "--board", board, *flags)

    return run


def with_events(episode, events, **fields):
    return episode.model_copy(update={"events": tuple(events), **fields})


def test_an_attempt_is_told_what_became_of_it_as_the_leaderboard_has_it(board, submit):
    first = submit(submission("tardy"), "--team", "lab").out
    assert first.count("the team's first entry") == 2
    assert f"judgekit leaderboard {board}" in first
    second = gate(submission("steady"), board=board, team="LAB")
    assert "which replaces tardy (attempt 1)" in str(second)
    third = gate(submission("tardy", batch=1), board=board, team="lab")
    assert all(part in str(third) for part in ("withheld", "steady (attempt 2)"))
    assert [placing.judge_score for placing in third.placings.values()] == [None, None]
    timing = rank(board).metrics[1]
    assert second.placings[METRICS[1]].judge_score == timing.entries[0].judge_score
    assert [one.attempt for one in (*timing.replaced, *timing.not_advanced)] == [1, 3]
    assert "Replaced, as a team holds one entry: tardy (lab, attempt 1)" in str(rank(board))


def test_an_attempt_is_true_only_if_admitted(board):
    assert not gate(submission()[1:], board=board)
    assert gate(submission(), board=board)


def test_a_board_that_is_not_ready_records_nothing(board, submit):
    edit_board(board, policy="strict")
    result = submit(submission(), "--json")
    assert (result.code, result.json["admitted"], result.json["number"]) == (1, False, None)
    assert [reason["code"] for reason in result.json["reasons"]] == ["certificate_mismatch"]
    for flags in ([], ["--dry-run"]):
        result = submit(submission(), *flags)
        assert (result.code, result.out[:22]) == (1, "The board is not ready")
    assert (rank(board).attempts, rank(board).refusals) == (0, {})
    edit_board(board, policy="policy.json")
    assert gate(submission(), board=board).number == 1


def test_an_untrusted_judge_is_told_once(board, cli):
    folder = board.parent
    human = folder / "calibration-labels.jsonl"
    cli("calibrate", folder / "run", "--human", human, "--out", folder / "c", "--probe-size", 0)
    edit_board(board, certificate="c", policy=None)
    (reason,) = gate(submission(), board=board).reasons
    assert reason.code == "certificate_untrusted"
    assert ", ".join(METRICS) in reason.message
    assert not load_board(board).attempts()
    assert "rules, is not certified: insufficient evidence" in str(rank(board))


def test_a_dry_run_leads_with_the_outcome(board, submit):
    short = submit(submission()[2:], "--dry-run")
    assert (short.code, short.out[:19]) == (1, "It would be refused")
    absent = ", ".join(one.scenario_id for one in submission()[:2])
    assert f"none for {absent}." in short.out
    assert "Tokens" not in short.out
    as_json = submit(submission()[2:], "--dry-run", "--json")
    assert (as_json.code, as_json.json["reasons"][0]["code"]) == (1, "missing_episodes")
    whole = submit(submission(), "--dry-run")
    assert (whole.code, whole.out[:25]) == (0, "It passes the free checks")
    assert not load_board(board).record.folder.exists()


def test_system_picks_one_of_several(board, submit):
    both = submission() + submission("tardy")
    assert "no system 'stedy'. Did you mean 'steady'?" in submit(both, "--system", "stedy").err
    result = submit(both, "--system", "tardy")
    assert "Left out: 'steady'" in result.err
    opened = load_board(board)
    stored = opened.run_of(opened.attempts()[0]).trajectories()
    assert [len(one.events) for one in stored] == [len(one.events) for one in submission("tardy")]


@pytest.mark.parametrize(
    ("fields", "change"),
    [
        ({"episodes": 2}, "episodes changed from 1 to 2"),
        ({"metrics": METRICS[:1]}, f"metrics lost {METRICS[1]}"),
        ({"applies": {METRICS[1]: "party"}}, f"applies changed for {METRICS[1]}"),
    ],
)
def test_unranked_entries_are_explained_first(board, fields, change):
    gate(submission(), board=board)
    edit_board(board, **fields)
    sentence = f"1 admitted attempt is not ranked, because {change}."
    assert str(rank(board)).splitlines()[1] == sentence
    assert sentence in rank(board).to_markdown()
    assert sentence in write_report(board).read_text("utf-8")


def test_boards_in_one_folder_keep_their_own_reports(board, cli):
    other = shutil.copy(board, board.with_name("other.yaml"))
    assert [write_report(one).name for one in (board, other)] == [
        "report.html",
        "other.report.html",
    ]
    assert cli("leaderboard", board.with_suffix(".record")).code == 2


def test_a_copy_with_events_added_or_cut_is_a_duplicate(board):
    first, *rest = submission()
    assert gate([with_events(first, [*first.events, BARK]), *rest], board=board)
    others = submission("tardy")[1:]
    for events, change in (([BARK, *first.events, BARK], "added"), (first.events, "cut")):
        copy = with_events(first, events, id="mine", system="tardy")
        (reason,) = gate([copy, *others], board=board).reasons
        assert reason.code == "duplicate_episodes"
        assert re.search(
            rf"mine repeats .* \(attempt 1\) with 1 of \d+ events {change}", str(reason)
        )
    twice = [*submission("tardy"), with_events(others[0], [BARK, *others[0].events], id="again")]
    assert f"again repeats {others[0].id} with 1" in gate(twice, board=board).reasons[0].message


def test_an_opening_that_the_calibrated_run_shares_blocks_nobody(board):
    edit_board(board, min_coverage=0)
    known = max(load_board(board).run.trajectories()[:3], key=lambda one: len(one.events))
    opening = with_events(known, known.events[:-1], system="steady")
    assert gate([opening, *submission()[1:]], board=board)
    longer = with_events(opening, [*opening.events, BARK], system="tardy")
    assert gate([longer, *submission("tardy")[1:]], board=board)
