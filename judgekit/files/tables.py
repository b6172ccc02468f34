"""A table of text cells as people save it: its columns, its numbers and its footers."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self, TypeAlias

import msgspec

from judgekit.errors import InputError, listing, warn
from judgekit.files.limits import check_size

IsHeader = Callable[[Sequence[str]], bool]
"""Whether a row holds the column names that the caller looks for."""
Names = Mapping[str, Sequence[frozenset[str]]]
"""For each field, groups of plain names from the surest down."""
Columns: TypeAlias = Mapping[str, str] | str

_MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "-", "–", "—"}
)
_ROUNDED = re.compile(r"\d([.,]\d+[eE]\+?|[eE]\+)\d+")
_SPREADSHEET_DIGITS = 15
_BYTES_PER_CELL = 8
_ID_ENDING = re.compile(r"[\s_.-][iI][dD]$|[a-z]I[dD]$")
# Only a comma before the next `field=` separates, so that a column's name may hold one.
_SEPARATOR = re.compile(r",(?=[^,=]+=)")
_MASK, _UNMASK = str.maketrans(",=", "\0\1"), str.maketrans("\0\1", ",=")

_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[., '’])\d{3}(?:(?P=group)\d{3})*(?:[.,]\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
_LONGEST = 64

_SUMMARY = re.compile(r"(grand)?totals?|sum|mean|average|avg|median")


class Row(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """A struct, as there may be millions."""

    line: int
    cells: tuple[str, ...]
    uncalculated: frozenset[int] = frozenset()
    """The columns that hold a formula whose result was never saved."""
    merged: frozenset[int] = frozenset()
    """In a workbook, the columns that a cell to their left covers."""
    record: Mapping[str, Any] = MappingProxyType({})
    """The object itself, in JSON."""

    @property
    def width(self) -> int:
        """The number of cells up to the last one that holds anything."""
        return max((number for number, cell in enumerate(self.cells, 1) if cell), default=0)

    def only(self, columns: Sequence[int]) -> Self:
        unsaved = frozenset(at for at, column in enumerate(columns) if column in self.uncalculated)
        cells = tuple(self.cells[column] for column in columns)
        return msgspec.structs.replace(self, cells=cells, uncalculated=unsaved)

    def holding(self, *cells: str) -> Self:
        return msgspec.structs.replace(self, cells=cells)


@dataclass(frozen=True, kw_only=True)
class InputTable:
    """Every row has exactly one cell for each name in the header."""

    place: str
    """The file, and the sheet where a workbook has several."""
    header: tuple[str, ...]
    rows: tuple[Row, ...]
    sheet: str = ""
    """Its name in a workbook."""
    stacked: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Under a header of two rows, the upper and the lower name of each column that has both."""
    ungrouped: tuple[int, ...] = ()
    """Under such a header, the columns that have only the lower name."""

    def column(self, column: int) -> list[str]:
        return list(self._columns[column]) if self.rows else []

    @cached_property
    def _columns(self) -> list[tuple[str, ...]]:
        return list(zip(*(row.cells for row in self.rows), strict=True))

    def values(self, column: int) -> list[str]:
        """The cells that hold anything."""
        cells = self.column(column)
        missing = set(filter(is_missing, set(cells)))
        return [cell for cell in cells if cell not in missing]

    def with_column(self, name: str, cells: Iterable[str]) -> Self:
        """In place of the column of that name, or as a new one."""
        header = self.header if name in self.header else (*self.header, name)
        at = header.index(name)
        rows = tuple(
            row.holding(*row.cells[:at], cell, *row.cells[at + 1 :])
            for row, cell in zip(self.rows, cells, strict=True)
        )
        return replace(self, header=header, rows=rows)

    def text(self, row: Row, column: int) -> str:
        if column in row.uncalculated:
            problem = "the formula has no saved result. Open the file in a spreadsheet and save it."
            raise self.error(problem, row, column)
        return row.cells[column]

    def identifier(self, row: Row, column: int) -> str:
        """A cell that names something, so that every character of it counts."""
        text = self.text(row, column)
        if _ROUNDED.fullmatch(text):
            problem = (
                f"{text} is an id that was stored as a number, and spreadsheets round those. "
                "Format the column as text, and copy the ids again from where they came."
            )
            raise self.error(problem, row, column)
        return unicodedata.normalize("NFC", text)

    def number(self, row: Row, column: int, *, large: bool = False) -> float | None:
        """The cell's number in its column's notation, or None if it holds none."""
        if column not in self._notations:
            self._notations[column] = Notation.of(self.column(column))
        try:
            return self._notations[column].number(self.text(row, column), large=large)
        except AmbiguousNumberError as error:
            raise self.error(str(error), row, column) from None

    @cached_property
    def _notations(self) -> dict[int, "Notation"]:
        return {}

    def only(self, columns: Sequence[int], name: str, fix: str) -> int:
        """The one column that a name means. Those that agree in every row are one."""
        if any(self.column(other) != self.column(columns[0]) for other in columns[1:]):
            found = listing(f"{self.label(column)} (column {column + 1})" for column in columns)
            raise self.error(f"more than one column could be the {name}: {found}. {fix}.")
        return columns[0]

    def warn_of_rounded_ids(self, column: int) -> None:
        """A rounded id that is written out in full shows only by its zeros."""
        cells = dict.fromkeys(self.column(column))
        long = [cell for cell in cells if cell.isdecimal() and len(cell) > _SPREADSHEET_DIGITS]
        tails = "".join(cell[_SPREADSHEET_DIGITS:] for cell in long)
        if len(tails) > 2 and not tails.strip("0"):  # Fewer zeros may well be chance.
            warn(
                f"{self.place}: column {self.label(column)}: ids such as {long[0]:.60} have only "
                "zeros after 15 digits, as when a spreadsheet has rounded them. If so, format the "
                "column as text, and copy the ids again from where they came."
            )

    def error(self, problem: str, row: Row | None = None, column: int | None = None) -> InputError:
        if column is not None:
            problem = f"column {self.label(column)}: {problem}"
        return InputError(problem, file=self.place, line=row.line if row else None)

    def label(self, column: int) -> str:
        return f"{self.header[column]!r:.60}" if self.header[column] else f"{column + 1} (unnamed)"


