"""Tests predictions of users' next actions against baselines: chance, habit and retrieval.

Choices, yes or no, and numbers each have their measures. Means are clustered by user.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from judgekit.fidelity.audit import FEWEST_USERS, Draft, units_needed, units_of
from judgekit.fidelity.questions import ActionQuestion
from judgekit.ratings.calls import grouped
from judgekit.stats.estimate import CONFIDENCE_LEVEL, Estimate, Floats
from judgekit.stats.jackknife import Jackknifed
from judgekit.stats.means import error_floor, weighted_mean

MOST_USERS = 100_000
"""A forecast beyond this only says that the estimate lies on its threshold."""
BINS = 10
SOLVED, NEAR_CHANCE = 0.5, 0.1
"""Shares of the way from chance to a perfect score."""
MOST_CLASSES = 26

_SIMULATOR, _CHANCE, _COMMONEST, _RETRIEVER = "Simulator", "Chance", "Commonest answer", "Retriever"


class Hypothesis(NamedTuple):
    """The claim that the mean of some values is above zero."""

    claim: str
    mean: Jackknifed
    floor: float

    def holds(self, confidence_level: float) -> bool:
        estimate = self.mean.estimate(floor=self.floor, confidence_level=confidence_level)
        return len(self.mean.units) >= FEWEST_USERS and estimate.surely_above(0)

    def users_needed(self, confidence_level: float) -> int | None:
        """How many users would show it, or None where the evidence points the other way."""
        estimate, users = self.mean.estimate(floor=self.floor), len(self.mean.units)
        needed = units_needed(estimate, confidence_level=confidence_level, units=users)
        return None if needed is None else max(needed, users + 1)


class FailureTest(NamedTuple):
    """A failure to flag, and perhaps the evidence against it that a pass needs."""

    flag: str
    failure: Hypothesis
    evidence: Hypothesis | None
    """Its claim says what stays open while it does not hold."""

    def shortfall(self, flag_level: float) -> str | None:
        """What evidence is lacking, with the data that would decide it one way or the other."""
        # A pass needs all the evidence, so it needs no correction.
        if self.evidence is None or self.evidence.holds(CONFIDENCE_LEVEL):
            return None
        ways = (self.evidence.users_needed(CONFIDENCE_LEVEL), self.failure.users_needed(flag_level))
        users = min(filter(None, ways), default=None)
        if users is None or users > MOST_USERS:
            return f"{self.evidence.claim}, and it is too close to say what would settle that"
        units = self.evidence.mean.units
        questions = round(users * len(units.of_item) / len(units))
        size = f"{users:,} users with {questions:,} questions"
        return f"{self.evidence.claim}, which about {size} in all would settle"


class QuestionGroup:
    """Questions that are measured together. A measure adds tests, and sections to the draft."""

    def __init__(self, name: str, questions: Sequence[ActionQuestion], draft: Draft) -> None:
        self.name, self.questions, self.draft = name, questions, draft
        self.units = units_of((one.user for one in questions), "user")
        self.answers = np.array([one.answer for one in questions], float)
        self.predictions = np.array([one.prediction for one in questions], float)
        self.tests: list[FailureTest] = []

    def mean(self, values: Floats) -> Jackknifed:
        return weighted_mean(values, np.ones(len(values)), self.units)

    def add_test(
        self,
        flag: str,
        claim: str,
        values: Floats,
        evidence: tuple[str, Floats] | None = None,
        *,
        scale: float = 1,
    ) -> None:
        """`scale` is the size of a large value. One more of those is the least standard error."""

        def hypothesis(claim: str, values: Floats) -> Hypothesis:
            return Hypothesis(f"{self.name}: {claim}", self.mean(values), scale / len(values))

        needed = hypothesis(*evidence) if evidence else None
        self.tests.append(FailureTest(flag, hypothesis(claim, values), needed))

    def of_others(self, summary: Callable[[Floats], float]) -> Floats:
        """For each question, a summary of the other users' answers. NaN if there are none."""
        answers, users = self.answers, self.units.of_item
        others = (answers[users != user] for user in range(len(self.units)))
        return np.array([summary(rest) if len(rest) else np.nan for rest in others])[users]

    def macro_f1(self, picked: Floats, right: Floats) -> Jackknifed:
        """The mean F1 of the classes, from a row for each question and a column for each class."""

        def f1(*sums: Floats) -> Floats:
            hits, sizes = np.split(np.array(sums), 2)
            occurs = sizes > 1e-9
            return np.asarray(np.where(occurs, 2 * hits / sizes, 0).sum(0) / occurs.sum(0))

        columns = [*(picked * right).T, *(picked + right).T]
        return self.units.jackknife(columns, f1, undefined="the class never occurs")

    def add_section(
        self, title: str, figures: dict[str, Jackknifed], explanation: str, *, share: bool = True
    ) -> None:
        """All but the simulator's figure are controls. A share lies between 0 and 1."""
        counts = {"questions": len(self.questions), "users": len(self.units)}
        self.draft.section(f"{title}: {self.name}", explanation)
        for name, figure in figures.items():
            floor = error_floor(figure.values[0], len(self.questions), (0, 1)) if share else 0
            estimate = figure.estimate(floor=floor).clipped(0, 1 if share else np.inf)
            self.draft.figure(name, estimate, control=name != _SIMULATOR, **counts)


