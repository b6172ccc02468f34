"""What the user says about a calibration's tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from judgekit.files.tables.columns import Columns, parse_columns
from judgekit.ratings.mapping import UNMAPPED, ColumnMap
from judgekit.ratings.scales import Ends, StatedScale, as_ends


@dataclass(frozen=True, kw_only=True)
class TableOptions:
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


AS_NAMED = TableOptions()


def _column_map(columns: Columns | None, flag: str) -> ColumnMap:
    return ColumnMap(parse_columns(columns, flag=flag, example="trajectory=Chat,rater=Name"), flag)
