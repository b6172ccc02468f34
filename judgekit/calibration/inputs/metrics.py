"""Which metrics both sides have, and on what scales."""

from collections.abc import Iterable

from judgekit.errors import InputError, doubt, listing, warn
from judgekit.ratings.preference import Preference
from judgekit.ratings.row import Rating
from judgekit.rubric import Rubric, Scale, load_rubric
from judgekit.runs.folder import Run

_ASSUMED_SCALE = Scale(min=1, max=5)


def metrics_in(rows: Iterable[Rating | Preference]) -> list[str]:
    return list(dict.fromkeys(row.metric for row in rows))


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


def scales_of(
    metrics: list[str], runs: list[Run], rubric: Rubric | None, scale: Scale | None
) -> dict[str, Scale]:
    """As the runs, the rubric or `scale` state them, or else assumed with a warning."""
    stated = _stated_scales(metrics, runs, rubric, scale)
    return stated | _assumed_scales([metric for metric in metrics if metric not in stated])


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
    doubt(
        f"The scale is taken to be {_ASSUMED_SCALE}, so a judge's score outside it is a failure.",
        "Give --scale MIN:MAX or --rubric to state it.",
    )
    return dict.fromkeys(metrics, _ASSUMED_SCALE)
