"""The release number, the libraries' versions, and hashes of source and data."""

import hashlib
import json
import platform
from functools import cache
from pathlib import Path
from typing import Any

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


def identify(*facts: Any) -> str:
    """A name for a piece of work. It changes with these facts, our code and the libraries.

    A fact is a JSON value, a table, an array, or an object with a full `repr`.
    """
    described = json.dumps([facts, package_digest(), versions()], sort_keys=True, default=_describe)
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def _describe(fact: Any) -> Any:
    import numpy as np
    import pandas as pd

    if isinstance(fact, pd.DataFrame):
        # As text, because a cell may hold a list, which has no hash.
        cells = fact.astype({name: str for name, kind in fact.dtypes.items() if kind == "O"})
        return [list(fact), pd.util.hash_pandas_object(cells).to_numpy()]
    if isinstance(fact, np.ndarray):
        return hashlib.sha256(fact.tobytes()).hexdigest()
    return repr(fact)
