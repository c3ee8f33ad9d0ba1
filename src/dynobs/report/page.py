"""One self-contained HTML page: the verdict, then sections, then the methods."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from dynobs.trials import text
from dynobs.version import versions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FOLD_ABOVE = 25  # rows
MOST_ROWS = 500
_DOTS_PER_INCH = 144
_PIXELS_PER_INCH = 92  # on the page, so that text in figures is about as large as the prose
_DECIMALS = {"r_hat": 3, "ess": 0}
_NAMES = ("subject", "session")  # columns whose numbers are names, and so are never rounded


@dataclass
class _Section:
    heading: str
    blocks: list[dict[str, Any]] = field(default_factory=list)


class Page:
    """A report under construction. The methods that add to it chain, and all text stays text."""

    def __init__(self, title: str, verdict: str, simulated: bool = False) -> None:
        self.title = title
        self.verdict = verdict
        self.simulated = simulated
        self._sections = [_Section("")]
        self._methods: list[str] = []

    def section(self, heading: str) -> Self:
        self._sections.append(_Section(heading))
        return self

    def text(self, paragraph: str) -> Self:
        return self._add(kind="text", text=paragraph)

    def warning(self, paragraph: str) -> Self:
        return self._add(kind="warning", text=paragraph)

    def items(self, items: Iterable[str]) -> Self:
        return self._add(kind="items", entries=list(items))

    def table(self, table: pd.DataFrame, caption: str = "", folded: bool | None = None) -> Self:
        """Add a table, without its index. A long one is folded unless `folded` says otherwise."""
        columns = [cells for _, cells in table.head(MOST_ROWS).items()]
        return self._add(
            kind="table",
            caption=caption,
            header=[heading(name) for name in table.columns],
            numeric=[_is_number(cells) for cells in columns],
            rows=list(zip(*map(readable, columns), strict=True)),
            total=len(table),
            folded=len(table) > FOLD_ABOVE if folded is None else folded,
        )

    def figure(self, figure: Figure, caption: str = "") -> Self:
        return self._add(kind="figure", figure=figure, caption=caption)

    def methods(self, paragraph: str) -> Self:
        """Add to the closing section, which ends with the software's versions."""
        self._methods.append(paragraph)
        return self

    def extend(self, other: Page) -> Self:
        """Append another page's sections and methods."""
        self._sections += [_Section(each.heading, list(each.blocks)) for each in other._sections]
        self._methods += other._methods
        self.simulated |= other.simulated
        return self

    def html(self) -> str:
        """The report as one page, which holds its figures and needs no other file.

        Returns
        -------
        str
            The page's text. Save it as UTF-8.

        Examples
        --------
        >>> html = dynobs.studies.fit_results([rival]).page.html()  # doctest: +SKIP
        """
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("dynobs.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return environment.get_template("page.html").render(
            title=self.title,
            verdict=self.verdict.split("\n"),
            simulated=self.simulated,
            sections=[section for section in self._sections if section.blocks],
            methods=[*self._methods, _versions()],
            png=_png,
            pixels_per_inch=_PIXELS_PER_INCH,
        )

    def _add(self, **block: Any) -> Self:
        self._sections[-1].blocks.append(block)
        return self


def _is_number(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf" and cells.name not in _NAMES


def heading(column: object) -> str:
    """A column's name in words, which can wrap, so that wide tables fit."""
    return str(column).replace("_", " ")


def readable(cells: pd.Series) -> list[str]:
    """A column as text, with its numbers rounded for reading."""
    if cells.name in _DECIMALS:
        return ["" if pd.isna(value) else f"{value:.{_DECIMALS[cells.name]}f}" for value in cells]
    return [
        text(value) if cells.name in _NAMES and pd.notna(value) else _cell(value) for value in cells
    ]


def _cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return ""
    if not isinstance(value, float | np.floating):
        return str(value)
    # Scores are compared by their differences, so large ones keep a decimal.
    return f"{value:.1f}".removesuffix(".0") if 100 <= abs(float(value)) < 1e9 else f"{value:.3g}"


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(
        buffer,
        format="png",
        dpi=_DOTS_PER_INCH,
        metadata={"Software": None},
        pil_kwargs={"compress_level": 3},
    )
    return base64.b64encode(buffer.getvalue()).decode()


def _versions() -> str:
    found = versions("statsmodels", "matplotlib")
    ours, python, *libraries = (f"{name} {number}" for name, number in found.items())
    return f"Made by {ours} on {python.capitalize()}, with {', '.join(libraries)}."
