"""The JSON Schema of each kind of file that people write, made from the model that reads it."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from judgekit.calibration.policy import Policy
from judgekit.fidelity.time_use.codebook import Codebook
from judgekit.judges.settings import JudgeSettings, PanelSettings
from judgekit.leaderboard.board import BoardFile
from judgekit.rubric import Rubric
from judgekit.starter.generator import AsRead
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.scenario import Scenario

KINDS: dict[str, Any] = {
    "rubric": Rubric,
    "scenario": Scenario | Annotated[list[Scenario], Field(min_length=1)],
    "judge": JudgeSettings | PanelSettings,
    "board": BoardFile,
    "policy": Policy,
    "codebook": Codebook | Rubric,  # Of activities, or of reasons.
    "trajectory": Trajectory,
}

NOTICE = "Written by judgekit. `judgekit init --schemas-only` replaces this file."
"""Marks a file as one that a refresh may replace, so it must never be reworded."""


def schema_of(kind: str) -> dict[str, Any]:
    """In draft 7, which every editor reads."""
    schema = TypeAdapter(KINDS[kind]).json_schema(
        schema_generator=AsRead, ref_template="#/definitions/{model}"
    )
    definitions = schema.pop("$defs", {})
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "$comment": NOTICE}
    return head | schema | {"title": f"judgekit {kind}", "definitions": definitions}
