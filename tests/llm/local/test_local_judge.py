import asyncio
import json
import os
import shutil
import subprocess
import sys

import pytest

from judgekit.errors import JudgeError
from judgekit.judges.load import load_judge
from judgekit.judges.protocol import Request
from judgekit.llm.providers.local import ForwardPass
from judgekit.llm.settings import JudgeSettings
from judgekit.metrics.rubric import Metric
from judgekit.trajectory.models import Trajectory, View
from tests.support.tiny_models import COMMIT, save_causal

METRIC = Metric(name="polite", question="Was it polite?", scale={"min": 1, "max": 5})


def judge_of(model, **settings):
    return load_judge(JudgeSettings(model=f"local/{model}", **settings))


def trajectory(text):
    return Trajectory(id="t", events=[{"kind": "say", "actor": "Ana", "text": text}])


def rate(judge, text="Hello.", *, metric=METRIC, **request):
    return asyncio.run(judge.rate(Request(view=View(trajectory(text)), metric=metric, **request)))


def answering(monkeypatch, probabilities):
    """Stand in for the model, and return the list of questions that reach it."""
    asked = []

    async def ask(self, question):
        asked.append(question)
        return ForwardPass(probabilities=probabilities)

    monkeypatch.setattr("judgekit.llm.providers.local.Batcher.ask", ask)
    return asked


def test_a_model_scores_quietly_across_event_loops(model, capfd):
    judge = judge_of(model)
    capfd.readouterr()
    first, second = rate(judge), rate(judge, "Go away, all of you!")
    assert (first.status, first.method) == ("ok", "weighted")
    assert list(first.distribution) == list("12345")
    assert first.distribution != second.distribution
    assert capfd.readouterr() == ("", "")


def test_the_score_is_the_weighted_mean_within_the_scale(causal, monkeypatch):
    answering(monkeypatch, {"1": 0.1, "2": 0, "3": 0, "4": 0, "5": 0.3})
    judgment = rate(judge_of(causal))
    assert judgment.score == pytest.approx(4)
    assert judgment.distribution == pytest.approx({"1": 0.25, "2": 0, "3": 0, "4": 0, "5": 0.75})
    assert "40%" in judgment.reasoning


@pytest.mark.parametrize(
    ("chance", "cause"), [(0.001, "less than 1%"), (0.0, "less than"), (float("nan"), "a number")]
)
def test_no_mass_on_the_scale_is_no_score(causal, monkeypatch, chance, cause):
    answering(monkeypatch, dict.fromkeys("12345", chance))
    judgment = rate(judge_of(causal))
    assert (judgment.status, judgment.score) == ("failed", None)
    assert cause in judgment.error


def test_too_long_fails_by_name_until_the_context_is_raised(model):
    assert rate(judge_of(model, context_tokens=50)).error.startswith("too long")
    assert rate(judge_of(model, context_tokens=1000)).status == "ok"


def test_unknown_letters_fail_and_unknown_symbols_are_noted(t5, causal):
    assert "cannot represent 你, 好" in rate(judge_of(t5), "你好").error
    assert rate(judge_of(causal), "你好").status == "ok"
    assert rate(judge_of(t5), '{"a": 1}').reasoning.endswith("unknown: { }")
    assert "unknown" not in rate(judge_of(t5)).reasoning


def test_whatever_changes_the_question_misses_the_cache_and_a_repeat_does_not(causal, monkeypatch):
    asked = answering(monkeypatch, dict.fromkeys("12345", 0.2))
    other = METRIC.model_copy(update={"anchors": {1: "Rude."}})
    for _ in range(2):
        for change in ({}, {"text": "Hi."}, {"repeat": 1}, {"agent": "Ana"}, {"metric": other}):
            rate(judge_of(causal), **change)
    assert len(asked) == 4
    assert 'named "Ana"' in asked[2].prompt
    assert "1 = Rude." in asked[3].prompt


def test_a_fresh_request_asks_the_model_again(causal, monkeypatch):
    asked = answering(monkeypatch, dict.fromkeys("12345", 0.2))
    for fresh in (False, True, True, False):
        rate(judge_of(causal), fresh=fresh)
    assert len(asked) == 3


CACHED_RUN = """
import json, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(9))
from tests.llm.local.test_local_judge import judge_of, rate
score = rate(judge_of("town/tiny")).score
print(json.dumps([score, list({"torch", "transformers"} & set(sys.modules))]))
"""


def test_a_cached_run_needs_neither_torch_nor_the_network(causal, hub, pytestconfig):
    hub(causal)
    score = rate(judge_of("town/tiny")).score
    online = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    output = subprocess.check_output(
        [sys.executable, "-c", CACHED_RUN], cwd=pytestconfig.rootpath, env=online
    )
    assert json.loads(output) == [score, []]


def test_the_fingerprint_is_the_same_before_and_after_the_download(causal, hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: hub(causal))
    before = judge_of("town/tiny").fingerprint(METRIC)
    assert before.revision == COMMIT
    assert judge_of("town/tiny").fingerprint(METRIC) == before
    assert judge_of(f"town/tiny@{COMMIT}").fingerprint(METRIC) == before


def test_a_folder_is_known_by_its_content(causal, tmp_path):
    copy = shutil.copytree(causal, tmp_path / "moved")
    (copy / "README.md").write_text("Notes.")
    before, score = judge_of(copy).fingerprint(METRIC), rate(judge_of(copy)).score
    assert before == judge_of(causal).fingerprint(METRIC)
    assert before != judge_of(causal, facts=False).fingerprint(METRIC)
    save_causal(copy, seed=1)
    assert judge_of(copy).fingerprint(METRIC).revision != before.revision
    assert rate(judge_of(copy)).score != score


@pytest.mark.parametrize("name", ["town/tinny", "a/b/c", "", "./no-such-folder"])
@pytest.mark.usefixtures("no_model_is_loaded")
def test_a_mistyped_model_is_one_clear_error(hub, name):
    with pytest.raises(JudgeError, match=r"Check its name|Name a folder") as error:
        judge_of(name).fingerprint(METRIC)
    assert "\n" not in str(error.value)
    assert len(str(error.value)) < 200 + len(name)


def test_a_missing_extra_is_refused_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(JudgeError, match=r"A local judge needs .*torch"):
        judge_of("town/tiny")


def test_a_setting_that_would_do_nothing_is_refused():
    with pytest.raises(JudgeError, match="no use for temperature"):
        judge_of("town/tiny", temperature=0.7)
