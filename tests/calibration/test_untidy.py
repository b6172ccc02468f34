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
RATERS = {"human_columns": "rater=@columns"}
BY_RATER = [(name, metric) for name in PEOPLE for metric in ("Tone", "Wit")]
BY_METRIC = [(metric, name) for metric in ("Tone", "Wit") for name in PEOPLE]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outcome(certificate):
    found = [(str(one.statistics), one.counts) for one in certificate.results]
    return found, [one.people for one in certificate.agreement]


def pasted(scores, labels, **options):
    """The flags that the error ends in, and the outcome once they are given."""
    with pytest.raises(InputError, match="if it is right: --") as refused:
        audit(scores, labels, **options)
    words = shlex.split(str(refused.value).rpartition("if it is right: ")[2])
    flags = {x[2:].replace("-", "_"): y for x, y in zip(words[::2], words[1::2], strict=True)}
    return flags, outcome(audit(scores, labels, **options | flags))


def columns_of(*top, **cells):
    """A file with these rows above a column of ids and the given columns."""
    return saved([*(row.split(",") for row in top), *zip(IDS, *cells.values(), strict=True)])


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
    labels = saved(two_rows(columns, corner))
    assert pasted(SCORES, labels) == (RATERS, outcome(audit(SCORES, LONG)))


def test_merged_cells_show_where_a_group_ends():
    def merge(sheet):
        for cells in ("A1:G1", "A3:A4", "B3:C3", "D3:F3"):
            sheet.merge_cells(cells)

    rows = two_rows(BY_METRIC[:2] + BY_METRIC[3:], ("id", ""))
    book = save_workbook(Path("people.xlsx"), merge, s=rows)
    labels = [row | {"tone": None} if row["rater"] == "Cy" else row for row in LONG]
    assert outcome(audit(SCORES, book, **RATERS)) == outcome(audit(SCORES, labels))
    with pytest.raises(InputError, match="'Cy': no name stands above"):
        audit(SCORES, saved(rows), metrics=["wit"], **RATERS)
    rows[2][5] = "Wit"
    assert outcome(audit(SCORES, saved(rows), **RATERS)) == outcome(audit(SCORES, labels))


@pytest.mark.parametrize("lower", ["id,Ana,Bo,Cy,Ana,Bo,Cy", "id,A,B,C,D,E,F"])
def test_a_centred_upper_name_mixes_no_metrics(lower):
    labels = saved(
        [
            ["", "", "Tone", "", "", "Wit", ""],
            lower.split(","),
            *(x[:7] for x in two_rows(BY_METRIC)[4:]),
        ]
    )
    with pytest.raises(InputError, match="no name stands above"):
        audit(SCORES, labels, metrics=["tone"], **RATERS)


def test_each_metric_may_have_its_own_raters():
    rows = two_rows(BY_METRIC[:2] + BY_METRIC[3:5], ("id", ""))
    rows[3][3:5] = "Di", "Ed"
    found = audit(SCORES, saved(rows), metrics=["tone"], **RATERS)
    assert found.agreement[0].people == ("Ana", "Bo")


@pytest.mark.parametrize("names", ["Ana,Bo", "Ana,AI", "Old bot,New bot", "Warmth,Respect"])
def test_no_name_under_a_metric_is_a_rater_unless_the_user_says_so(names):
    labels = columns_of("id,Tone,", f",{names}", a=GIVEN["Ana"], b=GIVEN["Bo"])
    with pytest.raises(InputError, match=f"{names.replace(',', ', ')} are all raters"):
        audit(labels=labels)
    alone = audit(labels=labels, human_columns={"tone": names.split(",")[0]})
    assert outcome(alone)[0] == outcome(audit(labels=LABELS[:40]))[0]


def test_a_confidence_beside_a_score_is_guessed_to_be_no_rater():
    labels = columns_of("id,Tone,", ",Score,Confidence", a=GIVEN["Ana"], b=GIVEN["Bo"])
    assert pasted(JUDGED, labels)[1][0] == outcome(audit(labels=LABELS[:40]))[0]


@pytest.mark.parametrize(("lower", "options"), [(",Score,Comment", {}), (",Ana,Bo", RATERS)])
def test_the_metric_above_is_not_taken_for_another(lower, options):
    labels = columns_of("id,Wit,", lower, a=GIVEN["Ana"], b=GIVEN["Bo"] if options else IDS)
    with pytest.raises(InputError, match="Wit"):
        audit(labels=labels, **options)


def test_unknown_metrics_in_two_rows_are_guessed_only_where_their_number_shows_them():
    names = {"Tone": "Q1", "Wit": "Q2"}
    for columns in (BY_RATER, BY_METRIC):
        labels = saved(two_rows(columns, names=names))
        assert pasted(SCORES, labels)[1] == outcome(audit(SCORES, LONG))
    alone = calibrate(human=labels, scale="1:5", metrics=["Q1"], **RATERS)
    assert alone.agreement[0].people == PEOPLE
    with pytest.raises(InputError, match="METRIC=NAME"):
        audit(SCORES, saved(two_rows(BY_METRIC[:2] + BY_METRIC[3:5], names=names)))


