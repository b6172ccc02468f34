"""Reads a whole export up front, so that a bad file stops the run before any training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from judgekit import JudgekitError

ARMS = ("rater", "first_choice", "random")

Messages = list[dict[str, str]]


class Example(BaseModel):
    prompt: Messages
    completion: Messages


class Pair(BaseModel):
    prompt: Messages
    chosen: Messages
    rejected: Messages


class HeldOut(BaseModel):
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


class Manifest(BaseModel):
    users: list[str]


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
        problem = f"training has these users too: {', '.join(both[:5])}. Hold out other users."
        raise JudgekitError(f"{held_out}: {problem}")
    return sets


def _users(folder: Path) -> set[str]:
    path = folder / "manifest.json"
    return set(_parsed(Manifest, _content(path), str(path)).users)


def _read(
    model: type[BaseModel],
    path: Path,
    fix: str = "Export two or more scenarios, with some held out.",
) -> list:
    lines = enumerate(_content(path).splitlines(), start=1)
    if rows := [_parsed(model, line, f"{path}, line {n}") for n, line in lines if line.strip()]:
        return rows
    raise JudgekitError(f"{path}: is empty. {fix}")


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise JudgekitError(f"{path}: cannot be read: {error.strerror}.") from None


def _parsed(model: type[BaseModel], text: bytes, place: str) -> BaseModel:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise JudgekitError(": ".join([place, *map(str, first["loc"]), first["msg"]])) from None
