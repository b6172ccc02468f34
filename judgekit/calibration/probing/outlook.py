"""What is known of a verdict before the first probe call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, log, log1p

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.policy import Policy
from judgekit.calibration.probing.plan import INJECT, Examination
from judgekit.calibration.verdict import Check, Verdict, blockers, decide
from judgekit.errors import listing
from judgekit.stats.estimate import CONFIDENCE_LEVEL
from judgekit.stats.jackknife import Units


@dataclass(frozen=True)
class Outlook:
    policy: Policy
    labelled: Callable[[Comparison], Mapping[str, Check]]
    """Gives the checks that need no call."""

    def futile(self, comparison: Comparison) -> Check | None:
        """What to report in place of probes that cannot settle the verdict either way."""
        if decide(self.labelled(comparison), self.policy) is Verdict.REJECTED:
            why = "the labels already reject the judge"
        elif len(Units.of(comparison.clusters.values(), self.policy.claim)) < 2:
            why = "one scenario gives no interval for new scenarios"
        else:
            return None
        return Check(
            outcome="not_run",
            summary=f"No call was made, as {why}.",
            advice="To probe it all the same, give --probe-size.",
        )

    def warnings(self, examinations: Sequence[Examination]) -> list[str]:
        """Each reason why no outcome of the calls can give trust, once."""
        doomed: dict[str, list[str]] = {}
        for examination in examinations:
            if obstacle := next(self._obstacles(examination), None):
                doomed.setdefault(obstacle, []).append(" on ".join(examination.comparison.key))
        return [
            f"These calls cannot make {listing(names, 3)} trusted. {obstacle} They can still "
            "show a fault, and they are stored for the next calibration."
            for obstacle, names in doomed.items()
        ]

    def _obstacles(self, examination: Examination) -> Iterator[str]:
        comparison, thresholds = examination.comparison, self.policy.thresholds
        scenarios = len({comparison.clusters[item] for item in comparison.items})
        if self.policy.claim == "new_scenarios" and scenarios < thresholds.min_scenarios:
            yield (
                f"That takes {thresholds.min_scenarios} labelled scenarios (found {scenarios}), "
                "or --claim these_scenarios."
            )
        checks = self.labelled(comparison)
        yield from (checks[name].summary for name in blockers(checks, self.policy))
        for name in dict.fromkeys(s.check for s in examination.series):
            edited = {t.item for s in examination.series if s.check == name for t in s.trials}
            if name in self.policy.require and len(edited) < (least := self._fewest_pairs(name)):
                but = " unless plain reruns jump more often" if name == INJECT else ""
                yield f"`{name}` edits {len(edited)} trajectories, and a pass takes {least}{but}."

    def _fewest_pairs(self, check: str) -> int:
        thresholds = self.policy.thresholds
        # Even with no jump at all, the exact bound on their rate must fall below its limit.
        clean = ceil(log(1 - CONFIDENCE_LEVEL) / log1p(-thresholds.max_jump_rate))
        return max(thresholds.min_items, clean if check == INJECT else 0)
