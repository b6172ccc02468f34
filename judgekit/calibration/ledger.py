"""The judges that were tried on a set of labels. The best of many passes too easily by luck.

So each new one is tested at a stricter level, and the levels of all attempts sum to under 5%.
"""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from operator import not_
from pathlib import Path
from stat import S_IWUSR

from pydantic import Field

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.result import Result, title_of
from judgekit.errors import InputError
from judgekit.files.models import Versioned, digest, validate
from judgekit.files.reading import PathLike, bundled
from judgekit.files.writing import json_line, refusing_unwritable
from judgekit.ratings.calls import Item, grouped
from judgekit.runs.executor import is_dry_run
from judgekit.runs.folder import is_run
from judgekit.runs.labels import LABELS
from judgekit.stats.estimate import CONFIDENCE_LEVEL

LEDGER = ".judgekit-attempts"

_LEAST_SHARED, _MOST_CHANGED, _MOST_OF_CHANCE = 0.1, 0.2, 0.7
_MOST_CHANGED_IF_RENAMED = 0.05
"""People may answer two questions much alike, so under another name it takes more."""
_ALIKE = 0.02


@dataclass(frozen=True)
class Turn:
    """Where a judge stands among those tried on the same labels."""

    earlier: int = 0
    together: int = 1
    """The new judges of its calibration, itself included."""
    count: int = 1
    """All that were tried by now."""

    @property
    def level(self) -> float:
        """The chance of a lucky pass that it may spend."""
        return (1 - CONFIDENCE_LEVEL) / ((self.earlier + 1) * (self.earlier + self.together + 1))


FIRST = Turn()


class _Entry(Versioned):
    """A line of the ledger: the judges that one calibration was the first to try."""

    metric: str
    criterion: str | None
    earlier: int
    judges: dict[str, str]
    """Each one's name, by a hash of its scores."""
    labels: dict[str, tuple[float, ...]]
    """By a hash of the item."""
    answers: dict[str, tuple[float, ...]] = Field(default_factory=dict, exclude_if=not_)
    """From `tune`: those of its judge, likewise."""
    learned: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """Hashes of the trajectories that this judge learned from."""

    def is_answered_alike(self, comparison: Comparison) -> bool:
        """A model's last digits depend on what shares its batch, and a table may round them."""
        if not self.answers:
            return False
        theirs = _by_item(comparison.judge.scores.items())
        if any(len(theirs.get(item, ())) != len(own) for item, own in self.answers.items()):
            return False
        pairs = [x for at, own in self.answers.items() for x in zip(own, theirs[at], strict=True)]
        spread = max(pairs)[0] - min(pairs)[0]
        if not spread:  # One answer to everything is no mark of a judge.
            return self.title == comparison.title and all(own == other for own, other in pairs)
        return all(abs(own - other) <= _ALIKE * spread for own, other in pairs)

    @property
    def title(self) -> str:
        return title_of(self.metric, self.criterion)

    def shares_labels(self, other: "_Entry") -> bool:
        """By content, so that they stay the same when copied, renamed, grown, cut or mended."""
        shared = sorted(self.labels.keys() & other.labels.keys())
        # Another file may reuse the ids, and where one answer is rare most labels agree by chance.
        changed, by_chance = (
            sum(
                not _is_kept(self.labels[a], other.labels[b])
                for a, b in zip(shared, items, strict=True)
            )
            for items in (shared, shared[1:] + shared[:1])
        )
        smaller = min(len(self.labels), len(other.labels))
        share = _MOST_CHANGED if self.title == other.title else _MOST_CHANGED_IF_RENAMED
        most = min(share * len(shared), _MOST_OF_CHANCE * by_chance)
        return len(shared) > _LEAST_SHARED * smaller and changed <= most


