"""A leaderboard, and an attempt at its gate, in the terminal."""

from judgekit.leaderboard import prose
from judgekit.leaderboard.record import Attempt
from judgekit.leaderboard.results import Leaderboard
from judgekit.leaderboard.tables import entries_table
from judgekit.terminal import print_list, print_table, say


def print_leaderboard(leaderboard: Leaderboard) -> None:
    say(leaderboard.name, style="bold")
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
    say(_one_line(f"{outcome}: {who} (attempt {attempt.number})"), style=f"bold {colour}")
    for title, found in (("Reasons", attempt.reasons), ("Flags", attempt.flags)):
        print_list(title, [_one_line(f"{one.code}: {one.message}") for one in found])


def _one_line(text: str) -> str:
    """A submitter's text must not start a line, where a CI runner would read it as a command."""
    return " ".join(text.split())
