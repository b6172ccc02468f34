"""Labels count for the question that raters saw, and for no namesake."""

import re
from pathlib import Path

import pytest

import judgekit
from judgekit.calibration.certificate import load_certificate
from judgekit.calibration.inputs.read import read_inputs
from judgekit.calibration.inputs.sides import TableOptions
from judgekit.errors import InputError, JudgekitWarning
from judgekit.files.writing import write_json_lines
from judgekit.judges import Judgment
from judgekit.labelling.assignments import assign
from judgekit.labelling.cards import RaterReply
from judgekit.labelling.sheet import export_sheet
from judgekit.labelling.store import open_label_file
from judgekit.metrics.rubric import Rubric
from judgekit.recalibration import escalate, fit_recalibration
from tests.support.labelling import SCALE, SYSTEMS, coded_run, episode, scored_run, unit_run
from tests.support.pairs import ChoosingJudge, side
from tests.support.scripted import FunctionJudge
from tests.support.sheets import fill

GOOD, RUDE = "How good is the talk?", "How rude is the talk?"
BOTH = r"(?s)How good is the talk.*How rude is the talk"
SAME = {"human_columns": "quality=quality"}


@pytest.fixture(autouse=True)
def in_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def rubric(**changes):
    metric = {"name": "quality", "question": GOOD, "scale": SCALE, "anchors": {1: "Bad", 5: "Fine"}}
    return Rubric(name="talk", metrics=[metric | changes])


def checklist(**changes):
    risky = {"name": "risky", "scope": "utterance", "question": "Is it risky?", "expect": False}
    kind = {"name": "kind", "scope": "utterance", "question": "Is it kind?"}
    return rubric(checklist=[risky | changes, kind])


def run(name, **changes):
    return scored_run(name, scenarios=6, rubric=rubric(**changes))


def labelled(run):
    [work] = assign(run.path, ["ana"])
    with open_label_file(work) as store:
        for number, (id, question) in enumerate(store.questions.items()):
            value = question.kind.min + (number % 3 > 0)
            store.change(id, RaterReply(value=value), revision=store.revision)
    return run.path / "labels"


def read(run, *human, **options):
    return read_inputs([run] if run else [], human, TableOptions.of(**options))


def calibrated(run, human, out="c", **options):
    judgekit.calibrate(run, human=human, out=out, policy="recorded", **options)
    return load_certificate(out)


@pytest.fixture
def labels():
    return labelled(run("old"))


@pytest.mark.parametrize(
    "use",
    [
        lambda new, labels: calibrated(new, labels),
        lambda new, labels: calibrated(new.path / "ratings.jsonl", labels),
        lambda new, labels: calibrated([labels.parent, new], None),
        lambda new, labels: read(None, labelled(new), labels),
        lambda new, labels: read(None, labels, rubric=new.rubric),
        lambda new, labels: fit_recalibration(new, human=labels, out="fit.json"),
        lambda new, labels: escalate(new, human=labels, out="cascade"),
        lambda new, labels: judgekit.tune(new, human=labels, judge="rules", out="j.yaml"),
        lambda new, labels: judgekit.tune(new, human=labels.parent, judge="rules", out="j.yaml"),
    ],
)
def test_every_use_of_labels_stops_at_another_question(labels, use):
    with pytest.raises(InputError, match=BOTH):
        use(run("new", question=RUDE), labels)


def test_a_rewording_goes_on_as_the_error_says_and_stays_on_record(labels):
    new = run("new", question=RUDE, anchors={1: "Bad", 5: "Great"})
    with pytest.raises(InputError, match=r'(?s)5: Fine.*5: Great.*-columns "quality=quality"'):
        calibrated(new, labels)
    certificate = calibrated(new, labels, **SAME)
    question, anchors = certificate.doubts
    assert re.search(BOTH, question)
    assert "Great" in anchors
    assert certificate.results[0].counts["items"] == 12
    renewed = run("renewed", question=RUDE, anchors={1: "Bad", 5: "Great"})
    assert calibrated(renewed, "c/joined/labels.jsonl", "d").doubts == certificate.doubts
    assert question in fit_recalibration(new, human=labels, out="fit.json", **SAME).notes


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"question": GOOD.replace(" ", "\n"), "anchors": {5: "Fine", 1: "Bad"}},
        {"instructions": "Be strict.", "examples": [{"text": "Hi.", "answer": 2}]},
        {"checklist": [{"name": "kind", "question": "Is it kind?"}]},
    ],
)
def test_what_only_the_judge_is_told_is_no_difference(changes):
    new = unit_run("new", turns=(2,), rubric=rubric(**changes))
    labels = labelled(unit_run("old", turns=(2,), rubric=rubric()))
    for options in ({}, SAME):
        found = read(new, labels, **options)
        assert (len(found.labels), found.doubts) == (2, ())


def test_other_guidance_than_raters_saw_is_recorded():
    labels = labelled(run("old", instructions="Be mild."))
    [record] = read(run("new", instructions="Be strict."), labels).doubts
    assert re.search("Be mild.*Be strict", record)


def test_no_word_makes_another_scale_or_other_categories_the_same(labels):
    with pytest.raises(InputError, match=r"1 to 5.*1 to 7") as error:
        read(run("new", scale={"min": 1, "max": 7}), labels, **SAME)
    assert "--human-columns" not in str(error.value)
    labels = labelled(coded_run("a", ["work", "rest"], count=4))
    assert len(read(coded_run("b", ["rest", "work"], count=4), labels).labels) == 4
    with pytest.raises(InputError, match=r"rest, work.*play, rest, work"):
        read(coded_run("c", ["work", "rest", "play"], count=4), labels, human_columns="kind=kind")


