"""The shapes are those of Label Studio's converter, Langfuse's SDK, and the others' manuals."""

import csv
import json

import pytest

import judgekit
from judgekit.errors import InputError, JudgekitWarning
from judgekit.metrics.ordinal import Scale
from judgekit.ratings.columns import ColumnMap
from judgekit.ratings.known import KnownMetrics
from judgekit.ratings.layout import RATINGS
from judgekit.ratings.read import TableFiles

LABELS = [("c1", "ana", 5), ("c1", "bo", 4), ("c2", "ana", 1), ("c2", "bo", 2)]
SURVEY = ["StartDate", "Status", "Progress", "Finished", "ResponseId"]
ASKED = ["Start Date", "Response Type", "Progress", "Finished", "Response ID"]


@pytest.fixture
def save(tmp_path):
    def save(content, form="csv"):
        path = tmp_path / f"labels.{form}"
        with path.open("w", newline="", encoding="utf-8") as file:
            if form == "json":
                json.dump(content, file, indent=2)
            elif isinstance(content[0], dict):
                csv.writer(file).writerows([content[0], *(row.values() for row in content)])
            else:
                csv.writer(file).writerows(content)
        return path

    return save


def ratings(path, columns=None, role="human", metrics=("tact",)):
    known = KnownMetrics(kinds=dict.fromkeys(metrics, Scale(min=1, max=5)))
    return TableFiles([path], RATINGS, role, ColumnMap.of(columns)).read(known).rows


def read(*arguments, **options):
    return sorted((r.trajectory, r.rater, r.score) for r in ratings(*arguments, **options))


@pytest.mark.parametrize("form", ["csv", "json"])
@pytest.mark.parametrize("control", ["rating", "number"])
def test_label_studio_rows(save, form, control):
    cell = json.dumps if form == "csv" else list
    own = {"annotation_id": 1, "id": 9, "lead_time": 7.5, "agreement": 80}
    rows = [
        own | {"annotator": r, "chat_id": c, "tact": cell([{control: x}])} for c, r, x in LABELS
    ]
    assert read(save(rows, form)) == LABELS


def annotation(rater, value, origin="manual", **fields):
    result = {"from_name": "tact", "to_name": "chat", "value": value, "origin": origin}
    return {"completed_by": {"id": 1, "email": rater}, "result": [result], **fields}


def task(chat, *annotations):
    predictions = [annotation("model", {"rating": 3})]
    data = {"chat_id": chat, "tact": 3}
    return {"id": 7, "data": data, "annotations": annotations, "predictions": predictions}


def test_label_studio_tasks_give_only_what_people_answered(save):
    tasks = [task(c, annotation(r, {"choices": [str(x)]})) for c, r, x in LABELS]
    skipped = annotation("cy", {"rating": 3}, was_cancelled=True)
    tasks += [task("c3"), task("c4", skipped, annotation("di", {"rating": 3}, "prediction"))]
    with pytest.warns(JudgekitWarning) as warned:
        assert read(save(tasks, "json")) == LABELS
    assert any("a model filled" in str(one.message) for one in warned)


