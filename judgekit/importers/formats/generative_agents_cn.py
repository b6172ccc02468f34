"""GenerativeAgentsCN: a replay, checkpoints and conversations. One run is one trajectory."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from itertools import groupby
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, RootModel

from judgekit.errors import listing, warn
from judgekit.files.models import Name
from judgekit.importers.record import ForeignModel, Imported, under
from judgekit.importers.source import Source, stem
from judgekit.importers.town import Activity, TownConversation, town_events
from judgekit.importers.values import has_keys
from judgekit.trajectory.scenario import Moment

_REPLAY = ("all_movement", "stride")
_CHECKPOINT = ("agent_base", "agents", "stride")
_FRAMES_PER_STEP = 60
_COMMA = "，"
_ICON = re.compile("^[😴💬] ")
_SECONDS = re.compile(r"(?<=:\d\d):\d\d$")
_WALK = re.compile(f"^(前往 [^{_COMMA}]*){_COMMA}.*")
_HEADING = re.compile("\n地点：.*\n\n")

_OWN_FILE = re.compile(
    r"(movement\.json|conversation\.json|simulate-|checkpoints).*"
    r"|simulation\.md|storage|compressed|.*\.log"
)


def recognises(source: Source) -> bool:
    if source.is_container:
        return _is_run(source) or bool(_result_runs(source))
    return _holds(source, _REPLAY) or _holds(source, _CHECKPOINT)


def read(source: Source) -> Iterator[Imported]:
    if source.is_container:
        if others := [name for name in source.names if not _OWN_FILE.fullmatch(name)]:
            warn(f"{source.label} is read as GenerativeAgentsCN's, without: {listing(others)}.")
        if _is_run(source):
            yield _run(source, source.id, source.child("movement.json"), source)
        for name, folder in _result_runs(source).items():
            replay = source.child("compressed", name, "movement.json")
            yield _run(folder, source.prefix + name, replay, folder)
    elif _holds(source, _CHECKPOINT):
        raise source.error("a checkpoint is one step of a run. Give the folder that holds them.")
    else:
        beside = source.parent if stem(source.name) == "movement" else None
        yield _run(source, (beside or source).id, source, beside)


def _result_runs(results: Source) -> dict[str, Source]:
    """A run lies in both `checkpoints/<name>` and `compressed/<name>`, and must count once."""
    saved, compressed = results.child("checkpoints"), results.child("compressed")
    folders = [*compressed.children(), *saved.children()] if saved and compressed else []
    folders.sort(key=lambda run: run.name)
    return {run.name: run for run in folders if run.is_container and _is_run(run)}


def _run(place: Source, id: str, replay_file: Source | None, folder: Source | None) -> Imported:
    """`folder` is where the checkpoints and conversation.json lie, if there are any."""
    activities: list[Activity] = []
    plans: dict[tuple[datetime, str], Activity] = {}
    model = replay = None
    for file in _checkpoint_files(folder) if folder else ():
        checkpoint = file.validate(_Checkpoint)
        activities += checkpoint.activities()
        for plan in checkpoint.plans():  # The earliest has the fewest changes.
            plans.setdefault(plan[:2], plan)
        model = checkpoint.model if isinstance(checkpoint.model, str) else None
    if replay_file:
        replay, saved = replay_file.validate(_Replay), {one.time for one in activities}
        activities += (one for one in replay.activities(replay_file) if one.time not in saved)
    if not activities:
        raise place.error("no step has an agent in it. Run the simulation first.")
    briefs = replay.all_movement.description if replay else {}
    names = sorted({activity.agent for activity in activities})
    if spoken := folder and folder.child("conversation.json"):
        chats = [
            TownConversation(time, heading.partition(" @ ")[0].split(" -> "), lines)
            for time, groups in spoken.validate(_Conversations).root.items()
            for group in groups
            for heading, lines in group.items()
        ]
    elif replay:
        chats = list(replay.chats({*names, *briefs}))
    else:
        chats = []
        warn(f"{place.label}: the run has no speech. Put conversation.json beside the checkpoints.")
    start, end = min(one.time for one in activities), max(one.time for one in activities)
    # They would stretch the recording over hours in which nobody's place is known.
    if outside := [chat.time for chat in chats if not start <= chat.time <= end]:
        warn(
            f"{place.label}: left out {len(outside)} conversation(s) outside the steps, "
            f"which run from {start} to {end}: {listing(outside, 2)}. Add their checkpoints."
        )
    inside = (chat for chat in chats if start <= chat.time <= end)
    held = (plan._replace(time=max(plan.time, start)) for plan in plans.values())
    return place.imported(
        id=id,
        system=model or "generative_agents_cn",
        agents=[briefs.get(name, _Brief()).agent(name) for name in names],
        events=town_events(activities, inside, held, end=end),
        metadata={"presence": "steps"},
    )


def _is_run(folder: Source) -> bool:
    if _holds(folder.child("movement.json"), _REPLAY):
        return True
    return _holds(next(_checkpoint_files(folder), None), _CHECKPOINT)


def _holds(file: Source | None, keys: tuple[str, ...]) -> bool:
    return file is not None and any(has_keys(sample, *keys) for sample in file.samples)


def _checkpoint_files(folder: Source) -> Iterator[Source]:
    files = (file for file in folder.children() if file.suffix == ".json")
    return (file for file in files if file.name.startswith("simulate-"))


def _stamp(text: Any) -> datetime:
    try:
        return datetime.strptime(_SECONDS.sub("", str(text).strip()), "%Y%m%d-%H:%M")
    except ValueError:
        raise ValueError(f"{text!r:.60} is not a time such as '20240213-09:30'.") from None


_Stamp = Annotated[datetime, BeforeValidator(_stamp)]
_Conversations = RootModel[dict[_Stamp, list[dict[str, tuple[tuple[Name, str], ...]]]]]
"""`conversation.json`: for each time, the lines under headings like `A -> B @ place`."""


class _AgentFrame(ForeignModel):
    location: str | None = None
    action: str


_Frames = RootModel[dict[int, dict[Name, _AgentFrame]]]
"""Each frame lists only the agents that walk or arrive."""


class _Brief(ForeignModel):
    currently: str | None = None
    scratch: dict[str, Any] = Field(default_factory=dict)

    def agent(self, name: str) -> dict[str, Any]:
        traits = (f"{key}: {value}" for key, value in self.scratch.items() if value)
        return {"name": name, "persona": "; ".join(traits) or None, "goal": self.currently}


class _AllMovement(ForeignModel):
    description: dict[Name, _Brief] = Field(default_factory=dict)
    conversation: dict[_Stamp, str] = Field(default_factory=dict)


class _Replay(ForeignModel):
    """`movement.json`."""

    start_datetime: Moment
    stride: float = Field(gt=0, allow_inf_nan=False)
    all_movement: _AllMovement

    def activities(self, file: Source) -> Iterator[Activity]:
        # Frame 0 has everyone asleep at home, whatever they do in the first step.
        recorded = {key: frame for key, frame in self.all_movement.extras.items() if key != "0"}
        frames = file.holding(recorded).validate(_Frames).root
        steps: dict[int, dict[str, _AgentFrame]] = {}
        for number in sorted(frames):
            # The simulator ends each walk within its step. The frames only animate it.
            steps.setdefault((number - 1) // _FRAMES_PER_STEP, {}).update(frames[number])
        for time, states in zip(self._times(list(steps), file), steps.values(), strict=True):
            for agent, frame in states.items():
                place = frame.location and frame.location.replace(_COMMA, ":")
                yield Activity(time, agent, _WALK.sub(r"\1", _ICON.sub("", frame.action)), place)

    def _times(self, steps: list[int], file: Source) -> list[datetime]:
        # A run may be resumed with another stride, and `stride` is only the last one.
        if len(self.all_movement.conversation) == len(steps):
            return sorted(self.all_movement.conversation)
        start = self.start_datetime.replace(tzinfo=None)
        try:
            return [start + timedelta(minutes=step * self.stride) for step in steps]
        except OverflowError:
            raise file.error("stride: the steps lie outside the years 1 to 9999.") from None

    def chats(self, agents: Collection[str]) -> Iterator[TownConversation]:
        for time, text in self.all_movement.conversation.items():
            for block in filter(str.strip, _HEADING.split(text)):
                lines = _spoken_lines(block, agents)
                people = tuple(dict.fromkeys(speaker for speaker, _ in lines))
                yield TownConversation(time, people, lines)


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


class _ActionEvent(ForeignModel):
    predicate: str = ""
    object: str = ""
    describe: str | None = None
    address: tuple[str, ...] = ()


class _Task(ForeignModel):
    describe: str
    start: int
    """In minutes after midnight."""


class _AgentState(ForeignModel):
    deed: _ActionEvent = under("action.event", default=...)
    planned: _Stamp | None = under("schedule.create")
    tasks: tuple[_Task, ...] = under("schedule.daily_schedule", default=())


class _Checkpoint(ForeignModel):
    """`simulate-<time>.json`. Its settings hold keys, so only the model's name is taken."""

    time: _Stamp
    agents: dict[Name, _AgentState]
    model: Any = under("agent_base.think.llm.model")

    def activities(self) -> Iterator[Activity]:
        for agent, state in self.agents.items():
            deed = state.deed
            world, *levels = deed.address or ("",)
            # `<persona>` and `<waiting>` stand where the world would, and are no places.
            place = None if world.startswith("<") else ":".join(levels)
            text = deed.describe or deed.predicate + deed.object
            yield Activity(self.time, agent, text, place)

    def plans(self) -> Iterator[Activity]:
        for agent, state in self.agents.items():
            tasks = (next(same) for _, same in groupby(state.tasks, lambda t: t.describe))
            text = "; ".join(f"{t.start // 60}:{t.start % 60:02} {t.describe}" for t in tasks)
            if state.planned and text:
                yield Activity(min(state.planned, self.time), agent, f"日程：{text}")
