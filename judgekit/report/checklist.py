"""The answers about units behind one rating, as a page lists them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from judgekit.metrics.checklist import Criterion
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import COMPUTED, Rating
from judgekit.runs.folder import Run
from judgekit.trajectory.units import Unit

UnitsById = Callable[[str], Mapping[str | None, Unit]]
"""A trajectory's units of a scope."""

_UNITS_IN_A_PAGE = 10_000
"""Of each outcome, shared out among the criteria of all ratings."""
_FEWEST, _MOST = 3, 200


@dataclass(frozen=True)
class Checklist:
    metric: Metric
    rows: Sequence[Rating]
    room: int
    """How many units of each outcome a criterion lists. All of them are counted."""

    def detail(self, units: UnitsById) -> list[dict[str, Any]]:
        """Criteria with misses come first, then those with failures."""
        rows = grouped(self.rows, lambda row: row.criterion)
        asked = [one for one in self.metric.criteria if one.name in rows]
        shown = [self._criterion(one, rows[one.name], units(str(one.scope))) for one in asked]
        return sorted(shown, key=lambda one: [o not in one["counts"] for o in ("missed", "failed")])

    def _criterion(
        self, criterion: Criterion, rows: list[Rating], units: Mapping[str | None, Unit]
    ) -> dict[str, Any]:
        words = {number: word for word, number in self.metric.kind_of(criterion).options.items()}
        sign = 1 if criterion.expect == self.metric.higher_is_better else -1
        outcomes = grouped(sorted(rows, key=lambda row: sign * (row.score or 0)), _outcome)
        scores = [row.score for row in outcomes.get("answered", ()) if row.score is not None]

        def line(row: Rating) -> dict[str, Any]:
            unit = units.get(row.unit) or Unit(title=row.unit or "")
            answer = row.label if row.score is None else _answer(row.score, words)
            return {
                "title": unit.title.removeprefix(f"[{unit.id}] "),
                "events": unit.events,
                "answer": answer,
                "reason": row.error or row.reasoning,
                "evidence": [(one.event, one.quote, one.verified) for one in row.evidence],
            }

        return {
            "name": criterion.name,
            "question": criterion.wording,
            "computed": rows[0].method == COMPUTED,
            "unasked": len(units) - len(rows),
            "mean": score_text(fmean(scores)) if scores else None,
            "counts": {outcome: len(own) for outcome, own in outcomes.items()},
            "units": {name: list(map(line, own[: self.room])) for name, own in outcomes.items()},
        }


def checklists(run: Run) -> dict[tuple[object, ...], Checklist]:
    """By the `rating_key` of the rating that each is behind."""
    metrics = {metric.name: metric for metric in run.rubric.metrics if metric.has_units}
    if run.pairwise or not metrics:
        return {}
    found = grouped((row for row in run.units(partial=True) if row.metric in metrics), rating_key)
    lists = sum(len(metrics[rows[0].metric].criteria) for rows in found.values())
    room = min(max(_UNITS_IN_A_PAGE // max(lists, 1), _FEWEST), _MOST)
    return {key: Checklist(metrics[rows[0].metric], rows, room) for key, rows in found.items()}


def rating_key(row: Rating) -> tuple[object, ...]:
    return row.system, row.trajectory, row.metric, row.rater, row.variant, row.repeat


def score_text(score: float | None) -> str:
    return "failed" if score is None else f"{round(score, 2):g}"


def _answer(score: float, words: Mapping[int, str]) -> str:
    return words.get(int(score), score_text(score)) if score.is_integer() else score_text(score)


def _outcome(row: Rating) -> str:
    if row.status != "ok":
        return row.status
    return {True: "missed", False: "passed", None: "answered"}[row.missed]
