"""What each instrumentation and provider really writes into a span."""

import json

import pytest

from judgekit import load_trajectories
from tests.support.formats import write


@pytest.fixture
def outline(tmp_path):
    def outline(attributes, **fields):
        span = {"trace_id": "t", "span_id": "s", "attributes": attributes, **fields}
        [one] = load_trajectories(write(tmp_path / "trace.json", {"spans": [span]}))
        return [(event.kind, event.tool or event.actor, event.text) for event in one.events]

    return outline


def indexed(prompts, completions):
    return {
        f"gen_ai.{side}.{number}.{key}": value
        for side, messages in (("prompt", prompts), ("completion", completions))
        for number, message in enumerate(messages)
        for key, value in message.items()
    }


def whole(request, response):
    values = {"input.value": json.dumps(request), "output.value": json.dumps(response)}
    return {"openinference.span.kind": "LLM", **values}


ASKED, ANSWERED = ("say", "user", "When?"), ("say", "assistant", "Noon.")
THOUGHT = ("think", "assistant", "Look it up.")


@pytest.mark.parametrize(
    ("completions", "events"),
    [
        ([{"role": "assistant", "refusal": "Noon."}], [ANSWERED]),
        (
            [{"role": "thinking", "content": "Look it up."}, {"content": "Noon."}],
            [THOUGHT, ANSWERED],
        ),
        (
            [{"finish_reason": "tool_use", "tool_calls.0.name": "clock"}],
            [("tool_call", "clock", "")],
        ),
    ],
)
def test_traceloop(outline, completions, events):
    assert outline(indexed([{"user": "When?"}], completions)) == [ASKED, *events]


def test_bedrock_blocks(outline):
    secret = {"source": {"bytes": "QUJD"}}
    result = {"toolUseId": "1", "status": "error", "content": [{"json": {"open": False}}]}
    turns = [
        [{"guardContent": {"text": {"text": "When?"}}}, {"cachePoint": {"type": "default"}}],
        [
            {"reasoningContent": {"reasoningText": {"text": "Look it up.", "signature": "QUJD"}}},
            {"reasoningContent": {"redactedContent": "QUJD"}},
            {"toolUse": {"toolUseId": "1", "name": "clock", "input": {}}},
        ],
        [{"toolResult": result}, {"document": secret}, {"video": secret}],
    ]
    prompts = [
        {"role": role, "content": json.dumps(turn)}
        for role, turn in zip(["user", "assistant", "user"], turns, strict=True)
    ]
    reply = json.dumps([{"citationsContent": {"content": [{"text": "Noon."}], "citations": []}}])
    assert outline(indexed(prompts, [{"content": reply}])) == [
        ASKED,
        THOUGHT,
        ("think", "assistant", "[redacted reasoning not shown]"),
        ("tool_call", "clock", "{}"),
        ("tool_result", "clock", '[failed] {"open": false}'),
        ("say", "user", "[document not shown]"),
        ("say", "user", "[video not shown]"),
        ANSWERED,
    ]


@pytest.mark.parametrize("text", ['[{"video": "Tides", "views": 3}]', '[{"json": "a", "b": 1}]'])
def test_data_that_shares_a_key_with_a_block_stays_text(outline, text):
    prompts = [{"role": "user", "content": text}, {"role": "tool", "content": text}]
    events = outline(indexed(prompts, [{"content": "Noon."}]))
    assert [said for _, _, said in events] == [text, text, "Noon."]


def test_a_whole_converse_call(outline):
    request = {"system": [{"text": "Be brief."}], "messages": [{"content": [{"text": "When?"}]}]}
    response = {"output": {"message": {"role": "assistant", "content": [{"text": "Noon."}]}}}
    assert outline(whole(request, response)) == [
        ("observe", "system", "Be brief."),
        ASKED,
        ANSWERED,
    ]


def test_a_whole_responses_call(outline):
    summary = [{"type": "summary_text", "text": "Look it up."}]
    output = [
        {"type": "reasoning", "summary": summary, "content": None},
        {"type": "custom_tool_call", "call_id": "1", "name": "clock", "input": "now"},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Noon."}]},
    ]
    settings = {"instructions": "Be brief."}
    assert outline(whole(settings | {"input": "When?"}, settings | {"output": output})) == [
        ("observe", "system", "Be brief."),
        ASKED,
        THOUGHT,
        ("tool_call", "clock", "now"),
        ANSWERED,
    ]


@pytest.mark.filterwarnings("ignore:.*no reply of a model")
def test_strands_keeps_a_tools_run_in_events(outline):
    events = [
        {"name": "gen_ai.tool.message", "attributes": {"role": "tool", "content": '{"pier": 2}'}},
        {"name": "gen_ai.choice", "attributes": {"message": '[{"text": "Noon."}]'}},
    ]
    assert outline({"gen_ai.tool.name": "clock"}, events=events) == [
        ("tool_call", "clock", '{"pier": 2}'),
        ("tool_result", "clock", "Noon."),
    ]
