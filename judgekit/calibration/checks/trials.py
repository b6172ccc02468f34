"""A judge's scores before and after one probe's or control's edits, as arrays."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from judgekit.calibration.checks.limits import LABELS_TO_REJECT
from judgekit.rubric import Scale
from judgekit.stats.agreement import Sample
from judgekit.stats.arrays import Floats, Indices, Mask, is_constant, numbered
from judgekit.stats.jackknife import Claim

Names: TypeAlias = Sequence[Hashable] | NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class Trials:
    """One entry per edited trajectory. Higher is better: mirror other metrics within the scale."""

    baseline: Floats
    rerun: Floats
    edited: Floats
    """NaN where only the call after the edit failed."""
    items: Names
    """The trajectory, which several entries may share."""
    clusters: Names
    kinds: Names
    positions: Names
    """Where a control planted its fault, or None."""
    scale: Scale
    claim: Claim = "new_scenarios"
    unchanged: int = 0
    """Edits that were left out, since they did not show in the prompt."""
    stretch: float | None = 1.0
    """See `stretch_of`."""

    @cached_property
    def failed(self) -> Mask:
        return np.isnan(self.edited)

    @cached_property
    def item_numbers(self) -> Indices:
        return numbered(self.items)

    @cached_property
    def cluster_numbers(self) -> Indices:
        return numbered(self.clusters)

    @cached_property
    def by_kind(self) -> dict[str, Mask]:
        kinds = np.asarray(self.kinds, dtype=str)
        return {kind: kinds == kind for kind in np.unique(kinds).tolist()}


def stretch_of(sample: Sample) -> float | None:
    """By how much a narrow judge's differences must grow to be on the labels' scale.

    It is at least 1, and None for a judge that is constant where the labels are not, on enough
    items to rule out luck.
    """
    if is_constant(sample.people.means):
        return 1.0
    if is_constant(sample.judge):
        return None if sample.judge.size >= LABELS_TO_REJECT else 1.0
    return max(1.0, float(sample.people.means.std() / sample.judge.std()))