@pytest.mark.parametrize(
    ("annotations", "cause"),
    [
        ([], "no task has an annotation"),
        ([3], "not as Label Studio"),
        ([annotation("ana", {"choices": ["1", "2"]})], "column 'tact'"),
        ([annotation("ana", {"start": 0, "end": 4, "rating": 2})], "column 'tact'"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out the column")
def test_label_studio_tasks_without_an_answer_are_refused(save, annotations, cause):
    with pytest.raises(InputError, match=cause):
        read(save([task("c1", *annotations)], "json"))


def score(chat, author, value, source="ANNOTATION", **fields):
    own = {"id": "s", "traceId": chat, "sessionId": "all", "observationId": None, "name": "tact"}
    kind = {"dataType": "NUMERIC", "value": value, "stringValue": None}
    return own | kind | {"source": source, "authorUserId": author} | fields


SCORES = [
    *(score(*one) for one in LABELS),
    score("c1", None, 3, "EVAL"),
    score("c2", None, 3, "API"),
]


@pytest.mark.parametrize("columns", [None, "trajectory=traceId,metric=name", "source=source"])
@pytest.mark.parametrize(
    ("content", "form"), [(SCORES, "csv"), (SCORES, "json"), ({"data": SCORES, "meta": {}}, "json")]
)
def test_langfuse_labels_are_the_annotations(save, content, form, columns):
    with pytest.warns(JudgekitWarning, match="left out 2 rows"):
        assert read(save(content, form), columns) == LABELS


@pytest.mark.filterwarnings("ignore:.*left out")
def test_langfuse_evaluators_are_judges_and_never_people(save):
    path = save(SCORES)
    assert read(path, role="judge") == [("c1", "labels", 3), ("c2", "labels", 3)]
    assert read(path, "source=@none") == [*LABELS, ("c2", "unknown", 3)]
    assert read(save(SCORES[::2]), "rater=source") == [
        ("c1", "ANNOTATION", 5),
        ("c2", "ANNOTATION", 1),
    ]
    with pytest.raises(InputError, match="1 marked 'EVAL'"):
        read(save(SCORES[4:]))


def test_langfuse_categories_sessions_and_observations(save):
    rows = [
        score("c1", "ana", 0, dataType="CATEGORICAL", stringValue="4 - Good"),
        score(None, "ana", 2),
        score("c2", "ana", 3, observationId="o1"),
    ]
    found = [(row.trajectory, row.unit, row.score) for row in ratings(save(rows))]
    assert found == [("c1", None, 4), ("all", None, 2), ("c2", "o1", 3)]


@pytest.mark.parametrize("headers", [1, 2, 3])
@pytest.mark.parametrize(
    ("real", "other"), [("IP Address", "Survey Preview"), ("IP Address", "Synthetic"), (0, 8)]
)
def test_qualtrics_responses(save, headers, real, other):
    top = [[*SURVEY, "rater", "chat_id", "Q1"], [*ASKED, "Code", "chat_id", "Rate the tact."]]
    top.append([json.dumps({"ImportId": name}) for name in top[0]])
    rows = [["2026-03-02", real, 100, True, "R_1", r, c, x] for c, r, x in LABELS]
    rows.append(["2026-03-02", other, 100, True, "R_2", "cy", "c1", 3])
    with pytest.warns(JudgekitWarning, match="left out 1 rows"):
        assert read(save(top[:headers] + rows), "tact=Q1") == LABELS


def test_qualtrics_json(save):
    values = (
        {"status": 0, "finished": 1, "rater": r, "chat_id": c, "QID2": x} for c, r, x in LABELS
    )
    responses = [{"responseId": "R_1", "values": one, "labels": {}} for one in values]
    assert read(save({"responses": responses}, "json"), "tact=QID2") == LABELS


@pytest.mark.parametrize(
    "answer",
    [
        lambda x: {"Answer.tact": x},
        lambda x: {f"Answer.tact.{n}": n == x for n in range(1, 6)},
        lambda x: {"Answer.taskAnswers": json.dumps([{"tact": str(x)}])},
        lambda x: {"Answer.taskAnswers": json.dumps([{"tact": {n: n == x for n in range(1, 6)}}])},
    ],
)
@pytest.mark.parametrize("columns", [None, "trajectory=Input.chat_id,tact=Answer.tact"])
def test_mechanical_turk_batches(save, answer, columns):
    def row(chat, worker, value, status="Approved", reject=""):
        own = {"HITId": "H", "AssignmentId": "A", "MaxAssignments": 3, "WorkTimeInSeconds": 60}
        work = {"WorkerId": worker, "AssignmentStatus": status, "Input.chat_id": chat}
        return own | work | answer(value) | {"Reject": reject}

    bad = [row("c1", "cy", 3, "Rejected"), row("c1", "di", 3, "Submitted", "Too fast")]
    with pytest.warns(JudgekitWarning, match="left out 1 rows"):
        assert read(save([*(row(*one) for one in LABELS), *bad]), columns) == LABELS


def test_mechanical_turk_assignments(save):
    xml = "<Answer><QuestionIdentifier>tact</QuestionIdentifier><FreeText>{}</FreeText></Answer>"
    rows = [{"HITId": c, "WorkerId": r, "Answer": xml.format(x)} for c, r, x in LABELS]
    assert read(save({"Assignments": rows}, "json"), "trajectory=HITId") == LABELS


@pytest.mark.parametrize(
    ("name", "more"),
    [("{}", ""), ("{}_tact", ""), ("Tact.{}", ""), ("How was it? [{}]", ""), ("{}_Q1", ",tact=Q1")],
)
def test_a_column_for_each_item(save, name, more):
    top = ["Timestamp", "rater", "age", *map(name.format, ("c1", "c2", "c3"))]
    rows = [top, ["2026-03-02", "ana", 34, 5, 1, ""], ["2026-03-02", "bo", 51, 4, 2, ""]]
    with pytest.warns(JudgekitWarning, match="left out 'age'"):
        assert read(save(rows), f"trajectory=@columns{more}") == LABELS


def test_items_of_several_metrics_and_raters_without_names(save):
    path = save([["c1_tact", "c1_wit"], [5, 1], [4, 2]])
    rows = ratings(path, "trajectory=@columns", metrics=("tact", "wit"))
    assert [(r.trajectory, r.rater, r.metric, r.score) for r in rows] == [
        ("c1", "labels 2", "tact", 5),
        ("c1", "labels 2", "wit", 1),
        ("c1", "labels 3", "tact", 4),
        ("c1", "labels 3", "wit", 2),
    ]
    with pytest.raises(InputError, match="--metric"):
        read(save([["c1", "c2"], [5, 1]]), "trajectory=@columns", metrics=("tact", "wit"))


def test_an_item_with_an_answer_off_the_scale_is_refused(save):
    with pytest.raises(InputError, match="line 3"):
        read(save([["rater", "c1", "c2"], ["ana", 5, 1], ["bo", 9, 2]]), "trajectory=@columns")


@pytest.mark.parametrize("name", ["{}", "{}_tact"])
def test_a_survey_calibrates_as_its_long_table_does(save, tmp_path, name):
    judge = {f"c{n}": n % 5 + 1 for n in range(20)}
    people = {
        f"R_{k}": [x if (n + k) % 3 else 3 for n, x in enumerate(judge.values())] for k in range(3)
    }
    rows = [[*SURVEY, *map(name.format, judge)], [*ASKED, *["Rate it."] * 20]]
    rows += [["2026-03-02", "IP Address", 100, True, who, *own] for who, own in people.items()]
    long = [
        {"id": chat, "rater": who, "tact": x}
        for who, own in people.items()
        for chat, x in zip(judge, own, strict=True)
    ]
    scores = [{"id": chat, "tact": x} for chat, x in judge.items()]
    first, second = (
        judgekit.calibrate(
            scores, human=human, human_columns=columns, scale=(1, 5), out=tmp_path / out
        )
        for human, columns, out in ((save(rows), "trajectory=@columns", "a"), (long, None, "b"))
    )
    assert first.results == second.results


@pytest.mark.parametrize(
    ("column", "cell", "source"),
    [
        ("source_type", "LLM_JUDGE", "model"),
        ("source.source_type", "CODE", "model"),
        ("kind", "AI_JUDGE", "model"),
        ("source_type", "HUMAN", "human"),
        ("task_type", "code", "human"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out the column")
def test_an_evaluators_rows_are_not_peoples(save, column, cell, source):
    (row,) = ratings(save([["trajectory", column, "tact"], ["c1", cell, 4]]))
    assert (row.source or "human") == source
