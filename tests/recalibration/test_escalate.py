import json

import pytest

from judgekit import calibrate, score
from judgekit.errors import BudgetError, InputError, JudgekitWarning
from judgekit.files.writing import write_json_lines
from judgekit.judges import Judgment
from judgekit.ratings.rows import Rating
from judgekit.recalibration.cascade import cases
from judgekit.recalibration.escalate import escalate
from judgekit.runs.executor import dry_run
from tests.support.billing import PRICE
from tests.support.llm_server import LLMServer, verdict, with_logprobs
from tests.support.ratings import read_ratings
from tests.support.scripted import FunctionJudge, rubric, trajectory

KINDS = ("easy", "easy", "hard", "hard", "hopeless")
SURE, UNSURE = (
    Judgment(score=4, distribution={"4": 0.96, "2": 0.04}),
    Judgment(score=2, distribution={"2": 0.5, "4": 0.5}),
)


def judge(name, *knows, otherwise=UNSURE, **settings):
    """People always say 4. A judge is sure and right on the kinds it knows, and else wrong."""
    return FunctionJudge(
        lambda request: SURE if request.view.trajectory.events[0].text in knows else otherwise,
        name=name,
        **settings,
    )


def scored(out, cheap=None, count=150, scenarios=None, **options):
    runs = [
        trajectory(f"t{n}", KINDS[n % 5], scenario={"id": f"s{n % (scenarios or count)}"})
        for n in range(count)
    ]
    return score(runs, judge=cheap or judge("cheap", "easy"), out=out, rubric=rubric(), **options)


def label(run, numbers, *folder, **answer):
    fields = {"metric": "quality", "rater": "ana", "source": "human"} | (answer or {"score": 4})
    rows = (Rating(trajectory=f"t{n}", **fields).to_json() for n in numbers)
    write_json_lines(file := run.path.joinpath("labels", *folder, "ana.jsonl"), rows)
    return file


@pytest.fixture
def run(tmp_path):
    made = scored(tmp_path / "run")
    label(made, range(100))
    return made


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def counts(result):
    return {who: count for who, count in result.decided["quality"].items() if count}


def queue(out):
    return [
        json.loads(line)["trajectory"] for line in (out / "queue.jsonl").read_text().splitlines()
    ]


def test_labels_of_an_unknown_metric_are_not_left_out_in_silence(run, out, tmp_path):
    rows = (
        {"trajectory": f"t{n}", "metric": "quality" if n < 90 else "qualty", "score": 4}
        for n in range(100)
    )
    write_json_lines(tmp_path / "bo.jsonl", rows)
    with pytest.warns(JudgekitWarning, match="10 labels are left out, .* no metric qualty"):
        assert counts(escalate(run, out=out, human=tmp_path / "bo.jsonl"))["people"] == 90


def test_two_stages_and_then_people(run, out):
    stronger = judge("strong", "hard")
    result = escalate(run, out=out, judge=stronger)
    assert counts(result) == {"cheap": 20, "stronger": 20, "people": 100, "waiting": 10}
    assert len(stronger.requests) == 90
    assert result.thresholds.promise.stage_confidence_level == 0.975
    assert queue(out) == [f"t{n}" for n in range(104, 150, 5)]
    rows = {row.trajectory: row for row in read_ratings(out / "ratings.jsonl", role="judge")}
    assert [(rows[t].method, rows[t].score) for t in ("t4", "t100", "t102", "t104")] == [
        ("people: ana", 4),
        ("cheap: cheap", 4),
        ("stronger: strong", 4),
        ("waiting", None),
    ]
    assert {row.rater for row in rows.values()} == {"escalation"}

    label(run, range(104, 150, 5), "queue")
    again = escalate(run, out=out, judge=stronger)
    assert (len(stronger.requests), queue(out)) == (90, [])
    assert again.thresholds == result.thresholds
    assert {row.score for row in again.ratings} == {4}


def test_cannot_tell_leaves_the_queue(run, out):
    label(run, [104], "queue", status="not_applicable")
    assert escalate(run, out=out).ratings[104].status == "not_applicable"
    assert "t104" not in queue(out)
    assert "t109" in queue(out)


def test_failed_judgments_are_passed_on_and_tried_again(tmp_path, out):
    run = scored(tmp_path / "run", judge("cheap", "easy", otherwise=Judgment.failed("down")))
    label(run, range(100))
    broken = judge("strong", "hard", otherwise=Judgment.failed("busy"))
    result = escalate(run, out=out, judge=broken)
    assert (counts(result)["stronger"], result.stronger_failures) == (20, {"busy": 30})
    mended = judge("strong", "hard", "hopeless")
    assert counts(escalate(run, out=out, judge=mended))["stronger"] == 30
    assert len(mended.requests) == 30


def test_judges_that_are_sure_and_wrong_get_nothing_and_cost_little(run, out):
    label(run, range(100), score=1)
    stronger = judge("strong", "hard")
    assert counts(escalate(run, out=out, judge=stronger)) == {"people": 100, "waiting": 50}
    assert len(stronger.requests) == 100


def test_many_labels_of_few_scenarios_accept_nothing(tmp_path, out):
    run = scored(tmp_path / "run", scenarios=10)
    label(run, range(100))
    stronger = judge("strong", "hard")
    with pytest.warns(JudgekitWarning, match="labels worth 36 scenarios"):
        result = escalate(run, out=out, judge=stronger)
    assert (counts(result), stronger.requests) == ({"people": 100, "waiting": 50}, [])


