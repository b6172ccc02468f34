"""What cannot take labels names the metric, and still serves the scaled ones beside it."""

from random import Random

import pytest

from judgekit import Trajectory, calibrate, compare, gate, rank, score
from judgekit.calibration import plan
from judgekit.errors import InputError, JudgekitWarning
from judgekit.files.writing import write_json
from judgekit.judges import Judgment
from judgekit.metrics.rubric import Metric, Rubric
from judgekit.recalibration import apply_recalibration, escalate, fit_recalibration
from judgekit.testing import ScriptedJudge, assert_no_regression
from tests.support.llm_server import LLMServer, error, prompt_of, verdict
from tests.support.scripted import trajectory

# On the categorical metric, both raters know the truth.

LABELS = ["work", "rest"]
ACTIVITY = Metric(name="activity", question="What is it?", labels=LABELS)
QUALITY = Metric(name="quality", question="How good?", scale={"min": 1, "max": 5})
MIXED = Rubric(name="mixed", metrics=[ACTIVITY, QUALITY])
PEOPLE = ("ann", "bo")
NAMED = "have labels: activity"


def answer(request):
    value = int(request.view.trajectory.events[0].text[0])
    if request.metric.labels:
        return LABELS[value % 2]
    return Judgment(score=value, distribution={str(value): 1.0})


JUDGE = ScriptedJudge(quality=answer)


def episodes(system):
    chance = Random(system)
    return [
        trajectory(
            f"{system}{n}", f"{chance.randint(1, 5)} {system} {n}", system=system, scenario=f"s{n}"
        )
        for n in range(40)
    ]


def rated(row, rater):
    """People who never differ would leave nothing to plan."""
    return 3 if rater == "bo" and row.trajectory[-1] in "012" else row.score


class Study:
    def __init__(self, folder, rubric):
        both = episodes("a") + episodes("b")
        self.run = score(both, judge=JUDGE, rubric=rubric, out=folder / "run")
        self.folder, self.people = folder, folder / "people.csv"
        rows = [
            f"{row.trajectory},{rater},{row.metric},{row.label or rated(row, rater)}"
            for row in self.run.ratings()
            for rater in PEOPLE
        ]
        self.people.write_text("\n".join(["trajectory,rater,metric,score", *rows]))
        self.certificate = calibrate(
            self.run,
            human=self.people,
            policy="recorded",
            out=folder / "calibration",
            people=PEOPLE,
        )


@pytest.fixture
def mixed(tmp_path):
    return Study(tmp_path, MIXED)


def fitted(study):
    """Without the note on the table, which names every metric that was read."""
    fit = fit_recalibration(
        study.run, human=study.people, out=study.folder / "fit.json", people=PEOPLE
    )
    return fit.model_copy(update={"notes": [n for n in fit.notes if "people.csv" not in n]})


USES = {
    "recalibrate": fitted,
    "escalate": lambda s: (
        escalate(s.run, human=s.people, out=s.folder / "escalated", people=PEOPLE).thresholds
    ),
    "plan a gap": lambda s: plan(gap=0.5, pilot=s.run),
    "plan labels": lambda s: plan(certificate=s.certificate, raters=2),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_labels_are_refused_alone_and_change_nothing_beside_a_scale(tmp_path, use):
    with pytest.raises(InputError, match=NAMED):
        use(Study(tmp_path / "labels", MIXED.only(["activity"])))
    expected = use(Study(tmp_path / "scale", MIXED.only(["quality"])))
    mixed = Study(tmp_path / "mixed", MIXED)
    with pytest.warns(JudgekitWarning, match=f"{NAMED}. They are left out"):
        assert use(mixed) == expected


def test_a_recalibration_applies_to_the_scaled_metric(mixed):
    with pytest.warns(JudgekitWarning, match=NAMED):
        fitted = USES["recalibrate"](mixed)
    with pytest.warns(JudgekitWarning, match=NAMED):
        done = apply_recalibration(mixed.run, recalibration=fitted, out=mixed.folder / "new.jsonl")
    assert [row.metric for row in done.ratings] == ["quality"] * 80


def test_a_plan_for_the_categorical_metric_is_refused(mixed):
    for source in ({"certificate": mixed.certificate}, {"gap": 0.5, "pilot": mixed.run}):
        with pytest.raises(InputError, match=NAMED):
            plan(metric="activity", **source)


def test_a_board_ranks_the_scaled_metric_once_it_is_chosen(mixed):
    board = mixed.folder / "board.yaml"
    write_json(mixed.folder / "scenarios.json", [{"id": f"s{n}"} for n in range(40)])
    fields = {"run": "run", "certificate": "calibration", "scenarios": "scenarios.json"}
    fields |= {"episodes": 1, "policy": "recorded"}
    write_json(board, fields)
    with pytest.raises(InputError, match=NAMED):
        rank(board)
    write_json(board, fields | {"metrics": ["quality"], "labels": ["people.csv"]})
    assert gate(episodes("c"), board=board, judge=JUDGE).admitted
    assert [standings.metric for standings in rank(board).metrics] == ["quality"]


def test_pairs_and_regressions_take_the_scaled_metric_once_it_is_chosen(tmp_path):
    sides, options = (episodes("a"), episodes("b")), {"judge": JUDGE, "rubric": MIXED}
    with pytest.raises(InputError, match=NAMED):
        compare(*sides, out=tmp_path / "refused", **options)
    pairs = compare(*sides, metrics=["quality"], out=tmp_path / "pairs", **options)
    assert pairs.pairwise
    run = score(sides[0], out=tmp_path / "run", **options)
    with pytest.raises(InputError, match=NAMED):
        assert_no_regression(run, run, margin=0.5)
    assert_no_regression(run, run, margin=0.5, metrics=["quality"])


def test_too_long_a_trajectory_fails_for_labels_and_is_read_in_windows_for_a_scale(tmp_path):
    def reply(body):
        too_long = len(prompt_of(body)) > 12_000
        return error(400, "The input exceeds the context window.") if too_long else verdict(4)

    events = [{"kind": "say", "actor": "Ana", "text": f"{n} " + "la " * 40} for n in range(150)]
    windowed = MIXED.metric("quality").model_copy(update={"windows": "worst"})
    rubric = MIXED.model_copy(update={"metrics": (windowed, MIXED.metric("activity"))})
    with LLMServer(reply) as server:
        options = {"judge": "openai/model", "api_base": server.url, "rubric": rubric}
        run = score([Trajectory(id="long", events=events)], out=tmp_path / "run", **options)
    rows = {row.metric: row for row in run.ratings()}
    assert (rows["quality"].score, rows["quality"].reading) == (4, "windows")
    assert rows["activity"].status == "failed"
    assert "too long" in rows["activity"].error
