"""`apply_recalibration`: a stored recalibration and new scores in, a ratings table out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from judgekit.calibration.inputs.join import Sidecar, fitted_marks, join_scores, sidecar_of
from judgekit.calibration.inputs.raters import refuse_mixed_judges
from judgekit.calibration.inputs.sides import Inputs
from judgekit.document.blocks import Block, Bullets
from judgekit.document.terminal import Printable
from judgekit.errors import InputError, listing, suggest
from judgekit.files.models import Name, Versioned, read_model
from judgekit.files.reading import PathLike
from judgekit.files.tables import Columns
from judgekit.files.writing import Output, json_line, json_text, marked_by
from judgekit.metrics.rubric import leave_out
from judgekit.ratings.calls import grouped, item_of
from judgekit.ratings.columns import ColumnMap
from judgekit.ratings.known import KnownMetrics
from judgekit.ratings.layout import RATINGS
from judgekit.ratings.read import TableFiles, Tables, as_tables
from judgekit.ratings.rows import Rating
from judgekit.ratings.scales import on_scales
from judgekit.recalibration.fit import Recalibration
from judgekit.recalibration.labels import subject_of
from judgekit.recalibration.maps import Answers, Input, Map, answers_in, digests_in, features, lacks
from judgekit.runs.folder import is_run, runs_among


class Range(Versioned):
    """Where one person's label for a trajectory is expected to lie."""

    trajectory: Name
    system: Name | None
    metric: Name
    rater: Name
    score: float
    low: float
    high: float
    level: float


@dataclass(frozen=True, kw_only=True)
class Recalibrated(Printable):
    ratings: list[Rating]
    ranges: list[Range]
    """One for each rating that has a score."""

    def describe(self) -> Iterator[Block]:
        yield f"{len(self.ranges)} of {len(self.ratings)} rows have a score."
        causes = Counter(f"{row.status}, as {row.error}" for row in self.ratings if row.error)
        yield Bullets([f"{n} {cause}" for cause, n in causes.most_common(5)], "Commonest causes")


def apply_recalibration(
    scores: Tables,
    *,
    recalibration: Recalibration | PathLike,
    out: PathLike,
    rater: str | None = None,
    columns: Columns | None = None,
) -> Recalibrated:
    """Put scores on people's scale, with no refit. Writes `out`, its ranges and its fit's marks.

    Args:
        scores: Runs or ratings tables, by the judges that the recalibration was fitted on.
        recalibration: What `fit_recalibration` returned or wrote.
        out: The JSON Lines table to write.
        rater: Predict this person's labels, in place of a typical rater's.
        columns: For tables, the column of each field, as in `{"trajectory": "Chat"}`.
    """
    paths, table = as_tables(scores, "judge"), Path(out)
    if table.suffix != ".jsonl":
        raise InputError("--out must name a file that ends in .jsonl.", file=table)
    # The sidecar comes first, so that no table is ever there without it.
    sidecar = sidecar_of(table)
    files = {sidecar: Sidecar, ranges_file(table): Range, table: Rating}
    is_own = marked_by(sidecar, "fitted_on")
    output = Output("recalibrated scores", files, [*paths, recalibration], is_own)
    output.check()
    if not isinstance(recalibration, Recalibration):
        recalibration = read_model(Recalibration, recalibration)
    known = sorted({name for fitted in recalibration.maps for name in fitted.predictor.offsets})
    if rater is not None and rater not in known:
        fix = suggest(rater, known) if known else "Only the method `combined` fits offsets."
        raise InputError(f"The recalibration has no offset for {rater!r}. {fix}")
    inputs = [each for fitted in recalibration.maps for each in fitted.inputs]
    rows = _read(paths, inputs, ColumnMap.of(columns))
    answers = answers_in(rows)
    trajectories = [subject_of(own) for own in grouped(rows, item_of).values()]
    result = Recalibrated(ratings=[], ranges=[])
    for fitted in recalibration.maps:
        ratings = list(_ratings(fitted, trajectories, answers, rater))
        result.ratings.extend(ratings)
        result.ranges.extend(_ranges(fitted, ratings, recalibration.level, rater))
    marks = tuple(sorted(fitted_marks(paths).union(recalibration.fitted_on)))
    output.write(
        json_text(Sidecar(fitted_on=marks).model_dump(mode="json")),
        (json_line(each.model_dump(mode="json")) for each in result.ranges),
        (json_line(row.to_json()) for row in result.ratings),
    )
    return result


