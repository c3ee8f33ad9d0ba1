"""A digest for a `Model` subclass that was written by hand, outside this package."""

import hashlib
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from dynobs.version import package_digest

_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy", "pandas", "scipy"}


def is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _is_users(module: str | None) -> bool:
    return not is_library(module) and str(module).partition(".")[0] != "dynobs"


def digest_with_classes(kind: type) -> str:
    """Our source, the files of the user's classes, and the user's files that those import.

    A class with no file, as in a notebook, can depend on anything, so its digest never repeats.
    """
    own = [each for each in kind.__mro__ if _is_users(each.__module__)]
    if not own:
        return package_digest()
    files: dict[str, None] = {}
    for each in own:
        _collect(each, files)
    if not files or not all(Path(file).is_file() for file in files):
        return secrets.token_hex(8)
    sources = [Path(file).read_bytes() for file in files]
    facts = [package_digest(), kind.__name__, sources]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _collect(thing: Any, files: dict[str, None]) -> None:
    for scope in _scopes(thing):
        file = str(scope.get("__file__"))
        if file not in files and _is_users(scope.get("__name__")):
            files[file] = None
            if "site-packages" not in file:  # an installed package's imports are not followed
                for value in list(scope.values()):
                    _collect(value, files)


def _scopes(thing: Any) -> Iterator[dict[str, Any]]:
    """The globals that a module, a function or a class's methods read."""
    if isinstance(thing, ModuleType):
        yield vars(thing)
    elif isinstance(thing, type):
        yield from (
            each.__globals__ for each in vars(thing).values() if isinstance(each, FunctionType)
        )
    elif isinstance(function := getattr(thing, "py_func", thing), FunctionType):
        yield function.__globals__
