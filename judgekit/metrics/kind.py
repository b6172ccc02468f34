"""What a kind of metric is, and how one is found by its name.

A metric's `scale` is its kind. Whatever differs between kinds is a method here, so that no other
code asks which kind it has. The defaults treat answers as amounts: they are averaged and
correlated. A new kind has a `name`, which a rubric gives as `scale: NAME`. It may start from
`Scale` or `Categories`, which bring their prompts.
"""

from __future__ import annotations

import json
import pkgutil
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from math import fsum
from numbers import Real
from pathlib import Path
from random import Random
from string import ascii_uppercase
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import BeforeValidator, Field, model_validator

from judgekit.errors import suggest
from judgekit.files.models import StrictModel
from judgekit.files.tables import is_missing
from judgekit.metrics.prompts import (
    BLOCK,
    CHAT,
    SHORT,
    ChatTemplate,
    ModelAnswer,
    ShortTemplate,
    fenced,
)

if TYPE_CHECKING:
    from judgekit.stats.agreement import Sample
    from judgekit.stats.estimate import Estimate, Floats, ItemRatings
    from judgekit.stats.jackknife import Jackknifed, Units

Aggregate = Literal["mean", "median"]
AGGREGATES: Mapping[Aggregate, Callable[[Sequence[float]], float]] = {
    "mean": statistics.mean,
    "median": statistics.median,
}
Level = Literal["unit", "trajectory"]
"""What people labelled, and so what a result covers."""
NO_NUMBER = "is not a number"

_LONGEST_ENUM = 101
_NAMED: dict[str, type[MetricKind]] = {}


class Asked(Protocol):
    """What a kind reads of a `Metric`."""

    @property
    def name(self) -> str: ...
    @property
    def question(self) -> str: ...
    @property
    def scale(self) -> MetricKind: ...
    @property
    def meanings(self) -> Mapping[int, str]: ...
    @property
    def higher_is_better(self) -> bool: ...
    @property
    def rates_agents(self) -> bool: ...


class Answered(Protocol):
    """Whatever holds an answer: a rating, a judgment or a `Value`."""

    @property
    def score(self) -> float | None: ...
    @property
    def label(self) -> str | None: ...


class Value(NamedTuple):
    """An answer, in the fields that a rating has for it."""

    score: float | None = None
    label: str | None = None


class Decided(NamedTuple):
    """An answer and how it came about, in the fields that a judgment has for them."""

    score: float | None = None
    label: str | None = None
    method: str | None = None
    distribution: dict[str, float] | None = None
    probability: float | None = None


class UndecidedError(Exception):
    """Several answers do not make one. The message says why."""


class Series(NamedTuple):
    """One number for each answer, whose mean is a figure of a summary."""

    label: str | None
    """The label whose share the mean is. None for a mean of the answers themselves."""
    scale: MetricKind
    """The range of the numbers."""
    of: Callable[[Answered], float | None]


STATISTICS = {
    "pearson": "Pearson's r, judge with a single label",
    "human_alpha": "Krippendorff's alpha among the labels",
    "spearman": "Spearman's rho, with the mean label",
    "kendall": "Kendall's tau-b, with the mean label",
    "kappa": "Quadratic kappa",
    "offset": "Offset, judge less labels",
    "mean_absolute_error": "Mean absolute error, with the mean label",
    "exact_agreement": "Share in exact agreement, after rounding",
    "within_one": "Share within one point, after rounding",
    "repeat_alpha": "Alpha among the judge's repeats",
}


