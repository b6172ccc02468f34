import openpyxl
import pytest

from judgekit.calibration.certificate import open_calibration
from judgekit.errors import InputError
from judgekit.labelling.assignments import assign
from judgekit.labelling.sheet import export_sheet
from judgekit.runs.copies import distinct_ratings
from tests.support.labelling import coded_run
from tests.support.sheets import cells, certify, fill

AWKWARD = ["=1+1", 'food, "drink"', "+1", "007", "1-2", "none", "cannot tell", "工作", "x" * 300]
formats = pytest.mark.parametrize("name", ["ana.xlsx", "ana.csv"])


def returned(tmp_path, labels, written):
    """The label that comes back from a sheet with this one answer."""
    run = coded_run(tmp_path / "run", labels, count=1)
    export_sheet(run, rater="ana", out=tmp_path / "ana.csv")
    certify(run, fill(tmp_path / "ana.csv", lambda _: written))
    return [row.label for row in open_calibration(tmp_path / "c").labels() if row.status == "ok"]


@formats
def test_any_label_comes_back_as_it_is_and_gives_kappa(tmp_path, name):
    run = coded_run(tmp_path / "run", AWKWARD, count=27)
    export_sheet(run, rater="ana", out=tmp_path / name)
    certificate = certify(run, fill(tmp_path / name, lambda seen: AWKWARD[seen[-1]].upper()))
    assert certificate.results[0].statistics["kappa"].value == pytest.approx(1)
    labels = open_calibration(tmp_path / "c").labels()
    assert {(row.trajectory, row.label) for row in labels} == {
        (row.trajectory, row.label) for row in distinct_ratings(run)
    }


def test_each_menu_holds_its_answers_as_text(tmp_path):
    run = coded_run(tmp_path / "run", AWKWARD, count=2, mixed=True)
    export_sheet(run, rater="ana", out=tmp_path / "ana.xlsx")
    book = openpyxl.load_workbook(tmp_path / "ana.xlsx")
    labels, scale = book["Labels"].data_validations.dataValidation
    sheet, area = labels.formula1.split("!")
    offered = [(cell.value, cell.data_type) for (cell,) in book[sheet][area]]
    assert offered == [(text, "s") for text in [*AWKWARD, "(cannot tell)"]]
    assert {book["Labels"][str(cell)].number_format for cell in labels.sqref} == {"@"}
    assert scale.formula1 == '"1,2,3,4,5,cannot tell"'


def test_labels_are_listed_with_their_meanings(tmp_path):
    run = coded_run(tmp_path / "run", {"work": "A job.", "other": ""}, count=1)
    export_sheet(run, rater="ana", out=tmp_path / "ana.csv")
    assert [row[1] for row in cells(tmp_path / "ana.csv")[-3:-1]] == ["work: A job.", "other"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("1", ["+1"]),
        ("'+1", ["+1"]),
        ("-1.0", ["-1"]),
        ("Cannot tell", ["cannot tell"]),
        ("(cannot tell)", []),
    ],
)
def test_what_a_spreadsheet_makes_of_a_label_is_undone(tmp_path, written, read):
    assert returned(tmp_path, ["-1", "0", "+1", "cannot tell"], written) == read


@pytest.mark.parametrize("written", ["2", "1", "wor"])
def test_a_position_a_doubtful_number_or_a_part_is_no_label(tmp_path, written):
    with pytest.raises(InputError, match=r"line \d+: column 'answer': .* Write work, 01, \+1"):
        returned(tmp_path, ["work", "01", "+1"], written)


def test_the_sheet_and_the_page_ask_the_same_in_the_same_order(tmp_path):
    run = coded_run(tmp_path / "run", ["work", "rest"], count=4, mixed=True)
    export_sheet(run, rater="ana", out=tmp_path / "ana.csv")
    [assignment] = assign(run.path, ["ana"])
    on_page = [one.code for card in assignment.cards for one in card.questions]
    assert [row[0] for row in cells(tmp_path / "ana.csv")[1:] if row[0]] == on_page
    assert len(on_page) == 8
