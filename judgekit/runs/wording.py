"""Where what raters were asked differs from what another rubric asks under the same name."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from judgekit.files.tables import plain_name
from judgekit.metrics.rubric import Metric, Rubric
from judgekit.metrics.yes_no import YES_NO

Topic = tuple[str, str | None]
"""A metric, and the criterion where the answers are about units."""


class Difference(NamedTuple):
    metric: str
    part: str
    title: str
    was: str
    has: str

    def text(self, whose: str = "for the labels") -> str:
        was, has = (f'"{side}"' if side else "none" for side in (self.was, self.has))
        return f"The {self.part} of {self.title}: {was} {whose}, and {has} here."

    @property
    def is_guidance(self) -> bool:
        """Whether it only explains the question, which is how a judge is improved."""
        return self.part == "guidance"

    @property
    def changes_answers(self) -> bool:
        """Whether the same opinion would now be written as another answer."""
        return self.part in ("scale", "labels", "better end")


def differences(
    seen: Rubric, now: Rubric, topics: Iterable[Topic], *, pairwise: bool = False
) -> Iterator[Difference]:
    """On those of the topics that both rubrics ask."""
    for name, criterion in dict.fromkeys(topics):
        old, new = (_parts(_asked(rubric, name, criterion), pairwise) for rubric in (seen, now))
        title = name if criterion in (None, name) else f"{name}/{criterion}"
        for part in old if new else ():
            if old[part] != new[part] and (old[part] or part != "guidance"):
                yield Difference(name, part, title, old[part], new[part])


def topics_of(rubric: Rubric) -> Iterator[Topic]:
    """All that people could be asked."""
    for metric in rubric.metrics:
        yield from [(metric.name, None)] if metric.has_overall_question else ()
        yield from ((metric.name, one.name) for one in metric.criteria if metric.has_units)


def _asked(rubric: Rubric, name: str, criterion: str | None) -> Metric | None:
    metric = next((one for one in rubric.metrics if one.name == name), None)
    if metric is None or metric.is_computed:
        return None
    if criterion is None:
        return metric
    judged = [one for one in metric.criteria if not one.fact]
    for one in judged:  # As in a join, the metric's name stands for its only criterion.
        if plain_name(one.name) == plain_name(criterion) or (criterion == name and not judged[1:]):
            return metric.asking(one, one.question)
    return None


def _parts(metric: Metric | None, pairwise: bool) -> dict[str, str]:
    """Neither the order of anchors and labels nor the spacing is part of a question."""
    if metric is None:
        return {}
    meanings = sorted((metric.labels or metric.anchors).items())
    examples = (f"{one.text}: {one.answer}" for one in metric.examples)
    parts = {
        "question": metric.question or metric.wording,
        "anchors": " ".join(f"{answer}: {text}" for answer, text in meanings if text),
        "guidance": " ".join([metric.instructions, *examples, metric.not_applicable]),
    }
    if pairwise:  # A choice has no scale, but turns over with its direction.
        parts["better end"] = "higher" if metric.higher_is_better else "lower"
    else:
        is_yes_no = metric.scale == YES_NO
        parts["scale"] = "" if metric.labels else "yes or no" if is_yes_no else str(metric.scale)
        parts["labels"] = ", ".join(sorted(metric.labels))
        parts["expected answer"] = ("no", "yes")[metric.higher_is_better] if is_yes_no else ""
    return {part: " ".join(text.split()) for part, text in parts.items()}
