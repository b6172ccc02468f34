"""What a server can do wrong. Requests are counted, so that retries cannot multiply."""

import json
import threading
import time
from email.utils import formatdate

import pytest

from judgekit.errors import JudgeError, JudgekitWarning
from judgekit.judges.load import load_judge, settings_of
from judgekit.llm.providers.litellm import import_litellm
from tests.support.judging import METRIC, rate, rate_all, request_for
from tests.support.llm_server import Reply, error, verdict
from tests.support.routes import LOGPROB_ROUTES, OPENAI_ROUTES, only

SECRET = "sk-test-0123456789"


@pytest.mark.parametrize(
    "failure",
    [error(500, "Oops"), error(529, "Overloaded"), Reply(status=502, body="<h1>Bad gateway</h1>")],
)
def test_transport_errors_are_retried_by_one_layer(route, failure, capsys):
    with route.serve(failure) as server:
        judgment = rate(route.judge(server, retries=2))
    assert f"HTTP {failure.status}" in judgment.error
    assert len(server.requests) == 3
    assert capsys.readouterr().out == ""


def test_a_bad_request_is_not_retried(route):
    with route.serve(error(400, "Roles alternate")) as server:
        assert rate(route.judge(server)).error == "HTTP 400: Roles alternate"
    assert len(server.requests) == 1


def test_retry_after_is_honoured_in_seconds_and_as_a_date(route, waits):
    def dated(_):
        return error(503, "Later", headers={"Retry-After": formatdate(time.time() + 200)})

    with route.serve(error(429, "Wait", headers={"Retry-After": 17}), dated, verdict(3)) as server:
        assert rate(route.judge(server)).score == 3
    assert waits == [17, pytest.approx(200, abs=60)]


def test_a_wait_of_hours_stops_the_run(route, waits):
    with (
        route.serve(error(429, "Daily limit", headers={"Retry-After": 7200})) as server,
        pytest.raises(JudgeError, match=r"120 minutes.*Daily limit"),
    ):
        rate(route.judge(server))
    assert (waits, len(server.requests)) == ([], 1)


def test_a_silent_server_times_out(route):
    released = threading.Event()
    with route.serve(lambda _: released.wait(30) and "") as server:
        judgment = rate(route.judge(server, timeout=0.3, retries=0))
        released.set()
    assert "no reply in 0.3 seconds" in judgment.error


def refusing(name, message):
    return lambda body: error(400, message) if name in body else verdict(4)


@only(*LOGPROB_ROUTES)
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
        ("logprobs", "top_logprobs is not supported"),
        ("response_format", "json_schema is unavailable now"),
    ],
)
def test_a_refused_parameter_is_dropped_once_and_remembered(route, name, message):
    with route.serve(refusing(name, message)) as server:
        judge = route.judge(server)
        before = judge.fingerprint(METRIC)
        with pytest.warns(JudgekitWarning, match=name) as warned:
            judgments = rate_all(judge, [request_for(repeat=n) for n in range(3)])
        assert [judgment.score for judgment in judgments] == [4, 4, 4]
        assert [w.category for w in warned].count(JudgekitWarning) == 1
        sent = len(server.requests)
        rate(judge, request_for("Another day."))
        again = route.judge(server)
        after = again.fingerprint(METRIC)
        with pytest.warns(JudgekitWarning, match=name):
            rate(again)
    assert sent <= 6
    assert len(server.requests) == sent + 1
    assert after == judge.fingerprint(METRIC)
    assert name in after.refused
    assert name not in after.settings
    assert after.digest != before.digest
    assert after.as_asked() == before.as_asked()


@only(*OPENAI_ROUTES)
@pytest.mark.parametrize("model", ["openai/o3", "openai/gpt-5"])
def test_what_a_reasoning_model_is_known_to_refuse_costs_no_request(route, model):
    with route.serve() as server:
        judge = route.judge(server, model=model)
        with pytest.warns(JudgekitWarning, match="temperature"):
            assert rate(judge).score == 4
    (body,) = server.requests
    recorded = judge.fingerprint(METRIC).settings.keys() - {"max_tokens"}
    assert recorded == body.keys() - {"model", "messages", "max_completion_tokens", "max_tokens"}


def test_a_drop_that_did_not_help_is_not_remembered(route):
    with route.serve(error(400, "Invalid input: the temperature in Oslo")) as server:
        assert rate(route.judge(server)).status == "failed"
        assert route.judge(server).fingerprint(METRIC).refused == {}
    assert len(server.requests) == 2


def test_a_context_too_small_for_windows_fails_without_a_request(route):
    with route.serve() as server:
        long = rate(route.judge(server, context_tokens=600), request_for("Party time. " * 500))
    assert (long.status, server.requests) == ("failed", [])
    assert "too long" in long.error


