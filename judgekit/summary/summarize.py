"""`summarize`: the table that `judgekit score` or `judgekit compare` ends with."""

from judgekit.calibration.certificate import Certificate, load_certificate
from judgekit.files import PathLike
from judgekit.runs.folder import Run, open_run
from judgekit.summary.pairs import PairSummary, summarize_pairs
from judgekit.summary.scores import Summary, summarize_scores


def summarize(
    run: Run | PathLike, *, certificate: Certificate | PathLike | None = None
) -> Summary | PairSummary:
    """A run's means or, for a pairwise run, its win shares. No judge is called.

    Args:
        run: What `score` or `compare` returned, or its folder.
        certificate: Marks the figures as trusted where it stands behind their judge.
    """
    run = run if isinstance(run, Run) else open_run(run)
    certificate = None if certificate is None else load_certificate(certificate)
    return (summarize_pairs if run.pairwise else summarize_scores)(run, certificate)
