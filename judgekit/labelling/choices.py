"""The cards that ask for a choice: between the trajectories of a pair, or a decision's outputs.

Each rater gets the candidates in an order of their own. A reply names a slot, and the stored row
the candidate in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from judgekit.errors import InputError
from judgekit.files.models import digest
from judgekit.labelling.cards import (
    Card,
    CardMaker,
    CardQuestion,
    MetricCard,
    MetricQuestion,
    Passage,
    RaterReply,
    Reading,
    unanswered,
)
from judgekit.labelling.decisions.records import Decision, DecisionAnswer
from judgekit.metrics.choice import PAIR, TIE
from judgekit.ratings.rows import Preference
from judgekit.runs.choices import ORDERS
from judgekit.runs.sample import SampledItem

_OF_THE_PAIR = {"pair", "scenario", "content_hash"} | {
    f"{field}_{side}" for field in ("system", "trajectory", "length") for side in "ab"
}


class PairCardMaker(CardMaker):
    """Makes the cards of a run of preferences. An item is side a, and stands for its pair."""

    @cached_property
    def _pairs(self) -> dict[str | None, Preference]:
        return {row.trajectory_a: row for row in self.run.preferences()}

    def for_item(self, item: SampledItem, rater: str) -> MetricCard:
        if (pair := self._pairs.get(item.trajectory)) is None:
            raise InputError("this run is not finished. Resume it first.", file=self.run.path)
        sides = {
            "a": self.trajectories[item.system, item.trajectory],
            "b": self.trajectories[str(pair.system_b), str(pair.trajectory_b)],
        }
        order = min(ORDERS, key=lambda order: digest([rater, item.code, order]))
        about = unanswered(rater) | pair.model_dump(include=_OF_THE_PAIR)
        blank = partial(Preference, **about, order=order)
        questions = [
            PairQuestion(kind=PAIR, metric=metric, blank=blank(metric=metric.name))
            for metric in self.metrics
            if not any(side.lacks(metric) for side in sides.values())
        ]
        readings = {slot: sides[at].whole() for slot, at in zip(PAIR.slots, order, strict=True)}
        return Card(code=item.code, readings=readings, questions=questions)

    def for_queue(self, queue: Path, rater: str) -> list[MetricCard]:
        raise InputError("a queue lists scores, and this run holds pairs.", file=self.run.path)


class PairQuestion(MetricQuestion[Preference]):
    identity = ("pair", "metric", "content_hash")
    labels = ("The first", "The second", "A tie")

    def wording(self) -> dict[str, Any]:
        metric = self.metric
        # Without their scores, which would read as the keys to press.
        ranked = sorted(metric.meanings.items(), reverse=metric.higher_is_better)
        anchors = " \N{RIGHTWARDS ARROW} ".join(text for _, text in ranked)
        better = f"{'More' if metric.higher_is_better else 'Less'} is better."
        guide = [*self.guidance(), f"From best to worst: {anchors}" if anchors else better]
        text = f"Which does better? {metric.question}"
        return {"topic": metric.name, "text": text, "guide": "\n".join(guide)}

    def legend(self) -> list[str]:
        reversal = [] if self.metric.higher_is_better else ["On this scale, lower is better."]
        return [*super().legend(), *reversal]

    def reply(self, row: Preference) -> RaterReply:
        value = _slot(row.winner, [*str(self.blank.order), TIE])
        return RaterReply(value=value, note=row.reasoning)


def decision_card(decision: Decision, rater: str, *, seed: int) -> "Card[DecisionQuestion]":
    """The agent's context, and candidates to pick from or to better."""
    blank = decision.blank_for(rater, seed=seed)
    question = DecisionQuestion(kind=decision.kind, blank=blank, decision=decision)
    lines = [line for line in decision.context.split("\n") if line.strip()]
    context = Reading(lambda: [Passage("Context", lines, searchable=True)])
    return Card(readings={"": context}, questions=[question])


@dataclass(frozen=True, kw_only=True)
class DecisionQuestion(CardQuestion[DecisionAnswer]):
    decision: Decision

    identity = ("decision", "content_hash")
    writable = True

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.decision.candidates[index] for index in self.blank.order)

    def wording(self) -> dict[str, Any]:
        text = f"Which of the {len(self.labels)} is best for {self.decision.agent or 'the agent'}?"
        return {"topic": self.decision.module, "text": text}

    def row(self, reply: RaterReply) -> DecisionAnswer:
        return self.blank.filled(reply.value, written=reply.written, note=reply.note)

    def reply(self, row: DecisionAnswer) -> RaterReply:
        value = _slot(row.chosen, self.blank.order)
        return RaterReply(value=value, written=row.written, note=row.note)


def _slot(chosen: object, shown: Sequence[object]) -> int | None:
    """The number, from 1, under which a candidate was shown."""
    return None if chosen is None else shown.index(chosen) + 1
