"""A certificate in the terminal: the verdicts with their causes, the next step, the evidence."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from judgekit.calibration.certificate import Certificate, Result
from judgekit.calibration.prose.cause import Cause, cause_of
from judgekit.calibration.prose.evidence import print_evidence, print_figures, whose
from judgekit.calibration.prose.findings import terms
from judgekit.calibration.verdict import Verdict
from judgekit.terminal import print_list, say

Rerun: TypeAlias = Callable[[Mapping[str, str]], str]
"""Gives the command that was run, with these flags changed."""

_STYLES = {
    Verdict.REJECTED: "red",
    Verdict.INSUFFICIENT_EVIDENCE: "yellow",
    Verdict.TRUSTED: "green",
}


def print_certificate(certificate: Certificate, rerun: Rerun | None = None) -> None:
    told = _print_verdicts(certificate, rerun)
    print_figures(certificate)
    print_evidence(certificate, told)


def print_briefly(certificate: Certificate) -> None:
    """The verdicts, their figures and their terms, without the evidence of each check."""
    _print_verdicts(certificate, None)
    print_figures(certificate)
    print_list("The certificate's terms", list(terms(certificate)))


def _print_verdicts(
    certificate: Certificate, rerun: Rerun | None
) -> dict[tuple[str, str], tuple[str, ...]]:
    """Returns the checks whose findings it has told, by judge and metric."""
    groups: dict[tuple[Verdict, str], list[tuple[Result, Cause]]] = {}
    for result in sorted(certificate.results, key=lambda one: list(_STYLES).index(one.verdict)):
        cause = cause_of(result, certificate.provenance)
        groups.setdefault((result.verdict, cause.brief), []).append((result, cause))
    told: dict[tuple[str, str], tuple[str, ...]] = {}
    for (verdict, brief), group in groups.items():
        details = {cause.detail for _, cause in group}
        detail = details.pop() if len(details) == 1 else None
        say(f"{whose([r for r, _ in group], certificate)}: {verdict.words}", style=_STYLES[verdict])
        say(f"  {brief} {detail or ''}".rstrip())
        if detail is not None:
            told |= {(result.judge, result.metric): cause.checks for result, cause in group}
    _print_next(next(iter(groups.values())), certificate, rerun)
    return told


def _print_next(
    worst: Sequence[tuple[Result, Cause]], certificate: Certificate, rerun: Rerun | None
) -> None:
    cause = worst[0][1]
    if not cause.advice:
        return
    advised = [result for result, other in worst if other.advice == cause.advice]
    lead = (
        "" if len(advised) == len(certificate.results) else f", for {whose(advised, certificate)}"
    )
    say(f"Next{lead}: {cause.advice}", style="bold")
    if cause.flags and rerun:
        say(f"  {rerun(cause.flags)}", wrap=False)
    elif cause.flags:
        arguments = (f"{flag.lstrip('-')}={value!r}" for flag, value in cause.flags.items())
        say(f"  calibrate(..., {', '.join(arguments)})", wrap=False)
