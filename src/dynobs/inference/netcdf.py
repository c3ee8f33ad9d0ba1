"""Arrays, JSON and tables in a netCDF group."""

import io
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
    else:
        group.create_variable(name, dimensions, data=values)


def read(group: Any, name: str) -> np.ndarray:
    if math.prod(group[name].shape) > MOST_VALUES:
        raise ValueError(f"{name} has more than {MOST_VALUES:,} values")
    return group[name][...]


def check_chunks(content: bytes) -> None:
    """Raise if a chunk of a variable cannot be found. HDF5 would read it as zeros."""
    import h5py

    def check(_: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.fletcher32 and item.size:
            for chunk in item.iter_chunks():
                item.id.read_direct_chunk(tuple(each.start for each in chunk))

    with h5py.File(io.BytesIO(content)) as file:
        file.visititems(check)


def write_json(group: Any, name: str, value: Any) -> None:
    encoded = json.dumps(value, default=_plain).encode()
    write(group, name, (f"{name}_byte",), np.frombuffer(encoded, np.uint8))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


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
            values, entry["levels"] = _factorize(cells)
        write(group, entry["variable"], ("row",), values)
        described.append(entry)
    write_json(group, "columns", {"columns": described, "index_levels": len(index)})


def _factorize(cells: Any) -> tuple[np.ndarray, list[Any]]:
    """Each cell's code, −1 where empty, and the value of each code. Categories keep their order."""
    try:
        codes, levels = pd.factorize(cells, sort=isinstance(cells.dtype, pd.CategoricalDtype))
    except TypeError:  # a list has no hash, so each cell gets a code of its own
        return np.where(cells.isna(), -1, np.arange(len(cells))), cells.tolist()
    return codes, levels.tolist()


def read_table(group: Any, ordered_levels: bool) -> pd.DataFrame:
    """`ordered_levels` says whether the file lists a categorical column's levels in order."""
    described = read_json(group, "columns")
    found = [_read_column(group, entry, ordered_levels) for entry in described["columns"]]
    columns, index = found[: -described["index_levels"]], found[-described["index_levels"] :]
    labels = pd.Index(index[0]) if len(index) == 1 else pd.MultiIndex.from_arrays(index)
    return (
        pd.concat(columns, axis=1)
        .set_axis([each.name for each in columns], axis=1)
        .set_axis(labels)
    )


def _read_column(group: Any, entry: dict[str, Any], ordered_levels: bool) -> pd.Series:
    values = read(group, entry["variable"])
    if "levels" not in entry:
        return pd.Series(values, name=entry["name"])
    cells = pd.Series([*entry["levels"], None], dtype=object, name=entry["name"])
    kind = entry["dtype"]
    if kind == "category" and ordered_levels:
        kind = pd.CategoricalDtype(entry["levels"])
    cells = cells.take(values).reset_index(drop=True).astype(kind)
    return cells.where(values >= 0) if (values < 0).any() else cells
