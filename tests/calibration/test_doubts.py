"""What may change a verdict is read rightly, or stops the calibration and names its flag."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

from judgekit import calibrate, load_certificate, write_report
from judgekit.errors import InputError, JudgekitWarning
from judgekit.ratings.columns import names_a_length
from judgekit.recalibration import fit_recalibration
from tests.calibration.test_reading import (
    GIVEN,
    IDS,
    JUDGED,
    LABELS,
    PEOPLE,
    audit,
    changed,
    figures,
    renamed,
)
from tests.support.ratings import write_csv

SIZES = [50 * row["tone"] + n for n, row in enumerate(JUDGED)]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table():
    return write_report("out", out="t.md").read_text(encoding="utf-8").replace("\\", "")


def csv_rows():
    text = write_report("out", out="t.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def stops(pattern, *tables, **options):
    with pytest.raises(InputError, match=pattern):
        audit(*tables, **options)


def rater(name, values):
    return [{"id": i, "rater": name, "tone": x} for i, x in zip(IDS, values, strict=True)]


def with_column(name, values):
    return [row | {name: value} for row, value in zip(JUDGED, values, strict=True)]


@pytest.mark.parametrize(
    "name", ["Length (words)", "Response length (words)", "n_tokens", "replyLen"]
)
def test_a_length_is_known_by_its_words(name):
    assert audit(with_column(name, SIZES)).results == audit(with_column("length", SIZES)).results


@pytest.mark.parametrize("name", ["Word choice", "In character", "Length penalty", "prompt_tokens"])
def test_not_every_mention_is_a_length(name):
    assert not names_a_length(name)


@pytest.mark.parametrize("metrics", [(), ["tone"]])
def test_unused_numbers_may_be_the_length(metrics):
    scores = with_column("Umfang", SIZES)
    stops('"length=Umfang".*"length=@none"', scores, metrics=metrics)
    assert audit(scores, columns="length=Umfang").results[0].length_range
    assert audit(scores, columns="length=@none").results == audit().results


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("pace", GIVEN["Bo"]),
        ("seed", SIZES),
        ("Run date", ["1 May"] * 40),
        ("category", list("abcd") * 10),
        ("batch_id", list("ab") * 20),
    ],
)
def test_harmless_columns_change_nothing(name, values):
    assert audit(with_column(name, values), metrics=["tone"]).results == audit().results


def test_the_table_keeps_the_caveats_on_trust():
    assert audit(changed(JUDGED, lambda x: (x + 5) / 2)).verdict == "trusted"
    text = table()
    assert "| Judge's r | Bar | Floor | Labels' α | Offset | Over floor | Verdict |" in text
    assert "between the judge and single labels" in text
    assert "not their level, which is off." in text
    assert "length bias" in text.partition("did not run")[0].rpartition(".")[2]
    assert "| unknown |" not in text
    audit(labels=LABELS[:40])
    assert "| unknown |" in table()


def test_a_veto_that_warns_is_beside_the_table():
    certificate = audit(with_column("length", SIZES))
    [result] = certificate.results
    assert result.checks["length"].summary.startswith("Warning")
    assert "Caution: the judge seems to favour longer trajectories." in table()


def test_one_raters_fractions_may_be_means():
    means = np.mean([GIVEN[person] for person in PEOPLE], axis=0)
    stops("fractions.*--person all", JUDGED, rater("all", means))


def test_no_doubt_is_an_empty_list_and_a_blank_cell():
    audit()
    assert json.loads(Path("out/certificate.json").read_text(encoding="utf-8"))["doubts"] == []
    assert [row["warnings"] for row in csv_rows()] == [""]


RANDOM = np.random.default_rng(0).integers(1, 6, len(IDS)).tolist()


@pytest.mark.parametrize(
    ("judge", "copy", "others"),
    [
        (RANDOM, RANDOM, LABELS[:40]),
        (RANDOM, RANDOM, []),
        (RANDOM, RANDOM, rater("Ana", RANDOM)[:2]),
        (RANDOM, [3, 3, *RANDOM[2:]], LABELS[:40]),
        ([x + (0.3 if x < 5 else -0.3) for x in RANDOM], RANDOM, LABELS[:40]),
    ],
    ids=["beside a person", "alone", "nearly alone", "corrected", "rounded"],
)
def test_a_copy_of_the_judge_among_the_labels_stops(judge, copy, others):
    stops("as a copy would.*--person", rater("j", judge), others + rater("Di", copy))


def test_a_stated_person_counts_and_the_notes_say_so():
    certificate = audit(JUDGED, LABELS + rater("Di", GIVEN["judge"]), people=["Di"])
    assert certificate.agreement[0].people == (*PEOPLE, "Di")
    [doubt] = load_certificate("out").doubts
    assert f"Caution: {doubt}" in table()
    assert {row["warnings"] for row in csv_rows()} == {doubt}


def test_people_may_equal_a_good_judge_by_chance():
    truth = np.random.default_rng(1).integers(0, 2, 300)
    flips = np.random.default_rng(2).random(300) < 0.08
    scores = [{"id": f"c{n}", "ok": x} for n, x in enumerate(truth.tolist())]
    crowd = [
        row | {"rater": f"w{n // 10}", "ok": row["ok"] ^ int(flips[n])}
        for n, row in enumerate(scores)
    ]
    unanimous = [row | {"rater": name} for row in scores for name in PEOPLE]
    for labels in (crowd, unanimous):
        certificate = calibrate(scores, human=labels, out="out", scale="0:1", policy="recorded")
        assert (certificate.verdict, certificate.doubts) == ("trusted", ())


def test_a_judge_may_equal_a_constructed_truth():
    labels = [row | {"source": "constructed"} for row in rater("truth", GIVEN["judge"])]
    assert audit(labels=labels).results[0].checks["alignment"].outcome == "pass"


@pytest.mark.parametrize(
    ("marks", "source"),
    [
        ({"source": "LLM-generated"}, "model"),
        ({"annotator_type": "LLM"}, "model"),
        ({"rater": "openai/gpt-4o-2024-08-06"}, "model"),
        ({"rater": "Claude 3.5 Sonnet"}, "model"),
        ({"rater": "Claude"}, "model"),
        ({"rater": "Gemma"}, "human"),
        ({"rater": "gpt-4o", "source": "human"}, "human"),
    ],
)
def test_a_models_labels_are_not_peoples(marks, source):
    certificate = audit(labels=[row | marks for row in LABELS[:40]])
    assert certificate.provenance.label_sources == (source,)
    assert (certificate.verdict == "trusted") == (source == "human")


SPAM = rater("X", [5] * 40)


@pytest.mark.parametrize("column", ["AssignmentStatus", "Status", "review_status"])
def test_rejected_work_is_left_out(column):
    labels = [row | {column: "Approved"} for row in LABELS]
    with pytest.warns(JudgekitWarning, match="left out 40 rows"):
        found = audit(labels=labels + [row | {column: "Rejected"} for row in SPAM])
    assert (found.results, found.agreement) == (audit().results, audit().agreement)


@pytest.mark.parametrize("mark", [{"Decision": "rejected"}, {"Reject": "x"}, {"is_excluded": True}])
def test_what_may_mark_rejected_work_is_asked_about(mark):
    labels = LABELS + [row | mark for row in SPAM]
    stops("status=@none", JUDGED, labels, metrics=["tone"])
    certificate = audit(JUDGED, labels, metrics=["tone"], human_columns="status=@none")
    assert certificate.results[0].counts["raters"] == 4


def test_a_shorter_scale_is_not_read_as_peoples():
    scores = changed(JUDGED, lambda x: (x + 1) / 2)
    with pytest.raises(InputError, match=r"Nothing states the scale.*1 to 3"):
        calibrate(scores, human=LABELS, out="out", policy="recorded")
    stops("shorter scale.*--judge-scale", scores)
    assert figures(audit(scores, judge_scale="1:3")) == figures(audit())
    assert audit(scores, judge_scale="1:5").results[0].statistics["offset"].value < -0.8


def test_rows_are_repeats_only_when_that_is_said():
    stops("repeat=@rows", JUDGED + JUDGED)
    [result] = audit(JUDGED + JUDGED, columns="repeat=@rows").results
    assert result.statistics["repeat_alpha"].value == 1


def test_a_rater_called_len_is_no_length():
    labels = [
        {"id": id_, "Ana": GIVEN["Ana"][n], "Bo": GIVEN["Bo"][n], "Len": GIVEN["Cy"][n]}
        for n, id_ in enumerate(IDS)
    ]
    certificate = audit(labels=labels, human_columns="rater=@columns")
    assert certificate.agreement[0].people == ("Ana", "Bo", "Len")
    assert certificate.results[0].length_range is None


def test_a_copied_or_derived_rater():
    stops("'Ana 2' on tone are identical", JUDGED, LABELS[:40] + rater("Ana 2", GIVEN["Ana"]))
    medians = np.median([GIVEN[person] for person in PEOPLE], axis=0)
    stops("'Final' on tone are the median", JUDGED, LABELS + rater("Final", medians))


def test_ids_that_differ_by_case_join_unless_case_tells_ids_apart():
    scores = [row | {"id": row["id"].upper()} for row in JUDGED[:15]] + JUDGED[15:]
    assert figures(audit(scores)) == figures(audit())
    assert audit([*scores, JUDGED[0]]).results[0].counts["items"] == 26
    assert "no answer for 14 labelled items" in table()
    assert re.search("does not settle the checks? of [^.]*failed calls", table())


def test_scores_of_which_none_is_a_number():
    with pytest.raises(InputError, match=r"None of the 40 scores .* '\d/5' is not a number"):
        audit(changed(JUDGED, "{}/5".format), metrics=["tone"])


def test_one_metric_under_two_names():
    scores = renamed(with_column("Advice giving", GIVEN["judge"]))
    labels = renamed([row | {"Advice": row["tone"]} for row in LABELS], rater="Who")
    mapping = "rater=Who,Advice giving=Advice"
    stops(f'--human-columns "{mapping}"', scores, labels, human_columns="rater=Who")
    assert len(audit(scores, labels, human_columns=mapping).results) == 2


@pytest.mark.parametrize("name", ["Prompt ID", "Input.task_name", "question", "document_id"])
def test_a_column_that_groups_the_trajectories(name):
    scores = with_column(name, [f"p{n % 5}" for n in range(40)])
    stops(f'"scenario={name}"', scores, metrics=["tone"])
    assert audit(scores, columns=f"scenario={name}").verdict == "insufficient_evidence"
    assert audit(scores, columns="scenario=@none", metrics=["tone"]).verdict == "trusted"


def test_ids_that_systems_share_may_name_the_task():
    scores, labels = (
        [row | {"id": f"p{n % 5}", "system": f"s{n % 40 // 5}"} for n, row in enumerate(side)]
        for side in (JUDGED, LABELS)
    )
    stops('"scenario=id,trajectory=id"', scores, labels)
    [result] = audit(scores, labels, columns="scenario=id,trajectory=id").results
    assert (result.verdict, result.counts["scenarios"]) == ("insufficient_evidence", 5)


def test_a_repeated_mapping_is_told_of_commas(cli):
    scores = write_csv(Path("j.csv"), JUDGED)
    refused = cli("calibrate", scores, "--columns", "a=b", "--columns", "c=d", "--out", "o")
    assert "commas between its pairs" in " ".join(refused.err.split())


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(JudgekitWarning, match="already fit") as caught:
        calibrate(JUDGED, human=LABELS, out="out", scale="1:5", judge_scale="0:10")
    assert caught[0].filename == __file__


def test_a_series_or_a_dict_of_frames_is_named():
    frame = pytest.importorskip("pandas").DataFrame(JUDGED)
    with pytest.raises(InputError, match="this Series is no table"):
        audit(frame.set_index("id")["tone"])
    with pytest.raises(InputError, match="this dict is no table"):
        audit(labels={"a": frame, "b": frame})


def test_a_recalibration_refuses_copies_and_a_models_labels():
    for name, cause in (("Di", "as a copy would"), ("gpt-4o", "are a model's")):
        with pytest.raises(InputError, match=cause):
            fit_recalibration(JUDGED, human=LABELS + rater(name, GIVEN["judge"]), out="m.json")
