import pytest

from judgekit import JudgekitError, compare, score, summarize, write_report
from judgekit.document.blocks import EstimateCell
from judgekit.judges import Judgment
from judgekit.judges.protocol import Choice
from judgekit.leaderboard.results import headline, overview
from judgekit.leaderboard.standings import rank
from judgekit.testing import ScriptedJudge
from tests.support.pairs import ChoosingJudge, side
from tests.support.scripted import rubric, said, trajectory

SCORES = {
    "good": [5] * 34 + [1] * 6,
    "fair": [2, 4] * 20,
    "twin": [4, 2] * 20,
    "poor": [1] * 30 + [3] * 10,
}


def episodes(system, scores=None):
    return [
        trajectory(f"t{i}", str(value), system=system, scenario=f"s{i}")
        for i, value in enumerate(scores or SCORES[system])
    ]


@pytest.fixture
def compared(tmp_path):
    def run(a, b, *, quality=said, scores=None, **settings):
        judge = ScriptedJudge(quality=quality, **settings)
        out = tmp_path / f"run{len(list(tmp_path.glob('run*')))}"
        return compare(episodes(a, scores), episodes(b), judge=judge, out=out, rubric=rubric())

    return run


def test_strengths_rank_systems_across_runs(compared):
    board = rank([compared("good", "fair"), compared("twin", "good"), compared("fair", "twin")])
    (table,) = board.metrics
    assert {e.system: e.ranks for e in table.entries} == {
        "good": (1, 1),
        "fair": (2, 3),
        "twin": (2, 3),
    }
    assert overview(board) == "good leads."
    assert not table.trusted


def test_gaps_in_strength_are_shown_and_agree_with_the_ranks(compared, tmp_path):
    board = rank([compared("fair", "good"), compared("twin", "good"), compared("fair", "twin")])
    (table,) = board.metrics
    strengths = {entry.system: entry.judge_score.value for entry in table.entries}
    page = write_report(board, out=tmp_path / "board.html").read_text(encoding="utf-8")
    assert [(x.ahead == "good", x.significant) for x in table.leads] == [(1, 1), (1, 1), (0, 0)]
    for lead in table.leads:
        assert lead.gap.value == pytest.approx(strengths[lead.ahead] - strengths[lead.behind])
        assert (lead.gap.low > 0) == lead.significant == (lead.adjusted_p_value < 0.05)
        assert EstimateCell(lead.gap).parts[1] in page.replace("−", "-")
    assert any(EstimateCell(lead.gap).text in headline(table) for lead in table.leads[:2])
    assert "style-controlled" not in str(board)


def test_two_systems_differ_by_the_log_odds_of_a_win(compared):
    good, fair = rank(compared("fair", "good")).metrics[0].entries
    assert good.judge_score.value - fair.judge_score.value == pytest.approx(1.7346, abs=1e-3)


def test_fingerprints_never_mix(compared):
    board = rank([compared("good", "fair"), compared("good", "poor", seed=1)])
    assert [[e.system for e in table.entries] for table in board.metrics] == [
        ["good", "fair"],
        ["good", "poor"],
    ]
    assert "2 different judges" in board.notes[0]


def test_a_pair_in_two_runs_counts_once(compared):
    board = rank([compared("good", "fair"), compared("fair", "good")])
    assert [entry.calls for entry in board.metrics[0].entries] == [40, 40]
    (note,) = board.notes
    assert "count once: 40" in note


def test_systems_that_never_met_are_not_ranked(compared):
    (table,) = rank([compared("good", "fair"), compared("twin", "poor")]).metrics
    assert headline(table) == "No entry can be ranked."


def test_failures_withhold_a_strength(compared):
    def fragile(request):
        return Judgment(status="failed", error="down") if said(request) == 1 else said(request)

    entries = rank(compared("good", "fair", quality=fragile)).metrics[0].entries
    assert [(e.ranks, e.failure_rate) for e in entries] == [(None, 0.15)] * 2
    assert "withheld" in entries[0].judge_score.reason


def test_a_pair_answered_in_one_order_only_is_no_loss(tmp_path):
    def pick(request):
        if next(iter(request.views.values())).trajectory.events[0].text == "0":
            return Choice(status="not_applicable", error="nothing to compare")
        return "tie"

    a, b = side("a", [0] * 10 + [1] * 30), side("b", [2] * 40)
    run = compare(a, b, judge=ChoosingJudge(pick), out=tmp_path, rubric=rubric())
    assert summarize(run).results[0].not_applicable == 10
    for entry in rank(run).metrics[0].entries:
        assert (entry.judge_score.value, entry.not_applicable_rate) == (pytest.approx(0), 0.25)


def test_one_name_for_two_systems_is_refused(compared):
    with pytest.raises(JudgekitError, match="different names"):
        rank([compared("good", "fair"), compared("good", "poor", scores=[3] * 40)])


def test_a_run_of_scores_is_refused(tmp_path):
    run = score(episodes("good"), judge=ScriptedJudge(quality=said), out=tmp_path, rubric=rubric())
    with pytest.raises(JudgekitError, match="holds scores"):
        rank(run)
