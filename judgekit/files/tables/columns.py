"""The mapping from fields to a table's columns, as `--columns` spells it."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from judgekit.errors import InputError

Columns: TypeAlias = Mapping[str, str] | str

# Only a comma before the next `field=` separates, so that a column's name may hold one.
_SEPARATOR = re.compile(r",(?=\s*\w[\w\s]*=)")


def parse_columns(
    columns: Columns | None, *, flag: str = "--columns", example: str = "actor=Speaker,text=Line"
) -> dict[str, str]:
    """Field to column, from a mapping or from text such as `actor=Speaker,text=Line`."""
    if isinstance(columns, str):
        pairs = [pair.partition("=")[::2] for pair in _SEPARATOR.split(columns)]
    else:
        pairs = list((columns or {}).items())
    found: dict[str, str] = {}
    for field, column in ((str(f).strip().lower(), str(c).strip()) for f, c in pairs):
        if not field or not column:
            raise InputError(
                f"{flag}: {field or column!r} is not field=column. Write, for example, {example}."
            )
        if field in found:
            raise InputError(f"{flag}: {field!r} is given twice. Give it once.")
        found[field] = column
    return found