def ranges_file(table: Path) -> Path:
    return table.with_name(f"{table.name}.ranges.jsonl")


def _read(paths: Sequence[PathLike], inputs: Sequence[Input], columns: ColumnMap) -> list[Rating]:
    """The rows to recalibrate, once their judges are known to be the fitted ones."""
    runs = runs_among(paths)
    unordered = {m.name for run in runs for m in run.rubric.metrics if not m.scale.ordered}
    tables = TableFiles((path for path in paths if not is_run(path)), RATINGS, "judge", columns)
    scales = {each.metric: each.scale for each in inputs if each.scale}
    metrics = list(dict.fromkeys(each.metric for each in inputs))
    rows = [row for run in runs for row in run.ratings() if row.metric not in unordered]
    tables.check_mapped(metrics)
    rows += tables.read(KnownMetrics(metrics, scales, any_number=True)).rows
    rows = on_scales(rows, scales, inputs[0].judge_scale)  # One fit has one judge's scale.
    rows = [row for row in rows if row.variant is None]
    leave_out(sorted(unordered), "Recalibration", others=bool(rows))
    found = dict.fromkeys((row.rater, row.metric) for row in rows)
    if absent := dict.fromkeys(str(each) for each in inputs if each.key not in found):
        raise InputError(
            f"The recalibration needs the scores of {listing(absent)}. These are by "
            f"{listing(f'{judge} on {metric}' for judge, metric in found) or 'nobody'}. Give the "
            "missing scores too, or name a table's judge in a 'rater' column."
        )
    refuse_mixed_judges(rows, runs)
    digests = digests_in(rows)
    for each in inputs:
        if (digest := digests.get(each.key, each.fingerprint)) != each.fingerprint:
            raise InputError(
                f"The recalibration holds for {each} with the fingerprint "
                f"{each.fingerprint or 'none'}, and these scores have {digest or 'none'}. "
                "Score with the judge and rubric that it was fitted on, or fit it again."
            )
    # Joined to themselves, several tables agree on each trajectory's system and scenario.
    return join_scores(Inputs(scores=rows, labels=rows)).scores


def _ratings(
    fitted: Map, trajectories: Iterable[dict[str, Any]], answers: Answers, rater: str | None
) -> Iterator[Rating]:
    offset = 0.0 if rater is None else fitted.predictor.offsets.get(rater, 0.0)
    own = [answers[each.key] for each in fitted.inputs if each.metric == fitted.metric]
    common = {"metric": fitted.metric, "rater": fitted.name, "method": fitted.predictor.method}
    common |= {"source": "model", "fingerprint": fitted.fingerprint(rater)}
    for fields in trajectories:
        item = fields["system"], fields["trajectory"], None
        if missing := lacks(fitted.inputs, answers, item):
            moot = all(item in given and given[item].status == "not_applicable" for given in own)
            status = "not_applicable" if moot else "failed"
            outcome: dict[str, Any] = {"status": status, "error": listing(missing, 3)}
        else:
            [score] = fitted.predictor.predict(np.array([features(fitted.inputs, answers, item)]))
            outcome = {"score": float(min(max(score + offset, fitted.scale.min), fitted.scale.max))}
        yield Rating.model_validate(fields | common | outcome)


def _ranges(
    fitted: Map, ratings: Iterable[Rating], level: float, rater: str | None
) -> Iterator[Range]:
    radius = fitted.radius_knowing_rater if rater in fitted.predictor.offsets else fitted.radius
    reach = fitted.scale.span if radius is None else radius
    for row in ratings:
        if row.score is not None:
            yield Range(
                **row.model_dump(include={"trajectory", "system", "metric", "rater", "score"}),
                low=max(row.score - reach, fitted.scale.min),
                high=min(row.score + reach, fitted.scale.max),
                level=level,
            )
