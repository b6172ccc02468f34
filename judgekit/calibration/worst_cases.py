"""The examples that a check shows, the worst first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.result import Example, Side
from judgekit.ratings.calls import Item, counted_call, split_calls
from judgekit.ratings.rows import Rating
from judgekit.stats.estimate import Floats, denoised

_Case = TypeVar("_Case")


def worst_first(cases: Sequence[_Case], badness: ArrayLike) -> list[_Case]:
    """Those whose badness is above 0. Equal ones keep their order."""
    found = denoised(np.asarray(badness, float))
    return [cases[i] for i in np.argsort(-found, kind="stable") if found[i] > 0]


def disagreements(comparison: Comparison) -> Iterator[Example]:
    """The items on which the judge and the labels differ, the worst first."""
    gaps = comparison.kind.disagreement(comparison.sample("these_scenarios"))
    yield from worst_examples(comparison, dict.fromkeys(comparison.items, "disagreement"), gaps)


def worst_examples(
    comparison: Comparison, kinds: Mapping[Item, str], badness: Floats
) -> Iterator[Example]:
    """The items whose `badness` is above 0, the worst first. `kinds` says what each one shows."""
    kind = comparison.kind
    is_yes_no = bool(kind.rates(comparison.sample("these_scenarios")))
    names: dict[float, str] = {n: name for name, n in kind.options.items() if is_yes_no}

    def side(title: str, numbers: list[float], rows: Sequence[Rating], text: str | None) -> Side:
        score, label = kind.typical(numbers)
        return Side(title=title, score=score, label=label, text=text, reasoning=reasoning_of(rows))

    for item in worst_first(list(kinds), badness):
        calls = split_calls(comparison.judge.rows_of(item))
        labels = [
            row for one in comparison.people for row in one.rows_of(item) if row.status == "ok"
        ]
        given = {one.name: one.scores[item] for one in comparison.people if item in one.scores}
        answers = (
            f"{name}: {kind.answer(n).label or names.get(n, f'{n:g}')}" for name, n in given.items()
        )
        yield Example(
            trajectory=item[1],
            unit=item[2],
            system=item[0],
            kind=kinds[item],
            left=side("judge", [comparison.judge.scores[item]], counted_call(calls), None),
            right=side("labels", comparison.labels[item], labels, ", ".join(answers)),
        )


def reasoning_of(rows: Sequence[Rating]) -> str | None:
    """What one call said, for each agent if it rated several."""
    said = ((row.agent, row.reasoning or row.error) for row in rows)
    return "\n".join(f"{agent}: {text}" if agent else text for agent, text in said if text) or None
