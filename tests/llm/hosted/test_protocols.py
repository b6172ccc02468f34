"""What real servers say and do, in their own words."""

import json
import subprocess
import sys

import pytest

from judgekit.errors import JudgeError, JudgekitWarning
from judgekit.judges.protocol import Request
from judgekit.llm.budget import Budget, use_ledger
from judgekit.llm.model import TooLongError
from judgekit.llm.transport import Usage
from judgekit.trajectory.models import Trajectory, View
from tests.support.judging import METRIC, WINDOWED, judge_at, rate, rate_all, request_for
from tests.support.llm_server import (
    LLMServer,
    Reply,
    answering,
    error,
    prompt_of,
    verdict,
    with_logprobs,
)
from tests.support.routes import LOGPROB_ROUTES, OPENAI_ROUTES, only
from tests.support.vendor_servers import AnthropicServer, GeminiServer

QUOTA = "You exceeded your current quota, please check your plan and billing details."
CUT_OFF = "Could not finish the message because max_tokens or model output limit was reached."
WALK = [{"kind": "say", "actor": "Ana", "text": f"We walk on to gate {n} now."} for n in range(700)]
LONG = Request(view=View(Trajectory(id="walk", events=WALK)), metric=WINDOWED)


def google_limit(period):
    quota = {"quotaId": f"GenerateRequests{period}PerProjectPerModel-FreeTier"}
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [quota]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "31s"},
    ]
    return error(429, QUOTA, details=details)


def test_the_delay_in_googles_error_is_waited(route, waits):
    with route.serve(google_limit("PerMinute"), verdict(3)) as server:
        assert rate(route.judge(server, retries=0)).score == 3
    assert waits == [31]


@only("direct")
def test_an_error_inside_a_list_is_read(route):
    with route.serve(Reply(status=400, body=[error(400, "No contents.").body])) as server:
        assert rate(route.judge(server)).error == "HTTP 400: No contents."


def test_a_wait_in_milliseconds_is_the_more_exact_one(route, waits):
    limit = error(429, "Slow down.", headers={"retry-after-ms": "7250", "retry-after": "8"})
    with route.serve(limit, verdict(3)) as server:
        assert rate(route.judge(server)).score == 3
    assert waits == [7.25]


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (google_limit("PerDay"), "day's quota.*GenerateRequestsPerDay"),
        (error(400, "You have reached your specified workspace API usage limits."), "spending"),
        (error(429, "Capped.", details={"error_code": "enforced_spend_limit_reached"}), "spending"),
        (error(429, "Capped.", code="project_spend_limit_exceeded"), "spending"),
        (error(429, "None left.", code="credit_balance_exhausted"), "no credit"),
    ],
)
def test_a_quota_that_no_wait_mends_stops_the_run_at_once(route, failure, said):
    with route.serve(failure) as server, pytest.raises(JudgeError, match=said):
        rate(route.judge(server))
    assert len(server.requests) == 1


@only(*LOGPROB_ROUTES)
def test_a_cap_on_alternatives_keeps_the_weighting(route):
    def answer(body):
        if body["top_logprobs"] > 5:
            return error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
        return with_logprobs(verdict(3), {3: 0.5, 4: 0.5})

    with route.serve(answer) as server:
        judge = route.judge(server)
        with pytest.warns(JudgekitWarning, match="refused top_logprobs=10"):
            judgments = rate_all(judge, [request_for(repeat=n) for n in range(3)])
        remembered = route.judge(server).fingerprint(METRIC)
    assert [(one.score, one.method) for one in judgments] == [(3.5, "weighted")] * 3
    assert remembered == judge.fingerprint(METRIC)
    assert (remembered.settings["top_logprobs"], remembered.refused) == (5, {"top_logprobs": 10})


@only("direct")
def test_a_cap_below_five_alternatives_leaves_the_score_as_stated(route):
    cap = error(400, "top_logprobs must be at most 2")
    with (
        route.serve(cap, cap, verdict(3)) as server,
        pytest.warns(JudgekitWarning, match="without"),
    ):
        assert rate(route.judge(server)).method == "stated"
    assert [body.get("top_logprobs") for body in server.requests] == [10, 5, None]


@only("anthropic")
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("temperature", "`temperature` may only be set to 1 when thinking is enabled."),
        ("response_format", "The compiled grammar is too large, which would cause issues."),
    ],
)
def test_anthropics_objections_drop_their_parameter(route, name, message):
    with route.serve(error(400, message), verdict(3)) as server:
        judge = route.judge(server)
        with pytest.warns(JudgekitWarning, match=name):
            assert rate(judge).score == 3
    assert list(judge.fingerprint(METRIC).refused) == [name]


