"""A map from judges' answers to people's scale: its features, predictors and held-out accuracy."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from judgekit.files.models import Name, StrictModel, digest
from judgekit.llm.adjustment import Curve
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.rubric import StoredKind
from judgekit.ratings.calls import Item, call_status, counted_call, grouped, item_of, split_calls
from judgekit.ratings.rows import Rating
from judgekit.ratings.scales import Ends
from judgekit.stats.agreement import Sample, pearson
from judgekit.stats.estimate import Estimate, Floats, Indices, ItemRatings, Mask
from judgekit.stats.jackknife import Jackknifed, Units
from judgekit.stats.regression import rising_curve

_FOLDS = 10

# Strongest first, so that a tie goes to the simpler fit.
_PENALTIES = np.logspace(5, -1, 13)
_OFFSET_PENALTIES = (1000.0, 100.0, 30.0, 10.0, 3.0, 1.0)
# Keeps a probability that hardly varies from getting a weight that explodes on new data.
_LEAST_SPREAD = 0.25


Answers = Mapping[tuple[str, str], Mapping[Item, Rating]]
"""By judge and metric, one rating for each trajectory."""


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """One row per label, so a trajectory that several people rated has several."""

    features: Floats
    labels: Floats
    raters: NDArray[np.str_]
    scenarios: Indices

    def only(self, keep: Mask) -> Self:
        return type(self)(**{name: column[keep] for name, column in vars(self).items()})

    def folds(self) -> Iterator[Mask]:
        """What each fold holds out: whole scenarios, since their episodes resemble each other."""
        names, scenario = np.unique(self.scenarios, return_inverse=True)
        fold = np.random.default_rng(0).permutation(len(names))[scenario] % _FOLDS
        return (fold == number for number in range(min(_FOLDS, len(names))))


class Monotone(StrictModel):
    method: Literal["monotone"] = "monotone"
    knots: Curve = Field(min_length=1)
    """(judge's score, people's mean). Straight between the knots, and level beyond them."""
    width: ClassVar[int] = 1
    offsets: ClassVar[Mapping[str, float]] = {}

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        return cls(knots=rising_curve(data.features[:, 0], data.labels))

    def predict(self, features: Floats) -> Floats:
        scores, means = np.array(self.knots).T
        return np.asarray(np.interp(features[:, 0], scores, means))


class Combined(StrictModel):
    method: Literal["combined"] = "combined"
    intercept: float
    weights: tuple[float, ...]
    """One per feature, in the order of the inputs."""
    offsets: dict[str, float]
    """How much higher each rater scores than a typical one."""
    penalty: float
    offset_penalty: float
    """An offset is shrunk as if its rater had given this many further, typical labels."""

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        """With the two penalties that predict the labels of held-out scenarios best."""
        errors = np.zeros((len(_OFFSET_PENALTIES), len(_PENALTIES)))
        for held in data.folds():
            ridge, test = _Ridge(data.only(~held)), data.only(held)
            for row, offset_penalty in enumerate(_OFFSET_PENALTIES):
                errors[row] += ridge.squared_errors(test, offset_penalty)
        best, column = np.unravel_index(errors.argmin(), errors.shape)
        ridge = _Ridge(data)
        intercepts, weights, offsets = ridge.solve(_OFFSET_PENALTIES[best])
        return cls(
            intercept=float(intercepts[column]),
            weights=tuple(weights[:, column].tolist()),
            offsets=dict(zip(ridge.raters.tolist(), offsets[:, column].tolist(), strict=True)),
            penalty=float(_PENALTIES[column]),
            offset_penalty=_OFFSET_PENALTIES[best],
        )

    @property
    def width(self) -> int:
        return len(self.weights)

    def predict(self, features: Floats) -> Floats:
        return np.asarray(self.intercept + features @ np.array(self.weights), float)


Predictor = Monotone | Combined


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """For each label, what a fit that never saw it expects."""

    mean: Floats
    after: Floats
    knowing_rater: Floats

    @classmethod
    def of(
        cls, predictor: Predictor, data: TrainingData, *, mean: float, scale: MetricKind
    ) -> Self:
        typical = predictor.predict(data.features)
        # A rater who gave no label is taken to be typical.
        own = typical + [predictor.offsets.get(rater, 0.0) for rater in data.raters]
        return cls(
            mean=np.full(len(typical), mean),
            after=typical.clip(scale.min, scale.max),
            knowing_rater=own.clip(scale.min, scale.max),
        )

    @classmethod
    def cross_fitted(
        cls, fit: Callable[[TrainingData], Predictor], data: TrainingData, scale: MetricKind
    ) -> Self:
        """`fit` runs anew in each fold, so its choice of penalties is held out too."""
        mean, after, knowing_rater = np.empty((3, len(data.labels)))
        for held in data.folds():
            rest = data.only(~held)
            fold = cls.of(fit(rest), data.only(held), mean=rest.labels.mean(), scale=scale)
            mean[held], after[held], knowing_rater[held] = fold.mean, fold.after, fold.knowing_rater
        return cls(mean=mean, after=after, knowing_rater=knowing_rater)


class Accuracy(StrictModel):
    """Against individual labels."""

    rmse: Estimate
    pearson: Estimate


class HeldOut(StrictModel):
    labels: int
    scenarios: int
    before: Accuracy
    after: Accuracy
    knowing_rater: Accuracy
    """With the offset of whoever gave the label, where the map has offsets."""
    always_mean: Estimate
    """The RMSE of answering the mean of the fitted labels, whatever the judge says."""
    gain: Estimate
    """The RMSE before, less that after."""
    gain_over_mean: Estimate


class Input(StrictModel):
    """One judge's answers on one metric, as a map reads them."""

    judge: Name
    metric: Name
    fingerprint: str | None
    """None for a table that gives none, which binds the map to the judge's name alone."""
    scale: StoredKind | None
    values: tuple[str, ...] = ()
    """The values of the scale whose probabilities are the features. Without any, the score is."""
    judge_scale: Ends | None = Field(default=None, exclude_if=lambda ends: ends is None)
    """The scores in the judge's table that stand for the ends of `scale`, if they differ."""

    @field_validator("judge_scale")
    @classmethod
    def _check_ends(cls, ends: Ends | None) -> Ends | None:
        if ends and ends[0] == ends[1]:
            raise ValueError("its two ends are the same. Fit the recalibration again.")
        return ends

    @property
    def key(self) -> tuple[str, str]:
        return self.judge, self.metric

    def __str__(self) -> str:
        return f"{self.judge} on {self.metric}"

    def lack(self, answer: Rating | None) -> str | None:
        """Why this answer gives no features, if it does not."""
        if answer is None:
            return f"there is no rating by {self}"
        if answer.score is None:
            return f"{self} is {answer.status}" + (f": {answer.error}" if answer.error else "")
        if self.scale and answer.score not in self.scale:
            return f"{self} gave {answer.score:g}, which is off the scale {self.scale}"
        if self.values and not answer.distribution:
            return f"{self} gave no distribution, and the map was fitted on one"
        if self.values and set(self.values).isdisjoint(answer.distribution or ()):
            return f"{self} gave a distribution over other values than {', '.join(self.values)}"
        return None


