from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgekit.errors import InputError, JudgekitError, JudgekitWarning
from judgekit.files.writing import write_json_lines
from judgekit.metrics.ordinal import Scale
from judgekit.ratings.known import KnownMetrics
from judgekit.ratings.layout import RATINGS
from judgekit.ratings.read import TableFiles, read_tables
from judgekit.ratings.rows import Evidence, Rating
from tests.support.ratings import read_ratings
from tests.support.workbooks import save_workbook

FIXTURES = Path(__file__).parents[2] / "fixtures" / "ratings"
FIVE = Scale(min=1, max=5)


@pytest.fixture
def read(tmp_path):
    def read(text, role="human", scales=FIVE, **options):
        (tmp_path / "ana.csv").write_text(text, encoding="utf-8")
        return read_ratings(tmp_path / "ana.csv", role=role, scales=scales, **options)

    return read


def scores(ratings):
    return [(rating.trajectory, rating.metric, rating.score) for rating in ratings]


def test_rows_share_what_they_can_and_a_copy_changes_none_of_them(read):
    first, second = read("id,rater,tone\nchat 1,ann,3\nchat 1,bob,2\n")
    assert first.trajectory is second.trajectory
    assert first.model_fields_set is second.model_fields_set
    assert "agent" in first.model_copy(update={"agent": "Klaus"}).model_fields_set
    assert "agent" not in second.model_fields_set


def test_long_fixtures():
    ratings = read_ratings(FIXTURES / "long.csv", role="judge", scales=FIVE)
    assert ratings[0] == Rating(
        trajectory="007", scenario="café", system="planner", metric="coherence",
        rater="judge-a", score=4.5, length=1840,
    )  # fmt: skip
    assert [rating.score for rating in ratings] == [4.5, 3, 2.25, None, 1, 5]
    from_json = read_ratings(FIXTURES / "long.jsonl", role="human")
    assert scores(from_json) == scores([ratings[0], ratings[4]])


def test_wide_fixture():
    ratings = read_ratings(FIXTURES / "wide.csv", role="human", scales=FIVE)
    assert [rating.score for rating in ratings] == [4, 3, 2.5, 1, 5, 5, 3, 2, 1]
    assert {(r.rater, r.source) for r in ratings} == {
        ("Zoë", "constructed"),
        ("Ravi", "constructed"),
    }


def test_names_are_matched_to_the_rubric(read):
    scales = {"goal_progress": FIVE, "tone": FIVE}
    wide = read(";Conversation ID;Goal Progress;tone_score\n0;007;2,5;1\n", scales=scales)
    long = read("Item,Criterion,Rating\n007,GOAL-PROGRESS,2.5\n007,Tone,1\n", scales=scales)
    assert wide == long
    assert scores(wide) == [("007", "goal_progress", 2.5), ("007", "tone", 1)]
    assert (wide[0].rater, wide[0].source) == ("ana", "human")


def test_a_metric_may_have_the_name_of_a_field(read):
    assert scores(read("id,length\na,3\n", metrics=["length"])) == [("a", "length", 3)]


def test_a_lone_score_column_is_the_only_metric(read):
    assert scores(read("id,score\na,3\n", metrics=["tone"])) == [("a", "tone", 3)]


def test_a_judges_bad_cells_are_counted_failures(read):
    ratings = read("id,tone\na,3\nb,\nc,good\nd,9\n", "judge")
    assert [(rating.status, rating.error) for rating in ratings] == [
        ("ok", None),
        ("failed", "the table gives no score"),
        ("failed", "'good' is not a number"),
        ("failed", "9 is off the scale 1 to 5"),
    ]


def test_a_score_beside_an_error_is_not_read_in_silence(read):
    with pytest.raises(InputError, match=r"line 4: .*'timeout' stands beside an answer"):
        read("id,tone,error\na,4,\nd,3,False\nb,1,timeout\n", "judge")
    assert read("id,tone,error,status\na,4,retried once,ok\n", "judge")[0].score == 4


