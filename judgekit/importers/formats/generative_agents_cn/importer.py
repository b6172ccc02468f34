"""Finds the runs in a replay, a folder of checkpoints, or the whole `results` folder."""

from collections.abc import Iterator
from fnmatch import fnmatch
from typing import Any

from judgekit.errors import listing, warn
from judgekit.importers.formats.generative_agents_cn.run import Run, checkpoint_files
from judgekit.importers.protocol import Imported
from judgekit.importers.source import Source, stem

_OWN_FILES = (
    "movement.json*",
    "conversation.json*",
    "simulate-*",
    "simulation.md",
    "storage",
    "checkpoints*",
    "compressed",
    "*.log",
)


class GenerativeAgentsCN:
    name = "generative_agents_cn"

    def recognises(self, source: Source) -> bool:
        if source.is_container:
            return _is_run(source) or any(_result_runs(source))
        return any(_is_replay(value) or _is_checkpoint(value) for value in source.samples)

    def read(self, source: Source) -> Iterator[Imported]:
        for run in _runs(source):
            yield Imported.of(run.fields(), place=run.place.label)


def _runs(source: Source) -> Iterator[Run]:
    if source.is_container:
        _warn_of_strangers(source)
        if _is_run(source):
            replay = source.child("movement.json")
            yield Run(place=source, id=source.id, replay=replay, folder=source)
        yield from _result_runs(source)
    elif any(map(_is_checkpoint, source.samples)):
        raise source.error("a checkpoint is one step of a run. Give the folder that holds them.")
    else:
        folder = source.parent if stem(source.name) == "movement" else None
        yield Run(place=source, id=(folder or source).id, replay=source, folder=folder)


def _result_runs(results: Source) -> Iterator[Run]:
    """A run lies in both `checkpoints/<name>` and `compressed/<name>`, and must count once."""
    saved, compressed = results.child("checkpoints"), results.child("compressed")
    if saved and compressed:
        runs = {
            run.name: run
            for half in (compressed, saved)
            for run in half.children()
            if run.is_container and _is_run(run)
        }
        for name, run in sorted(runs.items()):
            replay = compressed.child(name, "movement.json")
            yield Run(place=run, id=results.prefix + name, replay=replay, folder=run)


def _is_run(folder: Source) -> bool:
    if (replay := folder.child("movement.json")) and any(map(_is_replay, replay.samples)):
        return True
    first = next(checkpoint_files(folder), None)
    return first is not None and any(map(_is_checkpoint, first.samples))


def _is_replay(value: Any) -> bool:
    return isinstance(value, dict) and {"all_movement", "stride"} <= value.keys()


def _is_checkpoint(value: Any) -> bool:
    return isinstance(value, dict) and {"agent_base", "agents", "stride"} <= value.keys()


def _warn_of_strangers(folder: Source) -> None:
    names = (child.name for child in folder.children())
    if others := [name for name in names if not any(fnmatch(name, own) for own in _OWN_FILES)]:
        warn(f"{folder.label} is read as GenerativeAgentsCN's, without: {listing(others)}.")


IMPORTER = GenerativeAgentsCN()
