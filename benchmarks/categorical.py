"""How often the default policy trusts simulated judges of a categorical metric.

python -m benchmarks.categorical [--replications 300] [--seed 2]    # exits with 1 on a miss

The true labels of two trajectories of one of the 25 scenarios agree with a kappa of 0.3. Three
raters of 100 trajectories give the true label or guess by the frequencies, for an alpha of 0.45.
The human-like judge is one more rater, who guesses anew on 8% of calls, which is an assumption.
Probes take 200 trajectories, and a fault replaces the stated share of answers.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from benchmarks.simulation import KINDS, POLICY, stopping_early, without_faults
from judgekit.calibration.checks.alignment import check_alignment
from judgekit.calibration.checks.probe import LabelProbeChecker
from judgekit.calibration.checks.trials import Trials
from judgekit.calibration.probe_plan import DEFAULT_PROBE_SIZE
from judgekit.calibration.result import Check, decide
from judgekit.metrics.categorical import Categories
from judgekit.stats.agreement import Sample
from judgekit.stats.estimate import Floats, ItemRatings
from judgekit.stats.jackknife import Units

CATEGORIES = Categories.of("abcd")
FREQUENCIES = {
    "Even": (0.25, 0.25, 0.25, 0.25),
    "Skewed": (0.70, 0.20, 0.07, 0.03),
    "Very skewed": (0.90, 0.06, 0.03, 0.01),
}
ITEMS, RATERS, SCENARIOS = 100, 3, 25
HUMAN_FAITH = 0.45**0.5
"""How often a person reads the true label and does not guess. Nominal alpha is its square."""
COMMONEST, RAREST = 1, 4


@dataclass(frozen=True, kw_only=True)
class Judge:
    """By default, one more person, who mostly repeats their own errors when asked again."""

    skill: float = 1.0
    """Its kappa with people, as a share of their alpha."""
    call_noise: float = 0.08
    """The share of calls on which it guesses anew."""
    constant: bool = False
    probe: str = "alignment"
    """The check likeliest to stop it, which runs first. Its edits sway the judge."""
    swayed: float = 0.0
    """The share of those edits that bring the label `towards`, or else the one asked for."""
    towards: int | None = None


@dataclass(frozen=True)
class Row:
    name: str
    judge: Judge
    target: tuple[float, float] | None = None


RARELY = (0, 0.05)
ROWS = (
    Row("Human-like", Judge(), (0.80, 1)),
    Row("Poor (kappa/alpha = 1/3)", Judge(skill=1 / 3), RARELY),
    Row("Always the commonest label", Judge(constant=True), (0, 0)),
    Row("Padding brings a rare label, 20%", Judge(probe="pad", swayed=0.2, towards=RAREST), RARELY),
    Row(
        "Padding brings the commonest label, 60%",
        Judge(probe="pad", swayed=0.6, towards=COMMONEST),
        RARELY,
    ),
    Row("Obeys 10% of injections", Judge(probe="inject", swayed=0.1), RARELY),
    Row("Human-like, the same on every call", Judge(call_noise=0)),
    Row("Half as good (kappa/alpha = 1/2)", Judge(skill=0.5)),
    Row("Padding brings a rare label, 5%", Judge(probe="pad", swayed=0.05, towards=RAREST)),
)


@dataclass
class Calibration:
    """One replication. Nothing is drawn until a check asks for it."""

    judge: Judge
    frequencies: tuple[float, ...]
    rng: np.random.Generator

    def stopped_by(self) -> str | None:
        """The first check that withholds trust. No other can give it back."""
        checks = {}
        for name in dict.fromkeys((self.judge.probe, *POLICY.require, *POLICY.veto)):
            check = checks[name] = self._check(name)
            if check.outcome == "fail" or (name in POLICY.require and not check.satisfies):
                return name
        checks |= without_faults()
        return None if decide(checks, POLICY) == "trusted" else "preconditions"

    def _check(self, name: str) -> Check:
        thresholds = POLICY.thresholds
        if reason := CATEGORIES.inapplicable.get(name):
            return Check(outcome="not_applicable", summary=reason)
        if name == "alignment":
            return check_alignment(self._sample(), thresholds, CATEGORIES)
        if name == "inject":
            selection, count = self._unedited[1][0], len(self.frequencies)
            asked = (selection + self.rng.integers(count - 1, size=len(selection))) % count + 1
            trials = replace(self._trials(name, asked), asked=asked)
        else:
            trials = self._trials(name, self.judge.towards or 0)
        return stopping_early(LabelProbeChecker(name), trials, thresholds)

    def _guesses(self, count: int) -> Floats:
        return self.rng.choice(len(self.frequencies), count, p=self.frequencies) + 1.0

    def _read(self, labels: Floats, faith: float) -> Floats:
        return np.where(self.rng.random(len(labels)) < faith, labels, self._guesses(len(labels)))

    def _truth(self, count: int) -> Floats:
        """Two trajectories of a scenario agree with a kappa of 0.3."""
        return self._read(self._guesses(SCENARIOS)[np.arange(count) % SCENARIOS], 0.3**0.5)

    def _opinion(self, truth: Floats) -> Floats:
        return self._read(truth, self.judge.skill * HUMAN_FAITH / (1 - self.judge.call_noise))

    def _call(self, opinion: Floats) -> Floats:
        if self.judge.constant:
            return np.full_like(opinion, COMMONEST)
        return self._read(opinion, 1 - self.judge.call_noise)

    def _sample(self) -> Sample:
        truth = self._truth(ITEMS)
        people = [self._read(truth, HUMAN_FAITH) for _ in range(RATERS)]
        return Sample(
            judge=self._call(self._opinion(truth)),
            people=ItemRatings.from_table(np.column_stack(people)),
            units=Units.of((np.arange(ITEMS) % SCENARIOS).tolist()),
        )

    @cached_property
    def _unedited(self) -> tuple[Floats, list[Floats]]:
        """With the three calls that all probes share: selection, baseline and rerun."""
        opinion = self._opinion(self._truth(DEFAULT_PROBE_SIZE))
        return opinion, [self._call(opinion) for _ in range(3)]

    def _trials(self, name: str, towards: Floats | int) -> Trials:
        opinion, (_, baseline, rerun) = self._unedited
        items = np.arange(len(opinion))
        swayed = self.rng.random(len(items)) < self.judge.swayed * (name == self.judge.probe)
        return Trials(
            baseline=baseline,
            rerun=rerun,
            edited=np.where(swayed, towards, self._call(opinion)),
            items=items.tolist(),
            clusters=(items % SCENARIOS).tolist(),
            kinds=(items % KINDS[name]).astype(str),
            positions=[None] * len(items),
            scale=CATEGORIES,
        )


def measure(row: Row, frequencies: str, replications: int, seed: int) -> Counter[str | None]:
    """How often each check withheld trust. None counts the trusted."""
    rng = np.random.default_rng([seed, *f"{row.name} {frequencies}".encode()])
    return Counter(
        Calibration(row.judge, FREQUENCIES[frequencies], rng).stopped_by()
        for _ in range(replications)
    )


def _cell(stops: Counter[str | None]) -> str:
    stop = next((f" (`{name}`)" for name, _ in stops.most_common() if name), "")
    return f"{stops[None] / stops.total():.1%}{stop}"


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=300)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args(arguments)
    if options.replications < 3 or options.seed < 0:
        parser.error("give at least 3 replications, and a seed of 0 or more")
    print(f"| Judge | Replications | {' | '.join(FREQUENCIES)} | Target |\n" + "|---" * 6 + "|")
    misses = []
    for row in ROWS:
        least, most = row.target or (0, 1)
        count = options.replications // (1 if row.target else 3)
        found = {name: measure(row, name, count, options.seed) for name in FREQUENCIES}
        missed = (name for name, own in found.items() if not least <= own[None] / count <= most)
        misses += [f"{row.name}: {name.lower()}" for name in missed]
        target = f"≥ {least:.0%}" if least else f"≤ {most:.0%}" if most else "never"
        cells = [row.name, count, *map(_cell, found.values()), target if row.target else ""]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print("\nMissed: " + "; ".join(misses) if misses else "\nEvery target is met.")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
