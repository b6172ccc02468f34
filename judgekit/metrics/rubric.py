"""A rubric is a file of metrics. A metric is a question, a computed fact or a checklist."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    GetPydanticSchema,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    StringConstraints,
    TypeAdapter,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_serializer,
    model_validator,
)

from judgekit.errors import InputError, listing, suggest, warn
from judgekit.files.models import Name, StrictModel, Versioned, field_name
from judgekit.files.reading import PathLike, locate
from judgekit.files.yaml import read_document
from judgekit.metrics.categorical import Categories
from judgekit.metrics.checklist import (
    Criterion,
    FactName,
    ScopeName,
    WorkedExample,
    check_examples,
    check_placeholders,
    kind_of_fact,
)
from judgekit.metrics.kind import MetricKind, kind_named
from judgekit.metrics.ordinal import Scale
from judgekit.metrics.yes_no import MINUTES, YES_NO
from judgekit.trajectory.computed import FACTS
from judgekit.trajectory.models import Need
from judgekit.trajectory.units import SCOPES

DEFAULT_RUBRIC = "social-simulation"
_SAMPLE = 200


def _read_kind(given: object, as_scale: ValidatorFunctionWrapHandler) -> object:
    if isinstance(given, MetricKind):
        return given
    if isinstance(given, list | tuple):
        raise ValueError("write `scale: {min: 1, max: 5}` or `scale: yes_no`, or give `labels`.")
    return kind_named(given) if isinstance(given, str) else as_scale(given)


def _write_kind(kind: MetricKind) -> object:
    return kind.name or {"min": kind.min, "max": kind.max}


StoredKind = Annotated[
    MetricKind,
    GetPydanticSchema(lambda _, handler: handler.generate_schema(Scale)),
    WrapValidator(_read_kind),
    PlainSerializer(_write_kind),
]
"""A kind as a field of a file: its name, or else its range. Labels are stored beside it."""


def stored_labels(kind: MetricKind) -> tuple[str, ...]:
    """What a file must hold beside a `StoredKind` for `restored` to give the kind back."""
    return kind.labels if isinstance(kind, Categories) and not kind.name else ()


def restored(scale: MetricKind, labels: Collection[str]) -> MetricKind:
    """The kind that a file's `scale` and `labels` stand for."""
    return Categories.of(labels) if labels else scale


