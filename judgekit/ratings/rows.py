"""The rows of the ratings table: a rating, and a choice among candidates."""

import re
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from string import ascii_lowercase
from typing import Any, Literal, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from judgekit.files.models import Name, StrictModel, Versioned
from judgekit.metrics.choice import TIE
from judgekit.metrics.kind import MetricKind

Status = Literal["ok", "not_applicable", "failed"]
Source = Literal["human", "model", "constructed"]
Reading = Literal["whole", "windows", "passages"]

COMPUTED = "computed"
"""The `method` of what code answered."""

# Gemma alone is a person's name. Claude may be too, but a model must not pass for a person.
_MODEL = re.compile(
    r"(\w+/)*((chat)?gpt|llm|gemini|llama|mistral|mixtral|qwen|deepseek|grok|openai|anthropic"
    r"|claude|(gemma|phi)(?=[-_ ]?\d)|o[134](?=-(mini|pro|preview)))"
    r"([-_ .:]?(\d+[a-z]?|mini|nano|turbo|pro|flash|lite|opus|sonnet|haiku|instruct|chat|large"
    r"|small|preview|latest|oss|judge|ratings|labels|scores|annotations|[rv]\d))*"
)


class Evidence(StrictModel):
    """A quotation, and the timeline event that the judge says it comes from."""

    event: int
    quote: str
    verified: bool
    """Whether that event really holds the quotation."""
    candidate: str | None = Field(default=None, exclude_if=lambda candidate: candidate is None)
    """In a pair, whose event it is: a slot in a judge's choice, and a letter in a stored row."""


class WindowScore(StrictModel):
    """What a judge made of one window of a long trajectory."""

    first_event: int
    last_event: int
    score: float | None
    """None for the window that failed."""
    reasoning: str | None = None
    context_tokens: int | None = None
    """The context that the window was cut for, where that is known."""
    member: str | None = Field(default=None, exclude_if=lambda member: member is None)
    """In a panel, the judge that read it."""


class UnitCounts(StrictModel):
    """What a trajectory's rating rests on. A unit counts once for each criterion."""

    total: int
    judged: int
    """Fewer than `total` where they were sampled. The failed and inapplicable are among them."""
    failed: int
    not_applicable: int


class RatingKey(NamedTuple):
    """What a finished run has exactly one row for."""

    system: str | None
    trajectory: str
    agent: str | None
    metric: str
    rater: str
    variant: str | None
    repeat: int
    criterion: str | None = None
    unit: str | None = None


_key_of = attrgetter(*RatingKey._fields)


