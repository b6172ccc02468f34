"""Published reference tables, and seeded simulated ratings."""

import csv
from dataclasses import dataclass

import numpy as np

from judgekit.ratings.known import KnownMetrics
from judgekit.ratings.layout import RATINGS
from judgekit.ratings.read import TableFiles
from judgekit.stats.agreement import Sample
from judgekit.stats.estimate import ItemRatings
from judgekit.stats.jackknife import Units


def table(text):
    """Each group of characters is a row, and a dot is a gap."""
    return np.array([[np.nan if c == "." else int(c) for c in group] for group in text.split()])


# Eight scenarios of three episodes: a judge and two people.
F = table("443 554 323 445 232 544 343 455").ravel() * 1.0
H1 = table("342 453 223 344 131 434 332 354").ravel() * 1.0
H2 = table("433 444 312 435 222 533 243 445").ravel() * 1.0
SCENARIOS = np.repeat(np.arange(8), 3)


def sample(judge, people, scenarios, claim="new_scenarios"):
    return Sample(
        judge=np.asarray(judge, float),
        people=ItemRatings.from_table(people),
        units=Units.of(list(scenarios), claim),
    )


@dataclass
class World:
    """Trajectories of a latent quality, a part of which each scenario shares."""

    seed: int = 0
    items: int = 100
    scenario_count: int = 25

    def __post_init__(self):
        self.rng = np.random.default_rng(self.seed)
        self.scenarios = np.arange(self.items) % self.scenario_count
        shared = self.rng.normal(size=self.scenario_count)[self.scenarios]
        self.quality = np.sqrt(0.3) * shared + np.sqrt(0.7) * self.rng.normal(size=self.items)

    def rate(self, loading=0.8, bias=0.0):
        noise = np.sqrt(1 - loading**2) * self.rng.normal(size=self.items)
        return np.clip(np.round(3.2 + loading * self.quality + noise + bias), 1, 5)

    def people(self, count=3, loading=0.8):
        return np.column_stack([self.rate(loading) for _ in range(count)])

    def sample(self, judge, people=None, claim="new_scenarios"):
        return sample(judge, self.people() if people is None else people, self.scenarios, claim)

    def rows(self, rater, scores, metric="interaction_quality", **fields):
        """Rows of a long table. A field is one value, or an array of one per trajectory."""
        columns = {"scenario": np.char.add("s", self.scenarios.astype(str))} | fields
        return [
            {"trajectory": f"t{i}", "metric": metric, "rater": rater, "score": score}
            | {k: v[i] if isinstance(v, np.ndarray) else v for k, v in columns.items()}
            for i, score in enumerate(scores)
        ]

    def labels(self, count=3, **fields):
        return [row for n in range(count) for row in self.rows(f"p{n}", self.rate(), **fields)]


class ForEveryMetric(dict):
    """One scale for all metrics, which names none of them."""

    def __init__(self, scale):
        self.scale = scale

    def get(self, metric):
        return self.scale


def read_ratings(*paths, role, scales=None, metrics=None):
    kinds = scales if isinstance(scales, dict) else ForEveryMetric(scales)
    return TableFiles(paths, RATINGS, role).read(KnownMetrics(metrics, kinds)).rows


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path
