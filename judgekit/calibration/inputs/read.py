"""`read_inputs`: from the runs and tables that a user names to rows that can be compared."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from shlex import quote
from typing import Any

from judgekit.calibration.inputs.choices import are_choices, read_choices
from judgekit.calibration.inputs.join import fitted_marks, join_scores, without_fitted
from judgekit.calibration.inputs.labels import Labels, gather_labels
from judgekit.calibration.inputs.levels import (
    at_label_level,
    criteria_in,
    refuse_mixed_levels,
    yes_no_metrics,
)
from judgekit.calibration.inputs.raters import check_raters
from judgekit.calibration.inputs.sides import (
    AS_NAMED,
    Inputs,
    OpenedInputs,
    TableOptions,
    asking_at_once,
    metrics_in,
    read_sides,
    shared_metrics,
)
from judgekit.calibration.result import title_of
from judgekit.errors import InputError, listing, suggest, warn
from judgekit.files.reading import PathLike, collector_paused
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.ordinal import Scale
from judgekit.metrics.rubric import Metric, Rubric, load_rubric
from judgekit.metrics.yes_no import YES_NO
from judgekit.ratings.columns import COLUMNS
from judgekit.ratings.known import Criteria, KnownMetrics, near_names
from judgekit.ratings.layout import RATINGS, Answer, Layout, holds_yes_no, names_no_metric
from judgekit.ratings.mistakes import refuse_named_scales, refuse_unused_lengths, refuse_wrong_ids
from judgekit.ratings.read import TableRows
from judgekit.ratings.rows import Rating, source_of
from judgekit.ratings.scales import (
    Ends,
    on_scales,
    refuse_other_scale,
    refuse_partial_answers,
    refuse_text,
    refuse_unshown_scale,
    warn_of_stated_scale,
)
from judgekit.runs.folder import Run
from judgekit.runs.task import RunKind

_USUAL_SCALE = Scale(min=1, max=5)
_OF_PEOPLE = re.compile(r"human|people|person|label|gold|truth|expert|annot|manual|crowd|mine")
_HIGHEST_SCORE = 10
"""A table may give each candidate's score beside the choice."""


@collector_paused()
def read_inputs(
    scores: Sequence[PathLike],
    human: Sequence[PathLike] | None,
    options: TableOptions = AS_NAMED,
    *,
    needs_length: bool = False,
) -> Inputs[Any]:
    """The judges' ratings or choices, joined to labels that are people's own and fresh.

    Args:
        scores: Runs and tables. Without any, the labels are read alone.
        human: Tables and filled sheets. Without any, the runs' own labels.
        options: What the user says of the tables.
        needs_length: Whether lengths are checked, so that a column that may hold them must be
            settled: left unread, it would switch that check off.
    """
    given = gather_labels(scores, human)
    inputs = asking_at_once(partial(_joined, scores, given, needs_length=needs_length), options)
    judged, labels = ([row.as_rating() for row in rows] for rows in (inputs.scores, inputs.labels))
    overruled = check_raters(judged, labels, inputs.people)
    return replace(
        without_fitted(inputs, fitted_marks(scores)),
        table_notes=(*inputs.table_notes, *overruled),
        doubts=(*inputs.doubts, *overruled),
        layouts=(),  # They hold every cell.
    )


def _joined(
    scores: Sequence[PathLike], human: Labels, options: TableOptions, *, needs_length: bool
) -> Inputs[Any]:
    inputs: Inputs[Any] = (
        read_choices(scores, human, options)
        if are_choices(scores, human)
        else join_scores(read_sides(RATINGS, partial(_read, units=True), scores, human, options))
    )
    kinds = [kind for kind in inputs.kinds.values() if "length" not in kind.inapplicable]
    if needs_length and kinds and scores:
        top = max(kind.max if kind.ordered else _HIGHEST_SCORE for kind in kinds)
        rows = inputs.scores + inputs.labels + inputs.unmatched
        refuse_unused_lengths(inputs.layouts, rows, inputs.kinds, top)
    return inputs


