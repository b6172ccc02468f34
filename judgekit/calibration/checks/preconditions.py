"""What every policy requires: labels that can give trust, and few failed or skipped calls."""

from collections import Counter

from judgekit.calibration.checks.limits import Conclusion
from judgekit.calibration.checks.registry import Checker, JudgeEvidence, StoredCheck
from judgekit.calibration.result import Check, Outcome
from judgekit.errors import listing

_MOST_SKIPPED = 0.10


class LabelSources(Checker):
    """Does the policy accept the labels? Its figures are in the certificate's provenance."""

    name, rank = "labels", 1

    def run(self, evidence: JudgeEvidence) -> Check:
        accepted = evidence.policy.sources
        if own := evidence.comparison.own_labels:
            summary = f"The labels by {listing(sorted(own))} are the judge's own scores."
            advice = "Take them out of the labels: a judge cannot vouch for itself."
        elif refused := sorted(evidence.comparison.sources - set(accepted)):
            summary = f"The policy does not accept {' or '.join(refused)} labels."
            advice = f"Use {' or '.join(accepted)} labels, or a policy that lists these as sources."
            advice += " For a person with a model's name, add a 'source' column." * (
                "model" in refused
            )
        else:
            return Check(outcome="pass", summary="The policy accepts the source of the labels.")
        return Check(outcome="inconclusive", summary=summary, advice=advice)


class FailedCalls(Checker):
    """Did the judge answer nearly all? What it fails on or skips is seldom a random sample."""

    name, rank = "failures", 2

    def run(self, evidence: JudgeEvidence) -> Check:
        comparison, max_rate = evidence.comparison, evidence.thresholds.max_failure_rate
        systems, words = comparison.failures, comparison.kind.words
        failures, calls = (sum(own[at] for own in systems.values()) for at in (0, 1))
        counts = {"failures": failures, "calls": calls}
        failed, remedy = "scores are unusable", "Mend those rows of the table."
        if comparison.scored:
            failed = "calls failed"
            remedy = "Mend the cause and score those again. For a run, the same command does so."
        summary, advice = f"{failures} of {calls} {failed}.", None
        if excessive := [
            f"{lost} of {made}" + (f" for {system}" if system else "")
            for system, (lost, made) in systems.items()
            if made and lost / made > max_rate
        ]:
            summary = f"More than {100 * max_rate:g}% of {failed}: {listing(excessive)}."
            advice = remedy
        for cause, _ in Counter(comparison.failure_causes).most_common(1):
            summary += f" The commonest cause: {cause!r:.200}."
        if skipped := comparison.skipped:
            counts["skipped"] = skipped
        if not _is_covered(skipped, len(comparison.items)):
            summary = (
                f"The judge left {skipped} of {skipped + len(comparison.items)} labelled "
                f"{words.items} without a {words.answer}, more than {_MOST_SKIPPED:.0%}, and they "
                f"may be the hard ones. {summary}"
            )
            advice = (
                f"Judge every labelled {words.item}. If the metric cannot apply to some, say so in "
                f"its `needs`, or leave them out of the labels. {advice or ''}"
            ).strip()
        outcome: Outcome = "inconclusive" if advice else "pass"
        return Check(outcome=outcome, summary=summary, advice=advice, counts=counts)

    def recheck(self, stored: StoredCheck) -> Conclusion:
        """Each system's own rate is not stored."""
        counts = stored.check.counts
        rate = counts.get("failures", 0) / (counts.get("calls") or 1)
        covered = _is_covered(counts.get("skipped", 0), stored.result.counts.get("items", 0))
        holds = covered and rate <= stored.thresholds.max_failure_rate
        return Conclusion("pass" if holds else "inconclusive")


CHECKERS = (LabelSources(), FailedCalls())


def _is_covered(skipped: int, scored: int) -> bool:
    return skipped <= _MOST_SKIPPED * (skipped + scored)
