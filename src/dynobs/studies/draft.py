"""A report under construction, with the tables and figures that go out beside it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import pandas as pd

from dynobs.report import style
from dynobs.report.page import Page
from dynobs.studies.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Panels = Mapping[str, Callable[..., Any]]  # titles, and functions that draw on `ax`
_NOTE_KEYS = ("sequence", "model", "direction", "subject", "phase", "contrast", "note")


@dataclass(eq=False)
class Draft:
    page: Page
    tables: dict[str, pd.DataFrame]
    table_captions: Mapping[str, str]
    figure_captions: Mapping[str, str]
    figures: dict[str, Figure] = field(default_factory=dict)
    simulated: bool = False  # the figures that follow are simulated, even if the page is not

    def show(self, *names: str, folded: bool | None = None) -> None:
        """Show those of the tables that exist. A table's notes follow it, each said once."""
        for name in filter(self.tables.__contains__, names):
            table = self.tables[name].dropna(axis=1, how="all")
            shown = table.drop(columns="note", errors="ignore")
            self.page.table(shown.rename(columns=_spaced), self.table_captions[name], folded)
            if "note" in table and table["note"].ne("").any():
                notes = table[table["note"] != ""].filter(_NOTE_KEYS).drop_duplicates()
                self.page.table(notes, "What that table leaves out", folded or len(notes) > 2)

    def fit_notes(self, name: str) -> None:
        """Show the notes on some fits, if there are any."""
        if len(notes := self.tables[name]):
            self.page.table(notes, "Fits that need attention", folded=len(notes) > 5)

    def skipped(self, table: pd.DataFrame) -> None:
        """Keep the table of analyses that did not suit, and show it if there are any."""
        self.tables["skipped"] = table
        if len(table):
            self.page.section("Analyses that did not suit").table(table)

    def draw(self, name: str, panels: Panels, of: str = "", columns: int = 2, **size: Any) -> None:
        """Show a figure, if it has panels. `of` names the sequence, where each has its own."""
        if not panels:
            return
        columns = min(columns, len(panels))
        figure, _ = style.subplots(-(-len(panels) // columns), columns, **size)
        for ax, title in zip_longest(figure.axes, panels):
            if title is None:
                ax.remove()
            else:
                panels[title](ax=ax).set_title(title, fontsize=10, loc="left")
        if self.simulated or self.page.simulated:
            style.mark_simulated(figure)
        self.figures[f"{name}_{of}" if of else name] = figure
        self.page.figure(figure, f"{of}. " * bool(of) + self.figure_captions[name])

    def results(self, verdict: str) -> Results:
        return Results(self.tables, self.figures, self.page, verdict)


def _spaced(column: str) -> str:
    """A heading that can wrap, so that wide tables fit the page."""
    return column.replace("_", " ")
