"""Reads a whole export up front, so that a bad file stops the run before any training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from judgekit.errors import InputError, listing
from judgekit.files import StrictModel, Versioned, json_lines, parse_json, read_text, validate
from judgekit.labelling.decisions.export import ARMS

Messages = list[dict[str, str]]


class Example(StrictModel):
    prompt: Messages
    completion: Messages


class Pair(StrictModel):
    prompt: Messages
    chosen: Messages
    rejected: Messages


class HeldOut(Versioned):
    prompt: Messages
    candidates: list[str] = Field(min_length=2)
    chosen: int = Field(ge=0)
    module: str
    scenario: str

    @model_validator(mode="after")
    def _chosen_is_a_candidate(self) -> Self:
        if self.chosen >= len(self.candidates):
            raise ValueError("chosen must be an index into candidates, counted from 0.")
        return self


class Manifest(Versioned):
    model: str
    examples: int
    users: list[str]
    left_out: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Arm:
    sft: list[dict]
    dpo: list[dict]


def read_export(folder: Path) -> tuple[dict[str, Arm], list[HeldOut]]:
    arms = {
        name: Arm(
            sft=[row.model_dump() for row in _read(Example, folder / name / "sft.jsonl")],
            dpo=[row.model_dump() for row in _read(Pair, folder / name / "dpo.jsonl")],
        )
        for name in ARMS
    }
    return arms, _read(HeldOut, folder / "held_out.jsonl")


def holds_rationales(folder: Path) -> bool:
    """`fidelity next-action --sft` writes one SFT set, where decisions have one in each arm."""
    return (folder / "sft.jsonl").exists()


def read_rationales(folder: Path, held_out: Path | None) -> dict[str, list[dict]]:
    """The rows of `training`, and of `held out` if there is such an export."""
    folders = {"training": folder} | ({"held out": held_out} if held_out else {})
    fix = "Its manifest.json says why the rationales were left out."
    sets = {
        name: [row.model_dump() for row in _read(Example, own / "sft.jsonl", fix)]
        for name, own in folders.items()
    }
    if held_out and (both := sorted(_users(folder) & _users(held_out))):
        problem = f"training has these users too: {listing(both)}. Hold out other users."
        raise InputError(problem, file=held_out)
    return sets


def _users(folder: Path) -> set[str]:
    path = folder / "manifest.json"
    return set(validate(Manifest, parse_json(read_text(path), file=path), file=path).users)


def _read(
    model: type[StrictModel],
    path: Path,
    fix: str = "Export two or more scenarios, with some held out.",
) -> list:
    lines = json_lines(read_text(path), file=path)
    if rows := [validate(model, data, file=path, line=line) for line, data in lines]:
        return rows
    raise InputError(f"is empty. {fix}", file=path)
