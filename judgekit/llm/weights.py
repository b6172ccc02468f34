"""Which weights a name stands for, found without importing torch or transformers."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judgekit.errors import JudgeError
from judgekit.files.models import digest
from judgekit.llm.cache import Cache

_CONFIG = "config.json"
_MODEL_FILES = frozenset({".bin", ".jinja", ".json", ".model", ".safetensors", ".txt"})


@dataclass(frozen=True, kw_only=True)
class Weights:
    """One version of one model."""

    source: str
    """A hub id or a folder."""
    revision: str
    """The hub's commit, or a hash of the folder's content."""
    on_hub: bool

    @property
    def options(self) -> dict[str, Any]:
        """With these, `from_pretrained` loads this very version, and runs none of its code."""
        pinned = {"revision": self.revision} if self.on_hub else {"local_files_only": True}
        return {"trust_remote_code": False, **pinned}


def find_weights(name: str, cache: Cache) -> Weights:
    """`name` is a folder, a hub id, or a hub id with `@` and a commit, tag or branch."""
    folder = Path(name).expanduser()
    if name.startswith(("/", ".", "~")) or folder.is_dir():
        return Weights(source=str(folder), revision=_folder_hash(folder, cache), on_hub=False)
    repository, _, revision = name.partition("@")
    return Weights(source=repository, revision=_commit(repository, revision or None), on_hub=True)


def _commit(repository: str, revision: str | None) -> str:
    """The commit on this machine if there is one, so that a cached run needs no network."""
    import huggingface_hub as hub

    try:
        config = hub.try_to_load_from_cache(repository, _CONFIG, revision=revision)
        if not isinstance(config, str):
            config = hub.hf_hub_download(repository, _CONFIG, revision=revision)
    except Exception as error:  # The hub lets the errors of its HTTP client through.
        raise JudgeError(
            f"The model {repository!r} is no folder, and the Hugging Face Hub did not supply it "
            f"({type(error).__name__}). Check its name and the network, and HF_TOKEN if it is "
            "gated or private."
        ) from None
    return Path(config).parent.name  # The hub's cache is laid out as snapshots/<commit>/<file>.


def _folder_hash(folder: Path, cache: Cache) -> str:
    if not (folder / _CONFIG).is_file():
        raise JudgeError(
            f"There is no {folder / _CONFIG}. Name a folder that `save_pretrained` wrote."
        )
    try:
        files = [path for path in folder.iterdir() if path.suffix in _MODEL_FILES]
        return digest({path.name: _file_hash(path, cache) for path in files if path.is_file()})
    except OSError as error:
        raise JudgeError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _file_hash(path: Path, cache: Cache) -> str:
    """Remembered until the file is touched, since weights run to gigabytes."""
    status = path.stat()
    key = ["file", str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    if (found := cache.get(key)) is None:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        cache.set(key, found)
    return str(found)