class Rating(Versioned):
    """One rater's answer for one metric on one trajectory, or the reason that there is none."""

    trajectory: Name
    scenario: Name | None = None
    system: Name | None = None
    metric: Name
    rater: Name
    repeat: int = Field(default=0, ge=0)
    status: Status = "ok"
    score: float | None = Field(default=None, strict=True)
    error: str | None = None
    """Why the rating failed or does not apply."""
    reasoning: str | None = None
    evidence: tuple[Evidence, ...] = ()
    agent: Name | None = None
    variant: Name | None = None
    """The probe or control that edited the trajectory."""
    label: Name | None = None
    """The answer to a categorical metric."""
    distribution: dict[str, float] | None = None
    """The probability of each value of the scale, or of each label."""
    method: str | None = None
    """How the score came about, such as `stated` or `weighted`."""
    reading: Reading | None = None
    """Whether the judge saw the trajectory at once."""
    windows: tuple[WindowScore, ...] | None = None
    absent: tuple[str, ...] | None = None
    """The members of a panel that this answer was made without."""
    length: float | None = Field(default=None, ge=0)
    """The size of the trajectory; in a run, the characters of its events' text."""
    source: Source | None = None
    fingerprint: str | None = None
    content_hash: str | None = None
    tuned_on: str | None = None
    """`trajectory` or `scenario`, where the judge learned from that. It then certifies nothing."""
    criterion: Name | None = None
    """Set in a row that is about a unit."""
    unit: Name | None = None
    """The unit's id. None where it is the whole trajectory."""
    probability: float | None = None
    """Of yes, where the judge gives one."""
    missed: bool | None = None
    """Whether the unit got the worse of yes and no."""
    sampling_probability: float | None = Field(default=None, gt=0, le=1)
    """Of a label: the chance that its item was drawn to be labelled."""
    traits: dict[str, str] | None = None
    """The row's cells in those columns of its table that a calibration is sliced by."""
    units: UnitCounts | None = None
    """Set in a rating that is combined from units."""
    parts: tuple["Rating", ...] = Field(default=(), exclude=True, repr=False)
    """The rows of those units, until they are stored."""

    @model_validator(mode="after")
    def _failure_is_never_a_score(self) -> Self:
        answered = self.score is not None or self.label is not None
        if answered != (self.status == "ok"):
            raise ValueError("a rating has a score if, and only if, its status is ok.")
        return self

    @property
    def key(self) -> RatingKey:
        return RatingKey._make(_key_of(self))

    @property
    def subject(self) -> str:
        """What was rated, as a message names it."""
        return f"{self.trajectory!r} of {self.system}" if self.system else repr(self.trajectory)

    @property
    def cluster(self) -> str:
        """The independent unit: the scenario, or the trajectory itself where it has none."""
        return self.scenario or f"\0{self.system}\0{self.trajectory}"

    def to_json(self) -> dict[str, Any]:
        """One line of `ratings.jsonl`: the core fields always, the others where they apply."""
        return _without_unset(self, "scenario", "system", "score", "error", "reasoning")

    def answer(self, scale: MetricKind, number: int) -> dict[str, Any]:
        """The fields that hold the answer with this number."""
        return scale.answer(number)._asdict()

    def as_failed(self, cause: str) -> Self:
        """Without its answer, which is none for this reason."""
        fields = {"status": "failed", "score": None, "label": None, "error": cause}
        return self.model_copy(update=fields)

    def as_rating(self) -> "Rating":
        """Itself, for code that also takes a `Preference`."""
        return self


class BriefRating(NamedTuple):
    """A rating without the judge's words."""

    system: str | None
    trajectory: str
    agent: str | None
    metric: str
    rater: str
    variant: str | None
    repeat: int
    scenario: str | None
    cluster: str
    status: Status
    score: float | None
    error: str | None
    length: float | None
    label: str | None
    reading: Reading | None
    absent: tuple[str, ...] | None
    units: UnitCounts | None
    shares: Mapping[str, float] | None
    """Of its units, by label."""
    verified: tuple[bool, ...]
    """Of each quotation."""
    facts: tuple[Status, ...] = ()
    """Beside a sample, of each unit that code answers in full."""

    @classmethod
    def of(cls, row: Rating) -> "BriefRating":
        # Each name comes in many rows, and is held once.
        same = (sys.intern(one) if isinstance(one, str) else one for one in _briefly(row))
        verified = tuple(cited.verified for cited in row.evidence)
        return cls._make((*same, row.units and row.distribution, verified, ()))

    @property
    def unit(self) -> None:
        """It rates a trajectory, or an agent's part in that rating."""
        return None

    @property
    def key(self) -> tuple[object, ...]:
        return self[: self._fields.index("repeat") + 1]


_briefly = attrgetter(*BriefRating._fields[:-3])


class PreferenceKey(NamedTuple):
    pair: str
    metric: str
    rater: str
    order: str | None
    repeat: int


