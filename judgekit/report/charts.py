"""Charts as inline SVG. Positions are percentages, so a chart stretches and its text does not."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10, sqrt

from markupsafe import Markup

from judgekit.report.page import render
from judgekit.stats.estimate import Estimate

Bounds = tuple[float, float]

_PLACES = 48
"""Along each axis of a plot. It bounds the dots, and whole, half and third scores lie on it."""


@dataclass(frozen=True, kw_only=True)
class IntervalRow:
    label: str
    estimate: Estimate
    second: Estimate | None = None
    """Drawn below the first, with a hollow diamond."""
    control: bool = False
    """Whether the row's one estimate is of the second series, and so drawn like `second`."""
    note: str = ""
    margin: Bounds | None = None
    """Where the estimate should lie, in place of the chart's margin. An end may be infinite."""
    outcome: str | None = None
    link: str | None = None


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    def share(self, value: float) -> float:
        """How far along the value lies, in percent. What lies outside is put at the edge."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)

    @property
    def ticks(self) -> list[float]:
        """At most six round values."""
        rough = (self.high - self.low) / 5
        power = 10.0 ** floor(log10(rough))
        step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough)
        first, last = ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9)
        return [round(index * step, 10) for index in range(first, last + 1)]


def interval_chart(
    rows: Sequence[IntervalRow],
    *,
    bounds: Bounds,
    margin: Bounds | None = None,
    reference: float | None = None,
    series: tuple[str, str] | None = None,
) -> Markup:
    """A line per row, with its figures in text beside it.

    `margin` shades where the estimates should lie, `reference` draws a line such as that of no
    effect, and `series` names the first and the second estimate.
    """
    return render(
        "intervals.html",
        rows=rows,
        axis=Axis(*bounds),
        margin=margin,
        reference=reference,
        series=series,
    )


def agreement_plot(
    points: Iterable[tuple[float, float]], *, bounds: Bounds, across: str, up: str, counts: str
) -> Markup:
    """Two ratings on one scale. Points that coincide are one dot, whose area counts them."""
    axis, step = Axis(*bounds), 100 / _PLACES
    places = Counter(
        (round(axis.share(x) / step) * step, round(axis.share(y) / step) * step) for x, y in points
    )
    most = max(places.values(), default=1)
    unit = min(3.5, 14 / sqrt(most))
    dots = [(x, y, max(unit * sqrt(count), 1.5)) for (x, y), count in places.most_common()]
    return render("plot.html", axis=axis, dots=dots, across=across, up=up, counts=counts, most=most)
