"""What was asked of the agents. The scenario is the independent unit in all statistics."""

import json
import math
import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import partial
from operator import not_
from typing import Annotated, Any, Self
from unicodedata import normalize
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictStr,
    field_validator,
    model_validator,
)

from judgekit.errors import suggest, warn
from judgekit.files.models import Name, StrictModel, Versioned, digest, field_name
from judgekit.trajectory.secrets import without_secrets

_FIX = "Write it as 2023-02-14T17:00."
_LONGEST = 100
# Two readings with different stand-ins differ if the text lacks a part.
_STAND_INS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))
_YEAR_FIRST = re.compile(r"\D*\d{4}")
_WHOLE_YEAR = re.compile(r"(?<!\d)\d{4}")
# Without flags, since the JSON Schemas hold it too.
TIME_OF_DAY = re.compile(r"\d:\d|\d\s*[AaPp]\.?[Mm]\b|\d[Tt]\d")
# dateutil reads GMT+2 as POSIX does, as two hours behind.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-]\d)")


def parse_moment(value: object) -> datetime:
    """Raises a `ValueError` for a step number, a bare date, a bare time and 01/02/2023."""
    if isinstance(value, datetime):
        return value
    if isinstance(value, str) and len(value) < _LONGEST and TIME_OF_DAY.search(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value.strip())
        readings = _readings(_NAMED_OFFSET.sub("", value))
        if len(readings) == 1:
            return readings[0]
        if readings:
            days = " or ".join(f"{each.day} {each:%B %Y}" for each in readings)
            raise ValueError(f"{value!r} is ambiguous: it may be {days}. {_FIX}")
    raise ValueError(f"{value!r:.60} is not an ISO date and time. {_FIX}")


def parse_zone(name: str) -> tzinfo:
    """From a name such as Europe/Berlin, or an offset such as +01:00."""
    with suppress(ValueError):
        offset = datetime.strptime(_NAMED_OFFSET.sub("", name), "%z").utcoffset()
        return timezone(offset or timedelta())
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    raise ValueError(f"{name!r:.60} is no time zone. Write it as Europe/Berlin, UTC or '+01:00'.")


def _listed(value: Any) -> Any:
    if value is None:
        return ()
    return (value,) if isinstance(value, str) else value


def _finite(value: Any) -> Any:
    """JSON has no NaN or Infinity, and null in their place would pass for a missing value."""
    if isinstance(value, dict):
        return dict(zip(value, map(_finite, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(_finite, value))
    if isinstance(value, float) and not math.isfinite(value):
        text = json.dumps(value)
        warn(f"Some metadata holds {text}, which JSON lacks. It is kept as the text {text!r}.")
        return text
    return value


_LISTED = BeforeValidator(_listed, json_schema_input_type=list[Name] | StrictStr | None)

Metadata = Annotated[dict[str, Any], AfterValidator(without_secrets), AfterValidator(_finite)]
Moment = Annotated[datetime, BeforeValidator(parse_moment)]
Names = Annotated[tuple[Name, ...], _LISTED]
"""A list of texts, for which a single text may stand."""
Person = Annotated[Name, AfterValidator(partial(normalize, "NFC"))]
"""A name that is the same whether its accents were saved composed or apart."""
People = Annotated[tuple[Person, ...], _LISTED]


class NullIsAbsent(StrictModel):
    """Most writers of JSON give null for what they lack, and YAML does for an empty value."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict) or all(value is not None for value in data.values()):
            return data
        known = cls.__pydantic_fields__
        return {k: v for k, v in data.items() if v is not None or field_name(k) not in known}


class Appointment(StrictModel):
    """Who should be where, and when."""

    who: People = Field(min_length=1)
    """The agents expected."""
    place: Name
    """One or more whole levels of an address, such as `Cafe` or `Town:Cafe`."""
    start: Moment
    """When it begins, such as 2023-02-14T17:00."""
    end: Moment
    """When it is over. Give both times a zone, or neither."""
    invitation: Name | None = Field(default=None, exclude_if=not_)
    """The id of the news that invites to it, where the scenario has several."""

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        check_period(self.start, self.end)
        if self.start == self.end:
            raise ValueError("end must be after start.")
        return self


class News(StrictModel):
    """Something that one agent knows at first. An utterance with any keyword passes it on."""

    id: Name
    """What the facts call it."""
    source: Person
    """The agent who knows it at first."""
    keywords: Names = Field(min_length=1)
    """Words that show that an utterance tells it."""


class Scenario(NullIsAbsent, Versioned):
    """A description, roles, appointments and requirements."""

    id: Name
    """Trajectories with the same scenario id count as episodes of one scenario."""
    description: str = ""
    """The situation, as a judge reads it."""
    roles: dict[Person, str] = Field(default_factory=dict)
    """By agent's name, the part that it is to play."""
    appointments: tuple[Appointment, ...] = ()
    """Who should be where, and when. Attendance is counted from these."""
    requirements: Names = ()
    """What must happen or hold, a sentence each."""
    news: tuple[News, ...] = ()
    """What should spread among the agents."""
    match: Name | None = None
    """In a list of scenarios: a shell-style pattern for the ids of this one's trajectories."""
    timezone: Name | None = Field(default=None, exclude_if=not_)
    """The zone of all times without one, here and in the events, such as Europe/Berlin."""
    exact: Names = Field(default=(), exclude_if=not_)
    """Names and keywords that are right as written, however like another they look."""

    @field_validator("timezone")
    @classmethod
    def _check_zone(cls, name: str | None) -> str | None:
        if name:
            parse_zone(name)
        return name

    @model_validator(mode="after")
    def _check_invitations(self) -> Self:
        ids = [news.id for news in self.news]
        for name in (one.invitation for one in self.appointments):
            if name and name not in ids:
                problem = f"the invitation {name!r} is no id under news."
                raise ValueError(f"{problem} {suggest(name, ids)}")
        return self

    def content_hash(self) -> str:
        """A hash of the id and of all that is asked. `match` and `exact` only bind."""
        fields = self.model_dump(mode="json", exclude_defaults=True, exclude={"match", "exact"})
        return digest(fields)


def check_period(start: datetime, end: datetime) -> None:
    if (start.tzinfo is None) != (end.tzinfo is None):
        raise ValueError("give both start and end a time zone, or neither.")
    if end < start:
        raise ValueError(f"end ({end}) is before start ({start}).")


def _readings(text: str) -> list[datetime]:
    from dateutil.parser import parse

    orders = [(False, False)]
    if not _YEAR_FIRST.match(text):
        orders.append((True, False))
    if not _WHOLE_YEAR.search(text):
        orders.append((False, True))
    readings = set()
    for day, year in orders:
        with suppress(ValueError, ArithmeticError):
            one, other = (
                parse(text, default=stand_in, dayfirst=day, yearfirst=year, tzinfos=_zone)
                for stand_in in _STAND_INS
            )
            if one == other:
                readings.add(one)
    return sorted(readings)


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if name and offset is None:
        raise ValueError("Abbreviations such as CST name several zones.")
    return None if offset is None else timezone(timedelta(seconds=offset))
