"""From the learning part to a judge's settings: a fitted model, or a given judge adjusted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import mode

from judgekit.errors import BudgetError, JudgeError, listing
from judgekit.judges.protocol import Judge
from judgekit.llm.budget import Budget, current_ledger, use_ledger
from judgekit.llm.settings import JudgeSettings, Settings
from judgekit.ratings.calls import grouped
from judgekit.runs.executor import is_dry_run, stop_if_dry_run
from judgekit.runs.scheduler import Progress
from judgekit.stats.estimate import Estimate
from judgekit.tuning.adjusting import FITTED, Search
from judgekit.tuning.choosing import Candidate, choose, gain_over
from judgekit.tuning.fitting import Fit, encoder_for, fit
from judgekit.tuning.lessons import Lesson
from judgekit.tuning.split import halved, lack_of

_FOR_TRIALS = 2 / 3
"""Of the budget that is left. The rest is for the tuned judge's answers on the held-out part."""


@dataclass
class Learner:
    """`fit` and `adjust` give the judge's settings, and leave the rest of what they found here."""

    lessons: Sequence[Lesson]
    stem: str
    seed: int
    encoder: str | None
    notes: list[str]
    concurrency: int
    progress: Progress | None
    files: Mapping[str, bytes] = field(default_factory=dict)
    chosen: dict[Lesson, str] = field(default_factory=dict)
    """Without the lessons on which the judge stays as it is."""
    doubling: dict[Lesson, Estimate] = field(default_factory=dict)
    """Where a fitted model answers: what it gained from the second half of its labels."""

    def fit(self) -> Settings:
        if is_dry_run():
            stop_if_dry_run(self._fitting_note())
        self._use(fitted := self._fit(self.lessons), self.lessons)
        self.chosen = dict.fromkeys(self.lessons, FITTED)
        for name, own in grouped(self.lessons, lambda one: one.metric.name).items():
            tuned = {one.criterion for one in own}
            rest = [x.name for x in own[0].metric.checklist if not x.fact and x.name not in tuned]
            if rest and None not in tuned:
                note = f"{name} gets no overall score until it is also tuned on {listing(rest)}."
                self.notes.append(note)
        return JudgeSettings(model=fitted.model)

    def adjust(self, judge: Judge, settings: Settings, known: Collection[str]) -> Settings:
        """`known` are the scenarios that the judge has learned from before."""
        pace = {"concurrency": self.concurrency, "progress": self.progress}
        searches = {lesson: Search(judge, lesson, **pace) for lesson in self.lessons}
        if is_dry_run():
            for search in searches.values():
                search.count_calls()
            stop_if_dry_run(
                "Examples and rewordings are counted at their most. If any is chosen, the held-out "
                "part is asked once more.",
                self._fitting_note(),
            )
        untuned = {}
        for lesson, search in searches.items():
            given = untuned[lesson] = search.ask()
            causes = [one.error for one in given.values() if one.status == "failed"]
            if 2 * len(causes) > len(given):  # Or a server that is down would lose to anything.
                raise JudgeError(
                    f"{judge.name} failed on {len(causes)} of {len(given)} labelled items of "
                    f"{lesson.title}: {mode(causes)}. Mend that, and tune again."
                )
        fitted, adjustments = self._optional_fit(), {}
        for place, (lesson, search) in enumerate(searches.items()):
            tried: list[Candidate] = []
            cheap = (fitted.model, fitted.answers[lesson]) if fitted else ()
            # Equal parts of the trials' share, as a share of what is left by then.
            with self._allowance(lesson, _FOR_TRIALS / (len(searches) - place * _FOR_TRIALS)):
                # A spent budget leaves those before it.
                tried.extend(search.candidates(untuned[lesson], *cheap))
            if best := choose(lesson.kind, untuned[lesson], tried, known):
                self.chosen[lesson], adjustments[lesson] = best.name, best.adjustment
        if fitted and (using := [lesson for lesson, one in adjustments.items() if one.fitted]):
            self._use(fitted, using)
        return settings.model_copy(update={"tuned": (*settings.tuned, *adjustments.values())})

    def _fitting_note(self) -> str:
        return (
            "With the `local` extra, a model is fitted on this machine, which takes no call. It "
            f"loads the encoder {self.encoder or encoder_for(self.lessons)}, and downloads it if "
            "it is absent."
        )

    def _fit(self, lessons: Sequence[Lesson]) -> Fit:
        return fit(lessons, self.stem, encoder=self.encoder, progress=self.progress)

    def _optional_fit(self) -> Fit | None:
        try:
            return self._fit(self.lessons)
        except JudgeError as error:
            if self.encoder:
                raise
            self.notes.append(f"No local model was tried. {error}")
            return None

    def _use(self, fitted: Fit, lessons: Sequence[Lesson]) -> None:
        """Keeps its file, and compares it with a fit to half of the labels, on those."""
        self.files = fitted.files
        halves = {half: one for one in lessons if not lack_of(half := halved(one, self.seed))}
        for half, before in (self._fit(list(halves)).answers if halves else {}).items():
            after = {one: fitted.answers[halves[half]][one] for one in before}
            self.doubling[halves[half]] = gain_over(half.kind, after, before)

    @contextmanager
    def _allowance(self, lesson: Lesson, share: float) -> Iterator[None]:
        """A budget that has refused one call refuses all, so trials get one of their own."""
        whole = current_ledger()
        if not isinstance(whole, Budget) or whole.limit is None:
            yield
            return
        part = Budget(share * max(whole.limit - (whole.spent.most_usd or 0), 0))
        try:
            with use_ledger(part):
                yield
        except BudgetError:
            self.notes.append(f"The budget ended the trials for {lesson.title} early.")
        finally:
            whole.spent += part.spent
            whole.cached += part.cached