def read_scores(
    scores: Sequence[PathLike], human: Labels, options: TableOptions, *, units: bool = False
) -> Inputs[Rating]:
    """The ratings of both sides, on people's scales, and not yet joined.

    With `units`, a metric whose labels are about units gets the judges' answers about them.
    """
    read = partial(read_sides, RATINGS, partial(_read, units=units), scores, human)
    return asking_at_once(read, options)


def _read(sides: OpenedInputs[Rating], *, units: bool) -> Inputs[Rating]:
    runs, options, ends = sides.runs, sides.options, sides.options.judge_scale
    for run in runs:
        run.require_kind(RunKind)
        if ends:
            problem = "a run was scored on its rubric's scales. --judge-scale is for tables alone."
            raise InputError(problem, file=run.path)

    # The kinds are settled first, as only the reader can name the line of a value off its scale.
    stated = list(options.rubric.metrics) if options.rubric else []
    ruling = runs if runs or sides.score_files else sides.labelled_runs
    defined = {m.name: m for m in [m for run in ruling for m in run.rubric.metrics] + stated}
    known = {name: metric.scale for name, metric in defined.items()}
    spell = KnownMetrics([*known, *metrics_in(sides.scores)]).spell
    chosen = list(dict.fromkeys(map(spell, options.metrics)))
    # Only its name tells a column of words from other text.
    worded = any(kind.names for kind in known.values())
    expected = chosen or [metric.name for metric in stated] or (list(known) if worded else None)
    criteria = criteria_in(defined, (), chosen)
    both = sides.score_files, sides.label_files
    judges = sides.score_files.answers(expected, criteria)
    sides.label_files.likely = metrics_in([*sides.scores, *judges])
    layouts = [files.layouts(expected, criteria) for files in both]
    for pair in product(*layouts):
        refuse_wrong_ids(*pair)
    criteria = criteria_in(defined, (files.answers(expected, criteria) for files in both), chosen)
    scored, labelled = _metrics_of_both(sides, layouts, expected, criteria, chosen)
    shared = _defined(shared_metrics(scored, labelled), options.rubric)
    if computed := [name for name in scored if name in defined and defined[name].is_computed]:
        exempt = f"Code computes {listing(computed)}, so no judge needs a certificate for it."
        if not (shared := [name for name in shared if name not in computed]):
            raise InputError(f"{exempt} Label a metric that a judge answers.")
    expected, only = expected or list(dict.fromkeys(scored + labelled)), bool(chosen)
    judged, answers = (files.answers(expected, criteria) for files in both)
    answers += (Answer.of(vars(row)) for row in sides.labels)
    answers = [one for one in answers if one.metric in shared]
    if units:
        refuse_mixed_levels(answers)
    kinds = _stated_kinds(shared, ruling, options, set(yes_no_metrics(defined, judged, answers)))
    assumed = [name for name in shared if name not in kinds]
    kinds |= dict.fromkeys(assumed, _USUAL_SCALE)

    names = partial(KnownMetrics, expected, kinds, only=only, criteria=criteria)
    labels = sides.label_files.read(names())
    recorded = sides.score_files.read(names(any_number=True))
    scores, given = (
        [row for row in rows if row.metric not in computed and (not only or row.metric in chosen)]
        for rows in (sides.scores + recorded.rows, sides.labels + labels.rows)
    )
    notes = (*_notes(recorded, labels, assumed, ends), *([exempt] if computed else []))
    read = Inputs(scores=scores, labels=given, table_notes=notes, doubts=tuple(labels.doubts))
    if units:
        read = at_label_level(read, runs, defined)
    # Beside a run, or with a fingerprint, scores are known to be on the rubric's scale.
    free = not runs and not any(row.fingerprint for row in recorded.rows)
    refuse_text(read.scores, kinds)
    refuse_named_scales([*labels.layouts, *([] if ends else recorded.layouts)], kinds)
    refuse_unshown_scale([] if ends else read.scores, read.labels, assumed, _USUAL_SCALE)
    refuse_other_scale(read.scores, labels.rows if free else [], kinds, ends)
    if ends:
        warn_of_stated_scale(read.scores, kinds, ends)
    if free and labels.layouts and not any("rater" in one.fields for one in labels.layouts):
        _refuse_swapped(read.scores, read.labels, options.people)

    # A recalibration also reads the metrics that nobody labelled.
    known = (dict.fromkeys(scored, options.scale) if options.scale else {}) | known | kinds
    scores = on_scales(read.scores, known if ends else kinds, ends)
    if units:  # Only a score that combines several answers may lie between two.
        shares = {n for n, m in defined.items() if m.criteria[1:] or m.scopes != ["trajectory"]}
        single = kinds.keys() - (shares - read.by_unit)
        refuse_partial_answers(scores + read.labels, {name: kinds[name] for name in single})
    # A table may name a metric and leave all its labels blank.
    named = [metric for metric in metrics_in(read.labels) if metric in shared]
    return replace(
        read,
        scores=scores,
        kinds={metric: kinds[metric] for metric in shared_metrics(scored, named)},
        known_kinds=known,
        lower_is_better=frozenset(_lower_is_better(defined.values(), read.by_unit)),
        layouts=recorded.layouts + labels.layouts,
    )


