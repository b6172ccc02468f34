"""`plan`: what a verdict or a comparison will take, before any of it is paid for."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import inf, sqrt
from operator import not_
from statistics import fmean, stdev
from typing import Any

from pydantic import Field

from judgekit.calibration.certificate import Certificate, load_certificate
from judgekit.calibration.checks.registry import load_policy
from judgekit.calibration.label_plan import LabelPlan, Simulation
from judgekit.calibration.policy import DEFAULT_POLICY, Policy
from judgekit.document.blocks import Block, Table
from judgekit.document.terminal import Printable
from judgekit.errors import InputError, listing, suggest, warn
from judgekit.files.models import StrictModel, Versioned
from judgekit.files.reading import PathLike
from judgekit.metrics.rubric import leave_out, with_scales
from judgekit.ratings.calls import Rater, raters
from judgekit.runs.copies import distinct_ratings
from judgekit.runs.folder import Run, open_run
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Claim
from judgekit.stats.means import FEW_SCENARIOS
from judgekit.stats.ranks import Gap

_USUAL_ALPHA = 0.45
_MOST_RATERS = 20
_MOST_SCENARIOS = 10**7


class GapPlan(StrictModel):
    """The scenarios on which both systems must run, to find a true gap four times in five."""

    gap: float
    sd: float
    """Of the two systems' differences, scenario by scenario."""
    scenarios: int
    source: str
    """Where the SD comes from."""


class Plan(Printable, Versioned):
    """The labels for a verdict or, where a gap was given, the scenarios to detect it."""

    labels: tuple[LabelPlan, ...] = ()
    units: tuple[LabelPlan, ...] = Field(default=(), exclude_if=not_)
    gaps: tuple[GapPlan, ...] = ()
    alpha: float | None = None
    outcome: str | None = None
    """What the alignment check should give the assumed judge: `pass` or `fail`."""
    note: str | None = Field(default=None, exclude_if=not_)
    """Why no number of labels is enough, if none is."""

    def rows(self) -> list[dict[str, Any]]:
        """One for each way to the verdict, or to the gap."""
        return [dict(way) for way in (*self.labels, *self.units, *self.gaps)]

    def describe(self) -> Iterator[Block]:
        if self.gaps:
            gap = self.gaps[0].gap
            yield f"Scenarios for both systems, to find a true gap of {gap:g} four times in five:"
            rows = [(f"{each.scenarios:,}", f"{each.sd:.2f}", each.source) for each in self.gaps]
            yield Table(("Scenarios", "SD of differences", "From"), rows)
            return
        ways = (*self.labels, *self.units)
        yield Table.of(
            ways,
            {
                "Raters": lambda way: f"{way.raters:,}",
                "Sample": lambda way: (
                    f"{way.units:,} units" if way.units else f"{way.trajectories:,} whole runs"
                ),
                "Scenarios": lambda way: f"{way.scenarios:,}",
                "Labels": lambda way: f"{way.labels:,}",
                "Minutes each": lambda way: f"{way.minutes / way.raters:,.0f}",
                "Chance": lambda way: f"{way.chance:.0%}" + ("" if way.enough else ", not enough"),
                "Poor judge passes": lambda way: f"{way.poor_judge_passes:.1%}",
            },
        )
        yield "Whole runs count for one metric, and units for one criterion that takes yes or no."
        if not all(way.enough for way in ways):
            yield self.note or (
                "Larger samples were not tried. More raters, scenarios or a more concrete "
                "question would help."
            )