@pytest.mark.parametrize(
    ("changes", "quoted"),
    [({"question": "Is it rude?"}, "risky\\?.*rude\\?"), ({"expect": True}, '"no".*"yes"')],
)
def test_a_criterion_is_held_to_its_question_and_expected_answer(changes, quoted):
    labels = labelled(unit_run("old", turns=(4,), rubric=checklist()))
    new = unit_run("new", turns=(4,), rubric=checklist(**changes))
    with pytest.raises(InputError, match=f"quality/risky.*{quoted}"):
        read(new, labels)
    assert len(read(new, labels, **SAME).doubts) == 1


def test_a_metric_that_is_left_out_does_not_stop_the_others():
    def both(name, question):
        tact = rubric(name="tact").metrics
        metrics = [*rubric(question=question).metrics, *tact]
        return scored_run(name, rubric=Rubric(name="talk", metrics=metrics))

    found = read(both("new", RUDE), labelled(both("old", GOOD)), metrics=["tact"])
    assert (list(found.kinds), found.doubts) == (["tact"], ())


def test_pairs():
    def compared(name, **changes):
        a, b = (side(system, [1, 3, 5, 2]) for system in SYSTEMS)
        judge = ChoosingJudge()
        return judgekit.compare(a, b, judge=judge, rubric=rubric(**changes), out=name)

    labels, new = labelled(compared("old")), compared("new", question=RUDE)
    with pytest.raises(InputError, match=BOTH):
        read(new, labels)
    assert len(read(new, labels, **SAME).doubts) == 1
    with pytest.raises(InputError, match=r"higher.*lower"):
        read(compared("reversed", higher_is_better=False), labels, **SAME)


def test_a_sheet_does_not_fit_the_key_of_another_question(tmp_path):
    old, new, twin = run("old"), run("new", question=RUDE), run("twin")
    for one in (old, new, twin):
        export_sheet(one, rater="ana", out=f"{one.path}.csv")
    sheet = fill(tmp_path / "old.csv")
    assert len(read(twin, sheet).labels) == 12
    with pytest.raises(InputError, match="code of no sheet"):
        read(new, sheet)
    with pytest.raises(InputError, match=BOTH):
        read(new, sheet, "old/labels")


def test_a_calibration_passes_its_question_on_and_a_plain_table_has_none(labels):
    new, old = run("new", question=RUDE), judgekit.open_run("old")
    calibrated(old, labels)
    with pytest.raises(InputError, match=BOTH):
        read(new, "c/joined/labels.jsonl")
    with pytest.raises(InputError, match=r"How rude.*How good"):
        read("c/joined/scores.jsonl", labelled(new))
    write_json_lines("plain.jsonl", (row.to_json() for row in old.labels()))
    assert not read(new, "plain.jsonl").doubts


def test_a_calibration_knows_its_question_whatever_becomes_of_its_run(labels):
    calibrated("old", labels)
    Path("old").rename("moved")
    with pytest.raises(InputError, match=BOTH):
        read(run("old", question=RUDE), "c/joined/labels.jsonl")
    assert not read("moved", "c/joined/labels.jsonl").doubts
    assert not read("c/joined/scores.jsonl", "moved/labels", scale="1:5").doubts


@pytest.mark.parametrize(
    "make",
    [
        lambda name, word: coded_run(name, ["work", word], count=4),
        lambda name, word: unit_run(name, turns=(4,), rubric=checklist(question=f"Is it {word}?")),
    ],
)
def test_a_calibration_knows_categories_and_criteria(make):
    old = make("old", "rest")
    calibrated(old, labelled(old))
    old.path.rename("moved")
    assert not read("moved", "c/joined/labels.jsonl").doubts
    with pytest.raises(InputError, match=r"rest.*play"):
        read(make("new", "play"), "c/joined/labels.jsonl")


def test_a_calibration_of_tables_knows_no_question(labels):
    write_json_lines("plain.jsonl", (row.to_json() for row in judgekit.open_run("old").ratings()))
    assert calibrated("plain.jsonl", labels, scale="1:5").results[0].fingerprint is None
    assert len(read(run("new", question=RUDE), "c/joined/labels.jsonl").labels) == 12


def test_vouched_labels_still_serve_the_wording_that_raters_saw(labels):
    calibrated(run("new", question=RUDE), labels, **SAME)
    assert not read("old", "c/joined/labels.jsonl").doubts
    with pytest.raises(InputError, match=r'rude is the talk." as they were calibrated'):
        read(run("third", question="Is it long?"), "c/joined/labels.jsonl")


def test_the_advice_for_vouching_loses_no_table(labels):
    def table(column):
        rows = (f"{row.trajectory},{row.system},bo,{row.score:g}\n" for row in new.ratings())
        Path("wide.csv").write_text(f"trajectory,system,rater,{column}\n{''.join(rows)}")
        return "wide.csv"

    new = run("new", question=RUDE)
    with pytest.raises(InputError, match=r"rename 'Q3' to 'quality'.*\"quality=quality\""):
        read(new, labels, table("Q3"), human_columns="quality=Q3")
    assert len(read(new, labels, table("quality"), people=["bo"], **SAME).labels) == 24


def test_a_labelled_run_keeps_its_question_though_the_judge_answered_nothing():
    def fail(request):
        return Judgment(status="failed", error="down")

    talks, judge = [episode(SYSTEMS[0], 0)], FunctionJudge(fail)
    failed = judgekit.score(talks, judge=judge, rubric=rubric(), out="run")
    with pytest.warns(JudgekitWarning, match="answered nothing"):
        labelled(failed)
    with pytest.raises(InputError, match=BOTH):
        judgekit.score(talks, judge=judge, rubric=rubric(question=RUDE), out="run")
    assert judgekit.open_run("run").rubric == rubric()
