"""One sample in one epoch, and the line between the solver's model calls and the scorers'."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from pydantic import Field

from judgekit.importers.chat.history import History
from judgekit.importers.formats.inspect.messages import Message, parts
from judgekit.importers.record import ForeignModel

_SCORING = ("scorer", "scorers")
_MODEL = "assistant"


class _Choice(ForeignModel):
    message: Message


class _Output(ForeignModel):
    choices: list[_Choice] = Field(default_factory=list)

    @property
    def reply(self) -> list[Message]:
        return [choice.message for choice in self.choices[:1]]


class _ModelCall(ForeignModel):
    input: list[Message] = Field(default_factory=list)
    input_refs: list[tuple[int, int]] | None = None
    """Ranges of the sample's pool of messages, which newer logs have in place of `input`."""
    output: _Output = _Output()


class _Pool(ForeignModel):
    messages: list[Message] = Field(default_factory=list)


class _Limit(ForeignModel):
    type: str


class Sample(ForeignModel):
    id: str
    epoch: int = 1
    input: list[Message] | str
    messages: list[Message] = Field(default_factory=list)
    output: _Output = _Output()
    solver_calls: list[_ModelCall]
    scorer_calls: list[_ModelCall]
    events_data: _Pool | None = None
    limit: _Limit | None = None

    def events(self) -> list[dict[str, Any]]:
        history = History()
        if self._lacks_replies():
            for call in self.solver_calls:
                inputs = [part for message in self._prompt(call) for part in parts(message)]
                outputs = [part for message in call.output.reply for part in parts(message)]
                history.model_call(_MODEL, inputs, outputs)
        else:
            for part in (part for message in self._conversation() for part in parts(message)):
                history.add(_MODEL, part)
        if self.limit:
            text = f"The run was stopped by a limit: {self.limit.type}."
            history.events.append({"kind": "observe", "actor": "system", "text": text})
        return history.events

    def has_side_calls(self) -> bool:
        """Whether the solver got replies that are not in its conversation, as from a sub-agent."""
        replies = (message for call in self.solver_calls for message in call.output.reply)
        unshown = _identities(replies) - _identities(self._conversation())
        return bool(unshown) and not self._lacks_replies()

    def _lacks_replies(self) -> bool:
        """A solver that calls a model by itself need not put anything in `messages`."""
        replied = any(call.output.choices for call in self.solver_calls)
        return replied and all(message.role != _MODEL for message in self._own_messages())

    def _conversation(self) -> list[Message]:
        given = self.input
        messages = self._own_messages() or (
            [Message(role="user", content=given)] if isinstance(given, str) else given
        )
        if self.scorer_calls and any(
            self.output.reply == c.output.reply for c in self.scorer_calls
        ):
            return messages
        has_reply = any(message.role == _MODEL for message in messages)
        return messages if has_reply else [*messages, *self.output.reply]

    def _own_messages(self) -> list[Message]:
        """A scorer may carry on the conversation itself, with the target in its question."""
        verdicts = [message for call in self.scorer_calls for message in call.output.reply]
        questions = [
            message
            for call in self.scorer_calls
            for message in self._prompt(call)
            if message.role in ("user", "system")
        ]
        theirs = _identities([*verdicts, *questions]) - _identities(self.messages[:1])
        for call in self.solver_calls if theirs else ():
            theirs -= _identities([*self._prompt(call), *call.output.reply])
        end = len(self.messages)
        while end and _identity(self.messages[end - 1]) in theirs:
            end -= 1
        return self.messages[:end]

    def _prompt(self, call: _ModelCall) -> list[Message]:
        pool = self.events_data.messages if self.events_data else []
        return call.input or [m for start, end in call.input_refs or () for m in pool[start:end]]


def _identity(message: Message) -> Hashable:
    """Early logs give a message no id."""
    return message.id or tuple(part.key for part in parts(message))


def _identities(messages: Iterable[Message]) -> set[Hashable]:
    return set(map(_identity, messages))


def model_calls(events: list[dict[str, Any]]) -> Iterator[tuple[bool, dict[str, Any]]]:
    """Each call that did not fail, and whether a scorer made it. Scoring comes last."""
    scoring = False
    for event in events:
        scoring |= event.get("event") in ("span_begin", "step") and event.get("type") in _SCORING
        if event.get("event") == "model" and not event.get("error"):
            call = {key: event[key] for key in _ModelCall.model_fields if key in event}
            yield scoring or event.get("role") == "grader", call
