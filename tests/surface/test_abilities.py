"""What the commands do, from Python."""

import asyncio
import gc
import json
from pathlib import Path

import httpx
import pytest

import judgekit
from judgekit import JudgekitError, Trajectory
from judgekit.errors import BudgetError
from judgekit.testing import ScriptedJudge
from tests.support.llm_server import LLMServer

FIXTURES = Path(__file__).parents[2] / "fixtures"
RUBRIC = {"metrics": "interaction_quality"}


def talks(count=4, text="Hello."):
    events = [{"kind": "say", "actor": name, "text": text} for name in ("Ana", "Bo")]
    return [Trajectory(id=f"talk-{n}", events=events) for n in range(count)]


@pytest.fixture
def run(tmp_path):
    return judgekit.score(talks(), judge=ScriptedJudge(quality=4), out=tmp_path / "run", **RUBRIC)


def test_a_scenario_and_a_system_apply_to_paths_and_to_objects(tmp_path):
    (tmp_path / "party.yaml").write_text("id: party")
    (tmp_path / "log.csv").write_text("Who,What\nAna,Hello.\nBo,Hi.\n")
    run = judgekit.score(
        [*talks(1), tmp_path / "log.csv"],
        judge=ScriptedJudge(quality=4),
        out=tmp_path / "run",
        format="event_table",
        columns={"actor": "Who", "text": "What"},
        scenario=tmp_path / "party.yaml",
        system="ours",
        **RUBRIC,
    )
    assert [(one.system, one.scenario_id) for one in run.trajectories()] == [("ours", "party")] * 2


def test_a_summary_prints_its_table_and_gives_flat_rows(run, capsys):
    summary = judgekit.summarize(run)
    (row,) = summary.rows()
    assert (row["metric"], row["judge_score"]) == ("interaction_quality", 4)
    assert row["judge_score_low"] < 4 < row["judge_score_high"]
    assert str(summary.scores[0].judge_score) in str(summary)
    assert capsys.readouterr().out == ""


def test_summarize_takes_a_pairwise_run(tmp_path):
    judge = ScriptedJudge(quality=lambda request: 5 if "Hello" in request.view.timeline else 1)
    run = judgekit.compare(
        talks(), talks(text="No."), judge=judge, out=tmp_path, system=("new", "old"), **RUBRIC
    )
    (row,) = judgekit.summarize(run).rows()
    assert (row["system_a"], row["system_b"], row["wins_a"]) == ("new", "old", 4)
    assert str(judgekit.summarize(run)).startswith("A: new\nB: old")
    (first, second) = judgekit.rank(run).rows()
    assert (first["system"], second["system"]) == ("new", "old")


def test_a_certificate_prints_what_its_command_prints(run, tmp_path, cli):
    lines = [f"talk-{n},interaction_quality,{who},{n + 1}" for n in range(4) for who in "xy"]
    labels = tmp_path / "labels.csv"
    labels.write_text("\n".join(["trajectory,metric,rater,score", *lines]))
    printed = cli("calibrate", run.path, "--human", labels, "--out", tmp_path, "--probe-size", 0)
    certificate = judgekit.load_certificate(tmp_path)
    assert " ".join(str(certificate).split()) in " ".join(printed.out.split())
    (row,) = certificate.rows()
    assert (row["verdict"], row["items"], row["human_alpha"]) == (certificate.verdict, 4, 1)
    assert row["check_alignment"] == certificate.results[0].checks["alignment"].outcome


def test_an_audit_gives_a_row_for_each_figure_and_keeps_to_a_budget(tmp_path):
    folder = FIXTURES / "fidelity" / "reasons"
    tables = {"simulated": folder / "simulated.csv", "reference": folder / "people.csv"}
    audit = judgekit.fidelity.audit_reasons(**tables)
    figures = [figure for section in audit.sections for figure in section.figures]
    assert [row["estimate"] for row in audit.rows()] == [one.estimate.value for one in figures]
    assert str(audit).endswith(audit.finding.split()[-1])
    posts = Trajectory(id="posts", events=[{"kind": "say", "actor": "bot", "text": "Tea!"}])
    with LLMServer("{}") as server:
        judge = tmp_path / "judge.json"
        price = {"input": 1, "output": 1}
        judge.write_text(json.dumps({"model": "openai/x", "api_base": server.url, "price": price}))
        with pytest.raises(BudgetError):
            judgekit.fidelity.audit_influence(posts, pro="Tea.", con="No.", judge=judge, budget=0)
        decisions = tmp_path / "decisions.jsonl"
        judgekit.labelling.extract_decisions(posts, out=decisions, agents="bot")
        with pytest.raises(BudgetError):
            judgekit.labelling.propose_candidates(decisions, judge=judge, budget=0)
        assert not server.requests


def test_label_serves_beside_a_running_loop_and_lets_go_when_stopped(run):
    async def notebook():
        return judgekit.label(run, raters="kim", port=0)

    with asyncio.run(notebook()) as page, httpx.Client(trust_env=False) as client:
        gc.collect()
        assert client.get(page.links["kim"]).status_code == 200
        assert page.progress == {"kim": (0, 4)}
        assert page.links["kim"] in str(page)
        with pytest.raises(JudgekitError, match="is serving kim"):
            judgekit.label(run, raters="kim", port=0)
    judgekit.label(run, raters="kim", port=httpx.URL(page.links["kim"]).port).stop()


@pytest.mark.parametrize("bad", [{"raters": []}, {"size": 0}, {"port": 70_000}])
def test_label_refuses_what_its_command_would(run, bad):
    with pytest.raises(JudgekitError, match=r"at least|--port"):
        judgekit.label(run, **{"raters": "kim"} | bad)