def plan(
    *,
    alpha: float | None = None,
    certificate: Certificate | PathLike | None = None,
    share: float = 1.0,
    chance: float = 0.8,
    raters: int | Sequence[int] = (2, 3),
    scenarios: int | None = None,
    minutes: float = 3.0,
    rate: float = 0.2,
    seconds: float = 10.0,
    policy: Policy | PathLike = DEFAULT_POLICY,
    claim: Claim | None = None,
    seed: int = 0,
    gap: float | None = None,
    sd: float | None = None,
    pilot: PathLike | None = None,
    metric: str | None = None,
) -> Plan:
    """How many labels a verdict takes or, with `gap`, how many scenarios a comparison takes.

    Args:
        alpha: How well people agree. 0.45 if neither this nor a certificate is given.
        certificate: Takes people's alpha from here: the lowest of its metrics.
        share: The judge's correlation with people, as a share of alpha. 1 is as good as a person.
        chance: How likely the alignment check must be to give that judge what it deserves.
        raters: How many people label. Each number gets a plan.
        scenarios: How many you have. Otherwise there is one for every four trajectories.
        minutes: What the label for a whole run takes.
        rate: The share of units whose answer is yes.
        seconds: What the label for a unit takes.
        policy: Gives the check's thresholds.
        claim: `new_scenarios` or `these_scenarios`, in place of the policy's own.
        seed: Of the simulation.
        gap: The true difference between two systems that must be found, in points.
        sd: Of the systems' differences, scenario by scenario.
        pilot: A run of two or more systems to take that SD from.
        metric: The one metric of the certificate or the pilot to plan for.
    """
    _within(0, inf, gap=gap, sd=sd, minutes=minutes, seconds=seconds, scenarios=scenarios)
    _within(0, 1, alpha=alpha, chance=chance, rate=rate)
    _within(-1, inf, seed=seed)
    if metric is not None and certificate is None and pilot is None:
        raise InputError("--metric picks from a --certificate or a --pilot. Give one, or drop it.")
    if gap is not None or sd is not None or pilot is not None:
        if alpha is not None or certificate is not None:
            raise InputError(
                "--alpha and --certificate plan labels, not a gap. Ask for each apart."
            )
        return Plan(gaps=_plan_gaps(gap, sd, pilot, metric))

    if certificate is not None:
        if alpha is not None:
            raise InputError("Give --alpha or --certificate, not both.")
        alpha = _measured_alpha(load_certificate(certificate), metric)
    alpha, terms = alpha or _USUAL_ALPHA, load_policy(policy, claim=claim)
    thresholds, claim = terms.thresholds, terms.claim
    whole = Simulation(alpha=alpha, share=share, thresholds=thresholds, seed=seed, claim=claim)
    if not (share >= 0 and whole.possible):
        raise InputError(
            f"No judge has a share of {share:g} where people's alpha is {alpha:g}. "
            "Give --share from 0, for chance, to about 1, for a judge as good as a person."
        )
    counts = [raters] if isinstance(raters, int) else list(dict.fromkeys(raters))
    for count in counts:
        _within(0, _MOST_RATERS + 1, raters=count)
    if scenarios and scenarios < thresholds.min_scenarios and claim == "new_scenarios":
        raise InputError(
            f"No number of labels gives a pass on {scenarios} scenarios: it takes "
            f"{thresholds.min_scenarios}. Add some, or give --claim these_scenarios."
        )
    return Plan(
        labels=whole.ways(chance, counts, scenarios, minutes),
        units=replace(whole, yes=rate).ways(chance, counts, scenarios, seconds / 60),
        alpha=alpha,
        outcome=whole.deserved,
        note=whole.obstacle,
    )


def _measured_alpha(certificate: Certificate, metric: str | None) -> float:
    found = {each.metric: each.among_people.value for each in certificate.agreement}
    if metric is not None and metric not in found:
        raise InputError(f"The certificate has no metric {metric!r}. {suggest(metric, found)}")
    kinds = {r.metric: r.kind for r in certificate.results if metric in (None, r.metric)}
    unordered = sorted(name for name, kind in kinds.items() if not kind.ordered)
    if len(unordered) == len(kinds):
        raise InputError(
            "A plan for labels needs metrics with a scale, and these have "
            f"{kinds[unordered[0]].words.answers}: {listing(unordered)}. Give --alpha."
        )
    leave_out(unordered, "A plan for labels", others=True)
    known = [a for name in kinds.keys() - unordered if (a := found.get(name)) is not None]
    if not known:
        raise InputError("The certificate has no alpha, which takes two raters. Give --alpha.")
    if min(known) <= 0:
        raise InputError(
            f"The certificate's raters agree no better than chance (alpha {min(known):.2f}), so "
            "more labels will not help. Make the anchors clearer, or pick another --metric."
        )
    return min(known)


