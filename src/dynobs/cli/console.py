"""What the terminal shows: messages, tables and progress. Users' text is never read as markup."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 40


def _console(**options: Any) -> Any:
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, **options)


def _printable(words: object) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "�", str(words))


def say(message: str) -> None:
    _console(soft_wrap=True).print(_printable(message))


def show(title: str, table: "pd.DataFrame") -> None:
    from rich import box
    from rich.table import Table

    from dynobs.report.page import heading, readable

    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in table.columns:
        side: Any = "right" if table[name].dtype.kind in "iuf" else "left"
        shown.add_column(_printable(heading(name)), justify=side, overflow="fold")
    for row in zip(*(readable(cells) for _, cells in table.head(_MOST_ROWS).items()), strict=True):
        shown.add_row(*map(_printable, row))
    say(f"\n{title}")
    console = _console()
    (console if console.is_terminal else _console(width=160)).print(shown)
    if len(table) > _MOST_ROWS:
        say(f"... and {len(table) - _MOST_ROWS:,} more rows")


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each label, and a word on the pause when a kernel has to be compiled."""
    from rich import progress as bars

    from dynobs.numerics.compiling import announcing

    title = bars.TextColumn("{task.description}", markup=False)
    columns = title, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    tasks: dict[str, Any] = {}
    shown = bars.Progress(*columns, console=_console(stderr=True), redirect_stdout=False)

    def update(label: str, done: int, total: int) -> None:
        if label not in tasks:
            tasks[label] = shown.add_task(_printable(label))
        shown.update(tasks[label], completed=done, total=total)

    with shown, announcing(_announce_compiling):
        yield update


@cache
def _announce_compiling() -> None:
    print("Compiling for this processor. The built-in models need it only once.", file=sys.stderr)
