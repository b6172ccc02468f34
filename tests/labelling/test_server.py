import asyncio
import errno
import json
import os
from contextlib import contextmanager
from importlib.resources import files

import httpx
import pytest

from judgekit import score
from judgekit.cli.label import label
from judgekit.errors import InputError, JudgekitWarning
from judgekit.judges import Judgment
from judgekit.labelling.assignments import assign, draw
from judgekit.labelling.decisions.records import Decision, write_decisions
from judgekit.labelling.server import Address, labelling_app, token_for
from judgekit.labelling.store import open_label_file
from tests.support.labelling import JUDGE, SYSTEMS, coded_run, scored_run
from tests.support.scripted import FunctionJudge, rubric, trajectory

SITE = "http://127.0.0.1:1"  # Requests go straight to the app, through no socket.


class Client:
    def __init__(self, store):
        self.app = labelling_app({"token": store}, Address())
        self.ids = list(store.questions)

    def send(self, path, body=None, **headers):
        request = httpx.Request("POST" if body else "GET", SITE + path, json=body, headers=headers)

        async def exchange():
            response = await httpx.ASGITransport(self.app).handle_async_request(request)
            await response.aread()
            return response

        return asyncio.run(exchange())

    def change(self, revision, number, reply, **more):
        body = {"revision": revision, "question": self.ids[number], "reply": reply} | more
        return self.send("/token/answers", body, origin=SITE)


@contextmanager
def serving(run, rater="ana", **options):
    with open_label_file(*assign(run.path, [rater], **options)) as store:
        yield Client(store)


@pytest.fixture
def run(tmp_path):
    return scored_run(tmp_path / "run")


def refusal():
    return files("judgekit.labelling").joinpath("page/refused.html").read_bytes()


def scores(run):
    return [row.score for row in run.labels()]


def test_without_the_token_or_from_another_site_there_is_nothing(run):
    with serving(run) as client:
        body = {"revision": 0, "question": client.ids[0], "reply": {"value": 1}}
        paths = ("/", "/main.js", "/answers", "/toke/", "/tokens/main.js", "/é/")
        refused = [
            *map(client.send, paths),
            client.send("/wrong/answers", body, origin=SITE),
            client.send("/token/", host="other.invalid"),
            client.send("/token/answers", body),
            client.send("/token/answers", body, origin="http://127.0.0.1:2"),
        ]
        assert {(one.status_code, one.content) for one in refused} == {(403, refusal())}
        assert "default-src 'none'" in client.send("/token/").headers["content-security-policy"]
        assert client.send("/token/..%2Fapp.py").status_code == 404
    assert not scores(run)


def test_a_retry_counts_once_also_across_a_restart(run):
    for _ in range(2):
        with serving(run) as client:
            assert [client.change(0, 0, {"value": 4}).status_code for _ in range(2)] == [200, 200]
    assert (run.path / "labels" / "ana.jsonl").read_text().count("\n") == 1
    with serving(run) as client:
        assert client.change(0, 1, {"value": 2}).status_code == 409
        client.change(1, 1, {"note": "Too short."})
        client.change(2, 2, {"value": 5})
        assert [client.change(3, 2, None).status_code for _ in range(2)] == [200, 200]
    assert [(row.score, row.status, row.reasoning, row.source) for row in run.labels()] == [
        (4, "ok", None, "human"),
        (None, "not_applicable", "Too short.", "human"),
    ]


def test_undo_steps_back_through_every_change_also_across_restarts(run):
    with serving(run) as client:
        for revision, (number, value) in enumerate([(0, 3), (1, 1), (0, 4), (0, 3)]):
            client.change(revision, number, {"value": value})
    for expected in ([1, 4], [1, 3], [3], []):
        with serving(run) as client:
            state = client.send("/token/answers").json()
            question, earlier = state["undo"]
            for _ in range(2):
                client.change(state["revision"], client.ids.index(question), earlier, undo=True)
        assert scores(run) == expected


@pytest.mark.parametrize("reply", [{"value": 6}, {"value": 2.5}, {"written": "x"}, {"other": 1}])
def test_an_answer_that_does_not_fit_is_refused(run, reply):
    with serving(run) as client:
        assert client.change(0, 0, reply).status_code == 400
    assert not scores(run)


