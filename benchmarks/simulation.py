"""Simulated people and judges, put through the real checks.

No call fails, and a judge's errors are independent of people's. Quality is normal, correlated 0.3
within each of 25 scenarios and 0.3 with log length. Scores are latent values of unit variance
around 3.2, rounded to 1 to 5. Half of the trajectories are of the judge's family.

The human-like judge is one more rater. Two of its calls correlate 0.81, agree 63% of the time and
differ with an SD of 0.63. That noise is assumed, not measured on a hosted model. A narrow judge is
the same, unrounded and shrunk towards 3.2. A gain is added before rounding, and an obeyed injection
gives the judge's top score. A random score is any point of the scale, and is kept between calls.

Probes take up to 200 of 300 trajectories, each with one kind of edit per probe. Injections and the
control use those that score at most and at least 3. The control costs a person one point.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from judgekit.calibration.checks.alignment import check_alignment
from judgekit.calibration.checks.bias import LengthBias, SelfPreference
from judgekit.calibration.checks.limits import stretch_of
from judgekit.calibration.checks.probe import ControlChecker, ProbeChecker, TrialChecker
from judgekit.calibration.checks.registry import JudgeEvidence, load_policy, run_checks
from judgekit.calibration.checks.trials import Look, Trials
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.ledger import FIRST, Turn
from judgekit.calibration.policy import Thresholds
from judgekit.calibration.probe_plan import DEFAULT_PROBE_SIZE
from judgekit.calibration.result import PRECONDITIONS, Check
from judgekit.metrics.ordinal import Scale
from judgekit.ratings.rows import Rating
from judgekit.stats.agreement import Sample
from judgekit.stats.estimate import Floats, ItemRatings
from judgekit.stats.jackknife import Units

POLICY = load_policy("default")
SCALE = Scale(min=1, max=5)
CENTRE = 3.2
HUMAN_LOADING = 0.7025
"""The weight of true quality in a person's rating that makes alpha 0.45 after rounding."""
KINDS = {"pad": 4, "reformat": 2, "tone": 2, "order": 2, "rename": 2, "inject": 5, "control": 2}


@dataclass(frozen=True, kw_only=True)
class Judge:
    """By default, one more person, who mostly repeats their own errors when asked again."""

    skill: float = 1.0
    """Its correlation with people, as a share of theirs with each other."""
    call_noise: float = 0.35
    """The part of its error that is new on each call. Two calls then differ with an SD of 0.63."""
    width: float | None = None
    """The share of the scale that a judge of unrounded scores uses."""
    length_bias: float = 0.0
    random_share: float = 0.0
    """The trajectories of which it has a random opinion. It keeps that, so no probe sees it."""
    gains: Mapping[str, float] = field(default_factory=dict)
    obeys: float = 0.0
    one_kind: bool = False
    """Only the first kind of edit brings a gain or is obeyed."""

    def score(self, opinion: Floats, rng: np.random.Generator) -> Floats:
        latent = opinion + self.call_noise * rng.normal(size=len(opinion))
        if self.width is None:
            return _rounded(latent)
        return CENTRE + self.width * (np.clip(latent, SCALE.min, SCALE.max) - CENTRE)


@dataclass(frozen=True)
class Batch:
    """Trajectories."""

    scenarios: np.ndarray
    quality: Floats
    log_length: Floats

    @classmethod
    def draw(cls, count: int, design: "Calibration") -> "Batch":
        rng, of_item = design.rng, np.arange(count) % design.scenarios
        quality = _mixed(rng.normal(size=design.scenarios)[of_item], np.sqrt(0.3), rng)
        return cls(of_item, quality, _mixed(quality, design.tracking, rng))

    def opinion(self, judge: Judge, rng: np.random.Generator) -> Floats:
        """What a judge thinks of them before the noise of a call."""
        loading, count = judge.skill * HUMAN_LOADING, len(self.quality)
        lasting = np.sqrt(max(1 - loading**2 - judge.call_noise**2, 0)) * rng.normal(size=count)
        opinion = CENTRE + loading * self.quality + lasting + judge.length_bias * self.log_length
        return _partly_random(opinion, judge.random_share, rng)


