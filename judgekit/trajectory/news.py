"""How news spread among the agents: who heard it from whom, counted and in sentences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from judgekit.trajectory.events import Content, Event, addressees, is_utterance
from judgekit.trajectory.scenario import News
from judgekit.trajectory.timeline import first_few
from judgekit.trajectory.whereabouts import Clock, audiences, fold

_MOST_NAMES = 10
_LETTER = "[a-z0-9À-ɏ]"


@dataclass(frozen=True, kw_only=True)
class Mention:
    """An utterance with one of the keywords."""

    who: str
    time: datetime | None
    event: int


@dataclass(frozen=True, kw_only=True)
class FirstHeard:
    """The first time that someone was told."""

    who: str
    heard_from: str
    time: datetime | None
    event: int
    from_source: bool
    """Whether the chain of first hearings leads back to the source."""


@dataclass(frozen=True, kw_only=True)
class Spread:
    """Who came to know one piece of news, and how."""

    id: str
    source: str
    heard: tuple[FirstHeard, ...]
    mentioned_unheard: tuple[Mention, ...]
    """Each agent's first mention, where it came before anyone had told them."""
    never_heard: tuple[str, ...]
    recorded: bool = True
    """False where the trajectory has no speech, and so cannot tell who heard or did not."""


def find_spread(news: News, trajectory: Content, clock: Clock) -> Spread:
    heard: dict[str, FirstHeard] = {}
    unheard: dict[str, Mention] = {}
    rank = {name: index for index, name in enumerate(trajectory.agent_names)}
    unaware, keywords = rank.keys() - {news.source}, _keywords(news)
    for number, event, audience in audiences(trajectory, clock):
        teller = event.actor
        if not (teller and is_utterance(event) and keywords.search(fold(event.text))):
            continue
        time = event.start and clock.read(event.start)
        if teller in unaware:
            unheard.setdefault(teller, Mention(who=teller, time=time, event=number))
        from_source = teller == news.source or (teller in heard and heard[teller].from_source)
        near = unaware if audience is None else unaware.intersection(audience)
        for who in addressees(event) if event.to else sorted(near, key=rank.__getitem__):
            # Whoever brought it up unprompted learns nothing from hearing it said back.
            if who != news.source and who not in heard and (from_source or who not in unheard):
                heard[who] = FirstHeard(
                    who=who, heard_from=teller, time=time, event=number, from_source=from_source
                )
                unaware.discard(who)
    recorded = any(map(is_utterance, trajectory.events))
    return Spread(
        id=news.id,
        source=news.source,
        heard=tuple(heard.values()),
        mentioned_unheard=tuple(unheard.values()),
        never_heard=tuple(who for who in rank if recorded and who in unaware),
        recorded=recorded,
    )


def spread_lines(spread: Spread, news: News) -> Iterator[str]:
    heard = [f"{each.who} from {each.heard_from} [{each.event}]" for each in spread.heard]
    if not spread.recorded:
        yield f"Who heard {_named(news)} is not recorded: the record has no speech."
        return
    yield f"Heard {_named(news)}: {first_few(heard, _MOST_NAMES, 'agent') or 'nobody'}."
    if unheard := [f"{each.who} [{each.event}]" for each in spread.mentioned_unheard]:
        yield f"Mentioned it without having heard it: {first_few(unheard, _MOST_NAMES, 'agent')}."
    if heard and spread.never_heard:
        yield f"Never heard it: {first_few(spread.never_heard, _MOST_NAMES, 'agent')}."


def hearer_lines(spread: Spread, news: News) -> Iterator[tuple[str, str]]:
    """The same facts, as a sentence for each agent."""
    what = _named(news)
    for told in spread.heard:
        yield told.who, f"{told.who} heard {what} from {told.heard_from} [{told.event}]."
    for one in spread.mentioned_unheard:
        yield one.who, f"{one.who} mentioned {what} without having heard it [{one.event}]."
    yield from ((who, f"{who} never heard {what}.") for who in spread.never_heard)


def is_mentioned(news: News, events: Sequence[Event]) -> bool:
    keywords = _keywords(news)
    return any(keywords.search(fold(event.text)) for event in events if is_utterance(event))


def _named(news: News) -> str:
    return f'{news.source}\'s news ("{news.keywords[0]}")'


def _keywords(news: News) -> re.Pattern[str]:
    """A keyword starts a word, so `art` is not in `party`. Chinese marks no such starts."""
    words = map(fold, news.keywords)
    patterns = (f"(?<!{_LETTER})" * bool(re.match(_LETTER, one)) + re.escape(one) for one in words)
    return re.compile("|".join(patterns))
