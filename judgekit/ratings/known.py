"""The metrics that a table may hold, and which of them a name in it means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches

from judgekit.files.tables import plain_name
from judgekit.metrics.kind import Answered, MetricKind
from judgekit.metrics.yes_no import YesNo
from judgekit.ratings.calls import grouped
from judgekit.ratings.columns import RANGE, words_of

_ANY_NUMBER = YesNo()
"""Reads a metric of no known kind. Its ends are never checked."""

Criteria = Collection[tuple[str, str]]
"""Each as the name of its metric, and its own."""


class KnownMetrics:
    """The metrics that the caller expects, and one spelling for each name that turns up."""

    unnamed = "score"
    """The metric of answers that name none, where none is expected."""

    def __init__(
        self,
        metrics: Collection[str] | None = None,
        kinds: Mapping[str, MetricKind] | None = None,
        *,
        only: bool = False,
        any_number: bool = False,
        criteria: Criteria = (),
        likely: Sequence[str] = (),
    ) -> None:
        """`any_number` is for a judge that may have its own scale, which is checked later.

        A table may name one of `criteria` in place of its metric, if no other has that name.
        """
        self._kinds, self._any_number = {} if kinds is None else kinds, any_number
        self.only = only
        """Whether the user chose the metrics, so that any other is passed over."""
        self.likely = likely
        """Where none is expected, those of the other side."""
        self._exact = {*self._kinds, *(metrics or ())}
        self._spelling = {plain_name(name): name for name in [*(metrics or ()), *self._kinds]}
        self.expected = {plain_name(name): name for name in metrics or self._kinds}
        self.criteria = {
            name: found[0]
            for name, found in grouped(set(criteria), lambda pair: plain_name(pair[1])).items()
            if len(found) == 1 and name not in self.expected
        }

    def spell(self, name: str) -> str:
        return name if name in self._exact else self._spelling.setdefault(plain_name(name), name)

    def resolve(self, name: str) -> tuple[str, str | None]:
        """The metric that a name stands for, and the criterion if it is one's."""
        return self.criteria.get(plain_name(name)) or (self.match(name) or self.spell(name), None)

    def skips(self, name: str) -> bool:
        return self.only and plain_name(self.resolve(name)[0]) not in self.expected

    def lone(self) -> str | None:
        """The metric of answers that name none, unless several are expected."""
        return None if len(self.expected) > 1 else next(iter(self.expected.values()), self.unnamed)

    def kind(self, metric: str, cell: Callable[[str], str] = lambda _: "") -> MetricKind:
        """What reads a metric's answers. `cell` gives the row's, by field."""
        return self._kinds.get(metric) or _ANY_NUMBER

    def problem(self, kind: MetricKind, text: str, given: Answered) -> str | None:
        """Why what was read from a cell is no answer, if it is none."""
        unchecked = kind is _ANY_NUMBER or (self._any_number and kind.ordered)
        return None if unchecked and given.score is not None else kind.cell_problem(text, given)

    def guess(self, name: str) -> str | None:
        """As `match`, or else the likely metric that the name means."""
        return self.match(name) or KnownMetrics(self.likely).match(name)

    def match(self, header: str) -> str | None:
        """The expected metric that a name means, also as `scores.kind` or `Kind (1-5)`."""
        if plain_name(header) in self.expected or plain_name(header) in self.criteria:
            return self.spell(header)
        found = [name for name in self.expected.values() if _stem(name) == _stem(header)]
        ranges = set(filter(None, map(range_in, (header, *found))))
        return self.spell(found[0]) if len(found) == 1 and len(ranges) < 2 else None


def range_in(name: str) -> tuple[int, int] | None:
    """The ends of the scale that a name such as `Tone (1-5)` states."""
    found = RANGE.search(unicodedata.normalize("NFKC", name))
    return (int(found[1]), int(found[2])) if found else None


def near_names(metrics: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """For each metric, the name that may be its own in other words. Only for a guess."""
    stems = {_stem(name.partition("(")[0]): name for name in names}
    # A form's question, such as `How safe was it?`, is known by a word that no other one has.
    words = [(word, name) for name in stems.values() if name.split()[3:] for word in words_of(name)]
    counts = Counter(word for word, _ in words)
    stems |= {word: name for word, name in words if counts[word] == 1 and len(word) > 3}
    near = {one: get_close_matches(_stem(one.partition("(")[0]), stems, n=1) for one in metrics}
    return {metric: stems[found[0]] for metric, found in near.items() if found}


def _stem(name: str) -> str:
    plain = plain_name(RANGE.sub("", unicodedata.normalize("NFKC", name)))
    return re.sub(r"^(score|rating)s?|(score|rating)$", "", plain) or plain
