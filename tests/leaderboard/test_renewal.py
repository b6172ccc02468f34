"""What a board keeps by attempt holds through a renewal, and a withdrawal on either side."""

import re

import pytest

from judgekit import gate, rank, withdraw, write_report
from judgekit.files.writing import write_json
from judgekit.leaderboard import resubmission as rule
from judgekit.leaderboard.board import load_board
from judgekit.leaderboard.results import headline, unranked
from tests.support.boards import edit_board, save
from tests.support.standings import JUDGE, ScriptedBoard, labels


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    board = ScriptedBoard(tmp_path_factory.mktemp("built"))
    edit_board(board.path, people=["ana"], drift_sample=10)
    return board


@pytest.fixture
def board(built, tmp_path):
    return built.copied_to(tmp_path / "board")


def renew(board, min_coverage=0.5):
    edit_board(board.path, min_coverage=min_coverage)


def run_of(board, number):
    opened = load_board(board)
    return opened.run_of(opened.attempts()[number - 1])


def again(board, number, change=lambda episodes: episodes, **options):
    return gate(change(run_of(board, number).trajectories()), board=board, judge=JUDGE, **options)


def entries(board):
    return [(e.attempt, round(e.headline.value, 2)) for e in rank(board).metrics[0].entries]


def test_labels_follow_their_episodes_under_any_name(board):
    board.submit("flattered", [4, 5])
    board.submit("plain", [3, 4])
    board.label(labels("flattered#1", [1, 2]))
    (folder := run_of(board, 2).path / "labels").mkdir()
    save(folder / "ana.jsonl", labels("plain", [2, 3]))
    renew(board)
    again(board, 1)
    [note] = rank(board).notes
    assert "attempt 2" in note
    assert ": 40 (" in note
    assert (
        "Labels of attempt 2 left out"
        in write_report(rank(board), out=folder / "t.tex").read_text()
    )

    def renamed(episodes):
        return [one.model_copy(update={"id": f"x{one.id}", "system": "new"}) for one in episodes]

    again(board, 2, renamed, team="plain")
    assert entries(board) == [(4, 2.5), (3, 1.5)]
    assert (rank(board).notes, unranked(rank(board))) == ((), "")

    board.label(labels("flattered#1", [1, 2]) + labels("flattered#3", [3, 3]))
    assert entries(board)[0] == (3, 3)


def test_labels_do_not_follow_into_an_entry_that_they_were_not_drawn_from(board):
    board.submit("agent", [4, 5])
    board.label(labels("agent#1", [1, 2]))
    renew(board)
    again(board, 1, lambda old: old[:20] + board.episodes("agent", [4, 5])[20:])
    assert entries(board) == [(2, 4.5)]
    assert ": 40 (" in rank(board).notes[0]


@pytest.mark.parametrize("system", ["agent#1", "agent"])
def test_labels_do_not_follow_to_another_question(board, system):
    board.submit("agent", [4, 5])
    board.label(labels(system, [1, 2]))
    board.renew(question="Is it rude?")
    assert "gate" in rank(board).notes[-1]
    again(board, 1)
    assert entries(board) == [(2, 4.5)]
    [note] = rank(board).notes
    assert ": 40 (" in note


def test_each_attempt_is_offered_until_its_own_episodes_are_back(board):
    board.submit("agent", [1, 2])
    board.submit("agent", [4, 5])
    board.renew(question="Is it rude?")
    again(board, 1)
    found = rank(board)
    assert [one.attempt for one in found.other_terms] == [2]
    assert ["attempt 2 again" in note for note in found.notes] == [True]


def test_withdrawn_episodes_are_refused_after_a_renewal(board):
    board.submit("agent", [4, 5])
    withdraw(1, board=board)
    renew(board)
    assert [reason.code for reason in again(board, 1).reasons] == ["duplicate_episodes"]


@pytest.mark.parametrize(("named", "other"), [(1, 2), (2, 1)])
def test_a_withdrawal_takes_every_attempt_that_holds_the_episodes(board, named, other):
    board.submit("agent", [4, 5])
    renew(board)
    again(board, 1, lambda old: old[:1] + board.episodes("agent", [4, 5])[1:])
    gone = withdraw(named, board=board)
    assert [one.attempt for one in gone.along] == [other]
    assert f"attempt {other}" in str(gone)
    assert withdraw(named, board=board) == gone
    found = rank(board)
    assert (entries(board), found.other_terms, len(found.withdrawn)) == ([], (), 2)


def test_a_withdrawal_names_the_score_that_it_publishes_and_a_renewal_keeps_it(board):
    board.submit("agent", [4, 5])
    board.submit("agent", [3, 4])
    gone = withdraw(1, board=board)
    assert gone.successors["quality"].attempt == 2
    assert "attempt 2" in str(gone)
    renew(board)
    again(board, 2)
    assert entries(board) == [(3, 3.5)]


def test_a_renewal_does_not_lift_a_lucky_score_over_a_withdrawn_one(board):
    board.submit("agent", [2, 4])
    board.submit("agent", [4.4, 2])
    assert withdraw(1, board=board).successors == {}
    renew(board)
    attempt = again(board, 2)
    assert attempt.placings["quality"].judge_score is None
    assert "withheld" in str(attempt)
    assert entries(board) == []


def test_the_order_of_entering_again_picks_no_entry(board):
    board.submit("agent", [2, 4])
    board.submit("agent", [4.4, 2])
    renew(board)
    assert again(board, 2).placings["quality"].judge_score is None
    assert again(board, 1).placings["quality"].stands
    assert entries(board) == [(4, 3)]


