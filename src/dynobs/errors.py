"""The errors that bad input raises."""

from collections.abc import Hashable, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that the user can mend. The command line prints it and exits with status 2."""


class RowError(InputError):
    """A bad cell. `row` is its index label, which a reader can trace back to a file's line."""

    def __init__(self, row: Hashable, column: str, problem: str) -> None:
        super().__init__(row, column, problem)
        self.row, self.column, self.problem = row, column, problem

    def __str__(self) -> str:
        return f"row {self.row}, column {self.column!r}: {self.problem}"


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    names = [str(each) for each in known]
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names) or 'none'}.")


def reason(error: BaseException) -> str:
    """Why a piece of work failed, for a table. An unexpected error keeps the name of its kind."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
