"""`summarize`: the table that `judgekit score` or `judgekit compare` ends with."""

from judgekit.calibration.certificate import Certificate
from judgekit.files import PathLike
from judgekit.runs.folder import Run, open_run
from judgekit.summary.backing import certificate_for
from judgekit.summary.pairs import PairSummary, summarize_pairs
from judgekit.summary.scores import Summary, summarize_scores


def summarize(
    run: Run | PathLike, *, certificate: Certificate | PathLike | None = None
) -> Summary | PairSummary:
    """A run's means and their differences, or a pairwise run's win shares. It calls no judge.

    Args:
        run: What `score` or `compare` returned, or its folder.
        certificate: Marks the figures as trusted where it stands behind their judge. By default
            the one that `judgekit score` or `judgekit compare` was last given for this run.
    """
    run = run if isinstance(run, Run) else open_run(run)
    certificate = certificate_for(run, certificate)
    return (summarize_pairs if run.pairwise else summarize_scores)(run, certificate)
