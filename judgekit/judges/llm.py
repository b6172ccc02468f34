"""The judge that asks a language model, whatever the model and the kind of metric."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain
from random import Random
from typing import Self, cast

from pydantic import create_model

from judgekit.judges.protocol import (
    Choice,
    Fingerprint,
    Judgment,
    PairRequest,
    Request,
    evidence_of,
    gather,
)
from judgekit.judges.questions import (
    chat_form,
    joint_form,
    listed_digest,
    listed_form,
    prompt_digest,
    short_form,
)
from judgekit.judges.windows import WINDOW_RULE, Excerpt, Reader, context_of
from judgekit.llm.cache import Cache
from judgekit.llm.model import (
    Answer,
    CallError,
    Chat,
    Model,
    Question,
    Short,
    TooLongError,
    load_model,
)
from judgekit.llm.reply import Message, Reply
from judgekit.llm.retries import most_in_flight
from judgekit.llm.settings import JudgeSettings
from judgekit.metrics.choice import PAIR, Candidates, Winner
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.ordinal import SHARE
from judgekit.metrics.prompts import fenced
from judgekit.metrics.rubric import Metric
from judgekit.metrics.yes_no import YES_NO
from judgekit.text import estimate_tokens
from judgekit.trajectory.models import RENDERER
from judgekit.trajectory.units import Unit

_REMEMBERED = 1024
_OPEN_UNITS = 1024


class LLMJudge:
    """Asks a model for a decision and its grounds, and checks all that can be checked."""

    by_unit = True

    def __init__(self, model: Model) -> None:
        self.model = model
        self.name, self.settings, self.concurrency = model.name, model.settings, model.concurrency
        jointly = model.questions_per_call > 1 and self.settings.metrics_per_call == "all"
        self._bound = self.settings.call_metrics if jointly else ()
        self._joint_calls: dict[Hashable, asyncio.Task[Answer]] = {}
        self._fingerprints: dict[str, tuple[Metric, object, Fingerprint]] = {}

    @property
    def own_settings(self) -> JudgeSettings:
        return self.settings

    def for_metrics(self, metrics: Sequence[Metric]) -> Self:
        settings = self.settings
        if settings.metrics_per_call == "one" or self._bound:
            return self
        # In the settings, so that whoever rebuilds the judge asks alike.
        bound = settings.model_copy(update={"call_metrics": tuple(metrics)})
        return type(self)(load_model(bound))

    def fingerprint(self, metric: Metric) -> Fingerprint:
        identity, last = self.model.identity, self._fingerprints.get(metric.name)
        if last is None or last[0] is not metric or last[1] != identity:
            kind = YES_NO if metric.checklist else metric.scale
            made = self._fingerprint(kind, metric, WINDOW_RULE, self._asked_with(metric))
            if metric.has_units and self.model.questions_per_call > 1:
                made = made.model_copy(update={"prompt": listed_digest(kind)})
            last = self._fingerprints[metric.name] = metric, identity, made
        return last[2]

    def pair_fingerprint(self, metric: Metric) -> Fingerprint:
        return self._fingerprint(PAIR, metric, "whole", [metric])

    def shared_work(self, request: Request) -> Hashable | None:
        if (least := self.model.least_cached_tokens) is None or request.metric.has_units:
            return None
        if len(self._metrics_in_call(request)) > 1:
            return request.agent, request.repeat
        size = estimate_tokens(context_of([request]).text(facts=self.settings.facts))
        return ("prefix", request.agent) if size >= least else None

    async def rate(self, request: Request) -> Judgment:
        return (await self._reader.read([request]))[0]

    async def rate_units(self, requests: Sequence[Request]) -> list[Judgment]:
        async def read(call: list[int]) -> list[Judgment]:
            async with self._open_calls:
                return await self._reader.read([requests[one] for one in call])

        calls = list(_calls(requests, self.model.questions_per_call))
        answers = await gather(map(read, calls))
        by_place = dict(zip(chain(*calls), chain(*answers), strict=True))
        return [by_place[place] for place in range(len(requests))]

    async def choose(self, request: PairRequest) -> Choice:
        views = request.views
        texts = [view.text(facts=self.settings.facts) for view in views.values()]
        records = list(map(fenced, texts))
        question = Question(
            chat=partial(chat_form, PAIR, request.metric, records),
            short=partial(short_form, PAIR, request.metric, records, None, "".join(texts)),
            repeat=request.repeat,
        )
        try:
            answer = await self.model.ask(question)
        except CallError as error:
            return Choice.failed(str(error))
        return Choice(
            winner=cast(Winner, PAIR.decide(answer).label),
            reasoning=answer.reasoning,
            evidence=tuple(evidence_of(q, views[q.record], q.record) for q in answer.quotations),
        )

    async def pick(
        self, among: Candidates, *, messages: Sequence[Message], prompt: str, grounds: type[Reply]
    ) -> tuple[str | None, Answer]:
        """The slot that the model picks, or None where it has two favourites, and its answer.

        `messages` and `prompt` are the question in its two forms. A model that writes gives the
        fields of `grounds` before its `choice`. Raises `CallError` where there is no answer.
        """
        question = Question(
            chat=lambda: Chat(messages=messages, reply_type=_with_choice(grounds, among)),
            short=lambda: Short(prompt=prompt, options=among.short_options),
        )
        answer = await self.model.ask(question)
        return among.decide(answer).label, answer

    async def aclose(self) -> None:
        self._joint_calls.clear()  # The next run tries a failed call again.
        vars(self).pop("_open_calls", None)  # It serves one event loop.
        await self.model.aclose()

    @cached_property
    def _open_calls(self) -> asyncio.Semaphore:
        """Or a long trajectory would hold the prompts for all of its units at once."""
        least = max(self.concurrency, _OPEN_UNITS // self.model.questions_per_call)
        return asyncio.Semaphore(int(min(max(most_in_flight.get(), least), sys.maxsize)))

    @cached_property
    def _reader(self) -> Reader:
        prompt = prompt_digest(SHARE, self.model)
        return Reader(
            ask=self._ask,
            cache=Cache(),
            model=[*self.model.cache_key, prompt, *(one.definition() for one in self._bound)],
            facts=self.settings.facts,
            max_tokens=self.model.reply_tokens,
            at_once=self.settings.batch,
        )

    def _fingerprint(
        self, kind: MetricKind, metric: Metric, window_rule: str, asked: Sequence[Metric]
    ) -> Fingerprint:
        identity, joint = self.model.identity, len(asked) > 1
        scoring = self.model.form_of(chat=kind.chat.scoring, short=kind.short.scoring)
        return Fingerprint(
            **identity | {"scoring": scoring.format(rule=identity.get("scoring"))},
            metric=metric.definition(),
            prompt=prompt_digest(kind, self.model, joint=joint),
            renderer=RENDERER,
            window_rule=window_rule,
            call_metrics=tuple(one.definition() for one in asked) if joint else (),
        )

    def _asked_with(self, metric: Metric) -> list[Metric]:
        """Those that share its call, in order. A probe's rewording takes the original's place."""
        if not (self._bound and _shares_calls(metric)):
            return [metric]
        alike = (
            one
            for one in self._bound
            if (one.scope, one.windows) == (metric.scope, metric.windows) and _shares_calls(one)
        )
        return list(({one.name: one for one in alike} | {metric.name: metric}).values())

    def _metrics_in_call(self, request: Request) -> list[Metric]:
        asked = self._asked_with(request.metric)
        return [one for one in asked if one is request.metric or not request.view.lacks(one.needs)]

    async def _ask(self, excerpt: Excerpt) -> list[Judgment]:
        requests = excerpt.requests
        try:
            if requests[0].unit and self.model.questions_per_call > 1:
                return await self._ask_listed(excerpt)
            return [_judgment(one, await self._answer(one, excerpt)) for one in requests]
        except TooLongError:
            raise  # The reader tries less.
        except CallError as error:
            return [Judgment.failed(str(error))] * len(requests)

    async def _ask_listed(self, excerpt: Excerpt) -> list[Judgment]:
        """A valid reply answers at least one question. The others are asked again."""
        requests, first = excerpt.requests, excerpt.requests[0]
        chat = partial(listed_form, requests, excerpt.shown)
        answer = await self.model.ask(Question(chat=chat, repeat=first.repeat, fresh=first.fresh))
        given, said = answer.reply.usable(), {part.reply.id: part for part in answer.parts}
        rest = [one for number, one in enumerate(requests, 1) if number not in given]
        again = iter(await self._ask(replace(excerpt, requests=rest)) if rest else ())
        return [
            _listed_judgment(one, given[number], said[number]) if number in given else next(again)
            for number, one in enumerate(requests, 1)
        ]

    async def _answer(self, request: Request, excerpt: Excerpt) -> Answer:
        metric, records = request.metric, [excerpt.shown]
        agent = None if request.unit else request.agent  # A unit's question names it.
        if len(metrics := self._metrics_in_call(request)) > 1:
            joint = await self._ask_once(joint_form(metrics, excerpt.shown, agent), request.repeat)
            return joint.parts[metrics.index(metric)]
        question = Question(
            chat=partial(chat_form, metric.scale, metric, records, agent),
            short=partial(short_form, metric.scale, metric, records, agent, excerpt.text),
            repeat=request.repeat,
            fresh=request.fresh,
        )
        return await self.model.ask(question)

    def _ask_once(self, chat: Chat, repeat: int) -> asyncio.Task[Answer]:
        """One of the latest calls. The cache holds no failure, so each metric would pay for it."""
        calls, key = self._joint_calls, (chat.key, repeat)
        if key not in calls or calls[key].cancelled():
            asking = self.model.ask(Question(chat=lambda: chat, repeat=repeat))
            calls[key] = asyncio.create_task(asking)
        if len(calls) > _REMEMBERED:
            del calls[next(iter(calls))]
        return calls[key]


def _shares_calls(metric: Metric) -> bool:
    return metric.scale.shares_calls and not metric.has_units


def _judgment(request: Request, answer: Answer) -> Judgment:
    return Judgment(
        **request.metric.scale.decide(answer)._asdict(),
        reasoning=answer.reasoning,
        evidence=tuple(evidence_of(cited, request.view) for cited in answer.quotations),
    )


def _listed_judgment(request: Request, option: str | None, said: Answer) -> Judgment:
    if option is None:
        return Judgment.not_applicable(said.reasoning or "the judge says so")
    return _judgment(request, said if said.decision == option else replace(said, decision=option))


def _calls(requests: Sequence[Request], most: int) -> Iterator[list[int]]:
    """The places of the requests that each call asks. They share a context, or lie close."""
    units = [one.unit or Unit() for one in requests]
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for place, one in enumerate(requests):
        groups[one.context, one.context == "agent" and one.agent].append(place)
    for places in groups.values():
        places.sort(key=lambda place: (units[place].lane, units[place].events[:1]))
        calls = -(-len(places) // most)
        for call in range(calls):
            asked = places[len(places) * call // calls : len(places) * (call + 1) // calls]
            if seed := requests[0].shuffle:
                other = Random(seed).sample(asked, len(asked))
                asked = asked[::-1] if other == asked else other
            yield asked


@cache
def _with_choice(grounds: type[Reply], among: Candidates) -> type[Reply]:
    return create_model(grounds.__name__, __base__=grounds, choice=among.letter_type())
