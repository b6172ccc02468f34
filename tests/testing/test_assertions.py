import json
from itertools import count

import pytest

from judgekit import calibrate, score
from judgekit.demo import METRICS
from judgekit.errors import InputError, JudgekitWarning
from judgekit.files.reading import bundled
from judgekit.judges import Judgment
from judgekit.testing import ScriptedJudge, assert_no_regression, assert_trusted
from tests.support.scripted import FunctionJudge, rubric, said, trajectory

EPISODES = bundled("fixtures/demo") / "trajectories.jsonl"
USUAL = [3, 4] * 20


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A run and its certificate, with a sound judge and a constant one."""
    folder = tmp_path_factory.mktemp("town")
    judges = [ScriptedJudge(name="sound"), ScriptedJudge(name="constant", quality=3)]
    run = score(EPISODES, judge=judges, out=folder / "run", metrics=METRICS[:1])
    labels, out = EPISODES.with_name("labels.jsonl"), folder / "calibration"
    calibrate(run.path, human=labels, policy="demo", judge=judges, probe_size=30, out=out)
    return run, out


@pytest.mark.parametrize("with_run", [False, True])
def test_only_the_sound_judge_is_trusted(town, with_run):
    run = town[0] if with_run else None
    assert_trusted(town[1], run=run, judge="sound")
    with pytest.raises(AssertionError, match="constant on location_adherence: rejected") as failure:
        assert_trusted(town[1], run=run)
    assert "alignment (fail)" in str(failure.value)
    assert "sound on" not in str(failure.value)


def test_insufficient_evidence_is_not_trust(town, tmp_path):
    stored = json.loads((town[1] / "certificate.json").read_text())
    for result in stored["results"]:
        unrun = {"outcome": "not_run", "estimates": {}}
        checks = {name: check | unrun for name, check in result["checks"].items()}
        result |= {"verdict": "insufficient_evidence", "checks": checks, "these_scenarios": None}
    (tmp_path / "certificate.json").write_text(json.dumps(stored))
    with pytest.raises(AssertionError, match="insufficient evidence"):
        assert_trusted(tmp_path, judge="sound")


def test_a_changed_judge_or_another_metric_is_not_trusted(town, tmp_path):
    run = score(EPISODES, judge=ScriptedJudge(name="sound", noise=1), out=tmp_path, metrics=METRICS)
    with pytest.raises(AssertionError, match=r"(?s)judge has changed.*noise.*holds nothing"):
        assert_trusted(town[1], run=run)


def test_a_misspelt_name_is_an_error(town):
    with pytest.raises(InputError, match="Did you mean 'sound'"):
        assert_trusted(town[1], judge="sond")
    with pytest.raises(InputError, match="no metric 'tone'"):
        assert_trusted(town[1], judge="sound", metrics=["tone"])


def answer(request):
    text = request.view.trajectory.events[0].text
    return said(request) if text.isdigit() else Judgment(status=text, error="as scripted")


@pytest.fixture
def run_of(tmp_path):
    """A run with one scenario for each score or status."""
    numbers = count()

    def make(scores, *, first=0, metric=None, **settings):
        episodes = [
            trajectory(f"t{n}", str(given), scenario=f"s{n}")
            for n, given in enumerate(scores, first)
        ]
        judge, out = FunctionJudge(answer, **settings), tmp_path / str(next(numbers))
        return score(episodes, judge=judge, out=out, rubric=rubric(**metric or {}))

    return make


def test_a_loss_passes_only_within_the_margin(run_of):
    worse, usual = run_of([2, 3] * 20), run_of(USUAL)
    assert_no_regression(usual, worse, margin=0)
    assert_no_regression(worse.path, usual.path, margin=1.5)
    with pytest.raises(AssertionError, match=r"regressed\. .* -1\.00 \[.*\] on 40 shared"):
        assert_no_regression(worse, usual, margin=0.3)


def test_where_lower_is_better_a_rise_is_the_loss(run_of):
    low, high = (run_of(s, metric={"higher_is_better": False}) for s in ([2, 3] * 20, USUAL))
    assert_no_regression(low, high, margin=0.3)
    with pytest.raises(AssertionError, match="regressed"):
        assert_no_regression(high, low, margin=0.3)


@pytest.mark.parametrize(("new", "old"), [([5], [3]), ([5, 2, 4], [2, 5, 3]), ([4, 4], [4, 4])])
def test_lack_of_evidence_is_no_pass(run_of, new, old):
    with pytest.raises(AssertionError, match="insufficient evidence"):
        assert_no_regression(run_of(new), run_of(old), margin=0.3)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (USUAL, {"temperature": 1}, "the judge differs .*temperature"),
        (USUAL, {"first": 100}, "only the baseline got a score on s0"),
        (USUAL[:38], {}, "only the baseline got a score on s38, s39"),
        (USUAL, {"metric": {"name": "other"}}, "not scored on this metric"),
        ([5] * 30 + ["failed"] * 10, {}, "10 of 40 judgments failed"),
        ([5] * 39 + ["not_applicable"], {}, "only the baseline got a score on s39"),
    ],
)
def test_runs_that_do_not_compare_fail(run_of, scores, options, message):
    with pytest.raises(AssertionError, match=message):
        assert_no_regression(run_of(scores, **options), run_of(USUAL), margin=1)


def test_an_unfinished_run_fails(run_of):
    run = run_of(USUAL)
    manifest = run.path / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"finished": False}))
    with pytest.raises(AssertionError, match="not finished"):
        assert_no_regression(run, run_of(USUAL), margin=1)


def test_a_subset_of_the_baseline_is_scored_on_purpose(run_of, tmp_path):
    some = run_of(USUAL).trajectories()[:38]
    subset = score(some, judge=FunctionJudge(answer), out=tmp_path / "subset", rubric=rubric())
    assert_no_regression(run_of(USUAL[:38]), subset, margin=1)


def test_the_candidates_other_scenarios_are_left_out_aloud(run_of):
    with pytest.warns(JudgekitWarning, match="one run only: s40, s41"):
        assert_no_regression(run_of([*USUAL, 1, 1]), run_of(USUAL), margin=0.3)


@pytest.mark.parametrize("margin", [-1, float("nan"), float("inf")])
def test_a_margin_that_means_nothing_is_an_error(town, margin):
    with pytest.raises(InputError, match="margin is"):
        assert_no_regression(town[0], town[0], margin=margin)


def test_a_run_needs_one_system_and_scenarios(town, tmp_path):
    with pytest.raises(InputError, match="several systems"):
        assert_no_regression(town[0], town[0], margin=1)
    run = score([trajectory("t")], judge=FunctionJudge(), out=tmp_path, rubric=rubric())
    with pytest.raises(InputError, match="without a scenario"):
        assert_no_regression(run, run, margin=1)
