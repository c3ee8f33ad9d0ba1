"""What a study returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from dynobs.report.page import Page


@dataclass(frozen=True, eq=False)
class Results:
    """Tables and figures by name, the report, and the conclusion in a few sentences."""

    tables: dict[str, pd.DataFrame] = field(repr=False)
    figures: dict[str, Figure] = field(repr=False)
    page: Page = field(repr=False)
    verdict: str