def test_thresholds_apply_without_labels_to_the_same_judges_only(run, out, tmp_path):
    escalate(run, out=out, judge=judge("strong", "hard"))
    reuse = {"out": tmp_path / "next", "thresholds": out / "thresholds.json"}
    new = scored(tmp_path / "new", count=10)
    other = judge("strong", "hard", temperature=1)
    with pytest.raises(InputError, match="temperature was unset and is 1"):
        escalate(new, judge=other, **reuse)
    assert other.requests == []
    with pytest.raises(InputError, match="repeats was 1 and is 2"):
        escalate(scored(tmp_path / "twice", count=10, repeats=2), **reuse)
    with pytest.raises(InputError, match="settled --tolerance"):
        escalate(new, tolerance=1, **reuse)
    result = escalate(new, judge=judge("strong", "hard"), **reuse)
    assert counts(result) == {"cheap": 4, "stronger": 4, "waiting": 2}


def test_a_hosted_judge_stops_at_the_budget_and_resumes(run, out):
    with LLMServer(with_logprobs(verdict(4), {4: 0.99, 3: 0.01})) as server:
        hosted = {"model": "openai/test", "api_base": server.url, "price": PRICE}
        with pytest.raises(BudgetError):
            escalate(run, out=out, judge=hosted, budget=1e-6)
        assert server.requests == []
        result = escalate(run, out=out, judge=hosted, budget=5)
    assert counts(result) == {"cheap": 20, "stronger": 30, "people": 100}


def test_a_dry_run_counts_and_writes_nothing(run, out):
    stronger = judge("strong", "hard")
    assert dry_run(escalate, run, out=out, judge=stronger).cost.calls == 90
    assert not stronger.requests
    assert not out.exists()


def test_confidence_from_probabilities_repeats_and_agents():
    def confidence(*answers, tolerance=0.5):
        rows = [Rating(trajectory="t", metric="m", rater="j", **answer) for answer in answers]
        return cases(rows, tolerance)[None, "t", None].confidence

    spread = {"score": 3.9, "distribution": {"3": 0.2, "4": 0.7, "5": 0.1}}
    assert (confidence(spread), confidence(spread, tolerance=1)) == (0.7, 0.9)
    sure = {"score": 4, "distribution": {"4": 1}, "agent": "Bo"}
    assert confidence(spread | {"agent": "Ana"}, sure) == 0.7
    repeats = [{"score": score, "repeat": n} for n, score in enumerate((4, 4, 4, 2))]
    assert confidence(*repeats, {"status": "failed", "repeat": 4}) == 0.5
    assert confidence({"score": 4}) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_disagreement": 10}, "max_disagreement"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"tolerance": 4}, "all scores of quality"),
    ],
)
def test_bad_settings(run, out, options, message):
    with pytest.raises(InputError, match=message):
        escalate(run, out=out, **options)


def test_unusable_runs_and_folders(run, out, tmp_path):
    with pytest.raises(InputError, match="would be lost"):
        escalate(run, out=run)
    bare = scored(tmp_path / "bare", FunctionJudge(), count=5)
    with pytest.raises(InputError, match="no labels"):
        escalate(bare, out=out)
    label(bare, range(5))
    with pytest.raises(InputError, match="neither probabilities nor repeats"):
        escalate(bare, out=out)


def test_the_command_takes_a_table_and_prints_no_mean(cli, tmp_path, out):
    run, table = scored(tmp_path / "run"), tmp_path / "people.csv"
    table.write_text("trajectory,quality\n" + "".join(f"t{n},4\n" for n in range(100)))
    arguments = ["escalate", run.path, "--human", table, "--out", out]
    printed = cli(*arguments).out
    assert "confidence ≥ 0.55" in printed
    assert "0.0 of 40.0 scenarios disagree" in printed
    assert "--queue" in printed
    assert "mean" not in printed.lower()
    document = cli(*arguments, "--json").json
    assert document["decided"]["quality"]["waiting"] == 30


def test_answers_that_a_judge_was_tuned_on_prove_no_threshold(run, out):
    file = run.path / "ratings.jsonl"
    rows = [json.loads(line) | {"tuned_on": "scenario"} for line in file.read_text().splitlines()]
    write_json_lines(file, rows)
    result = escalate(run, out=out)
    assert counts(result) == {"people": 100, "waiting": 50}
    assert {row.tuned_on for row in result.ratings} == {"scenario"}


@pytest.mark.parametrize("lost", [None, "method", "source"])
def test_peoples_scores_never_certify_against_their_labels(run, out, tmp_path, lost):
    def labels(name, count):
        fields = {"metric": "quality", "source": "human"}
        rows = (
            Rating(
                trajectory=f"t{n}", rater=rater, score=2 + n % 3 + (n % m == 0), **fields
            ).to_json()
            for n in range(count)
            for rater, m in (("ana", 2), ("bo", 5))
        )
        write_json_lines(tmp_path / name, rows)
        return tmp_path / name

    old = labels("old.jsonl", 100)
    rows = escalate(run.path, human=old, out=out, tolerance=2, max_disagreement=0.3).ratings
    write_json_lines(
        merged := tmp_path / "merged.jsonl", (x.to_json() | {lost or "label": None} for x in rows)
    )
    options = {"rubric": rubric(), "policy": "recorded", "out": tmp_path / "calibration"}
    new = labels("new.jsonl", 150)
    for scores, human in ((merged, old), (merged, new), ([run.path, merged], new)):
        with pytest.raises(InputError, match="people gave"):
            calibrate(scores, human=human, **options)
    assert calibrate(run.path, human=new, **options).results[0].counts["items"] == 150