def _lower_is_better(metrics: Iterable[Metric], by_unit: Collection[str]) -> Iterator[str]:
    """A criterion has its own direction."""
    for metric in metrics:
        if metric.name not in by_unit:
            yield from () if metric.higher_is_better else [metric.name]
            continue
        for one in metric.criteria:
            if not metric.asking(one, "").higher_is_better:
                yield title_of(metric.name, one.name if metric.checklist else None)


def _metrics_of_both(
    sides: OpenedInputs[Rating],
    layouts: list[list[Layout]],
    expected: list[str] | None,
    criteria: Criteria,
    chosen: list[str],
) -> tuple[list[str], list[str]]:
    """The scores' metrics and the labels', as the reader will name them once it knows both."""
    ours, theirs = sides.score_files, sides.label_files
    scored = metrics_in([*sides.scores, *ours.answers(expected, criteria)])
    known, in_tables = KnownMetrics(scored), metrics_in(theirs.answers(expected, criteria))
    labelled = [known.match(name) or name for name in in_tables] + metrics_in(sides.labels)
    labelled = list(dict.fromkeys(labelled))
    if not expected:
        may_be = sides.options.scale in (None, YES_NO)
        scored, labelled = (
            _without_flags(scored, layouts[0], (labelled or scored) if may_be else ()),
            _without_flags(labelled, layouts[1], (scored or labelled) if may_be else ()),
        )
    if not sides.runs and not ours:
        scored = labelled
    if len(scored) == len(labelled) == 1:
        if names_no_metric(labelled[0]) and not sides.labels:
            labelled = scored
        elif names_no_metric(scored[0]) and not sides.scores:
            scored = labelled
    ours.check_mapped([*(expected or labelled), *(name for _, name in criteria)])
    theirs.check_mapped([*(expected or scored), *(name for _, name in criteria)])
    for name, (side, found) in product(chosen, (("scores", scored), ("labels", labelled))):
        if name not in found:
            raise InputError(f"--metric: the {side} have no {name!r}. {suggest(name, found)}")
    if layouts[1] and not chosen:
        _refuse_other_names(scored, labelled, layouts[1][0])
    return (chosen, chosen) if chosen else (scored, labelled)


def _without_flags(names: list[str], layouts: list[Layout], wanted: Collection[str]) -> list[str]:
    """Beside other metrics, a column of True and False is a form's flag unless it is `wanted`."""
    columns = ((one.table, *answer) for one in layouts for answer in one.answers.items())
    flags = {name for table, column, name in columns if name and holds_yes_no(table, column)}
    return [name for name in names if name in wanted or name not in flags] or names


def _defined(shared: list[str], rubric: Rubric | None) -> list[str]:
    """Those that the rubric defines, if there is one."""
    if rubric is None:
        return shared
    defined = {metric.name for metric in rubric.metrics}
    if others := [metric for metric in shared if metric not in defined]:
        problem = f"The rubric {rubric.name!r} does not define {listing(others)}"
        if others == shared:
            raise InputError(f"{problem}. Give their rubric, or --scale MIN:MAX.")
        warn(f"{problem}, so they are not calibrated.")
    return [metric for metric in shared if metric in defined]


