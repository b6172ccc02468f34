"""What a first user of `calibrate` does by nature is read rightly, or stopped with the cause."""

import csv
from pathlib import Path

import pytest

from judgekit import score
from judgekit.calibration.certificate import open_calibration
from judgekit.calibration.figure_tables import agreement_table
from judgekit.errors import InputError, JudgekitWarning
from judgekit.labelling.assignments import assign
from judgekit.labelling.sheet import export_sheet
from tests.calibration.test_reading import GIVEN, IDS, JUDGED, LABELS, PEOPLE, audit, renamed
from tests.support.pairs import side
from tests.support.ratings import write_csv
from tests.support.scripted import FunctionJudge, rubric, said
from tests.support.sheets import cells, certify, fill

RECORDED = "--policy", "recorded", "--scale", "1:5", "--out", "out"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    scores = side("one", [1 + n % 5 for n in range(40)])
    return score(scores, judge=FunctionJudge(said), out="run", rubric=rubric())


def with_column(sheet, name, text):
    head, *rows = cells(sheet)
    rows = [[*row[:2], "3" * bool(row[0]), "", text * bool(row[0])] for row in rows]
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[*head, name], *rows])
    return sheet


@pytest.mark.parametrize("rater", ["gpt-4o", "claude"])
def test_a_model_is_no_person_on_a_sheet_or_on_the_page(run, rater):
    with pytest.warns(JudgekitWarning, match="count as a model's"):
        export_sheet(run, rater=rater, out="a.csv")
    certificate = certify(run, fill(Path("a.csv")))
    assert certificate.provenance.label_sources == ("model",)
    assert certificate.verdict == "insufficient_evidence"
    with pytest.warns(JudgekitWarning, match="count as a model's"):
        [work] = assign(run.path, [rater])
    assert {one.blank.source for card in work.cards for one in card.questions} == {"model"}


def test_a_file_with_a_models_name_is_no_person():
    labels = write_csv(Path("gpt_ratings.csv"), renamed(LABELS[:40], rater="comment"))
    assert audit(labels=labels).provenance.label_sources == ("model",)


def test_a_sheet_can_state_its_source(run):
    export_sheet(run, rater="ana", out="a.csv")
    sheet = with_column(Path("a.csv"), "Source", "LLM")
    assert certify(run, sheet).provenance.label_sources == ("model",)
    sheet.write_text(sheet.read_text().replace("LLM", "robot"))
    with pytest.raises(InputError, match="'robot' is not a source"):
        certify(run, sheet)
    sheet.write_text(sheet.read_text().replace("Source", "Kind"))
    with pytest.warns(JudgekitWarning, match="left out 'Kind'"):
        certify(run, sheet)


def grid(header):
    """Each person's tone, and a wit that runs against it."""
    return [
        {"id": id_}
        | {header(name, "kind"): GIVEN[name][n] for name in PEOPLE}
        | {header(name, "witty"): 6 - GIVEN[name][n] for name in PEOPLE}
        for n, id_ in enumerate(IDS)
    ]


@pytest.mark.parametrize(
    "header",
    ["{} {}".format, "{1} ({0})".format, lambda name, metric: f"{metric}{PEOPLE.index(name)}"],
)
def test_a_column_for_each_rater_and_metric_is_never_pooled(header):
    for metrics in ((), ["tone"]):
        with pytest.raises(InputError, match="both a rater and a metric"):
            audit(labels=grid(header), human_columns="rater=@columns", metrics=metrics)
    judged = [row | {"wit": row["tone"]} for row in JUDGED]
    both = audit(judged, grid(header), human_columns="rater=@columns,tone=kind,wit=witty")
    found = {one.metric: one.statistics["pearson"].value for one in both.results}
    r = audit().results[0].statistics["pearson"].value
    assert found == pytest.approx({"tone": r, "wit": -r})
    assert len({row.rater for row in open_calibration("out").labels()}) == len(PEOPLE)


def test_a_grid_is_read_in_part_or_as_raters_only_on_request():
    labels = grid("{} {}".format)
    part = audit(labels=labels, human_columns="rater=@columns,tone=kind")
    assert part.results == audit().results
    assert any("lack of scores: witty" in note for note in part.notes)
    with pytest.raises(InputError, match="no column is named 'kinder'"):
        audit(labels=labels, human_columns="rater=@columns,tone=kinder")
    pooled = audit(labels=labels, human_columns="rater=@columns,metric=@none")
    assert len(pooled.agreement[0].people) == 6


@pytest.fixture
def files():
    for number, name in enumerate(PEOPLE, 1):
        write_csv(Path(f"expert{number}.csv"), [row for row in LABELS if row["rater"] == name])
    write_csv(Path("judge.csv"), JUDGED)


@pytest.mark.parametrize(
    "words",
    [
        "judge.csv --human expert1.csv expert2.csv expert3.csv",
        "--human=expert1.csv expert2.csv judge.csv",
        "--human expert1.csv expert2.csv",
        "--human ana.csv expert2.csv",
        "--human ana.xlsx expert2.csv",
        "judge.csv --human ana.xlsx expert2.csv",
    ],
)
def test_a_glob_after_human_makes_no_judges_of_people(cli, files, words):
    result = cli("calibrate", *words.split(), *RECORDED)
    assert (result.code, "expert2.csv follows it" in result.err) == (2, True)


def test_the_scores_may_follow_the_labels_but_not_at_once(cli, files):
    """People are called judges too, so the file's name shows nothing."""
    refused = cli("calibrate", "--human", "expert1.csv", "judge.csv", *RECORDED)
    assert (refused.code, "judge.csv follows it" in refused.err) == (2, True)
    result = cli("calibrate", "--human", "expert1.csv", *RECORDED, "judge.csv", "--json")
    assert [one["judge"] for one in result.json["results"]] == ["judge"]


def test_a_folder_of_tables_is_named_as_no_run(cli, files):
    assert "Repeat --human" in cli("calibrate", "judge.csv", "--human", ".", *RECORDED).err
    assert "not a run" in cli("calibrate", ".", *RECORDED).err


def test_a_dry_run_needs_no_folder(cli, files):
    before = set(Path().iterdir())
    result = cli("calibrate", "judge.csv", "--human", "expert1.csv", "--dry-run", "--json")
    assert (result.code, result.json["dry_run"], set(Path().iterdir())) == (0, True, before)


def test_both_tables_faults_are_told_at_once_with_their_true_headers():
    Path("j.csv").write_text("Exported,today\nTicket,a,b,c\n1,2,3,4\n2,3,4,5\n")
    with pytest.raises(InputError, match=r"--columns.*'Ticket', 'a'.*\n.*--human-columns"):
        audit("j.csv", renamed(LABELS[:3], id="Ticket"))


def test_the_table_has_the_bound_that_decides():
    certificate = audit()
    alpha = certificate.agreement[0].among_people.value
    table = agreement_table(certificate.results, certificate.provenance.policy, {})
    assert [*table.columns["Floor"]] == [f"{max(0.35 * alpha**0.5, 0.4 * alpha):.2f}"]


def test_an_attempt_names_its_level_only_where_it_was_tested():
    def second_attempt(labels):
        audit([row | {"tone": 1 + n % 5} for n, row in enumerate(JUDGED)], labels)
        certificate = audit(labels=labels)
        assert certificate.results[0].attempts == 2
        return " ".join(str(certificate).split())

    assert "at the 0.83% level" in second_attempt(LABELS)
    assert "% level" not in second_attempt([row | {"tone": 4} for row in LABELS[:40]])
