"""From the agents' states at each step to what they did and said."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from judgekit.importers.formats.generative_agents.files import Chat, Step
from judgekit.importers.stretches import Stretches


def step_events(steps: Iterable[Step]) -> list[dict[str, Any]]:
    stretches, time = Stretches(), None
    chats: dict[str, Chat | None] = {}
    for _, time, states in steps:
        if not states:
            continue
        going_on = set(chats.values())
        # The layouts list the agents in different orders.
        for name in sorted(states):
            activity, place = _activity_and_place(states[name].description)
            stretches.act(name, activity, place=place, time=time)
            chats[name] = states[name].chat
        # Each speaker carries the whole conversation at every step that it lasts.
        for chat in dict.fromkeys(chats[name] for name in sorted(states)):
            if chat and chat not in going_on:
                present = [name for name in chats if chats[name] == chat]
                _add_chat(stretches, chat, present, time)
    stretches.close(time)
    return stretches.events


def _add_chat(stretches: Stretches, chat: Chat, present: list[str], time: datetime | None) -> None:
    people = sorted({*present, *(_full_name(speaker, present) for speaker, _ in chat)})
    for speaker, text in chat:
        name = _full_name(speaker, present)
        stretches.say(name, text, to=[other for other in people if other != name], time=time)


def _full_name(speaker: str, present: list[str]) -> str:
    """Where a model wrote the whole conversation at once, it may have used first names."""
    matches = [name for name in present if name.split()[0] == speaker]
    return matches[0] if len(matches) == 1 else speaker


def _activity_and_place(description: str) -> tuple[str, str | None]:
    activity, at, address = description.rpartition(" @ ")
    if not at:
        return description.strip(), None
    # `<persona> Name` and `<waiting> x y` are no places, and `<random>` is any spot in one.
    place = None if address.startswith("<") else address.strip().removesuffix(":<random>")
    return activity.strip(), place
