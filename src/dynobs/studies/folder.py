"""A folder of results that belongs to one run, and in which that run can resume.

`.dynobs/` inside it holds a lock, the finished parts of each run by the run's identity, and a
ledger of the files that were published, with their hashes. A file is ours to replace only while it
has a hash from the ledger.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from dynobs.errors import InputError
from dynobs.files import write_whole
from dynobs.version import package_digest, versions

_ADVICE = "Choose another --out, or pass --overwrite to replace"


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def identify(options: Any, trials: pd.DataFrame | None = None) -> str:
    """A name for all that a run's numbers depend on: options, data, our code and the libraries."""
    rows = b"" if trials is None else pd.util.hash_pandas_object(trials).to_numpy().tobytes()
    columns = [] if trials is None else list(trials.columns)
    described = [options, columns, _hash(rows), package_digest(), versions()]
    return _hash(json.dumps(described, sort_keys=True, default=str).encode())[:24]


class Parts(MutableMapping[str, bytes]):
    """Finished parts, each written whole. A damaged one counts as absent."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, key: str) -> Path:
        return self._folder / f"{_hash(key.encode())[:32]}.part"

    def __getitem__(self, key: str) -> bytes:
        with suppress(FileNotFoundError):
            checksum, _, rest = self._path(key).read_bytes().partition(b"\n")
            if checksum == _hash(rest).encode():
                return rest.partition(b"\n")[2]
        raise KeyError(key)

    def __setitem__(self, key: str, value: bytes) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        rest = json.dumps(key).encode() + b"\n" + value
        write_whole(self._path(key), _hash(rest).encode() + b"\n" + rest)

    def __delitem__(self, key: str) -> None:
        self._path(key).unlink()

    def __iter__(self) -> Iterator[str]:
        paths = self._folder.glob("*.part")
        return (json.loads(path.read_bytes().split(b"\n", 2)[1]) for path in paths)

    def __len__(self) -> int:
        return sum(1 for _ in self._folder.glob("*.part"))


class Folder:
    """A locked folder; see `claim`."""

    def __init__(self, path: Path, identity: str, overwrite: bool) -> None:
        self.path, self._identity, self._overwrite = path, identity, overwrite
        self._own = path / ".dynobs"
        self.parts = Parts(self._own / "parts" / identity)
        self._ledger: dict[str, Any] = {"identity": identity, "files": {}}
        with suppress(FileNotFoundError, ValueError):
            self._ledger = json.loads((self._own / "ledger.json").read_bytes())

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        inside = path.resolve().is_relative_to(self.path.resolve())
        hashes = self._ledger["files"].get(name, ())
        return inside and path.is_file() and _hash(path.read_bytes()) in hashes

    def _other_runs(self) -> list[Path]:
        return [each for each in self._own.glob("parts/*") if each.name != self._identity]

    def refuse_clashes(self, names: Iterable[str]) -> None:
        """Stop unless publishing these names would lose nothing, or that was asked for."""
        if self._overwrite:
            return
        left = any((self.path / name).exists() for name in self._ledger["files"])
        unfinished = [run for run in self._other_runs() if run.name != self._ledger["identity"]]
        if (left and self._ledger["identity"] != self._identity) or any(map(Parts, unfinished)):
            raise InputError(
                f"{self.path} holds the results of another run: the data, the options or the "
                f"code differ. {_ADVICE} them."
            )
        for name in names:
            if (self.path / name).exists() and not self._is_ours(name):
                raise InputError(
                    f"{self.path / name} exists, and was edited or is not from dynobs. "
                    f"{_ADVICE} it."
                )

    def publish(self, files: Mapping[str, bytes]) -> None:
        """Put the results in place of any earlier ones, once all of them are safely on the disk."""
        self.refuse_clashes(files)
        staging = self._own / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            for number, content in enumerate(files.values()):
                write_whole(staging / str(number), content)
            earlier, fresh = self._ledger["files"], {n: [_hash(c)] for n, c in files.items()}
            # Until the last file has moved, a name may hold either run's content.
            self._record({n: earlier.get(n, []) + fresh.get(n, []) for n in earlier | fresh})
            for name in filter(self._is_ours, earlier):
                (self.path / name).unlink()
            for number, name in enumerate(files):
                (self.path / name).parent.mkdir(exist_ok=True)
                (staging / str(number)).replace(self.path / name)
            self._record(fresh)
        finally:
            shutil.rmtree(staging)
        for run in self._other_runs():
            shutil.rmtree(run)

    def _record(self, files: dict[str, list[str]]) -> None:
        self._ledger = {"identity": self._identity, "files": files}
        write_whole(self._own / "ledger.json", json.dumps(self._ledger).encode())


@contextmanager
def claim(
    path: Path, identity: str, *, overwrite: bool = False, names: Iterable[str] = ()
) -> Iterator[Folder]:
    """The folder, for this run alone. `names` are files that it will surely write.

    A run that ends with nothing to keep leaves nothing behind.
    """
    own = path / ".dynobs"
    created = [each for each in (own, path, *path.parents) if not each.exists()]
    try:
        own.mkdir(parents=True, exist_ok=True)
        lock = FileLock(own / "lock")
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {path}. Choose another --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from None
    try:
        folder = Folder(path, identity, overwrite)
        folder.refuse_clashes(names)
        yield folder
    finally:
        lock.release()
        with suppress(OSError):
            if created and {each.name for each in own.iterdir()} <= {"lock"}:
                (own / "lock").unlink(missing_ok=True)
                for each in created:
                    each.rmdir()
