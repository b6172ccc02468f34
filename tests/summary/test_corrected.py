"""The corrected score as a run's headline."""

import csv
import shutil

import numpy as np
import pytest

from judgekit import calibrate, score, summarize, write_report
from judgekit.calibration.judge_score import UNCORRECTED
from judgekit.labelling.assignments import draw
from judgekit.metrics.rubric import Rubric
from judgekit.ratings.rows import Rating
from judgekit.stats.means import human_scale_mean
from judgekit.summary.labels import KEPT_LABELS, keep_certificate
from judgekit.testing import ScriptedJudge
from tests.leaderboard.test_checklists import episodes as meetings
from tests.support.boards import save
from tests.support.scripted import FunctionJudge, rubric, said, trajectory

PEOPLE = [1, 2, 3, 2, 3, 1, 3, 2] * 5
FAVOUR = {"liked": 2, "plain": 0, "unseen": 1}


def episodes(systems=FAVOUR, count=40, mark=""):
    return [
        trajectory(f"t{n}", f"{PEOPLE[n % 40] + FAVOUR[s]}{mark}", system=s, scenario=f"s{n}")
        for s in systems
        for n in range(count)
    ]


def labels(systems=("liked", "plain"), among=range(16), **fields):
    return [
        Rating(
            trajectory=f"t{n}", system=s, metric="quality", rater="ana", score=PEOPLE[n], **fields
        )
        for s in systems
        for n in among
    ]


@pytest.fixture
def scored(tmp_path):
    def make(given=None, out="run", judge=None, **metric):
        judge = judge or FunctionJudge(said)
        return score(given or episodes(), judge=judge, rubric=rubric(**metric), out=tmp_path / out)

    return make


@pytest.fixture
def certified(tmp_path):
    def make(run, rows, **options):
        human = save(tmp_path / "people.jsonl", rows)
        given = {"probe_size": 0, "people": ["ana"]} | options
        return calibrate(run, human=human, out=tmp_path / "calibration", **given)

    return make


def store(run, rows, folder="labels"):
    (run.path / folder).mkdir(parents=True, exist_ok=True)
    save(run.path / folder / "ana.jsonl", rows)


def corrected(run, **options):
    return [one.human_scale_score.value for one in summarize(run, **options).scores]


BOTH = [pytest.approx(2.125), pytest.approx(2.125), None]


def test_each_system_is_corrected_with_its_own_labels_and_like_is_held_against_like(scored):
    store(run := scored(), labels())
    found = summarize(run)
    assert [one.judge_score.value for one in found.scores] == pytest.approx([4.125, 2.125, 3.125])
    assert corrected(run) == BOTH
    gaps = [(g.corrected, g.difference.value, g.headline.value) for g in found.differences]
    assert np.array(gaps) == pytest.approx(np.array([(1, 2, 0), (0, 1, 1), (0, -1, -1)]))
    assert found.differences[0].adjusted_p_value < 0.05 < found.differences[0].headline_p_value
    assert str(found.scores[0].human_scale_score) in str(found)
    assert UNCORRECTED in str(found)


