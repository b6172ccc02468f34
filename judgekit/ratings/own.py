"""A table that judgekit wrote. Its rows are ratings already, so no column is guessed."""

from collections.abc import Iterator

from judgekit.files import validate
from judgekit.files.tables.table import Row, Table
from judgekit.ratings.cells import score_problem
from judgekit.ratings.columns import Role
from judgekit.ratings.layout import MetricNames
from judgekit.ratings.row import Rating
from judgekit.rubric import Categories


def is_own_table(table: Table) -> bool:
    return bool(table.rows) and all(map(_is_own_row, table.rows))


def _is_own_row(row: Row) -> bool:
    fields = row.record.keys()
    marked = "format_version" in fields or (
        fields <= Rating.model_fields.keys() and not fields.isdisjoint({"evidence", "distribution"})
    )
    return marked and fields >= {"trajectory", "metric", "rater"}


def own_ratings(table: Table, role: Role, names: MetricNames) -> Iterator[tuple[Row, Rating]]:
    for row in table.rows:
        rating = validate(Rating, row.record, file=table.place, line=row.line)
        if names.skips(rating.metric):
            continue
        rating = rating.model_copy(update={"metric": names.spell(rating.metric)})
        if problem := _answer_problem(rating, names):
            if role == "human":
                raise table.error(f"score: {problem}. Correct it, or remove the line.", row)
            failure = {"status": "failed", "score": None, "label": None, "error": problem}
            rating = rating.model_copy(update=failure)
        yield row, rating


def _answer_problem(rating: Rating, names: MetricNames) -> str | None:
    if rating.score is not None:
        return score_problem(f"{rating.score:g}", rating.score, rating.metric, names)
    scale = names.scale(rating.metric)
    if rating.label and isinstance(scale, Categories) and rating.label not in scale.labels:
        return score_problem(rating.label, None, rating.metric, names)
    return None
