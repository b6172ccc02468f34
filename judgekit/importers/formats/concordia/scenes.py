"""The logs of Concordia 1: dated entries, each an attempt and the game master's statement."""

import re
from datetime import datetime
from typing import Any

from judgekit.importers.formats.concordia.page import Tab
from judgekit.importers.formats.concordia.story import Story, bare, distinct_lines
from judgekit.importers.record import dig

_HEADING = re.compile(
    r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:[+-]\d\d:\d\d)?)?\s*(.*)", re.S
)
_SPEAKER = re.compile(r"^([^\s\"][^\n\"]{0,100}?) -- (?=[\"“])", re.M)
_READ = ("Summary", "Event statement", "Active player")
_PROMPTS = ("Chain of thought", "Scene log")


def add_scenes(story: Story, tabs: dict[str, Tab], memories: list[str]) -> None:
    entries = _merged(story, [tab.entries for tab in tabs.values() if tab.entries])
    for entry in entries:
        _add_entry(story, entry)
    story.premise = _premise(story, entries, memories)
    start, _ = _heading(story, entries[0])
    for name in story.agents.keys() & tabs.keys():
        past = distinct_lines(line for line in tabs[name].lines if _is_before(line, start))
        story.agents[name]["persona"] = past or None


def _merged(story: Story, tabs: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """The first tab, and any turns that only another game master's tab has."""
    first, *others = tabs
    seen = {_turn(story, entry) for entry in first}
    more = []
    for tab in others:
        turns = [(_turn(story, entry), entry) for entry in tab if "Active player" in entry]
        more += [entry for turn, entry in turns if turn not in seen]
        seen.update(turn for turn, _ in turns)
    return sorted(first + more, key=lambda entry: _heading(story, entry)[0]) if more else first


def _heading(story: Story, entry: dict[str, Any]) -> tuple[str, str]:
    """The simulated time, which may be empty, and the summary after it."""
    [(time, summary), *_] = _HEADING.findall(story.text(entry.get("Summary")))
    return time, summary


def _turn(story: Story, entry: dict[str, Any]) -> tuple[str, str, str]:
    """When who attempted what."""
    player = entry.get("Active player")
    actor, attempt = (story.text(dig(player, key)) for key in ("Name", "Action attempt"))
    return _heading(story, entry)[0], actor, attempt


def _add_entry(story: Story, entry: dict[str, Any]) -> None:
    time, actor, attempt = _turn(story, entry)
    start = time or None
    statement = story.text(entry.get("Event statement"))
    # The components' notes hold the payoffs.
    notes = {key: _less_prompts(note) for key, note in entry.items() if key not in _READ + _PROMPTS}
    if actor:
        # Without an end, a choice would count as an activity that lasts until the next one.
        story.attempt(actor, attempt, start=start, end=start, metadata=notes)
        if bare(statement) not in (bare(attempt), f"{actor} -- {bare(attempt)}"):
            story.observe(statement, start=start)
    else:
        lines = [_heading(story, entry)[1], *statement.split("\n")]
        text = distinct_lines(line for line in lines if not line.strip().endswith("-- premise:"))
        story.observe(text or "[an entry without text]", start=start, metadata=notes)
    for note in (entry, *notes.values()):
        prologue, *parts = _SPEAKER.split(story.text(dig(note, "Full conversation")))
        story.observe(prologue, start=start)
        for speaker, words in zip(parts[::2], parts[1::2], strict=True):
            story.attempt(speaker, f"{speaker} -- {words.strip()}", start=start)


def _is_before(memory: str, time: str) -> bool:
    """Undated lines are not: they are a summary that was written after the run."""
    try:
        stamp = datetime.strptime(memory.partition("]")[0], "[%d %b %Y %H:%M:%S")
    except ValueError:
        return False
    return str(stamp) < time


def _less_prompts(note: Any) -> Any:
    if isinstance(note, dict):
        return {key: value for key, value in note.items() if key not in _PROMPTS}
    return note


def _premise(story: Story, entries: list[dict[str, Any]], memories: list[str]) -> str:
    """The game master's memories up to the first turn, unless a scene's own premise opens the run.

    Memories are sorted by time with ties in any order, so the turns' own are taken out by text.
    """
    time, actor, _ = _turn(story, entries[0])
    statements = [bare(story.text(entry.get("Event statement"))) for entry in entries]
    first = next((memory for memory in memories if bare(memory) == statements[0]), None)
    if not (time and actor and first):
        return ""
    stamp = first.partition("]")[0]
    last = max(index for index, memory in enumerate(memories) if memory.startswith(stamp))
    told = set(statements)
    told.update(bare(line) for event in story.events for line in event["text"].split("\n"))
    return distinct_lines(line for line in memories[: last + 1] if bare(line) not in told)
