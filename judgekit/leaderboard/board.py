"""A board: its file, which fixes what every entry is held to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from judgekit.calibration.certificate import Certificate, load_certificate
from judgekit.calibration.checks.registry import load_policy
from judgekit.calibration.inputs.levels import criteria_in, refuse_mixed_levels, yes_no_metrics
from judgekit.calibration.policy import DEFAULT_POLICY, Policy
from judgekit.errors import InputError, listing, suggest
from judgekit.files.models import Name, Versioned
from judgekit.files.reading import PathLike, as_path
from judgekit.files.yaml import ParsedFile, read_document
from judgekit.judges.protocol import Fingerprint
from judgekit.leaderboard.expected import Expected
from judgekit.leaderboard.record import ATTEMPTS, RECORD, Attempt, BoardRecord, Terms
from judgekit.metrics.rubric import Metric, require_scales
from judgekit.metrics.yes_no import YES_NO
from judgekit.ratings.known import KnownMetrics
from judgekit.ratings.layout import RATINGS
from judgekit.ratings.read import TableFiles
from judgekit.ratings.rows import Rating
from judgekit.runs.folder import Run, open_run
from judgekit.runs.task import RunKind
from judgekit.trajectory.binding import load_scenarios
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.scenario import Names, Scenario

BOARD_FILE = "board.yaml"
LEAST_DRIFT_SAMPLE = 10


class BoardFile(Versioned):
    """What a maintainer writes. Paths are relative to the file."""

    name: Name | None = None
    """The board's title, if not the rubric's name."""
    run: Name
    """The calibrated run, as `judgekit score` wrote it. It fixes the rubric and the judge."""
    certificate: Name | None = None
    """That run's certificate, as `judgekit calibrate` wrote it. Computed metrics need none."""
    scenarios: Name
    """The file of the scenarios that every submission must play."""
    episodes: int = Field(ge=1, strict=True)
    """How many episodes each scenario needs."""
    judge: Name | None = None
    """The judge's name, where the run has several."""
    metrics: Names = ()
    """The ranked metrics, if not all of the run's."""
    applies: dict[Name, Names] = Field(default_factory=dict)
    """For a metric that is not for every scenario: the ids, or patterns, of those it is for."""
    labels: Names = ()
    """Tables of people's ratings of submissions."""
    people: Names = ()
    """Raters who labelled by themselves, though their labels look like the judge's scores."""
    policy: Name = DEFAULT_POLICY
    """The policy that the certificate must have been issued under: a built-in one or a file."""
    min_coverage: float = Field(default=0.99, ge=0, le=1)
    """The share of each appointment for which each expected agent's place must be recorded."""
    drift_sample: int = Field(default=30, ge=LEAST_DRIFT_SAMPLE, strict=True)
    """Calibrated trajectories to judge again per metric, to see whether the judge has changed."""


