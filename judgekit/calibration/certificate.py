"""A certificate, and the folder that keeps it with the rows and runs that it rests on."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import ModelWrapValidatorHandler, PrivateAttr, model_validator

from judgekit.calibration.certificate_v1 import reworked
from judgekit.calibration.checks.registry import contradictions
from judgekit.calibration.describe import describe_certificate
from judgekit.calibration.findings import WORST_FIRST
from judgekit.calibration.result import Result, Verdict, Verdicts
from judgekit.document.blocks import Block
from judgekit.document.terminal import Printable
from judgekit.errors import listing
from judgekit.files.models import FormatVersion, Versioned, digest, read_model, validate
from judgekit.files.reading import PathLike, json_lines, read_text
from judgekit.files.writing import Output, json_line, json_text, marked_by
from judgekit.judges.protocol import Fingerprint
from judgekit.ratings.rows import Preference, Rating
from judgekit.runs.folder import Run, is_run, open_run
from judgekit.stats.estimate import flat_row
from judgekit.trajectory.scenario import Scenario

CERTIFICATE_FILE = "certificate.json"

REPORT_FILE = "report.html"
_GENERATOR = b'<meta name="generator" content="judgekit">'

# In a folder of their own, as `--out` may be where the user keeps files of these names.
_SCORES, _LABELS, _RUNS = "joined/scores.jsonl", "joined/labels.jsonl", "joined/runs.json"


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Whether a certificate stands behind a judge's scores, and why in plain words."""

    trusted: bool
    note: str
    length_range: tuple[float, float] | None = None
    verdict: Verdict | None = None
    """Where it has one on this very judge."""


@dataclass
class _Origin:
    """It takes no part in comparing two certificates."""

    folder: Path | None = field(default=None, compare=False)