class Map(StrictModel):
    """From judges' answers to the label that a person would give on one metric."""

    name: Name
    """The rater of the rows that it gives."""
    metric: Name
    scale: StoredKind
    inputs: tuple[Input, ...] = Field(min_length=1)
    predictor: Predictor = Field(discriminator="method")
    radius: float | None = Field(ge=0)
    """Half the width of a range. None where too few scenarios leave only the whole scale."""
    radius_knowing_rater: float | None = Field(ge=0)
    held_out: HeldOut

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if sum(len(each.values) or 1 for each in self.inputs) != self.predictor.width:
            raise ValueError("the inputs do not match the predictor. Fit the recalibration again.")
        return self

    def __str__(self) -> str:
        return f"{self.name} on {self.metric}"

    def fingerprint(self, rater: str | None) -> str:
        """Another fit is another judge."""
        fields = self.model_dump(mode="json", include={"metric", "scale", "inputs", "predictor"})
        return digest([fields, rater])


def held_out(data: TrainingData, before: Floats, predicted: Predictions) -> HeldOut:
    units, count = Units.of(data.scenarios.tolist()), len(data.labels)
    people = ItemRatings(items=np.arange(count), scores=data.labels, size=count)

    def rmse(scores: Floats) -> Jackknifed:
        return units.jackknife(
            [(scores - data.labels) ** 2, np.ones(count)],
            lambda squares, labels: np.sqrt(np.maximum(squares, 0) / labels),
            undefined="there are no labels",
        )

    def accuracy(scores: Floats) -> Accuracy:
        correlation = pearson(Sample(judge=scores, people=people, units=units))
        return Accuracy(
            rmse=rmse(scores).estimate().clipped(0, np.inf),
            pearson=correlation.estimate().clipped(-1, 1),
        )

    return HeldOut(
        labels=count,
        scenarios=len(units),
        before=accuracy(before),
        after=accuracy(predicted.after),
        knowing_rater=accuracy(predicted.knowing_rater),
        always_mean=accuracy(predicted.mean).rmse,
        gain=(rmse(before) - rmse(predicted.after)).estimate(),
        gain_over_mean=(rmse(predicted.mean) - rmse(predicted.after)).estimate(),
    )


