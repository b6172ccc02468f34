"""A leaderboard in the terminal."""

from judgekit.leaderboard import prose
from judgekit.leaderboard.results import Leaderboard
from judgekit.leaderboard.tables import entries_table
from judgekit.terminal import print_list, print_table, say


def print_leaderboard(leaderboard: Leaderboard) -> None:
    print_standings(leaderboard)
    for title, lines in prose.closing(leaderboard).items():
        print_list(title, lines)


def print_standings(leaderboard: Leaderboard) -> None:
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
