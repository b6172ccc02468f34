"""Finding a column by its name: one that the user gave, or one of those that are usual."""

import re
from collections.abc import Iterable, Mapping, Sequence

from judgekit.files.tables.table import Table, plain_name

Names = Mapping[str, Sequence[frozenset[str]]]
"""For each field, groups of plain names from the surest down."""

_ID_ENDING = re.compile(r"[\s_.-][iI][dD]$|[a-z]I[dD]$")


def names_of(words: str, *endings: str) -> frozenset[str]:
    """Each word with each ending. Without endings: alone, with `id` and with `name`."""
    return frozenset(word + end for word in words.split() for end in endings or ("", "id", "name"))


def is_id(name: str) -> bool:
    return len(name) < 40 and bool(_ID_ENDING.search(name))


def columns_named(header: Sequence[str], name: str) -> list[int]:
    """Those spelled exactly so, or else those with the same plain name."""
    exact = [column for column, cell in enumerate(header) if cell == name]
    plain = plain_name(name)
    return exact or [column for column, cell in enumerate(header) if plain_name(cell) == plain]


def usual_columns(names: Mapping[int, str], groups: Iterable[frozenset[str]]) -> list[int]:
    """Those of the first group that has any. `names` gives each column's plain name."""
    found = ([column for column, name in names.items() if name in group] for group in groups)
    return next(filter(None, found), [])


def are_copies(table: Table, columns: Sequence[int]) -> bool:
    """Columns that agree in every row are one column, so it does not matter which is meant."""
    first, *others = columns
    return all(table.column(other) == table.column(first) for other in others)
