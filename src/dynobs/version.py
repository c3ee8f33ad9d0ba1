"""The release number, and hashes that tell one state of the source from another."""

import hashlib
from functools import cache
from pathlib import Path

__version__ = "0.1.0"

PACKAGE = Path(__file__).parent


@cache
def source_digest(*folders: Path) -> str:
    """A short hash of the Python source in these folders."""
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def package_digest() -> str:
    return source_digest(PACKAGE)
