"""Arrays, JSON and tables in a netCDF group."""

import json
import math
import re
from typing import Any

import numpy as np
import pandas as pd

MOST_VALUES = 1 << 30  # in one variable


def write(group: Any, name: str, dimensions: tuple[str, ...], values: np.ndarray) -> None:
    import h5py

    for dimension, size in zip(dimensions, values.shape, strict=True):
        if dimension not in group.dimensions:
            group.dimensions[dimension] = size
    if values.dtype.kind == "U":
        group.create_variable(name, dimensions, h5py.string_dtype(), values.astype(object))
    else:  # with a checksum, so that damage is an error and never a wrong number
        group.create_variable(name, dimensions, data=values, fletcher32=True)


def read(group: Any, name: str) -> np.ndarray:
    if math.prod(group[name].shape) > MOST_VALUES:
        raise ValueError(f"{name} has more than {MOST_VALUES:,} values")
    return group[name][...]


def write_json(group: Any, name: str, value: Any) -> None:
    encoded = json.dumps(value, default=str).encode()
    write(group, name, (f"{name}_byte",), np.frombuffer(encoded, np.uint8))


def read_json(group: Any, name: str) -> Any:
    return json.loads(read(group, name).tobytes())


def write_table(group: Any, table: pd.DataFrame) -> None:
    """Numbers as they are; any other column as codes, with its values listed in `columns`."""
    index = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
    described = []
    for number, (name, cells) in enumerate([*table.items(), *((None, each) for each in index)]):
        plain = isinstance(name, str) and re.fullmatch(r"(?!row$|column)[a-z][a-z_]{0,60}", name)
        entry = {"name": cells.name, "dtype": str(cells.dtype)}
        entry["variable"] = name if plain else f"column_{number}"
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
            values = cells.to_numpy()
        else:
            values, levels = pd.factorize(cells)
            entry["levels"] = levels.tolist()
        write(group, entry["variable"], ("row",), values)
        described.append(entry)
    write_json(group, "columns", {"columns": described, "index_levels": len(index)})


def read_table(group: Any) -> pd.DataFrame:
    described = read_json(group, "columns")
    found = [_read_column(group, entry) for entry in described["columns"]]
    columns, index = found[: -described["index_levels"]], found[-described["index_levels"] :]
    labels = pd.Index(index[0]) if len(index) == 1 else pd.MultiIndex.from_arrays(index)
    return (
        pd.concat(columns, axis=1)
        .set_axis([each.name for each in columns], axis=1)
        .set_axis(labels)
    )


def _read_column(group: Any, entry: dict[str, Any]) -> pd.Series:
    values = read(group, entry["variable"])
    if "levels" not in entry:
        return pd.Series(values, name=entry["name"])
    cells = pd.Series(
        np.array([*entry["levels"], None], object)[values], dtype=object, name=entry["name"]
    )
    return (
        cells.astype(entry["dtype"]).where(values >= 0)
        if (values < 0).any()
        else cells.astype(entry["dtype"])
    )
