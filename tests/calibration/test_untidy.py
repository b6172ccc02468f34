"""Sheets as colleagues lay them out are read at once, or one error tells all that they need."""

import csv
import shlex
from pathlib import Path

import pytest

from judgekit import calibrate
from judgekit.calibration.certificate import load_certificate
from judgekit.errors import InputError, JudgekitWarning
from judgekit.files.tables import parse_columns
from tests.calibration.test_reading import GIVEN, IDS, JUDGED, LABELS, PEOPLE, audit, renamed
from tests.support.ratings import write_csv
from tests.support.workbooks import save_workbook

SCORES = [row | {"wit": 6 - row["tone"]} for row in JUDGED]
LONG = [row | {"wit": 6 - row["tone"]} for row in LABELS]
BY_RATER = [(name, metric) for name in PEOPLE for metric in ("Tone", "Wit")]
BY_METRIC = [(metric, name) for metric in ("Tone", "Wit") for name in PEOPLE]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outcome(certificate):
    found = [(str(one.statistics), one.counts) for one in certificate.results]
    return found, [one.people for one in certificate.agreement]


def two_rows(columns, corner=("", "id"), names=None):
    """As a sheet with merged cells is saved: each upper name stands once."""

    def given(n, pair):
        score = GIVEN[next(name for name in pair if name in PEOPLE)][n]
        return 6 - score if "Wit" in pair else score

    tops, lows = ([(names or {}).get(x, x) for x in row] for row in zip(*columns, strict=True))
    upper = [top * (top not in tops[:at]) for at, top in enumerate(tops)]
    rows = [[id_, *(given(n, pair) for pair in columns), "ok"] for n, id_ in enumerate(IDS)]
    return [["Round 1"], [], [corner[0], *upper, ""], [corner[1], *lows, "Comments"], *rows]


def saved(rows, name="people.csv"):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return name


@pytest.mark.parametrize("columns", [BY_RATER, BY_METRIC])
@pytest.mark.parametrize("corner", [("", "id"), ("id", ""), ("", "Ticket")])
def test_a_header_of_two_rows_reads_as_the_long_form(columns, corner):
    assert outcome(audit(SCORES, saved(two_rows(columns, corner)))) == outcome(audit(SCORES, LONG))


def test_merged_cells_in_a_workbook():
    def merge(sheet):
        for cells in ("A1:H1", "A3:A4", "B3:D3", "E3:G3"):
            sheet.merge_cells(cells)

    book = save_workbook(Path("people.xlsx"), merge, s=two_rows(BY_METRIC, ("id", "")))
    assert outcome(audit(SCORES, book)) == outcome(audit(SCORES, LONG))


def test_one_metric_above_its_raters():
    labels = saved(two_rows(BY_METRIC[:3], ("id", "")))
    assert outcome(audit(labels=labels)) == outcome(audit())


def test_two_rows_that_may_be_read_otherwise_are_asked_about():
    rounds = {name: f"Round {n}" for n, name in enumerate(PEOPLE)}
    with pytest.raises(InputError, match=r"Round 0, Round 1, Round 2 are raters.*rater=@columns"):
        audit(SCORES, saved(two_rows(BY_RATER, names=rounds)))
    labels = saved(two_rows(BY_RATER, names={"Tone": "Q1", "Wit": "Q2"}))
    with pytest.raises(InputError, match=r"--human-columns tone=Q1,wit=Q2$"):
        audit(SCORES, labels)
    mapped = audit(SCORES, labels, human_columns="tone=Q1,wit=Q2")
    assert outcome(mapped) == outcome(audit(SCORES, LONG))
    alone = calibrate(human=labels, scale="1:5", metrics=["Q1"])
    assert alone.agreement[0].people == PEOPLE


