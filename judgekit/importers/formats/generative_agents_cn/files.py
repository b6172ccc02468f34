"""The three files that GenerativeAgentsCN writes: replay, checkpoint and conversations."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, RootModel

from judgekit.files import Name, validate
from judgekit.importers.record import ForeignModel, dig
from judgekit.importers.source import Source
from judgekit.trajectory.fields import Moment

_FRAMES_PER_STEP = 60
_COMMA = "，"
_ICON = re.compile("^[😴💬] ")
_HEADING = re.compile("\n地点：.*\n\n")


def _stamp(text: Any) -> datetime:
    try:
        return datetime.strptime(str(text).strip(), "%Y%m%d-%H:%M")
    except ValueError:
        raise ValueError(f"{text!r:.60} is not a time such as '20240213-09:30'.") from None


_Stamp = Annotated[datetime, BeforeValidator(_stamp)]


@dataclass(frozen=True, kw_only=True)
class Activity:
    time: datetime
    agent: str
    text: str
    place: str | None


@dataclass(frozen=True, kw_only=True)
class Chat:
    time: datetime
    people: tuple[str, ...]
    lines: tuple[tuple[str, str], ...]


class _Frame(ForeignModel):
    location: str | None = None
    action: str


class _Frames(RootModel[dict[int, dict[Name, _Frame]]]):
    """Each frame lists only the agents that walk or arrive."""


class Brief(ForeignModel):
    currently: str | None = None
    scratch: dict[str, Any] = Field(default_factory=dict)


class _AllMovement(ForeignModel):
    description: dict[Name, Brief] = Field(default_factory=dict)
    conversation: dict[_Stamp, str] = Field(default_factory=dict)


class Replay(ForeignModel):
    """`movement.json`."""

    start_datetime: Moment
    stride: float = Field(gt=0, allow_inf_nan=False)
    all_movement: _AllMovement

    def activities(self, file: Source) -> Iterator[Activity]:
        # Frame 0 has everyone asleep at home, whatever they do in the first step.
        recorded = {key: frame for key, frame in self.all_movement.extras.items() if key != "0"}
        frames = validate(_Frames, recorded, file=file.label).root
        steps: dict[int, dict[str, _Frame]] = {}
        for number in sorted(frames):
            # A step's last frame has the activity; those before it only animate the walk.
            steps.setdefault((number - 1) // _FRAMES_PER_STEP, {}).update(frames[number])
        for time, states in zip(self._times(list(steps), file), steps.values(), strict=True):
            for agent, frame in states.items():
                place = frame.location and frame.location.replace(_COMMA, ":")
                text = _ICON.sub("", frame.action)
                yield Activity(time=time, agent=agent, text=text, place=place)

    def _times(self, steps: list[int], file: Source) -> list[datetime]:
        # A run may be resumed with another stride, and `stride` is only the last one.
        if len(self.all_movement.conversation) == len(steps):
            return sorted(self.all_movement.conversation)
        start = self.start_datetime.replace(tzinfo=None)
        try:
            return [start + timedelta(minutes=step * self.stride) for step in steps]
        except OverflowError:
            raise file.error("stride: the steps lie outside the years 1 to 9999.") from None

    def chats(self, agents: Collection[str]) -> Iterator[Chat]:
        for time, text in self.all_movement.conversation.items():
            for block in filter(str.strip, _HEADING.split(text)):
                lines = _spoken_lines(block, agents)
                people = tuple(dict.fromkeys(speaker for speaker, _ in lines))
                yield Chat(time=time, people=people, lines=lines)


def _spoken_lines(block: str, agents: Collection[str]) -> tuple[tuple[str, str], ...]:
    """An utterance may run over several lines, so only an agent's name starts the next."""
    turns: list[tuple[str, list[str]]] = []
    for line in block.strip("\n").split("\n"):
        speaker, colon, words = line.partition("：")
        if colon and (speaker in agents or not turns):
            turns.append((speaker, [words]))
        elif turns:
            turns[-1][1].append(line)
        else:
            turns.append(("Someone", [line]))
    return tuple((speaker, "\n".join(lines)) for speaker, lines in turns)


class _Deed(ForeignModel):
    predicate: str = ""
    object: str = ""
    describe: str | None = None
    address: tuple[str, ...] = ()


class _Action(ForeignModel):
    event: _Deed


class _AgentState(ForeignModel):
    action: _Action


class Checkpoint(ForeignModel):
    """`simulate-<time>.json`. Its settings hold keys, so only the model's name is taken."""

    time: _Stamp
    agents: dict[Name, _AgentState]

    @property
    def model(self) -> str | None:
        value = dig(self.extras, "agent_base", "think", "llm", "model")
        return value if isinstance(value, str) else None

    def activities(self) -> Iterator[Activity]:
        for agent, state in self.agents.items():
            deed = state.action.event
            world, *levels = deed.address or ("",)
            # `<persona>` and `<waiting>` stand where the world would, and are no places.
            place = None if world.startswith("<") else ":".join(levels)
            text = deed.describe or deed.predicate + deed.object
            yield Activity(time=self.time, agent=agent, text=text, place=place)


class Conversations(RootModel[dict[_Stamp, list[dict[str, tuple[tuple[Name, str], ...]]]]]):
    """`conversation.json`: for each time, the lines under headings like `A -> B @ place`."""

    def chats(self) -> Iterator[Chat]:
        for time, groups in self.root.items():
            for group in groups:
                for heading, lines in group.items():
                    people = tuple(heading.partition(" @ ")[0].split(" -> "))
                    yield Chat(time=time, people=people, lines=lines)
