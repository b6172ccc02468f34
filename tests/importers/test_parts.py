"""The events that parts make, whichever format they were read from."""

from judgekit.importers.messages import Message, traced_parts
from judgekit.importers.parts import (
    MODEL,
    History,
    events_of,
    speech,
    thought,
    tool_call,
    tool_result,
)

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "When is high tide?"},
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Look it up."},
            {"type": "tool_use", "id": "1", "name": "tides", "input": {"port": "Hull"}},
        ],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "06:12"}]},
    {"role": "assistant", "content": "At 06:12."},
]


def test_blank_text_makes_no_event_but_an_empty_call_and_result_do():
    parts = [speech("user", " "), thought(MODEL, None), tool_call("wait", None), tool_result("")]
    assert [event["kind"] for event in events_of(parts)] == ["tool_call", "tool_result"]


def test_a_result_goes_to_the_nearest_call_with_its_id():
    calls = [tool_call("map", {}, id="1"), tool_call("reboot", {}, id="1", speaker="user")]
    *_, known, stray = events_of([*calls, tool_result("Done.", id="1"), tool_result("?", id="2")])
    assert (known["tool"], known["to"]) == ("reboot", "user")
    assert stray == {"kind": "tool_result", "text": "?"}


def test_a_chat_gives_the_same_events_from_its_log_and_from_its_model_calls():
    logged = events_of(part for one in CHAT for part in Message.model_validate(one).parts())
    turns = [list(traced_parts(one, "user")) for one in CHAT]
    history = History()
    for reply in (2, 4):
        history.model_call(MODEL, [part for turn in turns[:reply] for part in turn], turns[reply])
    assert events_of(history.parts) == logged
    kinds = ["observe", "say", "think", "tool_call", "tool_result", "say"]
    assert [event["kind"] for event in logged] == kinds


def test_results_of_one_tool_stand_in_the_order_of_their_calls():
    calls = [tool_call("tides", {"port": port}, id=port) for port in ("Hull", "Oban", "Rye")]
    results = [tool_result(port, id=port) for port in ("Rye", "Hull", "Oban")]
    history = History()
    history.model_call(MODEL, [], calls)
    history.model_call(MODEL, [*calls, *results], [])
    for events in (events_of([*calls, *results]), events_of(history.parts)):
        assert [event["text"] for event in events[3:]] == ["Hull", "Oban", "Rye"]


def test_a_late_result_without_an_id_leaves_no_call_unanswered():
    calls = [tool_call("tides", port) for port in ("Hull", "Oban", "Rye")]
    first, second, third = map(tool_result, "123")
    events = events_of([*calls[:2], first, calls[2], second, third])
    assert [event["text"] for event in events] == ["Hull", "Oban", "1", "Rye", "2", "3"]
