"""Stanford's Generative Agents. One run is one trajectory."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice, pairwise
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, NaiveDatetime, RootModel

from judgekit.errors import warn
from judgekit.files.models import Name, validate
from judgekit.files.reading import collector_paused
from judgekit.importers.presence import AgentStep, TownMap, fits, present_activities, read_map
from judgekit.importers.record import ForeignModel, Imported, under
from judgekit.importers.source import Source, stem
from judgekit.importers.town import Activity, TownConversation, town_events
from judgekit.importers.values import dig, first_of, has_keys

_LONGEST_GAP = 60
"""In seconds. Places are carried over a gap, and presence is told in minutes."""
_USUAL_STEP = 10
_LEVELS_AROUND = 3
"""How far above a run its map and its briefs are looked for."""

# The simulation rewrites `currently` and `daily_plan_req` every day. It never touches these.
_FIXED_TRAITS = {
    "age": "Age",
    "innate": "Traits",
    "learned": "Background",
    "lifestyle": "Lifestyle",
    "living_area": "Home",
}


def recognises(source: Source) -> bool:
    return _movement(source) is not None


def read(source: Source) -> Iterator[Imported]:
    yield _run(source)


@collector_paused()
def _run(source: Source) -> Imported:
    movement = _movement(source) or source
    run = movement.parent or movement
    meta_file = _meta_file(run)
    meta = meta_file.validate(_RunMeta) if meta_file else None
    steps = list(_steps(movement, meta))
    if not (changes := list(_agent_steps(steps))):
        raise movement.error("no step has an agent in it. Run the simulation first.")
    has_clock = _check_clock(steps, meta, movement)
    start, end = steps[0].time, steps[-1].time
    names = sorted({change.agent for change in changes})
    town_map = _town_map(source, run, meta, changes)
    thoughts = (one for name in names for one in _thoughts(run, name) if start <= one.time <= end)
    events = town_events(present_activities(changes, town_map), _chats(steps), thoughts, end=end)
    origins = list(_origins(run))
    return movement.imported(
        id=run.id if stem(movement.name) in ("movement", "master_movement") else movement.id,
        system="generative_agents",
        agents=[_agent(name, origins, meta) for name in names],
        events=events if has_clock else [one | {"start": None, "end": None} for one in events],
        metadata=(meta_file.json if meta_file else {})
        | {"presence": "movement" if town_map is None else "map"},
    )


def _movement(source: Source) -> Source | None:
    """The folder of raw steps or the compressed file: the source itself, or the one in it."""
    if not source.is_container:
        return source if any(map(_is_compressed, source.samples)) else None
    raw = source if source.name == "movement" else source.child("movement")
    first = raw and (file := next(_step_files(raw), None)) and raw.child(file[1])
    if first and any(has_keys(step, "persona") for step in first.samples):
        return raw
    return source.child("master_movement.json")


def _is_compressed(steps: Any) -> bool:
    if not isinstance(steps, dict) or not all(key.isdecimal() for key in steps):
        return False
    states = first_of(steps.values())
    return type(states) is dict and any(has_keys(one, "pronunciatio") for one in states.values())


def _meta_file(run: Source) -> Source | None:
    return run.child("reverie", "meta.json") or run.child("meta.json")


def _around(run: Source, *path: str) -> Source | None:
    found = (folder.child(*path) for folder in islice(run.ancestors(), _LEVELS_AROUND))
    return first_of(found)


def _moment(text: Any) -> datetime:
    for form in ("%B %d, %Y, %H:%M:%S", "%B %d, %Y"):
        with suppress(ValueError):
            return datetime.strptime(str(text).strip(), form)
    raise ValueError(f"{text!r:.60} is not a date such as 'February 13, 2023, 09:30:00'.")


_Moment = Annotated[datetime, BeforeValidator(_moment)]
_Chat = tuple[tuple[Name, str], ...]


class _RunMeta(ForeignModel):
    start_date: _Moment
    sec_per_step: float = Field(gt=0, allow_inf_nan=False)
    curr_time: _Moment | None = None
    step: int | None = None
    maze_name: str = "the_ville"


class _PersonaState(ForeignModel, extra="ignore"):
    description: str
    movement: tuple[int, int] | None = None
    chat: _Chat | None = None


class _RawStep(ForeignModel):
    persona: dict[Name, _PersonaState]
    time: _Moment | None = under("meta.curr_time", "meta")


_Numbered = RootModel[dict[int, Any]]
_CompressedSteps = RootModel[dict[int, dict[Name, _PersonaState]]]
"""Each step lists only the agents for whom something changed."""


class _Step(NamedTuple):
    number: int
    time: datetime
    """Counted from the year 1 where the run has no clock."""
    states: dict[str, _PersonaState]
    """Those that changed."""


def _step_files(folder: Source) -> Iterator[tuple[int, str]]:
    return ((int(number), name) for name in folder.names if (number := stem(name)).isdecimal())


def _steps(movement: Source, meta: _RunMeta | None) -> Iterator[_Step]:
    last: dict[str, object] = {}
    if movement.is_container:
        for number, name in sorted(_step_files(movement)):
            if has_keys(data := movement.json_of(name), "persona"):
                data = data | {"persona": _changed(data["persona"], last)}
            step = validate(_RawStep, data, file=f"{movement.label}/{name}")
            yield _Step(number, step.time or _time(number, meta, movement), step.persona)
        return
    recorded = {
        number: (record, states)
        for record in movement.records()
        for number, states in record.validate(_Numbered).root.items()
    }
    for number in sorted(recorded):
        record, states = recorded[number]
        if (states := _changed(states, last)) != {}:
            states = validate(_CompressedSteps, {number: states}, file=record.place).root[number]
        yield _Step(number, _time(number, meta, movement), states)


def _changed(states: Any, last: dict[str, object]) -> Any:
    """Most states only repeat the last, and are not worth validating again."""
    changed = {}
    try:
        for name, state in states.items():
            now = state["description"], state.get("movement"), state.get("chat")
            if last.get(name) != now:
                last[name], changed[name] = now, state
    except (AttributeError, KeyError, TypeError):
        return states  # Validation will say what is wrong.
    return changed


def _time(step: int, meta: _RunMeta | None, movement: Source) -> datetime:
    midnight = meta.start_date.replace(hour=0, minute=0, second=0) if meta else datetime.min
    try:
        return midnight + timedelta(0, step * (meta.sec_per_step if meta else _USUAL_STEP))
    except OverflowError:
        raise movement.error(f"step {step} lies past the year 9999.") from None


def _check_clock(steps: list[_Step], meta: _RunMeta | None, movement: Source) -> bool:
    """Whether the steps have times. Warns where meta.json and the steps disagree."""
    seconds = meta.sec_per_step if meta else _USUAL_STEP
    for earlier, later in pairwise(step.number for step in steps):
        if (later - earlier - 1) * seconds > _LONGEST_GAP:
            raise movement.error(
                f"the steps between {earlier} and {later} are missing, so nobody's place "
                "is known there. Restore them, or keep only the steps on one side of the gap."
            )
    stamped = [step.time != _time(step.number, meta, movement) for step in steps]
    if meta is None:
        if not all(stamped):
            warn(f"{movement.label}: there is no meta.json beside it, so the events have no times.")
        return all(stamped)
    after = steps[-1].number + 1
    end = _time(after, meta, movement)
    if any(stamped) or meta.step not in (None, after) or meta.curr_time not in (None, end):
        warn(
            f"{movement.label}: meta.json disagrees with the steps. All {len(steps)} are read, "
            f"as from {steps[0].time} to {steps[-1].time}. Check these times."
        )
    return True


def _agent_steps(steps: list[_Step]) -> Iterator[AgentStep]:
    for index, (step, following) in enumerate(zip(steps, steps[1:] + steps[-1:], strict=True)):
        # The layouts list the agents in different orders.
        for name in sorted(step.states):
            state = step.states[name]
            activity, at, address = state.description.rpartition(" @ ")
            # `<persona> Name` and `<waiting> x y` are no places, and `<random>` is any spot in one.
            is_place = at and not address.startswith("<")
            place = address.strip().removesuffix(":<random>") if is_place else None
            text = (activity if at else state.description).strip()
            stands = name not in following.states
            yield AgentStep(index, step.time, name, text, place, state.movement, stands)


def _chats(steps: list[_Step]) -> Iterator[TownConversation]:
    """Each speaker carries the whole conversation at every step that it lasts."""
    chats: dict[str, _Chat] = {}
    for _, time, states in steps:
        begun = [states[name].chat for name in sorted(states)]
        begun = [chat for chat in begun if chat and chat not in chats.values()]
        for name, state in states.items():
            chats.pop(name, None)
            chats |= {name: state.chat} if state.chat else {}
        for chat in filter(None, dict.fromkeys(begun)):
            present = [name for name in chats if chats[name] == chat]
            # Where a model wrote the whole conversation at once, it may have used first names.
            firsts = [name.split()[0] for name in present]
            full = {one: present[n] for n, one in enumerate(firsts) if firsts.count(one) == 1}
            lines = [(full.get(speaker, speaker), text) for speaker, text in chat]
            yield TownConversation(time, sorted({*present, *dict(lines)}), lines)


def _town_map(
    source: Source, run: Source, meta: _RunMeta | None, steps: list[AgentStep]
) -> TownMap | None:
    folder = source.map or (
        meta and _around(run, "static_dirs", "assets", meta.maze_name, "matrix")
    )
    if not folder:
        return None
    if fits(town_map := read_map(folder), steps):
        return town_map
    warn(f"{run.label}: the agents' tiles do not fit the map in {folder.label}. It is not used.")
    return None


class _Scratch(ForeignModel):
    """An agent's state when the run was saved."""

    curr_time: _Moment | None = None

    def is_brief(self, meta: _RunMeta | None) -> bool:
        """Whether it was saved before the first midnight, or never ran."""
        if self.curr_time is None:
            return "curr_time" in self.model_fields_set
        return meta is not None and self.curr_time.date() == meta.start_date.date()


