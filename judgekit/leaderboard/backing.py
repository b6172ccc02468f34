"""What a certificate says of the judge behind one table."""

from collections.abc import Iterable
from typing import Any

from judgekit.calibration.certificate import Certificate, Standing
from judgekit.calibration.prose.findings import shown_checks
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.checks.certificate import policy_mismatch
from judgekit.leaderboard.results import CheckLine
from judgekit.runs.folder import Run
from judgekit.trajectory.scenario import Scenario


def board_backing(board: Board, metric: str) -> dict[str, Any]:
    """As `backing`. The board's policy may have changed since the gate compared it."""
    fields = backing(
        board.certificate, board.run, board.judge_name, metric, board.scenarios_for(metric)
    )
    if mismatch := policy_mismatch(board):
        fields |= {"trusted": False, "certificate": f"the certificate {mismatch}"}
    return fields


def backing(
    certificate: Certificate | None,
    run: Run,
    judge: str,
    metric: str,
    scenarios: Iterable[Scenario | None],
) -> dict[str, Any]:
    """The fields of `Standings` that tell who judged, and whether to believe it."""
    fingerprint = run.fingerprint(judge, metric)
    standing, checks = Standing(trusted=False, note="no certificate was given"), {}
    if certificate:
        standing = certificate.standing(fingerprint, metric, judge, scenarios)
        for result in certificate.results:
            if (result.metric, result.fingerprint_digest) == (metric, fingerprint.digest):
                checks = shown_checks(result)
    return {
        "metric": metric,
        "judge": judge,
        "fingerprint": fingerprint.digest,
        "trusted": standing.trusted,
        "certificate": standing.note,
        "checks": tuple(
            CheckLine(name=name, outcome=check.outcome, summary=check.summary)
            for name, check in checks.items()
        ),
    }
