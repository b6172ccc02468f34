"""Reads CSV, JSON, JSON Lines and xlsx files as tables. The content tells the format."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice, zip_longest
from statistics import median_low
from typing import Any

from judgekit.errors import InputError
from judgekit.files.archives import check_zip
from judgekit.files.limits import check_size
from judgekit.files.reading import PathLike, decode_saved, json_lines, parse_json, read_bytes
from judgekit.files.tables import InputTable, IsHeader, Row, check_cells, is_number

_HEADER_SEARCH_ROWS = 50
_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff\u200b"
_SEPARATORS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=([^"\r\n ])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)

# Spreadsheets keep 15 digits, so a number of that length may have lost some.
_MAYBE_ROUNDED = 10**14
# openpyxl makes an object for every cell of these ranges, filled or not.
_RANGE = re.compile(rb"""[<:](?:mergeCell|hyperlink)\s[^<>]*?\bref\s*=\s*["']([\w$]+:[\w$]+)""")
_BYTES_PER_OBJECT = 1000

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
_NEXT_VALUE = re.compile(r"[^\s,]")
_INDENTED = re.compile(r"\s*\{[ \r]*\n")


def load_tables(
    path: PathLike, *, is_header: IsHeader, rows: int | None = None
) -> list[InputTable]:
    return parse_tables(read_bytes(path), file=path, is_header=is_header, rows=rows)


def parse_tables(
    data: bytes, *, file: PathLike, is_header: IsHeader, rows: int | None = None
) -> list[InputTable]:
    """The one table of a text file, or of its first `rows`; or one for each filled sheet."""
    place = str(file)
    check_size(len(data), file=place)
    if data.startswith(_OLD_EXCEL):
        problem = "this is an old or password-protected workbook. Save it as plain .xlsx or CSV."
        raise InputError(problem, file=file)
    if data.startswith(_ZIP):
        tables = _read_workbook(data, place=place, is_header=is_header)
    elif "\0" in (text := decode_saved(data, file=place)):
        raise InputError("this holds NUL bytes. Save it as UTF-8 text or .xlsx.", file=file)
    elif _INDENTED.match(text):
        tables = [tabulate_records([(1, parse_json(text, file=file))], place=place)]
    elif _JSON.match(text) or place.endswith((".json", ".jsonl")):
        read = _json_list if text.lstrip().startswith("[") else json_lines
        tables = [tabulate_records(islice(read(text, file=file), rows), place=place)]
    else:
        found = islice(_delimited_rows(*_separated(text, is_header), place), rows)
        tables = [_tabulate(found, place=place, is_header=is_header)]
    if not any(table.header for table in tables):
        raise InputError("the file is empty.", file=file)
    return tables


def preview_delimited(text: str, is_header: IsHeader) -> InputTable:
    """The first rows of a text that may be cut short or broken."""
    rows = _first_rows(*_separated(text, is_header))
    header = _find_header(rows, is_header)
    rows = [row.holding(*row.cells[: len(header.cells)]) for row in rows] if header else []
    return _tabulate(rows, place="", is_header=is_header)


def tabulate_records(records: Iterable[tuple[int, Any]], *, place: str) -> InputTable:
    """The table of JSON values, each with its line."""
    found = []
    for line, record in records:
        if not isinstance(record, dict):
            problem = "this is not a JSON object. Write one object, {...}, for each row."
            raise InputError(problem, file=place, line=line)
        found.append((line, record, dict(_cells(record))))
    header = tuple(dict.fromkeys(name for _, _, cells in found for name in cells))
    check_cells(len(found) * len(header), place)
    rows = tuple(
        Row(line=line, cells=tuple(cells.get(name, "") for name in header), record=record)
        for line, record, cells in found
        if any(cells.values())
    )
    return InputTable(place=place, header=header, rows=rows)


def _json_list(text: str, *, file: PathLike) -> Iterator[tuple[int, Any]]:
    """Each value of the list, with the line on which it starts."""
    values, skip = parse_json(text, file=file), json.JSONDecoder().raw_decode
    line, start, end = 1, 0, text.index("[") + 1
    for value in values:
        found = _NEXT_VALUE.search(text, end)
        assert found is not None
        line, start = line + text.count("\n", start, found.start()), found.start()
        end = skip(text, start)[1]
        yield line, value


def _find_header(rows: Sequence[Row], is_header: IsHeader) -> Row | None:
    """The widest early row that the caller knows: a title may share a word with the header."""
    known = [row for row in rows[:_HEADER_SEARCH_ROWS] if row.width > 1 and is_header(row.cells)]
    return max(known, key=lambda row: row.width, default=None)


