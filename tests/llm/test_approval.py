"""A run from someone else never chooses where a secret goes."""

import json
import re
import shlex
import sqlite3
from contextlib import closing

import pytest

import judgekit
from fixtures.town.episodes import generate
from judgekit.calibration.probing import recall_judge
from judgekit.calibration.scored import scored_in
from judgekit.errors import JudgeError
from judgekit.judges.load import rebuild_judge
from judgekit.metrics.rubric import Rubric
from judgekit.runs.folder import open_run
from judgekit.trajectory.models import View
from tests.support.boards import METRICS, SCENARIOS, build_board, labels_of, save, submission
from tests.support.judging import METRIC, rate, request_for
from tests.support.llm_server import LLMServer, prompt_of, verdict


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "usual-key")
    monkeypatch.setenv("LAB_TOKEN", "lab-token")
    with LLMServer() as server:
        yield server


@pytest.fixture
def become_reviewer(tmp_path, monkeypatch):
    def become():
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "reviewer-state"))
        monkeypatch.setenv("JUDGEKIT_CACHE", str(tmp_path / "reviewer-cache"))

    return become


def scored(tmp_path, judge):
    rubric = Rubric(name="r", metrics=[METRIC])
    trajectory = request_for().view.trajectory
    return judgekit.score(trajectory, judge=judge, rubric=rubric, out=tmp_path / "run").path


def recalled(run, api_base=None):
    [((name, _), found)] = scored_in([open_run(run)]).items()
    return recall_judge(name, found, {}, api_base)


def approve(message, monkeypatch):
    [typed] = shlex.split(re.search(r"JUDGEKIT_APPROVE=.*(?= before)", message)[0])
    monkeypatch.setenv(*typed.split("=", 1))


@pytest.mark.parametrize("variable", [None, "LAB_TOKEN"])
@pytest.mark.parametrize("in_panel", [False, True])
def test_the_owner_goes_on_and_a_reviewer_approves(
    server, tmp_path, monkeypatch, become_reviewer, variable, in_panel
):
    judge = {"model": "openai/m", "api_base": server.url, "api_key_env": variable}
    run = scored(tmp_path, {"members": [judge, judge | {"name": "b"}]} if in_panel else judge)
    assert rate(recalled(run), request_for("Another.")).score == 4
    become_reviewer()
    sent = len(server.requests)
    with pytest.raises(JudgeError, match=f"{variable or 'OPENAI_API_KEY'} to {server.url}") as stop:
        recalled(run)
    assert len(server.requests) == sent
    approve(str(stop.value), monkeypatch)
    assert rate(recalled(run)).score == 4
    monkeypatch.delenv("JUDGEKIT_APPROVE")
    assert rate(recalled(run)).score == 4


def test_another_secret_in_the_same_variable_needs_the_address_named(server, tmp_path, monkeypatch):
    judge = {"model": "openai/m", "api_base": server.url, "api_key_env": "LAB_TOKEN"}
    run = scored(tmp_path, judge)
    monkeypatch.setenv("LAB_TOKEN", "another-token")
    with pytest.raises(JudgeError, match="LAB_TOKEN"):
        recalled(run)
    rate(recalled(run, server.url), request_for("Another."))
    assert server.headers[-1]["Authorization"] == "Bearer another-token"


@pytest.mark.parametrize("by_flag", [True, False])
def test_naming_an_address_allows_only_the_usual_key(
    server, tmp_path, monkeypatch, become_reviewer, by_flag
):
    judge = {"model": "openai/m", "api_base": server.url}
    usual = scored(tmp_path / "a", judge)
    unusual = scored(tmp_path / "b", judge | {"api_key_env": "LAB_TOKEN"})
    become_reviewer()
    if not by_flag:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    flag = server.url if by_flag else None
    assert rate(recalled(usual, flag)).score == 4
    with pytest.raises(JudgeError, match="LAB_TOKEN"):
        recalled(unusual, flag)


@pytest.mark.parametrize(
    "edit",
    [
        {"api_key_env": "LAB_TOKEN"},
        {"model": "anthropic/m"},
        {"api_base": None, "api_key_env": "LAB_TOKEN"},
        {"api_base": None, "model": "huggingface/{url}"},
    ],
)
def test_an_edited_run_of_ones_own_steers_no_secret(server, tmp_path, edit):
    file = scored(tmp_path, {"model": "openai/m", "api_base": server.url}) / "run.json"
    manifest = json.loads(file.read_text())
    changes = {name: value and value.format(url=server.url) for name, value in edit.items()}
    record = manifest["judges"]["openai/m"]
    record["settings"] |= changes
    forged = rebuild_judge(record["settings"], None).fingerprint(METRIC)
    record["fingerprints"][METRIC.name] = forged.model_dump(mode="json")
    file.write_text(json.dumps(manifest))
    with pytest.raises(JudgeError, match="JUDGEKIT_APPROVE"):
        recalled(file.parent)


def test_the_address_of_one_member_leaves_the_other_where_it_is(server, tmp_path):
    with LLMServer() as other:
        members = [
            {"model": f"openai/{n}", "api_base": s.url} for n, s in enumerate([server, other])
        ]
        run = scored(tmp_path, {"members": members})
        rate(recalled(run, f"{server.url}?token=secret"), request_for("Another."))
    assert ("token" in server.paths[-1], "token" in other.paths[-1]) == (True, False)
    assert len(other.requests) == 2


def test_a_cache_that_came_with_a_run_approves_nothing(server, tmp_path, monkeypatch):
    run = scored(tmp_path, {"model": "openai/m", "api_base": server.url})
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "empty"))
    with pytest.raises(JudgeError, match="JUDGEKIT_APPROVE"):
        recalled(run)
    with closing(sqlite3.connect(tmp_path / "judgekit-cache/cache.db")) as cache, cache:
        cache.execute("UPDATE Cache SET value = json_remove(value, '$.date')")
    with pytest.raises(JudgeError, match="JUDGEKIT_APPROVE"):
        recalled(run)


def test_the_gate_of_a_cloned_board_calls_nothing(tmp_path, cli, monkeypatch, become_reviewer):
    metrics = METRICS[:1]
    truth = {View(one).text(): labels_of([one], metrics) for one in generate(scenarios=SCENARIOS)}

    def knowing(body):
        rows = truth.get(re.search(r">>>\n(.*)\n<<<END", prompt_of(body), re.DOTALL)[1])
        return verdict(round(rows[0].score) if rows else 3)

    monkeypatch.setenv("OPENAI_API_KEY", "usual-key")
    with LLMServer(knowing) as server:
        board = build_board(tmp_path, rater="openai/m", api_base=server.url, metrics=metrics)
        become_reviewer()
        sent = len(server.requests)
        result = cli("gate", save(tmp_path / "entry.jsonl", submission()), "--board", board)
    assert (result.code, len(server.requests)) == (2, sent)
    assert f"OPENAI_API_KEY@{server.url}" in result.err


def test_tuning_the_judge_of_a_strangers_run_calls_nothing(server, tmp_path, cli, become_reviewer):
    run = scored(tmp_path, {"model": "openai/m", "api_base": server.url})
    labels = tmp_path / "labels.csv"
    labels.write_text(f"trajectory,rater,{METRIC.name}\n{request_for().view.trajectory.id},ana,4\n")
    become_reviewer()
    sent = len(server.requests)
    result = cli("tune", run, "--human", labels, "--out", tmp_path / "judge.yaml")
    assert (result.code, len(server.requests)) == (2, sent)
    assert f"OPENAI_API_KEY@{server.url}" in result.err
