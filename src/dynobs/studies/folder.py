"""A folder of results that belongs to one run, and in which that run can resume.

`.dynobs/` inside it holds a lock, the finished parts of each run by the run's identity, and a
ledger of the files that were published, with their hashes. A file is ours to replace only while it
has a hash from the ledger.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dynobs.errors import InputError
from dynobs.files import verified, with_checksum, write_whole

_ADVICE = "Choose another --out, or pass --overwrite to replace"


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Parts:
    """A store of finished parts, each in a file that is written whole. A damaged one is absent."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return verified((self._folder / f"{key}.part").read_bytes())
        return None

    def __setitem__(self, key: str, value: bytes) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_whole(self._folder / f"{key}.part", with_checksum(value))


class Folder:
    """A locked folder; see `claim`."""

    def __init__(self, path: Path, identity: str, overwrite: bool) -> None:
        self.path, self._identity, self._overwrite = path, identity, overwrite
        self._own = path / ".dynobs"
        self.parts = Parts(self._own / "parts" / identity)
        self._ledger: dict[str, Any] = {"identity": identity, "files": {}}
        # With a damaged ledger no file is known to be ours, so none is replaced unasked.
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            stored = json.loads((self._own / "ledger.json").read_bytes())
            files = {name: list(hashes) for name, hashes in stored["files"].items()}
            self._ledger = {"identity": stored["identity"], "files": files}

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
        others = [run for run in self._other_runs() if run.name != self._ledger["identity"]]
        unfinished = any(part for run in others for part in run.glob("*.part"))
        if (left and self._ledger["identity"] != self._identity) or unfinished:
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
        """Put the results in place of any earlier ones: all of them, or none."""
        self.refuse_clashes(files)
        new, old = self._own / "new", self._own / "old"
        shutil.rmtree(new, ignore_errors=True)
        for name, content in files.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            write_whole(new / name, content)
        before, fresh = self._ledger, {name: [_hash(content)] for name, content in files.items()}
        earlier = before["files"]
        outgoing = set(filter(self._is_ours, earlier))
        outgoing |= {name for name in files if (self.path / name).is_file()}
        moves = [(self.path / name, old / name) for name in sorted(outgoing)]
        moves += [(new / name, self.path / name) for name in files]
        # Until the last file has moved, a name may hold either run's content.
        both = {name: earlier.get(name, []) + fresh.get(name, []) for name in earlier | fresh}
        self._record({"identity": self._identity, "files": both})
        try:
            _move_all(moves)
        except OSError as error:
            self._record(before)
            raise OSError(
                f"Cannot replace {error.filename} ({error.strerror}). Close any program that has "
                f"it open. The earlier results are unchanged, and the new ones are in {new}"
            ) from None
        self._record({"identity": self._identity, "files": fresh})
        for folder in (new, old, *self._other_runs()):
            shutil.rmtree(folder, ignore_errors=True)

    def _record(self, ledger: dict[str, Any]) -> None:
        self._ledger = ledger
        write_whole(self._own / "ledger.json", json.dumps(ledger).encode())


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Move each file, or move them all back. Windows moves no file that a program holds open."""
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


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
