"""`local/<model>`: a transformers model in this process, read by its probabilities."""

from __future__ import annotations

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from math import fsum, isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

from judgekit.errors import JudgeError, listing
from judgekit.extras import require_extra
from judgekit.llm.budget import Cost, current_tally, note_cached
from judgekit.llm.cache import Cache
from judgekit.llm.model import (
    Answer,
    CallError,
    Model,
    NotSentError,
    Provider,
    Question,
    Short,
    TooLongError,
)
from judgekit.llm.padding import of_like_length
from judgekit.llm.settings import JudgeSettings
from judgekit.llm.weights import Weights, find_weights
from judgekit.text import estimate_tokens

if TYPE_CHECKING:
    from judgekit.llm.engine import Engine, Prepared

SCORING = "weighted-first-reply/1"
"""In every fingerprint and cache key. Raise it with any change to what the engine answers."""

MIN_MASS = 0.01
"""With less probability than this on all the options, the model is not answering the question."""

_PREFIX = "local/"
_USED_SETTINGS = frozenset(
    {"format_version", "model", "name", "family", "context_tokens", "facts"}
    | {"tuned", "learned_from"}
)


class LocalModel(Model):
    """Its weights are loaded when the cache first lacks an answer."""

    writes = False
    is_pinned = True
    uses_gpu = True

    def __init__(self, settings: JudgeSettings) -> None:
        if unused := sorted(settings.model_dump(exclude_defaults=True).keys() - _USED_SETTINGS):
            raise JudgeError(
                f"{settings.rater} is a local judge, which has no use for {listing(unused)}. "
                "Remove that from its settings."
            )
        require_extra("local", needed_by="A local judge")
        super().__init__(settings)
        self._cache = Cache()
        self._source = settings.model.removeprefix(_PREFIX)
        self._batcher = Batcher(lambda: _load_engine(self._weights, settings.context_tokens))
        self._in_flight: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {
            # A folder is known by its content, so that moving it voids no certificate.
            "model": f"local/{self._weights.source}" if self._weights.on_hub else "local folder",
            "revision": self._weights.revision,
            "settings": {"facts": self.settings.facts},
            "scoring": SCORING,
        }

    @property
    def cache_key(self) -> list[Any]:
        return [self._weights.revision, self.settings.context_tokens]

    def settings_for_workers(self, workers: int) -> JudgeSettings:
        """With a folder as an absolute path."""
        if not (folder := Path(self._source)).is_dir():
            return self.settings
        changes = {"model": f"{_PREFIX}{folder.absolute()}", "name": self.name}
        return self.settings.model_copy(update=changes)

    async def ask(self, question: Question) -> Answer:
        if question.short is None:
            raise CallError(f"{self.name} writes no text")
        short = question.short()
        return _answer(await (self._compute if question.fresh else self._recall)(short), short)

    async def _recall(self, short: Short) -> ForwardPass:
        # A forward pass samples nothing, so a repeat is the same question.
        key = [SCORING, *self.cache_key, {"prompt": short.prompt, "options": list(short.options)}]
        # The second of two equal questions waits, and then finds the first one's answer cached.
        async with self._in_flight.setdefault(short.prompt, asyncio.Lock()):
            stored, day = self._cache.get_dated(key)
            if stored:
                note_cached(day)
                return ForwardPass(**stored)
            read = await self._compute(short)
            if isfinite(read.mass):  # An overflow is the device's fault.
                self._cache.set(key, asdict(read))
            return read

    async def _compute(self, short: Short) -> ForwardPass:
        if tally := current_tally():
            tally.count(Cost(calls=1, input_tokens=self._count(short.prompt)))
            raise NotSentError
        return await self._batcher.ask(short)

    @cached_property
    def _count(self) -> Callable[[str], int]:
        """A prompt's tokens. A dry run downloads no tokenizer, and estimates them without one."""
        from judgekit.llm.loading import load_tokenizer, loading
        from judgekit.llm.tokenizer import Tokenizer

        # The run itself says what is wrong with a checkpoint.
        with suppress(JudgeError), loading(self._weights):
            tokenizer = Tokenizer(load_tokenizer(self._weights, local_files_only=True))
            return lambda prompt: len(tokenizer.prompt(prompt)[0])
        return lambda prompt: round(estimate_tokens(prompt))

    @cached_property
    def _weights(self) -> Weights:
        return find_weights(self._source, self._cache)


PROVIDER = Provider(prefixes=("local",), load=LocalModel)


def surprise_of(name: str) -> Callable[[str, str], float | None]:
    """From a prompt and a reply to minus the reply's log probability, where the model can tell."""
    require_extra("local", needed_by="--model")
    store = Cache()
    weights = find_weights(name.removeprefix(_PREFIX), store)
    engine = cache(lambda: _load_engine(weights))

    def surprise(prompt: str, reply: str) -> float | None:
        key = ["total surprise", weights.source, weights.revision, prompt, reply]
        found: float | None = store.get(key)
        if found is None and (found := engine().surprise(prompt, reply)) is not None:
            store.set(key, found)
        return found

    return surprise


