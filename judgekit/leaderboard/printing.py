"""A leaderboard, and an attempt at its gate, in the terminal."""

from collections.abc import Sequence

from judgekit.leaderboard import prose
from judgekit.leaderboard.record import Attempt, Placing, Reason, is_unready
from judgekit.leaderboard.results import Leaderboard
from judgekit.leaderboard.tables import entries_table
from judgekit.terminal import print_list, print_table, say


def print_leaderboard(leaderboard: Leaderboard) -> None:
    say(leaderboard.name, style="bold")
    if unranked := prose.unranked(leaderboard):
        say(unranked, style="yellow")
    for standings in leaderboard.metrics:
        say(f"\n{standings.metric} ({prose.direction(standings)})", style="bold")
        say(prose.headline(standings))
        say(prose.trust(standings), style=None if standings.trusted else "yellow")
        if standings.entries:
            print_table(*entries_table(standings))
        for remark in prose.remarks(standings):
            say(remark)
    for title, lines in prose.closing(leaderboard).items():
        print_list(title, lines)


def print_attempt(attempt: Attempt) -> None:
    outcome, colour = ("Admitted", "green") if attempt.admitted else ("Refused", "red")
    who = attempt.system + ("" if attempt.team == attempt.system else f" of {attempt.team}")
    if is_unready(attempt.reasons):
        print_unready(f"{who} was not admitted")
    else:
        say(_one_line(f"{outcome}: {who} (attempt {attempt.number})"), style=f"bold {colour}")
    for metric, placing in attempt.placings.items():
        say(_one_line(f"- {metric}: {_placed(placing)}"))
    if any(placing.against for placing in attempt.placings.values()):
        say("A team holds one entry on each metric, and only a significant gain replaces it.")
    print_findings(attempt.reasons, attempt.flags)


def print_unready(consequence: str) -> None:
    say(_one_line(f"The board is not ready, so {consequence}."), style="bold red")
    say("Its maintainer must mend it. Nothing was recorded, and nothing counts against the team.")


def print_findings(reasons: Sequence[Reason], flags: Sequence[Reason]) -> None:
    for title, found in (("Reasons", reasons), ("Flags", flags)):
        print_list(title, [_one_line(f"{one.code}: {one.message}") for one in found])


def _placed(placing: Placing) -> str:
    if not (old := placing.against):
        return f"{placing.judge_score}, the team's first entry."
    held = f"{old.system} (attempt {old.attempt})"
    if placing.stands:
        return f"{placing.judge_score}, which replaces {held}."
    return f"did not advance, so its score is withheld and {held} stays."


def _one_line(text: str) -> str:
    """A submitter's text must not start a line, where a CI runner would read it as a command."""
    return " ".join(text.split())
