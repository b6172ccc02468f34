"""The local prompts: short, and answered with the decision alone. Small models can do no more."""

import json
from string import ascii_uppercase

from judgekit.errors import JudgeError
from judgekit.files import digest
from judgekit.judges.local.question import Question
from judgekit.judges.prompt import described, fenced, shown
from judgekit.judges.protocol import PairRequest, Request, Winner
from judgekit.judges.reading import Passage
from judgekit.rubric import Metric

_TEMPLATE = """\
Read this record of agents, then answer the question.

{record}

{agent}Question: {question}
{anchors}
Answer with one number from {scale}."""
_AGENT = "Rate only the agent named {name}.\n"
_ANCHOR = "{score} = {text}"
_DIRECTION = {True: "Higher is better.", False: "Lower is better."}

PROMPT = digest([_TEMPLATE, _AGENT, _ANCHOR, [*_DIRECTION.values()], fenced("")])
"""A hash of the templates, for fingerprints."""

_LABEL_TEMPLATE = _TEMPLATE.replace("one number from {scale}", "one letter from A to {last}")
LABEL_PROMPT = digest([_LABEL_TEMPLATE, _AGENT, _ANCHOR, fenced("")])

_PAIR_TEMPLATE = """\
Read these two records of agents, then answer the question.

Record A:
{first}

Record B:
{second}

{agents}Question: {question}
{anchors}
Which record is better on this question? Answer with one letter: A, B, or C if neither is better."""
_EVERY_AGENT = "Weigh all the agents of a record alike.\n"

WINNERS: dict[str, Winner] = {"A": "first", "B": "second", "C": "tie"}
PAIR_PROMPT = digest([_PAIR_TEMPLATE, _EVERY_AGENT, _ANCHOR, [*_DIRECTION.values()], fenced("")])


def rating_question(request: Request, passage: Passage) -> Question:
    """The record first and the metric last, so that all metrics share a prefix."""
    metric = request.metric
    record = shown(passage)
    prompt = _TEMPLATE.format(
        record=record,
        agent=_only(request.agent),
        question=metric.question,
        anchors="\n".join(_anchors(metric)) or _DIRECTION[metric.higher_is_better],
        scale=metric.scale,
    )
    shared = _TEMPLATE.index("{record}") + len(record)
    return Question(prompt=prompt, options=tuple(map(str, metric.scale.values)), shared=shared)


def label_question(request: Request, passage: Passage) -> Question:
    """Each label has a letter, since one pass reads one token."""
    metric, record = request.metric, shown(passage)
    if len(metric.labels) > len(ascii_uppercase):
        raise JudgeError(
            f"{metric.name} has {len(metric.labels)} labels, and a local judge tells apart "
            f"{len(ascii_uppercase)}. Merge some, or use a judge behind an API."
        )
    options = dict(zip(ascii_uppercase, described(metric), strict=False))
    prompt = _LABEL_TEMPLATE.format(
        record=record,
        agent=_only(request.agent),
        question=metric.question,
        anchors="\n".join(_ANCHOR.format(score=key, text=text) for key, text in options.items()),
        last=max(options),
    )
    shared = _LABEL_TEMPLATE.index("{record}") + len(record)
    return Question(prompt=prompt, options=tuple(options), shared=shared)


def pair_question(request: PairRequest, *, facts: bool) -> Question:
    metric = request.metric
    prompt = _PAIR_TEMPLATE.format(
        **{slot: fenced(view.text(facts=facts)) for slot, view in request.views.items()},
        agents=_EVERY_AGENT if metric.scope == "agent" else "",
        question=metric.question,
        anchors="\n".join([*_anchors(metric), _DIRECTION[metric.higher_is_better]]),
    )
    return Question(prompt=prompt, options=tuple(WINNERS))


def _anchors(metric: Metric) -> list[str]:
    return [_ANCHOR.format(score=score, text=text) for score, text in metric.anchors.items()]


def _only(agent: str | None) -> str:
    return _AGENT.format(name=json.dumps(agent, ensure_ascii=False)) if agent else ""