class Board:
    """A board's file, with all that it names read and checked."""

    def __init__(self, path: Path) -> None:
        document, folder = read_document(path), path.parent
        self.path = path
        self.record = BoardRecord(path.with_suffix(RECORD))
        self.settings = settings = document.validate(BoardFile)
        with _field(document, "run"):
            self.run = open_run(_beside(folder, settings.run, made_by="score"))
            self.run.require_kind(RunKind)
        with _field(document, "judge"):
            self.judge_name = _judge_name(settings.judge, self.run)
        with _field(document, "metrics"):
            self.metrics = _metrics(settings.metrics, self.run)
            self.judged = [metric for metric in self.metrics if not metric.is_computed]
            """The ranked metrics that rest on the judge, and so on its certificate."""
        with _field(document, "certificate"):
            self.certificate: Certificate | None = None
            if settings.certificate:
                file = _beside(folder, settings.certificate, made_by="calibrate")
                self.certificate = load_certificate(file)
            elif self.judged:
                names = listing(metric.name for metric in self.judged)
                raise InputError(
                    f"this is missing. Only a computed metric needs none, not {names}."
                )
        with _field(document, "policy"):
            named = folder / settings.policy
            is_file = bool(named.suffix) or named.is_file()
            # The checks of a user's own probes are known only from the certificate.
            extra = self.certificate.provenance.policy.named if self.certificate else ()
            self.policy = load_policy(named if is_file else settings.policy, extra_checks=extra)
        with _field(document, "scenarios"):
            found = load_scenarios(_beside(folder, settings.scenarios))
            self.scenarios = (found,) if isinstance(found, Scenario) else found
        with _field(document, "applies"):
            self.applies = _applies(settings.applies, self.metrics, self.scenarios)
            """By ranked metric, the ids of the scenarios on which it is required."""

    def __repr__(self) -> str:
        return f"Board({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def labels(self) -> list[Rating]:
        """People's ratings of submissions, or of their units."""
        files = [self.path.parent / file for file in self.settings.labels]
        tables = TableFiles(files, RATINGS, "human")
        defined = {metric.name: metric for metric in self.run.rubric.metrics}
        criteria = criteria_in(defined, (), ())
        refuse_mixed_levels(answers := tables.answers(list(defined), criteria))
        kinds = {name: metric.scale for name, metric in defined.items()}
        kinds |= dict.fromkeys(yes_no_metrics(defined, (), answers), YES_NO)
        return tables.read(KnownMetrics(kinds=kinds, criteria=criteria)).rows

    @cached_property
    def calibrated(self) -> list[Trajectory]:
        """The trajectories that the judge was calibrated on."""
        return self.run.trajectories()

    @cached_property
    def expected(self) -> Expected:
        """The units that each scenario calls for, as the calibrated run shows them."""
        return Expected(self.metrics, self.scenarios, self.run, self.judge_name)

    @property
    def policy_mismatch(self) -> str | None:
        """How the certificate departs from the policy, as the rest of a sentence about it."""
        if not (self.certificate and self.judged):
            return None
        issued = self.certificate.provenance.policy
        found, asked = _content(issued), _content(self.policy)
        parts = ", ".join(name for name in asked if asked[name] != found[name])
        differs = f"differs from the board's ({self.policy.name}) in {parts}"
        return f"was issued under a policy ({issued.name}) that {differs}" if parts else None

    @cached_property
    def terms(self) -> Terms:
        return Terms(
            fingerprints={name: self.fingerprint(name).digest for name in self.applies},
            scenarios={one.id: one.content_hash() for one in self.scenarios},
            applies=self.applies,
            episodes=self.settings.episodes,
            min_coverage=self.settings.min_coverage,
        )

    def fingerprint(self, metric: str) -> Fingerprint:
        """The judge's, when it scored the calibrated run."""
        return self.run.fingerprint(self.judge_name, metric)

    def scenarios_for(self, metric: str) -> list[Scenario]:
        return [scenario for scenario in self.scenarios if scenario.id in self.applies[metric]]

    def metrics_for(self, scenario: str | None) -> list[Metric]:
        return [metric for metric in self.metrics if scenario in self.applies[metric.name]]

    def attempts(self) -> list[Attempt]:
        """The whole record in order, with refusals and attempts under earlier terms."""
        return self.record.attempts()

    def admitted(self) -> list[Attempt]:
        """With those that were withdrawn, or admitted under earlier terms."""
        return [attempt for attempt in self.attempts() if attempt.admitted]

    def is_current(self, attempt: Attempt) -> bool:
        """Whether it was judged under the board's present terms."""
        return attempt.terms == self.terms

    def fits(self, attempt: Attempt) -> bool:
        """Where only the judge has changed, the record holds all that it takes to enter again."""
        judge = {"fingerprints": self.terms.fingerprints}
        return attempt.terms.model_copy(update=judge) == self.terms

    def run_of(self, attempt: Attempt) -> Run:
        if attempt.run is None:
            raise InputError("a refused attempt has no run.", file=self.path)
        return open_run(self.record.folder / attempt.run)


def load_board(path: Board | PathLike) -> Board:
    """From its file, or from a folder that holds a `board.yaml`."""
    if isinstance(path, Board):
        return path
    file = as_path(path, "board")
    board = Board(file / BOARD_FILE if file.is_dir() else file)
    if not (own := board.record.folder / ATTEMPTS).exists() and (found := _record_elsewhere(board)):
        raise InputError(
            f"this board has no record, and {found} is that of the same board under another "
            f"path. Use the board's file there, or move that folder to {own.parent}. "
            f"If this is a new board, start its record with an empty {own}.",
            file=board.path,
        )
    return board


def _record_elsewhere(board: Board) -> str | None:
    """A record is found by its board's path, so a renamed, moved or copied file would lose it."""
    home, settings = board.path.parent, board.settings
    named = filter(None, (settings.run, settings.certificate, settings.scenarios))
    for folder in dict.fromkeys([home, *((home / path).parent for path in named)]):
        pattern = f"*{RECORD}/{ATTEMPTS}"
        for file in sorted([*folder.glob(pattern), *folder.glob(f"*/{pattern}")]):
            if _belongs_to(board, BoardRecord(file.parent)):
                return os.path.normpath(file.parent)
    return None


