"""A criterion of a checklist, and the checks of what a rubric asks about units."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from judgekit.errors import suggest
from judgekit.files.models import ANY_CASE, Name, StrictModel
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.ordinal import SHARE
from judgekit.metrics.yes_no import MINUTES, YES_NO
from judgekit.trajectory.computed import FACTS
from judgekit.trajectory.units import PLACEHOLDER, SCOPES

_IN_BRACES = re.compile(r"\{(\{\w+\}|[\w .]+)\}")
_MEASURES: dict[str, MetricKind] = {"yes_no": YES_NO, "share": SHARE, "minutes": MINUTES}


def _one_of(known: Any, what: str) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known:
            raise ValueError(f"there is no {what} {name!r}. {suggest(name, known)}")
        return name

    return AfterValidator(check)


ScopeName = Annotated[str, ANY_CASE, _one_of(SCOPES, "scope")]
FactName = Annotated[str, ANY_CASE, _one_of(FACTS, "fact")]


def _as_written(answer: object) -> object:
    return ("no", "yes")[answer] if isinstance(answer, bool) else answer


class WorkedExample(StrictModel):
    """A case with its right answer, which a judge sees beside the question."""

    text: Name
    """The case, such as an utterance."""
    answer: Annotated[Name, BeforeValidator(_as_written, json_schema_input_type=str | int | bool)]
    """Yes or no, a point of the scale, or a label."""


class Criterion(StrictModel):
    """One question, or one computed fact, asked of every unit in its scope."""

    name: Name
    """What `units.jsonl` and tables call it."""
    question: str = ""
    """Takes yes or no. It may hold `{agent}`, `{place}` or `{requirement}`, as its scope allows."""
    fact: FactName | None = None
    """In place of `question`: what code answers, such as `attended` or `on_time`."""
    scope: ScopeName | None = None
    """The kind of unit. By default that of the fact, or else of the metric."""
    expect: bool = True
    """The answer that passes."""
    weight: float = Field(default=1, gt=0)
    """Its weight among the metric's criteria."""
    anywhere: bool = False
    """The question asks whether something ever happens, so that yes in one passage is yes."""
    lookback: int | None = Field(default=None, ge=0, exclude_if=lambda most: most is None)
    """For a question about an event: how many earlier ones it needs. By default, all."""
    examples: tuple[WorkedExample, ...] = ()
    """Cases with their answers."""

    @model_validator(mode="before")
    @classmethod
    def _is_mapping(cls, data: Any) -> Any:
        if isinstance(data, str):
            raise ValueError('write a criterion as {name: NAME, question: "QUESTION"}.')
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.question.strip()) == bool(self.fact):
            raise ValueError("give either a question or a fact.")
        if self.fact and self.scope not in (None, own := FACTS[self.fact].scope):
            raise ValueError(f"the fact {self.fact} is about each {own}. Write `scope: {own}`.")
        if self.fact and kind_of_fact(self.fact) == MINUTES:
            raise ValueError(
                f"{self.fact} is no share. Make it a metric of its own, or use on_time."
            )
        check_examples(self.examples, YES_NO)
        if self.scope:
            check_placeholders(self.question, self.scope)
        return self

    @property
    def text(self) -> str:
        """Its question, or the one that its fact answers."""
        return FACTS[self.fact].question if self.fact else self.question

    @property
    def wording(self) -> str:
        """For a reader, and about no unit. A placeholder after a colon stands for a quotation."""
        return PLACEHOLDER.sub(r"the \1", re.sub(rf":\s*{PLACEHOLDER.pattern}", ": …", self.text))


def kind_of_fact(name: str) -> MetricKind:
    return _MEASURES[FACTS[name].measure]


def check_placeholders(question: str, scope: str) -> None:
    known = SCOPES[scope].placeholders
    if odd := next((name for name in _IN_BRACES.findall(question) if name not in known), None):
        every = dict.fromkeys(name for one in SCOPES.values() for name in one.placeholders)
        here, anywhere = (", ".join(f"{{{name}}}" for name in names) for names in (known, every))
        raise ValueError(
            f"{{{odd}}} is not filled in where the scope is {scope}, which has {here or 'none'}. "
            f"The placeholders are {anywhere}. Correct it, or change the scope."
        )


def check_examples(examples: tuple[WorkedExample, ...], kind: MetricKind) -> None:
    for example in examples:
        if kind.option(example.answer) is None:
            raise ValueError(
                f"the example's answer {example.answer!r} is not one of {', '.join(kind.options)}."
            )
