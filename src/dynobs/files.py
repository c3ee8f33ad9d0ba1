"""Writing a file so that it is either whole or absent."""

import os
import secrets
from pathlib import Path

_UNFINISHED = ".dynobs-unfinished"  # the suffix of a file that is still being written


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
