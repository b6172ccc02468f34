"""A new provider is one file in `llm/providers/`."""

import json
import sys

import pytest

from judgekit.llm import providers
from judgekit.llm.model import all_providers
from judgekit.runs.folder import open_run
from tests.support.gatherings import METRIC, gatherings, write_labels
from tests.support.judging import WHOLE_RUNS

WRITING = """
import json
from functools import partial

from judgekit.llm.chat import ChatModel
from judgekit.llm.model import Provider
from judgekit.llm.transport import Completion, Transport, Usage

ASKED = []


class Acme(Transport):
    def __init__(self, endpoint):
        pass

    async def send(self, call):
        ASKED.append(call)
        score = 1 + len(call.messages[-1]["content"]) % 5
        reply = {"evidence": [], "reasoning": "By its length.", "score": score}
        return Completion(text=json.dumps(reply), usage=Usage(input=100, output=10))


PROVIDER = Provider(prefixes=("acme",), load=partial(ChatModel, transport=Acme))
"""
WEIGHING = """
from judgekit.llm.model import Answer, Model, Provider

ASKED = []


class Acme(Model):
    writes = False

    async def ask(self, question):
        ASKED.append(short := question.short())
        options = list(short.options.values())
        best = options[len(short.prompt) % len(options)]
        chances = {option: float(option == best) for option in options}
        return Answer(decision=best, method="likeliest", probabilities=chances)


PROVIDER = Provider(prefixes=("acme",), load=Acme)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a provider's file where it is found, and returns the name of its module."""
    folder = tmp_path / "site"
    folder.mkdir()

    def install(source):
        (folder / "acme.py").write_text(source)
        all_providers.cache_clear()
        monkeypatch.setattr(providers, "__path__", [*providers.__path__, str(folder)])
        return f"{providers.__name__}.acme"

    yield install
    all_providers.cache_clear()
    sys.modules.pop(f"{providers.__name__}.acme", None)


@pytest.mark.parametrize("source", [WRITING, WEIGHING], ids=["transport", "model"])
def test_it_works_through_score_calibrate_and_report(cli, tmp_path, install, source):
    module, episodes = install(source), gatherings(40)
    file, run, calibration = (tmp_path / name for name in ("runs.jsonl", "run", "calibration"))
    file.write_text("".join(json.dumps(episode.to_json()) + "\n" for episode in episodes))
    write_labels(labels := tmp_path / "labels.csv", episodes)

    asking = "--judge", "acme/one", "--rubric", WHOLE_RUNS, "--metric", METRIC
    assert cli("score", file, *asking, "--out", run).code == 0
    asked = sys.modules[module].ASKED
    assert [row.status for row in open_run(run).ratings()] == ["ok"] * len(asked) == ["ok"] * 40
    assert open_run(run).fingerprint("acme/one", METRIC).model == "acme/one"

    options = "--human", labels, "--probe-size", "12", "--out", calibration, "--json"
    [result] = json.loads(cli("calibrate", run, *options).out)["results"]
    assert (result["judge"], result["verdict"]) == ("acme/one", "rejected")
    assert result["checks"]["pad"]["outcome"] != "not_run"
    assert len(asked) > 40 + 12

    for folder in (run, calibration):
        assert cli("report", folder, "--out", page := folder.with_suffix(".html")).code == 0
        assert "acme/one" in page.read_text()


def test_a_transport_gets_the_dry_run_and_the_budget(cli, tmp_path, install):
    module = install(WRITING)
    (file := tmp_path / "runs.jsonl").write_text(json.dumps(gatherings(1)[0].to_json()))
    settings = {"model": "acme/one", "price": {"input": 1, "output": 1}}
    (judge := tmp_path / "judge.json").write_text(json.dumps(settings))
    command = "score", file, "--judge", judge, "--metric", METRIC, "--out", tmp_path / "run"
    assert json.loads(cli(*command, "--dry-run", "--json").out)["cost"]["calls"] == 1
    assert cli(*command, "--budget", "0").code != 0
    assert sys.modules[module].ASKED == []