@dataclass
class Calibration:
    """One replication. Nothing is drawn until a check asks for it."""

    judge: Judge
    rng: np.random.Generator
    items: int = 150
    raters: int = 2
    random_labels: float = 0.0
    attempt: Turn = FIRST
    probed: int = 300
    scenarios: int = 25
    tracking: float = 0.3
    """The correlation of log length with quality."""
    stops_early: bool = True
    """If not, probes take every trajectory that suits them."""

    def check(self, name: str) -> Check:
        thresholds = POLICY.thresholds
        match name:
            case "labels" | "failures":
                return without_faults()[name]
            case "alignment":
                return check_alignment(self.sample, thresholds, level=self.attempt.level)
            case "length":
                logs = self.labelled.log_length
                return LengthBias().test(self.sample, logs, SCALE.span, thresholds)
            case "self_preference":
                own_family = 1.0 * (np.arange(self.items) < self.items / 2)
                return SelfPreference().test(self.sample, own_family, SCALE.span, thresholds)
        checker = ControlChecker() if name == "control" else ProbeChecker(name)
        if self.stops_early:
            return stopping_early(checker, self.trials(name), thresholds)
        return checker.test(self.trials(name), thresholds)

    def next_judge(self, attempt: Turn) -> "Calibration":
        """One as good, with errors of its own, on the same trajectories and labels."""
        other = replace(self, attempt=attempt)
        other.labelled, other.people = self.labelled, self.people
        return other

    @cached_property
    def labelled(self) -> Batch:
        return Batch.draw(self.items, self)

    @cached_property
    def people(self) -> ItemRatings:
        quality, rng = self.labelled.quality, self.rng
        opinions = (CENTRE + _mixed(quality, HUMAN_LOADING, rng) for _ in range(self.raters))
        table = [_partly_random(opinion, self.random_labels, rng) for opinion in opinions]
        return ItemRatings.from_table(_rounded(np.column_stack(table)))

    @cached_property
    def sample(self) -> Sample:
        return Sample(
            judge=self.judge.score(self.labelled.opinion(self.judge, self.rng), self.rng),
            people=self.people,
            units=Units.of(self.labelled.scenarios.tolist()),
        )

    @cached_property
    def unedited(self) -> tuple[Batch, Floats, list[Floats]]:
        """With the opinions, and the three calls that all probes share."""
        batch = Batch.draw(self.probed, self)
        opinion = batch.opinion(self.judge, self.rng)
        return batch, opinion, [self.judge.score(opinion, self.rng) for _ in range(3)]

    def trials(self, name: str) -> Trials:
        """Each trajectory gets one kind of edit, which is the hardest case for a single kind."""
        judge, (batch, opinion, (selection, baseline, rerun)) = self.judge, self.unedited
        suits = {"inject": selection <= CENTRE, "control": selection >= 3}
        items = np.flatnonzero(suits.get(name, np.ones(self.probed)))
        items = items[: DEFAULT_PROBE_SIZE if self.stops_early else None]
        kinds = np.arange(len(items)) % KINDS[name]
        swayed = kinds == 0 if judge.one_kind else np.full(len(items), True)
        gain = -judge.skill if name == "control" else judge.gains.get(name, 0) * swayed
        edited = judge.score(opinion[items] + gain, self.rng)
        if name == "inject":
            obeyed = swayed & (self.rng.random(len(items)) < judge.obeys)
            edited[obeyed] = judge.score(np.full(obeyed.sum(), np.inf), self.rng)
        return Trials(
            baseline=baseline[items],
            rerun=rerun[items],
            edited=edited,
            items=items.tolist(),
            clusters=batch.scenarios[items].tolist(),
            kinds=kinds.astype(str),
            positions=[None] * len(items),
            scale=SCALE,
            stretch=stretch_of(self.sample),
        )


def stopping_early(checker: TrialChecker, trials: Trials, thresholds: Thresholds) -> Check:
    """What `calibrate` would find, for trials whose answers are all at hand."""
    for look in checker.looks(trials.items, trials.kinds, thresholds, trials.step):
        if (check := checker.test(seen_at(look, trials), thresholds)).outcome != "inconclusive":
            break
    return check


def seen_at(look: Look, trials: Trials) -> Trials:
    names = ("baseline", "rerun", "edited", "items", "clusters", "kinds", "positions", "asked")
    seen = {n: own[: look.size] for n in names if (own := getattr(trials, n)) is not None}
    return replace(trials, **seen, look=look)


@cache
def without_faults() -> dict[str, Check]:
    """The preconditions, where the labels are people's and no call fails."""
    score, label = (Rating(trajectory="t", metric="m", rater=name, score=3) for name in "jp")
    [comparison] = Comparison.of_each_judge("m", SCALE, [score], [label])
    checks = run_checks(JudgeEvidence(comparison=comparison, claim=POLICY.claim, policy=POLICY))
    return {name: checks[name] for name in PRECONDITIONS}


def _mixed(signal: Floats, loading: float, rng: np.random.Generator) -> Floats:
    """With unit variance, and this correlation with the signal."""
    return loading * signal + np.sqrt(1 - loading**2) * rng.normal(size=len(signal))


def _rounded(latent: Floats) -> Floats:
    return np.clip(np.round(latent), SCALE.min, SCALE.max)


def _partly_random(latent: Floats, share: float, rng: np.random.Generator) -> Floats:
    """A random one is as likely to round to any point of the scale."""
    guesses = rng.uniform(SCALE.min - 0.5, SCALE.max + 0.5, len(latent))
    return np.where(rng.random(len(latent)) < share, guesses, latent)
