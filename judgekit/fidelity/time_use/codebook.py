"""The categories of activity, and the keywords that tell them."""

import re
from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from judgekit.files import Name, PathLike, StrictModel, Versioned, locate, read_document
from judgekit.rubric import Metric
from judgekit.trajectory.places import fold

DEFAULT_CODEBOOK = "activities"
UNCODED = "uncoded"

# Not \b, since Chinese has no spaces between words.
_LETTER = "[0-9a-z\u00df-\u024f\u0370-\u052f]"


class Category(StrictModel):
    """One kind of activity."""

    meaning: Name
    """What belongs here, as a judge reads it."""
    keywords: tuple[Name, ...] = ()
    """Whole words in any case. A closing * stands for any ending."""


class Codebook(Versioned):
    """The kinds of activity that an audit of time use tells apart."""

    name: Name
    """The codebook's name in the audit."""
    categories: dict[Name, Category]
    """Two or more kinds of activity, by name."""

    @model_validator(mode="after")
    def _check_categories(self) -> Self:
        if len(self.categories) < 2:
            raise ValueError("categories needs at least two entries.")
        if UNCODED in self.categories:
            raise ValueError(f"{UNCODED!r} is kept for time without a category. Rename it.")
        owners: dict[str, str] = {}
        for name, category in self.categories.items():
            for keyword in category.keywords:
                if not fold(keyword).strip("*"):
                    raise ValueError(f"a keyword of {name} is only *. Give it a beginning.")
                if (owner := owners.setdefault(fold(keyword), name)) != name:
                    raise ValueError(f"{keyword!r} is a keyword of {owner} and {name}. Keep one.")
        return self

    @property
    def metric(self) -> Metric:
        """For a judge, which may find that no category fits."""
        labels = {name: category.meaning for name, category in self.categories.items()}
        labels[UNCODED] = "None of the others fits, or the text does not tell."
        question = "The text describes what a person is doing. Which kind of activity is it?"
        return Metric.model_validate({"name": "activity", "question": question, "labels": labels})

    def by_keywords(self, texts: Sequence[str]) -> list[str | None]:
        """The category of each text's first keyword, and of the longer where two tie."""
        owners = {word: name for name, one in self.categories.items() for word in one.keywords}
        words = sorted(owners, key=len, reverse=True)
        pattern = re.compile("|".join(f"({_pattern(word)})" for word in words))
        matches = (pattern.search(fold(text)) for text in texts)
        return [owners[words[m.lastindex - 1]] if m and m.lastindex else None for m in matches]


def _pattern(keyword: str) -> str:
    word = fold(keyword)
    before = f"(?<!{_LETTER})" if re.match(_LETTER, word[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, word[-1]) else ""
    return before + re.escape(word.rstrip("*")) + after


def load_codebook(codebook: PathLike) -> Codebook:
    file = locate(codebook, folder="rubrics/codebooks", kind="codebook")
    return read_document(file).validate(Codebook)
