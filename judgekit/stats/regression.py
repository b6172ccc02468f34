"""Regressions: a judge's curve to people's scores, what it adds for a trait, and style."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.agreement import Sample, moments, products
from judgekit.stats.estimate import (
    Estimate,
    Floats,
    Indices,
    ItemRatings,
    Mask,
    denoised,
    is_constant,
    numbered,
)
from judgekit.stats.jackknife import Jackknifed, Units
from judgekit.stats.means import error_floor

_UNDEFINED = "the trajectories do not differ in this"

_NEGLIGIBLE = 1e-9
_CONFOUNDED = "the scenarios that the systems share cannot tell system from style"


def rising_curve(
    judge: Floats, people: Floats, weights: Floats | None = None
) -> tuple[tuple[float, float], ...]:
    """Centred isotonic regression: a knot amid each step, as steps would tie many scores."""
    from scipy.optimize import isotonic_regression

    scores, position = np.unique(judge, return_inverse=True)
    counts = np.bincount(position, weights)
    totals = np.bincount(position, people if weights is None else people * weights)
    steps = isotonic_regression(totals / counts, weights=counts)
    starts = steps.blocks[:-1]
    centres = np.add.reduceat(scores * counts, starts) / steps.weights
    # Rounding must not move a centre out of its step, and onto the next one's.
    centres = np.clip(centres, scores[starts], scores[steps.blocks[1:] - 1])
    return tuple(zip(centres.tolist(), steps.x[starts].tolist(), strict=True))


def excess_slope(sample: Sample, trait: Floats, *, standardised: bool) -> Jackknifed:
    """The slope on the trait of the judge's score less people's mean."""

    def statistic(*sums: Floats) -> Floats:
        _, spread, covariance, _ = moments(*sums)
        return _per_unit(covariance / spread, spread, standardised)

    columns = products(sample.differences, trait)
    return sample.units.jackknife(columns, statistic, undefined=_UNDEFINED)


def partial_slope(sample: Sample, trait: Floats, *, standardised: bool) -> Jackknifed:
    """The slope on the trait of the judge's score, among items that people find equally good."""
    judge, labels = sample.judge, sample.people.means
    pairs = [products(judge, trait), products(judge, labels), products(labels, trait)]
    size = len(pairs[0])

    def statistic(squares: Floats, degrees: Floats, shares: Floats, *sums: Floats) -> Floats:
        _, spread, judge_trait, _ = moments(*sums[:size])
        _, people, judge_people, _ = moments(*sums[size:-size])
        people_trait = moments(*sums[-size:])[2]
        response = _response(
            covariance=judge_people - judge_trait * people_trait / spread,
            spread=denoised(people - people_trait**2 / spread),
            noise=np.where(degrees > 0, squares / degrees * shares / sums[0], 0.0),
        )
        return _per_unit((judge_trait - response * people_trait) / spread, spread, standardised)

    columns = _noise_columns(sample.people) + [column for pair in pairs for column in pair]
    return sample.units.jackknife(columns, statistic, undefined=_UNDEFINED)


def style_controlled(
    scores: ArrayLike,
    systems: Iterable[str],
    scenarios: Iterable[Hashable],
    features: Mapping[str, ArrayLike],
    *,
    bounds: tuple[float, float],
) -> dict[str, Estimate]:
    """Each system's mean at the average style. Each argument and feature has a value per episode.

    A system whose style lies apart from the others' gets a reason, and is left out of the fit.
    """
    named = list(systems)
    names, system = list(dict.fromkeys(named)), numbered(named)
    columns = {name: np.asarray(values, float) for name, values in features.items()}
    reasons = _set_apart(system, columns)
    kept = ~np.isin(system, list(reasons))
    varying = [column[kept] for column in columns.values() if not is_constant(column[kept])]
    fitted = [code for code in range(len(names)) if code not in reasons]
    if len(fitted) < 2:
        reasons |= dict.fromkeys(fitted, "there is no other system to compare its style with")
    elif not varying:
        reasons |= dict.fromkeys(fitted, "every style feature is constant")
    found = {code: Estimate.undefined(reason) for code, reason in reasons.items()}
    if len(found) < len(names):
        units, own = Units.of(numbered(scenarios)[kept].tolist()), numbered(system[kept].tolist())
        means = _controlled(np.asarray(scores, float)[kept], own, units, varying)
        for column, code in enumerate(fitted):
            mean = Jackknifed(values=means[:, column], units=units, undefined=_CONFOUNDED)
            played = units.of_item[own == column]
            found[code] = mean.estimate(
                floor=error_floor(mean.values[0], len(played), bounds),
                degrees_of_freedom=len(np.unique(played)) - 1,
            ).clipped(*bounds)
    return {name: found[code] for code, name in enumerate(names)}