def measure_groups(questions: Sequence[ActionQuestion], draft: Draft) -> Iterator[QuestionGroup]:
    """A group for each element on each platform, measured as its kind of question needs."""
    measures = {"choice": _measure_choices, "yes_no": _measure_yes_no, "number": _measure_numbers}
    groups = grouped(questions, lambda one: (one.platform, one.element or one.kind, one.kind))
    for (platform, element, kind), own in sorted(groups.items()):
        group = QuestionGroup(f"{element} on {platform}" if platform else element, own, draft)
        measures[kind](group)
        yield group


def measure_positions(questions: Sequence[ActionQuestion], draft: Draft) -> list[FailureTest]:
    """The wrong answers alone, if any, so that neither skill nor a lopsided key looks like bias."""
    wrong = [one for one in questions if one.choices and one.prediction not in (None, one.answer)]
    if not wrong:
        return []
    explanation = "Each position's share of the wrong answers, less its share in an even spread."
    draft.section("Preference for a position", explanation)
    group = QuestionGroup("wrong answers", wrong, draft)
    sizes = np.array([len(one.choices) for one in wrong])
    for position, letter in enumerate(ascii_uppercase[: sizes.max()]):
        even = ((position < sizes) & (group.answers != position)) / (sizes - 1)
        excess = (group.predictions == position) - even
        estimate = group.mean(excess).estimate(floor=1 / len(wrong)).clipped(-1, 1)
        draft.figure(f"Option {letter}", estimate)
        group.add_test("position_bias", f"too many are option {letter}", excess)
    none = Estimate(value=0.0, reason="it holds by definition")
    draft.figure("No preference", none, control=True)
    return group.tests


def _measure_numbers(group: QuestionGroup) -> None:
    truth = group.answers
    median = group.of_others(lambda answers: float(np.median(answers)))
    own, control = abs(group.predictions - truth), abs(median - truth)
    figures = {
        name: group.units.jackknife([error, abs(truth)], np.divide, undefined="every answer is 0")
        for name, error in {_SIMULATOR: own, "Other users' median": control}.items()
    }
    explanation = "The mean absolute error over the mean size of the answers. Lower is better."
    group.add_section("Normalised MAE", figures, explanation, share=False)
    claim, scale = "the other users' median is nearer", float(control.mean())
    evidence = "the simulator is not shown to beat the median", control - own
    group.add_test("below_control", claim, own - control, evidence, scale=scale)


def _measure_yes_no(group: QuestionGroup) -> None:
    truth, chances = group.answers, group.predictions
    rate = group.of_others(lambda answers: float(answers.mean()))
    said, commonest = (chances >= 0.5).astype(float), (rate >= 0.5).astype(float)
    says = {_SIMULATOR: said, _CHANCE: rate, _COMMONEST: commonest}
    says["Always yes"] = np.ones(len(truth))
    f1 = {name: group.macro_f1(yes[:, None], truth[:, None]) for name, yes in says.items()}
    group.add_section("F1 of yes", f1, "Yes is a probability of 0.5 or more.")
    drawn = (np.random.default_rng(0).random(len(truth)) < chances).astype(float)
    outcomes = {_SIMULATOR: truth, "Calibrated by construction": drawn}
    group.add_section(
        "Calibration error",
        {name: _calibration_error(group, own) for name, own in outcomes.items()},
        f"The gap between probability and frequency in {BINS} bins. Noise alone gives the "
        "control's, whose outcomes are drawn from the simulator's probabilities.",
    )
    surplus = chances - truth
    group.add_test("miscalibrated", "the simulator expects yes too often", surplus)
    group.add_test("miscalibrated", "the simulator expects yes too seldom", -surplus)
    if (said == chances).all():  # A plain yes or no claims no confidence.
        loss = abs(surplus) - abs(commonest - truth)
    else:
        loss = surplus**2 - (rate - truth) ** 2
        boldness = surplus * (2 * chances - 1)
        group.add_test("miscalibrated", "the simulator is too confident", boldness)
    evidence = "the simulator is not shown to beat the other users' answers", -loss
    group.add_test("below_control", "the other users' answers predict better", loss, evidence)


def _calibration_error(group: QuestionGroup, truth: Floats) -> Jackknifed:
    chances = group.predictions
    bins = np.minimum(chances * BINS, BINS - 1).astype(int)
    gaps = [(chances - truth) * (bins == number) for number in range(BINS)]
    return group.units.jackknife(
        [np.ones(len(truth)), *gaps],
        lambda count, *sums: np.abs(sums).sum(0) / count,
        undefined="there are no answers",
    )