def enter_attempts(
    comparisons: Sequence[Comparison],
    labelled: Iterable[PathLike],
    out: Path,
    learned: Mapping[str, Collection[str]] | None = None,
) -> list[Turn]:
    """Each comparison's turn. `labelled` are the files and runs that the labels came from.

    The ledgers beside them and in `out` are read as one, and each is brought up to date.
    `tune` gives, by a comparison's title, the ids of the trajectories that were `learned`.
    """
    ledgers = _ledgers(labelled, out)
    known = {line: entry for ledger in ledgers.values() for line, entry in ledger.items()}
    turns: dict[int, Turn] = {}
    lines: list[str] = []
    by_title = grouped(comparisons, lambda one: one.title)
    for title, judges in by_title.items():
        # Another metric of this very calibration is not this one under a new name.
        tried = (one for one in known.values() if one.title == title or one.title not in by_title)
        entries, own = _enter(judges, tried, (learned or {}).get(title))
        turns |= zip(map(id, judges), own, strict=True)
        lines += map(_line, entries)
    if not is_dry_run():
        for file, ledger in ledgers.items():
            if file.parent == out.resolve() or not _is_read_only(file.parent):
                _append(file, [line for line in lines if line not in ledger])
    return [turns[id(one)] for one in comparisons]


def learned_by(
    comparisons: Sequence[Comparison], labelled: Iterable[PathLike], out: Path
) -> set[tuple[str, str]]:
    """The name of each judge that answers as one from `tune` did, with each trajectory it learned.

    This knows a tuned judge again in a table that has lost its `tuned_on` column.
    """
    unknown = [one for one in comparisons if not (one.scored and one.scored.settings)]
    entries = (entry for own in _ledgers(labelled, out).values() for entry in own.values())
    found = set()
    for entry, one in product((entry for entry in entries if entry.learned), unknown):
        if entry.is_answered_alike(one):
            marks, ids = set(entry.learned), {item[1] for item in one.clusters}
            found |= {(one.judge.name, id) for id in ids if _short(id) in marks}
    return found


def ledger_notes(labelled: Iterable[PathLike]) -> list[str]:
    """For a certificate, where its attempts could not be kept beside the labels."""
    note = (
        "The labels' folder is read-only, so attempts on them are counted under --out alone. "
        "Give the same one for every judge that you try."
    )
    return [note] * any(map(_is_read_only, _homes(labelled)))


def is_kept_beside(labelled: Iterable[PathLike]) -> bool:
    """Whether any later calibration on these labels will find their ledger."""
    return not all(map(_is_read_only, _homes(labelled)))


def attempts_notes(result: Result) -> Iterator[str]:
    """What the attempts so far have cost, and what the next one would."""
    proven = result.checks["alignment"].estimates.get("proven_ceiling_margin")
    if proven and proven.low is None:
        return  # Without an interval, nothing was tested at any level.
    level = 1 - proven.confidence_level if proven else FIRST.level
    yield (
        f"{result.attempts} attempts were made on these labels. The best of several passes too "
        f"easily, so this one had to prove its agreement at the {100 * level:.2g}% level, where "
        f"a lone first one has {FIRST.level:.1%} and the next would have "
        f"{100 * Turn(result.attempts).level:.2g}%. Another judge or more labels is a new "
        "attempt; a repeat or a dry run is free. Once you have chosen a judge and it only just "
        "misses, fresh labels of other items are the better move: they start at the first level."
    )


def _enter(
    judges: Sequence[Comparison], known: Iterable[_Entry], learned: Collection[str] | None
) -> tuple[list[_Entry], list[Turn]]:
    """For one metric and criterion: all entries on its labels, with any new one, and the turns."""
    first = judges[0]
    now = _Entry(
        metric=first.metric,
        criterion=first.criterion,
        earlier=0,
        judges={},
        labels=_by_item((item, label) for item, own in first.labels.items() for label in own),
        answers={}
        if learned is None
        else _by_item((x, first.judge.scores[x]) for x in first.items),
        learned=tuple(sorted(map(_short, learned or ()))),
    )
    entries = [entry for entry in known if entry.shares_labels(now)]

    def pattern_of(one: Comparison) -> str:
        same = (x for x in entries if x.labels == now.labels and x.is_answered_alike(one))
        return next((pattern for entry in same for pattern in entry.judges), None) or _pattern(one)

    patterns = list(map(pattern_of, judges))
    tried = len({pattern for entry in entries for pattern in entry.judges})
    # A repeat keeps the level that it first had.
    entry_of = {pattern: entry for entry in reversed(entries) for pattern in entry.judges}
    names = zip(patterns, (one.judge.name for one in judges), strict=True)
    if new := {pattern: name for pattern, name in names if pattern not in entry_of}:
        tried = max(tried, *map(_tuned_before, judges))
        entries.append(now.model_copy(update={"earlier": tried, "judges": new}))
        entry_of |= dict.fromkeys(new, entries[-1])
    own = (entry_of[pattern] for pattern in patterns)
    return entries, [Turn(entry.earlier, len(entry.judges), tried + len(new)) for entry in own]


