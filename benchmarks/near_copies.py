"""How often the gate takes honest town episodes for near-copies, and how many real ones it finds.

python -m benchmarks.near_copies
"""

import sys
from collections import Counter, defaultdict
from itertools import combinations
from random import Random

from fixtures.town.episodes import generate
from judgekit.leaderboard.checks.copies import events_of, is_near_copy
from judgekit.trajectory.models import Event

SCENARIOS, EPISODES = 16, 50
"""The first episode of each system and scenario is the demo's."""


def main() -> int:
    rng, counts, by_scenario = Random(0), Counter[str](), defaultdict(list)
    for episode in generate(scenarios=SCENARIOS, episodes=EPISODES):
        events = events_of(episode)
        by_scenario[episode.scenario_id].append(events)
        padded = list(episode.events)
        padded.insert(rng.randrange(len(padded) + 1), Event(kind="observe", text="A dog barks."))
        copy = episode.model_copy(update={"events": tuple(padded)})
        counts["copies with one event added"] += 1
        counts["  found"] += is_near_copy(events, events_of(copy))
    for group in by_scenario.values():
        for one, other in combinations(group, 2):
            counts["pairs of honest runs of a scenario"] += 1
            counts["  taken for near-copies"] += is_near_copy(one, other)
            counts["  identical by chance"] += one == other
            shared = sum(event in other for event in one) / max(len(one), len(other))
            counts["  with 80% of their events in common"] += shared >= 0.8
    for name, count in counts.items():
        print(f"{name}: {count:,}")
    missed = counts["copies with one event added"] - counts["  found"]
    return int(bool(missed or counts["  taken for near-copies"]))


if __name__ == "__main__":
    sys.exit(main())