def _load_engine(weights: Weights, context_tokens: int | None = None) -> Engine:
    from judgekit.llm.engine import Engine  # Here, as it imports torch.

    return Engine(weights, context_tokens=context_tokens)


def _answer(read: ForwardPass, short: Short) -> Answer:
    if read.problem and read.problem.startswith("too long"):
        raise TooLongError(read.problem, size=estimate_tokens(short.prompt))
    if read.problem:
        raise CallError(read.problem)
    if not isfinite(read.mass):
        raise CallError("the model's output is not a number")
    if read.mass < MIN_MASS:
        raise CallError(
            f"the model put less than {MIN_MASS:.0%} of its probability on the answers "
            f"{listing(short.options)}. Use an instruction-tuned model"
        )
    chances = {meant: read.probabilities[key] / read.mass for key, meant in short.options.items()}
    likeliest = [option for option, chance in chances.items() if chance == max(chances.values())]
    shares = ", ".join(f"{option} {chance:.1%}" for option, chance in chances.items())
    reasoning = short.reasoning.format(mass=f"{read.mass:.0%}", shares=shares)
    if lost := [symbol for symbol in read.lost_symbols if symbol in short.record]:
        reasoning += f" Its tokenizer read these symbols as unknown: {' '.join(lost)}"
    return Answer(
        decision=likeliest[0],
        method="likeliest",
        tied=len(likeliest) > 1,
        probabilities=chances,
        reasoning=reasoning,
    )


@dataclass(frozen=True, kw_only=True)
class ForwardPass:
    """What one forward pass gave, or why there was none. The cache holds these fields."""

    probabilities: dict[str, float] = field(default_factory=dict)
    """That the reply begins with each option. They sum to less than 1."""
    lost_symbols: str = ""
    """Punctuation and symbols of the prompt that the tokenizer has no token for."""
    problem: str | None = None

    @cached_property
    def mass(self) -> float:
        return fsum(self.probabilities.values())


class _PreparedJob(NamedTuple):
    item: Prepared
    future: Future[ForwardPass]


class Batcher:
    """Gathers concurrent questions into batches, and runs them in the thread that owns the engine.

    Nothing here belongs to an event loop, so any loop may ask.
    """

    def __init__(self, load: Callable[[], Engine]) -> None:
        self._engine = cache(load)
        self._waiting: deque[tuple[Short, Future[ForwardPass]]] = deque()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="judgekit-local")

    async def ask(self, question: Short) -> ForwardPass:
        future: Future[ForwardPass] = Future()
        self._waiting.append((question, future))
        try:
            await asyncio.sleep(0)  # Lets the other callers that are ready join this round.
            self._thread.submit(self._answer_waiting)
            return await asyncio.wrap_future(future)
        finally:
            future.cancel()  # A caller that was cancelled leaves no work behind.

    def _answer_waiting(self) -> None:
        if not self._waiting:
            return
        try:
            engine = self._engine()
        except Exception as error:
            for _, future in self._take_waiting():
                _refuse(future, error)
            return
        jobs = []
        for question, future in self._take_waiting():
            try:
                jobs.append(_PreparedJob(engine.prepare(question), future))
            except Exception as error:
                _refuse(future, error)
        for group in _by_prefix(jobs):
            for batch in of_like_length(
                group, lambda job: len(job.item.tokens), engine.batch_tokens
            ):
                if wanted := [job for job in batch if job.future.set_running_or_notify_cancel()]:
                    _run(engine, wanted)

    def _take_waiting(self) -> Iterator[tuple[Short, Future[ForwardPass]]]:
        while self._waiting:
            yield self._waiting.popleft()


def _refuse(future: Future[ForwardPass], error: Exception) -> None:
    if not future.set_running_or_notify_cancel():
        return
    if isinstance(error, CallError):
        future.set_result(ForwardPass(problem=str(error)))
    else:
        future.set_exception(error)


def _by_prefix(jobs: Sequence[_PreparedJob]) -> list[list[_PreparedJob]]:
    """The jobs of each shared prefix, and then all that share none."""
    groups: dict[object, list[_PreparedJob]] = defaultdict(list)
    for job in jobs:
        groups[job.item.prefix].append(job)
    rest = groups.pop((), []) + [group[0] for group in groups.values() if len(group) == 1]
    return [*(group for group in groups.values() if len(group) > 1), rest]


def _run(engine: Engine, batch: Sequence[_PreparedJob]) -> None:
    try:
        answers = engine.answer([job.item for job in batch])
    except Exception as error:
        if len(batch) == 1:
            batch[0].future.set_exception(error)
            return
    else:
        for job, answer in zip(batch, answers, strict=True):
            job.future.set_result(
                ForwardPass(probabilities=answer, lost_symbols=job.item.lost_symbols)
            )
        return
    # The batch may not have fitted in memory. Out here, the exception no longer holds its tensors.
    for job in batch:
        _run(engine, [job])
