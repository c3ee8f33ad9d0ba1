"""A user's functions, copied together with every helper and global that they read.

Numba freezes globals when it compiles, and a notebook goes on changing them. A snapshot has a
digest of all that its numbers depend on, and cloudpickle sends it to a worker by value.
"""

import builtins
import copy
import dis
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from dynobs.models.own.classes import is_library


@dataclass(frozen=True, eq=False)
class Snapshot:
    init: FunctionType
    step: FunctionType
    functions: tuple[FunctionType, ...]  # those two and their helpers
    digest: str  # of what they compute, wherever they were written

    @classmethod
    def of(cls, init: Any, step: Any) -> "Snapshot":
        copier = _Copier()
        first, then = copier.function(init), copier.function(step)
        return cls(first, then, tuple(copier.copies.values()), copier.hash.hexdigest()[:16])

    @property
    def codes(self) -> list[CodeType]:
        return [code for each in self.functions for code in _nested(each.__code__)]


def plain(function: Any) -> Any:
    """The Python function behind one that the user has compiled."""
    return function.py_func if is_jitted(function) else function


class _Copier:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.copies: dict[FunctionType, FunctionType] = {}

    def _record(self, *facts: object) -> None:
        self.hash.update(repr(facts).encode())

    def function(self, original: FunctionType) -> FunctionType:
        if original in self.copies:
            self._record("again", list(self.copies).index(original))
            return self.copies[original]
        code = original.__code__
        meaning, read, attributes = _read(code)
        self._record("function", meaning)
        # As part of `__main__`, the copy is never looked up by its name on a worker.
        scope: dict[str, Any] = {"__name__": "__main__", "__builtins__": builtins}
        cells = tuple(CellType() for _ in code.co_freevars)
        made = self.copies[original] = FunctionType(code, scope, original.__name__, None, cells)
        made.__defaults__ = self._value(original.__defaults__, attributes)
        made.__kwdefaults__ = self._values(original.__kwdefaults__ or {}, attributes)
        for cell, source in zip(cells, original.__closure__ or (), strict=True):
            cell.cell_contents = self._value(source.cell_contents, attributes)
        known = original.__globals__
        scope |= self._values({name: known[name] for name in read if name in known}, attributes)
        return made

    def _values(self, named: dict[str, Any], attributes: tuple[str, ...]) -> dict[str, Any]:
        self._record(*named)
        return {name: self._value(value, attributes) for name, value in named.items()}

    def _value(self, value: Any, attributes: tuple[str, ...]) -> Any:
        value = plain(value)
        if isinstance(value, ModuleType):
            return self._module(value, attributes)
        if isinstance(value, FunctionType) and not is_library(value.__module__):
            return self.function(value)
        if isinstance(value, tuple):
            self._record("tuple", len(value), getattr(value, "_fields", None))
            parts = [self._value(each, attributes) for each in value]
            return getattr(type(value), "_make", tuple)(parts)
        if isinstance(value, np.ndarray | np.generic):
            self._record(value.dtype, value.shape, value.tobytes())
            value = copy.copy(value)
            if isinstance(value, np.ndarray):
                value.setflags(write=False)  # as it is in compiled code
        elif callable(value) and hasattr(value, "__qualname__"):
            parts = [getattr(value, key, None) for key in ("_fields", "_field_defaults")]
            self._record(getattr(value, "__module__", None), value.__qualname__, parts)
        else:
            self._record(value)
        return value

    def _module(self, module: ModuleType, attributes: tuple[str, ...]) -> ModuleType:
        """A library as it is; of the user's own module, what the function may be reading."""
        self._record("module", module.__name__)
        if is_library(module.__name__):
            return module
        made = ModuleType(f"{module.__name__} (copy)")
        for name in attributes:
            if name in vars(module) and not name.startswith("__"):
                others = tuple(each for each in attributes if each != name)
                vars(made).update(self._values({name: vars(module)[name]}, others))
        return made


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@lru_cache(maxsize=1024)
def _read(code: CodeType) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """What the code does, the globals that it reads, and all the names that it uses."""
    codes = list(_nested(code))
    meaning = [
        (each.co_code, each.co_exceptiontable, each.co_names, each.co_varnames, each.co_freevars)
        for each in codes
    ]
    constants = [[c for c in each.co_consts if not isinstance(c, CodeType)] for each in codes]
    steps = [step for each in codes for step in dis.get_instructions(each)]
    read = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
    names = sorted({name for each in codes for name in each.co_names})
    return repr([code.co_argcount, meaning, constants]), tuple(read), tuple(names)
