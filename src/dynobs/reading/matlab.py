"""MATLAB files as plain trees: structs are dicts, and cells and struct arrays are lists.

Both versions go through `_nested`, so `data{run,block}` comes run by run in each. HDF5 stores the
transpose, and a reader that flattens it as it lies would shuffle the blocks.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dynobs.errors import InputError
from dynobs.reading.limits import within
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table
from dynobs.reading.trees import from_tree

_HEADER = 128  # bytes before the first variable
_MATRIX, _COMPRESSED = 14, 15  # kinds of element in a version 7 file
_CONTAINERS = (1, 2, 3)  # classes of matrix that hold other matrices: cell, struct, object
_OPAQUE = 17  # the class of tables and string arrays


def read_matlab(path: Path, options: ReadOptions) -> Table:
    with path.open("rb") as file:
        hdf5 = file.read(_HEADER).startswith(b"MATLAB 7.3")
    return from_tree(path, _version_73(path) if hdf5 else _version_7(path), options)


def _nested(items: list[Any], shape: tuple[int, ...]) -> Any:
    """Items in row order as lists within lists. An axis of length 1 adds no level."""
    sizes = [size for size in shape if size != 1]
    for size in reversed(sizes[1:]):
        items = [items[start : start + size] for start in range(0, len(items), size or 1)]
    return items if sizes else items[0]


def _numeric(array: np.ndarray) -> Any:
    if array.dtype.kind not in "biuf" or not array.size:
        return None
    return array.item() if array.size == 1 else array.squeeze()


def _version_7(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    _check_elements(path)
    stored = loadmat(path)
    return {name: _plain(value) for name, value in stored.items() if not name.startswith("__")}


def _plain(array: Any) -> Any:
    if type(array) is not np.ndarray or not array.size:
        return None  # sparse matrices, functions and objects hold no trials
    if names := array.dtype.names:
        structs = [{name: _plain(each[name]) for name in names} for each in array.flat]
        return _nested(structs, array.shape)
    if array.dtype.kind == "O":
        return _nested([_plain(each) for each in array.flat], array.shape)
    if array.dtype.kind == "U":
        return _nested(array.ravel().tolist(), array.shape)
    return _numeric(array)


def _check_elements(path: Path) -> None:
    """Hold the file to the limits before SciPy, which believes the sizes that it declares."""
    content = memoryview(path.read_bytes())
    order = {b"IM": "<", b"MI": ">"}.get(bytes(content[_HEADER - 2 : _HEADER]))
    if order is None:
        raise InputError(f"{path} is not a MATLAB file of version 6, 7 or 7.3.")
    variables = list(_elements(content[_HEADER:], order))
    size = 0
    for kind, body in variables:
        for block in _inflated(body) if kind == _COMPRESSED else [body]:
            size += len(block)
            within("bytes", size, f"{path}, unpacked,")
    for kind, body in variables:
        if kind == _COMPRESSED:
            kind, body = next(_elements(memoryview(zlib.decompress(body)), order))
        if kind == _MATRIX:
            _check_matrix(path, body, order, 1)


def _inflated(body: memoryview) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    for start in range(0, len(body), 1 << 14):  # at most 17 MB once inflated
        yield stream.decompress(body[start : start + (1 << 14)])


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    start = 0
    while start + 8 <= len(content):
        kind, size = struct.unpack_from(order + "II", content, start)
        if kind >> 16:  # a small element, whose bytes share the tag
            yield kind & 0xFFFF, content[start + 4 : start + 8]
            size = 0
        elif start + 8 + size > len(content):
            raise ValueError("it is cut short")
        else:
            yield kind, content[start + 8 : start + 8 + size]
        start += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _check_matrix(path: Path, body: memoryview, order: str, depth: int) -> None:
    within("levels of nesting", depth, path)
    parts = _elements(body, order)
    if not body or (matlab_class := struct.unpack_from(order + "I", next(parts)[1])[0] & 255) == 5:
        return  # empty, or sparse
    if matlab_class != _OPAQUE:
        size = math.prod(np.frombuffer(next(parts)[1], order + "i4").tolist())
        within("rows" if matlab_class in _CONTAINERS else "cells", size, path)
        if size > len(body):
            raise ValueError("an array declares more than it holds")
    for kind, part in parts:
        if kind == _MATRIX:
            _check_matrix(path, part, order, depth + 1)


def _version_73(path: Path) -> dict[str, Any]:
    import h5py

    used = {"bytes": 0, "rows": 0}

    def spend(unit: str, amount: int) -> None:
        used[unit] += amount
        within(unit, used[unit], f"{path}, unpacked,")

    def fields(group: Any) -> dict[str, Any]:
        stored = (
            name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)
        )
        return {name: group[name] for name in stored if not name.startswith("#")}

    def plain(node: Any, depth: int) -> Any:
        within("levels of nesting", depth, path)
        if "MATLAB_empty" in node.attrs or {"MATLAB_sparse", "MATLAB_object_decode"} & {
            *node.attrs
        }:
            return None
        if isinstance(node, h5py.Group):
            members = fields(node)
            values = {name: plain(member, depth + 1) for name, member in members.items()}
            # A struct array is stored field by field, each as references with no class.
            if members and all("MATLAB_class" not in each.attrs for each in members.values()):
                return _structs(
                    values, [size for size in next(iter(members.values())).shape if size > 1]
                )
            return values
        spend("bytes", node.size * node.dtype.itemsize)
        if node.dtype.kind == "O":
            spend("rows", node.size)
            array = node[()].T
            return _nested([plain(node.file[each], depth + 1) for each in array.flat], array.shape)
        array = node[()].T
        if node.attrs.get("MATLAB_class") in (b"char", "char"):
            lines = [row.astype("<u2").tobytes().decode("utf-16-le") for row in array]
            return _nested(lines, (len(lines),))
        return _numeric(array)

    with h5py.File(path, "r") as file:
        return {name: plain(node, 1) for name, node in fields(file).items()}


def _structs(fields: dict[str, Any], axes: list[int]) -> Any:
    """A struct of arrays as an array of structs."""
    if not axes:
        return fields
    rows = zip(*fields.values(), strict=True)
    return [_structs(dict(zip(fields, row, strict=True)), axes[1:]) for row in rows]
