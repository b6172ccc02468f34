"""The agreement on decisions, in the terminal."""

from judgekit.labelling.decisions.agreement import Agreement, Side
from judgekit.terminal import print_table, say

_COUNTS = ("Answers", "Cannot tell", "Failed", "Compared")
_RATES = ("Agreement [95%]", "First choice", "Wrote own", "First slot", "Chance")


def print_agreement(measured: Agreement) -> None:
    for part in measured.modules:
        say(f"Module: {part.module}" if part.module else "All modules", style="bold")
        sides = measured.sides(part)
        print_table(("Rater", *_COUNTS, *_RATES), [(name, *_row(side)) for name, side in sides])
    say("Agreement is 1 for always the same choice and 0 for guessing. Intervals are by scenario.")
    say("For the labels it is among their raters, and for a judge it is with those raters.")


def _row(side: Side) -> list[str]:
    counts = side.answers, side.cannot_tell, side.failed, side.compared
    rates = side.first_choice_rate, side.written_rate, side.first_slot_rate
    return [
        *map(str, (*counts, side.agreement)),
        *("-" if rate.value is None else str(rate) for rate in rates),
        "-" if side.chance is None else f"{side.chance:.2f}",
    ]