class Certificate(Printable, Verdicts, Versioned):
    """The outcome of a calibration."""

    format_version: FormatVersion = 2
    _origin: _Origin = PrivateAttr(default_factory=_Origin)

    @model_validator(mode="wrap")
    @classmethod
    def _follows_from_its_evidence(cls, data: Any, build: ModelWrapValidatorHandler[Self]) -> Self:
        self = build(data)
        if isinstance(data, dict) and data.get("format_version") == 1:
            results = tuple(reworked(one, self.provenance.policy) for one in self.results)
            self = self.model_copy(update={"results": results})
        if problem := next(self._contradictions(), None):
            raise ValueError(
                f"this certificate contradicts itself, as if it had been edited: {problem}. "
                "Restore it, or run `judgekit calibrate` again with --force."
            )
        return self

    def _contradictions(self) -> Iterator[str]:
        policy, sources = self.provenance.policy, set(self.provenance.label_sources)
        # Without the defaults that a later release adds to a policy.
        stored = (policy.model_dump(mode="json", exclude_unset=only) for only in (False, True))
        if self.provenance.policy_hash not in map(digest, stored):
            yield "its policy is not the one that it was issued under"
        for result in self.results:
            who = f"for {result.judge} on {result.title}"
            claims = ((result, policy.claim), (result.these_scenarios, "these_scenarios"))
            for one, claim in ((one, claim) for one, claim in claims if one):
                if one.claim != claim:
                    yield f"{who}, the claim is {one.claim}, not {claim}"
                yield from (f"{who}, {problem}" for problem in contradictions(one, result, policy))
        passed = [r.checks["labels"].satisfies for r in self.results if r.counts.get("labels")]
        refused = sources - set(policy.sources)
        # The sources are those of all metrics together.
        if refused and (any(passed) if refused == sources else all(passed)):
            yield f"the check labels says pass, but the policy refuses {listing(sorted(refused))}"

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of any judge on any metric. An unlabelled criterion lacks evidence."""
        return _worst(self.results)

    def folder(self) -> "CalibrationFolder | None":
        """Where it was read or written, with the rows that it rests on."""
        path = self._origin.folder
        return CalibrationFolder(path=path, certificate=self) if path else None

    def standing(
        self,
        fingerprint: Fingerprint,
        metric: str,
        judge: str,
        scenarios: Iterable[Scenario | None] = (None,),
    ) -> Standing:
        """What this says of a judge's scores on `scenarios`, where None is an unknown one.

        The fingerprint identifies the judge. Its name only serves to explain a mismatch.
        """
        results = [result for result in self.results if result.metric == metric]
        results.sort(key=lambda result: result.judge != judge)
        if own := [one for one in results if one.fingerprint_digest == fingerprint.digest]:
            return self._standing([one for one in own if one.judge == own[0].judge], scenarios)
        if not results or results[0].judge != judge:
            note = f"the certificate holds nothing for {judge} on {metric}"
        elif results[0].fingerprint is None:
            note = (
                "the certificate is for recorded scores, and nothing shows this to be their judge"
            )
        else:
            changes = "; ".join(results[0].fingerprint.changes_to(fingerprint))
            note = f"the certificate is void, because the judge has changed: {changes}"
        return Standing(trusted=False, note=note)

    def _standing(self, results: list[Result], scenarios: Iterable[Scenario | None]) -> Standing:
        """A checklist's score rests on every criterion that the judge answers."""
        first, policy = results[0], self.provenance.policy
        verdict, unlabelled = _worst(results), first.unlabelled_criteria
        trusted = verdict is Verdict.TRUSTED
        note = f"{verdict.words} under the {policy.name} policy"
        if self.provenance.label_sources != ("human",):
            note += f", on {' and '.join(self.provenance.label_sources)} labels"
        if causes := [r.criterion for r in results if r.criterion and r.verdict is verdict]:
            note += "" if trusted else f", because of {listing(causes)}"
        if unlabelled:
            note += f", with no labels for {listing(unlabelled)}"
        required = (name for name in policy.require if name in first.checks)
        if idle := [name for name in required if first.checks[name].outcome == "not_applicable"]:
            note += f", with no test of {' or '.join(idle)} for a categorical metric"
        if first.claim == "these_scenarios":
            note += ", for the calibrated scenarios only"
            asked = list(scenarios)
            if names := sorted({name for one in results for name in _uncovered(one, asked)}):
                trusted, note = False, f"{note}, which leaves out {listing(names)}"
        ranges = [one.length_range for one in results if one.length_range]
        lengths = (max(low for low, _ in ranges), min(top for _, top in ranges)) if ranges else None
        return Standing(trusted=trusted, note=note, length_range=lengths, verdict=verdict)

    def rows(self) -> list[dict[str, Any]]:
        """One for each result: the verdict, its statistics and each check's outcome."""
        return [
            flat_row(
                judge=result.judge,
                metric=result.metric,
                level=result.level,
                criterion=result.criterion,
                verdict=result.verdict.value,
                claim=result.claim,
                items=result.counts["items"],
                **result.statistics,
                **{f"check_{name}": check.outcome for name, check in result.checks.items()},
            )
            for result in self.results
        ] or [  # People's labels alone.
            flat_row(
                metric=a.metric, criterion=a.criterion, claim=a.claim, human_alpha=a.among_people
            )
            for a in self.agreement
        ]

    def describe(self) -> Iterator[Block]:
        return describe_certificate(self)


def _worst(results: Sequence[Result]) -> Verdict:
    verdicts = {result.verdict for result in results}
    if not results or any(result.unlabelled_criteria for result in results):
        verdicts.add(Verdict.INSUFFICIENT_EVIDENCE)
    return min(verdicts, key=WORST_FIRST.index)


def _uncovered(result: Result, scenarios: Iterable[Scenario | None]) -> Iterator[str]:
    hashes = set(result.scenario_hashes)
    for scenario in scenarios:
        if scenario is None:
            yield "an unnamed one"
        elif scenario.id not in result.scenarios:
            yield scenario.id
        elif scenario.content_hash() not in hashes:
            yield f"{scenario.id} (its content is not what was calibrated)"


