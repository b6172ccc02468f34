"""Run by test_executor.py, in a network namespace that has only loopback."""

import json
import os
import signal
import socket
import tempfile
import threading
import zlib
from contextlib import contextmanager
from pathlib import Path

import diskcache
import pytest

from judgekit import score
from judgekit.errors import BudgetError, InputError, JudgeError, JudgekitWarning
from judgekit.judges.load import load_judge
from judgekit.llm.budget import Budget, use_ledger
from judgekit.runs.ray.driver import on_ray
from judgekit.runs.score import chosen_rubric
from judgekit.runs.task import RunKind
from judgekit.runs.writer import write_run
from tests.support.gatherings import METRIC, gatherings
from tests.support.judging import WHOLE_RUNS
from tests.support.llm_server import LLMServer, answering, error, prompt_of, verdict
from tests.support.tiny_models import save_t5

EPISODES = gatherings(12)
KEYS = ["sk-key-of-the-first-node", "sk-key-of-the-second-node"]
PRICE = {"input": 1, "output": 1}


@pytest.fixture(scope="module")
def cluster():
    """Each node has a cache and a key of its own, which show the work that it did."""
    if len(Path("/proc/net/route").read_text().splitlines()) > 1:
        pytest.fail("Ray could reach the network from here. Run test_executor.py.")
    # Not tmp_path, which is too long for Ray's sockets.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Makes 127.0.0.1 a node's address.
        from ray.cluster_utils import Cluster

        cluster = Cluster(enable_token_auth=False)
        cluster.folder = Path(folder)
        try:
            for number, key in enumerate(KEYS):
                patch.setenv("OPENAI_API_KEY", key)
                patch.setenv("JUDGEKIT_CACHE", f"{folder}/cache{number}")
                cluster.add_node(
                    node_ip_address="127.0.0.1",
                    include_dashboard=False,
                    object_store_memory=80 << 20,
                )
            yield cluster
        finally:
            cluster.shutdown()


def by_prompt(body):
    return verdict(1 + zlib.crc32(prompt_of(body).encode()) % 5)


def provider(server, **settings):
    return {"model": "openai/test", "api_base": server.url, **settings}


@contextmanager
def workers(cluster, *specs):
    with on_ray([load_judge(spec) for spec in specs], cluster.address) as judges:
        yield judges


def run(judges, out, episodes=EPISODES):
    options = {"repeats": 1, "concurrency": 4, "progress": None}
    rubric = chosen_rubric(WHOLE_RUNS, [METRIC])
    return write_run(RunKind(), episodes, judges=judges, out=out, rubric=rubric, **options)


def cached(cluster):
    return [len(diskcache.Cache(cluster.folder / f"cache{number}")) for number in range(2)]


def test_a_run_is_the_same_as_without_ray_and_resumes_either_way(cluster, tmp_path):
    with LLMServer(answering(lambda line: ("no", "yes")[zlib.crc32(line.encode()) % 2])) as server:
        options = {"judge": ["rules", provider(server)], "metrics": [METRIC]}
        here = score(EPISODES, out=tmp_path / "here", **options)
        score(EPISODES[:4], out=tmp_path / "there", **options)
        server.headers.clear()
        there = score(
            EPISODES, out=tmp_path / "there", executor="ray", ray_address=cluster.address, **options
        )
        score(EPISODES, out=there, **options)
    assert len(server.headers) == len(EPISODES) - 4
    assert {sent["Authorization"] for sent in server.headers} == {f"Bearer {k}" for k in KEYS}
    assert {row.status for row in there.ratings()} == {"ok"}
    assert {row.method for row in there.units()} >= {"stated", "computed"}
    for file in (file for file in here.path.iterdir() if file.suffix in (".json", ".jsonl")):
        assert (there.path / file.name).read_text() == file.read_text()


def test_all_metrics_of_a_trajectory_still_share_one_call(cluster, tmp_path):
    def all_metrics(body):
        names = body["response_format"]["json_schema"]["schema"]["properties"]
        return json.dumps(dict.fromkeys(names, json.loads(verdict(4))))

    with LLMServer(all_metrics) as server:
        options = {
            "judge": provider(server, metrics_per_call="all"),
            "rubric": WHOLE_RUNS,
            "metrics": [METRIC, "temporal_adherence"],
        }
        there = score(
            EPISODES, out=tmp_path / "there", executor="ray", ray_address=cluster.address, **options
        )
        assert len(server.requests) == len(EPISODES)
        here = score(EPISODES, out=tmp_path / "here", **options)
    assert [row.score for row in there.ratings()] == [4] * 2 * len(EPISODES)
    assert (there.ratings(), there.judges) == (here.ratings(), here.judges)


