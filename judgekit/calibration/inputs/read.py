"""Reading a calibration's runs and tables, and settling each metric's scale."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from judgekit.calibration.inputs.fitted import fitted_marks
from judgekit.calibration.inputs.labels import Labels, gather_labels
from judgekit.calibration.inputs.options import AS_NAMED, Reading, noting_warnings, without_folders
from judgekit.errors import InputError, listing, suggest, warn
from judgekit.files import PathLike
from judgekit.ratings.layout import MetricNames, names_no_metric
from judgekit.ratings.read import RatingsFiles
from judgekit.ratings.row import Rating
from judgekit.ratings.scales import on_scales, refuse_other_scale
from judgekit.ratings.sheet import refuse_wrong_ids
from judgekit.rubric import Categories, Rubric, Scale, load_rubric
from judgekit.runs.folder import Run, is_run, open_run

_ASSUMED_SCALE = Scale(min=1, max=5)
_OTHER_NAMES = (
    ', or give --human-columns "METRIC=COLUMN". If each column of the labels is a rater, give '
    '--human-columns "rater=@columns", with --metric where the scores have several'
)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    scores: list[Rating]
    labels: list[Rating]
    scales: dict[str, Scale]
    """Of each metric that is on both sides."""
    lower_is_better: set[str]
    runs: list[Run]
    fitted_on: frozenset[str] = frozenset()
    """The marks of the labels that the scores were fitted on."""
    categorical: frozenset[str] = frozenset()
    """The metrics that some rubric gives labels."""
    notes: tuple[str, ...] = ()
    """How the tables were read, and the warnings that this gave."""


def read_inputs(
    scores: Sequence[PathLike],
    human: Labels | Sequence[PathLike] | None,
    *,
    rubric: Rubric | None,
    scale: Scale | None,
    reading: Reading = AS_NAMED,
) -> Inputs:
    given = gather_labels(scores, human)
    runs = [open_run(path) for path in scores if is_run(path)]
    if runs and reading.judge_scale:
        problem = "a run was scored on its rubric's scales. --judge-scale is for tables alone."
        raise InputError(problem, file=runs[0].path)
    paths = [path for path in scores if not is_run(path)]
    with noting_warnings() as warned:
        judged = _Side(
            [rating for run in runs for rating in run.ratings()],
            RatingsFiles(paths, role="judge", columns=reading.columns),
        )
        labelled = _Side(
            given.ratings, RatingsFiles(given.tables, role="human", columns=reading.human_columns)
        )
        inputs = _read(judged, labelled, runs, rubric, scale, reading)
    notes = (without_folders(note, [*paths, *given.tables]) for note in (*inputs.notes, *warned))
    return replace(inputs, fitted_on=fitted_marks(scores), notes=tuple(dict.fromkeys(notes)))


@dataclass(frozen=True)
class _Side:
    ready: list[Rating]
    """From runs and filled sheets."""
    files: RatingsFiles


def _read(
    judge: _Side,
    human: _Side,
    runs: list[Run],
    rubric: Rubric | None,
    scale: Scale | None,
    reading: Reading,
) -> Inputs:
    # The scales are settled first, as only the reader can name the line of a value off its scale.
    rubrics = [run.rubric for run in runs] + ([rubric] if rubric else [])
    defined = {metric.name: metric for each in rubrics for metric in each.metrics}
    categorical = frozenset(m.name for r in rubrics for m in r.metrics if m.labels)
    chosen = _chosen(reading.metrics, [*defined, *_metrics(judge.ready)])
    # Only its name tells a column of labels from other text.
    named = [m.name for m in rubric.metrics] if rubric else list(defined) if categorical else None
    columns = chosen or named
    for sheets in product(judge.files.sheets(columns), human.files.sheets(columns)):
        refuse_wrong_ids(*sheets)
    scored, labelled = _metrics_of_both(judge, human, columns, chosen)
    shared = shared_metrics(scored, labelled, rubric, fix=_OTHER_NAMES)
    scales = _stated_scales(shared, runs, rubric, scale)
    scales |= _assumed_scales([metric for metric in shared if metric not in scales])

    columns, only = columns or list(dict.fromkeys(scored + labelled)), bool(chosen)
    labels = human.files.read(scales=scales, metrics=columns, only=only)
    categories = {name: own for name, own in scales.items() if isinstance(own, Categories)}
    recorded = judge.files.read(scales=categories, metrics=columns, only=only)
    refuse_other_scale(recorded, scales, reading.judge_scale)
    targets = scales
    if reading.judge_scale:  # A recalibration also reads the metrics that nobody labelled.
        known = {name: defined[name].scale if name in defined else scale for name in scored}
        targets = {name: own for name, own in known.items() if own} | scales
    _doubt_the_sides(recorded, labels + human.ready, human.files, columns)

    labels = _kept(human.ready, chosen) + labels
    # A table may name a metric and leave all its labels blank.
    filled = [metric for metric in _metrics(labels) if metric in shared]
    return Inputs(
        scores=_kept(judge.ready, chosen) + on_scales(recorded, targets, reading.judge_scale),
        labels=labels,
        scales={metric: scales[metric] for metric in shared_metrics(scored, filled, None)},
        lower_is_better={m.name for r in rubrics for m in r.metrics if not m.higher_is_better},
        runs=runs,
        categorical=categorical,
        notes=tuple(_notes(judge, human, reading)),
    )


def _notes(judge: _Side, human: _Side, reading: Reading) -> Iterator[str]:
    yield from (f"Scores from {note}" for note in judge.files.notes)
    if ends := reading.judge_scale:
        yield (
            f"The judge's scores were moved to people's scale in a straight line: its {ends[0]} "
            f"is their lowest, and its {ends[1]} their highest."
        )
    yield from (f"Labels from {note}" for note in human.files.notes)


def _doubt_the_sides(
    scores: list[Rating], labels: list[Rating], files: RatingsFiles, columns: list[str]
) -> None:
    """Swapped files would pass: agreement is the same both ways."""
    judges, people = (list(dict.fromkeys(row.rater for row in rows)) for rows in (scores, labels))
    if len(judges) > 1 and len(people) == 1 and not any(row.fingerprint for row in scores):
        sheets = files.sheets(columns)
        if sheets and not any("rater" in sheet.layout.fields for sheet in sheets):
            warn(
                f"The judges are {listing(judges)}, and the one person is {people[0]}. If it is "
                "the other way round, swap the files: people's go after --human."
            )


def _metrics(rows: Iterable[Rating]) -> list[str]:
    return list(dict.fromkeys(row.metric for row in rows))


def _kept(rows: list[Rating], chosen: list[str]) -> list[Rating]:
    return [row for row in rows if not chosen or row.metric in chosen]


def _chosen(metrics: Iterable[str], known: list[str]) -> list[str]:
    """As the rubrics spell them."""
    return list(dict.fromkeys(map(MetricNames(None, known).spell, metrics)))


def _metrics_of_both(
    judge: _Side, human: _Side, columns: list[str] | None, chosen: list[str]
) -> tuple[list[str], list[str]]:
    """The scores' metrics and the labels', as the reader will name them once it knows both."""
    scored = list(dict.fromkeys(_metrics(judge.ready) + judge.files.metrics(columns)))
    known, in_tables = MetricNames(None, scored), human.files.metrics(columns)
    labelled = [known.match(name) or name for name in in_tables] + _metrics(human.ready)
    labelled = list(dict.fromkeys(labelled))
    if len(scored) == len(labelled) == 1:
        if names_no_metric(labelled[0]) and not human.ready:
            labelled = scored
        elif names_no_metric(scored[0]) and not judge.ready:
            scored = labelled
    judge.files.check_mapped(columns or labelled)
    human.files.check_mapped(columns or scored)
    for name, (side, found) in product(chosen, (("scores", scored), ("labels", labelled))):
        if name not in found:
            raise InputError(f"--metric: the {side} have no {name!r}. {suggest(name, found)}")
    return (chosen, chosen) if chosen else (scored, labelled)


def shared_metrics(
    scored: list[str], labelled: list[str], rubric: Rubric | None, *, fix: str = ""
) -> list[str]:
    shared = [metric for metric in scored if metric in labelled]
    if not shared:
        raise InputError(
            f"No metric is on both sides. The scores have: {listing(scored) or 'none'}. "
            f"The labels have: {listing(labelled) or 'none'}. Give them the same names{fix}."
        )
    if rubric is None:
        return shared
    defined = {metric.name for metric in rubric.metrics}
    if others := [metric for metric in shared if metric not in defined]:
        problem = f"The rubric {rubric.name!r} does not define {listing(others)}"
        if others == shared:
            raise InputError(f"{problem}. Give their rubric, or --scale MIN:MAX.")
        warn(f"{problem}, so they are not calibrated.")
    return [metric for metric in shared if metric in defined]


def _stated_scales(
    metrics: list[str], runs: list[Run], rubric: Rubric | None, scale: Scale | None
) -> dict[str, Scale]:
    if rubric and scale:
        raise InputError("Give --rubric or --scale, not both: a rubric has its own scales.")
    scales = {name: rubric.metric(name).scale for name in metrics} if rubric else {}
    scales |= dict.fromkeys(metrics, scale) if scale else {}
    for run in runs:
        for metric in run.rubric.metrics:
            if scales.setdefault(metric.name, metric.scale) != metric.scale:
                raise InputError(
                    f"this run scored {metric.name} from {metric.scale}, but the other arguments "
                    f"say {scales[metric.name]}. Calibrate it alone, without --rubric or --scale.",
                    file=run.path,
                )
    return scales


def _assumed_scales(metrics: list[str]) -> dict[str, Scale]:
    built_in = {metric.name: metric.scale for metric in load_rubric().metrics}
    if set(metrics) <= set(built_in):
        return {metric: built_in[metric] for metric in metrics}
    warn(
        f"The scale is taken to be {_ASSUMED_SCALE}, so a judge's score outside it is a failure. "
        "Give --scale MIN:MAX or --rubric to state it."
    )
    return dict.fromkeys(metrics, _ASSUMED_SCALE)