def test_a_papers_tables_never_mix_the_two(scored, tmp_path):
    store(run := scored(), labels())
    tables = write_report(run, out=tmp_path / "t.md").read_text("utf-8").split("| ---")
    rows = [[line for line in one.splitlines() if line.startswith("| liked")] for one in tables]
    means, judged, gap, other = (" ".join(own) for own in rows if own)
    assert ("2.1" in means, "4.1" in judged, "plain | 0.00" in gap, "unseen | 1.00" in other) == (
        True,
    ) * 4
    with write_report(run, out=tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert float(next(csv.DictReader(file))["human_scale_score"]) == pytest.approx(2.125)
    page, liked = write_report(run).read_text("utf-8"), summarize(run).scores[0]
    assert page.index(str(liked.human_scale_score)) < page.index(str(liked.judge_score))


@pytest.mark.parametrize(
    ("rows", "folder"),
    [
        (labels(among=range(9)), "labels"),
        (labels(), "labels/queue"),
        (labels(source="model"), "labels"),
        (labels(content_hash="another"), "labels"),
        (labels(among=[n for n in range(40) if PEOPLE[n] == 1]), "labels"),
    ],
    ids=["too few", "queued", "a model's", "of other content", "the judge's worst"],
)
def test_labels_that_correct_nothing(scored, rows, folder):
    store(run := scored(), rows, folder)
    assert corrected(run) == [None] * 3
    assert UNCORRECTED in str(summarize(run))


def test_a_sample_does_not_stand_for_a_run_that_has_grown(scored):
    draw(run := scored())
    store(run, labels())
    assert corrected(run) == BOTH
    assert corrected(scored(episodes(count=50))) == [None] * 3


def test_a_certificates_labels_correct_these_very_trajectories_alone(scored, certified, tmp_path):
    certificate = certified(run := scored(), labels())
    for given in (certificate, tmp_path / "calibration"):
        assert corrected(run, certificate=given) == BOTH
    assert [own.human_scale_score for own in certificate.results[0].systems] == [
        own.human_scale_score for own in summarize(run, certificate=certificate).scores
    ]
    others = [
        scored(episodes(mark=".0"), "namesakes"),
        scored(episodes(count=50), "more"),
        scored(out="another question", question="How bad?"),
    ]
    assert [corrected(other, certificate=certificate) for other in others] == [[None] * 3] * 3
    keep_certificate(others[0], certificate)
    assert not (others[0].path / KEPT_LABELS).exists()


def test_a_run_keeps_the_labels_with_the_certificate(scored, certified, tmp_path):
    keep_certificate(run := scored(), certified(run, labels()))
    shutil.rmtree(tmp_path / "calibration")
    assert corrected(run) == BOTH
    assert corrected(scored(episodes(count=50))) == [None] * 3


def test_the_shares_of_categories_are_corrected_too(scored):
    judge = ScriptedJudge(quality=lambda request: "high" if said(request) > 1 else "low")
    run = scored(judge=judge, scale=None, labels=["low", "high"])
    rows = labels(["plain"])
    rows = [
        r.model_copy(update={"score": None, "label": ("low", "high")[r.score > 2]}) for r in rows
    ]
    store(run, rows)
    shares = {s.label: s.human_scale_score.value for s in summarize(run).shares if s.corrected}
    assert shares == pytest.approx({"low": 5 / 8, "high": 3 / 8})


CHECKLIST = {
    "name": "talk",
    "scale": {"min": 1, "max": 5},
    "checklist": [
        {"name": "met", "scope": "requirement", "question": "Is it met: {requirement}"},
        {"name": "rude", "scope": "utterance", "question": "Rude?", "expect": False, "weight": 2},
        {"name": "came", "fact": "attended"},
    ],
}


@pytest.fixture
def judged(tmp_path):
    """Scores the same meetings, with episodes of several lengths, by a function of the unit."""

    def make(name, answer):
        given = meetings("a", lambda n: ["Hi"] * (1 + n % 5), lambda n: None if n % 4 else 0)
        judge = FunctionJudge(
            lambda r: answer(int(r.view.trajectory.scenario.id[1:]), int(r.unit.id))
        )
        judge.by_unit = True
        metrics = Rubric(name="r", metrics=[CHECKLIST])
        return score(given, judge=judge, rubric=metrics, out=tmp_path / name)

    return make


def as_labels(run):
    kept = {"trajectory", "system", "metric", "criterion", "unit", "score"}
    rows = (one for one in run.units() if one.method != "computed")
    return [Rating(**one.model_dump(include=kept), rater="ana") for one in rows]


def test_with_every_unit_labelled_a_checklist_gets_peoples_own_score(judged, certified):
    people = judged("people", lambda n, unit: int((n + unit) % 3 == 0))
    run = judged("run", lambda n, unit: int((n + unit) % 3 == 0 or n % 2))
    [truth], [raw] = summarize(people).scores, summarize(run).scores
    assert abs(raw.judge_score.value - truth.judge_score.value) > 0.2
    rows = as_labels(people)
    assert corrected(run, certificate=certified(run, rows)) == [
        pytest.approx(truth.judge_score.value)
    ]
    store(run, rows)
    found = summarize(run).scores[0].human_scale_score
    assert found.standard_error == pytest.approx(truth.judge_score.standard_error)
    store(run, [one for one in rows if one.criterion == "rude"])
    assert "of met" in summarize(run).scores[0].human_scale_score.reason


def test_labels_drawn_by_the_judges_answer_are_weighted_whether_or_not_they_say_so():
    judge, people = np.repeat([1.0, 0], [180, 20]), np.tile([1.0, 1, 1, 0], 50)
    people[180:] = 1 - people[180:]
    drawn = np.where(np.arange(200) >= 160, people, np.nan)
    for weights in (1, np.where(judge == 1, 9, 1)):
        found = human_scale_mean(judge, drawn, range(200), bounds=(0, 1), weights=weights)
        assert found.value == pytest.approx(people.mean())
    drawn[:180] = np.nan
    assert "picked" in human_scale_mean(judge, drawn, range(200), bounds=(0, 1)).reason


def test_what_a_judge_was_tuned_on_corrects_nothing(scored):
    store(run := scored(), labels())
    rows = [
        row.model_copy(update={"tuned_on": "tuned"}) if int(row.trajectory[1:]) < 8 else row
        for row in run.ratings()
    ]
    save(run.rows_file, rows)
    assert corrected(run) == [None] * 3  # Eight labelled scenarios are left, which is too few.
    assert any("24 trajectories" in note for note in summarize(run).notes)


def test_all_figures_of_a_corrected_system_leave_out_what_the_judge_learned(scored, tmp_path):
    store(run := scored(), labels())
    learned = {"t0", "t5", "t8", "t13"}  # The worst, so that the rest have another mean.
    marks = dict.fromkeys(learned, "tuned")
    rows = [r.model_copy(update={"tuned_on": marks.get(r.trajectory)}) for r in run.ratings()]
    save(run.rows_file, rows)
    found, rest = summarize(run, by="scenario"), (sum(PEOPLE) - 4) / 36
    assert [(one.trajectories, one.scenarios, one.tuned_on) for one in found.scores] == [
        (36, 36, 4),
        (36, 36, 4),
        (40, 40, None),
    ]
    assert [s.judge_score.value for s in found.scores] == pytest.approx([rest + 2, rest, 3.125])
    assert corrected(run) == [pytest.approx(rest), pytest.approx(rest), None]
    assert [gap.scenarios for gap in found.differences] == [36] * 3
    assert sum(one.system == "liked" for one in found.slices) == 36
    paper = write_report(run, out=tmp_path / "t.tex").read_text("utf-8").splitlines()
    first = next(line for line in paper if "caption" in line)
    assert ("36 trajectories in 36" in first, "40" in first) == (True, False)
    assert any("4 of liked" in line for line in paper if not line.startswith("%"))


def test_a_gap_that_prints_as_zero_names_no_leader(scored):
    given = [
        trajectory(f"t{n}", str(own), system=system, scenario=f"s{n}")
        for system, scores in (("a", [2, 3] * 5 + [3.02]), ("b", [3, 2] * 5 + [3]))
        for n, own in enumerate(scores)
    ]
    found = summarize(scored(given))
    assert found.differences[0].headline.value == pytest.approx(0.02 / 11)
    assert "ahead" not in found.leads()[0].text
