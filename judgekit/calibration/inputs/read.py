"""Reading the scores and labels in a calibration's runs and tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from judgekit.calibration.inputs.fitted import fitted_marks
from judgekit.calibration.inputs.labels import Labels
from judgekit.calibration.inputs.metrics import metrics_in, scales_of, shared_metrics
from judgekit.calibration.inputs.notes import for_certificate, noting_warnings
from judgekit.calibration.inputs.options import AS_NAMED, TableOptions
from judgekit.calibration.inputs.unused import (
    doubt_lone_metrics,
    doubt_unused_lengths,
    doubt_unused_scenarios,
)
from judgekit.errors import InputError, doubt, listing, suggest
from judgekit.files import PathLike
from judgekit.ratings.ids import refuse_wrong_ids
from judgekit.ratings.layout import MetricNames, names_no_metric
from judgekit.ratings.read import RatingsFiles
from judgekit.ratings.row import Rating
from judgekit.ratings.scales import doubt_stated_scale, on_scales, refuse_other_scale, refuse_text
from judgekit.ratings.sheet import Sheet
from judgekit.rubric import Categories, Rubric, Scale
from judgekit.runs.folder import Run, is_run, open_run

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
    doubts: tuple[str, ...] = ()


def read_inputs(
    scores: Sequence[PathLike],
    human: Labels,
    *,
    rubric: Rubric | None,
    scale: Scale | None,
    options: TableOptions = AS_NAMED,
) -> Inputs:
    runs = [open_run(path) for path in scores if is_run(path)]
    if runs and options.judge_scale:
        problem = "a run was scored on its rubric's scales. --judge-scale is for tables alone."
        raise InputError(problem, file=runs[0].path)
    paths = [path for path in scores if not is_run(path)]
    with noting_warnings() as warned:
        judged = _Side(
            [rating for run in runs for rating in run.ratings()],
            RatingsFiles(paths, role="judge", columns=options.columns),
        )
        labelled = _Side(
            human.ratings, RatingsFiles(human.tables, role="human", columns=options.human_columns)
        )
        inputs = _read(judged, labelled, runs, rubric, scale, options)
    files = [*paths, *human.tables]
    notes = for_certificate([*inputs.notes, *warned.notes], files)
    doubts = for_certificate(warned.doubts, files)
    return replace(inputs, fitted_on=fitted_marks(scores), notes=notes, doubts=doubts)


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
    options: TableOptions,
) -> Inputs:
    # The scales are settled first, as only the reader can name the line of a value off its scale.
    rubrics = [run.rubric for run in runs] + ([rubric] if rubric else [])
    defined = {metric.name: metric for each in rubrics for metric in each.metrics}
    categorical = frozenset(m.name for r in rubrics for m in r.metrics if m.labels)
    chosen = _chosen(options.metrics, [*defined, *metrics_in(judge.ready)])
    # Only its name tells a column of labels from other text.
    named = [m.name for m in rubric.metrics] if rubric else list(defined) if categorical else None
    columns = chosen or named
    for sheets in product(judge.files.sheets(columns), human.files.sheets(columns)):
        refuse_wrong_ids(*sheets)
    scored, labelled = _metrics_of_both(judge, human, columns, chosen)
    shared = shared_metrics(scored, labelled, rubric, fix=_OTHER_NAMES)
    scales = scales_of(shared, runs, rubric, scale)

    columns, only = columns or list(dict.fromkeys(scored + labelled)), bool(chosen)
    labels = human.files.read(scales=scales, metrics=columns, only=only)
    categories = {name: own for name, own in scales.items() if isinstance(own, Categories)}
    recorded = judge.files.read(scales=categories, metrics=columns, only=only)
    refuse_text(recorded, scales)
    refuse_other_scale(recorded, scales, options.judge_scale)
    targets = scales
    if options.judge_scale:
        doubt_stated_scale(recorded, scales, options.judge_scale)
        # A recalibration also reads the metrics that nobody labelled.
        known = {name: defined[name].scale if name in defined else scale for name in scored}
        targets = {name: own for name, own in known.items() if own} | scales
    _doubt_the_sides(recorded, labels + human.ready, human.files, columns)
    if tables := human.files.sheets(columns):
        doubt_lone_metrics(scored, labelled, options.human_columns)
    tables = judge.files.sheets(columns) + tables
    _doubt_the_unused(tables, judge.ready + recorded + human.ready + labels, scales)

    labels = _kept(human.ready, chosen) + labels
    # A table may name a metric and leave all its labels blank.
    filled = [metric for metric in metrics_in(labels) if metric in shared]
    return Inputs(
        scores=_kept(judge.ready, chosen) + on_scales(recorded, targets, options.judge_scale),
        labels=labels,
        scales={metric: scales[metric] for metric in shared_metrics(scored, filled, None)},
        lower_is_better={m.name for r in rubrics for m in r.metrics if not m.higher_is_better},
        runs=runs,
        categorical=categorical,
        notes=tuple(_notes(judge, human, options)),
    )


def _notes(judge: _Side, human: _Side, options: TableOptions) -> Iterator[str]:
    yield from (f"Scores from {note}" for note in judge.files.notes)
    if ends := options.judge_scale:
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
            doubt(
                f"The judges are {listing(judges)}, and the one person is {people[0]}.",
                "If it is the other way round, swap the files: people's go after --human.",
            )


def _doubt_the_unused(sheets: list[Sheet], rows: list[Rating], scales: dict[str, Scale]) -> None:
    tops = [own.max for own in scales.values() if not isinstance(own, Categories)]
    if tops and not any(row.length for row in rows):
        doubt_unused_lengths(sheets, scales, max(tops))
    if not any(row.scenario for row in rows):
        doubt_unused_scenarios(sheets)


def _kept(rows: list[Rating], chosen: list[str]) -> list[Rating]:
    return [row for row in rows if not chosen or row.metric in chosen]


def _chosen(metrics: Iterable[str], known: list[str]) -> list[str]:
    """As the rubrics spell them."""
    return list(dict.fromkeys(map(MetricNames(None, known).spell, metrics)))


def _metrics_of_both(
    judge: _Side, human: _Side, columns: list[str] | None, chosen: list[str]
) -> tuple[list[str], list[str]]:
    """The scores' metrics and the labels', as the reader will name them once it knows both."""
    scored = list(dict.fromkeys(metrics_in(judge.ready) + judge.files.metrics(columns)))
    known, in_tables = MetricNames(None, scored), human.files.metrics(columns)
    labelled = [known.match(name) or name for name in in_tables] + metrics_in(human.ready)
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
