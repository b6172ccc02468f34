"""Fits a linear head to blocks of features, and turns its scores into probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.special import logsumexp
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.extmath import randomized_svd

from judgekit.judges.fitted.heads import JUDGED, Link, Space, codes
from judgekit.metrics.kind import MetricKind
from judgekit.stats.estimate import Floats

_SHARES = {
    "own text": 1.0,
    "own pairs": 0.3,
    "own words": 0.6,
    "other mean": 0.1,
    "other peak": 0.02,
    "other words": 0.05,
    "likeness": 0.01,
    "facts mean": 0.2,
    "facts peak": 0.1,
    "facts words": 0.2,
    "counts": 0.2,
}
"""How much each block counts before any label is seen."""
_LEADS = ("", "other", "likeness", "facts", "counts")
"""Beside the usual mix, each of these is tried as the part that matters most."""
_PENALTIES = (0.35, 0.08, 1.5)
_AXES = 64
_CLEARLY = 0.98
"""Another choice must bring the error down to this share of the first one's."""
MOST_ROWS = 6000
"""A kernel grows with the square of its rows, so more are fitted in parts, which are averaged."""


class Regression(NamedTuple):
    weights: dict[str, Floats]
    bias: Floats
    scores: Floats
    """For each row, by what was fitted without its fold."""


def space_of(blocks: Mapping[str, Any]) -> Space:
    values = np.hstack([blocks[name] for name in JUDGED])
    plain = Space(values.mean(0), _evening(values), np.empty(0))
    axes = randomized_svd(plain.direction(blocks), min(_AXES, *values.shape), random_state=0)[2]
    return plain._replace(axes=axes.T)


def _evening(values: Floats) -> Floats:
    """Gives all columns one spread. What varies only by rounding must not be blown up."""
    return np.where(np.ptp(values, axis=0) > 1e-2, 1 / np.maximum(values.std(0), 1e-9), 0)