def test_a_metric_within_a_longer_one_makes_no_more_raters():
    cells = {"a": GIVEN["Ana"], "b": GIVEN["Bo"], "c": GIVEN["Cy"], "d": GIVEN["Ana"]}
    labels = columns_of("id,Ana tone,Bo tone,Ana final tone,Bo final tone", **cells)
    with pytest.raises(InputError, match="'Ana final' is one more rater"):
        audit(labels=labels, **RATERS)
    both = audit(renamed(SCORES, wit="final tone"), labels, **RATERS)
    assert [one.people for one in both.agreement] == [("Ana", "Bo")] * 2


@pytest.mark.parametrize("header", ["Ticket,Ana,Bo,", "Remark,id,Ana,Bo,"])
def test_the_first_row_of_answers_is_no_header(header):
    said = {name: ["yes" if x > 3 else "no" for x in GIVEN[name]] for name in PEOPLE[:2]}
    said["Ana"][0], said["Bo"][0] = "yes", "no"
    rows = zip(IDS, *said.values(), ["check this"] + [""] * 39, strict=True)
    before = [""] * header.startswith("Remark")
    labels = saved([header.split(","), *([*before, *row] for row in rows)])
    [found] = calibrate(human=labels, scale="yes_no", **RATERS).agreement
    assert found.people == ("Ana", "Bo")


@pytest.mark.parametrize(("name", "form"), [("Nr", "{}"), ("id", "{}"), ("Nr", "R{}")])
def test_of_two_columns_that_may_be_ids_none_is_chosen(name, form):
    def numbered(rows):
        return [{name: form.format(n)} | x for n, x in enumerate(renamed(rows, id="Ticket"), 201)]

    scores, labels = numbered(JUDGED), numbered(LABELS[39::-1])
    if form == "{}":
        assert pasted(scores, labels)[1] == outcome(audit(labels=LABELS[39::-1]))
    else:
        with pytest.raises(InputError, match=r"'Nr', 'Ticket'"):
            audit(scores, labels)


def test_a_sheet_of_ratings_is_not_left_out_for_the_name_of_its_ids():
    heads = {"Ana": "id", "Bo": "id", "Cy": "Ticket"}
    tabs = {p: [[heads[p], "tone"], *map(list, zip(IDS, GIVEN[p], strict=True))] for p in PEOPLE}
    assert pasted(JUDGED, save_workbook(Path("h.xlsx"), **tabs))[1] == outcome(audit())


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
        ("Politeness score", "Politeness?"),
        ("Polite (1-5)", "Polite"),
        ("polite", "Polite [1 to 5]"),
    ],
)
def test_plain_differences_in_names_need_no_flag(ours, theirs):
    scores = renamed(JUDGED, id="Ticket No.", tone=ours)
    wide = renamed(LABELS, id="Ticket", tone=theirs)
    long = [row | {"metric": theirs} for row in renamed(LABELS, tone="score")]
    assert outcome(audit(scores, wide)) == outcome(audit(scores, long)) == outcome(audit())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Q 1-2", "Q 1-3"),
        ("Correctness", "Correct"),
        ("Politeness score", "Polite?"),
        ("Tone", "Tone (1 = best, 5 = worst)"),
    ],
)
def test_other_differences_in_names_are_asked_about(ours, theirs):
    scores, labels = renamed(SCORES, tone=ours), renamed(LONG, tone=theirs)
    assert pasted(scores, labels)[1] == outcome(audit(SCORES, LONG))


@pytest.mark.filterwarnings("ignore:The scores by")
@pytest.mark.parametrize("theirs", ["Tone", "Tone (1-5)"])
def test_a_scale_in_a_name_has_to_be_the_one_that_is_read(theirs):
    flags, found = pasted(renamed(JUDGED, tone="Tone (1-10)"), renamed(LABELS, tone=theirs))
    assert (flags["judge_scale"], found) == ("1:10", outcome(audit(judge_scale="1:10")))


def test_so_has_the_scale_in_a_name_among_the_labels():
    long = [row | {"metric": "Tone (1-7)"} for row in renamed(LABELS, tone="score")]
    for labels in (renamed(LABELS, tone="Tone (1-7)"), long):
        with pytest.raises(InputError, match="--scale 1:7"):
            audit(labels=labels)
    with pytest.raises(InputError, match="--scale 1:7"):
        audit(labels=saved(two_rows(BY_METRIC[:3], ("id", ""), {"Tone": "Tone (1-7)"})), **RATERS)


def test_a_range_stays_with_the_metric_beside_a_rater():
    rows = two_rows(BY_RATER)[4:]
    labels = saved([["id", *(f"{who} {what} (1-5)" for who, what in BY_RATER), "Notes"], *rows])
    assert pasted(SCORES, labels) == (RATERS, outcome(audit(SCORES, LONG)))


