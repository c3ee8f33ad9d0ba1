"""Short messages about a user's own code."""

import linecache
import re
import traceback
from collections.abc import Callable, Collection
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from dynobs.errors import InputError


class ObserverError(InputError):
    """A mistake in the code of a user's observer."""


_NUMBA_ADVICE = (
    "Keep to numbers, tuples, NumPy arrays, math, NumPy's functions and plain functions of "
    "your own."
)
_NUMBA_REASONS = {
    r"Untyped global name '(\w+)'": "it cannot use {}",
    r"Unknown attribute '(\w+)'": "it does not know .{}",
    r"unsupported NumPy function '([\w.]+)'": "it does not know {}",
    r"Cannot unify .* for '([A-Za-z_]\w*)": "{} changes from one type or shape to another",
    r"Can't unify return type": "it returns different types on different lines",
    r"reflected (list|set|dict)": "a global {} must be a tuple or an array",
    r">>> (\w+)\(": "it has no {} for these types",
}


def place(name: str, file: str, line: int | None) -> str:
    """Such as "step (mine.py, line 7: return state, 1 / state)". A notebook may have no source."""
    source = linecache.getline(file, line or 0).strip()
    shown = f": {source[:100]}" if source else ""
    return f"{name} ({Path(file).name}, line {line}{shown})"


def definition(function: Callable[..., Any]) -> str:
    code = function.__code__
    return f"{code.co_name} ({Path(code.co_filename).name}, line {code.co_firstlineno})"


def raised(error: BaseException, files: Collection[str]) -> str:
    """An exception, at the last line of the user's files that it passed through."""
    what = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:300]}".rstrip(": .")
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in files]
    if not frames:
        return what
    return f"{place(frames[-1].name, frames[-1].filename, frames[-1].lineno)} raised {what}"


def not_compiled(error: Exception, codes: list[CodeType], step: FunctionType) -> str:
    """The line and the reason in one of Numba's reports, which name the innermost line first."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = (
        place(code.co_name, code.co_filename, int(line))
        for file, line in re.findall(r'(?:File "|Raised from )(.+?)(?:", line | \()(\d+)', report)
        for code in codes
        if Path(file).name == Path(code.co_filename).name
        and int(line) in {each[2] for each in code.co_lines()}
    )
    reasons = (
        f": {reason.format(*found.groups())}"
        for pattern, reason in _NUMBA_REASONS.items()
        if (found := re.search(pattern, report))
    )
    where = next(lines, definition(step))
    return f"Numba cannot compile {where}{next(reasons, '')}. {_NUMBA_ADVICE}"