def load_certificate(certificate: Certificate | PathLike) -> Certificate:
    """Read a certificate from its file, or from the folder that `calibrate` wrote."""
    if isinstance(certificate, Certificate):
        return certificate
    path = Path(certificate)
    file = path / CERTIFICATE_FILE if path.is_dir() else path
    found = read_model(Certificate, file)
    found._origin.folder = file.absolute().parent
    return found


class _RunPaths(Versioned):
    runs: tuple[str, ...]
    """Relative to the calibration's folder, so that they can be moved together."""


@dataclass(frozen=True, kw_only=True)
class CalibrationFolder:
    """Opened for reading. A certificate that was copied alone has no rows and no runs."""

    path: Path
    certificate: Certificate

    def scores(self) -> list[Rating]:
        """The judges' rows, each with its system and scenario. There are none for pairs."""
        return self._rows(_SCORES)

    def labels(self) -> list[Rating]:
        """The labels that match a scored trajectory. There are none for pairs."""
        return self._rows(_LABELS)

    def runs(self) -> list[Run]:
        """Those of the calibrated runs that are still to be found."""
        if not (file := self.path / _RUNS).is_file():
            return []
        paths = ((self.path / run).resolve() for run in read_model(_RunPaths, file).runs)
        return [open_run(path) for path in paths if is_run(path)]

    def _rows(self, name: str) -> list[Rating]:
        if not (file := self.path / name).is_file():
            return []
        rows = json_lines(read_text(file), file=file)
        return [validate(Rating, row, file=file, line=line) for line, row in rows]


def open_calibration(path: PathLike) -> CalibrationFolder:
    """The folder that `calibrate` wrote."""
    return CalibrationFolder(path=Path(path), certificate=load_certificate(path))


def calibration_around(table: PathLike) -> CalibrationFolder | None:
    """The one whose joined scores or labels a table is, if any."""
    folder = (file := Path(table).absolute()).parent.parent
    is_own = file in (folder / _SCORES, folder / _LABELS) and (folder / CERTIFICATE_FILE).is_file()
    return open_calibration(folder) if is_own else None


def report_output(file: Path, *, default: bool = True) -> Output:
    """Under a name of the user's choice, a page from before the seals may well be edited."""
    return Output("report", {file: None}, (), lambda _: default and _GENERATOR in file.read_bytes())


def calibration_output(out: Path, inputs: Sequence[object] = ()) -> Output:
    file = out / CERTIFICATE_FILE
    parts = {out / _SCORES: Rating, out / _LABELS: Rating, out / _RUNS: _RunPaths}
    return Output("calibration", {**parts, file: Certificate}, inputs, marked_by(file, "results"))


def save_calibration(
    out: Path,
    certificate: Certificate,
    *,
    runs: Iterable[PathLike],
    scores: Iterable[Rating | Preference],
    labels: Iterable[Rating | Preference],
) -> None:
    """Write the certificate, where its runs are, and those of its rows that are ratings."""
    paths = _RunPaths(runs=tuple(_relative(Path(run).resolve(), out.resolve()) for run in runs))
    file = out / CERTIFICATE_FILE
    earlier = file.read_bytes() if file.is_file() else None
    calibration_output(out).write(
        (json_line(row.to_json()) for row in scores if isinstance(row, Rating)),
        (json_line(row.to_json()) for row in labels if isinstance(row, Rating)),
        json_text(paths.model_dump(mode="json")),
        json_text(certificate.to_json()),
    )
    certificate._origin.folder = out.absolute()
    if earlier not in (None, file.read_bytes()):  # Or the page would show the old verdicts.
        report_output(out / REPORT_FILE).withdraw()


def _relative(path: Path, folder: Path) -> str:
    """No relative path leads to another drive."""
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()