def test_the_other_side_corrects_a_guess_at_the_ids():
    labels = [{"Customer": f"c{n % 20}"} | x for n, x in enumerate(renamed(LABELS, id="Ticket"))]
    with pytest.warns(JudgekitWarning, match="Customer"):
        found = pasted(JUDGED, labels)
    assert found == ({"human_columns": "trajectory=Ticket"}, outcome(audit()))


def test_of_two_columns_for_a_metric_none_is_chosen_and_no_mapping_is_ignored():
    scores = renamed(SCORES, wit="tone score")
    with pytest.raises(InputError, match="more than one column could be the tone"):
        audit(scores, metrics=["tone"])
    with pytest.raises(InputError, match="no column is named 'warmth'"):
        audit(labels=renamed(LONG, wit="mean warmth"), human_columns="tone=warmth")


def test_ids_are_found_under_a_banner_and_after_the_scores():
    rows = [[row["tone"], "seems fine", row["rater"], row["id"]] for row in LABELS]
    top = [["Values", "", "Details"], ["Tone （1-5）", "Notes", "Rater", "Ticket"]]
    assert outcome(audit(labels=saved(top + rows))) == outcome(audit())


@pytest.mark.parametrize("name", ["Who", "Reviewed by"])
def test_who_is_asked_about(name):
    flags = {"human_columns": f"rater={name}"}
    assert pasted(JUDGED, renamed(LABELS, rater=name)) == (flags, outcome(audit()))


@pytest.mark.parametrize(("models", "field"), [(["a", "b"], "system"), (["a", "a"], "rater")])
def test_a_column_of_models_is_asked_about_with_the_rest(models, field):
    scores = [row | {"Model": models[n % 2]} for n, row in enumerate(JUDGED)]
    flags, _ = pasted(scores, renamed(LABELS, rater="Who"))
    assert flags == {"columns": f"{field}=Model", "human_columns": "rater=Who"}


def test_the_questions_of_a_form_are_guessed_by_their_words():
    asked = {"wit": "How safe was the assistant?", "tone": "How helpful was the assistant?"}
    labels = renamed([{"wit": 0} | row for row in LONG], rater="Email Address", **asked)
    scores = renamed(SCORES, tone="helpfulness", wit="safety")
    assert pasted(scores, labels)[1] == outcome(audit(SCORES, LONG))


def test_a_source_is_a_column_and_no_constant():
    with pytest.raises(InputError, match="Add one named 'source'"):
        audit(human_columns="source=model")


def test_y_and_n_are_yes_and_no():
    def said(rows, yes, no):
        return [row | {"tone": yes if row["tone"] > 3 else no} for row in rows]

    options = {"scale": "yes_no", "out": "out", "policy": "recorded"}
    short = calibrate(said(JUDGED, "y", "n"), human=said(LABELS, "Y", "N"), **options)
    full = calibrate(said(JUDGED, "yes", "no"), human=said(LABELS, "yes", "no"), **options)
    assert outcome(short) == outcome(full)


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
        {"Case": numbers[row["id"]], "Warmth": 2.5 * (row["tone"] - 1), "Umfang": 90 + 2 * n}
        for n, row in enumerate(JUDGED)
    ]
    answer = (lambda x: {"metric": "Warm", "score": x}) if long else (lambda x: {"Warm": x})
    labels = [{"Nr": numbers[x["id"]], "Seat": x["rater"], **answer(x["tone"])} for x in LABELS]
    command = ["calibrate", write_csv(Path("j.csv"), scores), "--scale", "1:5", "--out", "cli"]
    command += ["--human", write_csv(Path("h.csv"), labels), "--policy", "recorded"]
    refused = cli(*command)
    assert refused.code == 2
    cli(*command, *shlex.split(refused.err[refused.err.rindex(": --") + 2 :]))
    sized = [row | {"length": 90 + 2 * n} for n, row in enumerate(JUDGED)]
    assert outcome(load_certificate("cli")) == outcome(audit(sized))


def test_the_notes_count_what_is_left_and_instructions_are_no_table():
    tabs = {p: [["id", "tone"], *map(list, zip(IDS, GIVEN[p], strict=True))] for p in PEOPLE}
    book = save_workbook(Path("h.xlsx"), Guide=[["Rate each."], ["Go on."]], **tabs)
    with pytest.warns(JudgekitWarning, match="'Guide': left out, because it holds no scores"):
        audit(labels=book, human_columns="rater=@sheet")
    with pytest.warns(JudgekitWarning, match="Left out the rater 'Avg'"):
        notes = audit(labels=LABELS + [row | {"rater": "Avg"} for row in LABELS[:40]]).notes
    assert any("120 ratings of tone from 1 to 5 by Ana, Bo, Cy;" in note for note in notes)