def check_cells(count: int, place: str) -> None:
    """Empty cells take no room in a file, so a small one can unfold to billions of them."""
    check_size(count * _BYTES_PER_CELL, file=f"{place}, with its empty cells")


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def plain_name(name: str) -> str:
    """A name without its case, spacing and punctuation: `Text ID` and `text_id` are the same."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_\-.:;,?!*'\"()/]+", "", folded) or folded


def refuse_lookalikes(what: str, places: Mapping[str, str]) -> None:
    """A slip such as `ana` for `Ana` would make another name. `places` is by name."""
    spellings: dict[str, str] = {}
    for name, place in places.items():
        folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (first := spellings.setdefault(folded, name)) != name:
            raise InputError(
                f"{place}: {name!r} and {first!r} would count as two {what}s. "
                "If they are one, spell them alike. If not, give one of them another name."
            )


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


def parse_columns(
    columns: Columns | None, *, flag: str = "--columns", example: str = "actor=Speaker,text=Line"
) -> dict[str, str]:
    """Field to column, from a mapping or from text such as `actor=Speaker,text=Line`."""
    if isinstance(columns, str):
        # Nothing separates within brackets, as in `Tact (1=rude, 5=kind)`.
        masked = re.sub(r"\([^()]*\)", lambda found: found[0].translate(_MASK), columns)
        split = (pair.partition("=") for pair in _SEPARATOR.split(masked))
        pairs = [(name.translate(_UNMASK), column.translate(_UNMASK)) for name, _, column in split]
    else:
        pairs = list((columns or {}).items())
    found: dict[str, str] = {}
    for name, column in ((str(f).strip().lower(), str(c).strip()) for f, c in pairs):
        if not name or not column:
            raise InputError(
                f"{flag}: {name or column!r} is not field=column. Write, for example, {example}."
            )
        if name in found:
            raise InputError(f"{flag}: {name!r} is given twice. Give it once.")
        found[name] = column
    return found


class AmbiguousNumberError(ValueError):
    """The number may be a thousand times larger than it looks."""


@dataclass(frozen=True)
class Notation:
    """The decimal marks that a table has shown beyond doubt. They decide what 1,234 means."""

    marks: frozenset[str] = frozenset()

    @classmethod
    def of(cls, cells: Iterable[str]) -> Self:
        texts = map(_tidy, set(cells))
        clear = [text for text in texts if _PLAIN.fullmatch(text) and not _EITHER.fullmatch(text)]
        return cls(frozenset(mark for text in clear for mark in ".," if mark in text))

    def number(self, cell: str, *, large: bool = False) -> float | None:
        """The value, or None for text. `large` says that thousands are likely, as in a count."""
        text = _tidy(cell)
        if either := _EITHER.fullmatch(text):
            if self._groups(text, either["mark"], large):
                text = text.replace(either["mark"], "")
        elif not _PLAIN.fullmatch(text) and (grouped := _GROUPED.fullmatch(text)):
            text = text.replace(grouped["group"], "")
        if not _PLAIN.fullmatch(text):
            return None
        value = float(text.replace(",", "."))
        return value if math.isfinite(value) else None

    def _groups(self, text: str, mark: str, large: bool) -> bool:
        if self.marks == {mark} or (mark == "." and not large):
            return False
        if large and len(self.marks) == 1:
            return True
        whole, fraction = text.replace(mark, ""), text.replace(",", ".") + "0"
        raise AmbiguousNumberError(f"{text} can be read in two ways. Write {whole} or {fraction}.")


def is_number(cell: str) -> bool:
    text = _tidy(cell)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def without_footer(table: InputTable, key: int, *, bare_names: bool = False) -> InputTable:
    """`key` is the column that says whom or what a row is about.

    With `bare_names` a row may hold a name alone, so words by themselves are not taken for a note.
    """
    rows = list(table.rows)
    has_notes = bool(rows) and not bare_names and " " not in rows[0].cells[key]
    while len(rows) > 1 and _is_footer(rows[-1], key, has_notes=has_notes):
        row = rows.pop()
        text = next(filter(None, row.cells))
        warn(f"{table.place}, line {row.line}: left out {text!r:.60} as a total or note.")
    return replace(table, rows=tuple(rows))


def _tidy(cell: str) -> str:
    """Full-width digits, hard spaces and the minus sign as their plain forms."""
    if len(cell) > _LONGEST or any(char.isnumeric() and not char.isdecimal() for char in cell):
        return ""  # NFKC would turn 2² into 22.
    return unicodedata.normalize("NFKC", cell).replace("−", "-").removeprefix("'")


def _is_footer(row: Row, key: int, *, has_notes: bool) -> bool:
    first, *rest = filter(None, row.cells)
    if row.record or row.cells[key] not in ("", first):
        return False
    is_note = not rest and ((has_notes and " " in first) or not any(map(str.isalnum, first)))
    return is_note or bool(_SUMMARY.fullmatch(plain_name(first)))