def answers_in(scores: Iterable[Rating]) -> Answers:
    return {
        key: {item: _first_answer(own) for item, own in grouped(rows, item_of).items()}
        for key, rows in grouped(scores, lambda row: (row.rater, row.metric)).items()
    }


def digests_in(scores: Iterable[Rating]) -> dict[tuple[str, str], str | None]:
    """The fingerprint behind the scores of each judge and metric."""
    return {(row.rater, row.metric): row.fingerprint for row in scores if row.status == "ok"}


def lacks(inputs: Iterable[Input], answers: Answers, item: Item) -> list[str]:
    return [lack for each in inputs if (lack := each.lack(answers[each.key].get(item)))]


def features(inputs: Iterable[Input], answers: Answers, item: Item) -> list[float | None]:
    """Of a trajectory that `lacks` nothing."""
    found: list[float | None] = []
    for each in inputs:
        answer = answers[each.key][item]
        shares = answer.distribution or {}
        found += [shares.get(value, 0.0) for value in each.values] or [answer.score]
    return found


def _first_answer(rows: Iterable[Rating]) -> Rating:
    """The call that a calibration would count, with its agents averaged."""
    call = counted_call(split_calls(rows))
    deciding = [row for row in call if row.status == call_status(call)]
    if not (scores := [row.score for row in deciding if row.score is not None]):
        return deciding[0]
    mean = {"score": fmean(scores), "distribution": _mean_distribution(deciding)}
    return deciding[0].model_copy(update=mean)


def _mean_distribution(agents: list[Rating]) -> dict[str, float] | None:
    shares: dict[str, float] = {}
    for row in agents:
        given = row.distribution or {}
        total = sum(given.values())
        if total <= 0 or min(given.values()) < 0:
            return None
        for value, probability in given.items():
            shares[value] = shares.get(value, 0.0) + probability / total / len(agents)
    return shares


class _Ridge:
    """The normal equations with the offsets eliminated, so that a crowd of raters costs little."""

    def __init__(self, data: TrainingData) -> None:
        self.raters, rater = np.unique(data.raters, return_inverse=True)
        self._centre = data.features.mean(axis=0)
        self._spread = np.maximum(data.features.std(axis=0), _LEAST_SPREAD)
        standard = (data.features - self._centre) / self._spread
        columns = np.column_stack([np.ones(len(standard)), standard, data.labels])
        self._products = columns.T @ columns
        self._sums = np.zeros((len(self.raters), columns.shape[1]))
        np.add.at(self._sums, rater, columns)

    def solve(self, offset_penalty: float) -> tuple[Floats, Floats, Floats]:
        """The intercepts, weights and offsets, with a column for each of the penalties."""
        shrunken = self._sums / (self._sums[:, :1] + offset_penalty)
        products = self._products - self._sums.T @ shrunken
        penalised = np.diag([0.0] + [1.0] * len(self._centre))
        systems = products[:-1, :-1] + _PENALTIES[:, None, None] * penalised
        solved = np.linalg.solve(systems, products[:-1, -1]).T
        weights = solved[1:] / self._spread[:, None]
        offsets = shrunken[:, -1:] - shrunken[:, :-1] @ solved
        return solved[0] - self._centre @ weights, weights, offsets

    def squared_errors(self, test: TrainingData, offset_penalty: float) -> Floats:
        intercepts, weights, offsets = self.solve(offset_penalty)
        place = np.searchsorted(self.raters, test.raters).clip(max=len(self.raters) - 1)
        known = self.raters[place] == test.raters
        predicted = intercepts + test.features @ weights + offsets[place] * known[:, None]
        return np.asarray(((predicted - test.labels[:, None]) ** 2).sum(axis=0))
