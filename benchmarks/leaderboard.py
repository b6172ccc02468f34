"""How often a board misleads, with and without its safeguards. Exits with 1 if a target is missed.

python -m benchmarks.leaderboard [--replications 5000] [--seed 2]

Of the variance in quality, 0.3 is the scenario's, 0.2 the system's on that scenario, and 0.5 the
episode's. Scores and labels correlate 0.8 with it, lie around 3.2 and are rounded to 1 to 5.

For a false winner, any significant pair among 20 identical systems on 30 scenarios of 3 episodes
counts. An unchanged system enters 20 times with fresh episodes, and any advance counts. A favouring
judge adds 0.3 for one of 5 equal systems on 100 scenarios of 2 episodes, each with 20 random
labels. On a checklist it passes a third of its favourite's misses, and labels are drawn by verdict.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from scipy.special import ndtr

from judgekit.stats.estimate import Estimate, Floats
from judgekit.stats.jackknife import Jackknifed, Units
from judgekit.stats.means import Correction, LabelledScores, weighted_mean
from judgekit.stats.ranks import (
    ERROR_RATE,
    Gap,
    Ranking,
    ScenarioScores,
    advances,
    paired_gap,
    rank_ranges,
)

BOUNDS, CENTRE = (1, 5), 3.2
TRUE_MEAN = 1 + float(ndtr(CENTRE - np.arange(1.5, 5)).sum())
LOADING = 0.8
"""Of a judge's or a person's rating on an episode's quality."""
FAVOUR, LABELS = 0.3, 20
EASE, UNIT_LABELS = {"met": 0.3, "kind": 1.0}, 30
"""By criterion, its rate of yes as a normal quantile; and its labels for each system."""
_POWER_SHARE = 5  # The rows on power have no target, and get a fifth of the replications.

Rng = np.random.Generator
Outcomes = dict[str, bool]


def quality(rng: Rng, systems: int, scenarios: int, episodes: int) -> Floats:
    """Of unit variance: 0.3 from the scenario, 0.2 from the system on it, 0.5 from the episode."""
    shapes = {0.3: (1, scenarios, 1), 0.2: (systems, scenarios, 1)}
    shared = sum(np.sqrt(share) * rng.normal(size=shape) for share, shape in shapes.items())
    return shared + np.sqrt(0.5) * rng.normal(size=(systems, scenarios, episodes))


def rate(rng: Rng, latent: Floats, gain: Floats | float = 0) -> Floats:
    noise = np.sqrt(1 - LOADING**2) * rng.normal(size=latent.shape)
    return np.clip(np.round(CENTRE + LOADING * latent + noise + gain), *BOUNDS)


def entries(rng: Rng, gains: list[float]) -> list[ScenarioScores]:
    scores = rate(rng, quality(rng, len(gains), 30, 3), np.reshape(gains, (-1, 1, 1)))
    return [dict(enumerate(system)) for system in scores.tolist()]


def identical_systems(rng: Rng) -> Outcomes:
    systems = {str(number): own for number, own in enumerate(entries(rng, [0] * 20))}
    ranking = rank_ranges(systems, bounds=BOUNDS)
    return {
        "Holm's correction": any(ranks != (1, 20) for ranks in ranking.ranges.values()),
        "Uncorrected": any(gap.p_value < ERROR_RATE for gap in ranking.gaps.values()),
    }


def unchanged_system(rng: Rng) -> Outcomes:
    first, *rest = entries(rng, [0] * 20)
    return {
        "Decreasing levels": any(
            advances(new, first, resubmission=k, bounds=BOUNDS) for k, new in enumerate(rest, 1)
        ),
        "5% each time": any(_beats(new, first) for new in rest),
    }


def improved_system(rng: Rng, gain: float) -> Outcomes:
    first, new = entries(rng, [0, gain])
    return {"5% each time": _beats(new, first)} | {
        f"Resubmission {k}": advances(new, first, resubmission=k, bounds=BOUNDS) for k in (1, 5, 19)
    }


def _favoured(rng: Rng) -> tuple[Floats, Floats, list[int], list[Correction]]:
    """Five equally good systems, of which the judge favours the first."""
    latent, scenarios = quality(rng, 5, 100, 2).reshape(5, -1), np.arange(200) // 2
    scores = rate(rng, latent, np.array([[FAVOUR], [0], [0], [0], [0]]))
    known = rng.permuted(np.tile(np.arange(200) < LABELS, (5, 1)), axis=1)
    labels, names = np.where(known, rate(rng, latent), np.nan), scenarios.tolist()
    own = (LabelledScores(*sides, names) for sides in zip(scores, labels, strict=True))
    fits = [Correction.of(one.scores, names, {"": one}, bounds=BOUNDS) for one in own]
    return scores, labels, names, fits


def favoured_winner(rng: Rng) -> Outcomes:
    scores, _, _, fits = _favoured(rng)
    return _winners(scores.reshape(5, 100, 2), fits)