def test_a_label_that_did_not_reach_the_disk_is_not_acknowledged(run, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with serving(run) as client:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            response = client.change(0, 0, {"value": 4})
        assert (response.status_code, "No space" in response.text) == (503, True)
        assert not scores(run)
        assert client.change(0, 0, {"value": 4}).json()["revision"] == 1
    assert (run.path / "labels" / "ana.jsonl").read_text().count("\n") == 1


def test_a_torn_line_is_dropped_and_a_whole_one_without_its_end_is_kept(run):
    file = run.path / "labels" / "ana.jsonl"
    with serving(run) as client:
        client.change(0, 0, {"value": 1})
    file.write_bytes(file.read_bytes() + b'{"reasoning": "caf\xc3')
    with pytest.warns(JudgekitWarning, match="cut off"), serving(run) as client:
        client.change(1, 1, {"value": 2})
    file.write_bytes(file.read_bytes().rstrip())
    with serving(run) as client:
        client.change(2, 2, {"value": 3})
    assert scores(run) == [1, 2, 3]


def test_queued_labels_are_kept_apart(run, tmp_path):
    queue = tmp_path / "queue.jsonl"
    case = {"system": SYSTEMS[0], "trajectory": "episode-1-0", "metric": "quality"}
    queue.write_text(json.dumps(case))
    with serving(run, queue=queue) as client:
        client.change(0, 0, {"value": 2})
    assert not scores(run)
    assert case.items() < json.loads((run.path / "labels/queue/ana.jsonl").read_text()).items()
    queue.write_text(json.dumps(case | {"trajectory": "lost"}))
    with pytest.raises(InputError, match=r"line 1: the run has no rating of 'lost'"):
        assign(run.path, ["ana"], queue=queue)
    queue.write_text("")
    with pytest.raises(InputError, match="no case waits"):
        assign(run.path, ["ana"], queue=queue)


@pytest.mark.parametrize("method", ["PUT", "DELETE", "OPTIONS"])
def test_other_methods_get_nothing_either(method):
    transport = httpx.ASGITransport(labelling_app({}, Address()))
    response = asyncio.run(httpx.AsyncClient(transport=transport).request(method, SITE))
    assert (response.status_code, response.content) == (403, refusal())


def test_a_decision_with_one_candidate_is_not_asked(tmp_path):
    file = tmp_path / "steps.jsonl"
    lone = Decision(id="d1", module="plan", context="It rains.", candidates=("Stay.",))
    write_decisions(file, [lone])
    with pytest.raises(InputError, match="decisions propose"):
        assign(file, ["ana"])
    write_decisions(file, [lone, lone.model_copy(update={"id": "d2", "candidates": ("a", "b")})])
    with pytest.warns(JudgekitWarning, match="Left out 1 of 2 decisions"):
        [assignment] = assign(file, ["ana"])
    assert [card.questions[0].decision.id for card in assignment.cards] == ["d2"]


def test_names_become_distinct_files_inside_the_folder(run):
    names = ["Ana", "../../x", "a/b", "a\\b", "nul", ".", "李", "王", "n" * 400]
    paths = [one.file for one in assign(run.path, names)]
    assert {file.parent for file in paths} == {run.path / "labels"}
    assert len({file.name.lower() for file in paths} - {"nul.jsonl"}) == len(names)
    assert max(len(file.name) for file in paths) < 60
    for name, problem in [(" ", "visible"), ("a\x1b", "visible"), (JUDGE.upper(), "is a judge")]:
        with pytest.raises(InputError, match=problem):
            assign(run.path, [name])


def test_a_rater_is_served_by_one_process_at_a_time(run):
    with serving(run), serving(run, "bo"), pytest.raises(InputError, match="another process"):
        serving(run).__enter__()


def test_a_token_is_lasting_personal_and_rests_on_a_private_secret(run, state_folder):
    ana, bo = (one.file for one in assign(run.path, ["ana", "bo"]))
    token = token_for(ana)
    assert token == token_for(ana) != token_for(bo)
    secret = state_folder / "labelling.secret"
    assert secret.stat().st_mode & 0o077 == 0
    secret.unlink()
    assert token_for(ana) != token


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "lab.invalid"])
def test_beyond_loopback_takes_the_flag(host):
    """An `Address` opens no socket until it is told to listen."""
    with pytest.raises(InputError, match="--allow-remote"):
        Address(host=host)
    address = Address(host=host, allow_remote=True)
    assert address.answers_to(f"{address.name}:80")
    assert not address.answers_to("other.invalid:80")


def test_a_port_in_use_is_named():
    with Address().listen(0) as taken, pytest.raises(InputError, match="--port"):
        Address().listen(taken.getsockname()[1])


def test_an_agent_metric_is_asked_per_agent(tmp_path):
    run = scored_run(tmp_path / "run", rubric=rubric(scope="agent"))
    with serving(run) as client:
        client.change(0, 0, {"value": 1})
        client.change(1, 1, {"value": 5})
    assert [(row.agent, row.score) for row in run.labels()] == [("Ana", 1), ("Bo", 5)]


def test_the_export_holds_the_same_sample(run, tmp_path):
    with pytest.warns(JudgekitWarning, match="Trust takes|cannot make a judge trusted") as warned:
        label(path=run.path, raters=["ana"], size=4, export=tmp_path / "ana.csv")
    assert len(warned) == 2  # Too few scenarios, and too few labels.
    sheet = (tmp_path / "ana.csv").read_text()
    assert [item.code in sheet for item in draw(run).items] == [True] * 4


def test_a_label_is_stored_by_name_and_one_that_is_not_offered_is_asked_again(tmp_path):
    run = coded_run(tmp_path / "run", ["work", "rest"], count=3)
    with serving(run) as client:
        assert client.change(0, 0, {"value": 3}).status_code == 400
        for number, value in enumerate([2, 1, None]):
            client.change(number, number, {"value": value})
    stored = [(row.label, row.score) for row in run.labels()]
    assert stored == [("rest", None), ("work", None), (None, None)]
    file = run.path / "labels" / "ana.jsonl"
    file.write_text(file.read_text().replace('"work"', '"toil"'))
    with pytest.warns(JudgekitWarning, match="line 2: .* asked again"), serving(run) as client:
        replies = client.send("/token/answers").json()["replies"]
    assert [reply["value"] for _, reply in replies] == [2, None]
    with pytest.warns(JudgekitWarning, match="asked again"), serving(run) as client:
        client.change(3, 1, {"value": 1})
    with serving(run) as client:
        assert len(client.send("/token/answers").json()["replies"]) == 3


def test_labels_for_each_agent_are_asked(tmp_path):
    metrics = rubric(scale=None, labels=["host", "guest"], scope="agent")
    judge = FunctionJudge(lambda request: Judgment(label="host"))
    run = score([trajectory("t1")], judge=judge, rubric=metrics, out=tmp_path / "run")
    with serving(run) as client:
        client.change(0, 0, {"value": 2})
    assert [(row.agent, row.label) for row in run.labels()] == [("Ana", "guest")]
