"""What may change a verdict is a warning, stays in the certificate, and reaches the caption."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from judgekit import calibrate, load_certificate, write_report
from judgekit.errors import InputError, JudgekitWarning
from judgekit.ratings.columns import names_a_length
from tests.calibration.test_reading import (
    GIVEN,
    IDS,
    JUDGED,
    LABELS,
    PEOPLE,
    audit,
    changed,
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


def doubted(pattern, *tables, **options):
    with pytest.warns(JudgekitWarning, match=pattern) as caught:
        certificate = audit(*tables, **options)
    [doubt] = load_certificate("out").doubts
    warning = str(caught.pop(JudgekitWarning).message)
    assert warning.startswith(doubt)
    assert warning in certificate.notes
    assert f"Caution: {doubt}" in table()
    assert {row["warnings"] for row in csv_rows()} == {doubt}
    return certificate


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
    doubted('did not run.*--columns "length=Umfang"', scores, metrics=metrics)
    assert audit(scores, columns="length=Umfang").results[0].length_range
    assert not audit(scores, columns="length=@none").doubts


@pytest.mark.parametrize(
    ("name", "values"), [("pace", GIVEN["Bo"]), ("seed", SIZES), ("Run date", ["1 May"] * 40)]
)
def test_harmless_columns_raise_no_doubt(name, values):
    assert not audit(with_column(name, values)).doubts


def test_the_table_keeps_the_caveats_on_trust():
    assert audit(changed(JUDGED, lambda x: (x + 5) / 2)).verdict == "trusted"
    text = table()
    assert "| Judge's r | Bar | Labels' α | Offset | Verdict |" in text
    assert "between the judge and single labels" in text
    assert "not their level, which is off." in text
    assert "Vetoes that did not run: length" in text
    assert "assumed" not in text
    audit(labels=LABELS[:40])
    assert "alpha is assumed to be 0.6" in table()


def test_a_veto_that_warns_is_in_the_caption():
    certificate = audit(with_column("length", SIZES))
    [result] = certificate.results
    assert result.checks["length"].summary.startswith("Warning")
    assert "Caution: the judge seems to favour longer trajectories." in table()


def test_one_raters_fractions_may_be_means():
    means = np.mean([GIVEN[person] for person in PEOPLE], axis=0)
    doubted("may be means", JUDGED, rater("all", means))


def test_no_doubt_is_an_empty_list_and_a_blank_cell():
    audit()
    assert json.loads(Path("out/certificate.json").read_text(encoding="utf-8"))["doubts"] == []
    assert [row["warnings"] for row in csv_rows()] == [""]


@pytest.mark.parametrize(("others", "people"), [(LABELS, PEOPLE), ([], ())])
def test_a_rater_who_equals_the_judge_stays_and_is_doubted(others, people):
    certificate = doubted("'GPT' on tone equals", JUDGED, others + rater("GPT", GIVEN["judge"]))
    assert certificate.agreement[0].people == (*people, "GPT")
    assert "remove those rows if they are the judge's" in table()


def test_a_constructed_truth_that_the_judge_finds_is_only_noted():
    labels = [row | {"source": "constructed"} for row in rater("truth", GIVEN["judge"])]
    certificate = audit(labels=labels)
    assert not certificate.doubts
    assert any(note.startswith("Every label by truth equals") for note in certificate.notes)


def test_a_judge_that_equals_a_rater_leaves_another_judges_result_alone():
    [alone] = audit(rater("weak", GIVEN["judge"])).results
    both = doubted("'Ana' on tone", rater("weak", GIVEN["judge"]) + rater("exact", GIVEN["Ana"]))
    [beside] = (result for result in both.results if result.judge == "weak")
    assert (beside.statistics, beside.checks) == (alone.statistics, alone.checks)


def test_the_judge_under_its_own_name_among_the_raters_is_not_trusted():
    labels = LABELS + rater("judge", GIVEN["judge"])
    assert doubted("'judge' on tone equals", JUDGED, labels).verdict != "trusted"


def test_a_rater_called_len_is_no_length():
    labels = [
        {"id": id_, "Ana": GIVEN["Ana"][n], "Bo": GIVEN["Bo"][n], "Len": GIVEN["Cy"][n]}
        for n, id_ in enumerate(IDS)
    ]
    certificate = audit(labels=labels, human_columns="rater=@columns")
    assert certificate.agreement[0].people == ("Ana", "Bo", "Len")
    assert certificate.results[0].length_range is None


def test_a_copied_or_derived_rater():
    labels = LABELS[:40] + rater("Ana 2", GIVEN["Ana"])
    twins = doubted("'Ana' and 'Ana 2' give identical", JUDGED, labels)
    assert twins.agreement[0].people == ("Ana", "Ana 2")
    medians = np.median([GIVEN[person] for person in PEOPLE], axis=0)
    derived = doubted("'Final' is the median", JUDGED, LABELS + rater("Final", medians))
    assert derived.agreement[0].people == (*PEOPLE, "Final")


def test_a_stated_scale_that_the_scores_do_not_use():
    doubted("from 1 to 5 and already fit", judge_scale="0:10")


def test_ids_that_differ_by_case():
    scores = [row | {"id": row["id"].upper()} for row in JUDGED[:15]] + JUDGED[15:]
    doubted("15 trajectories .* 'chat-0' and 'CHAT-0'", scores)
    assert "no answer for 15 labelled items" in table()
    assert "insufficient for the check of failures" in table()


def test_scores_of_which_none_is_a_number():
    with pytest.raises(InputError, match=r"None of the 40 scores .* '\d/5' is not a number"):
        audit(changed(JUDGED, "{}/5".format), metrics=["tone"])


def test_one_metric_under_two_names():
    scores = renamed(with_column("Advice giving", GIVEN["judge"]))
    labels = renamed([row | {"Advice": row["tone"]} for row in LABELS], rater="Who")
    mapping = "rater=Who,Advice giving=Advice"
    doubted(f'--human-columns "{mapping}"', scores, labels, human_columns="rater=Who")
    assert len(audit(scores, labels, human_columns=mapping).results) == 2


def test_a_column_that_groups_the_trajectories():
    doubted('"scenario=Prompt ID"', with_column("Prompt ID", list(range(5)) * 8))


def test_a_repeated_mapping_is_told_of_commas(cli):
    scores = write_csv(Path("j.csv"), JUDGED)
    refused = cli("calibrate", scores, "--columns", "a=b", "--columns", "c=d", "--out", "o")
    assert "commas between its pairs" in " ".join(refused.err.split())


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(JudgekitWarning, match="scale is taken") as caught:
        calibrate(JUDGED, human=LABELS, out="out", policy="recorded")
    assert caught[0].filename == __file__


def test_a_series_or_a_dict_of_frames_is_named():
    frame = pytest.importorskip("pandas").DataFrame(JUDGED)
    with pytest.raises(InputError, match="this Series is no table"):
        audit(frame.set_index("id")["tone"])
    with pytest.raises(InputError, match="this dict is no table"):
        audit(labels={"a": frame, "b": frame})