def _below_titles(rows: Sequence[Row]) -> Row:
    """A line such as `Exported, 4 March` is narrower than the rows below, and a banner has gaps."""
    least = max(2, median_low(row.width for row in rows) - 1)  # A header may lack a name.
    wide = [row for row in rows if row.width >= least] or rows[:1]
    first, second = wide[0], wide[:2][-1]
    is_fuller = second.width >= first.width and second.cells.count("") < first.cells.count("")
    return second if is_fuller and _may_be_names(second, rows) else first


def _may_be_names(row: Row, rows: Sequence[Row]) -> bool:
    """Unlike an answer, a column's name is no number and does not recur below."""
    below = (other.cells for other in rows if other.line > row.line and other.cells != row.cells)
    recurs = any(a and a == b for cells in below for a, b in zip(row.cells, cells, strict=False))
    return not recurs and not any(map(is_number, row.cells))


def _tabulate(rows: Iterable[Row], *, place: str, is_header: IsHeader) -> InputTable:
    """The table among a file's rows, less titles, empty rows and repeats of the header."""
    filled = [row for row in rows if any(row.cells)]
    if not filled:
        return InputTable(place=place, header=(), rows=())
    head = _find_header(filled, is_header) or _below_titles(filled[:_HEADER_SEARCH_ROWS])
    at = filled.index(head)
    pairs = (filled[start : start + 2] for start in (at - 1, at) if 0 <= start < len(filled) - 1)
    early = filled[: at + _HEADER_SEARCH_ROWS]
    heads = next((x for x in pairs if _are_one_header(*x) and _may_be_names(x[1], early)), [head])
    stacks = _stacks(*heads) if heads[1:] else [(name, "") for name in head.cells]
    lows = Counter(low for _, low in stacks)
    header = tuple(f"{a} / {b}" if a and b and lows[b] > 1 else b or a for a, b in stacks)
    repeated = [row.cells for row in heads]
    body = [row for row in filled if row.line > heads[-1].line and row.cells not in repeated]
    check_cells(len(body) * len(header), place)
    fitted = tuple(_fit(row, len(header), place) for row in body)
    stacked = {name: both for name, both in zip(header, stacks, strict=True) if all(both)}
    ungrouped = tuple(column for column, (top, low) in enumerate(stacks) if low and not top)
    return InputTable(place=place, header=header, rows=fitted, stacked=stacked, ungrouped=ungrouped)


def _stacks(upper: Row, lower: Row) -> list[tuple[str, str]]:
    """The two cells of each column. One that is merged holds for the blank ones to its right."""
    cells = list(zip_longest(upper.cells, lower.cells, fillvalue=""))
    tops: list[str] = []
    for top, _ in cells:
        tops.append(top or (tops[-1] if tops else ""))
    # Only a workbook shows where a group ends. Else the last one is no wider than the others.
    last = tops.index(tops[-1])
    widths = (width for width in Counter(filter(None, tops[:last])).values() if width > 1)
    grouped = upper.merged or range(last + max(widths, default=len(cells)))
    return [
        (tops[at] if at in grouped and low else top, low) for at, (top, low) in enumerate(cells)
    ]


def _are_one_header(upper: Row, lower: Row) -> bool:
    """Whether the upper row names groups of columns, and the lower one those in each."""
    stacks = [stack for stack in _stacks(upper, lower) if any(stack)]
    tops, lows = ([name for name in row if name] for row in zip(*stacks, strict=True))
    top, low = stacks[0]  # Over the ids stands one name, in either row or merged across both.
    has_groups = 1 < len(set(tops)) < len(tops) and len(set(stacks)) == len(stacks)
    return has_groups and (low in ("", top) or not top) and len(lows) > 1


def _fit(row: Row, width: int, place: str) -> Row:
    if len(row.cells) == width:
        return row
    if row.width > width:
        problem = (
            f"this row has {row.width} cells and the header has {width}. "
            "Name every column, and put quotes around a value that holds the separator."
        )
        raise InputError(problem, file=place, line=row.line)
    return row.holding(*(row.cells + ("",) * width)[:width])


def _trim(text: str) -> str:
    return text.strip(_BLANKS)


def _separated(text: str, is_header: IsHeader) -> tuple[str, str]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # A cell may hold a transcript.
    if declared := _DECLARATION.match(text):
        return text[declared.end() :], declared[1]
    return text, max(_SEPARATORS, key=lambda each: _fitness(text, each, is_header))


def _first_rows(text: str, separator: str) -> list[Row]:
    return list(islice(_delimited_rows(text, separator, "", strict=False), _HEADER_SEARCH_ROWS))