@only(*OPENAI_ROUTES)
@pytest.mark.parametrize("cut_off", [error(400, CUT_OFF), Reply("{", finish_reason="model_length")])
def test_other_words_for_a_cut_off_reply_get_more_room(route, cut_off):
    with route.serve(cut_off, verdict(3)) as server:
        assert rate(route.judge(server)).score == 3
    assert [body["max_tokens"] for body in server.requests] == [1024, 4096]


@only("direct")
def test_thinking_that_ended_in_an_error_keeps_its_reservation(route):
    with route.serve(error(400, CUT_OFF), verdict(3)) as server, use_ledger(budget := Budget(1)):
        rate(route.judge(server, price={"input": 1, "output": 1}))
    assert budget.spent.unreported == 1


OVERFLOWS = {
    "The decoder prompt (length 16000) is longer than the maximum model length of 8000.": 16000,
    "This model's maximum context length is 8000 tokens. However, you requested 7000 output "
    "tokens and your prompt contains 16000 input tokens, for a total of 23000 tokens.": 16000,
    "This model's maximum prompt length is 8000 but the request contains 16000 tokens.": 16000,
    "Current length is 16000 while limit is 8000": 16000,
    "prompt is too long: 16000 tokens > 8000 maximum": 16000,
    "The input token count (16000) exceeds the maximum number of tokens allowed (8000).": 16000,
    "`inputs` tokens + `max_new_tokens` must be <= 8000.": None,
}


@pytest.mark.parametrize(("cause", "count"), OVERFLOWS.items())
def test_an_overflow_tells_the_context_and_the_count(cause, count):
    overflow = TooLongError(cause, size=12000)
    assert overflow.limit == 8000
    assert overflow.fitting_size(1000) == pytest.approx(6300 * 12000 / (count or 12000))


@only("direct")
@pytest.mark.parametrize(
    "failure",
    [
        *(error(400, cause) for cause in OVERFLOWS),
        error(400, "Input is too long for requested model."),
        error(400, "Please reduce the length of the messages or completion."),
        error(400, "Too much.", code="context_length_exceeded"),
    ],
)
def test_each_wording_of_an_overflow_leads_to_windows(route, failure):
    with route.serve(failure, verdict(3)) as server:
        judgment = rate(route.judge(server), LONG)
    assert (judgment.score, judgment.reading) == (3, "windows")


@only(*OPENAI_ROUTES)
def test_the_reply_to_a_prompt_that_was_cut_in_silence_is_no_score(route):
    def answer(body):
        tokens = len(prompt_of(body)) // 3
        return Reply(
            verdict(5 if tokens > 4096 else 2), usage=Usage(input=min(tokens, 4096), output=9)
        )

    with route.serve(answer) as server:
        judgment = rate(route.judge(server), LONG)
        sent = len(server.requests)
        assert rate(route.judge(server), LONG) == judgment
    assert (judgment.reading, len(server.requests)) == ("windows", sent)
    assert {window.score for window in judgment.windows} == {2}


@pytest.mark.parametrize(
    "usage", [Usage(input=100, output=9), Usage(input=2500, cached_input=9000, output=9)]
)
def test_a_count_that_is_low_for_another_reason_is_no_cut(usage):
    with LLMServer(Reply(verdict(3), usage=usage)) as server:
        assert rate(judge_at(server), LONG).reading == "whole"


def test_litellm_says_nothing_to_the_user(tmp_path):
    """In a process of its own, as pydantic warns only once."""
    walk = {"id": "t", "scenario": {"id": "walk", "description": "A walk."}, "events": WALK[:2]}
    (tmp_path / "runs.jsonl").write_text(json.dumps(walk))
    yes = answering(lambda _: "yes")
    with AnthropicServer(yes) as claude, GeminiServer(yes) as gemini, LLMServer(yes) as own:
        members = [
            {"model": "anthropic/claude-haiku-4-5", "api_base": claude.url, "logprobs": False},
            {"model": "gemini/gemini-3.5-flash", "api_base": gemini.url},
            {"model": "openai/test", "api_base": own.url, "transport": "litellm"},
        ]
        call = f"score('runs.jsonl', judge={ {'members': members, 'quorum': 3} }, out='run')"
        code = (
            "import warnings\n"
            "with warnings.catch_warnings():  # Which takes litellm's own filters away.\n"
            "    from judgekit.llm.providers.litellm import import_litellm; import_litellm()\n"
            f"from judgekit import score; print(sum(r.score == 1 for r in {call}.units()))"
        )
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
    assert done.stderr == ""
    assert int(done.stdout) > 0
