"""How often the adjusted intervals of differences hold, each by itself and all together.

python -m benchmarks.differences [--replications 5000] [--seed 0]

Each system has one score in each of 100 scenarios: its true mean, plus the scenario's effect and
its own noise, both normal with a standard deviation of 0.5. A gap's standard error is about 0.07.
"""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgekit.stats.ranks import rank_ranges

SCENARIOS, SPREAD = 100, 0.5
BOUNDS = (-3, 6)
"""So wide that no score is cut, yet the floor on standard errors does not bind."""
MEANS = {
    "4 equal": [0] * 4,
    "4 in small steps": [0, 0.1, 0.2, 0.3],
    "4 far apart": [0, 0.5, 1, 1.5],
    "2 equal, 1 far off": [0, 0, 0.5],
    "2 equal, 2 far off": [0, 0, 0.5, 1],
    "2 close, 2 far off": [0, 0.03, 0.53, 1.03],
    "2 equal, 4 far off": [0, 0, 0.5, 1, 1.5, 2],
}


class Coverage(NamedTuple):
    each: float
    """That of the interval which holds least often."""
    together: float
    false_gap: float
    """How often any gap between equal systems counts."""


def coverage(means: Sequence[float], replications: int, rng: np.random.Generator) -> Coverage:
    truth = {str(at): mean for at, mean in enumerate(means)}
    held, false = [], []
    for _ in range(replications):
        ease = rng.normal(1, SPREAD, SCENARIOS)
        scores = {name: rng.normal(ease + mean, SPREAD) for name, mean in truth.items()}
        systems = {name: dict(enumerate(own[:, None].tolist())) for name, own in scores.items()}
        gaps = rank_ranges(systems, bounds=BOUNDS).gaps.items()
        found = [(truth[a] - truth[b], gap) for (a, b), gap in gaps]
        held.append([gap.estimate.low <= true <= gap.estimate.high for true, gap in found])
        false.append(any(gap.significant and not true for true, gap in found))
    return Coverage(np.mean(held, axis=0).min(), np.all(held, axis=1).mean(), np.mean(false))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Systems | Worst single interval | All together | A false gap |\n" + "|---" * 4 + "|")
    for name, means in MEANS.items():
        found = coverage(means, options.replications, np.random.default_rng(options.seed))
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in found)} |")


if __name__ == "__main__":
    main()
