"""How kernels are compiled and where the machine code is kept."""

import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, event
from numba.extending import overload, register_jitable
from platformdirs import user_cache_path

from dynobs.files import verified, with_checksum
from dynobs.version import PACKAGE, source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Helpers allocate nothing, so they can skip the reference counting of their arrays.
_HELPER_OPTIONS = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}


class _CheckedCache(caching.IndexDataCacheFile):
    """A kernel's cache files, with checksums. Damaged ones count as absent, and are rewritten."""

    def _dump(self, value: Any) -> bytes:
        return with_checksum(super()._dump(value))

    def _load_data(self, name: str) -> Any:
        content = verified(Path(self._data_path(name)).read_bytes())
        return content and pickle.loads(content)

    def _load_index(self) -> dict:
        with suppress(OSError):
            version = pickle.dumps(self._version, protocol=-1)  # Numba writes this first
            stored = Path(self._index_path).read_bytes()
            if stored.startswith(version) and verified(stored.removeprefix(version)):
                return super()._load_index()
        return {}

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next run's time
            super().save(key, data)


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls: on first use, once a machine, free of the GIL.

    Numba's cache notices changes to a kernel's own file but not to the helpers that it inlines,
    so the cache's folder is named after all the source that the kernel can reach.
    """
    compiled = numba.njit(nogil=nogil, **_OPTIONS)(function)
    chosen = numba.config.CACHE_DIR
    home = Path(chosen) if chosen else user_cache_path("dynobs")
    reachable = Path(inspect.getfile(function)).parent, PACKAGE / "models", PACKAGE / "numerics"
    numba.config.CACHE_DIR = str(home / source_digest(*reachable))
    try:
        with suppress(RuntimeError):  # with nowhere to write, each process compiles for itself
            compiled.enable_caching()
            compiled._cache._cache_file.__class__ = _CheckedCache
    finally:
        numba.config.CACHE_DIR = chosen
    return compiled


def brief_kernel(function: Function) -> Function:
    """A kernel that keeps the GIL, because it ends sooner than another thread could wake."""
    return kernel(function, nogil=False)


def inline(function: Function) -> Function:
    """Compile a helper into each kernel that calls it. It may not allocate arrays."""
    return register_jitable(**_HELPER_OPTIONS)(function)


def implements(generic: Callable[..., Any], kind: type) -> Callable[[Function], Function]:
    """Make a helper the version of `generic` for a first argument of a NamedTuple class.

    This is how kernels share logic across observers: Numba cannot cache a kernel that receives
    a function.
    """

    def register(function: Function) -> Function:
        def choose(first: Any, *rest: Any) -> Function | None:
            return function if getattr(first, "instance_class", None) is kind else None

        overload(generic, jit_options=_HELPER_OPTIONS, strict=False)(choose)
        return function

    return register


@contextmanager
def announcing(announce: Callable[[], Any]) -> Iterator[None]:
    """Call `announce` whenever the block compiles something that was not in the cache."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            announce()

        def on_end(self, _: Any) -> None:
            """Nothing to say."""

    with event.install_listener("numba:compile", Listener()):
        yield
