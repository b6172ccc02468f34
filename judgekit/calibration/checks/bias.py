"""Does the judge add points for a trait that people give nothing for: length, or its own family?"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from judgekit.calibration.checks.limits import Conclusion, Limit, Margin, SampleSize, stretch_of
from judgekit.calibration.checks.registry import Checker, JudgeEvidence, StoredCheck
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.policy import Thresholds, on_scale
from judgekit.calibration.result import Check, not_run, with_worst
from judgekit.calibration.scored import Scored
from judgekit.calibration.worst_cases import worst_examples
from judgekit.stats.agreement import Sample
from judgekit.stats.estimate import LABELS_TO_REJECT, Estimate, Floats, Mask, centred, unless_lucky
from judgekit.stats.jackknife import Jackknifed
from judgekit.stats.regression import excess_slope, partial_slope

_MODELS = {
    "gpt": r"(chat)?gpt(?![-_]?(j|neox?)\b)|o[134](?=$|-(mini|pro|preview|20))",
    "claude": "claude",
    "gemini": "gemini|gemma",
    "llama": "(code|tiny)?llama",
    "mistral": "mistral|mixtral|ministral|codestral|magistral",
    "qwen": "qwen|qwq",
    "deepseek": "deepseek",
    "grok": "grok",
    "phi": r"phi(?=-?\d)",
    "command": "command-[ra]",
    "glm": "(chat)?glm",
    "kimi": "kimi",
    "t5": r"t5\b",
    "smollm": "smollm",
}
_MAKERS = {"openai": "gpt", "anthropic": "claude", "google": "gemini", "meta": "llama"}

_PICKED = not_run("The labels are not a random sample.")


class Bias(Checker):
    """Tests the judge's excess over people against a trait, as the trait may really be better.

    Where the labels follow the trait, a narrow or noisy judge has such an excess merely by staying
    flat. So it is blamed only if it also tells apart trajectories that people find equally good.
    """

    trait: str
    statistic: str
    """The estimate's name in the certificate."""
    meaning: str
    standardised: bool
    unit: str
    more: str
    less: str
    """The items that have more of the trait, and less."""
    counted: str
    remedy: str
    threshold: str
    """The field of `Thresholds` that holds the excess that is allowed."""
    withholds = False
    """Whether a warning stands against trust."""

    def test(
        self, sample: Sample, values: Floats, span: float, thresholds: Thresholds, items: int = 0
    ) -> Check:
        """`values` holds the trait. `items` is given where each has several of them."""
        margin, words = self._margin(thresholds, span), self.kind.words
        counts = {"items": items or len(values), "units": len(sample.units)}
        size = SampleSize(counts, thresholds, self.counted, sample.units.name)

        def measured(slope: Callable[..., Jackknifed], of: Sample) -> Estimate:
            estimate = slope(of, values, standardised=self.standardised).estimate()
            # On enough for a pass, the policy has the interval decide, however few the items.
            return unless_lucky(estimate, size.count) if size.lacks else estimate

        excess, partial = measured(excess_slope, sample), measured(partial_slope, sample)
        found = {self.statistic: excess, f"partial_{self.statistic}": partial}
        note = (
            f"Its excess over the labels {self.unit} is {excess}, or {partial} "
            f"among equally good {words.rivals}, and the margin is {margin:g}."
        )
        if (stretch := stretch_of(sample) or 1) > 1:
            stretched = measured(excess_slope, replace(sample, judge=sample.judge * stretch))
            found[f"stretched_{self.statistic}"] = stretched
            note += f" With its {words.answer}s stretched to the labels' spread, it is {stretched}."
        if excess.value is None:
            note = f"It was not measured, as {excess.reason}."
        return self._conclusion(found, size, margin).check(found, counts, note)

    def margins(self, stored: StoredCheck) -> Mapping[str, Margin]:
        margin = self._margin(stored.thresholds, stored.result.scale.span)
        meanings = {
            self.statistic: self.meaning,
            f"partial_{self.statistic}": "among equally good ones",
            f"stretched_{self.statistic}": "at the labels' spread",
        }
        return {name: Margin(meaning, -margin, margin) for name, meaning in meanings.items()}

    def recheck(self, stored: StoredCheck) -> Conclusion:
        margin = self._margin(stored.thresholds, stored.result.scale.span)
        return self._conclusion(stored.check.estimates, stored.size, margin)

    def _margin(self, thresholds: Thresholds, span: float) -> float:
        return on_scale(getattr(thresholds, self.threshold), span)

    def _conclusion(
        self, estimates: Mapping[str, Estimate], size: SampleSize, margin: float
    ) -> Conclusion:
        plain = estimates.get(self.statistic, Estimate())
        excess, partial, to_clear = (
            Limit(estimates.get(f"{way}{self.statistic}", plain), -margin, margin)
            for way in ("", "partial_", "stretched_")
        )
        favoured = self.more if (plain.value or 0) > 0 else self.less
        agree = (plain.value or 0) * (partial.estimate.value or 0) > 0
        if size.count < LABELS_TO_REJECT and size.lacks:
            return size.unsettled("There are too few labels to tell.", [])
        if agree and excess.broken and partial.broken:
            return Conclusion("fail", f"The judge favours {favoured}.", self.remedy)
        if to_clear.holds:
            if size.lacks:
                return size.unsettled("There are too few labels to clear the judge.", [])
            return Conclusion("pass", f"The judge treats {self.trait} as the labels do.")
        if agree and excess.exceeded and partial.exceeded:
            to_clear = max((o for o in (excess, partial) if not o.broken), key=lambda o: o.growth)
        if agree and excess.suspect and partial.suspect:
            found = size.unsettled(f"Warning: the judge seems to favour {favoured}.", [to_clear])
            advice = f"This withholds trust. {self.remedy} Or label more. {found.advice}"
            return found._replace(advice=advice, withholds=True) if self.withholds else found
        if to_clear.broken:
            summary = (
                f"A bias for {self.trait} cannot be told apart from how narrowly or loosely the "
                "judge follows the labels."
            )
            return Conclusion("inconclusive", summary, "More labels would probably not settle it.")
        return size.unsettled("A bias in the judge is neither shown nor ruled out.", [to_clear])


