"""Which column holds which field: the user's mapping first, and then the usual names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from judgekit.errors import listing, suggest
from judgekit.files.tables.names import Names, are_copies, columns_named, names_of, usual_columns
from judgekit.files.tables.table import Table, plain_name

_RUNS = "conversation conv convo dialogue dialog episode transcript trace session chat thread"
RUN_NAMES: Names = {
    "trajectory": (
        names_of("trajectory traj", "id"),
        names_of(_RUNS, "id") | names_of("对话id 会话id", ""),
        names_of("run simulation game", "id"),
        names_of("trajectory episode session run", ""),
    ),
    "system": (names_of("system dialoguesystem"), names_of("model")),
    "scenario": (names_of("scenario", "id"), names_of("scenario"), names_of("task", "id")),
}
_RATERS = names_of("rater annotator reviewer grader coder metric criterion")


@dataclass(frozen=True)
class ColumnFinder:
    known: Names
    mapping: Mapping[str, str]
    """The user's names: field to column."""

    def named(self, header: Sequence[str]) -> set[str]:
        """The fields that a row of names may hold."""
        return {field for field in self.known if self.candidates(field, header)}

    def find(self, table: Table) -> dict[str, int]:
        for field, name in self.mapping.items():
            if field not in self.known:
                raise table.error(f"--columns: {field!r} is no field. {suggest(field, self.known)}")
            if not self.candidates(field, table.header):
                hint = suggest(name, table.header)
                raise table.error(f"--columns: no column is named {name!r}. {hint}")
        found = {field: self.candidates(field, table.header) for field in self.known}
        return {field: _only(table, field, columns) for field, columns in found.items() if columns}

    def candidates(self, field: str, header: Sequence[str]) -> list[int]:
        if field in self.mapping:
            return columns_named(header, self.mapping[field])
        taken = set(map(plain_name, self.mapping.values()))
        groups = (group - taken for group in self.known[field])
        return usual_columns(dict(enumerate(map(plain_name, header))), groups)


def names_a_rater(header: Sequence[str]) -> bool:
    """Ratings often quote what was rated, and are no trajectories for that."""
    return any(plain_name(name) in _RATERS for name in header)


def _only(table: Table, field: str, columns: Sequence[int]) -> int:
    if not are_copies(table, columns):
        raise table.error(
            f"more than one column could be the {field}: {listing(map(table.label, columns))}. "
            f"Choose one with --columns {field}=NAME."
        )
    return columns[0]