def favoured_checklist(rng: Rng, scenarios: int = 100) -> Outcomes:
    """Two criteria of five units and a fact. The judge passes a third of the first's misses."""
    scores, fits, names = [], [], np.repeat(np.arange(scenarios), 5).tolist()
    hard = rng.normal(size=(scenarios, 1))
    for favour in (1 / 3, 0, 0, 0, 0):
        level = 0.5 * hard + 0.5 * rng.normal(size=(scenarios, 1))
        shares, answers = [rng.random(scenarios) < 0.5], {}
        for name, ease in EASE.items():
            truth = (level + 0.5**0.5 * rng.normal(size=(scenarios, 5)) < ease).ravel()
            said = (truth ^ (rng.random(truth.size) < 0.1)) | (rng.random(truth.size) < favour)
            roots = np.sqrt(np.bincount(said, minlength=2))
            chance = np.minimum(1, UNIT_LABELS / (roots[1 * said] * roots.sum()))
            labels = np.where(rng.random(truth.size) < chance, truth, np.nan)
            answers[name] = LabelledScores(said, labels, names, weights=1 / chance, pulls=4 / 3 / 5)
            shares.append(said.reshape(-1, 5).mean(axis=1))
        scores.append(1 + 4 * np.mean(shares, axis=0))
        every = range(scenarios)
        fits.append(Correction.of(scores[-1], every, answers, bounds=BOUNDS, answer_bounds=(0, 1)))
    truth, mean = 1 + 4 * (0.5 + ndtr([*EASE.values()]).sum()) / 3, fits[0].mean()
    missed = mean.value is not None and not _covers(mean, truth)
    return _winners(np.array(scores)[..., None], fits) | {"Its interval misses": missed}


def _winners(scores: Floats, fits: list[Correction]) -> Outcomes:
    """Whether any pair differs significantly."""
    systems = {str(at): dict(enumerate(own.tolist())) for at, own in enumerate(scores)}
    judged = rank_ranges(systems, bounds=BOUNDS).gaps
    own = {str(at): fit for at, fit in enumerate(fits) if fit.mean().value is not None}
    firm = {(a, b): Gap.tested(own[a].less(own[b]), 0) for a, b in combinations(own, 2)}
    gaps = {"Corrected": Ranking.of(systems, judged | firm, firm).gaps, "Uncorrected": judged}
    return {name: any(gap.significant for gap in found.values()) for name, found in gaps.items()}


def favoured_system(rng: Rng) -> Outcomes:
    scores, labels, names, fits = _favoured(rng)
    own = [fit.mean() for fit in fits[:2]]
    judged = [weighted_mean(scores[i], np.ones(200), Units.of(names)) for i in (0, 1)]
    offset = _shared_offset(scores, labels, names)
    return {
        "Own labels: the favoured system": _covers(own[0], TRUE_MEAN),
        "Own labels: another system": _covers(own[1], TRUE_MEAN),
        "Own labels: their gap": _covers(fits[0].less(fits[1]), 0),
        "Shared correction: the favoured system": _covers(
            (judged[0] - offset).estimate(), TRUE_MEAN
        ),
        "Shared correction, or none: their gap": _covers((judged[0] - judged[1]).estimate(), 0),
        "Uncorrected: the favoured system": _covers(judged[0].estimate(), TRUE_MEAN),
    }


def _shared_offset(scores: Floats, labels: Floats, scenarios: list[int]) -> Jackknifed:
    errors = (scores - labels).ravel()
    units = Units.of(scenarios * len(scores))
    return weighted_mean(np.nan_to_num(errors), 1.0 * ~np.isnan(errors), units)


def _beats(new: ScenarioScores, best: ScenarioScores) -> bool:
    return paired_gap(new, best, bounds=BOUNDS).estimate.surely_above(0)


def _covers(estimate: Estimate, truth: float) -> bool:
    return estimate.low is not None and estimate.low <= truth <= estimate.high


@dataclass(frozen=True)
class Study:
    name: str
    replicate: Callable[[Rng], Outcomes]
    targets: dict[str, tuple[float, float]]
    """The least and the most share, by method."""


STUDIES = (
    Study("False winner among 20", identical_systems, {"Holm's correction": (0, 0.07)}),
    Study("Unchanged system advances", unchanged_system, {"Decreasing levels": (0, 0.06)}),
    Study(
        "Interval covers the truth",
        favoured_system,
        {
            f"Own labels: {what}": (0.93, 1)
            for what in ("the favoured system", "another system", "their gap")
        },
    ),
    *(Study(f"Gain of {g} advances", partial(improved_system, gain=g), {}) for g in (0.3, 0.6)),
    Study("False winner under a favouring judge", favoured_winner, {"Corrected": (0, 0.06)}),
    Study(
        "The same on a checklist",
        favoured_checklist,
        {"Corrected": (0, 0.06), "Its interval misses": (0, 0.07)},
    ),
)


def measure(study: Study, replications: int, rng: Rng) -> dict[str, float]:
    outcomes = [study.replicate(rng) for _ in range(replications)]
    return {method: float(np.mean([each[method] for each in outcomes])) for method in outcomes[0]}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args(arguments)
    if options.replications < _POWER_SHARE or options.seed < 0:
        parser.error(f"give at least {_POWER_SHARE} replications, and a seed of 0 or more")
    print("| Event | Method | Replications | Share | Target |\n" + "|---" * 5 + "|")
    misses = []
    for number, study in enumerate(STUDIES):
        replications = options.replications // (1 if study.targets else _POWER_SHARE)
        shares = measure(study, replications, np.random.default_rng([options.seed, number]))
        for method, share in shares.items():
            least, most = study.targets.get(method, (0, 1))
            target = f"≥ {least:.0%}" if least else f"≤ {most:.0%}" if most < 1 else ""
            print(f"| {study.name} | {method} | {replications:,} | {share:.1%} | {target} |")
        misses += [
            f"{study.name} ({method}): {shares[method]:.1%}"
            for method, (least, most) in study.targets.items()
            if not least <= shares[method] <= most
        ]
    print("\nMissed: " + "; ".join(misses) if misses else "\nEvery target is met.")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