class Metric(StrictModel):
    """What gets one score or label for each trajectory: a question, a fact or a checklist."""

    name: Name
    """What `--metric`, tables and boards call it."""
    question: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    """What the rater is asked. Beside a checklist: what is asked in its place of a whole run."""
    scale: StoredKind
    """The range of scores, in whole numbers, or `yes_no`."""
    labels: dict[Name, str] = Field(default_factory=dict)
    """In place of `scale`: each category with its meaning, or a list of their names."""
    anchors: dict[int, Name] = Field(default_factory=dict)
    """What each score means. A judge sees them in this order."""
    needs: tuple[Need, ...] = ()
    """What a trajectory must hold; without it the rating is `not_applicable`, at no cost."""
    controls: tuple[Name, ...] = ()
    """The kinds of damage that this metric must notice."""
    higher_is_better: bool = True
    """False where the score counts faults."""
    scope: ScopeName = "trajectory"
    """The kind of unit that is judged, such as `agent` or `utterance`."""
    checklist: tuple[Criterion, ...] = Field(default=(), exclude_if=not_)
    """Criteria. The score is the weighted mean of the shares of units that pass them."""
    fact: FactName | None = Field(default=None, exclude_if=not_)
    """In place of `question`: what code answers, such as `minutes_late`."""
    instructions: str = Field(default="", exclude_if=not_)
    """What a judge is told beside each question."""
    not_applicable: str = Field(default="", exclude_if=not_)
    """The units that do not count, such as `filler`. Only a model that writes can leave one out."""
    examples: tuple[WorkedExample, ...] = Field(default=(), exclude_if=not_)
    """Cases with their answers."""
    sample: int = Field(default=_SAMPLE, ge=1, exclude_if=lambda sample: sample == _SAMPLE)
    """The most units of one trajectory that a question is asked of. More are sampled."""
    windows: Literal["worst"] | None = Field(default=None, exclude_if=not_)
    """`worst` reads a record that does not fit in windows, where faults show within one passage."""

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, data: Any) -> Any:
        """A fact brings its scope, scale and direction, and a checklist runs from 0 to 1."""
        if not isinstance(data, dict):
            return data
        given = {field_name(key): value for key, value in data.items()}
        defaults: dict[str, Any] = {"scale": YES_NO} if given.get("checklist") else {}
        if "expect" in given:
            raise ValueError("only a criterion has `expect`. Write `higher_is_better: false`.")
        if given.get("fact"):
            if (fact := field_name(given["fact"])) not in FACTS:
                raise ValueError(f"there is no fact {fact!r}. {suggest(fact, FACTS)}")
            kind, scope = kind_of_fact(fact), FACTS[fact].scope
            defaults = {"scale": kind, "scope": scope, "higher_is_better": kind != MINUTES}
        return data | {name: value for name, value in defaults.items() if name not in given}

    @field_validator("checklist")
    @classmethod
    def _give_scopes(cls, criteria: tuple[Criterion, ...], info: ValidationInfo) -> Any:
        _refuse_namesakes([one.name for one in criteria], "criteria")
        scope = info.data.get("scope", "trajectory")
        return TypeAdapter(tuple[Criterion, ...]).validate_python(
            [
                one.model_dump()
                | {"scope": one.scope or (FACTS[one.fact].scope if one.fact else scope)}
                for one in criteria
            ]
        )

    @model_validator(mode="before")
    @classmethod
    def _number_labels(cls, data: Any) -> Any:
        if not isinstance(data, dict) or (labels := data.get("labels")) in (None, {}):
            return data
        if not isinstance(data.get("scale"), Categories | None) or data.get("anchors"):
            raise ValueError("a metric with labels has no scale or anchors. Keep one kind.")
        if not isinstance(labels, dict | list | tuple) or len(labels) < 2:
            raise ValueError("labels must list two or more names, or map each to its meaning.")
        if odd := [name for name in labels if not isinstance(name, str) or not name.strip()]:
            raise ValueError(f"the label {odd[0]!r} is not a name. Write it as text, in quotes.")
        if len({name.strip().casefold() for name in labels}) < len(labels):
            raise ValueError("two labels have the same name, whatever the case. Rename one.")
        meanings = labels if isinstance(labels, dict) else dict.fromkeys(labels, "")
        return data | {"labels": meanings, "scale": Categories.of(labels)}

    @model_serializer(mode="wrap")
    def _one_kind(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        other = "scale" if self.labels else "labels"
        return {name: value for name, value in dump(self).items() if name != other}

    @model_validator(mode="after")
    def _check_anchors(self) -> Self:
        if self.anchors and not self.scale.ordered:
            raise ValueError("anchors explain scores, and this kind of metric has none.")
        for score in self.anchors:
            if score not in self.scale:
                raise ValueError(f"anchor {score} is off the scale {self.scale}.")
        return self

    @model_validator(mode="after")
    def _check_question(self) -> Self:
        if not (self.question or self.fact or self.checklist):
            raise ValueError("a metric needs a question, a checklist or a fact. Add one.")
        if self.fact and (self.question or self.checklist):
            raise ValueError("a metric with a fact has no question or checklist. Keep one.")
        if self.windows and not self.scale.ordered:
            raise ValueError("labels have no worst, so `windows: worst` cannot combine them.")
        if self.checklist and not self.scale.ordered:
            raise ValueError("a checklist gives a score. Give it a scale in place of labels.")
        if self.checklist and self.examples:
            raise ValueError("in a checklist, examples stand with their criterion. Move them.")
        if self.fact and self.scale != (own := kind_of_fact(self.fact)):
            raise ValueError(f"the fact {self.fact} has a scale of its own, {own}. Leave it out.")
        if self.scale == MINUTES and not self.fact:
            raise ValueError("only a fact is measured in minutes. Give a scale with min and max.")
        if self.fact and self.scope != (scope := FACTS[self.fact].scope):
            raise ValueError(f"the fact {self.fact} is about each {scope}. Write `scope: {scope}`.")
        if self.has_units:
            check_placeholders(self.question, "trajectory" if self.checklist else self.scope)
        check_examples(self.examples, self.scale)
        return self

    @property
    def has_units(self) -> bool:
        """Whether its rating is combined from answers about units, which `units.jsonl` holds."""
        is_plain = self.scope in ("trajectory", "agent") and self.scale != YES_NO
        return bool(self.checklist or self.fact or not is_plain)

    @property
    def has_overall_question(self) -> bool:
        """Whether one question asks for its score, of a whole trajectory or of each agent."""
        return bool(self.question) if self.checklist else not self.has_units

    @property
    def is_computed(self) -> bool:
        """Whether code answers all of it, so that no judge is asked or needs a certificate."""
        return all(criterion.fact for criterion in self.criteria)

    @property
    def rates_agents(self) -> bool:
        """Whether each agent gets a rating of its own."""
        return self.scope == "agent" and not self.has_units

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """Its checklist, or itself as a checklist of one."""
        own = ("name", "question", "fact", "scope", "examples")
        return self.checklist or (Criterion.model_construct(**{n: getattr(self, n) for n in own}),)

    @property
    def scopes(self) -> list[str]:
        return list(dict.fromkeys(str(criterion.scope) for criterion in self.criteria))

    @property
    def wording(self) -> str:
        """Its question, or else those of its criteria."""
        texts = (criterion.wording for criterion in self.criteria)
        return self.question if self.has_overall_question else " ".join(texts)

    def kind_of(self, criterion: Criterion) -> MetricKind:
        """The kind of answer that the criterion's units get."""
        if criterion.fact:
            return kind_of_fact(criterion.fact)
        return YES_NO if self.checklist else self.scale

    def asking(self, criterion: Criterion, question: str) -> "Metric":
        """The plain metric that a judge is given for one unit."""
        own = {"question": question, "scope": criterion.scope, "examples": criterion.examples}
        wanted = criterion.expect == self.higher_is_better
        yes_no = {"scale": YES_NO, "anchors": {}, "checklist": (), "higher_is_better": wanted}
        return self.model_copy(update={**own, **yes_no} if self.checklist else own)

    def is_miss(self, criterion: Criterion, score: float | None) -> bool | None:
        """Whether a unit's answer is the worse of yes and no. None for any other answer."""
        if score is None or self.kind_of(criterion) != YES_NO:
            return None
        return (bool(score) == criterion.expect) != self.higher_is_better

    @property
    def meanings(self) -> dict[int, str]:
        """What the answers mean, by their numbers, in the order in which a rater sees them."""
        labels = dict(enumerate(self.labels.values(), self.scale.min))
        return self.anchors or labels or self.scale.meanings

    def reordered(self, meanings: Mapping[int, str]) -> "Metric":
        """The same question, with these `meanings` in this order."""
        return self.model_copy(update=self.scale.reordered(meanings))

    def definition(self) -> dict[str, Any]:
        """What a fingerprint holds of the metric. No judge sees `controls`, so it is left out."""
        fields = self.model_dump(mode="json", exclude_defaults=True, exclude={"controls"})
        # As pairs, because the order of anchors and labels reaches the prompt.
        if self.labels:
            return fields | {"labels": [[name, text] for name, text in self.labels.items()]}
        return fields | {"anchors": [[score, text] for score, text in self.anchors.items()]}


class Rubric(Versioned):
    """A named set of metrics."""

    name: Name
    """The rubric's name in runs and reports."""
    description: str = ""
    """What the rubric is for."""
    instructions: str = Field(default="", exclude=True)
    """What a judge is told beside each question. It is stored as part of every metric's."""
    metrics: tuple[Metric, ...]
    """The questions, each with a name of its own."""

    @field_validator("metrics")
    @classmethod
    def _instruct(cls, metrics: tuple[Metric, ...], info: ValidationInfo) -> tuple[Metric, ...]:
        if not (shared := info.data.get("instructions", "").strip()):
            return metrics
        return tuple(
            one.model_copy(update={"instructions": f"{shared}\n{one.instructions}".strip()})
            for one in metrics
        )

    @property
    def needs_scenario(self) -> bool:
        return any(SCOPES[scope].of_scenario for one in self.metrics for scope in one.scopes)

    @model_validator(mode="after")
    def _check_metrics(self) -> Self:
        if not self.metrics:
            raise ValueError("metrics is empty. Add at least one.")
        _refuse_namesakes([metric.name for metric in self.metrics], "metrics")
        return self

    def metric(self, name: str) -> Metric:
        by_name = {metric.name: metric for metric in self.metrics}
        if name not in by_name:
            raise InputError(
                f"The rubric {self.name!r} has no metric {name!r}. {suggest(name, by_name)}"
            )
        return by_name[name]

    def only(self, names: Sequence[str]) -> "Rubric":
        """The rubric cut down to these metrics."""
        metrics = tuple(self.metric(name) for name in dict.fromkeys(names))
        return self.model_copy(update={"metrics": metrics})


def _refuse_namesakes(names: Sequence[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} {what} are named {name!r}. Give each its own name.")


def require_scales(metrics: Sequence[Metric], purpose: str) -> None:
    """Refuse categorical metrics where their labels would be taken for amounts."""
    leave_out([one.name for one in metrics if not one.scale.ordered], purpose, others=False)


def with_scales(metrics: Sequence[Metric], purpose: str) -> list[Metric]:
    """Those with a scale. The others are named in a warning, or refused if nothing is left."""
    scaled = [metric for metric in metrics if metric.scale.ordered]
    unordered = [metric.name for metric in metrics if not metric.scale.ordered]
    leave_out(unordered, purpose, others=bool(scaled))
    return scaled


def leave_out(categorical: Collection[str], purpose: str, *, others: bool) -> None:
    """Name categorical metrics in a warning, or refuse them where there are no `others`."""
    lacking = f"{purpose} needs metrics with a scale, and these have labels: {listing(categorical)}"
    if categorical and not others:
        raise InputError(f"{lacking}. Use a run or a choice of metrics without them.")
    if categorical:
        warn(f"{lacking}. They are left out.")


def load_rubric(rubric: Rubric | PathLike = DEFAULT_RUBRIC) -> Rubric:
    """A built-in rubric by name, or a YAML or JSON file."""
    if isinstance(rubric, Rubric):
        return rubric
    return read_document(locate(rubric, folder="rubrics", kind="rubric")).validate(Rubric)
