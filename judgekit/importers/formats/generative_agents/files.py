"""meta.json, and the steps in either layout: a file for each, or all in one."""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, RootModel

from judgekit.files import Name, validate
from judgekit.importers.record import ForeignModel, Record
from judgekit.importers.source import Source, stem


def _moment(text: Any) -> datetime:
    day, _, clock = str(text).strip().rpartition(", ")
    try:
        if ":" not in clock:
            return _day(f"{day}, {clock}")
        hour, minute, second = map(int, clock.split(":"))
        return _day(day).replace(hour=hour, minute=minute, second=second)
    except (ValueError, OverflowError):
        problem = f"{text!r:.60} is not a date such as 'February 13, 2023, 09:30:00'."
        raise ValueError(problem) from None


@lru_cache
def _day(text: str) -> datetime:
    """Cached, since thousands of steps share a day and strptime is slow."""
    return datetime.strptime(text, "%B %d, %Y")


_Moment = Annotated[datetime, BeforeValidator(_moment)]
Chat = tuple[tuple[Name, str], ...]


class Meta(ForeignModel):
    start_date: _Moment
    sec_per_step: float = Field(gt=0, allow_inf_nan=False)
    curr_time: _Moment | None = None
    step: int | None = None

    @cached_property
    def midnight(self) -> datetime:
        return datetime.combine(self.start_date, datetime.min.time())


class _State(ForeignModel):
    model_config = ConfigDict(extra="ignore")

    description: str
    chat: Chat | None = None


class _Stamp(ForeignModel):
    curr_time: _Moment


class _RawStep(ForeignModel):
    persona: dict[Name, _State]
    meta: _Stamp | None = None


class _Numbered(RootModel[dict[int, Any]]):
    """Steps by number, before their states are looked at."""


class _CompressedSteps(RootModel[dict[int, dict[Name, _State]]]):
    """Each step lists only the agents for whom something changed."""


Step = tuple[int, datetime | None, dict[str, _State]]
"""A step's number, the time that it carries, and the states that changed."""


def step_files(folder: Source) -> Iterator[tuple[int, str]]:
    return ((int(number), name) for name in folder.names if (number := stem(name)).isdecimal())


def raw_steps(folder: Source) -> Iterator[Step]:
    changes = _Changes()
    for number, name in sorted(step_files(folder)):
        data = folder.json_of(name)
        if isinstance(data, dict) and "persona" in data:
            data = data | {"persona": changes.among(data["persona"])}
        step = validate(_RawStep, data, file=f"{folder.label}/{name}")
        yield number, step.meta.curr_time if step.meta else None, step.persona


def compressed_steps(file: Source) -> Iterator[Step]:
    steps: dict[int, tuple[Record, Any]] = {}
    for record in file.records():
        steps |= {n: (record, states) for n, states in record.validate(_Numbered).root.items()}
    changes = _Changes()
    for number in sorted(steps):
        record, states = steps[number]
        if (states := changes.among(states)) != {}:
            states = validate(_CompressedSteps, {number: states}, file=record.place).root[number]
        yield number, None, states


class _Changes:
    """Most states only repeat the last or move a tile, and are not worth validating again."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[Any, Any]] = {}

    def among(self, states: Any) -> Any:
        changed, last = {}, self._last
        try:
            for name, state in states.items():
                if last.get(name) != (now := (state["description"], state.get("chat"))):
                    last[name], changed[name] = now, state
        except (AttributeError, KeyError, TypeError):
            return states  # Validation will say what is wrong.
        return changed
