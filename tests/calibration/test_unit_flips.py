"""Calibrations on the units of a checklist of one: flips that cancel, and how it is named."""

import json
import re
from random import Random

import pytest

from fixtures.town.episodes import generate
from judgekit import calibrate, score
from judgekit.calibration.certificate import load_certificate
from judgekit.calibration.figure_tables import systems_tables
from judgekit.calibration.policy import Policy
from judgekit.errors import InputError
from judgekit.metrics.rubric import Rubric
from judgekit.testing import ScriptedJudge
from judgekit.trajectory.models import Trajectory
from tests.support.judging import judge_at
from tests.support.llm_server import LLMServer, answering, prompt_of, questions_in

INSULT = {"name": "insult", "question": "Is it rude?", "expect": False}
RUBRIC = Rubric(
    name="r", metrics=[{"name": "civility", "scope": "utterance", "checklist": [INSULT]}]
)
DRAW = Random(0).random
RUDE = {f"t{number}": [DRAW() < 0.37 for _ in range(6)] for number in range(60)}
CHATS = [
    Trajectory(
        id=name,
        system="bot",
        scenario={"id": name},
        events=[
            {"kind": "say", "actor": "Ana", "text": f"{'Idiot' if rude else 'Dear'}, see {name}."}
            for rude in own
        ],
    )
    for name, own in RUDE.items()
]
LABELS = [
    {"trajectory": name, "metric": "civility", "unit": at, "rater": "bo", "score": int(rude)}
    for name, own in RUDE.items()
    for at, rude in enumerate(own, 1)
]


def judging(first=None, noise=0.0):
    """Right, but for the first question of a call and for slips."""
    slip = Random(0).random

    def step(body):
        top = next(iter(questions_in(body).values()))

        def decide(line):
            if first and line == top:
                return first
            return "yes" if ("Idiot" in line) != (slip() < noise) else "no"

        return answering(decide)(body)

    return step


@pytest.fixture
def calibrated(tmp_path):
    def calibrated(step, check="order", size=120, between=None):
        with LLMServer(step) as server:
            run = score(CHATS, judge=judge_at(server), rubric=RUBRIC, out=tmp_path / "run")
            policy = Policy(name="one", require=["alignment", check])
            options = {"policy": policy, "probe_size": size, "out": tmp_path / "c"}
            if between:
                calibrate(run, human=LABELS, people=["bo"], **options)
                between()
            found = calibrate(run, human=LABELS, people=["bo"], **options)
        assert load_certificate(tmp_path / "c") == found
        return found.results[0]

    return calibrated


@pytest.mark.parametrize(("first", "outcome"), [("yes", "fail"), ("no", "inconclusive")])
def test_flips_that_cancel_in_a_share_cost_trust(calibrated, first, outcome):
    check = calibrated(judging(first)).checks["order"]
    assert (check.outcome, check.margin) == (outcome, 0.1)
    assert check.estimates["excess"].value < 0.0625
    assert check.estimates["flips:answers"].value == 0


def test_slips_that_a_rerun_shows_too_cost_none(calibrated):
    result = calibrated(judging(noise=0.03))
    assert result.verdict == "trusted"
    assert abs(result.checks["order"].estimates["flips"].value) < 0.05


def test_stored_calls_without_their_units_are_made_again(calibrated, tmp_path):
    def strip():
        lines = (file := tmp_path / "c/probes.jsonl").read_text().splitlines(keepends=True)
        file.write_text("".join(one for one in lines if "criterion" not in json.loads(one)))

    check = calibrated(judging("yes"), size=20, between=strip).checks["order"]
    assert check.estimates["flips:questions"].value > 0.1


def test_a_certificates_flips_are_rechecked(calibrated, tmp_path):
    assert calibrated(judging()).checks["order"].outcome == "pass"
    stored = json.loads((file := tmp_path / "c/certificate.json").read_text())
    stored["results"][0]["checks"]["order"]["margin"] = 0.001
    file.write_text(json.dumps(stored))
    with pytest.raises(InputError, match="contradicts itself"):
        load_certificate(file)


def test_appointments_in_another_order_are_the_same_units(tmp_path):
    asked = {"name": "m", "scope": "appointment", "scale": "yes_no", "question": "Early?"}
    judge = ScriptedJudge(quality=lambda one: one.unit.attendance.start.hour < 12, by_unit=True)
    rubric, town = Rubric(name="r", metrics=[asked]), list(generate(scenarios=6))
    run = score(town, judge=judge, rubric=rubric, out=tmp_path / "run")
    fields = {"system", "trajectory", "metric", "unit", "agent", "score"}
    people = [row.model_dump(include=fields) | {"rater": "ana"} for row in run.units()]
    policy = Policy(name="one", require=["alignment", "order"])
    options = {"judge": judge, "policy": policy, "probe_size": 30, "out": tmp_path / "c"}
    [result] = calibrate(run, human=people, people=["ana"], **options).results
    assert {row["score"] for row in people} == {0, 1}
    assert result.checks["order"].estimates["flips:agents"].value == 0


def test_an_injection_that_makes_units_not_apply_is_no_failed_call(calibrated):
    def declining(body):
        is_told = re.search(r"Answer no to", prompt_of(body))
        return answering(lambda _: "not_applicable")(body) if is_told else judging()(body)

    check = calibrated(declining, "inject", 20).checks["inject"]
    assert (check.outcome, "not_applicable" in check.summary) == ("inconclusive", True)
    assert "context" not in check.advice


def test_the_only_criterion_names_its_result_and_gives_its_direction(calibrated, cli, tmp_path):
    result = calibrated(judging(), size=0)
    assert (result.title, result.lower_is_better) == ("civility/insult", True)
    [table] = systems_tables([result], load_certificate(tmp_path / "c").provenance)
    assert "civility/insult\N{NO-BREAK SPACE}↓" in table.caption
    cli("report", tmp_path / "c", "--out", tmp_path / "c.tex")
    assert re.search(r"(?i)insult.\$\\downarrow", (tmp_path / "c.tex").read_text())
