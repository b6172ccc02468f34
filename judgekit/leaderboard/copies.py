"""Finds the episodes that repeat others, whole, cut, padded or with small edits."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, cached_property
from itertools import islice, pairwise
from statistics import fmean

from judgekit.ratings.calls import grouped
from judgekit.trajectory.events import Event
from judgekit.trajectory.models import Trajectory

LEAST_EVENTS = 5
"""Shorter episodes can be alike by chance."""
_OWN_WORDS = ("say", "think", "act")
"""Honest systems share the rest: the environment's text, the right tool calls and their results."""
_PIECE = 8
"""Bytes in a piece of text: about two words, in any script."""
_CANDIDATES, _COMMON = 4, 16
_NUMBER_SIGN = re.compile(r"-(?=\d)|(?<=\d)[.,](?=\d)")

Pieces = frozenset[bytes]

_LEAST_SHARE = 2 / 3
"""Of the events of an episode that has all of another's."""
_CLOSE, _ECHO = 0.2, 0.3
"""Distances. Honest runs of one model on tau-bench's tasks come as close as 0.25."""
_LEAST_NEW_PIECES = 200
"""About 50 words."""
_LEAST_OF_EACH_LINE = 0.4
_LEAST_ECHOES = 5


class Sketch:
    """What happened in an episode. Ids, personas, metadata, case and punctuation do not count."""

    def __init__(self, episode: Trajectory, name: str) -> None:
        self.name, self.scenario = name, episode.scenario_id
        self.frames = [_frame(event) for event in episode.events]
        texts = [_letters(event.text) for event in episode.events]
        self.events = Counter(zip(self.frames, texts, strict=True))
        self.size = len(texts)
        kinds = (event.kind for event in episode.events)
        own = (text for text, kind in zip(texts, kinds, strict=True) if text and kind in _OWN_WORDS)
        self.lines = list(dict.fromkeys(own))
        times = [frame[-2] for frame in self.frames if frame[-2]]
        self.is_timed = len(set(times)) > 1
        first = min(times, default=datetime.min)
        self.signature = frozenset(
            (rest, start and start - first, end and end - first, text, count)
            for ((rest, start, end), text), count in self.events.items()
        )
        """Equal for the same events, in any order and at any hour."""

    @cached_property
    def by_line(self) -> list[Pieces]:
        return [
            frozenset(data[at : at + _PIECE] for at in range(max(1, len(data) - _PIECE + 1)))
            for data in (line.encode() for line in self.lines)
        ]

    @cached_property
    def pieces(self) -> Pieces:
        return frozenset().union(*self.by_line)

    @cached_property
    def keys(self) -> set[Hashable]:
        """Most of these outlast an edit."""
        ends = (end(line) for line in self.by_line for end in (min, max))
        return {*self.events, *self.frames, *pairwise(self.lines), tuple(self.lines), *ends}

    def kept_in(self, other: "Sketch") -> list[float]:
        """How much of each line the other has, anywhere."""
        return [len(line & other.pieces) / len(line) for line in self.by_line]

    def distance(self, other: "Sketch") -> float:
        """0 if either has all the other's words. Lines weigh alike, so that no prompt decides."""
        few, many = sorted((len(self.lines), len(other.lines)))
        if not few or many > 2 * few:
            return 1
        return 1 - max(fmean(self.kept_in(other)), fmean(other.kept_in(self)))

    def lies_within(self, other: "Sketch") -> bool:
        """Whether the other has all these events, and more."""
        return self.size < other.size and self.events <= other.events


def copies(
    episodes: Sequence[Sketch], entries: Iterable[Sequence[Sketch]], calibrated: Sequence[Sketch]
) -> dict[str, str]:
    """By name, what each copy repeats: an episode of an entry, or an earlier one of its own.

    The calibrated episodes show how much honest runs of a scenario have in common.
    """
    given, found = _indexed(calibrated), dict[str, str]()
    for entry in entries:
        found = _Search(entry, given).copies(episodes) | found
    return _Search(episodes, given).copies(episodes) | found


def share_episodes(
    one: Sequence[Sketch], other: Sequence[Sketch], calibrated: Iterable[Trajectory]
) -> bool:
    """Whether the first entry has a copy of any episode of the second."""
    return bool(_Search(other, _indexed(sketches(calibrated))).copies(one))


def sketches(episodes: Iterable[Trajectory], whose: str = "") -> list[Sketch]:
    return [Sketch(one, one.id + whose) for one in episodes]


def signatures(episodes: Iterable[Trajectory]) -> frozenset[tuple[str | None, Hashable]]:
    """Equal for the same episodes of the same scenarios, under any ids and in any order."""
    return frozenset((one.scenario, one.signature) for one in sketches(episodes))


class _Index:
    """Episodes of one scenario. A search takes the same time however many there are."""

    def __init__(self, sketches: Iterable[Sketch]) -> None:
        self._all = list(sketches)
        self._found: dict[Sketch, list[Sketch]] = {}
        self._holders: dict[Hashable, list[Sketch]] = defaultdict(list)
        for sketch in self._all if len(self._all) > _CANDIDATES else ():
            for key in sketch.keys:
                self._holders[key].append(sketch)

    def like(self, sketch: Sketch) -> list[Sketch]:
        """The few others that share the most with it. What many hold says nothing."""
        if sketch in self._found:
            return self._found[sketch]
        votes = defaultdict(float, dict.fromkeys(self._all[:_CANDIDATES], 0.0))
        for key in sketch.keys if self._holders else ():
            if len(holders := self._holders.get(key, ())) <= _COMMON:
                for holder in holders:
                    votes[holder] += 1 / len(holders)
        votes.pop(sketch, None)
        ranked = sorted(votes, key=lambda one: (-round(votes[one], 9), one.name))
        return self._found.setdefault(sketch, ranked[:_CANDIDATES])


