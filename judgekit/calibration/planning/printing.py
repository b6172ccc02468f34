"""A plan in the terminal."""

from judgekit.calibration.planning.plan import Plan
from judgekit.terminal import print_table, say


def print_plan(found: Plan) -> None:
    if not found.gaps:
        _print_labels(found)
        return
    gap = found.gaps[0].gap
    say(f"Scenarios for both systems, to find a true gap of {gap:g} four times in five:")
    rows = [(f"{each.scenarios:,}", f"{each.sd:.2f}", each.source) for each in found.gaps]
    print_table(("Scenarios", "SD of differences", "From"), rows)


def _print_labels(found: Plan) -> None:
    headings = ("Raters", "Trajectories", "Scenarios", "Labels", "Minutes each", "Chance")
    rows = [
        (
            *(f"{n:,}" for n in (each.raters, each.trajectories, each.scenarios, each.labels)),
            f"{each.minutes / each.raters:,.0f}",
            f"{each.chance:.0%}" + ("" if each.enough else ", not enough"),
            f"{each.poor_judge_passes:.1%}",
        )
        for each in found.labels
    ]
    print_table((*headings, "Poor judge passes"), rows)
    if not all(each.enough for each in found.labels):
        say("Larger samples were not tried. More raters, scenarios or clearer anchors would help.")
