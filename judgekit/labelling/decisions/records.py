"""Single decisions and what raters made of them, as they are stored.

The decisions are one JSON Lines file. Each rater's answers are one more, in a folder beside it.
"""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Self
from urllib.parse import quote

from pydantic import Field, field_validator, model_validator

from judgekit.errors import InputError, listing, warn
from judgekit.files.models import Name, Versioned, digest, validate
from judgekit.files.reading import PathLike, json_lines, read_text
from judgekit.files.writing import write_json_lines
from judgekit.metrics.choice import Candidates
from judgekit.ratings.people import People
from judgekit.ratings.rows import Source
from judgekit.runs.labels import label_rows

MOST_CANDIDATES = len(ascii_uppercase)
"""A judge knows each by a letter."""


class Decision(Versioned):
    """A context and the candidates for what one module of the agent should produce next."""

    id: Name
    scenario: Name | None = None
    agent: Name | None = None
    module: Name
    context: Name
    candidates: tuple[Name, ...] = Field(min_length=1, max_length=MOST_CANDIDATES)
    """The first is the model's own first choice."""
    origin: str | None = None
    """Where it was taken from. No rater sees this."""

    @field_validator("candidates")
    @classmethod
    def _check_distinct(cls, candidates: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(map(wording, candidates))) < len(candidates):
            raise ValueError("two of them are the same. Give each once.")
        return candidates

    @property
    def cluster(self) -> str:
        """The independent unit: the scenario, or the decision itself where it has none."""
        return self.scenario or f"\0{self.id}"

    def content_hash(self, shown: int | None = None) -> str:
        """Of what a rater saw. Candidates that were added after the first `shown` do not count."""
        return digest([self.agent, self.module, self.context, self.candidates[:shown]])

    @property
    def kind(self) -> Candidates:
        """A choice among its candidates. It takes two or more."""
        return Candidates.lettered(len(self.candidates))

    def blank_for(self, rater: str, *, seed: int = 0) -> "DecisionAnswer":
        """A rater's "cannot tell", with the order in which they are shown the candidates.

        Each has a shuffle of their own, so that a liking for one slot is not agreement.
        """
        size = len(self.candidates)
        order = tuple(random.Random(digest([seed, rater, self.id])).sample(range(size), size))
        return DecisionAnswer(
            decision=self.id, rater=rater, order=order, content_hash=self.content_hash()
        )


class DecisionAnswer(Versioned):
    """A choice, a better text, or with neither "cannot tell"."""

    decision: Name
    rater: Name
    source: Source = "human"
    order: tuple[int, ...] = ()
    """The candidates' indices as they were shown. Empty for all of them, in an unknown order."""
    chosen: int | None = None
    """An index into the decision's candidates, never a slot."""
    written: Name | None = None
    note: str | None = None
    error: str | None = None
    """Why a judge's call failed."""
    content_hash: str | None = None
    fingerprint: str | None = None
    """Of a judge's settings and prompt."""
    undone: bool = False
    """Withdraws the rater's earlier answer."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if sum(part is not None for part in (self.chosen, self.written, self.error)) > 1:
            raise ValueError("an answer has at most one of chosen, written and error.")
        if sorted(self.order) != list(range(len(self.order))):
            raise ValueError("order must hold each candidate's index once, as in [2, 0, 1].")
        return self

    @property
    def decided(self) -> bool:
        return self.chosen is not None or self.written is not None

    def shown(self, decision: Decision) -> tuple[str, ...]:
        """The candidates that there were when this was answered."""
        return decision.candidates[: len(self.order) or None]

    def filled(self, slot: int | None, **fields: Any) -> Self:
        """With the candidate that was shown under this number, from 1, and these fields."""
        chosen = None if slot is None else self.order[slot - 1]
        return self.model_validate(dict(self) | {"chosen": chosen} | fields)

    def to_json(self) -> dict[str, Any]:
        fields = self.model_dump(mode="json", exclude_defaults=True)
        return {"format_version": self.format_version, "source": self.source} | fields


def wording(text: str) -> str:
    """Equal for texts that differ only in case and spacing."""
    return " ".join(text.casefold().split())


def load_decisions(path: PathLike) -> list[Decision]:
    decisions: dict[str, Decision] = {}
    for line, data in json_lines(read_text(path), file=path):
        decision = validate(Decision, data, file=path, line=line)
        if decisions.setdefault(decision.id, decision) is not decision:
            problem = f"id: {decision.id!r} is used twice. Give each decision its own."
            raise InputError(problem, file=path, line=line)
    if not decisions:
        raise InputError("holds no decisions. `judgekit decisions extract` makes them.", file=path)
    return list(decisions.values())


def with_a_choice(decisions: Sequence[Decision], path: PathLike) -> list[Decision]:
    """An answer to a lone candidate says nothing of agreement, and gives no training pair."""
    lone = [decision.id for decision in decisions if len(decision.candidates) < 2]
    fix = f"Add more with `judgekit decisions propose {path} --judge J`."
    if len(lone) == len(decisions):
        raise InputError(f"each decision has only one candidate. {fix}", file=path)
    if lone:
        warn(
            f"Left out {len(lone)} of {len(decisions)} decisions, for having only one candidate: "
            f"{listing(lone)}. {fix}"
        )
    return [decision for decision in decisions if len(decision.candidates) > 1]


def write_decisions(path: PathLike, decisions: Iterable[Decision]) -> None:
    write_json_lines(path, (decision.model_dump(mode="json") for decision in decisions))


def answers_folder(decisions: PathLike) -> Path:
    return Path(decisions).with_suffix(".answers")


def answers_file(decisions: PathLike, rater: str) -> Path:
    return answers_folder(decisions) / f"{quote(rater, safe=' ')}.jsonl"


def load_answers(path: PathLike) -> list[DecisionAnswer]:
    """What stands for the decisions in the file `path`: each rater's last word on each."""
    decisions = {decision.id: decision for decision in load_decisions(path)}
    latest, people = {}, People()
    files = sorted(answers_folder(path).glob("*.jsonl"))
    for given, undone, place in label_rows(files, DecisionAnswer):
        answer = given if given.source == "model" else people.named(given)
        latest[answer.decision, answer.rater] = None if undone else (answer, place)
    standing, stale = [], []
    for answer, place in filter(None, latest.values()):
        decision, shown = decisions.get(answer.decision), len(answer.order) or None
        if decision is None or answer.content_hash not in (None, decision.content_hash(shown)):
            stale.append(answer.decision)
            continue
        if len(answer.order) > (size := len(decision.candidates)):
            raise InputError(f"order: {decision.id!r} has only {size} candidates.", file=place)
        last = (shown or size) - 1
        if answer.chosen not in (None, *range(last + 1)):
            problem = f"chosen: {answer.chosen} is not a candidate's index. Give 0 to {last}."
            raise InputError(problem, file=place)
        standing.append(answer)
    if stale:
        warn(
            f"Left out {len(stale)} of the answers, whose decisions have changed or are not in "
            f"{path}: {listing(dict.fromkeys(stale))}."
        )
    return standing
