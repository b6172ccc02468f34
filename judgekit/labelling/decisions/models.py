"""One decision of one agent: what it knew, and what it might have done."""

import random
from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from pydantic import Field, field_validator

from judgekit.errors import InputError, listing, warn
from judgekit.files import (
    Name,
    PathLike,
    Versioned,
    digest,
    json_lines,
    read_text,
    validate,
    write_json_lines,
)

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

    def order_for(self, rater: str, *, seed: int = 0) -> tuple[int, ...]:
        """A shuffle of its own for each rater, so that a liking for one slot is not agreement."""
        size = len(self.candidates)
        return tuple(random.Random(digest([seed, rater, self.id])).sample(range(size), size))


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
