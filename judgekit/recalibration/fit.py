"""`fit_recalibration`: judges' scores and people's labels in, a stored recalibration out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from judgekit.calibration.calibrate import as_paths, as_scale
from judgekit.calibration.fitted import label_marks, without_fitted
from judgekit.calibration.inputs import Inputs, read_inputs
from judgekit.calibration.join import join
from judgekit.calibration.provenance import fingerprints
from judgekit.errors import InputError, listing, suggest
from judgekit.files import PathLike, write_json
from judgekit.files.newer import keep_newer
from judgekit.recalibration.inputs import Input, answers_in, digests_in
from judgekit.recalibration.maps import Fitting
from judgekit.recalibration.outputs import check_out
from judgekit.recalibration.stored import Map, Recalibration
from judgekit.rubric import Rubric, Scale, leave_out, load_rubric

Method = Literal["monotone", "combined"]


def fit_recalibration(
    scores: PathLike | Iterable[PathLike],
    *,
    human: PathLike | Iterable[PathLike] | None = None,
    out: PathLike,
    method: Method = "monotone",
    level: float = 0.9,
    rubric: Rubric | PathLike | None = None,
    scale: Scale | tuple[int, int] | str | None = None,
) -> Recalibration:
    """Learn what people would say from what the judges said, and write that to `out`.

    Args:
        scores: Runs, or ratings tables from anywhere.
        human: Tables of labels for the same trajectories. Without any, the runs' own labels.
        out: The JSON file to write.
        method: `monotone` gives a curve per judge and metric. `combined` gives one regression per
            labelled metric, on every judge and metric.
        level: The share of labels that a trajectory's range is to hold.
        rubric: Gives the tables' metrics and scales. A run has its own.
        scale: One scale for all the tables' metrics, such as `(1, 7)` or `"1:7"`.
    """
    if method not in get_args(Method):
        raise InputError(f"There is no method {method!r}. {suggest(method, get_args(Method))}")
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, as 0.9 does, and is {level}.")
    tables, label_tables = as_paths(scores), None if human is None else as_paths(human)
    check_out(Path(out), suffix=".json", inputs=[*tables, *(label_tables or ())])
    keep_newer(out, Recalibration)
    terms = None if rubric is None else load_rubric(rubric)
    common = None if scale is None else as_scale(scale)
    read = _on_scales(read_inputs(tables, label_tables, rubric=terms, scale=common))
    fingerprints(read.scores, read.runs)  # Refuses two judges under one name.
    joined = without_fitted(join(read.scores, read.labels), read.fitted_on)
    answers, inputs = answers_in(joined.scores), list(_inputs(read, terms, common))

    maps: list[Map] = []
    notes = list(joined.notes)
    for metric, own_scale in read.scales.items():
        labels = [row for row in joined.labels if row.metric == metric]
        fitting = Fitting(
            metric=metric, scale=own_scale, labels=labels, answers=answers, level=level
        )
        maps += fitting.monotone(inputs) if method == "monotone" else fitting.combined(inputs)
        notes += fitting.notes
    if not maps:
        raise InputError(f"Nothing could be fitted. {' '.join(notes)} Label more scored scenarios.")
    recalibration = Recalibration(
        maps=tuple(maps),
        level=level,
        notes=tuple(dict.fromkeys([*notes, *_warnings(maps, level)])),
        fitted_on=tuple(sorted(label_marks(joined.labels) | read.fitted_on)),
    )
    write_json(out, recalibration.to_json())
    return recalibration


def _on_scales(read: Inputs) -> Inputs:
    scales = {name: scale for name, scale in read.scales.items() if name not in read.categorical}
    leave_out(sorted(read.categorical), "Recalibration", others=bool(scales))
    scores, labels = (
        [row for row in rows if row.metric not in read.categorical]
        for rows in (read.scores, read.labels)
    )
    return replace(read, scores=scores, labels=labels, scales=scales)


def _inputs(read: Inputs, rubric: Rubric | None, common: Scale | None) -> Iterator[Input]:
    """Metrics that nobody labelled are inputs too, so their scales are looked up here."""
    rubrics = [run.rubric for run in read.runs] + ([rubric] if rubric else [])
    scales = {metric.name: metric.scale for each in rubrics for metric in each.metrics}
    scales |= read.scales
    for (judge, metric), digest in sorted(digests_in(read.scores).items()):
        scale = scales.get(metric, common)
        yield Input(judge=judge, metric=metric, fingerprint=digest, scale=scale)


def _warnings(maps: list[Map], level: float) -> Iterator[str]:
    def names(found: Iterable[Map]) -> str:
        return listing(f"{each.name} on {each.metric}" for each in found)

    if idle := names(m for m in maps if not m.held_out.gain_over_mean.surely_above(0)):
        yield f"Not clearly better than always answering the mean: {idle}."
    if unbounded := names(m for m in maps if m.radius is None):
        yield f"Too few scenarios for a {100 * level:g}% range, so it is the scale: {unbounded}."
