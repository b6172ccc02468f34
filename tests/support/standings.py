"""A board whose judge gives each episode the score that the test wrote into it."""

import shutil
from copy import copy
from itertools import count, cycle

from judgekit import calibrate, score
from judgekit.files.writing import write_json
from judgekit.leaderboard.gate import gate
from judgekit.ratings.rows import Rating
from judgekit.testing import ScriptedJudge
from tests.support.boards import edit_board, save
from tests.support.scripted import rubric, trajectory

SCENARIOS = 40
JUDGE = ScriptedJudge(quality=lambda request: float(request.view.trajectory.events[0].text[:4]))


class ScriptedBoard:
    def __init__(self, folder, **metric):
        self.path, self._serial = folder / "board.yaml", count()
        write_json(folder / "policy.json", {"name": "plain", "require": ["alignment"]})
        self._calibrate("run", "calibration", **metric)
        write_json(folder / "scenarios.json", [{"id": f"s{i}"} for i in range(SCENARIOS)])
        files = {"run": "run", "certificate": "calibration", "scenarios": "scenarios.json"}
        write_json(self.path, files | {"name": "Town", "episodes": 1, "policy": "policy.json"})

    def _calibrate(self, run, certificate, **metric):
        folder, episodes = self.path.parent, self.episodes("calibrated", [1, 2, 3, 4, 5])
        calibrate(
            score(episodes, judge=JUDGE, out=folder / run, rubric=rubric(**metric)),
            human=save(folder / "people.jsonl", labels("calibrated", [1, 2, 3, 4, 5])),
            out=folder / certificate,
            policy=folder / "policy.json",
            probe_size=0,
            people=["ana"],
        )

    def renew(self, **metric):
        self._calibrate("run-2", "calibration-2", **metric)
        edit_board(self.path, run="run-2", certificate="calibration-2")

    def copied_to(self, folder):
        """Quicker than calibrating again."""
        other = copy(self)
        other.path = shutil.copytree(self.path.parent, folder) / self.path.name
        return other

    def __fspath__(self):
        return str(self.path)

    def episodes(self, system, scores, words=""):
        """The scores repeat over the scenarios. Ids are the same for all, and texts are not."""
        return [
            trajectory(
                f"t{i}",
                f"{value:.2f} take {next(self._serial):04} {'la ' * (i % 7)}{words}",
                system=system,
                scenario=f"s{i}",
            )
            for i, value in zip(range(SCENARIOS), cycle(scores))
        ]

    def submit(self, system, scores, *, team=None, words=""):
        return gate(self.episodes(system, scores, words), board=self.path, team=team, judge=JUDGE)

    def label(self, rows):
        edit_board(self.path, labels=[save(self.path.parent / "labels.jsonl", rows).name])


def labels(system, scores, **fields):
    return [
        Rating(
            trajectory=f"t{i}", system=system, metric="quality", rater="ana", score=value, **fields
        )
        for i, value in zip(range(SCENARIOS), cycle(scores))
    ]