def test_the_providers_overflow_is_named(route):
    with route.serve(error(400, "This model's maximum context length is 8192 tokens.")) as server:
        assert "too long" in rate(route.judge(server)).error
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (error(401, f"Incorrect API key provided: {SECRET}"), "rejected the key.*_API_KEY"),
        (error(403, f"{SECRET} may not do this"), "denies access"),
        (error(404, "The model does not exist"), "has no model"),
        (error(400, "Your credit balance is too low."), "no credit"),
    ],
)
def test_what_no_call_can_survive_stops_the_run(route, failure, message, monkeypatch, capsys):
    monkeypatch.setenv(route.key_variable, SECRET)
    with route.serve(failure) as server, pytest.raises(JudgeError, match=message) as raised:
        rate(route.judge(server))
    assert SECRET not in str(raised.value)
    assert [headers[route.key_header].split()[-1] for headers in server.headers] == [SECRET]
    assert capsys.readouterr() == ("", "")


@only(*OPENAI_ROUTES)
def test_ones_own_server_gets_a_hint_at_its_address(route):
    with (
        route.serve(error(404, "The model does not exist")) as server,
        pytest.raises(JudgeError, match="most end in /v1"),
    ):
        rate(route.judge(server, model="openai/gpt-4o-mni"))


@pytest.mark.parametrize(
    "garbage",
    [
        Reply(hang_up=True),
        Reply(body='{"choi', headers={"Content-Length": 900}),
        Reply(body="<html>Welcome</html>"),
        Reply(body=""),
        Reply(body="[]"),
        Reply(body={"choices": [7]}),
        Reply(body={}),
    ],
)
def test_a_broken_connection_or_garbage_is_retried(route, garbage):
    with route.serve(garbage, verdict(3)) as server:
        assert rate(route.judge(server)).score == 3
    first, second = server.requests
    assert first == second


@pytest.fixture
def no_calls(monkeypatch):
    """Records any call that would have left for a provider."""
    calls = []
    monkeypatch.setattr(import_litellm(), "acompletion", lambda **call: calls.append(call))
    monkeypatch.setattr(
        "judgekit.llm.endpoint.HttpClient._open_session", lambda *a, **_: calls.append(a)
    )
    yield
    assert calls == []


@pytest.mark.usefixtures("no_calls")
@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gpt-4o-mini", "OPENAI_API_KEY.*--api-base"),
        ({"model": "gpt-4o-mini", "transport": "litellm"}, "OPENAI_API_KEY.*--api-base"),
        ("anthropic/claude-sonnet-4-5", "ANTHROPIC_API_KEY"),
        ("groq/any", "GROQ_API_KEY"),
        ({"model": "openai/test", "api_key_env": "LAB_KEY"}, "LAB_KEY"),
        ("opnai/gpt-4o", "Did you mean 'openai/gpt-4o'"),
        ("gtp-4o-mini", "'gtp-4o-mini' is not a known judge"),
        ("rule", "'rule' is not a known judge.*rules"),
        ("locl/some/model", "Did you mean 'local/some/model'"),
    ],
)
def test_a_missing_key_or_mistyped_name_is_found_before_any_request(spec, message, capsys):
    with pytest.raises(JudgeError, match=message):
        rate(load_judge(spec))
    assert capsys.readouterr() == ("", "")


def test_a_server_that_was_never_there_stops_the_run(route, waits):
    with route.serve() as server:
        pass
    with pytest.raises(JudgeError, match=f"no connection to {server.url}"):
        rate(route.judge(server))
    assert len(waits) == 1


def test_a_server_that_goes_away_is_a_failed_judgment(route):
    with route.serve() as server:
        judge = route.judge(server)
        rate(judge)
    assert "no connection" in rate(judge, request_for(repeat=1)).error


@only(*OPENAI_ROUTES)
def test_no_secret_reaches_an_error_a_fingerprint_or_a_file(route, monkeypatch, tmp_path):
    monkeypatch.setenv("LAB_PASS", SECRET)
    with route.serve(error(400, f"Bad: {SECRET} hunter22 token4567"), verdict(4)) as server:
        url = server.url.replace("//", "//me:hunter22@") + "?key=token4567"
        judge = load_judge(route.settings | {"api_key_env": "LAB_PASS"}, api_base=url)
        failed, scored = rate(judge), rate(judge)
    assert (failed.status, scored.score) == ("failed", 4)
    assert judge.fingerprint(METRIC).endpoint == server.url
    assert server.paths[0] == "/v1/chat/completions?key=token4567"
    assert server.headers[0].get_all("Authorization") == ["Basic bWU6aHVudGVyMjI="]
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    written += (failed.error + json.dumps(settings_of(judge))).encode()
    assert not [word for word in (SECRET, "hunter22", "token4567") if word.encode() in written]