def test_a_wrong_address_is_refused(cluster):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=address), on_ray([load_judge("rules")], address):
            pass


def test_each_node_runs_a_local_model(cluster, tmp_path):
    judge = {"model": f"local/{save_t5(tmp_path / 'tiny')}", "context_tokens": 4096}
    before = cached(cluster)
    with workers(cluster, judge) as judges:
        there = run(judges, tmp_path / "there", EPISODES[:4]).ratings()
    here = run([load_judge(judge)], tmp_path / "here", EPISODES[:4]).ratings()
    assert {row.status for row in there} == {"ok"}
    assert [row.fingerprint for row in there] == [row.fingerprint for row in here]
    assert [row.score for row in there] == pytest.approx([row.score for row in here], abs=1e-5)
    assert all(now >= then + 2 for now, then in zip(cached(cluster), before, strict=True))


def test_one_budget_holds_for_all_workers(cluster, tmp_path):
    with LLMServer(by_prompt) as server, workers(cluster, provider(server, price=PRICE)) as judges:
        with use_ledger(tight := Budget(0.01)), pytest.raises(BudgetError, match="has run out"):
            run(judges, tmp_path / "run")
        assert 0 < tight.spent.calls == len(server.requests) < len(EPISODES)
        assert tight.spent.most_usd <= 0.01
        with use_ledger(rest := Budget(1)):
            rows = run(judges, tmp_path / "run").ratings()
    assert [row.status for row in rows] == ["ok"] * len(EPISODES)
    assert tight.spent.calls + rest.spent.calls == len(server.requests) == len(EPISODES)


def test_a_killed_worker_loses_nothing_and_its_reservations_stay_spent(cluster, tmp_path):
    from ray._private.state import actors

    victims, once = [], threading.Lock()

    def kill_the_workers(body):
        if once.acquire(blocking=False):
            for pid in victims:
                os.kill(pid, signal.SIGKILL)
        return by_prompt(body)

    script = [by_prompt] * 5 + [kill_the_workers]
    with LLMServer(*script) as server, workers(cluster, provider(server, price=PRICE)) as judges:
        victims += [actor["Pid"] for actor in actors().values() if actor["State"] == "ALIVE"]
        with use_ledger(budget := Budget(1)):
            there = run(judges, tmp_path / "there")
        sent = len(server.requests)
        here = run([load_judge(provider(server, price=PRICE))], tmp_path / "here")
    assert len(victims) == 2
    assert there.ratings() == here.ratings()
    assert budget.spent.calls >= sent > len(EPISODES)
    assert budget.spent.unreported > 0
    assert budget.spent.most_usd > budget.spent.usd


def test_what_a_worker_meets_reaches_the_driver(cluster, tmp_path, monkeypatch):
    def picky(body):
        refusal = error(400, "Unsupported parameter: 'temperature'", param="temperature")
        return refusal if "temperature" in body else by_prompt(body)

    wrong_key = error(401, f"Incorrect API key provided: {KEYS[0]}")
    with LLMServer(by_prompt, by_prompt, picky) as server, LLMServer(wrong_key) as closed:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)  # The nodes do not have it.
        specs = provider(server), provider(closed, name="locked"), "openai/elsewhere"
        with workers(cluster, *specs) as (refusing, locked, elsewhere):
            with pytest.warns(JudgekitWarning, match="refused temperature") as warned:
                refused = run([refusing], tmp_path / "refused")
            with pytest.raises(JudgeError, match="OPENAI_API_KEY") as stop:
                run([locked], tmp_path / "locked", EPISODES[:1])
            with pytest.raises(JudgeError, match=r"another judge on a Ray worker.*endpoint"):
                run([elsewhere], tmp_path / "elsewhere")
    fingerprint = refused.fingerprint("openai/test", METRIC)
    assert fingerprint.refused == {"temperature": 0}
    assert {row.fingerprint for row in refused.ratings()} == {fingerprint.digest}
    assert sum(each.category is JudgekitWarning for each in warned) == 1
    assert KEYS[0] not in str(stop.value)
    files = [
        file for top in (cluster.folder, tmp_path) for file in top.rglob("*") if file.is_file()
    ]
    assert not [file for file in files for key in KEYS if key.encode() in file.read_bytes()]
