"""Several parts' tables as one. Empty ones are left out, since they would blur the types."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The tables one below another."""
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def stacked(tables: Mapping[Any, pd.DataFrame], column: str) -> pd.DataFrame:
    """The same, with their names in a first column."""
    return joined(
        [table.assign(**{column: name})[[column, *table]] for name, table in tables.items()]
    )


def together(
    groups: Mapping[Any, Mapping[str, pd.DataFrame]], column: str, prefix: str = ""
) -> dict[str, pd.DataFrame]:
    """The groups' tables of each name, stacked."""
    by_name: dict[str, dict[Any, pd.DataFrame]] = {}
    for group, tables in groups.items():
        for name, table in tables.items():
            by_name.setdefault(prefix + name, {})[group] = table
    return {name: stacked(tables, column) for name, tables in by_name.items()}
