"""The probe that lists anchors, labels, questions or agents in another order."""

from collections.abc import Iterable, Iterator
from random import Random
from typing import TypeVar

from judgekit.calibration.probes.edits import Edit, language_of
from judgekit.calibration.probes.registry import probe
from judgekit.metrics.rubric import Metric
from judgekit.metrics.yes_no import YES_NO
from judgekit.trajectory.models import Trajectory, View

_T = TypeVar("_T")

_ENDS = {"en": ("The best.", "The worst."), "zh": ("最好。", "最差。")}
_NO_FIRST = {"en": "The answers are no and yes.", "zh": "答案是 no 或 yes。"}


@probe()
class Order:
    """Anchors or labels reversed or shuffled, the questions, the cast, or else the scale."""

    name = "order"

    def edits(self, trajectory: Trajectory, metric: Metric, rng: Random) -> Iterator[Edit]:
        def asking(kind: str, meanings: Iterable[tuple[int, str]]) -> Edit:
            return Edit(trajectory=trajectory, kind=kind, metric=metric.reordered(dict(meanings)))

        for how, listed in _other_orders(list(metric.meanings.items()), rng):
            yield asking(f"{metric.scale.words.meanings}_{how}", listed)
        if metric.has_units:
            yield Edit(trajectory=trajectory, kind="questions", shuffle=rng.randrange(1, 2**32))
            if YES_NO in map(metric.kind_of, metric.criteria):
                told = f"{metric.instructions}\n{_NO_FIRST[language_of([metric.wording])]}".strip()
                asked = metric.model_copy(update={"instructions": told})
                yield Edit(trajectory=trajectory, kind="answers", metric=asked)
        recast = _recast(trajectory, rng)
        if View(recast).brief != View(trajectory).brief:
            yield Edit(trajectory=recast, kind="agents")
        elif len(metric.meanings) < 2 and metric.scale.ordered:
            yield asking("scale", (_ends(metric) | metric.meanings).items())


def _other_orders(items: list[_T], rng: Random) -> Iterator[tuple[str, list[_T]]]:
    if len(items) > 1:
        yield "reversed", items[::-1]
    if len(items) > 2:
        while (shuffled := rng.sample(items, len(items))) in (items, items[::-1]):
            pass
        yield "shuffled", shuffled


def _ends(metric: Metric) -> dict[int, str]:
    """What a prompt without anchors says of the scale's direction, with the top end first."""
    best, worst = _ENDS[language_of([metric.wording])]
    top, bottom = (best, worst) if metric.higher_is_better else (worst, best)
    return {metric.scale.max: top, metric.scale.min: bottom}


def _recast(trajectory: Trajectory, rng: Random) -> Trajectory:
    """Requirements keep their order, since one may build on the one before."""
    scenario = trajectory.scenario
    if scenario:
        appointments = (
            each.model_copy(update={"who": _reordered(each.who, rng)})
            for each in scenario.appointments
        )
        lists = {
            "roles": dict(_reordered(scenario.roles.items(), rng)),
            "appointments": _reordered(appointments, rng),
            "news": _reordered(scenario.news, rng),
        }
        scenario = scenario.model_copy(update=lists)
    agents = _reordered(trajectory.agents, rng)
    return trajectory.model_copy(update={"scenario": scenario, "agents": agents})


def _reordered(items: Iterable[_T], rng: Random) -> tuple[_T, ...]:
    """In a random order that is not the given one, if there is another."""
    given = tuple(items)
    shuffled = tuple(rng.sample(given, len(given)))
    return given[1:] + given[:1] if shuffled == given else shuffled