def test_a_failure_keeps_no_score(read):
    ratings = read("id,tone,status\na,1,Error\nb,,not applicable\nc,2,\n", "judge")
    found = [(rating.status, rating.score) for rating in ratings]
    assert found == [("failed", None), ("not_applicable", None), ("ok", 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,tone\na,3\nb,good\n", r"ana\.csv, line 3: column 'tone': 'good' is not a number"),
        ("id,tone\na,0\n", "line 2: column 'tone': 0 is off the scale 1 to 5"),
        ("id,tone\n2.02E+19,3\n", "line 2: column 'id': .* Format the column as text"),
        ("id,tone\n,3\n", "the trajectory is blank"),
        ("id;tone\na;1,234\n", "two ways"),
        ("id,tone\na,3\na,3\n", "line 3: 'ana' already rated 'tone' for 'a' on line 2"),
        ("id,tone,Tone\na,3,4\n", "more than one column could be the tone"),
        ("text_id,episode_id,tone\na,b,3\n", "Name the right one 'trajectory'"),
        ("what,tone\na,3\n", "Name it 'trajectory'"),
        ("id,metric,points\na,tone,3\n", "Name it 'score'"),
        ("id,tone\n", "no rows"),
        ("id,tone,source\na,3,web\nb,3,human\n", "'web' is not a source"),
        ("id,tone,length\na,3,-1\n", "not a length"),
    ],
)
def test_errors(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_model_column_is_whatever_is_left(read):
    assert read("id,model,judge,tone\na,m,j,3\n", "judge")[0].system == "m"
    assert read("id,model,system,tone\na,m,s,3\n", "judge")[0].rater == "m"
    with pytest.raises(InputError, match="Name it rater or system"):
        read("id,model,tone\na,m,3\n", "judge")


def test_only_columns_that_could_be_metrics_are_warned_of(read):
    text = "id,tone,polite,notes,timestamp\na,3,yes,fine,1700000000\n"
    with pytest.warns(JudgekitWarning, match="left out the column 'polite'. To"):
        assert scores(read(text)) == [("a", "tone", 3)]


@pytest.mark.parametrize("footer", ["Average,3.0", "Exported on Monday", "```"])
def test_a_footer_is_no_trajectory(read, footer):
    with pytest.warns(JudgekitWarning, match="line 3: left out"):
        assert scores(read(f"id,tone\na,3\n{footer}\n", "judge")) == [("a", "tone", 3)]


def test_a_judges_duplicates_are_refused(read):
    with pytest.raises(InputError, match=r"line 4: .*already rated"):
        read("id,tone\na,3\nb,2\na,4\n", "judge")
    with pytest.raises(InputError, match="already rated"):
        read("id,repeat,tone\na,1,3\na,1,4\n", "judge")


def test_a_person_has_one_name_and_judges_that_look_alike_are_refused(read):
    assert [row.rater for row in read("id,rater,tone\na,Ana,3\nb,ana,2\n")] == ["Ana", "Ana"]
    with pytest.raises(InputError, match=r"line 3: .*'Ana' already rated"):
        read("id,rater,tone\na,Ana,3\na,ana,2\n")
    with pytest.raises(InputError, match="line 3: 'ana' and 'Ana' would count as two raters"):
        read("id,rater,tone\na,Ana,3\nb,ana,2\n", "judge")


def test_files_of_one_name_are_told_apart(tmp_path):
    paths = [tmp_path / "ana/labels.csv", tmp_path / "ben/labels.csv", tmp_path / "cy.csv"]
    for path, metric in zip(paths, ["tone", "Tone", "TONE"], strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"id,{metric}\na,3\n")
    found = [(rating.rater, rating.metric) for rating in read_tables(paths, role="human")]
    assert found == [("ana/labels", "tone"), ("ben/labels", "tone"), ("cy", "tone")]
    with pytest.raises(InputError, match="given twice"):
        read_tables([paths[0], paths[0]], role="human")


def test_a_runs_rows_keep_every_field(tmp_path):
    row = Rating(
        trajectory="a", metric="tone", rater="j", repeat=2, score=4.5, reasoning=" Kind. ",
        evidence=[Evidence(event=1, quote="hi", verified=True)], distribution={"4": 0.5, "5": 0.5},
        variant="pad", method="weighted", fingerprint="f", content_hash="c", source="model",
    )  # fmt: skip
    write_json_lines(path := tmp_path / "ratings.jsonl", [row.to_json()])
    assert read_ratings(path, role="judge", scales=FIVE) == [row]
    assert read_ratings(path, role="judge", scales=Scale(min=0, max=1))[0].status == "failed"


def test_sheets(tmp_path):
    ana, ben = ([["id", "rater", "tone"], [1, name, 3]] for name in ("ana", "ben"))
    path = save_workbook(tmp_path / "a.xlsx", Guide=[["Rate each."]], A=ana, B=ben)
    with pytest.warns(JudgekitWarning, match="sheet 'Guide': left out"):
        assert [rating.rater for rating in read_ratings(path, role="human")] == ["ana", "ben"]
    save_workbook(path, A=[["id", "tone"], [1, 3]], B=[["id", "tone"], [2, 3]])
    with pytest.raises(InputError, match="Add a 'rater' column"):
        read_ratings(path, role="human")


def test_a_long_number_in_a_workbook_is_no_id(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", A=[["id", "tone"], [202503140930001, 3]])
    with pytest.raises(InputError, match="Format the column as text"):
        read_ratings(path, role="judge")


NAMES = ["id", "metric", "score", "rater", "tone", "length", "status", "repeat", "model", ""]
CELLS = ["a", "3", "1,234", "2.5", "NA", "", '"', "Total", "1e999", "failed", "\0", "{", "é"]
TABLES = st.builds(
    lambda header, rows, separator: "\n".join(
        map(separator.join, [["id", *header], *rows])
    ).encode(),
    st.lists(st.sampled_from(NAMES), min_size=2, max_size=4),
    st.lists(st.lists(st.sampled_from(CELLS), max_size=3), max_size=4),
    st.sampled_from(",;\t"),
)


@pytest.mark.filterwarnings("ignore::judgekit.errors.JudgekitWarning")
@settings(max_examples=300)
@given(TABLES | st.binary(max_size=60), st.sampled_from(["judge", "human"]))
def test_any_file_gives_sound_ratings_or_a_clear_error(tmp_path_factory, data, role):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(data)
    try:
        ratings = read_ratings(path, role=role, scales=FIVE)
    except JudgekitError:
        return
    assert len({rating.key for rating in ratings}) == len(ratings)
    assert all(rating.score in FIVE for rating in ratings if rating.status == "ok")


def test_public_empathy_tables(public_data):
    files = sorted((public_data / "ratings/empathy/annotations/lend_an_ear").glob("*.csv"))
    ratings = read_ratings(*files, role="human", scales=FIVE)
    assert len(ratings) == 7 * 50 * 6
    assert len({(rating.trajectory, rating.metric) for rating in ratings}) == 50 * 6


def test_public_llm_rubric_table(public_data):
    path = public_data / "ratings/llm_rubric/real_data/human_judges_real_convs_FIXED_ANON.tsv"
    ratings = read_ratings(path, role="human", scales=Scale(min=0, max=4))
    assert len(ratings) == 223 * 9
    assert len({rating.rater for rating in ratings}) == 13
    assert all(rating.system for rating in ratings)


class PassFail(Scale):
    """A kind whose answers are words that stand for numbers."""

    @property
    def names(self):
        return ("fail", "pass")


def test_a_cell_is_read_by_its_metrics_kind(read):
    scales = {"done": PassFail(min=0, max=1), "tone": FIVE}
    ratings = read("id,done,tone\na,PASS,4\nb,fail,pass\nc,1,1\nd,2,2\n", "judge", scales)
    assert [rating.score for rating in ratings] == [1, 4, 0, None, 1, 1, None, 2]


def test_a_judge_with_its_own_scale_keeps_any_number_and_its_words_are_still_read(tmp_path):
    (file := tmp_path / "judge.csv").write_text("id,done,tone\na,pass,80\nb,maybe,high\n")
    metrics = KnownMetrics(kinds={"done": PassFail(min=0, max=1), "tone": FIVE}, any_number=True)
    ratings = TableFiles([file], RATINGS, "judge").read(metrics).rows
    assert [rating.score for rating in ratings] == [1, 80, None, None]
