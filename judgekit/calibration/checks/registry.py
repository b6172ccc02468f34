"""What a check is, and how the checks are found, run, and rechecked in a stored certificate.

A new check is a `Checker` in any file of this package that lists it in `CHECKERS`.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import TypeAlias, get_args

from judgekit.calibration import checks as package
from judgekit.calibration.checks.limits import Conclusion, Limits, Margin, SampleSize
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.ledger import FIRST, Turn
from judgekit.calibration.policy import DEFAULT_POLICY, Policy, Thresholds, policy_document
from judgekit.calibration.result import PRECONDITIONS, Assessment, Check, Result, decide
from judgekit.errors import InputError, suggest, warn
from judgekit.files.reading import PathLike
from judgekit.judges.protocol import Judge
from judgekit.metrics.kind import MetricKind
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Claim

OWN_PROBE = ""
"""The name of the checker that serves any probe of a user's own."""
Probed: TypeAlias = Check | Callable[[Claim], Check]
"""What a probe's trials show under a claim, or else why there are none."""


@dataclass(frozen=True)
class JudgeEvidence:
    """All that a check may use of one judge on one metric."""

    comparison: Comparison
    claim: Claim
    policy: Policy
    probes: Mapping[str, Probed] = field(default_factory=dict)
    """In the policy's order. Empty before the first call."""
    judge: Judge | None = None
    """The user's own object, if it was passed."""
    attempt: Turn = FIRST

    @property
    def thresholds(self) -> Thresholds:
        return self.policy.thresholds


@dataclass(frozen=True)
class StoredCheck:
    """A check as a certificate holds it."""

    check: Check
    result: Result
    thresholds: Thresholds

    @property
    def size(self) -> SampleSize:
        return SampleSize(self.check.counts, self.thresholds)


class Checker(ABC):
    """One check. It runs on every judge, and decides a verdict where a policy names it."""

    name: str
    """What policies and certificates call it."""
    rank: float = 100
    """Checks are listed from the lowest rank up."""
    kind: type[MetricKind] = MetricKind
    """A checker for a narrower kind takes the place of the general one of the same name."""
    warns: bool = False
    """Whether its advice is shown while it is open, though as a veto it then blocks nothing."""
    sampled: bool = False
    """Whether it cannot pass on a small sample, or without its figures."""

    @abstractmethod
    def run(self, evidence: JudgeEvidence) -> Check | None:
        """The outcome and its figures. None where this evidence is not what the check tests."""

    def margins(self, stored: StoredCheck) -> Mapping[str, Margin]:
        """Where each statistic must lie. One that is left out is only reported."""
        return {}

    def limits(self, stored: StoredCheck) -> Limits:
        """The stored estimates that decide the outcome. A key is `statistic[:part]`."""
        margins = self.margins(stored)
        return {
            key: margin.limit(estimate)
            for key, estimate in stored.check.estimates.items()
            if (margin := margins.get(key.partition(":")[0]))
        }

    def recheck(self, stored: StoredCheck) -> Conclusion:
        """What the stored figures give. By default one broken limit fails, and a pass takes all."""
        limits = self.limits(stored).values()
        if any(one.broken for one in limits):
            return Conclusion("fail")
        is_short = self.sampled and (stored.size.lacks or not limits)
        holds = all(one.holds for one in limits) and not is_short
        return Conclusion("pass" if holds else "inconclusive")


@cache
def registered() -> tuple[Checker, ...]:
    """Every checker in this package's files: by rank, and the general before the particular."""
    files = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    found = (one for file in files for one in getattr(import_module(file.name), "CHECKERS", ()))
    return tuple(sorted(found, key=lambda checker: (len(checker.kind.__mro__), checker.rank)))


def check_names() -> tuple[str, ...]:
    """The checks that a policy may name."""
    names = dict.fromkeys(checker.name for checker in registered())
    return tuple(name for name in names if name not in (*PRECONDITIONS, OWN_PROBE))