def _noise_columns(people: ItemRatings) -> list[Floats]:
    """Squares within items, their degrees of freedom, and the share that reaches each mean."""
    squares = people.sums((people.scores - people.means[people.items]) ** 2)
    return [squares, people.counts - 1, 1 / people.counts]


def _response(*, covariance: Floats, spread: Floats, noise: Floats) -> Floats:
    """The judge's points per point of true quality, from moments with the trait taken out.

    Noise in the labels flattens the plain slope. Undoing that is unstable where they are mostly
    noise, so it may at most quadruple the slope, and not lift it past a person's 1.
    """
    plain = covariance / spread
    corrected = covariance / np.maximum(spread - noise, spread / 4)
    return np.where(spread > 0, np.minimum(corrected, np.maximum(plain, 1)), 0.0)


def _per_unit(slope: Floats, spread: Floats, standardised: bool) -> Floats:
    return np.where(spread > 0, slope * np.sqrt(spread) if standardised else slope, np.nan)


def _set_apart(system: Indices, features: Mapping[str, Floats]) -> dict[int, str]:
    """The systems that no overlap of ranges links to the largest group, with the reason."""
    reasons: dict[int, str] = {}
    while True:
        before = len(reasons)
        for name, values in features.items():
            kept = ~np.isin(system, list(reasons))
            for code in _outside_largest_group(system[kept], values[kept]):
                reasons[code] = f"its {name} does not overlap the other systems'"
        if len(reasons) == before:
            return reasons


def _outside_largest_group(system: Indices, values: Floats) -> list[int]:
    if is_constant(values):
        return []
    own = {code: values[system == code] for code in np.unique(system).tolist()}
    groups: list[list[int]] = []
    reach = -np.inf
    for code in sorted(own, key=lambda code: own[code].min()):
        if own[code].min() > reach:
            groups.append([])
        groups[-1].append(code)
        reach = max(reach, own[code].max())
    groups.sort(key=len)
    if len(groups) == 1 or len(groups[-1]) > len(groups[-2]):
        groups.pop()
    return [code for group in groups for code in group]


def _controlled(scores: Floats, system: Indices, units: Units, features: list[Floats]) -> Floats:
    """A column per system; a row for the whole sample, then one without each scenario."""
    size = int(system.max()) + 1
    cell = numbered((units.of_item * size + system).tolist())
    weights = 1 / np.bincount(cell)[cell]
    standard = [(feature - feature.mean()) / feature.std() for feature in features]
    table = np.column_stack([np.eye(size)[system], *standard, scores])
    order = np.argsort(units.of_item, kind="stable")
    scenarios = np.split(order, np.cumsum(np.bincount(units.of_item))[:-1])
    products, sums = _moments(table, weights, scenarios)
    whole = products, sums
    own = (_moments(table, weights, [rows]) for rows in scenarios)
    return np.array(
        [_predicted(*whole, size), *(_predicted(products - p, sums - s, size) for p, s in own)]
    )


def _moments(table: Floats, weights: Floats, scenarios: list[Indices]) -> tuple[Floats, Floats]:
    """Cross-products about each scenario's mean, which absorbs its effect, and plain sums."""
    products, sums = np.zeros((table.shape[1], table.shape[1])), np.zeros(table.shape[1])
    for rows in scenarios:
        own, weight = table[rows], weights[rows]
        deviations = own - weight @ own / weight.sum()
        products += deviations.T @ (deviations * weight[:, None])
        sums += weight @ own
    return products, sums


def _predicted(products: Floats, sums: Floats, size: int) -> Floats:
    """The mean fitted score were every episode each system's, or NaN where the data cannot say."""
    total, gram = sums[:size].sum(), products[:-1, :-1]
    if total < _NEGLIGIBLE:
        return np.full(size, np.nan)
    contrasts = np.eye(size, len(gram))
    contrasts[:, :size] -= sums[:size] / total
    solved = contrasts @ np.linalg.pinv(gram, _NEGLIGIBLE, hermitian=True)
    identified: Mask = np.abs(solved @ gram - contrasts).max(axis=1) < np.sqrt(_NEGLIGIBLE)
    return np.where(identified, sums[-1] / total + solved @ products[:-1, -1], np.nan)