class Preference(Versioned):
    """One rater's choice for one metric in one order, or the reason that there is none."""

    pair: Name
    scenario: Name | None = None
    metric: Name
    rater: Name
    order: Name | None = None
    """The candidates as they were shown, such as `ba` or `cab`. None where that is not known."""
    repeat: int = Field(default=0, ge=0)
    status: Status = "ok"
    winner: Name | None = None
    """A candidate's letter, never a slot; or `tie`."""
    error: str | None = None
    reasoning: str | None = None
    evidence: tuple[Evidence, ...] = ()
    system_a: Name | None = None
    system_b: Name | None = None
    trajectory_a: Name | None = None
    trajectory_b: Name | None = None
    length_a: float | None = Field(default=None, ge=0)
    length_b: float | None = Field(default=None, ge=0)
    source: Source | None = None
    fingerprint: str | None = None
    content_hash: str | None = None
    """Of both candidates."""
    absent: tuple[str, ...] | None = None
    """The members of a panel that this answer was made without."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if (self.winner is not None) != (self.status == "ok"):
            raise ValueError("a choice has a winner if, and only if, its status is ok.")
        letters = ascii_lowercase[: max(len(self.order), 2)] if self.order else ascii_lowercase
        if self.order and "".join(sorted(self.order)) != letters:
            raise ValueError(f"the order {self.order!r} is not such as ab, ba or cab.")
        if self.winner not in (None, TIE, *letters):
            raise ValueError(f"the winner {self.winner!r} is neither a candidate's letter nor tie.")
        return self

    @property
    def key(self) -> PreferenceKey:
        return PreferenceKey(self.pair, self.metric, self.rater, self.order, self.repeat)

    @property
    def subject(self) -> str:
        """What was chosen for, as a message names it."""
        return repr(self.pair)

    @property
    def candidates(self) -> int:
        """How many there are. Only an order can say that there are more than two."""
        return len(self.order or "ab")

    @property
    def cluster(self) -> str:
        """The independent unit: the scenario, or the pair itself where it has none."""
        return self.scenario or f"\0{self.pair}"

    def to_json(self) -> dict[str, Any]:
        return _without_unset(self, "scenario", "order", "winner", "error", "reasoning")

    def answer(self, scale: MetricKind, number: int) -> dict[str, Any]:
        """The fields for the first slot, the second or a tie, with the shuffle undone."""
        return {"winner": (*(self.order or "ab"), TIE)[number - 1]}

    def as_rating(self) -> Rating:
        """With a number for each winner, and the order in an agent's place, as orders average."""
        score = None
        if self.winner:
            score = 0.5 if self.winner == TIE else 1.0 - ascii_lowercase.index(self.winner)
        same = {"scenario", "metric", "rater", "repeat", "status", "error", "source", "fingerprint"}
        return Rating(
            trajectory=self.pair, agent=self.order, score=score, **self.model_dump(include=same)
        )


AnyRow = TypeVar("AnyRow", bound=Rating | Preference)

_FIELD_SETS: dict[frozenset[str], set[str]] = {}


def compacted(row: AnyRow) -> AnyRow:
    """A new row, made to share its ids and its set of given fields. That halves its memory."""
    fields, given = vars(row), row.model_fields_set
    for name in given.intersection(("trajectory", "scenario", "unit", "pair")):
        fields[name] = fields[name] and sys.intern(fields[name])
    shared = _FIELD_SETS.setdefault(frozenset(given), given)  # Rows are frozen, and copies copy it.
    object.__setattr__(row, "__pydantic_fields_set__", shared)
    return row


def first_repeat(rows: Sequence[AnyRow]) -> tuple[int, int] | None:
    """Where a row first has the key of an earlier one: that one's place, and its own."""
    if not rows:
        return None
    key = attrgetter(*rows[0].key._fields)
    if len(set(map(hash, map(key, rows)))) == len(rows):  # Far lighter than to hold every key.
        return None
    seen: dict[object, int] = {}
    places = ((seen.setdefault(key(row), place), place) for place, row in enumerate(rows))
    return next(((first, place) for first, place in places if first != place), None)


@lru_cache
def source_of(rater: str, fingerprint: str | None) -> Source:
    """Of a label that states none. Only a judge has a fingerprint, or a model's name."""
    return "model" if fingerprint or _MODEL.fullmatch(rater.casefold()) else "human"


def described(row: Rating | Preference) -> str:
    """What a row answers, down to its unit, as a message names it."""
    if isinstance(row, Preference):
        return f"{row.metric!r} for {row.subject}"
    unit = f"unit {name!r} in " if (name := row.unit or row.agent) else ""
    return f"{row.criterion or row.metric!r} for {unit}{row.subject}"


def _without_unset(row: Rating | Preference, *always: str) -> dict[str, Any]:
    fields = row.model_dump(mode="json")
    return {name: value for name, value in fields.items() if value is not None or name in always}