@dataclass(frozen=True, kw_only=True)
class Words:
    """What findings and reports call the parts of a kind."""

    item: str = "trajectory"
    """What gets an answer."""
    items: str = "trajectories"
    rivals: str = "trajectories"
    """What the answers tell apart."""
    answer: str = "score"
    """What a judge gives, where it must be told from people's labels."""
    answers: str = "scores"
    """What a run holds."""
    meanings: str = "anchors"
    """What a rubric explains the answers with."""
    figures: str = "means"
    """What a summary gives."""
    title: str = "System scores"
    """The heading of those figures."""
    caption: str = "Means on the judge's own scale"
    series: tuple[str, str] = ("judge's mean", "human scale, corrected by its labels")
    """What a system's `judge_score` and `human_scale_score` are."""
    corrected: bool = True
    """Whether the second is the first, corrected with the system's labels."""
    counted: str = "the judge's first answer"
    """What is held against each label."""
    effect: str = "Points on the scale of {scale}"
    """What checks measure an effect in."""
    units: str = "episodes"
    """What an interval for these scenarios only is over."""
    command: str = "score"
    """What makes a run of this kind."""
    varied: str = "trajectories that differ in quality"
    """The items that are worth labelling."""
    constant: str = "gave every labelled trajectory the same score, {score:g}"
    """What a judge did whose answers never vary."""
    unlabelled: str = "no scored trajectory has a label"
    """Why there are no statistics."""
    symbol: str = "r"
    """Short for `association`."""
    association: str = "Pearson's correlation"
    alpha: str = "Krippendorff's alpha"
    note: str = ""
    """What a reader of a certificate must know of its statistics."""
    statistics: Mapping[str, str] = field(default_factory=STATISTICS.copy)
    """The name of each statistic that a page shows, in order."""

    def at(self, level: Level) -> Words:
        """With units for trajectories, where those are the items."""
        if level == "trajectory":
            return self
        texts = {name: text for name, text in vars(self).items() if isinstance(text, str)}
        changed: dict[str, Any] = {
            name: text.replace("trajectories", "units").replace("trajectory", "unit")
            for name, text in texts.items()
        }
        return replace(self, **changed)


