"""What a report calls verdicts, outcomes and questions."""

import pytest

from judgekit import calibrate, score, summarize, write_report
from judgekit.metrics.checklist import Criterion
from judgekit.metrics.rubric import Rubric
from judgekit.report.paper import limits
from judgekit.summary.common import trust
from tests.support.browser import browser, page  # noqa: F401
from tests.support.scripted import FunctionJudge, rubric, said, trajectory

SCORES = [1, 2, 3, 4, 5] * 12


def calibrated(folder, people):
    given = [trajectory(f"t{n}", str(own), scenario=f"s{n}") for n, own in enumerate(SCORES)]
    run = score(given, judge=FunctionJudge(said), rubric=rubric(), out=folder / "run")
    labels = [
        {"trajectory": f"t{n}", "metric": "quality", "rater": "ana", "score": own}
        for n, own in enumerate(people)
    ]
    return run, calibrate(run, human=labels, out=folder / "calibration", probe_size=0)


@pytest.mark.parametrize(
    ("people", "verdict"), [(SCORES[::-1], "rejected"), (SCORES[:5], "insufficient evidence")]
)
def test_a_caption_names_the_verdict(tmp_path, people, verdict):
    run, certificate = calibrated(tmp_path, people)
    paper = write_report(run, certificate=certificate, out=tmp_path / "t.tex").read_text("utf-8")
    assert verdict in next(line for line in paper.splitlines() if "caption" in line)
    assert trust(summarize(run, certificate=certificate).scores[0]) == verdict


def test_where_outcomes_differ_the_methods_name_what_did_not_pass(tmp_path):
    [bad] = calibrated(tmp_path, SCORES[::-1])[1].results
    passed = bad.checks | {
        "alignment": bad.checks["alignment"].model_copy(update={"outcome": "pass"})
    }
    good = bad.model_copy(update={"metric": "tact", "checks": passed})
    [told] = (text for text in limits([good, bad]) if "agreement" in text)
    assert ("quality" in told, "tact" in told, "failed" in told) == (True, False, True)


def test_a_placeholder_after_a_colon_is_shown_as_a_gap():
    asked = {"requirement": "Was this met: {requirement}", "agent": "Is {agent} kind?"}
    shown = [Criterion(name="c", scope=s, question=text).wording for s, text in asked.items()]
    assert shown == ["Was this met: …", "Is the agent kind?"]


def test_long_ids_wrap_so_that_every_column_is_in_sight(tmp_path, page):  # noqa: F811
    name = "July1_the_ville_isabella_maria_klaus_step_3_20"
    metrics = [rubric().metrics[0].model_copy(update={"name": f"consistency{n}"}) for n in range(5)]
    given = [trajectory(name, "3", system="generative_agents", scenario=name)]
    many = Rubric(name="r", metrics=metrics)
    run = score(given, judge=FunctionJudge(said), rubric=many, out=tmp_path / "run")
    page.set_viewport_size({"width": 1200, "height": 900})
    page.goto(write_report(run).as_uri())
    table = page.locator("#explorer table").first
    assert table.evaluate("table => table.offsetWidth - table.parentElement.clientWidth") <= 0