def _stated_kinds(
    metrics: list[str], runs: Sequence[Run], options: TableOptions, yes_no: Collection[str]
) -> dict[str, MetricKind]:
    """As the runs, the rubric or the scale state them, or else the labels or the default rubric."""
    rubric, scale = options.rubric, options.scale
    if rubric and scale:
        raise InputError("Give --rubric or --scale, not both: a rubric has its own scales.")

    def kind_of(metric: Metric) -> MetricKind:
        return YES_NO if metric.name in yes_no else metric.scale

    kinds = {name: kind_of(rubric.metric(name)) for name in metrics} if rubric else {}
    kinds |= dict.fromkeys(metrics, scale) if scale else {}
    for run in runs:
        for metric in run.rubric.metrics:
            if kinds.setdefault(metric.name, kind_of(metric)) != kind_of(metric):
                raise InputError(
                    f"this run scored {metric.name} from {kind_of(metric)}, but the other "
                    f"arguments say {kinds[metric.name]}. Calibrate it alone, without --rubric or "
                    "--scale.",
                    file=run.path,
                )
    built_in = {metric.name: metric.scale for metric in load_rubric().metrics}
    usual = built_in | dict.fromkeys(yes_no, YES_NO)
    return {name: usual[name] for name in metrics if name in usual} | kinds


def _refuse_other_names(scored: list[str], labelled: list[str], layout: Layout) -> None:
    """Those left over on each side may be one metric under two names, or the labels' raters."""
    columns, has_raters = layout.columns, "rater" in layout.fields or layout.raters
    ours, theirs = (
        [x for x in scored if x not in labelled],
        [x for x in labelled if x not in scored],
    )
    guess = near_names(ours, theirs)
    problem, other = "Some metrics may have two names", "choose the metrics with --metric"
    if ours == scored:
        problem = "No metric is on both sides"
        by_rater = columns.advice("rater", COLUMNS, otherwise="give each a row")
        other = f"and the labels' columns name their raters, {by_rater}"
        if len(theirs) == len(ours) and (has_raters or len(ours) == 1):
            unpaired = [name for name in theirs if name not in guess.values()]
            guess |= zip([name for name in ours if name not in guess], unpaired, strict=False)
    elif not guess:
        return
    are_raters = ours == scored and not has_raters and len(theirs) >= 2 * len(ours)
    pairs = guess if guess and not are_raters else {"METRIC": "COLUMN"}
    error = InputError(
        f"{problem}. Only the scores have: {listing(ours)}. Only the labels have: "
        f"{listing(theirs)}. If they mean the same, {columns.advice_on(pairs)}. If not, {other}."
    )
    raise columns.guessing({"rater": COLUMNS} if are_raters else guess, error)


def _refuse_swapped(scores: list[Rating], labels: list[Rating], stated: Sequence[str]) -> None:
    """Swapped files would pass: agreement is the same both ways."""
    judges, people = (list(dict.fromkeys(row.rater for row in rows)) for rows in (scores, labels))
    if len(judges) < 2 or len(people) != 1 or people[0] in stated:
        return
    named = _OF_PEOPLE.search(people[0].casefold())
    if not named and all(source_of(judge, None) == "human" for judge in judges):
        raise InputError(
            f"The judges are {listing(judges)}, and the one person is {people[0]}. If it is the "
            "other way round, swap the files: people's go after --human. If not, say so with "
            f"--person {quote(people[0])}."
        )


def _notes(
    scores: TableRows[Rating], labels: TableRows[Rating], assumed: list[str], ends: Ends | None
) -> Iterator[str]:
    if assumed:
        yield f"The scale of {listing(assumed)} is {_USUAL_SCALE}, as the tables reach both ends."
    yield from (f"Scores from {layout.note(rows)}" for layout, rows in scores.sources)
    if ends:
        yield (
            f"The judge's scores were moved to people's scale in a straight line: its {ends[0]} "
            f"is their lowest, and its {ends[1]} their highest."
        )
    yield from (f"Labels from {layout.note(rows)}" for layout, rows in labels.sources)
