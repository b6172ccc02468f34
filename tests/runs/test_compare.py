import pytest

from judgekit import score
from judgekit.errors import JudgeError, JudgekitError, JudgekitWarning
from judgekit.files.writing import write_json_lines
from judgekit.judges.protocol import Choice
from judgekit.runs.compare import compare
from judgekit.runs.folder import locked, open_run
from tests.support.pairs import ChoosingJudge, higher, side
from tests.support.scripted import FunctionJudge, rubric, trajectory

OLD, NEW = side("old", [5, 1, 3]), side("new", [2, 4, 3])


@pytest.fixture
def duel(tmp_path):
    def run(a=OLD, b=NEW, judge=None, **options):
        options = {"rubric": rubric(), "out": tmp_path / "run"} | options
        return compare(a, b, judge=judge or ChoosingJudge(), **options)

    return run


def pairs_of(run):
    return [(row.trajectory_a, row.trajectory_b) for row in run.preferences() if row.order == "ab"]


def episodes(system, *ids):
    """An id's letter is its scenario."""
    return [trajectory(id, system=system, scenario=id[0]) for id in ids]


def test_both_orders_are_asked_and_the_winner_names_the_candidate(duel):
    run = duel()
    rows = run.preferences()
    assert [row.order for row in rows] == ["ab", "ba"] * 3
    assert [row.winner for row in rows] == ["a", "a", "b", "b", "tie", "tie"]
    assert {(row.system_a, row.system_b) for row in rows} == {("old", "new")}
    assert run.fingerprint("scripted", "quality").scoring == "chosen"
    assert {row.fingerprint for row in rows} == {run.fingerprint("scripted", "quality").digest}


def test_the_same_id_pairs_first_then_episodes_in_order(duel):
    with pytest.warns(JudgekitWarning, match="no counterpart"):
        run = duel(
            episodes("a", "x1", "x2", "x3", "x4", "y1"), episodes("b", "x2", "x8", "x9", "z1")
        )
    assert pairs_of(run) == [("x1", "x8"), ("x2", "x2"), ("x3", "x9")]
    assert (run.sides.a.unpaired, run.sides.b.unpaired) == (("x4", "y1"), ("z1",))


def test_without_scenarios_only_ids_pair(duel):
    with pytest.warns(JudgekitWarning):
        run = duel([*map(trajectory, "pq")], [*map(trajectory, "rp")])
    assert pairs_of(run) == [("p", "p")]


def test_a_single_one_meets_a_single_one(duel):
    (row, _) = duel(trajectory("p"), trajectory("q")).preferences()
    assert (row.pair, row.system_a, row.system_b) == ("p vs q", "A", "B")


@pytest.mark.parametrize(
    ("system", "paths", "names"),
    [
        ("unnamed", ("old.jsonl", "new.jsonl"), ("old", "new")),
        ("bot", ("v1/log.jsonl", "v2/log.jsonl"), ("bot (v1)", "bot (v2)")),
        ("bot", ("log.jsonl", "log.jsonl"), ("bot (A)", "bot (B)")),
    ],
)
def test_namesakes_are_told_apart_by_their_paths(duel, tmp_path, system, paths, names):
    for path in paths:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        write_json_lines(tmp_path / path, [one.to_json() for one in side(system, [1, 2])])
    sides = duel(*(tmp_path / path for path in paths)).sides
    assert (sides.a.system, sides.b.system) == names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": episodes("a", "x1"), "b": episodes("b", "y1")}, "A has the scenarios x, and B"),
        ({"a": OLD + NEW}, "A holds 2 systems"),
        ({"b": []}, "B has no trajectories"),
        ({"b": NEW + NEW}, "Two trajectories of the system 'new' have the id"),
        ({"judge": FunctionJudge()}, "cannot compare"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(duel, tmp_path, arguments, message):
    with pytest.raises(JudgekitError, match=message):
        duel(**arguments)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("pick", "cause"),
    [
        (lambda _: "a", "'a' is not first"),
        (lambda _: None, "None is not first"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: Choice(status="failed", winner="first"), "a winner in a failure"),
        (lambda _: Choice(winner="first", reasoning=[]), "not valid"),
    ],
)
def test_a_bad_answer_is_a_failure_and_never_a_winner(duel, pick, cause):
    for row in duel(judge=ChoosingJudge(pick)).preferences():
        assert (row.status, row.winner) == ("failed", None)
        assert cause in row.error


def test_a_bare_winner_is_a_failure_that_names_the_fix(duel):
    class Bare(ChoosingJudge):
        async def choose(self, request):
            return "first"

    causes = {row.error for row in duel(judge=Bare()).preferences()}
    assert causes == {"`choose` must return a Choice, not str"}


def test_what_a_candidate_lacks_costs_no_call(duel):
    judge = ChoosingJudge()
    rows = duel(judge=judge, rubric=rubric(needs=["location"])).preferences()
    assert {row.error for row in rows} == {"the trajectory of old has no location"}
    assert not judge.requests


def test_a_stopped_run_resumes_with_what_it_lacks_and_may_grow(duel, tmp_path):
    def until_revoked(request):
        if len(stopped.requests) > 3:
            raise JudgeError("revoked")
        return higher(request)

    stopped, resumed = ChoosingJudge(until_revoked), ChoosingJudge()
    with pytest.raises(JudgeError):
        duel(judge=stopped, concurrency=1)
    with (tmp_path / "run" / "preferences.jsonl").open("a") as log:
        log.write('{"pair": "torn')
    assert duel(judge=resumed).preferences() == duel(out=tmp_path / "whole").preferences()
    assert len(resumed.requests) == 3
    assert len(duel(judge=resumed, repeats=2).preferences()) == 12
    assert len(resumed.requests) == 9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"judge": ChoosingJudge(temperature=1)}, "another fingerprint"),
        ({"rubric": rubric(question="How bad?")}, "another fingerprint"),
        ({"a": NEW, "b": OLD}, "'t0' .*changed"),
        ({"b": side("new", [2, 4, 1])}, "'t2' .*changed"),
        ({"b": side("newer", [2, 4, 3])}, "changed"),
        ({"a": OLD[:2], "b": NEW[:2]}, "2 choices that this run would not make"),
    ],
)
def test_a_folder_is_never_mixed(duel, change, message):
    run = duel()
    before = {file: file.read_bytes() for file in run.path.glob("*.json*")}
    with pytest.raises(JudgekitError, match=message):
        duel(**change)
    assert {file: file.read_bytes() for file in before} == before


def test_scores_and_choices_keep_to_their_own_folders(duel, tmp_path):
    run = duel()
    scores = score(OLD, judge=FunctionJudge(), rubric=rubric(), out=tmp_path / "scores")
    assert (open_run(run).pairwise, scores.pairwise) == (True, False)
    with pytest.raises(JudgekitError, match="do not mix"):
        score(OLD, judge=FunctionJudge(), rubric=rubric(), out=run.path)
    with pytest.raises(JudgekitError, match="do not mix"):
        duel(out=scores.path)
    with pytest.raises(JudgekitError, match="not scores"):
        run.ratings()
    with pytest.raises(JudgekitError, match="not choices"):
        scores.preferences()


def test_a_folder_in_use_is_refused(duel, tmp_path):
    with locked(tmp_path / "run"), pytest.raises(JudgekitError, match="another process"):
        duel()
