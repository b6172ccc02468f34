"""What every generation of Concordia's logs comes down to: attempts, outcomes and a premise."""

import re
from collections.abc import Iterable
from typing import Any

from judgekit.errors import InputError
from judgekit.files import digest
from judgekit.files.limits import check_depth
from judgekit.importers.chat.conversation import as_text, placeholder

# Real logs are mostly prompts, so their events are far shorter than the file.
_MOST_GROWTH = 100
_COST_OF_A_VALUE = 25
_IMAGE = re.compile(r"!\[[^\[\]]*\]\((?:content_ref|data):[^()\[\s]*\)")
_SPEECH = re.compile(r"\s*(?:--|:)\s*[\"“](.*)", re.S)
_LABELS = re.compile(r"(?:\s*(?:\[(?:observation|event|\d[^\]]*)\]|Event:))*")


class Story:
    """Collects the agents, and the events in order."""

    def __init__(self, *, file: str, size: int) -> None:
        self.file = file
        self.events: list[dict[str, Any]] = []
        self.agents: dict[str, dict[str, Any]] = {}
        self.metadata: dict[str, Any] = {}
        self.premise = ""
        self._room = _MOST_GROWTH * size

    def text(self, value: Any, depth: int = 0) -> str:
        """Any logged value as text, within a bound: references can repeat content without end."""
        check_depth(depth, file=self.file)
        self._room -= _COST_OF_A_VALUE + (len(value) if isinstance(value, str) else 0)
        if self._room < 0:
            raise InputError(
                f"its references expand to over {_MOST_GROWTH} times the size of the log. "
                "Check content_store, or save the log again.",
                file=self.file,
            )
        if isinstance(value, list):
            return "\n".join([self.text(item, depth + 1) for item in value])
        if isinstance(value, dict):
            pairs = [(self.text(key), self.text(item, depth + 1)) for key, item in value.items()]
            return "\n".join(f"{key}: {item}" for key, item in pairs)
        return _IMAGE.sub(placeholder("image"), as_text(value)).strip()

    def attempt(self, actor: str, text: str, **fields: Any) -> None:
        """What an agent said or tried. Concordia marks speech as `Name -- "words"`."""
        self.agents.setdefault(actor, {})
        kind = "act"
        if speech := _SPEECH.fullmatch(text.removeprefix(actor)):
            words = speech[1]
            closed = words.endswith(('"', "”")) and words.count('"') <= 1
            kind, text = "say", words[:-1] if closed else words
        self.events.append({"kind": kind, "actor": actor, "text": text, **fields})

    def observe(self, text: str, **fields: Any) -> None:
        if text := text.strip():
            self.events.append({"kind": "observe", "text": text, **fields})

    def fields(self) -> dict[str, Any]:
        """The trajectory, less its id. Runs from one premise share a scenario."""
        scenario = {"id": f"concordia-{digest(self.premise)[:12]}", "description": self.premise}
        return {
            "scenario": scenario if self.premise else None,
            "agents": [{"name": name, **brief} for name, brief in self.agents.items()],
            "events": self.events,
            "metadata": self.metadata,
        }


def bare(text: str) -> str:
    """Text without the labels, time stamp and spacing that differ between its echoes."""
    return " ".join(_LABELS.sub("", text, count=1).split())


def distinct_lines(lines: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, map(bare, lines))))