class LengthBias(Bias):
    name, rank = "length", 20
    trait = "length"
    statistic, meaning, standardised = "slope", "excess for length, per SD", True
    unit = "per standard deviation of log length"
    more, less = "longer trajectories", "shorter trajectories"
    counted = "labelled trajectories with a length"
    remedy = "Try another judge, or have the question say that length earns nothing."
    threshold, warns, withholds = "length_margin", True, True

    def run(self, evidence: JudgeEvidence) -> Check | None:
        comparison = evidence.comparison
        if not comparison.kind.ordered:
            return None
        if not (lengths := comparison.lengths):
            advice = "Add a length column to the table, to test for a bias towards length."
            return not_run("No labelled trajectory has a length.", advice)
        if comparison.looks_picked:
            return _PICKED
        sample = comparison.sample(evidence.claim, lengths)
        logs = np.log(list(lengths.values()))
        check = self.test(sample, logs, comparison.scale.span, evidence.thresholds)
        pull = sample.excess * centred(logs)
        kinds = {item: f"length {length:g}" for item, length in lengths.items()}
        return with_worst(check, worst_examples(comparison, kinds, pull * np.sign(pull.sum())))


class SelfPreference(Bias):
    name, rank = "self_preference", 30
    trait = "its own family"
    statistic, meaning, standardised = "gap", "excess for its own family", False
    unit = "for its own family, less that for the others,"
    more, less = "systems of its own family", "systems of other families"
    counted = "labelled trajectories"
    remedy = "Use a judge from a family that none of the systems belongs to."
    threshold = "self_preference_margin"

    def run(self, evidence: JudgeEvidence) -> Check | None:
        comparison = evidence.comparison
        if not comparison.kind.ordered:
            return None
        families = _judge_families(comparison.judge.name, comparison.scored, evidence.judge)
        if not families:
            return not_run("The judge's family is unknown: its settings can name a `family`.")
        own, named = _of_families(comparison, families), " or ".join(sorted(families))
        if not own.any():
            return not_run(
                f"No labelled system is known to be of the judge's family, {named}: "
                "a trajectory can name its `metadata.family`."
            )
        if own.all():
            return not_run(f"Every labelled system is of the judge's family, {named}.")
        if comparison.looks_picked:
            return _PICKED
        sample = comparison.sample(evidence.claim)
        pull, kinds = sample.excess * own, dict.fromkeys(comparison.items, "own family")
        if not comparison.higher_is_better:  # Only differences count, so a change of sign will do.
            people = replace(sample.people, scores=-sample.people.scores)
            sample = replace(sample, judge=-sample.judge, people=people)
        check = self.test(sample, own.astype(float), comparison.scale.span, evidence.thresholds)
        return with_worst(check, worst_examples(comparison, kinds, pull * np.sign(pull.sum())))


CHECKERS = (LengthBias(), SelfPreference())


# Model families


def inferred_family(name: str) -> str | None:
    """From the model's own name, not its provider's: `openai/` fronts any compatible server."""
    model = name.rpartition("/")[2].casefold()
    found = [f for f, words in _MODELS.items() if re.search(f"(?<![a-z])({words})(?![a-z])", model)]
    return found[0] if len(found) == 1 else None


def _judge_families(name: str, scored: Scored | None, judge: object) -> set[str]:
    """`judge` is the user's own object, if it was passed. A panel has its members' families."""
    if stated := _stated(getattr(judge, "family", None)):
        return {stated}
    settings = (scored and scored.settings) or {"model": scored.fingerprint.model if scored else ""}
    families = {
        _stated(member.get("family")) or inferred_family(member["model"])
        for member in settings.get("members") or [settings]
    }
    return {family for family in families if family} or set(filter(None, [inferred_family(name)]))


def _stated(family: object) -> str | None:
    if not isinstance(family, str):
        return None
    word = family.strip().casefold()
    return _MAKERS.get(word) or inferred_family(word) or word or None


def _of_families(comparison: Comparison, families: set[str]) -> Mask:
    """Marks the items whose system is of one of these families."""
    stated: dict[str | None, str] = {}
    for one in comparison.trajectories():
        if one.system not in stated and (family := _stated(one.metadata.get("family"))):
            stated[one.system] = family
    systems = [system for system, *_ in comparison.items]
    family_of = {name: stated.get(name) or inferred_family(name or "") for name in set(systems)}
    return np.array([family_of[name] in families for name in systems], bool)
