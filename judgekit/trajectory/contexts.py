"""What a question about some units needs of a trajectory, as a view of only that."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from heapq import merge
from itertools import takewhile
from typing import cast

from judgekit.trajectory.events import is_utterance
from judgekit.trajectory.models import View, brief_lines
from judgekit.trajectory.timeline import Statement, timeline_entries
from judgekit.trajectory.units import Unit
from judgekit.trajectory.whereabouts import audiences


class Part(View):
    """Some of a view's events under their own numbers, with what is known of some agents."""

    def __init__(
        self,
        whole: View,
        numbers: Iterable[int],
        *,
        brief: Iterable[Statement] = (),
        facts: Iterable[Statement] = (),
        apart: Collection[int] = (),
    ) -> None:
        self.trajectory, self._texts, self.derived = whole.trajectory, {}, {}
        self.brief_lines, self.fact_lines = tuple(brief), tuple(facts)
        self.entries = timeline_entries(self.trajectory.events, whole.clock, numbers, apart)


class Contexts:
    """Finds the parts of one view. Who witnessed what is worked out once."""

    def __init__(self, view: View) -> None:
        self._view, self._events = view, view.trajectory.events
        self._has_places = not view.lacks(["location"])
        # What everyone witnessed is held once, under None.
        self._witnessed: dict[str | None, list[int]] = defaultdict(list)
        self._located: dict[int, int] = {}
        places: dict[str | None, int] = {}
        callers = {result: self._events[call - 1].actor for call, result in view.results.items()}
        for number, event, audience in audiences(view.trajectory, view.clock):
            caller = callers.get(number)
            own = filter(None, [event.actor, caller])
            for who in [None] if audience is None and not caller else {*own, *(audience or ())}:
                self._witnessed[who].append(number)
            if event.location:
                places[event.actor] = number
            self._located[number] = places.get(event.actor, number)
        for numbers in self._witnessed.values():
            numbers.sort()

    @classmethod
    def of(cls, view: View) -> "Contexts":
        if cls not in view.derived:
            view.derived[cls] = cls(view)
        return cast(Contexts, view.derived[cls])

    def of_agent(self, name: str) -> Part:
        """All that it did and heard."""
        numbers = merge(self._witnessed[name], self._witnessed[None])
        facts = self._view.facts.statements_about(name)
        return Part(self._view, numbers, brief=brief_lines(self._view, [name]), facts=facts)

    def around(self, units: Sequence[Unit], most: int | None = None) -> Part:
        """These events, each with what its agent had witnessed: at `most` so many earlier ones."""
        agents = list(dict.fromkeys(unit.agent for unit in units if unit.agent))
        shown = self._opening(agents)
        for unit in units:
            event = self._events[(number := unit.events[0]) - 1]
            depth = unit.lookback if most is None else min(most, unit.lookback)
            witnessed = self._heard if unit.is_talk and self._has_places else self._witnessed
            shown.update(unit.events, _before(witnessed, number, event.actor, depth))
            shown.add(self._located[number])
            if event.kind == "act" and event.start and not event.end:  # The next says how long.
                shown.update(self._next_act(unit.events[-1], event.actor))
        apart = {unit.events[0] for unit in units}
        return Part(self._view, sorted(shown), brief=brief_lines(self._view, agents), apart=apart)

    @cached_property
    def _heard(self) -> dict[str | None, list[int]]:
        return {
            who: [one for one in numbers if is_utterance(self._events[one - 1])]
            for who, numbers in self._witnessed.items()
        }

    def _next_act(self, after: int, who: str | None) -> list[int]:
        numbers = self._witnessed[who if self._has_places else None]
        for place in range(bisect_right(numbers, after), len(numbers)):
            event = self._events[numbers[place] - 1]
            if (event.kind, event.actor) == ("act", who):
                return [numbers[place]]
        return []

    def _opening(self, agents: Sequence[str]) -> set[int]:
        """A system prompt and the first request set the task, for those who witnessed them."""
        if self._has_places:
            return set()
        first = 1 + sum(1 for _ in takewhile(lambda event: event.kind == "observe", self._events))
        seen = (_before(self._witnessed, first + 1, who, first) for who in (None, *agents))
        return set().union(*seen)


def _before(
    witnessed: Mapping[str | None, Sequence[int]], number: int, who: str | None, depth: int
) -> list[int]:
    found: set[int] = set()
    for numbers in (witnessed.get(who, ()), witnessed.get(None, ())):
        end = bisect_right(numbers, number - 1)
        found.update(numbers[max(0, end - depth) : end])
    return sorted(found)[-depth:]