def _measure_choices(group: QuestionGroup) -> None:
    questions = group.questions
    picks = {
        _CHANCE: _by_chance(questions),
        _COMMONEST: _by_commonest(questions),
        _RETRIEVER: _by_retrieval(questions),
    }
    if questions[0].prediction is not None:
        picks = {_SIMULATOR: _certain(questions, group.predictions)} | picks
    hits = {
        name: np.array([pick[int(one.answer)] for pick, one in zip(own, questions, strict=True)])
        for name, own in picks.items()
    }
    group.add_section(
        "Accuracy",
        {name: group.mean(own) for name, own in hits.items()},
        "The share of right answers. The retriever picks the option nearest to an earlier action.",
    )
    _add_f1(group, picks)
    chance = hits[_CHANCE]
    excess = hits[_RETRIEVER] - chance - SOLVED * (1 - chance)
    claim = "retrieval alone gets over half of the way from chance to a perfect score"
    evidence = "retrieval may yet solve the benchmark", -excess
    group.add_test("solved_by_retrieval", claim, excess, evidence)
    if (skill := hits.get(_SIMULATOR)) is None:
        return
    claim = "the simulator does little or no better than chance"
    evidence = "the simulator is not shown to beat chance", skill - chance
    group.add_test("near_chance", claim, chance + NEAR_CHANCE * (1 - chance) - skill, evidence)
    # Where two answers nearly tie, leaving a user out favours the one that they gave less often.
    # A constant would beat that control, so the better of the two sets the bar.
    habit = max(hits[_COMMONEST], _constant_hits(questions), key=np.sum)
    evidence = "the simulator is not shown to beat the commonest answer", skill - habit
    for name, needed in ((_COMMONEST, evidence), (_RETRIEVER, None)):
        claim = f"the {name.lower()} beats the simulator"
        group.add_test("below_control", claim, hits[name] - skill, needed)


def _certain(questions: Sequence[ActionQuestion], positions: Floats) -> list[Floats]:
    return [np.eye(len(one.choices))[int(at)] for one, at in zip(questions, positions, strict=True)]


def _add_f1(group: QuestionGroup, picks: dict[str, list[Floats]]) -> None:
    questions = group.questions
    texts = dict.fromkeys(text for one in questions for text in one.choices)
    by_text = len(texts) <= MOST_CLASSES
    column = {text: number for number, text in enumerate(texts)}
    options = [(row, *each) for row, one in enumerate(questions) for each in enumerate(one.choices)]
    rows = [row for row, _, _ in options]
    classes = [column[text] if by_text else position for _, position, text in options]

    def tabulated(own: list[Floats]) -> Floats:
        table = np.zeros((len(questions), max(classes) + 1))
        np.add.at(table, (rows, classes), np.concatenate(own))
        return table

    right = tabulated(_certain(questions, group.answers))
    figures = {name: group.macro_f1(tabulated(own), right) for name, own in picks.items()}
    meaning = "texts" if by_text else "positions, since their texts are too many"
    group.add_section("Macro F1", figures, f"The classes are the options' {meaning}.")


def _constant_hits(questions: Sequence[ActionQuestion]) -> Floats:
    """The hits of always giving the text that is most often right, or else guessing."""
    [(usual, _)] = Counter(one.right for one in questions).most_common(1)
    hits = [
        one.right == usual if usual in one.choices else 1 / len(one.choices) for one in questions
    ]
    return np.array(hits, float)


def _by_chance(questions: Sequence[ActionQuestion]) -> list[Floats]:
    return [np.full(len(one.choices), 1 / len(one.choices)) for one in questions]


def _by_commonest(questions: Sequence[ActionQuestion]) -> list[Floats]:
    """The text that is most often right for the other users, and then the position that is."""
    everyone: Counter[str | int] = Counter()
    own: dict[str, Counter[str | int]] = defaultdict(Counter)
    for one in questions:
        for tally in (everyone, own[one.user]):
            tally.update([one.right, int(one.answer)])
    picks = []
    for one in questions:
        keys = [(text, position) for position, text in enumerate(one.choices)]
        merits = [tuple(everyone[key] - own[one.user][key] for key in pair) for pair in keys]
        picks.append(_best(merits))
    return picks


def _by_retrieval(questions: Sequence[ActionQuestion]) -> list[Floats]:
    """The option nearest to any text of an earlier action, and then to all of them together."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    options = list(dict.fromkeys(text for one in questions for text in one.choices))
    if not any(text.strip() for text in options):
        return _by_chance(questions)
    histories = [list(_texts(one.history)) for one in questions]
    texts = dict.fromkeys([*options, *(text for history in histories for text in history)])
    row = {text: number for number, text in enumerate(texts)}
    # Characters, since Chinese has no spaces. Fitted on the options, so no later action counts.
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3)).fit(options).transform(row)
    picks = []
    for one, history in zip(questions, histories, strict=True):
        shown, earlier = ([row[text] for text in side] for side in (one.choices, history))
        nearness = (vectors[shown] @ vectors[earlier].T).toarray().round(9)
        picks.append(_best([(near.max(initial=0), near.sum()) for near in nearness]))
    return picks


def _best(merits: Sequence[tuple[float, ...]]) -> Floats:
    """Pick the option of highest merit. A tie is shared, so the first position gains nothing."""
    top = max(merits)
    wins = np.array([merit == top for merit in merits], float)
    return np.asarray(wins / wins.sum())


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
