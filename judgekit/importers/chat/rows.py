"""Logs in which each row is one message, and a field such as `conversation_id` tells whose."""

from collections.abc import Iterable
from functools import lru_cache

from judgekit.importers.record import Record
from judgekit.importers.tabular.columns import RUN_NAMES, ColumnFinder

_RUNS = ColumnFinder(RUN_NAMES, {})
_CHAT_ONLY = ("name", "tool_calls", "function_call", "tool_call_id", "refusal", "audio")
_THOUGHTS = ("reasoning_content", "reasoning", "thinking")


def by_conversation(rows: Iterable[Record]) -> dict[str | None, list[Record]]:
    """The rows under each conversation's id, or under None. With one id, rows may omit it."""
    rows = list(rows)
    groups: dict[str | None, list[Record]] = {}
    for row in rows:
        groups.setdefault(_conversation(row), []).append(row)
    if len(ids := groups.keys() - {None}) < 2:
        return {next(iter(ids), None): rows}
    if None in groups:
        raise groups[None][0].error("this message lacks the conversation's id. Add it.")
    return groups


def are_events(rows: Iterable[Record]) -> bool:
    """Plain text of several conversations is a table of events, whose other columns count too."""
    conversations = set()
    for row in rows:
        if (conversation := _conversation(row)) is None or not _is_plain(row):
            return False
        conversations.add(conversation)
    return len(conversations) > 1


def _is_plain(row: Record) -> bool:
    is_text = isinstance(row.value.get("content"), str)
    return is_text and not any(map(row.value.get, (*_CHAT_ONLY, *_THOUGHTS)))


def _conversation(row: Record) -> str | None:
    key = _conversation_key(tuple(row.value)) if isinstance(row.value, dict) else None
    id = row.value[key] if key else None
    return (str(id).strip() or None) if type(id) in (str, int) else None


@lru_cache
def _conversation_key(keys: tuple[str, ...]) -> str | None:
    return next((keys[column] for column in _RUNS.candidates("trajectory", keys)), None)
