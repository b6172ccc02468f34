"""What the user says about a calibration's tables, and the notes on how they were read."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from judgekit.errors import JudgekitWarning
from judgekit.files import PathLike
from judgekit.files.tables.columns import Columns, parse_columns
from judgekit.ratings.mapping import UNMAPPED, ColumnMap
from judgekit.ratings.scales import Ends, StatedScale, as_ends


@dataclass(frozen=True, kw_only=True)
class Reading:
    metrics: tuple[str, ...] = ()
    """The only ones to read. Without any, all."""
    judge_scale: Ends | None = None
    columns: ColumnMap = UNMAPPED
    human_columns: ColumnMap = UNMAPPED

    @classmethod
    def of(
        cls,
        metrics: Sequence[str] = (),
        judge_scale: StatedScale | None = None,
        columns: Columns | None = None,
        human_columns: Columns | None = None,
    ) -> Self:
        return cls(
            metrics=(metrics,) if isinstance(metrics, str) else tuple(dict.fromkeys(metrics)),
            judge_scale=None if judge_scale is None else as_ends(judge_scale),
            columns=_column_map(columns, "--columns"),
            human_columns=_column_map(human_columns, "--human-columns"),
        )

    @property
    def flags(self) -> list[str]:
        """Those that were given."""
        given = {
            "--metric": self.metrics,
            "--judge-scale": self.judge_scale,
            "--columns": self.columns.given,
            "--human-columns": self.human_columns.given,
        }
        return [flag for flag, value in given.items() if value]


AS_NAMED = Reading()


def _column_map(columns: Columns | None, flag: str) -> ColumnMap:
    return ColumnMap(parse_columns(columns, flag=flag, example="trajectory=Chat,rater=Name"), flag)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Warnings go on to the user, and are kept too: a certificate outlives the terminal."""
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", JudgekitWarning)
            yield notes
    finally:
        notes += [str(each.message) for each in caught if each.category is JudgekitWarning]
        for each in caught:
            warnings.warn(each.message, stacklevel=3)


def without_folders(note: str, paths: Iterable[PathLike]) -> str:
    """A certificate is passed on, so it does not tell where its tables lay."""
    for path in sorted(map(Path, paths), key=lambda path: -len(str(path))):
        if path.is_absolute():
            note = note.replace(str(path), path.name)
    return note