@pytest.mark.parametrize("options", [{}, {"metrics": ["tone"]}])
def test_ratings_without_a_name_are_not_left_out(options):
    rows = two_rows(BY_METRIC, ("id", ""))
    del rows[3]
    rows[2][-1] = "Comments"
    with pytest.raises(InputError, match=r"column 3 \(unnamed\)"):
        audit(SCORES, saved(rows), **options)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Politeness score", "Polite?"),
        ("Politeness (1-5)", "Politeness"),
        ("polite", "Polite (1 = rude, 5 = kind)"),
    ],
)
def test_plain_differences_in_names_need_no_flag(ours, theirs):
    scores = renamed(JUDGED, id="Ticket No.", tone=ours)
    wide = renamed(LABELS, id="Ticket", rater="Who", tone=theirs)
    long = [row | {"metric": theirs} for row in renamed(LABELS, tone="score")]
    assert outcome(audit(scores, wide)) == outcome(audit(scores, long)) == outcome(audit())


def test_ids_are_found_under_a_banner_and_after_the_scores():
    rows = [[row["tone"], "seems fine", row["rater"], row["id"]] for row in LABELS]
    top = [["Values", "", "Details"], ["Tone （1-5）", "Notes", "Who", "Ticket"]]
    assert outcome(audit(labels=saved(top + rows))) == outcome(audit())


def test_a_name_that_tells_no_rows_apart_is_no_rater():
    labels = [row | {"Who": f"customer {row['id']}"} for row in renamed(LABELS[:40], rater="note")]
    assert audit(labels=labels, metrics=["tone"]).agreement[0].people == ("human",)


def test_a_column_of_metrics_beside_a_column_for_each_rater():
    labels = [
        {"id": id_, "metric": "Q1"} | {name: GIVEN[name][n] for name in PEOPLE}
        for n, id_ in enumerate(IDS)
    ]
    mapped = audit(labels=labels, human_columns="rater=@columns,tone=Q1")
    assert outcome(mapped) == outcome(audit())


def test_any_header_can_be_named_in_a_mapping():
    pairs = {"rater": "@sheet", "tact (1=rude, 5=kind)": "Q1, part a", "wit?": "B (0=no, 1=yes)"}
    assert parse_columns(",".join(map("=".join, pairs.items()))) == pairs


@pytest.mark.parametrize("long", [False, True])
def test_one_error_gives_all_the_flags(cli, long):
    numbers = {id_: n for n, id_ in enumerate(IDS, 1)}
    scores = [
        {"Case": numbers[row["id"]], "Warmth": 2.5 * (row["tone"] - 1), "Umfang": 90 + n}
        for n, row in enumerate(JUDGED)
    ]
    answer = (lambda x: {"metric": "Warm", "score": x}) if long else (lambda x: {"Warm": x})
    labels = [{"Nr": numbers[x["id"]], "Seat": x["rater"], **answer(x["tone"])} for x in LABELS]
    command = ["calibrate", write_csv(Path("j.csv"), scores), "--scale", "1:5", "--out", "cli"]
    command += ["--human", write_csv(Path("h.csv"), labels), "--policy", "recorded"]
    refused = cli(*command)
    assert refused.code == 2
    cli(*command, *shlex.split(refused.err[refused.err.rindex(": --") + 2 :]))
    sized = [row | {"length": 90 + n} for n, row in enumerate(JUDGED)]
    assert outcome(load_certificate("cli")) == outcome(audit(sized))


def test_the_notes_count_what_is_left_and_instructions_are_no_table():
    tabs = {p: [["id", "tone"], *map(list, zip(IDS, GIVEN[p], strict=True))] for p in PEOPLE}
    book = save_workbook(Path("h.xlsx"), Guide=[["Rate each."], ["Go on."]], **tabs)
    with pytest.warns(JudgekitWarning, match="'Guide': left out, because it holds no scores"):
        audit(labels=book, human_columns="rater=@sheet")
    with pytest.warns(JudgekitWarning, match="Left out the rater 'Avg'"):
        notes = audit(labels=LABELS + [row | {"rater": "Avg"} for row in LABELS[:40]]).notes
    assert any("120 ratings of tone from 1 to 5 by Ana, Bo, Cy;" in note for note in notes)