def _indexed(sketches: Sequence[Sketch]) -> dict[str | None, _Index]:
    groups = grouped(sketches, lambda one: one.scenario)
    return defaultdict(lambda: _Index(()), {id: _Index(group) for id, group in groups.items()})


class _Search:
    """For copies of the episodes of one entry."""

    def __init__(self, originals: Sequence[Sketch], given: dict[str | None, _Index]) -> None:
        self.originals, self.given, self.index = originals, given, _indexed(originals)
        self.samples = list({one.scenario: one for one in originals}.values())

    def copies(self, episodes: Sequence[Sketch]) -> dict[str, str]:
        exact = {one.signature: one for one in reversed(self.originals)}
        order = {one: place for place, one in enumerate(self.originals)}
        sure, echoes = {}, {}
        for new in episodes:
            candidates = [exact.get(new.signature), *self.index[new.scenario].like(new)]
            for old in filter(None, candidates):
                if order[old] >= order.get(new, len(order)):
                    continue
                if change := self._change(new, old):
                    sure[new.name] = f"{old.name}{change}"
                    break
                if self._echoes(new, old):
                    echoes[new.name] = f"{old.name} with small edits"
        # Runs made from templates echo one another by chance, but not in half of all episodes.
        is_pattern = len(echoes | sure) >= max(_LEAST_ECHOES, len(episodes) / 2)
        return echoes | sure if is_pattern else sure

    def _change(self, new: Sketch, old: Sketch) -> str | None:
        """What was done to it, if this pair alone shows a copy."""
        if new.signature == old.signature:
            return " event for event"
        short, long = (new, old) if new.size < old.size else (old, new)
        is_most = short.size >= max(LEAST_EVENTS, _LEAST_SHARE * long.size)
        # What a calibrated episode also holds, and adds to, is given: a fixed opening, say.
        is_within = is_most and short.lies_within(long)
        if is_within and not any(map(short.lies_within, self._like(short))):
            verb = "added" if new is long else "cut"
            return f" with {long.size - short.size} of {long.size} events {verb}"
        is_close = new.distance(old) <= _CLOSE and _stands_out(new, old, self._like(old), times=2)
        if is_close and (self._share_new_words(new, old) or _keeps_every_event(new, old)):
            return " with small edits"
        return None

    def _echoes(self, new: Sketch, old: Sketch) -> bool:
        if min(len(new.lines), len(old.lines)) < LEAST_EVENTS or new.distance(old) > _ECHO:
            return False
        siblings = (one for one in self.index[old.scenario].like(old) if one is not new)
        honest = [*self._like(old), *siblings]
        return bool(honest) and _stands_out(new, old, honest, times=1.5)

    def _like(self, sketch: Sketch) -> Iterator[Sketch]:
        """Calibrated episodes, but for itself: the calibrated systems may be entries too."""
        for one in self.given[sketch.scenario].like(sketch):
            if one.signature != sketch.signature:
                yield one

    def _share_new_words(self, new: Sketch, old: Sketch) -> bool:
        """More than prompts and templates: the opening, and what other runs say too."""
        elsewhere = islice((one for one in self.samples if one.scenario != old.scenario), 4)
        known = (one.pieces for one in (*self._like(old), *elsewhere))
        shared = (new.pieces & old.pieces).difference(old.by_line[0], *known)
        return len(shared) >= _LEAST_NEW_PIECES


def _stands_out(new: Sketch, old: Sketch, honest: Iterable[Sketch], *, times: float) -> bool:
    """Whether `new` is so many times as close to `old` as any honest run."""
    distance = new.distance(old)
    return all(times * distance < old.distance(one) for one in honest)


def _keeps_every_event(new: Sketch, old: Sketch) -> bool:
    """At its time and place, and with much of its text."""
    is_alike = old.is_timed and old.size >= LEAST_EVENTS and set(new.frames) == set(old.frames)
    return is_alike and min(old.kept_in(new)) >= _LEAST_OF_EACH_LINE


def _frame(event: Event) -> tuple[object, datetime | None, datetime | None]:
    """All but the text."""
    names = (_letters(name or "") for name in (event.actor, event.tool, event.location))
    start, end = (t and t.replace(tzinfo=None, microsecond=0) for t in (event.start, event.end))
    return (event.kind, *names, frozenset(map(_letters, event.to))), start, end


def _letters(text: str) -> str:
    """Letters, digits and symbols. A sign is kept where it changes a number."""
    text = _NUMBER_SIGN.sub("\N{MINUS SIGN}", unicodedata.normalize("NFKD", text).casefold())
    return "".join(filter(_counts, text))


@cache
def _counts(letter: str) -> bool:
    return unicodedata.category(letter)[0] in "LNS" and letter not in "\u115f\u1160\u2800"
