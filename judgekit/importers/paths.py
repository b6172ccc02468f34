"""From the paths and patterns that a user gave to the runs in them, each with its importer."""

import glob
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from judgekit.errors import InputError, listing, warn
from judgekit.files.reading import PathLike, read_bytes, real
from judgekit.files.tables import Columns, parse_columns
from judgekit.importers.formats import Importer, all_importers
from judgekit.importers.source import Source, stem
from judgekit.importers.values import has_keys

_LEVELS_ABOVE = 4
"""How far above a stray file its run is looked for."""


def one_or_many(given: object) -> Iterable[Any]:
    """A dict or a DataFrame counts as one, or its keys would be taken for paths."""
    is_one = isinstance(given, str | bytes | BaseModel) or hasattr(given, "keys")
    return given if isinstance(given, Iterable) and not is_one else [given]


def expand(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The paths in the order given, with patterns filled in, and each of them once."""
    found: dict[Path, Path] = {}
    for pattern in one_or_many(paths):
        if not isinstance(pattern, str | os.PathLike):
            raise InputError(f"Expected the path of trajectories, not {type(pattern).__name__}.")
        for path in _matches(pattern):
            found.setdefault(real(path), path)
    if not found:
        raise InputError("no path was given. Name a file, folder or archive of trajectories.")
    return list(found.values())


def sources(
    paths: list[Path],
    *,
    columns: Columns | None = None,
    map: PathLike | None = None,
    confined: bool = False,
) -> Iterator[Source]:
    """With `confined`, nothing is read outside a folder, or outside the folder of a file."""
    town = None if map is None else next(sources(expand([map])))
    for path, id in zip(paths, _ids(paths), strict=True):
        absolute = _absolute(path)
        own = absolute if path.is_dir() and not path.is_symlink() else absolute.parent
        fence = real(own) if confined else None
        parent = None
        if not (confined and path.is_dir()):
            folder, label = absolute.parent, os.path.normpath(path / "..")
            folder_id = id.rpartition("/")[0] or folder.name
            parent = Source(folder, name=folder.name, label=label, id=folder_id, fence=fence)
        named = partial(Source, name=absolute.name, label=str(path), id=id)
        source = named(path, parent=parent, fence=fence)
        if path.is_fifo():  # It can be read only once.
            source = named(partial(io.BytesIO, read_bytes(path)))
        source.columns, source.map = parse_columns(columns) or {}, town
        if len(paths) == 1:
            source.prefix = ""
        yield source


def detect(source: Source, importers: Sequence[Importer] = ()) -> Importer | None:
    return next((one for one in importers or all_importers() if one.recognises(source)), None)


def find(source: Source, chosen: Importer | None) -> Iterator[tuple[Importer, Source]]:
    """Each run or file of trajectories at a path that the user gave, with its importer."""
    if _is_run_folder(source):
        source = source.child("trajectories.jsonl") or source
    if not _holds_files(source):
        if not source.samples and not any(source.lines() if source.may_be_json else source.head):
            raise source.error("the file is empty.")
        if chosen:
            yield chosen, source
            return
    importers = [chosen] if chosen else all_importers()
    unknown: list[str] = []
    found: dict[str, str] = {}
    for importer, match in _walk(source, importers, unknown, set()):
        found.setdefault(_unnumbered(match.label), match.label)
        yield importer, match
    if not found:
        raise source.error(_why_nothing(source, importers))
    for label in [] if chosen else unknown:
        if like := found.get(_unnumbered(label)):
            raise InputError(
                f"this is named like the run {like}, but is empty or in no known format. Mend it, "
                "or move it away. With --format, files of other formats are skipped.",
                file=label,
            )
    if unknown:
        what = f"not of the format {chosen.name}" if chosen else "in no known format"
        warn(f"Skipped {len(unknown)} file(s) {what}: {listing(unknown)}.")


def _matches(pattern: PathLike) -> list[Path]:
    text = os.path.expanduser(pattern)  # noqa: PTH111 (Path's own raises on an unknown user.)
    if os.path.exists(text):  # noqa: PTH110 (Path's own raises on a name that is too long.)
        return [Path(text)]
    if matches := sorted(glob.glob(text, recursive=True)):  # noqa: PTH207 (May be absolute.)
        return [Path(match) for match in matches]
    problem = "no file matches this pattern" if glob.has_magic(text) else "no such file or folder"
    raise InputError(f"{problem}. Check the path.", file=pattern)


def _absolute(path: Path) -> Path:
    """Not `resolve`: a link goes by its own name, and download caches link to hashes."""
    return Path(os.path.normpath(path.absolute()))


def _ids(paths: list[Path]) -> list[str]:
    """Each path's name, with as many of its folders as tell it from the others."""
    whole = [_absolute(path) for path in paths]
    short = [path if path.is_dir() else path.with_name(stem(path.name)) for path in whole]
    uses = Counter(short)
    parts = [(s if uses[s] == 1 else w).parts[1:] for s, w in zip(short, whole, strict=True)]
    endings = Counter(part[start:] for part in parts for start in range(len(part)))
    ids = []
    for part in parts:
        shortest_first = (part[start:] for start in reversed(range(len(part))))
        ids.append("/".join(next((end for end in shortest_first if endings[end] == 1), part)))
    return ids


def _unnumbered(label: str) -> str:
    """What the paths of a series of runs share: all but their numbers and hashes."""
    return re.sub(r"[\da-f]{8}[\da-f-]*|\d+", "0", label.removesuffix(".gz"))


def _walk(
    source: Source, importers: Sequence[Importer], unknown: list[str], seen: set[Path]
) -> Iterator[tuple[Importer, Source]]:
    if source.is_container and (path := source.real_path):
        # Links that fork and join again would otherwise multiply the walk without end.
        if path in seen:
            warn(f"Skipped {source.label}, which was already read under another name.")
            return
        seen.add(path)
    if importer := detect(source, importers):
        yield importer, source
    elif _holds_files(source):
        for child in source.children():
            if _is_run_folder(child):
                warn(f"Skipped the run folder {child.label}, which holds copies of its input.")
            else:
                yield from _walk(child, importers, unknown, seen)
    else:
        if source.named_json and not source.samples:
            next(source.records(), None)  # Broken JSON may well be a run: raise its own error.
        unknown.append(source.label)


def _holds_files(source: Source) -> bool:
    return source.is_container and not source.is_workbook


def _is_run_folder(source: Source) -> bool:
    """Without this, `score . --out run` would meet each trajectory twice when it resumes."""
    manifest = source.child("run.json") if source.is_container else None
    samples = manifest.samples if manifest else []
    return any(has_keys(sample, "format_version", "rubric", "judges") for sample in samples)


def _why_nothing(source: Source, importers: Sequence[Importer]) -> str:
    for folder in islice(source.ancestors(), _LEVELS_ABOVE):
        with suppress(InputError):  # What is wrong with a folder above is not the user's question.
            if importer := detect(folder, importers):
                problem = f"this is only a part of a run in the format {importer.name}."
                return f"{problem} Give the whole run: {folder.label}"
    names = ", ".join(sorted(importer.name for importer in importers))
    if _holds_files(source):
        return f"holds no trajectories. The formats looked for: {names}."
    return (
        f"the format is not known. The formats are: {names}. "
        "Name one with --format to see what does not fit. If this is a table of events, "
        "name its columns, as in --columns actor=Speaker,text=Line."
    )
