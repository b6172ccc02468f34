"""The questions about a run: a score or a label for a trajectory, or a choice between two."""

from dataclasses import dataclass

from judgekit.calibration.inputs.sheets import answered, winners
from judgekit.labelling.server.questions import Prompt, Question, Reply
from judgekit.ratings.preference import Preference
from judgekit.ratings.row import Rating
from judgekit.rubric import Categories, Metric


@dataclass(frozen=True, kw_only=True)
class RatingQuestion(Question[Rating]):
    blank: Rating
    metric: Metric

    identity = ("system", "trajectory", "agent", "metric", "content_hash")

    @property
    def prompt(self) -> Prompt:
        metric, agent = self.metric, self.blank.agent
        return Prompt(
            topic=f"{metric.name}: {agent}" if agent else metric.name,
            text=metric.question,
            low=metric.scale.min,
            high=metric.scale.max,
            meanings=metric.anchors or dict(enumerate(metric.labels.values(), metric.scale.min)),
            labels=tuple(metric.labels),
        )

    def row(self, reply: Reply) -> Rating:
        return answered(self.blank, self.metric, reply.value, note=reply.note)

    def reply(self, row: Rating) -> Reply | None:
        scale = self.metric.scale
        if row.status != "ok":
            return Reply(note=row.reasoning)
        if isinstance(scale, Categories):
            value = scale.number(row.label) if row.label in scale.labels else None
        else:
            value = round(row.score) if row.score is not None and row.score in scale else None
        return None if value is None else Reply(value=value, note=row.reasoning)


@dataclass(frozen=True, kw_only=True)
class PairQuestion(Question[Preference]):
    blank: Preference
    metric: Metric

    identity = ("pair", "metric", "content_hash")

    @property
    def prompt(self) -> Prompt:
        metric = self.metric
        # Without their scores, which would read as the keys to press.
        ranked = sorted(metric.anchors.items(), reverse=metric.higher_is_better)
        better = f"{'More' if metric.higher_is_better else 'Less'} is better."
        anchors = " \N{RIGHTWARDS ARROW} ".join(text for _, text in ranked)
        return Prompt(
            topic=metric.name,
            text=f"Which does better? {metric.question}",
            guide=f"From best to worst: {anchors}" if anchors else better,
            low=1,
            high=3,
            meanings={1: "The first", 2: "The second", 3: "A tie"},
        )

    def row(self, reply: Reply) -> Preference:
        return answered(self.blank, self.metric, reply.value, note=reply.note)

    def reply(self, row: Preference) -> Reply:
        value = winners(self.blank).index(row.winner) + 1 if row.winner else None
        return Reply(value=value, note=row.reasoning)