class _Memory(ForeignModel):
    type: str
    depth: int = 1
    """Over 1 for a reflection on earlier thoughts, which mostly repeats them."""
    created: NaiveDatetime
    description: str


def _origins(run: Source) -> Iterator[Source | None]:
    """The personas of the run, of the runs that it was forked from, and those kept beside it."""
    fork: Source | None = run
    seen = set()
    while fork and fork.label not in seen:
        seen.add(fork.label)
        yield fork.child("personas")
        meta_file = _meta_file(fork)
        name = str(dig(meta_file and meta_file.json, "fork_sim_code") or "")
        fork = _around(run, "storage", name) or _around(run, name)
    yield _around(run, "base_personas")


def _agent(name: str, origins: list[Source | None], meta: _RunMeta | None) -> dict[str, Any]:
    files = (one and one.child(name, "bootstrap_memory", "scratch.json") for one in origins)
    states = [file.validate(_Scratch) for file in files if file]
    traits = [
        {label: one.extras.get(key) for key, label in _FIXED_TRAITS.items()} for one in states
    ]
    # A namesake with other traits was briefed for another simulation.
    own = (state for state, fixed in zip(states, traits, strict=True) if fixed == traits[0])
    brief = next((state.extras for state in own if state.is_brief(meta)), {})
    parts = (traits[0] if traits else {}) | {"Routine": brief.get("daily_plan_req")}
    persona = " ".join(f"{key}: {str(text).rstrip('. ')}." for key, text in parts.items() if text)
    return {"name": name, "persona": persona or None, "goal": brief.get("currently") or None}


def _thoughts(run: Source, name: str) -> list[Activity]:
    file = run.child("personas", name, "bootstrap_memory", "associative_memory", "nodes.json")
    newest_first = file.validate(RootModel[dict[str, _Memory]]).root if file else {}
    thoughts = (m for m in reversed(newest_first.values()) if m.type == "thought" and m.depth <= 1)
    own = re.escape(name)  # Most thoughts open with the thinker's name, some of them twice.
    opening = re.compile(f"^(This is {own}'s |For {own}'s planning: |({own} (?!and ))+)")
    return [Activity(one.created, name, opening.sub("", one.description)) for one in thoughts]