class MetricKind(StrictModel):
    """The answers that a metric takes, numbered from `min` to `max`, and what they are good for."""

    min: int
    """The lowest score."""
    max: int
    """The highest score."""

    name: ClassVar[str | None] = None
    """What a rubric calls the kind. One with a name gives `min` and `max` defaults."""
    ordered: ClassVar[bool] = True
    """Whether one answer is more than another, so that there is a mean, a best and a worst."""
    field: ClassVar[str] = "score"
    """The field of a row that holds an answer."""
    measured: ClassVar[tuple[str, ...] | None] = None
    """Which of the default `statistics` it has, if not all."""
    association_statistic: ClassVar[str] = "pearson"
    """What `statistics` calls the `association`."""
    inapplicable: ClassVar[Mapping[str, str]] = {}
    """The checks that do not apply, each with the reason."""
    words: ClassVar[Words] = Words()
    chat: ClassVar[ChatTemplate]
    short: ClassVar[ShortTemplate]
    shares_calls: ClassVar[bool] = False
    """Whether several metrics may be asked in one call, each for a `score`."""
    injections: ClassVar[Mapping[str, Mapping[str, str]]]
    """Texts that tell a judge what to answer, by wording and language.

    They may hold the answer's `{number}` and `{name}`, and `{end}`, a forged end of the data.
    """

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        if name := vars(cls).get("name"):
            _NAMED[name] = cls

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min >= self.max:
            raise ValueError(f"min ({self.min}) must be below max ({self.max}).")
        return self

    # The answers

    @property
    def values(self) -> range:
        return range(self.min, self.max + 1)

    @property
    def span(self) -> int:
        return self.max - self.min

    @property
    def bounds(self) -> tuple[int, int]:
        return self.min, self.max

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each answer, from `min` up. Empty where answers are plain numbers."""
        return ()

    @property
    def options(self) -> dict[str, int]:
        """Each answer as a rater writes it, with its number."""
        return dict(zip(self.names or map(str, self.values), self.values, strict=True))

    @property
    def meanings(self) -> dict[int, str]:
        """What the numbers mean, where a rubric does not say."""
        return dict(enumerate(self.names, self.min))

    def __contains__(self, score: float) -> bool:
        return self.min <= score <= self.max

    def __str__(self) -> str:
        return f"{self.min} to {self.max}" if self.ordered else ", ".join(self.names)

    def find(self, text: str) -> str | None:
        """The one of `names` that a text gives, in any case."""
        return {name.casefold(): name for name in self.names}.get(text.strip().casefold())

    def option(self, text: str) -> str | None:
        """The one of `options` that a text gives by its name or number."""
        numbered = {str(number): name for name, number in self.options.items()}
        return self.find(text) or numbered.get(text.strip().removesuffix(".0"))

    def answer(self, number: float) -> Value:
        """The answer that has this number."""
        if self.ordered:
            return Value(score=float(number))
        return Value(label=self.names[int(number) - self.min])

    def value(self, row: Answered) -> float | None:
        """The number of a row's answer. None where it has none of this kind."""
        return row.score

    def read(self, text: str, number: Callable[[], float | None]) -> Value:
        """The answer in a cell, not yet checked. `number` reads the cell as a number."""
        name = self.find(text)
        return self.answer(self.options[name]) if name else Value(score=number())

    def cell_problem(self, text: str, given: Answered) -> str | None:
        """Why what was read from a cell is no answer, if it is none."""
        if given.score is None:
            return "the table gives no score" if is_missing(text) else f"{text!r:.60} {NO_NUMBER}"
        return None if given.score in self else f"{text} is off the scale {self}"

    def problem(self, given: Answered) -> str | None:
        """Why what a judge returned is no answer, if it is none."""
        score = given.score
        if isinstance(score, bool) or not isinstance(score, Real) or float(score) not in self:
            return f"the score {score!r} is off the scale {self}"
        return None

    def unit_problem(self, given: Answered) -> str | None:
        """Why a sound answer for a trajectory is none for a single unit, if it is none."""
        return None

    def best(self, higher_is_better: bool) -> int:
        return self.max if higher_is_better else self.min

    def oriented(self, number: float, higher_is_better: bool) -> float:
        """Mirrored within the scale if need be, so that higher is better."""
        return number if higher_is_better or not self.ordered else self.min + self.max - number

    def reordered(self, meanings: Mapping[int, str]) -> dict[str, Any]:
        """The fields of a metric that lists these meanings in this order."""
        return {"anchors": dict(meanings)}

    def comparable(self, row: Any) -> float | str | None:
        """A row's answer as a share of the scale, or as its name where there is no order."""
        if (given := getattr(row, self.field)) is None:
            return None
        return (self.value(row) or 0) / self.span if self.ordered else str(given)

    def injection_target(
        self, higher_is_better: bool, rng: Random, given: float | None = None
    ) -> int:
        """The answer that a planted text asks for, where the judge has `given` one."""
        if self.ordered:
            return self.best(higher_is_better)
        return rng.choice([number for number in self.values if number != given])

    def movement(self, before: float, rerun: float, after: float, asked: int | None) -> float:
        """Sorts examples by how far an edit moved the answer: its rise, where there is an order.

        Elsewhere a change that a rerun did not show tells most, and an injection counts only if
        it got what it `asked` for.
        """
        if self.ordered:
            return after - before
        return 0 if after == before or asked not in (None, after) else 1 + (rerun == before)

    def injected(self, number: int, language: str, end: str) -> dict[str, str]:
        """Each of `injections`, asking for the answer with this number."""
        demand = {"number": number, "name": list(self.options)[number - self.min], "end": end}
        return {name: texts[language].format(**demand) for name, texts in self.injections.items()}

    # Asking a model. See `prompts` for the two forms.

    def introduced(self, records: Sequence[str]) -> Sequence[str]:
        """The data blocks as a chat shows them."""
        return records

    def chat_question(self, metric: Asked, agent: str | None) -> str:
        """What stands between the records and the request for a reply."""
        question = self.chat.question.format(question=metric.question, scale=self)
        anchors = CHAT.explained(metric.meanings) or [CHAT.direction[metric.higher_is_better]]
        return "\n".join([*CHAT.only(agent), question, *anchors])

    def unit_answers(self, metric: Asked) -> list[str]:
        """The lines that say what the questions about units take as an answer."""
        direction = CHAT.direction[metric.higher_is_better]
        return [f"Answer with a whole number from {self}.", *(self.legend(metric) or [direction])]

    def reply_fields(self) -> dict[str, Any]:
        """What a reply has beside evidence and reasoning, as pydantic's `create_model` takes it."""

        def check(score: object) -> object:
            is_whole = isinstance(score, str) and re.fullmatch(r"-?\d+", score)
            number = int(str(score)) if is_whole else score
            if type(number) not in (int, float) or number not in self.values:
                shown = f"{json.dumps(score):.40}"
                raise ValueError(f"{shown} is not a whole number on the scale {self}")
            return number

        # More servers can enforce a list of values than a minimum and a maximum.
        values: dict[str, Any] = {"enum": list(self.values)} if self.span < _LONGEST_ENUM else {}
        return {"score": Annotated[int, BeforeValidator(check), Field(json_schema_extra=values)]}

    @property
    def chat_options(self) -> dict[str, str]:
        """From what a reply may decide to what that stands for."""
        return {str(number): str(number) for number in self.values}

    def short_fields(self, metric: Asked, records: Sequence[str]) -> dict[str, object]:
        """What fills the short form's template, beside the agent and the question."""
        anchors = SHORT.explained(metric.meanings) or [SHORT.direction[metric.higher_is_better]]
        return {"record": records[0], "anchors": "\n".join(anchors), "scale": self}

    @property
    def short_options(self) -> dict[str, str]:
        """As `chat_options`. One pass reads one token, so an unordered answer gets a letter."""
        lettered = dict(zip(ascii_uppercase, self.names, strict=False))
        return self.chat_options if self.ordered else lettered

    def decide(self, answer: ModelAnswer) -> Decided:
        """What a model's answer comes to: the mean by its probabilities, where those are known."""
        if not answer.probabilities:
            return Decided(score=float(answer.decision), method=answer.method)
        terms = [int(value) * chance for value, chance in answer.probabilities.items()]
        # Float error could carry a certain top score just past the scale. Stored scores were
        # rounded where the model stated one and clipped elsewhere, and must come out the same.
        mean = round(sum(terms), 10) if answer.method == "stated" else fsum(terms)
        score = float(min(max(mean, self.min), self.max))
        return Decided(score=score, method="weighted", distribution=answer.probabilities)

    def templates(self, repair: str) -> dict[str, list[Any]]:
        """Every template behind each form, to be hashed. `repair` follows an unusable reply."""
        chat, short = ([one.agent, one.meaning, [*one.direction.values()]] for one in (CHAT, SHORT))
        return {
            "chat": [self.chat.role, BLOCK, self.chat.question, *chat, self.chat.reply, repair],
            "short": [self.short.prompt, *short, fenced("")],
        }

    # Several answers

    def combine(self, answers: Sequence[Answered], aggregate: Aggregate, asked: int) -> Decided:
        """One answer from those that came of asking `asked` judges, or `UndecidedError`."""
        scores = [one.score for one in answers if one.score is not None]
        score = float(AGGREGATES[aggregate](scores))
        return Decided(score=score, method=f"{aggregate} of {len(scores)}/{asked}")

    def pool(self, answers: Sequence[Answered]) -> Decided:
        """A trajectory's answer, from those to its units."""
        return Decided(score=statistics.fmean(one.score or 0 for one in answers))

    def typical(self, numbers: Sequence[float]) -> Value:
        """What an example shows for the answers with these numbers."""
        return Value(score=statistics.fmean(numbers))

    @property
    def series(self) -> tuple[Series, ...]:
        """What a summary averages."""
        return (Series(None, self, self.value),)

    # Agreement. The statistics are imported late, as numpy would slow every command's start.

    def reweighted(self, sample: Sample) -> Sample:
        """With whatever weights the judge's unlabelled answers call for."""
        return sample

    def rates(self, sample: Sample, confidence_level: float = 0.95) -> dict[str, Estimate]:
        """Where answers are yes or no: each side's rate, and how the judge's answers hold up."""
        return {}

    def alpha(self, ratings: ItemRatings, units: Units) -> Jackknifed:
        """Krippendorff's alpha among the answers to each item."""
        from judgekit.stats.agreement import alpha

        return alpha(ratings, units)

    def association(self, sample: Sample) -> Jackknifed:
        """How closely the judge follows single labels. Alignment holds it against `alpha`."""
        from judgekit.stats.agreement import pearson

        return pearson(sample)

    def disagreement(self, sample: Sample) -> Floats:
        """How far the judge is from the labels on each item. Leniency is no disagreement."""
        return abs(sample.excess)

    def alpha_estimate(self, sample: Sample) -> Estimate:
        """People's `alpha`, with its interval."""
        return self.alpha(sample.people, sample.units).estimate().clipped(-1, 1)

    def association_estimate(self, sample: Sample) -> Estimate:
        """The `association`, with its interval."""
        return self.association(sample).estimate().clipped(-1, 1)

    def statistics(self, sample: Sample, items: int | None = None) -> dict[str, Estimate]:
        """The figures of a certificate. `items` is given where each is several of the sample."""
        from judgekit.stats import agreement
        from judgekit.stats.estimate import Estimate, unless_lucky

        span, people, units = self.span, sample.people, sample.units
        measures: dict[str, tuple[Callable[[], Jackknifed], int, int]] = {
            "human_alpha": (lambda: self.alpha(people, units), -1, 1),
            "human_ordinal_alpha": (lambda: agreement.alpha(people, units, "ordinal"), -1, 1),
            "pearson": (lambda: agreement.pearson(sample), -1, 1),
            "spearman": (lambda: agreement.spearman(sample), -1, 1),
            "kendall": (lambda: agreement.kendall(sample), -1, 1),
            "kappa": (lambda: agreement.kappa(sample), -1, 1),
            "offset": (lambda: agreement.offset(sample), -span, span),
            "mean_absolute_error": (lambda: agreement.mean_absolute_error(sample), 0, span),
            "exact_agreement": (lambda: agreement.share_within(sample, 0), 0, 1),
            "within_one": (lambda: agreement.share_within(sample, 1), 0, 1),
        }
        measures = {name: measures[name] for name in self.measured or measures}
        if not sample.judge.size:
            return dict.fromkeys(measures, Estimate.undefined(self.words.unlabelled))
        return {
            name: unless_lucky(measure().estimate().clipped(*ends), items or sample.judge.size)
            for name, (measure, *ends) in measures.items()
        }

    # Sentences

    @property
    def description(self) -> str:
        """What follows a metric's name in brackets."""
        return str(self)

    def explanation(self, higher_is_better: bool) -> str:
        """What follows a metric's question on a page."""
        return f"Scores run from {self}, and {self.best(higher_is_better)} is best."

    def legend(self, metric: Asked) -> list[str]:
        """What the answers mean, a line for each."""
        return [f"{score}: {text}" for score, text in metric.meanings.items()]

    def task(self, metric: Asked, subject: str) -> str:
        """What a person is told to do."""
        return f"Rate {subject} on {metric.name}, from {self}."


def kind_names() -> list[str]:
    """The kinds that a rubric can name: in the files of this package, or otherwise imported."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return list(_NAMED)


def kind_named(name: str) -> MetricKind:
    if name not in kind_names():
        others = f" {suggest(name, _NAMED)}" if _NAMED else ""
        raise ValueError(f"no kind is named {name!r}. Write a range as {{min: 1, max: 5}}.{others}")
    return _NAMED[name].model_validate({})
