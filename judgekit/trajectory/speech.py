"""Who talked to whom, and how each piece of news spread."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from judgekit.trajectory.clock import Clock
from judgekit.trajectory.models import Event, Trajectory
from judgekit.trajectory.places import fold, place_key
from judgekit.trajectory.scenario import News


@dataclass(frozen=True, kw_only=True)
class Talk:
    """What one agent said to another. `listener` is None for speech addressed to nobody."""

    speaker: str
    listener: str | None
    utterances: int
    first_event: int


@dataclass(frozen=True, kw_only=True)
class Mention:
    """An utterance with one of the keywords."""

    who: str
    time: datetime | None
    event: int


@dataclass(frozen=True, kw_only=True)
class Hearing:
    """The first time that someone was told."""

    who: str
    heard_from: str
    time: datetime | None
    event: int
    from_source: bool
    """Whether the chain of first hearings leads back to the source."""


@dataclass(frozen=True, kw_only=True)
class Spread:
    """The way of one piece of news."""

    id: str
    source: str
    heard: tuple[Hearing, ...]
    mentioned_unheard: tuple[Mention, ...]
    """Each agent's first mention, where it came before anyone had told them."""
    never_heard: tuple[str, ...]


def talks(events: Sequence[Event]) -> Iterator[Talk]:
    numbers: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    for number, event in enumerate(events, start=1):
        if event.actor and is_utterance(event):
            listeners: Sequence[str | None] = _addressed(event)
            for listener in listeners or [None]:
                numbers[event.actor, listener].append(number)
    for (speaker, listener), said in numbers.items():
        yield Talk(speaker=speaker, listener=listener, utterances=len(said), first_event=said[0])


def is_utterance(event: Event) -> bool:
    return event.kind == "say" and bool(event.text.strip())


def _addressed(event: Event) -> list[str]:
    return [name for name in dict.fromkeys(event.to) if name != event.actor]


def spread(news: News, trajectory: Trajectory, clock: Clock) -> Spread:
    heard: dict[str, Hearing] = {}
    unheard: dict[str, Mention] = {}
    for mention, listeners in _mentions(news, trajectory, clock):
        teller = mention.who
        if teller != news.source and teller not in heard:
            unheard.setdefault(teller, mention)
        from_source = teller == news.source or (teller in heard and heard[teller].from_source)
        for who in listeners:
            # Whoever brought it up unprompted learns nothing from hearing it said back.
            if who != news.source and who not in heard and (from_source or who not in unheard):
                heard[who] = Hearing(
                    who=who,
                    heard_from=teller,
                    time=mention.time,
                    event=mention.event,
                    from_source=from_source,
                )
    informed = {news.source, *heard}
    return Spread(
        id=news.id,
        source=news.source,
        heard=tuple(heard.values()),
        mentioned_unheard=tuple(unheard.values()),
        never_heard=tuple(who for who in trajectory.agent_names if who not in informed),
    )


def _mentions(
    news: News, trajectory: Trajectory, clock: Clock
) -> Iterator[tuple[Mention, list[str]]]:
    """Each mention in order of time, with those who heard it."""
    keywords = _keywords(news)
    places: dict[str, tuple[str, ...]] = dict.fromkeys(trajectory.agent_names, ())
    for number, event in in_order_of_time(trajectory.events, clock):
        if event.actor is None:
            continue
        if place := place_key(event.location):
            places[event.actor] = place
        if is_utterance(event) and keywords.search(fold(event.text)):
            time = event.start and clock.read(event.start)
            listeners = _addressed(event) if event.to else _in_earshot(event.actor, places)
            yield Mention(who=event.actor, time=time, event=number), listeners


def is_mentioned(news: News, events: Sequence[Event]) -> bool:
    keywords = _keywords(news)
    return any(keywords.search(fold(event.text)) for event in events if is_utterance(event))


def _keywords(news: News) -> re.Pattern[str]:
    return re.compile("|".join(map(_keyword_pattern, news.keywords)))


def _keyword_pattern(keyword: str) -> str:
    """A keyword starts a word, so `art` is not in `party`. Chinese marks no such starts."""
    folded = fold(keyword)
    return (r"(?<![a-z0-9À-ɏ])" if re.match("[a-z0-9À-ɏ]", folded) else "") + re.escape(folded)


def _in_earshot(speaker: str, places: dict[str, tuple[str, ...]]) -> list[str]:
    """Those at, within or around the speaker's address; everyone, if it has none."""
    here = places[speaker]
    return [
        who
        for who, there in places.items()
        if who != speaker and (not here or (there and here[: len(there)] == there[: len(here)]))
    ]


def in_order_of_time(events: Sequence[Event], clock: Clock) -> list[tuple[int, Event]]:
    """Numbered events. One without a time follows the event that is listed before it."""
    numbered = list(enumerate(events, start=1))
    if clock.recording is None:
        return numbered
    times = [clock.recording.start]
    for event in events:
        times.append(clock.read(event.start) if event.start else times[-1])
    return sorted(numbered, key=lambda item: times[item[0]])
