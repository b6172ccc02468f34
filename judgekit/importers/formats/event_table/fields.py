"""The usual names of an event table's columns, and the usual words for an event's kind."""

from judgekit.files.tables.names import Names, names_of
from judgekit.files.tables.table import Table, plain_name
from judgekit.importers.tabular.columns import RUN_NAMES, ColumnFinder
from judgekit.trajectory.models import Kind

NAMES: Names = {
    **RUN_NAMES,
    "repeat": (names_of("repeat trial epoch", ""),),
    "actor": (
        names_of("actor", "", "name"),
        names_of("speaker 说话人 发言人", "", "name"),
        names_of("agent sender author character participant player from who", "", "name"),
        names_of("name username 姓名", ""),
        names_of("role 角色", ""),
        names_of("actor speaker agent sender author participant player user", "id"),
    ),
    "text": (
        names_of("text", ""),
        names_of("utterance message content speech 内容 发言", "", "text"),
        names_of("msg body said", ""),
    ),
    "action": (names_of("action", ""), names_of("activity 动作 行为", "")),
    "thought": (names_of("thought", "", "s"),),
    "kind": (
        names_of("kind", ""),
        names_of("event message action", "type"),
        names_of("type event", ""),
    ),
    "to": (names_of("to", ""), names_of("recipient receiver addressee listener", "", "s", "name")),
    "location": (names_of("location", ""), names_of("place room 地点", "")),
    "tool": (names_of("tool", "", "name"),),
    "start": (
        names_of("start", "", "time", "edat"),
        names_of("timestamp datetime", ""),
        names_of("time 时间", ""),
        names_of("createdat sentat ts", ""),
    ),
    "end": (names_of("end", "", "time", "edat"),),
    "date": (names_of("date 日期", ""),),
    "step": (
        names_of("step", "", "id", "index", "number"),
        names_of("turn", "", "id", "index", "idx", "number"),
        names_of("tick seq sequence order", ""),
    ),
}
CONTENT: dict[str, Kind] = {"thought": "think", "action": "act", "text": "say"}
"""The fields that each make an event, in the order in which they happen."""

_KIND_WORDS: dict[Kind, str] = {
    "say": "say says said speak speech talk utterance message chat text dialogue",
    "act": "act action activity do",
    "think": "think thought thinking reflection",
    "tool_call": "toolcall tooluse functioncall call",
    "tool_result": "toolresult tooloutput toolresponse functionresult result",
    "observe": "observe observation system environment narration",
}
KINDS = {word: kind for kind, words in _KIND_WORDS.items() for word in words.split()}
VERDICTS = names_of("reward score rating evaluation grade verdict label target", "")
"""Kinds of row that tell how the run went, which no judge may see."""


def find_fields(table: Table, columns: ColumnFinder) -> dict[str, int]:
    """The column of each field, where the values settle what a name leaves open."""
    fields = columns.find(table)
    guessed = fields.keys() - columns.mapping.keys()
    plain = [plain_name(name) for name in table.header]
    # A type may as well be the experiment's condition, or its outcome.
    is_vague = "kind" in guessed and plain[fields["kind"]] == "type"
    if is_vague and not _holds_kinds(table, fields["kind"]):
        del fields["kind"]
    may_be_kind = "action" in guessed and "text" in fields and "kind" not in fields
    if may_be_kind and _holds_kinds(table, fields["action"]):
        fields["kind"] = fields.pop("action")
    if "trajectory" not in fields:
        # An id or a conversation that no two rows share is the event's own.
        for column, name in enumerate(plain):
            free = name in ("id", "conversation", "dialogue") and column not in fields.values()
            if free and len(set(table.column(column))) < len(table.rows):
                fields["trajectory"] = column
    if "date" in fields and "start" not in fields:
        fields["start"] = fields.pop("date")
    return fields


def _holds_kinds(table: Table, column: int) -> bool:
    return any(plain_name(cell) in KINDS for cell in set(table.column(column)))
