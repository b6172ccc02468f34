"""`plan`: what a verdict or a comparison will take, before any of it is paid for."""

from collections.abc import Sequence
from math import inf
from typing import Any

from judgekit.calibration.certificate import Certificate, load_certificate
from judgekit.calibration.planning.gaps import GapPlan, plan_from_pilot, plan_gap, print_gaps
from judgekit.calibration.planning.labels import LabelPlan, Simulation, print_labels
from judgekit.calibration.policy import DEFAULT_POLICY, Policy, load_policy
from judgekit.calibration.prose.findings import of_pairs
from judgekit.errors import InputError, suggest
from judgekit.files import PathLike, Versioned
from judgekit.rubric import leave_out
from judgekit.runs.folder import open_run
from judgekit.stats.planning import Population
from judgekit.terminal import Printable

_CAUTIOUS_ALPHA = 0.3
_MOST_RATERS = 20


class Plan(Printable, Versioned):
    """The labels for a verdict or, where a gap was given, the scenarios to detect it."""

    labels: tuple[LabelPlan, ...] = ()
    gaps: tuple[GapPlan, ...] = ()
    alpha: float | None = None
    outcome: str | None = None
    """What the alignment check should give the assumed judge: `pass` or `fail`."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def rows(self) -> list[dict[str, Any]]:
        """One for each way to the verdict, or to the gap."""
        return [dict(way) for way in (*self.labels, *self.gaps)]

    def show(self) -> None:
        if self.gaps:
            print_gaps(self.gaps)
        else:
            print_labels(self.labels)


def plan(
    *,
    alpha: float | None = None,
    certificate: Certificate | PathLike | None = None,
    share: float = 1.0,
    chance: float = 0.8,
    raters: int | Sequence[int] = (2, 3),
    scenarios: int | None = None,
    minutes: float = 3.0,
    policy: Policy | PathLike = DEFAULT_POLICY,
    seed: int = 0,
    gap: float | None = None,
    sd: float | None = None,
    pilot: PathLike | None = None,
    metric: str | None = None,
) -> Plan:
    """How many labels a verdict takes or, with `gap`, how many scenarios a comparison takes.

    Args:
        alpha: How well people agree. 0.3 if neither this nor a certificate is given.
        certificate: Takes people's alpha from here: the lowest of its metrics.
        share: The judge's correlation with people, as a share of alpha. 1 is as good as a person.
        chance: How likely the alignment check must be to give that judge what it deserves.
        raters: How many people label each trajectory. Each number gets a plan.
        scenarios: How many you have. Otherwise there is one for every four trajectories.
        minutes: What one label takes.
        policy: Gives the check's thresholds.
        seed: Of the simulation.
        gap: The true difference between two systems that must be found, in points.
        sd: Of the systems' differences, scenario by scenario.
        pilot: A run of two or more systems to take that SD from.
        metric: The one metric of the certificate or the pilot to plan for.
    """
    _within(0, inf, gap=gap, sd=sd, minutes=minutes)
    _within(0, 1, alpha=alpha, chance=chance)
    _within(-1, inf, seed=seed)
    if metric is not None and certificate is None and pilot is None:
        raise InputError("--metric picks from a --certificate or a --pilot. Give one, or drop it.")
    if gap is not None or sd is not None or pilot is not None:
        if alpha is not None or certificate is not None:
            raise InputError(
                "--alpha and --certificate plan labels, not a gap. Ask for each apart."
            )
        return Plan(gaps=_gaps(gap, sd, pilot, metric))

    if certificate is not None:
        if alpha is not None:
            raise InputError("Give --alpha or --certificate, not both.")
        alpha = _measured_alpha(load_certificate(certificate), metric)
    alpha, thresholds = alpha or _CAUTIOUS_ALPHA, load_policy(policy).thresholds
    if not (share >= 0 and Population(alpha=alpha, correlation=share * alpha).possible):
        raise InputError(
            f"No judge has a share of {share:g} where people's alpha is {alpha:g}. "
            "Give --share from 0, for chance, to about 1, for a judge as good as a person."
        )
    counts = [raters] if isinstance(raters, int) else list(dict.fromkeys(raters))
    for count in counts:
        _within(0, _MOST_RATERS + 1, raters=count)
    if scenarios is not None and scenarios < thresholds.min_scenarios:
        raise InputError(
            f"No number of labels gives a pass on {scenarios} scenarios: it takes "
            f"{thresholds.min_scenarios}. Add some, or calibrate with --claim these_scenarios."
        )
    simulation = Simulation(alpha=alpha, share=share, thresholds=thresholds, seed=seed)
    plans = (
        simulation.smallest(chance, raters=n, scenarios=scenarios, minutes=minutes) for n in counts
    )
    return Plan(labels=tuple(plans), alpha=alpha, outcome=simulation.deserved)


def _within(low: float, high: float, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not low < value < high:
            limit = f" and below {high:g}" if high < inf else ""
            raise InputError(f"--{name} must be a number above {low:g}{limit}, not {value:g}.")


def _gaps(
    gap: float | None, sd: float | None, pilot: PathLike | None, metric: str | None
) -> tuple[GapPlan, ...]:
    if gap is not None and sd is not None and pilot is None:
        return (plan_gap(gap, sd, "stated"),)
    if gap is not None and pilot is not None and sd is None:
        return tuple(plan_from_pilot(gap, open_run(pilot), metric))
    raise InputError("To plan a comparison, give --gap with either --sd or --pilot.")


def _measured_alpha(certificate: Certificate, metric: str | None) -> float:
    found = {each.metric: each.among_people.value for each in certificate.agreement}
    if metric is not None and metric not in found:
        raise InputError(f"The certificate has no metric {metric!r}. {suggest(metric, found)}")
    if any(map(of_pairs, certificate.results)):
        raise InputError("The certificate is of pairs, and the planner simulates ratings only.")
    asked = {name for name in found if metric in (None, name)}
    categorical = asked & {result.metric for result in certificate.results if result.labels}
    leave_out(sorted(categorical), "A plan for labels", others=asked != categorical)
    known = [a for name in asked - categorical if (a := found[name]) is not None]
    if not known:
        raise InputError("The certificate has no alpha, which takes two raters. Give --alpha.")
    if min(known) <= 0:
        raise InputError(
            f"The certificate's raters agree no better than chance (alpha {min(known):.2f}), so "
            "more labels will not help. Make the anchors clearer, or pick another --metric."
        )
    return min(known)