def _belongs_to(board: Board, record: BoardRecord) -> bool:
    files = (record.folder.with_suffix(ending) for ending in (".yaml", ".yml", ".json"))
    owner = next((file for file in files if file.is_file()), None)
    is_beside = record.folder.parent.samefile(board.path.parent)
    try:
        terms = [attempt.terms for attempt in record.attempts()]
        theirs = owner and read_document(owner).validate(BoardFile)
    except InputError:  # Another board's fault must not stop this one.
        return is_beside and not owner
    if not theirs:  # The file may have been edited as well as renamed.
        return any(one.scenarios.keys() & board.terms.scenarios.keys() for one in terms)
    if is_beside and theirs == board.settings:
        return bool(terms)
    return theirs.name == board.settings.name and board.terms in terms


def _beside(folder: Path, named: str, *, made_by: str | None = None) -> Path:
    """A path in the board's file. The usual slip is to write it as on the command line."""
    if not (path := folder / named).exists():
        making = f" `judgekit {made_by}` makes it." if made_by else ""
        raise InputError(f"{path} does not exist. Paths are relative to this file.{making}")
    return path


@contextmanager
def _field(document: ParsedFile, name: str) -> Iterator[None]:
    """Says where in the board's file the cause of an error stands."""
    try:
        yield
    except InputError as error:
        line = document.line_of([name])
        raise InputError(f"{name}: {error}", file=document.file, line=line) from None


def _metrics(named: tuple[str, ...], run: Run) -> tuple[Metric, ...]:
    """A run keeps only the part of its rubric that it scored."""
    scored = [metric.name for metric in run.rubric.metrics]
    if absent := [name for name in named if name not in scored]:
        raise InputError(
            f"the run did not score {listing(map(repr, absent))}, only {', '.join(scored)}. "
            "Rank what it scored, or score and calibrate the judge on the rest too."
        )
    metrics = run.rubric.only(named or scored).metrics
    require_scales(metrics, "A board")
    return metrics


def _judge_name(named: str | None, run: Run) -> str:
    if named is None and len(run.judges) > 1:
        raise InputError(f"the run has several judges ({listing(run.judges)}). Name one here.")
    if named is not None and named not in run.judges:
        raise InputError(f"the run has no judge {named!r}. {suggest(named, run.judges)}")
    return named or next(iter(run.judges))


def _content(policy: Policy) -> dict[str, Any]:
    fields = policy.model_dump(exclude={"format_version", "name", "description", "thresholds"})
    unordered = {name: set(value) for name, value in fields.items() if isinstance(value, tuple)}
    return fields | unordered | {k: v for k, v in policy.thresholds if k != "assumed_alpha"}


def _applies(
    patterns: dict[str, tuple[str, ...]],
    metrics: tuple[Metric, ...],
    scenarios: tuple[Scenario, ...],
) -> dict[str, tuple[str, ...]]:
    names = [metric.name for metric in metrics]
    for name in patterns.keys() - names:
        raise InputError(f"{name!r} is not a ranked metric. {suggest(name, names)}")
    applies = {}
    for metric in metrics:
        ids = [one.id for one in scenarios if _can_be_rated(one, metric)]
        if metric.name in patterns:
            ids = [id for pattern in patterns[metric.name] for id in _matching(pattern, ids)]
        if not ids:
            raise InputError(f"{metric.name} applies to no scenario. Leave it out of `metrics`.")
        applies[metric.name] = tuple(sorted(set(ids)))
    if idle := [s.id for s in scenarios if not any(s.id in ids for ids in applies.values())]:
        raise InputError(f"no metric applies to {listing(idle)}. Add one, or drop the scenario.")
    return applies


def _can_be_rated(scenario: Scenario, metric: Metric) -> bool:
    """These two are for the scenario to give. All else is the submission's."""
    lacking = {one for one in ("appointments", "requirements") if not getattr(scenario, one)}
    units = {f"{scope}s" for scope in metric.scopes}
    return lacking.isdisjoint(metric.needs) and not units <= lacking


def _matching(pattern: str, ids: list[str]) -> list[str]:
    if found := [id for id in ids if id == pattern or fnmatchcase(id, pattern)]:
        return found
    raise InputError(f"{pattern!r} fits no scenario that can be rated. {suggest(pattern, ids)}")
