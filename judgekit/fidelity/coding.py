"""A judge gives each of many short texts a label. It is a run like any other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from judgekit.calibration.certificate import Certificate, load_certificate
from judgekit.files import PathLike, digest
from judgekit.judges.load import JudgeSpec, load_judge
from judgekit.ratings.row import Rating
from judgekit.rubric import Metric, Rubric
from judgekit.runs.folder import Run
from judgekit.runs.forecast import is_dry_run
from judgekit.runs.score import score
from judgekit.trajectory.models import Event, Trajectory


@dataclass(frozen=True, kw_only=True)
class Coding:
    labels: list[str | None]
    """One for each text, and None where the judge gave none."""
    notes: tuple[str, ...]


def code_texts(
    texts: Sequence[str],
    metric: Metric,
    *,
    judge: JudgeSpec,
    certificate: Certificate | PathLike | None = None,
    api_base: str | None = None,
    out: PathLike | None = None,
) -> Coding:
    """Each distinct text is judged once. `out` keeps the run, for `label` and `calibrate`."""
    certificate = None if certificate is None else load_certificate(certificate)
    if not texts:
        return Coding(labels=[], notes=())
    cases = {text: _case(text) for text in texts}
    coder = load_judge(judge, api_base=api_base)
    with TemporaryDirectory(prefix="judgekit-") as scratch:
        run = score(
            list(cases.values()),
            judge=coder,
            rubric=Rubric(name=metric.name, metrics=(metric,)),
            out=scratch if out is None else out,
        )
        by_id = {
            rating.trajectory: rating
            for rating in run.ratings()
            if (rating.metric, rating.rater) == (metric.name, coder.name)
        }
    ratings = [by_id[cases[text].id] for text in texts]
    notes = (*_failures(ratings, metric), _standing(run, coder.name, metric, certificate))
    return Coding(labels=[rating.label for rating in ratings], notes=notes)


def forecast_coding(
    texts: Sequence[str], rubric: Rubric, *, judge: JudgeSpec, api_base: str | None
) -> None:
    """A dry run ends at its first scoring, so that one must hold every metric to be coded."""
    if texts and is_dry_run():
        with TemporaryDirectory(prefix="judgekit-") as scratch:
            cases = [_case(text) for text in dict.fromkeys(texts)]
            score(cases, judge=load_judge(judge, api_base=api_base), rubric=rubric, out=scratch)


def _case(text: str) -> Trajectory:
    event = Event(kind="say", actor="Person", text=text)
    return Trajectory(id=f"text-{digest(text)[:16]}", events=(event,))


def _failures(ratings: Sequence[Rating], metric: Metric) -> list[str]:
    causes = Counter(rating.error for rating in ratings if rating.label is None)
    if not causes:
        return []
    return [
        f"{causes.total():,} of {len(ratings):,} texts got no label on {metric.name}. "
        f"The commonest cause: {causes.most_common(1)[0][0]}"
    ]


def _standing(run: Run, coder: str, metric: Metric, certificate: Certificate | None) -> str:
    subject = f"The coder {coder} is"
    if certificate is None:
        return f"{subject} uncalibrated on {metric.name}: no certificate was given."
    standing = certificate.standing(run.fingerprint(coder, metric.name), metric.name, coder)
    state = "calibrated" if standing.trusted else "uncalibrated"
    return f"{subject} {state} on {metric.name}: {standing.note}."