def test_each_submission_counts_once_towards_the_level(board, monkeypatch):
    for scores in ([2], [1], [1]):
        board.submit("agent", scores)
    withdraw(2, board=board)
    renew(board)
    again(board, 1)
    board.submit("agent", [4, 5])
    levels = []
    monkeypatch.setattr(
        rule, "advances", lambda *_, resubmission, bounds: levels.append(resubmission)
    )
    rank(board)
    assert levels == [3]


def offered(board):
    return [int(n) for n in re.findall(r"enter attempt (\d+) again", " ".join(rank(board).notes))]


@pytest.fixture(scope="module")
def tried(built, tmp_path_factory):
    """Attempt 1 is the entry, and the luckier 2 and the worse 3 are withheld."""
    board = built.copied_to(tmp_path_factory.mktemp("tried") / "board")
    for scores in ([2, 4], [4.4, 2], [2, 3]):
        board.submit("agent", scores)
    return board, [run_of(board, number).trajectories() for number in (1, 2, 3)]


def numbered(episodes):
    return [one.model_copy(update={"id": f"e{n}"}) for n, one in enumerate(episodes)]


def test_a_mixture_cannot_bar_the_attempts_that_still_fit(tried, tmp_path):
    board, (first, lucky, worse) = tried[0].copied_to(tmp_path / "board"), tried[1]
    board.renew(instructions="Be fair.")
    refused = gate([first[0], worse[1], *lucky[2:]], board=board, judge=JUDGE)
    assert [reason.code for reason in refused.reasons] == ["duplicate_episodes"]
    assert offered(board) == [1, 2, 3]
    assert again(board, 1).placings["quality"].stands


@pytest.mark.parametrize("change", ["mixture", "superset", "subset", "weakened rival"])
def test_no_part_or_union_of_attempts_lowers_the_count_or_shows_a_score(
    tried, tmp_path, monkeypatch, change
):
    board, (first, lucky, worse) = tried[0].copied_to(tmp_path / "board"), tried[1]
    renew(board)
    episodes = [first[0], worse[1], *lucky[2:]]
    if change == "superset":
        edit_board(board.path, episodes=2)
        episodes = numbered(first + lucky)
    elif change == "subset":
        write_json(board.path.parent / "scenarios.json", [{"id": f"s{i}"} for i in range(30)])
        assert gate(first[:30], board=board, judge=JUDGE).placings["quality"].stands
        episodes = lucky[:30]
    elif change == "weakened rival":
        assert gate(first[:1] + board.episodes("agent", [1])[1:], board=board, judge=JUDGE)
        episodes = lucky
    attempt = gate(episodes, board=board, judge=JUDGE)
    assert attempt.placings["quality"].judge_score is None
    assert attempt.number not in dict(entries(board))
    levels = []
    monkeypatch.setattr(
        rule, "advances", lambda *_, resubmission, bounds: levels.append(resubmission)
    )
    for _ in range(2):
        fresh = numbered(board.episodes("agent", [1]) + board.episodes("agent", [2]))
        fresh = [one for one in fresh if change != "subset" or int(one.scenario_id[1:]) < 30]
        assert gate(fresh, board=board, judge=JUDGE)
    assert levels[-1] == (6 if change == "subset" else 5)


def test_an_attempt_that_comes_back_has_to_beat_the_entry(board):
    board.submit("agent", [2, 4])
    board.renew(instructions="Be fair.")
    board.submit("agent", [4.4, 2])
    placing = again(board, 1).placings["quality"]
    assert (placing.stands, placing.against.attempt) == (False, 2)
    assert entries(board) == [(2, 3.2)]
    edit_board(board.path, run="run", certificate="calibration")
    assert offered(board) == [2]


def test_the_latest_entry_is_offered_first(board):
    for scores in ([2], [1], [4, 5]):
        board.submit("agent", scores)
    board.renew(instructions="Be fair.")
    assert offered(board) == [3, 1, 2]


@pytest.mark.parametrize("is_back", [True, False])
@pytest.mark.parametrize(("scores", "ranked"), [([2, 3], [(3, 2.5)]), ([4.4, 2], [])])
def test_a_withdrawal_after_a_renewal_frees_what_it_would_have_before(
    board, is_back, scores, ranked
):
    board.submit("agent", [2, 4])
    board.submit("agent", scores)
    renew(board)
    if is_back:
        again(board, 2)
    named = [one.attempt for one in withdraw(1, board=board).successors.values()]
    assert named == [2 + is_back] * len(ranked)
    if not is_back:
        again(board, 2)
    assert entries(board) == ranked


def test_a_withdrawal_after_a_renewal_frees_an_attempt_of_a_team_that_withdrew_before(board):
    board.submit("agent", [2, 3])
    withdraw(1, board=board)
    board.submit("agent", [4, 5])
    board.submit("agent", [3, 4])
    renew(board)
    again(board, 2)
    again(board, 3)
    withdraw(2, board=board)
    assert entries(board) == [(5, 3.5)]


def test_a_withdrawal_frees_an_attempt_that_is_two_renewals_behind(board):
    board.submit("agent", [4, 5])
    board.submit("agent", [2, 3])
    renew(board)
    again(board, 1)
    withdraw(3, board=board)
    renew(board, 0.4)
    again(board, 2)
    assert entries(board) == [(4, 2.5)]


def test_nobody_scores_best_across_corrected_and_uncorrected_scores(board):
    board.submit("a", [2, 4])
    board.submit("b", [4, 1.8])
    assert "a scores best" in headline(rank(board).metrics[0])
    board.label(labels("a", [1, 3]))
    assert "best" not in headline(rank(board).metrics[0])
