"""The release number, the libraries' versions, and hashes of the source."""

import hashlib
import platform
from functools import cache
from pathlib import Path

__version__ = "0.1.0"

_NUMERICAL = ("numpy", "scipy", "pandas", "numba")
PACKAGE = Path(__file__).parent


@cache
def versions(*more: str) -> dict[str, str]:
    """The versions of everything that a fit's numbers depend on, and of `more` libraries."""
    from importlib.metadata import version

    libraries = {name: version(name) for name in (*_NUMERICAL, *more)}
    return {"dynobs": __version__, "python": platform.python_version()} | libraries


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
