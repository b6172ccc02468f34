"""The same cheap access to a file, a folder, a compressed file and a member of an archive."""

import gzip
import io
import json
import os
import shutil
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath
from stat import S_ISREG
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeAlias, TypeGuard, cast

from judgekit.errors import InputError
from judgekit.files.archives import (
    Allowance,
    Folder,
    Opener,
    as_folder,
    refusing_unreadable,
    tar_members,
    zip_members,
)
from judgekit.files.limits import MEGABYTE, LimitError, check_depth, check_record, check_size
from judgekit.files.models import M
from judgekit.files.reading import chunks, decode, decode_start, parse_json, real, text_lines
from judgekit.importers.record import Imported, Record

_HEAD_BYTES = 4096
_SAMPLES = 5
_GZIP_MAGIC = b"\x1f\x8b"
_TAR_MAGIC = (b"ustar\x0000", b"ustar  \x00")
_JSON_LINES = (".jsonl", ".ndjson")

Entry: TypeAlias = Path | Opener | Folder
"""A file or a folder on disk; a file in an archive, or a pipe's content; a folder in an archive."""


class Source:
    """What an importer reads. Content is cached, so every importer may look before one reads.

    Children are made afresh each time, so a walk holds one file's content at a time.
    """

    def __init__(
        self,
        entry: Entry,
        *,
        name: str,
        label: str,
        id: str,
        parent: "Source | None" = None,
        fence: Path | None = None,
    ) -> None:
        if fence and isinstance(entry, Path) and not real(entry).is_relative_to(fence):
            problem = "this link leads outside its folder. Put the file itself there."
            raise InputError(problem, file=entry)
        self._entry, self._fence = entry, fence
        self.name = name
        self.label = label
        """The path as messages show it."""
        self.id = id
        """The id of a trajectory that is this whole source."""
        self.parent = parent
        self.prefix = f"{id}/"
        """What the ids of its children start with."""
        self.columns: Mapping[str, str] = parent.columns if parent else {}
        """For tables: the column that the user named for each field."""
        self.map: Source | None = parent.map if parent else None
        """For towns: the folder that the user named as the map."""
        self._depth: int = parent._depth + 1 if parent else 0
        archive = None if isinstance(entry, Path) else parent
        self._allowance: Allowance = archive._allowance if archive else Allowance(label)
        self._outermost: Entry = archive._outermost if archive else entry

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    def error(self, problem: str) -> InputError:
        return InputError(problem, file=self.label)

    def holding(self, value: Any) -> Record:
        """A value that stands for this whole source."""
        return Record(value, self.label, self.id)

    def imported(self, **fields: Any) -> Imported:
        """The trajectory that is this whole source."""
        return self.holding(None).imported(**fields)

    def validate(self, model: type[M]) -> M:
        """Build `model` from its JSON."""
        return self.holding(self.json).validate(model)

    @property
    def real_path(self) -> Path | None:
        """Where it lies on disk, with links followed. None in an archive."""
        return real(self._entry) if isinstance(self._entry, Path) else None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, through gzip where they are compressed, and within the limit on size."""
        with self._unmeasured() as stream:
            if isinstance(self._entry, Path):
                check_size(self._entry.stat().st_size, file=self.label)
            if isinstance(stream, gzip.GzipFile):
                self._allowance.measure(self.label, stream)
            yield stream

    @contextmanager
    def _unmeasured(self) -> Iterator[IO[bytes]]:
        with refusing_unreadable(self.label), _open(self._entry) as stream:
            compressed = stream.read(2) == _GZIP_MAGIC
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if compressed else stream

    def read(self) -> bytes:
        with self.open() as stream, _open(self._outermost) as file:
            packed = file.seek(0, os.SEEK_END)
            for _ in chunks(stream):
                check_record(stream.tell(), file=self.label, packed=packed)
            stream.seek(0)
            # In pieces, since a zip member is cut to its declared size only after each read.
            return b"".join(chunks(stream))

    @cached_property
    def head(self) -> bytes:
        """The first few thousand bytes. A folder has none."""
        if _is_folder(self._entry):
            return b""
        with self._unmeasured() as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def head_text(self) -> str:
        """`head` as text, for detection. A fault in the encoding is left for a whole reading."""
        return decode_start(self.head)

    @cached_property
    def text(self) -> str:
        return decode(self.read(), file=self.label)

    @cached_property
    def json(self) -> Any:
        return parse_json(decode(self.read(), file=self.label), file=self.label)

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers, read as they are asked for."""
        encoding = json.detect_encoding(self.head)
        with self.open() as stream:
            yield from text_lines(stream, encoding, file=self.label)

    def records(self) -> Iterator[Record]:
        """A JSON document as one record, or else JSON Lines as a stream of them."""
        if self._document is not None:
            yield self._document
            return
        for number, line in self.lines():
            value = parse_json(line, file=self.label, first_line=number)
            yield Record(value, self.label, f"{self.id}:{number}", number)

    def items(self) -> Iterator[Record]:
        """The records, with each list among them taken apart into its items."""
        return (item for record in self.records() for item in record.items())

    @cached_property
    def samples(self) -> list[Any]:
        """The first few records' values, for detection. Empty where the content is not JSON."""
        values: list[Any] = []
        if self.may_be_json:
            try:
                for record in islice(self.records(), _SAMPLES):
                    values.append(record.value)
            except LimitError:
                raise
            except InputError:
                pass  # Whoever reads it will say what is wrong.
        return values

    @property
    def named_json(self) -> bool:
        return self.suffix in (".json", *_JSON_LINES)

    @cached_property
    def may_be_json(self) -> bool:
        start = self.head_text.lstrip()
        return not self.is_container and (self.named_json or start.startswith(("{", "[")))

    @cached_property
    def _document(self) -> Record | None:
        """The content as one JSON document, or None for JSON Lines."""
        try:
            opening = [line for _, line in islice(self.lines(), 2)]
        except LimitError:  # Too long for a record, but a document is often one line.
            if self.suffix in _JSON_LINES:
                raise
            return self.holding(self.json)
        several = len(opening) == 2
        if not opening or ((several or self.suffix in _JSON_LINES) and _is_json(opening[0])):
            return None
        try:
            return self.holding(self.json)
        except InputError:
            # A whole value on the second line: these are JSON Lines whose first line is broken.
            broken_first = several and len(opening[0].strip()) > 1 and _is_json(opening[1])
            if broken_first or (not several and self.suffix in _JSON_LINES):
                return None
            raise

    @property
    def is_container(self) -> bool:
        """Whether this is a folder or an archive."""
        return self._folder is not None

    @property
    def is_walked(self) -> bool:
        """Whether all its children are read. The folder around a named file only lends siblings."""
        return self.parent is not None or not self.prefix

    @property
    def is_beside_atif(self) -> bool:
        """Harbor keeps an agent's own logs with the ATIF file that it made of them: one run."""
        folders = (one for one in self.ancestors() if one.name == "agent" and one.is_walked)
        return any(folder.child("trajectory.json") for folder in folders)

    @property
    def is_workbook(self) -> bool:
        """An xlsx file is a zip, but no archive to its user."""
        return self.head.startswith(b"PK") and self.child("xl", "workbook.xml") is not None

    def children(self) -> Iterator["Source"]:
        """What a folder or an archive holds, sorted by name. Hidden files are left out."""
        stems = Counter(map(stem, self.names))
        for name in self.names:
            if child := self._child(name, whole_name=stems[stem(name)] > 1):
                yield child

    @cached_property
    def names(self) -> list[str]:
        """The names of its children, which cost far less than they do."""
        with refusing_unreadable(self.label):
            if isinstance(self._folder, Path):
                with os.scandir(self._folder) as entries:
                    names = [one.name for one in entries if not _leads_back(one)]
            else:
                names = list(self._folder or ())
        return sorted(name for name in names if not name.startswith((".", "__MACOSX")))

    def json_of(self, name: str) -> Any:
        """The `json` of a child in `names`. Twice as fast, for thousands of small files."""
        label = f"{self.label}/{name}"
        with refusing_unreadable(label):
            data = _plain_file(f"{self._folder}/{name}") if isinstance(self._folder, Path) else None
        if data is None or data.startswith(_GZIP_MAGIC):
            child = self._child(name)
            return child and child.json
        return parse_json(decode(data, file=label), file=label)

    def child(self, *names: str) -> "Source | None":
        """The file or folder at a path below this one, compressed or not."""
        if not names:
            return self
        found = self._child(names[0]) or self._child(f"{names[0]}.gz")
        return found and found.child(*names[1:])

    def ancestors(self) -> Iterator["Source"]:
        """The folders around it, nearest first. None lies outside the fence of a confined one."""
        top = self
        while top.parent:
            yield (top := top.parent)
        if isinstance(top._entry, Path) and not top._fence:
            for path in Path(os.path.normpath(top._entry.absolute())).parents:
                yield Source(path, name=path.name, label=str(path), id=path.name)

    def sibling(self, *names: str) -> "Source | None":
        return self.parent and self.parent.child(*names)

    def _child(self, name: str, *, whole_name: bool = False) -> "Source | None":
        # Names may come from a file's content, and must not lead out of the folder.
        folder = self._folder
        if not folder or name in ("", "..") or "\0" in name or PurePath(name).name != name:
            return None
        if not (os.path.lexists(folder / name) if isinstance(folder, Path) else name in folder):
            return None
        entry = folder / name if isinstance(folder, Path) else folder[name]
        check_depth(self._depth + 1, file=self.label)
        id = self.prefix + (name if whole_name or _is_folder(entry) else stem(name))
        label = str(PurePath(self.label, name))
        return Source(entry, name=name, label=label, id=id, parent=self, fence=self._fence)

    @cached_property
    def _folder(self) -> Path | Folder | None:
        if _is_folder(self._entry):
            return self._entry
        is_zip = self.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        if not is_zip and self.head[257:265] not in _TAR_MAGIC:
            return None
        with self.open() as stream:
            if isinstance(self._entry, Path) and not isinstance(stream, gzip.GzipFile):
                file = _open(self._entry)
            else:  # Each seek in packed data would start from the top.
                file = SpooledTemporaryFile(MEGABYTE)  # noqa: SIM115 (Members outlive this.)
            weakref.finalize(self, file.close)
            if file.writable():
                shutil.copyfileobj(stream, file)
                file.seek(0)
            members = zip_members if is_zip else tar_members
            found = members(file, file=self.label, allowance=self._allowance)
            return as_folder(found, file=self.label)


def stem(name: str) -> str:
    """A file's name without its extension and without the extension of its compression."""
    return os.path.splitext(name.removesuffix(".gz"))[0]  # noqa: PTH122 (Path is slow.)


def _is_folder(entry: Entry) -> TypeGuard[Path | Folder]:
    return entry.is_dir() if isinstance(entry, Path) else isinstance(entry, dict)


def _open(entry: Entry) -> IO[bytes]:
    if isinstance(entry, Path) and (entry.is_file() or not entry.exists()):
        return entry.open("rb")
    # A pipe or a socket in a folder would block for ever, so it is as empty as a folder.
    return entry() if callable(entry) else io.BytesIO()


def _plain_file(path: str) -> bytes | None:
    """The content in the fewest system calls, or None for a link or the like."""
    status = os.lstat(path)
    if not S_ISREG(status.st_mode):
        return None
    check_size(status.st_size, file=path)
    with io.FileIO(path) as file:
        return file.readall()


def _leads_back(entry: os.DirEntry[str]) -> bool:
    """Whether this is a link to a folder that it lies in."""
    is_linked = entry.is_symlink() and (path := Path(entry)).is_dir()
    return is_linked and any(map(path.samefile, path.parents))


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
