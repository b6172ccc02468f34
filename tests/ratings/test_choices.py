import json

import pytest

from judgekit.errors import InputError, JudgekitWarning
from judgekit.ratings.choices import CHOICES, ChoiceMetrics, holds_choices
from judgekit.ratings.columns import ColumnMap
from judgekit.ratings.read import TableFiles
from judgekit.ratings.rows import Preference
from tests.support.workbooks import save_workbook

ROWS = [
    ["Pair ID", "metric", "rater", "order", "Winner", "length_a", "length_b"],
    ["007", "tact", "Zoë", "AB", "B", "10", "20"],
    ["007", "tact", "Zoë", "ba", "Tie", "10", "20"],
]


def read_preferences(paths, role, judged=()):
    return TableFiles(paths, CHOICES, role).read(ChoiceMetrics(judged)).rows


def read(tmp_path, text, role="judge", **options):
    (tmp_path / "ana.csv").write_text(text)
    return read_preferences([tmp_path / "ana.csv"], role=role, **options)


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "xlsx"])
def test_every_format_gives_the_same_rows(tmp_path, kind):
    path = tmp_path / f"pairs.{kind}"
    if kind == "xlsx":
        save_workbook(path, pairs=ROWS)
    elif kind == "jsonl":
        records = (dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:])
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        path.write_text("\n".join(map({"csv": ",", "tsv": "\t"}[kind].join, ROWS)))
    shared = {"pair": "007", "metric": "tact", "rater": "Zoë", "length_a": 10, "length_b": 20}
    assert holds_choices(path)
    assert read_preferences([path], role="judge") == [
        Preference(**shared, order="ab", winner="b"),
        Preference(**shared, order="ba", winner="tie"),
    ]


def test_a_person_needs_only_pair_and_winner(tmp_path):
    judged = [Preference(pair="1", metric="tact", rater="j", order="cab", winner="a")]
    labels = read(tmp_path, "pair,winner\n1,c\n2,\n3,NA\n", "human", judged=judged)
    assert labels == [Preference(pair="1", metric="tact", rater="ana", winner="c", source="human")]


@pytest.mark.parametrize("winner", ["first", "1", "c", "ab"])
def test_an_unreadable_winner_fails_a_judge_and_stops_a_person(tmp_path, winner):
    text = f"pair,order,winner\n1,ab,a\n2,ba,{winner}\n"
    failed = read(tmp_path, text)[1]
    assert (failed.status, failed.winner) == ("failed", None)
    with pytest.raises(InputError, match=r"ana.csv, line 3: column 'winner'.*not a, b or tie"):
        read(tmp_path, text, "human")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("pair,order,winner\n1,aa,a\n", "line 2.*order 'aa'"),
        ("pair,order,winner\n1,ab,a\n1,ab,b\n", "line 3.*already rated.*line 2"),
        ("pair,order,choice\n1,ab,a\n", "no column is named 'winner'"),
        ("pair,winner,length_a\n1,a,-3\n", "line 2.*not a length"),
        ("pair,rater,winner\n1,Ana,a\n2,ana,b\n", "line 3.*two raters"),
        ("pair,winner,who\n1,a,x\n1,b,y\n2,a,x\n2,a,y\n", "column 'who'.*tells them apart"),
        ("pair,winner\n,a\n", "line 2.*pair is blank"),
        ('{"pair": "1", "winner": "a", "format_version": 99}', "line 1.*99"),
    ],
)
def test_bad_tables_name_the_place(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)


def test_a_winner_beside_an_error_is_not_read_in_silence(tmp_path):
    with pytest.raises(InputError, match=r"line 3: .*'timeout' stands beside"):
        read(tmp_path, "pair,winner,error\n1,a,\n2,tie,timeout\n")


def test_a_majority_among_people_is_not_one_more_person(tmp_path):
    with pytest.warns(JudgekitWarning, match="'majority'"):
        labels = read(tmp_path, "pair,rater,winner\n1,ana,a\n1,ben,a\n1,majority,a\n", "human")
    assert [label.rater for label in labels] == ["ana", "ben"]


def test_sheets_and_rows_can_stand_for_raters_and_repeats(tmp_path):
    rows = [["pair", "winner"], [1, "a"], [1, "b"]]
    path = save_workbook(tmp_path / "a.xlsx", ana=rows, ben=rows[:2])
    files = TableFiles([path], CHOICES, "human", ColumnMap.of("rater=@sheet,repeat=@rows"))
    found = [(row.rater, row.repeat, row.winner) for row in files.read(ChoiceMetrics()).rows]
    assert found == [("ana", 0, "a"), ("ana", 1, "b"), ("ben", 0, "a")]
