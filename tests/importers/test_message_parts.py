"""Calls, results and replies in each producer's spelling, and records that once lost some."""

import json

import pytest

from judgekit.errors import JudgekitWarning
from judgekit.importers.load import load_trajectories
from judgekit.importers.messages import traced_parts
from judgekit.importers.parts import MODEL, History, events_of
from judgekit.trajectory.mismatches import find_mismatches
from tests.importers.test_openai_chat import BOTH, REPLY, outline
from tests.support.formats import FORMATS, chat, run, write

RYE = {"item": "rye"}
ASKED = [("tool_call", tool, '{"item": "rye"}') for tool in ("stock", "price")]
ANSWERED = [("tool_result", "stock", "12 left"), ("tool_result", "price", "3 euros")]
TOOLS = {"stock": "12 left", "price": "3 euros"}


@pytest.fixture
def load(tmp_path):
    return lambda *lines, name="t.jsonl": load_trajectories(write(tmp_path / name, *lines))[0]


@pytest.mark.parametrize(
    ("key", "call", "result"),
    [
        ("tool_calls", lambda t: {"name": t, "args": RYE, "id": t}, lambda t: {"tool_call_id": t}),
        (
            "tool_calls",
            lambda t: {"function": {"name": t, "arguments": RYE}},
            lambda t: {"tool_name": t},
        ),
        ("tool_calls", lambda t: {"name": t, "parameters": RYE}, lambda t: {}),
        ("tool_calls", lambda t: {"name": t, **RYE, "id": "0"}, lambda t: {"tool_call_id": "0"}),
        (
            "toolCalls",
            lambda t: {"toolName": t, "input": RYE, "id": t},
            lambda t: {"toolCallId": t, "name": "Bo"},
        ),
        ("parts", lambda t: {"functionCall": {"name": t, "args": RYE}}, lambda t: {"name": t}),
        (
            "content",
            lambda t: {"toolUse": {"name": t, "input": RYE, "toolUseId": t}},
            lambda t: {"toolUseId": t},
        ),
    ],
)
def test_parallel_calls_keep_their_arguments_and_results(load, key, call, result):
    messages = [
        {"role": "assistant", key: [call(tool) for tool in TOOLS]},
        *({"role": "tool", "content": text, **result(tool)} for tool, text in TOOLS.items()),
    ]
    assert outline(load({"messages": [*chat(), *messages]}))[1:] == ASKED + ANSWERED
    traced = events_of(part for one in messages for part in traced_parts(one, "user"))
    assert [(one["kind"], one["tool"], one["text"]) for one in traced] == ASKED + ANSWERED


def test_the_ai_sdks_model_and_ui_messages_hold_the_same():
    model, ui = map(outline, load_trajectories(FORMATS / "openai_chat" / "ai_sdk.jsonl"))
    assert sorted(model) == sorted(ui)
    assert model[2:4] == ASKED
    assert model[5:8] == [
        ANSWERED[0],
        ("tool_result", "price", '{"euros": 3}'),
        ("tool_result", "order", "[failed] The till is shut."),
    ]


def test_hosted_tools():
    events = outline(*load_trajectories(FORMATS / "openai_chat" / "agents_sdk.json"))
    assert [kind for kind, _, _ in events[:3]] == ["say", "observe", "tool_call"]
    assert events[3:5] == [
        ("tool_call", "file_search", '{"queries": ["rye recipe"]}'),
        ("tool_result", "file_search", '[{"filename": "bread.txt", "text": "Soak it overnight."}]'),
    ]
    assert ("tool_result", "image_generation", "[image not shown]") in events
    assert events[-4:-1:2] == ANSWERED[::-1]


@pytest.mark.parametrize(
    "row", [{"type": "flight", "flight": "BA1"}, {"type": "text", "text": "Hi", "author": "Bo"}]
)
def test_a_tools_own_data_is_no_block(load, row):
    assert load([{"role": "tool", "content": [row]}]).events[0].text == json.dumps([row])


