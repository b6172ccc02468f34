"""`judgekit calibrate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from judgekit.cli.options import (
    ApiBase,
    Concurrency,
    Human,
    PolicyName,
    Scores,
    TablesRubric,
    TablesScale,
)
from judgekit.cli.shared import AsJson, Exit, print_json, progress_bar
from judgekit.terminal import say

_EXITS = {"rejected": Exit.REJECTED, "insufficient_evidence": Exit.INSUFFICIENT_EVIDENCE}


def calibrate(
    scores: Scores,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the certificate.")],
    human: Human = None,
    rubric: TablesRubric = None,
    scale: TablesScale = None,
    policy: PolicyName = "default",
    claim: Annotated[
        Any,
        typer.Option(
            metavar="C",
            parser=str,
            help="What the verdict is about, if not as the policy says: new_scenarios or "
            "these_scenarios.",
        ),
    ] = None,
    probe_size: Annotated[
        int, typer.Option(metavar="N", help="Edits to try for each probe. 0 makes no call.")
    ] = 200,
    concurrency: Concurrency = 16,
    api_base: ApiBase = None,
    as_json: AsJson = False,
) -> None:
    """Measure judges against people, probe those of runs, and write a certificate.

    Exits 0 if every judge is trusted on every metric, 1 if any is rejected, and otherwise 3.
    """
    from judgekit.calibration import calibrate as calibration
    from judgekit.calibration.certificate import CERTIFICATE_FILE

    with progress_bar("Calibrating") as progress:
        certificate = calibration.calibrate(
            scores,
            human=human or None,
            out=out,
            rubric=rubric,
            scale=scale,
            policy=policy,
            claim=claim,
            probe_size=probe_size,
            concurrency=concurrency,
            api_base=api_base,
            announce=announce,
            progress=progress,
        )
    if as_json:
        print_json(certificate.to_json())
        for note in certificate.notes:
            say(f"Note: {note}", stderr=True)
    else:
        certificate.show()
        say(f"\nCertificate: {out / CERTIFICATE_FILE}")
    raise typer.Exit(_EXITS.get(certificate.verdict, Exit.DONE))


def announce(sentence: str) -> None:
    say(sentence, stderr=True)
