"""Numbers, names and lists as a sentence or a table writes them."""

from collections.abc import Iterable

MISSING = "–"


def number(value: float | None, places: int = 2) -> str:
    return MISSING if value is None else f"{value:z.{places}f}".replace("-", "−")


def percent(share: float) -> str:
    """A share above nothing never reads as 0%."""
    return "<0.1%" if 0 < share < 0.001 else f"{100 * share:.1f}".removesuffix(".0") + "%"


def readable(name: str) -> str:
    """A metric's or a label's name as a heading."""
    return capitalized(in_words(name))


def in_words(name: str) -> str:
    """The same inside a sentence."""
    return name.replace("_", " ").strip() or name


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def joined(words: Iterable[str]) -> str:
    """As in a sentence: "a, b and c"."""
    *others, last = list(words) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def ranged(counts: Iterable[int], noun: str) -> str:
    """One count where they are all the same, and otherwise the least and the most."""
    ordered = sorted(counts) or [0]
    least = "" if ordered[0] == ordered[-1] else f"{ordered[0]:,} to "
    return least + counted(ordered[-1], noun)


def span(numbers: Iterable[int]) -> str:
    """The least and the most in a table's cell, as of a rank."""
    ordered = sorted(numbers)
    return "–".join(map(str, dict.fromkeys(ordered[:1] + ordered[-1:])))


def sentences(*parts: str) -> str:
    """A paragraph of those that are not empty."""
    return " ".join(filter(None, parts))


def one_line(text: str) -> str:
    return " ".join(text.split())
