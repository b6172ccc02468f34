"""The samples that releases wrote, and what reads or replaces each of them."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from fixtures.stored import commands as c
from fixtures.stored import world
from tests.support.llm_server import LLMServer

ROOT = Path(__file__).parents[2]
VERSIONS = sorted((ROOT / "fixtures/stored").glob("v[0-9]*"))

GATE = "gate cedar.jsonl --board board.yaml"
AGREEMENT = c.PRINTED["agreement"]
TABLE = "calibrate recalibrated.jsonl --human labels.csv --scale 1:5 --policy recorded --out new"
PAIR_TABLE = "calibrate pairs/preferences.jsonl --human pairs/labels --policy recorded --out new"
CONVERT = "convert alder.jsonl --out trajectories.jsonl"

# By model, a pattern for its samples and the commands that must refuse a newer one.
FORMATS = {
    "Trajectory": {
        "trajectories.jsonl": [c.SCORE, "show trajectories.jsonl", CONVERT],
        "run/trajectories.jsonl": [c.SCORE, "report run", c.CALIBRATE, GATE],
        "mixed-run/trajectories.jsonl": [c.SCORE_MIXED],
        "pairs/trajectories.jsonl": [c.COMPARE],
    },
    "Manifest": {
        "run/run.json": [c.SCORE, "report run", c.CALIBRATE, c.RANK],
        "mixed-run/run.json": [c.SCORE_MIXED],
        "unit-run/run.json": [c.SCORE_UNITS],
        "batch-run/run.json": [c.SCORE_BATCH],
        "pairs/run.json": [c.COMPARE, "leaderboard pairs"],
        "board.record/runs/*/run.json": [c.RANK],
    },
    "Rating": {
        "run/ratings.jsonl": [c.SCORE, "report run", c.CALIBRATE, c.APPLY],
        "mixed-run/ratings.jsonl": [c.SCORE_MIXED],
        "unit-run/ratings.jsonl": [c.SCORE_UNITS],
        "unit-run/units.jsonl": [c.SCORE_UNITS],
        "run/labels/*.jsonl": [c.CALIBRATE, c.FIT],
        "run/labels/queue/*.jsonl": [c.ESCALATE],
        "calibration/joined/*.jsonl": ["report calibration", c.CALIBRATE],
        "calibration/probes.jsonl": [c.CALIBRATE],
        "recalibrated.jsonl": [TABLE, c.APPLY],
        "escalation/ratings.jsonl": [c.ESCALATE],
        "board.record/runs/*/ratings.jsonl": [c.RANK],
    },
    "Preference": {
        "pairs/preferences.jsonl": [c.COMPARE, "report pairs", PAIR_TABLE],
        "pairs/labels/*.jsonl": [c.CALIBRATE_PAIRS],
    },
    "LabelSample": {"run/labels/sample.json": ["label run --rater new --export new.csv"]},
    "_SheetKey": {
        "run/labels/sheets/*.json": [c.CALIBRATE],
        "pairs/labels/sheets/*.json": [c.CALIBRATE_PAIRS],
    },
    "Certificate": {
        "calibration/certificate.json": [
            *(c.PRINTED["summary"], "report calibration", c.CALIBRATE, GATE, c.RANK)
        ],
        "pair-calibration/certificate.json": [c.CALIBRATE_PAIRS],
    },
    "_Entry": {"calibration/.judgekit-attempts": [c.CALIBRATE], "tuned/.judgekit-attempts": []},
    "_Calibrated": {"run/given-labels.json": ["report run"]},
    "_RunPaths": {"calibration/joined/runs.json": ["report calibration", c.CALIBRATE]},
    "Recalibration": {"recalibration.json": [c.APPLY, c.FIT], "combined.json": [c.FIT_COMBINED]},
    "Sidecar": {"recalibrated.jsonl.fit.json": [TABLE, c.APPLY]},
    "Range": {"recalibrated*ranges*": [c.APPLY]},
    "StoredThresholds": {
        "escalation/thresholds.json": [
            *(c.ESCALATE, "escalate run --thresholds escalation/thresholds.json --out new")
        ]
    },
    "Queued": {"escalation/queue.jsonl": [c.ESCALATE]},
    "Attempt": {"board.record/attempts.jsonl": [GATE, c.RANK, "report board.yaml"]},
    "Audit": {"audit/audit.json": ["report audit", c.AUDIT]},
    "Decision": {"decisions.jsonl": [c.ANSWER, c.EXPORT, AGREEMENT]},
    "DecisionAnswer": {"decisions.answers/*.jsonl": [c.ANSWER, c.EXPORT, AGREEMENT]},
    "Rubric": {
        "rubric.yaml": [c.SCORE],
        "mixed-rubric.yaml": [c.SCORE_MIXED],
        "checklist.yaml": [c.SCORE_UNITS],
    },
    "Scenario": {"scenario.yaml": [c.SCORE_MIXED], "scenarios.json": [c.RANK]},
    "JudgeSettings": {
        "judge.yaml": [c.SCORE],
        "tuned/judge.yaml": [c.SCORE_TUNED],
        "tuned/cascade.yaml": [],
    },
    "About": {"tuned/model.safetensors": []},
    "Tuning": {"tuned/tuning.json": []},
    "PanelSettings": {"panel.yaml": [c.SCORE_MIXED]},
    "Policy": {"policy.yaml": [c.CALIBRATE, c.RANK]},
    "BoardFile": {"board.yaml": [GATE, c.RANK]},
    "Codebook": {"codebook.yaml": [c.AUDIT]},
}
WITHOUT_MODEL = {
    "training/manifest.json": [c.EXPORT],
    "training/held_out.jsonl": [c.EXPORT],
    "rationales/manifest.json": [c.RATIONALES],
}
PRINTED_MODELS = {
    "Summary": "summary",
    "PairSummary": "pair-summary",
    "Leaderboard": "leaderboard",
    "Plan": "plan",
}


@contextmanager
def moved(version, tmp_path, monkeypatch):
    """Work in a copy with its own cache. Gives the provider, which records any request."""
    copy = shutil.copytree(version, tmp_path / "moved here")
    monkeypatch.chdir(copy)
    monkeypatch.setenv("JUDGEKIT_CACHE", str(copy / "cache"))
    if version != VERSIONS[0]:  # The first release's judge must be named anew, which approves it.
        monkeypatch.setenv("JUDGEKIT_APPROVE", "OPENAI_API_KEY@http://judge.invalid/v1")
    with world.serving(LLMServer(world.answer)) as server:
        yield server


def as_the_page_wrote_them():
    """The page lets nobody go on with answers that are marked as a script's."""
    for file in Path("decisions.answers").glob("script*"):
        file.write_bytes(file.read_bytes().replace(b'"constructed"', b'"human"'))


def records(path):
    if Path(path).suffix == ".safetensors":
        from safetensors.numpy import load_file

        return [json.loads(load_file(path)["about"].tobytes())]
    text = Path(path).read_text(encoding="utf-8")
    data = list(map(json.loads, text.splitlines())) if is_lines(path) else json.loads(text)
    return data if isinstance(data, list) else [data]


def is_lines(path):
    return Path(path).suffix == ".jsonl" or Path(path).name == ".judgekit-attempts"


def assert_holds(now, then, *, prose=True, place=""):
    """All that was there still is. A release may add fields, and without `prose` reword."""
    if isinstance(then, dict):
        for key in then.keys() - {"format_version"}:
            assert key in now, f"{place}.{key} is gone"
            if prose or key not in ("notes", "terms"):
                assert_holds(now[key], then[key], prose=prose, place=f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, prose=prose, place=f"{place}[{index}]")
    elif isinstance(then, float):
        assert now == pytest.approx(then, abs=1e-6), place
    elif prose or not (isinstance(then, str) and " " in then):
        assert now == then, place