def checker_for(name: str, kind: MetricKind) -> Checker:
    """A name that no file registers is that of a user's own probe."""
    checkers = _checkers(kind)
    checker = copy(checkers.get(name) or checkers[OWN_PROBE])
    checker.name = name
    return checker


def run_checks(evidence: JudgeEvidence) -> dict[str, Check]:
    """Those that need no call come first, then the probes, and last those that do not apply."""
    kind = evidence.comparison.kind
    last = [*evidence.probes, *kind.inapplicable]
    checks = {}
    for name in dict.fromkeys([*(name for name in _checkers(kind) if name not in last), *last]):
        if name in kind.inapplicable:
            checks[name] = Check(outcome="not_applicable", summary=kind.inapplicable[name])
        elif check := checker_for(name, kind).run(evidence):
            checks[name] = check
    return checks


def contradictions(one: Assessment, result: Result, policy: Policy) -> Iterator[str]:
    """Where a stored verdict does not follow from its checks, or an outcome from its figures.

    `one` is the result itself, or its narrower claim.
    """
    if one.verdict != (due := decide(one.checks, policy)):
        yield f"the verdict is {one.verdict.words}, but its checks give {due.words}"
    for name in PRECONDITIONS + policy.named:
        if (check := one.checks.get(name)) is None:
            yield f"the check {name} is missing"
            continue
        stored = StoredCheck(check, result, policy.thresholds)
        found = checker_for(name, result.kind).recheck(stored)
        allowed = {
            "pass": found.outcome == "pass",
            "fail": True,  # A constant judge fails whatever its figures.
            "inconclusive": found.outcome != "fail" and check.withholds == found.withholds,
            "not_run": not check.estimates,
            "not_applicable": name in result.kind.inapplicable,
        }
        if not allowed[check.outcome]:
            yield f"the check {name} says {check.outcome}, which its figures do not give"


def deciding_estimates(
    name: str, result: Result, thresholds: Thresholds
) -> Iterator[tuple[Estimate, Margin]]:
    """The figures that the outcome of a result's check rests on, each with where it must lie."""
    checker = checker_for(name, result.kind)
    stored = StoredCheck(result.checks[name], result, thresholds)
    margins = checker.margins(stored)
    for key, limit in checker.limits(stored).items():
        statistic, _, part = key.partition(":")
        margin = margins[statistic]
        meaning = f"{margin.meaning}, {part}" if part else margin.meaning
        yield limit.estimate, margin._replace(meaning=meaning)


def load_policy(
    policy: Policy | PathLike = DEFAULT_POLICY,
    *,
    extra_checks: Collection[str] = (),
    claim: Claim | None = None,
) -> Policy:
    """A built-in policy by name, or a YAML or JSON file. It may also name `extra_checks`."""
    document, known = None, (*check_names(), *extra_checks)
    if not isinstance(policy, Policy):
        document = policy_document(policy)
        policy = document.validate(Policy)
        if policy.thresholds.assumed_alpha is not None:
            warn(
                f"{document.file}: assumed_alpha has no effect, as no alpha is assumed. Remove it."
            )
    # Not a validator: a certificate holds its policy, and must load without the user's probes.
    if unknown := next((name for name in policy.named if name not in known), None):
        role = "require" if unknown in policy.require else "veto"
        problem = f"{role}: there is no check {unknown!r}. {suggest(unknown, known)}"
        if document is None:
            raise InputError(problem)
        raise InputError(problem, file=document.file, line=document.line_of((role,)))
    if claim not in (None, *get_args(Claim)):
        raise InputError(f"The claim must be 'new_scenarios' or 'these_scenarios', not {claim!r}.")
    return policy.model_copy(update={"claim": claim}) if claim else policy


def _checkers(kind: MetricKind) -> dict[str, Checker]:
    return {checker.name: checker for checker in registered() if isinstance(kind, checker.kind)}