def regress(
    blocks: Mapping[str, Any], targets: Sequence[Floats], weights: Floats, folds: Any
) -> list[Regression]:
    """Ridge regression for each of several targets, with the mix and penalty that the folds favour.

    There are far more features than rows, so it is solved on the kernel, which all targets share.
    """
    count = -(-len(folds) // MOST_ROWS)
    parts = []
    for rows in (slice(start, None, count) for start in range(count)):
        own = {name: one[rows] for name, one in blocks.items()}
        parts.append(_regress(own, [one[rows] for one in targets], weights[rows], folds[rows]))
    return [_averaged(own) for own in zip(*parts, strict=True)]


def _averaged(parts: Sequence[Regression]) -> Regression:
    scores = np.concatenate([part.scores for part in parts])
    weights: dict[str, Floats] = {}
    for start, part in enumerate(parts):
        scores[start :: len(parts)] = part.scores
        for name, one in part.weights.items():
            weights[name] = weights.get(name, 0) + one / len(parts)
    return Regression(weights, np.mean([part.bias for part in parts], 0), scores)


class _Block:
    """Features on one footing: dense ones standardised, and words weighted by their rarity."""

    def __init__(self, values: Any, *, is_placed: bool) -> None:
        if sparse.issparse(values):
            holding = np.bincount(values.indices, minlength=values.shape[1])
            self.centre = np.zeros(values.shape[1], np.float32)
            self.scale: Any = 1 + np.log((1 + values.shape[0]) / (1 + holding), dtype=np.float32)
            self.values = (values * self.scale).tocsr()
            self.kernel = (self.values @ self.values.T).toarray()
        else:
            self.centre = values.mean(0)
            self.scale = np.ones_like(self.centre) if is_placed else _evening(values)
            self.values = (values - self.centre) * self.scale
            self.kernel = self.values @ self.values.T
        self.size = float(self.kernel.diagonal().mean())

    def weights(self, dual: Floats) -> Any:
        """Those of the features as they were given, from a coefficient for each row."""
        return self.scale[:, None] * (self.values.T @ dual.astype(np.float32))


def _regress(
    given: Mapping[str, Any], targets: Sequence[Floats], weights: Floats, folds: Any
) -> list[Regression]:
    every = {name: _Block(one, is_placed=name.startswith("own")) for name, one in given.items()}
    blocks = {name: block for name, block in every.items() if block.size}
    weights, stacked = weights / weights.mean(), np.hstack(targets)
    ends = np.cumsum([one.shape[1] for one in targets])
    columns = np.split(np.arange(ends[-1]), ends[:-1])

    def solve(kernel: Any, penalty: float, rows: Any) -> tuple[Floats, Floats]:
        mean = np.average(stacked[rows], axis=0, weights=weights[rows])
        ridge = KernelRidge(alpha=penalty, kernel="precomputed")
        centred = np.float32(stacked[rows] - mean)
        ridge.fit(kernel[np.ix_(rows, rows)], centred, np.float32(weights[rows]))
        return ridge.dual_coef_, mean

    least, best = np.full(len(targets), np.inf), {}
    for mix in _mixes(blocks):
        empty = np.zeros((len(folds), len(folds)), np.float32)
        kernel = sum((blocks[name].kernel * share for name, share in mix.items()), empty)
        for penalty in _PENALTIES:
            scores = np.zeros_like(stacked)
            for held in (folds == fold for fold in np.unique(folds)):
                if not held.all():
                    dual, mean = solve(kernel, penalty, ~held)
                    scores[held] = kernel[np.ix_(held, ~held)] @ dual + mean
            by_column = weights @ (scores - stacked) ** 2
            errors = np.array([by_column[own].sum() for own in columns])
            if better := np.flatnonzero(errors < _CLEARLY * least).tolist():
                dual, mean = solve(kernel, penalty, np.ones(len(folds), bool))
            for at in better:
                own = columns[at]
                head = {name: mix[name] * blocks[name].weights(dual[:, own]) for name in mix}
                bias = mean[own] - sum(blocks[name].centre @ one for name, one in head.items())
                least[at], best[at] = errors[at], Regression(head, bias, scores[:, own])
    return [best[at] for at in range(len(targets))]


def _mixes(blocks: Mapping[str, _Block]) -> list[dict[str, float]]:
    """The factor of each block's kernel, such that their sum has a mean of 1 on its diagonal."""
    mixes = []
    for lead in (one for one in _LEADS if not one or any(name.startswith(one) for name in blocks)):
        led = sum(_SHARES[name] for name in blocks if name.startswith(lead))
        shares = {
            name: _SHARES[name] * (8 / led if lead and name.startswith(lead) else 1)
            for name in blocks
        }
        total = sum(shares.values())
        mixes.append({name: one / total / blocks[name].size for name, one in shares.items()})
    return mixes


def link(scores: Floats, shares: Floats, weights: Floats, kind: MetricKind) -> Link:
    """From out-of-fold scores, and for each row the share of its labels that gave each answer.

    A logit with one slope: Platt's scaling for two answers, a temperature for categories, and
    adjacent categories on a scale. Scores that tell nothing get the labels' own rates.
    """
    count = shares.shape[1]
    leans = scores @ codes(count, kind.ordered).T
    # One more label, spread over all answers, keeps every probability off 0 and 1.
    given = (shares + 1 / count / len(shares)) * (weights / weights.sum())[:, None]
    totals = given.sum(1)

    def loss(guess: Floats) -> tuple[float, Floats]:
        logits = guess[0] * leans + guess[1:]
        logs = logits - logsumexp(logits, axis=1, keepdims=True)
        excess = np.exp(logs) * totals[:, None] - given
        return -(given * logs).sum(), np.r_[(excess * leans).sum(), excess.sum(0)]

    start, bounds = np.r_[0, np.log(given.sum(0))], [(0, None), *[(None, None)] * count]
    slope, *offsets = optimize.minimize(loss, start, jac=True, bounds=bounds, tol=1e-10).x.tolist()
    found = Link(
        answers=tuple(kind.options), ordered=kind.ordered, slope=slope, offsets=tuple(offsets)
    )
    if count > 2:
        return found
    threshold = _threshold(found.chances(scores)[:, 1], shares[:, 1], weights)
    return found.model_copy(update={"threshold": threshold})


def _threshold(chances: Floats, given: Floats, weights: Floats) -> float:
    """Where the second answer comes as often as in the labels, so that its share is unbiased.

    At a half, a rare answer is hardly ever given. The threshold of the best F1 is much noisier.
    """
    if np.ptp(chances) < 1e-6:
        return 0.5
    order = np.argsort(-chances, kind="stable")
    reached = np.searchsorted(np.cumsum(weights[order]), weights @ given - 1e-9)
    last = min(int(reached), len(order) - 2)
    return float(chances[order[last : last + 2]].mean())
