"""Says when a coder gives nearly every text the same label."""

from collections import Counter
from collections.abc import Iterable, Iterator

_CROWDED = 0.9
_LEAST_TEXTS = 10


def crowding_notes(
    labels: Iterable[str | None], texts: str, *, usual: str | None = None
) -> Iterator[str]:
    """`texts` is what to call them, in the plural. Those without a label do not count.

    A `usual` label may well be that of nearly all.
    """
    counts = Counter(label for label in labels if label is not None)
    for label, count in counts.items():
        is_crowded = counts.total() >= _LEAST_TEXTS and count >= _CROWDED * counts.total()
        if is_crowded and label != usual:
            yield (
                f"The coder put {count:,} of {counts.total():,} {texts} under {label}. Either they "
                "are that alike, or it cannot tell them apart: read some before you rely on it."
            )