def _fitness(text: str, separator: str, is_header: IsHeader) -> tuple[bool, int]:
    # Not csv.Sniffer: titles, decimal commas and transcripts mislead it, and the header does not.
    rows = _first_rows(text, separator)
    if header := _find_header(rows, is_header):
        return True, header.width
    return False, sum(row.width > 1 for row in rows)


def _delimited_rows(text: str, separator: str, place: str, *, strict: bool = True) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    trimmed = cache(_trim)  # So a cell that recurs is held once.
    line = 1
    try:
        for cells in reader:
            if cells:
                yield Row(line=line, cells=tuple(map(trimmed, cells)))
            line = reader.line_num + 1
    except csv.Error:
        problem = (
            "a quoted cell that starts in this row does not end with its closing quote. "
            'Close it, and write a quote inside it as "".'
        )
        raise InputError(problem, file=place, line=line) from None


def _cells(record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            for key, item in value.items():
                yield f"{_trim(name)}.{_trim(key)}", _json_text(item)
        else:
            yield _trim(name), _json_text(value)


def _json_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, int):  # Ten times as fast as `json`.
        return str(value).lower()
    return _trim(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _read_workbook(data: bytes, *, place: str, is_header: IsHeader) -> list[InputTable]:
    filled = {
        sheet.title: rows
        for sheet, typed in _sheets(data, place)
        if (rows := list(_sheet_rows(sheet, typed, place)))
    }
    tables = []
    for title, rows in filled.items():
        where = f"{place}, sheet {title!r}" if len(filled) > 1 else place
        table = _tabulate(rows, place=where, is_header=is_header)
        tables.append(replace(table, sheet=_trim(title)))
    return tables


def _sheets(data: bytes, place: str) -> list[tuple[Any, Any]]:
    """Each sheet with the results that were saved for its formulas, and with the formulas."""
    import openpyxl

    try:
        _check_unpacked(data, place)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which hold no data.
            saved = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
            typed = openpyxl.load_workbook(io.BytesIO(data))
        return list(zip(saved.worksheets, typed.worksheets, strict=True))
    except (InputError, MemoryError):
        raise
    except Exception:  # openpyxl passes on whatever its zip and XML readers raise.
        problem = "this is not a readable xlsx workbook. Save it again as .xlsx or CSV."
        raise InputError(problem, file=place) from None


def _check_unpacked(data: bytes, place: str) -> None:
    from openpyxl.worksheet.cell_range import CellRange

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_zip(data, file=place)
        found = (ref for one in archive.infolist() for ref in _RANGE.findall(archive.read(one)))
        sizes = (CellRange(ref.decode()).size for ref in found)
        cells = sum(size["rows"] * size["columns"] for size in sizes)
    check_size(cells * _BYTES_PER_OBJECT, file=f"{place}, with its merged and linked cells")


def _sheet_rows(sheet: Any, typed: Any, place: str) -> Iterator[Row]:
    texts: dict[int, dict[int, str]] = defaultdict(dict)
    uncalculated: dict[int, set[int]] = defaultdict(set)
    # Not iter_rows(): one formatted cell in the far corner makes it create billions.
    for (line, column), cell in sheet._cells.items():
        if text := _cell_text(cell):
            texts[line][column] = text
        elif cell.data_type == "n" and (source := typed.cell(line, column)).data_type == "f":
            texts[line][column] = str(source.value)
            uncalculated[line].add(column - 1)
    covered: dict[int, set[int]] = defaultdict(set)
    for merged in sheet.merged_cells.ranges:  # A cell merged downwards holds for all its rows.
        covered[merged.min_row].update(range(merged.min_col, merged.max_col))
        if text := texts.get(merged.min_row, {}).get(merged.min_col, ""):
            for line in texts.keys() & range(merged.min_row, merged.max_row + 1):
                texts[line][merged.min_col] = text
    columns = range(1, max(map(max, texts.values()), default=0) + 1)
    check_cells(len(texts) * len(columns), place)
    for line in sorted(texts):
        cells = tuple(texts[line].get(column, "") for column in columns)
        unsaved, merged = frozenset(uncalculated[line]), frozenset(covered[line])
        yield Row(line=line, cells=cells, uncalculated=unsaved, merged=merged)


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return _trim(str(value))
    if abs(value) >= _MAYBE_ROUNDED:
        return f"{value:.14E}"
    if value != int(value):
        return repr(value)
    # The format 000 is how a spreadsheet shows the number 7 as the id 007.
    padding = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
    return str(int(value)).zfill(padding)
