"""Files that are either whole or absent, and checksums that show later damage."""

import hashlib
import os
import secrets
from pathlib import Path

_UNFINISHED = ".dynobs-unfinished"  # the suffix of a file that is still being written
_MARK = b"\ndynobs-sha256:"
_TRAILER = len(_MARK) + 64


def write_whole(path: Path, content: bytes) -> None:
    """Write beside `path`, flush to the disk, and only then take its name."""
    draft = path.with_name(f".{secrets.token_hex(6)}{_UNFINISHED}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def with_checksum(content: bytes) -> bytes:
    """The content, and then its SHA-256. Readers of HDF5 and of pickles ignore that ending."""
    return content + _MARK + hashlib.sha256(content).hexdigest().encode()


def has_checksum(stored: bytes) -> bool:
    return stored[-_TRAILER:].startswith(_MARK)


def verified(stored: bytes) -> bytes | None:
    """The content that `with_checksum` was given, or None if any byte has changed since."""
    content = stored[:-_TRAILER]
    return content if with_checksum(content) == stored else None
