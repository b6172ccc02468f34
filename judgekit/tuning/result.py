"""What `tune` found on the held-out part."""

from collections.abc import Iterator
from pathlib import Path

from judgekit.calibration.result import Check, title_of
from judgekit.document.blocks import Block, Bullets, Cell, EstimateCell, Finding, Table
from judgekit.document.terminal import Printable
from judgekit.document.wording import counted
from judgekit.errors import listing, not_yet_shown
from judgekit.files.models import StrictModel, Versioned
from judgekit.ratings.calls import grouped
from judgekit.stats.estimate import Estimate

_OTHERWISE = "see below"


class Tuned(StrictModel):
    """One question. Agreement is with single labels: r, phi for yes and no, kappa for labels."""

    metric: str
    criterion: str | None
    chosen: str
    """What cross-validation chose, or `untuned` where nothing clearly beat that."""
    learned_items: int
    held_out_items: int
    before: Estimate | None
    """The given judge's agreement. None without one."""
    after: Estimate
    gain: Estimate | None
    """`after` less `before`, on the items that both answered."""
    statistics: dict[str, Estimate]
    """The tuned judge's, as a certificate names them."""
    alignment: Check
    """As the default policy has it on these labels, with what more of them would settle."""
    doubling: Estimate | None
    """What a fitted model gained from the second half of its labels, by cross-validation."""
    attempts: int
    """The judges that have been tried on the held-out labels, this one included."""

    @property
    def title(self) -> str:
        return title_of(self.metric, self.criterion)


class Tuning(Printable, Versioned):
    """A tuned judge, and how it does on labels that it never saw. It also serves as a `judge`."""

    path: Path
    """The judge's file."""
    seed: int
    learned_scenarios: int
    held_out_scenarios: int
    results: tuple[Tuned, ...]
    notes: tuple[str, ...]

    def __fspath__(self) -> str:
        return str(self.path)

    def describe(self) -> Iterator[Block]:
        yield (
            f"Learned from {counted(self.learned_scenarios, 'scenario')}, and held out "
            f"{self.held_out_scenarios:,} (seed {self.seed}). Agreement with the held-out labels, "
            "with 95% intervals:"
        )
        yield Table.of(
            self.results,
            {
                "Metric": lambda one: one.title,
                "Chosen": lambda one: one.chosen,
                "Items": lambda one: one.held_out_items,
                "Before": lambda one: _cell(one.before),
                "After": lambda one: _cell(one.after),
                "Gain": lambda one: _cell(one.gain),
                "Alignment": lambda one: one.alignment.outcome,
            },
        )
        yield "Agreement is r for scores, phi for yes and no, and kappa for categories."
        if worse := [one.title for one in self.results if one.gain and one.gain.surely_below(0)]:
            text = f"Tuning made {listing(worse)} worse. Keep the untuned judge there."
            yield Finding(text, tone="bad")
        yield from self._more_labels()
        if (attempts := max((one.attempts for one in self.results), default=1)) > 1:
            yield (
                f"This is attempt {attempts} on these labels. The best of several passes too "
                "easily, so each further `tune` must prove its agreement at a stricter level."
            )
        yield Bullets(list(not_yet_shown(self.notes)), "Notes:")
        yield f"Judge: {self.path}"

    def _more_labels(self) -> Iterator[Block]:
        yield Finding("What more labels would buy:", strong=True)
        yield Table.of(
            self.results,
            {
                "Metric": lambda one: one.title,
                "To settle alignment": lambda one: _to_settle(one.alignment),
                "Learned from": lambda one: one.learned_items,
                "Last doubling": lambda one: _cell(one.doubling),
            },
        )
        if any(one.doubling for one in self.results):
            yield (
                "`Last doubling` is what the fitted model gained from the second half of the items "
                "that it learned from. The next doubling usually gains less."
            )
        unsettled = (one for one in self.results if _to_settle(one.alignment) == _OTHERWISE)
        advised = grouped(unsettled, lambda one: one.alignment.advice).items()
        yield Bullets([f"{listing(one.title for one in own)}: {text}" for text, own in advised])


def _to_settle(check: Check) -> str:
    if check.outcome != "inconclusive":
        return "settled"
    return f"about {check.needed:,} more held-out items" if check.needed else _OTHERWISE


def _cell(estimate: Estimate | None) -> Cell:
    return "" if estimate is None else EstimateCell(estimate)