def _tuned_before(comparison: Comparison) -> int:
    """Where `tune` could keep no ledger beside the labels, the judge's file carries the count."""
    settings = (comparison.scored and comparison.scored.settings) or {}
    parts = (settings, *settings.get("members", ()))
    return max(int((part.get("learned_from") or {}).get("attempts", 0)) for part in parts)


def _pattern(comparison: Comparison) -> str:
    """A hash of ids, labels and scores. Names, systems, order, scale and direction leave it."""
    items = [(repr(item[1:]), sorted(comparison.labels[item])) for item in comparison.items]
    scores = [comparison.judge.scores[item] for item in comparison.items]
    ends = min(scores, default=0), max(scores, default=0)
    span = ends[1] - ends[0] or 1
    shapes = ([f"{abs(score - end) / span:.4f}" for score in scores] for end in ends)
    return min(digest(sorted(zip(items, shape, strict=True))) for shape in shapes)


def _by_item(given: Iterable[tuple[Item, float]]) -> dict[str, tuple[float, ...]]:
    """Without the system, as one table of the same labels may lack that column."""
    found = grouped(given, lambda pair: _short(pair[0][1:]))
    return {item: tuple(sorted(number for _, number in found[item])) for item in sorted(found)}


def _short(data: object) -> str:
    return digest(data)[:8]


def _is_kept(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    """Whether an item's labels are the same, but for raters who came or went."""
    return one == other or not (Counter(one) - Counter(other) and Counter(other) - Counter(one))


def _ledgers(labelled: Iterable[PathLike], out: Path) -> dict[Path, dict[str, _Entry]]:
    folders = dict.fromkeys([*_homes(labelled), out.resolve()])
    return {folder / LEDGER: _read(folder / LEDGER) for folder in folders}


def _homes(labelled: Iterable[PathLike]) -> Iterator[Path]:
    """A data frame has none. The bundled labels are examples, which every user tries afresh."""
    for path in (Path(path).resolve() for path in labelled):
        home = path / LABELS if is_run(path) else path.parent if path.is_file() else path
        if home.is_dir() and home != bundled("fixtures/demo").resolve():
            yield home


def _line(entry: _Entry) -> str:
    return json_line(entry.model_dump(mode="json"))


def _read(file: Path) -> dict[str, _Entry]:
    if not file.is_file():
        return {}
    try:
        lines = file.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", file=file) from None
    records = []
    for number, line in enumerate(lines, 1):
        with suppress(ValueError):  # A line that a kill tore, or the marks of a merge.
            records.append((number, json.loads(line)))
    entries = (validate(_Entry, record, file=file, line=number) for number, record in records)
    return {_line(entry): entry for entry in entries}


def _append(file: Path, lines: Sequence[str]) -> None:
    """In one write, so that calibrations can run side by side."""
    if not lines:
        return
    if file.is_symlink():
        raise InputError("this is a link. Remove it.", file=file)
    with refusing_unwritable(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a+b", buffering=0) as ledger:
            ledger.seek(max(ledger.tell() - 1, 0))
            torn = ledger.read(1) not in (b"", b"\n")
            ledger.write(b"\n" * torn + "".join(lines).encode())


def _is_read_only(folder: Path) -> bool:
    """Root could write to a folder that is marked so, and should not."""
    ledger = folder / LEDGER
    allowed = os.access(ledger if ledger.exists() else folder, os.W_OK)
    return not (allowed and folder.stat().st_mode & S_IWUSR)
