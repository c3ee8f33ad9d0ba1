"""A report under construction, with the tables and figures that go out beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from dynobs.report import style
from dynobs.report.page import Page
from dynobs.studies.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Plot = Callable[..., Any]  # draws on the keyword argument `ax`, and returns it
Panels = Mapping[str, Plot]  # by title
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
            self.page.table(shown, self.table_captions[name], folded)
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
        if panels:
            columns = min(columns, len(panels))
            figure, _ = style.subplots(-(-len(panels) // columns), columns, **size)
            for ax in figure.axes[len(panels) :]:
                ax.remove()
            self._fill(figure, panels.items(), name, of)

    def draw_grid(self, name: str, panels: Sequence[tuple[str, Plot]], **options: Any) -> None:
        """The same with fixed margins, which is quicker. A title may be empty, or be repeated."""
        if panels:
            self._fill(style.grid(len(panels), **options)[0], panels, name)

    def add_figure(self, name: str, figure: Figure, caption: str) -> None:
        if self.simulated or self.page.simulated:
            style.mark_simulated(figure)
        self.figures[name] = figure
        self.page.figure(figure, caption)

    def results(self) -> Results:
        return Results(self.tables, self.figures, self.page, self.page.verdict)

    def _fill(
        self, figure: Figure, panels: Iterable[tuple[str, Plot]], name: str, of: str = ""
    ) -> None:
        for ax, (title, plot) in zip(figure.axes, panels, strict=True):
            style.title(plot(ax=ax), title)
        caption = self.figure_captions[name]
        self.add_figure(
            f"{name}_{of}" if of else name, figure, f"{of}. {caption}" if of else caption
        )