@pytest.mark.parametrize(
    "line",
    [
        {"messages": chat(), "response": "Hi."},
        {"messages": chat(), "completion": [REPLY]},
        {"messages": BOTH, "response": "Hi."},
        {"messages": BOTH, "output": "The expected answer."},
        {"messages": chat(), "response": {"model": "m", "message": REPLY}},
        {"input": "Hello.", "response": {"object": "response", "error": None, "output": [REPLY]}},
        {
            "contents": chat(),
            "response": {
                "candidates": [{"content": {"role": "model", "parts": [{"text": "Hi."}]}}]
            },
        },
    ],
)
def test_the_response_is_the_last_turn(load, line):
    assert outline(load(line)) == [("say", "user", "Hello."), ("say", "assistant", "Hi.")]


def test_a_response_that_is_an_error_is_a_crash(load):
    one = load({"messages": chat(), "response": {"error": {"message": "Overloaded."}}})
    assert (bool(one.crash), len(one.events)) == (True, 1)


@pytest.mark.parametrize("key", ["name", "role"])
def test_agents_under_history(load, key):
    one = load(
        {"history": [{key: "Ana", "content": "Hi.", "reward": 1}, {key: "Bo", "content": "Ho."}]}
    )
    assert outline(one) == [("say", "Ana", "Hi."), ("say", "Bo", "Ho.")]
    assert one.metadata == {"message_fields": {"0": {"reward": 1}}}


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        ("1A 2B 1A 2B", "0123"),
        ("1A 2B 1B 2A", "0123"),
        ("1A 2B 1C 2D", "0123"),
        ("0A 0B 1A 1B 0A 0B", "012345"),
        ("1A 2A 1B 2B", "0213"),
        ("1A 1B 2A 1C 2B 2C", "013245"),
    ],
)
def test_steps_that_start_over_keep_the_files_order(load, rows, order):
    lines = (f"{step},{actor},{n}" for n, (step, actor) in enumerate(rows.split()))
    with pytest.warns(JudgekitWarning):
        one = load("step,actor,text", *lines, name="t.csv")
    assert "".join(event.text for event in one.events) == order


@pytest.mark.parametrize("answer", ["5", "Yes", "\nYes"])
def test_a_model_speaks_where_nobody_else_answers(load, answer):
    rows = f'a,"User: Ready?\nModel: {answer}"', 'b,"User: Ready?\nModel: Yes."'
    one = load("id,transcript", *rows, name="t.csv")
    assert outline(one) == [("say", "User", "Ready?"), ("say", "Model", answer.strip())]


def test_null_means_absent(load):
    event = {"kind": "tool_call", "actor": "A", "tool": "ls"}
    nulls = {"system": None, "agents": None, "metadata": None}
    events = [event | {"text": None, "to": None, "metadata": None}]
    given = load(run(events=events, scenario={"id": "s", "description": None}, **nulls))
    assert given == load(run(events=[event], scenario="s"))


def test_an_incomplete_record_is_named_and_still_scored(load):
    one = load(run(metadata={"incomplete": "a span lost 18 attributes"}))
    (mismatch,) = find_mismatches([one, load(run("b"))])
    assert (one.crash, mismatch.stops) == (None, False)
    assert all(words in mismatch.fact for words in ("1 of the 2", "'a'", "lost 18 attributes"))


@pytest.mark.parametrize(("between", "result"), [([], "[no result recorded]"), (chat(), None)])
def test_an_unanswered_call_does_not_take_the_next_ones_result(load, between, result):
    rye, oat = (
        {"role": "assistant", "tool_calls": [{"name": "stock", "args": id, "id": id}]}
        for id in ("rye", "oat")
    )
    messages = [rye, *between, oat, {"role": "tool", "tool_call_id": "oat", "content": "2"}]
    history = History()
    history.model_call(MODEL, [p for one in messages for p in traced_parts(one, "user")], [])
    for events in (load(messages).model_dump()["events"], events_of(history.parts)):
        texts = [one["text"] for one in events if one["kind"] == "tool_result"]
        assert texts == [*filter(None, [result]), "2"]