def _within(low: float, high: float, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not low < value < high:
            limit = f" and below {high:g}" if high < inf else ""
            raise InputError(f"--{name} must be a number above {low:g}{limit}, not {value:g}.")


# Scenarios for a gap


def _plan_gaps(
    gap: float | None, sd: float | None, pilot: PathLike | None, metric: str | None
) -> tuple[GapPlan, ...]:
    if gap is not None and sd is not None and pilot is None:
        return (_plan_gap(gap, sd, "stated"),)
    if gap is not None and pilot is not None and sd is None:
        return tuple(_from_pilot(gap, open_run(pilot), metric))
    raise InputError("To plan a comparison, give --gap with either --sd or --pilot.")


def _plan_gap(gap: float, sd: float, source: str) -> GapPlan:
    """The fewest that find it four times in five, but never so few that an interval is in doubt."""
    counts = range(FEW_SCENARIOS, _MOST_SCENARIOS)
    place = bisect_left(counts, True, key=lambda count: _detectable_gap(sd, count) <= gap)
    if place == len(counts):
        raise InputError(
            f"A gap of {gap:g} at an SD of {sd:g} takes over {_MOST_SCENARIOS:,} scenarios. "
            "Give both in points of the same scale."
        )
    return GapPlan(gap=gap, sd=sd, scenarios=counts[place], source=source)


def _detectable_gap(sd: float, scenarios: int) -> float:
    """What a comparison would report, where the scenarios' differences have this SD."""
    estimate = Estimate.around(
        0.0, standard_error=1 / sqrt(scenarios), degrees_of_freedom=scenarios - 1.0, method="t"
    )
    return sd * (Gap.tested(estimate, scenarios).detectable or inf)


def _from_pilot(gap: float, run: Run, metric: str | None) -> Iterator[GapPlan]:
    """For each metric and judge, by the pair of systems whose differences vary most."""
    rows = distinct_ratings(run)
    rubric = run.rubric.only([metric]) if metric else run.rubric
    asked = with_scales(rubric.metrics, "A plan for a gap")
    spreads = {
        f"{judge.name} on {each.name}": max(_spreads(judge), default=(0.0, 0, ""))
        for each in asked
        for judge in raters(row for row in rows if row.metric == each.name)
    }
    lack = "no two systems have differences that vary over shared scenarios"
    if not any(sd for sd, _, _ in spreads.values()):
        raise InputError(f"{lack}. Score two systems on the same ones, or give --sd.", file=run)
    for name, (sd, shared, pair) in spreads.items():
        if not sd:
            warn(f"There is no plan for {name}: {lack}.")
            continue
        if shared < FEW_SCENARIOS:
            warn(f"The SD for {name} rests on {shared} scenarios, so its plan is a rough one.")
        yield _plan_gap(gap, sd, f"{name}: {pair}, in {shared} scenarios")


def _spreads(judge: Rater) -> Iterator[tuple[float, int, str]]:
    """For each two systems: the SD of their differences, the scenarios shared, and their names."""
    systems: dict[str | None, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for item, calls in judge.calls.items():
        systems[item[0]][judge.clusters[item]].append(fmean(calls))
    for (first, a), (second, b) in combinations(systems.items(), 2):
        differences = [fmean(a[scenario]) - fmean(b[scenario]) for scenario in a if scenario in b]
        if len(differences) > 1:
            yield stdev(differences), len(differences), f"{first} and {second}"
