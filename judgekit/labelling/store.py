"""One rater's answers: on the disk before they are acknowledged, and never counted twice."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from judgekit.errors import listing, warn
from judgekit.files.writing import refusing_unwritable
from judgekit.labelling.assignments import Assignment
from judgekit.labelling.cards import RaterReply
from judgekit.runs.durable import append_lines, holding
from judgekit.runs.labels import UNDONE, label_files, label_rows
from judgekit.trajectory.whereabouts import fold


class StaleError(Exception):
    """The page has not seen the latest change, as when it is open twice."""


class LabelFile:
    """A rater's open file. A change names its revision, lest it overwrite one that it never saw."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.questions = {one.id: one for card in assignment.cards for one in card.questions}
        self.replies: dict[str, RaterReply] = {}
        """What stands."""
        self.revision = 0
        self._given: dict[str, list[tuple[int, RaterReply]]] = defaultdict(list)
        """The answers to each question that are not undone, and at which revision each came."""
        self._replay()

    @property
    def undo(self) -> tuple[str, RaterReply | None] | None:
        """The question that changed last, and the answer that it had before."""
        if not self.replies:
            return None
        question = max(self.replies, key=lambda id: self._given[id][-1][0])
        *earlier, _ = self._given[question]
        return question, earlier[-1][1] if earlier else None

    def change(
        self, question: str, reply: RaterReply | None, *, revision: int, undo: bool = False
    ) -> None:
        """Answer a question or, with None, withdraw its answer. An `undo` does both."""
        if reply == (standing := self.replies.get(question)):
            return  # A retry.
        if revision != self.revision:
            raise StaleError
        steps = [(standing, True)] if standing and (undo or not reply) else []
        steps += [(reply, False)] if reply else []
        rows = []
        for answer, undone in steps:
            row = self.questions[question].row(answer).model_dump(mode="json", exclude_none=True)
            rows.append(row | {UNDONE: True} if undone else row)
        append_lines(self.assignment.file, rows)
        for answer, undone in steps:
            self._apply(question, None if undone else answer)

    def _replay(self) -> None:
        first = next(iter(self.questions.values()))
        misfits: dict[str, str] = {}
        # Answers under another spelling of the name may lie in another file.
        files = label_files(self.assignment.folder)
        for row, undone, place in label_rows(files, type(first.blank)):
            if fold(row.rater) != fold(self.assignment.rater):
                continue
            id = first.id_of(row)
            # An answer to another queue, or to a larger sample, stays on disk but is not shown.
            question = None if undone else self.questions.get(id)
            reply = question.reply(row) if question else None
            misfits.pop(id, None)
            if question and reply is None:
                misfits[id] = place
            self._apply(id, reply)
        if misfits:
            warn(
                f"{listing(misfits.values())}: the answer is not among those that its metric "
                "offers, so the question is asked again."
            )

    def _apply(self, question: str, reply: RaterReply | None) -> None:
        given = self._given[question]
        if reply is None:
            self.replies.pop(question, None)
            del given[-1:]
        else:
            self.replies[question] = reply
            if not given or given[-1][1] != reply:  # One that an undo brings back is not new.
                given.append((self.revision, reply))
        self.revision += 1


@contextmanager
def open_label_file(assignment: Assignment) -> Iterator[LabelFile]:
    """Open the rater's file, locked against other processes until this one lets go or ends."""
    path = assignment.file
    busy = f"another process or call is serving {assignment.rater}. Use its link, or stop it."
    with holding(path.with_name(f".{path.stem}.lock"), if_busy=busy):
        with refusing_unwritable(path):  # Before anyone answers.
            path.open("ab").close()
        yield LabelFile(assignment)