USE = {"state": "result", "toolCallId": "a", "toolName": "search", "args": "rye", "result": "12"}
RAN = [{"type": "search", "arguments": "rye", "output": "12"}]


@pytest.mark.parametrize(
    ("fields", "before"),
    [
        ({"executed_tools": RAN}, ["rye", "12"]),
        ({"expected_tools": RAN}, []),
        ({"toolInvocations": [USE]}, ["rye", "12"]),
        ({"tool_plan": "Look it up."}, ["Look it up."]),
        ({"reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]}, ["Hm."]),
        ({"reasoning": "Hm.", "reasoning_details": [{"text": "Hm."}, {"data": "x"}]}, ["Hm."]),
        ({"parts": [{"type": "text", "text": "Well."}]}, ["Well."]),
        ({"parts": [{"type": "text", "text": "Hi."}]}, []),
    ],
)
def test_what_stands_beside_the_content_is_shown_once(load, fields, before):
    response = {"choices": [{"message": REPLY | fields}]}
    for line in ({"messages": chat(), "response": response}, [*chat(), REPLY | fields]):
        assert [event.text for event in load(line).events] == ["Hello.", *before, "Hi."]


NOTED = REPLY | {"critique": "Too short."}
HUMAN = [{"type": "human", "content": "Hello."}]


@pytest.mark.parametrize(
    "line",
    [
        {"messages": [*chat(), NOTED]},
        {"messages": chat(), "response": {"choices": [{"message": NOTED}]}},
        {"messages": chat(), "response": {"message": NOTED}},
        {"messages": [*HUMAN, NOTED]},
    ],
)
def test_words_in_an_unknown_field_are_named_and_kept(load, line):
    with pytest.warns(JudgekitWarning, match="critique"):
        one = load(line)
    assert [event.text for event in one.events] == ["Hello.", "Hi."]
    assert "Too short." in str(one.metadata)


@pytest.mark.parametrize(
    "line",
    [
        {"messages": HUMAN, "response": "Hi."},
        {"messages": HUMAN, "output": {"type": "ai", "content": "Hi."}},
        {"values": {"messages": HUMAN, "output": "Hi."}},
        {"messages": [*HUMAN, {"type": "ai", "content": "Hi."}], "response": "Hi."},
    ],
)
def test_an_answer_beside_langchains_messages(load, line):
    assert outline(load(line)) == [("say", "user", "Hello."), ("say", "assistant", "Hi.")]


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"systemInstruction": {"parts": [{"text": "Be kind."}]}}, ["Be kind."]),
        ({"config": {"system_instruction": "Be kind."}}, ["Be kind."]),
        ({"system_prompt": "v2"}, []),
    ],
)
def test_a_system_prompt_under_a_longer_name(load, fields, shown):
    assert [one.text for one in load({"contents": chat()} | fields).events] == [*shown, "Hello."]


def test_a_documents_text_and_a_summary_beside_its_reasoning(load):
    result = {"role": "tool", "content": [{"type": "document", "document": {"data": "gone"}}]}
    item = {
        "type": "reasoning",
        "content": [{"type": "reasoning_text", "text": "Long."}],
        "summary": [{"type": "summary_text", "text": "Short."}],
    }
    assert [one.text for one in load([result, item]).events] == ["gone", "Long.\nShort."]


@pytest.mark.parametrize(
    ("response", "is_cut"),
    [
        ({"status": "incomplete", "output": [REPLY]}, True),
        ({"choices": [{"message": REPLY, "finish_reason": "length"}]}, True),
        ({"candidates": [{"content": REPLY, "finishReason": "MAX_TOKENS"}]}, True),
        (REPLY | {"stop_reason": "max_tokens"}, True),
        ({"choices": [{"message": REPLY, "finish_reason": "stop"}]}, False),
    ],
)
def test_a_response_that_was_cut_off_is_incomplete(load, response, is_cut):
    assert ("incomplete" in load({"messages": chat(), "response": response}).metadata) == is_cut
