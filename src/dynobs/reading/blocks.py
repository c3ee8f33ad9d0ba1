"""Structs and matrices as rows: a struct is one trial, or a block with a vector for each column."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynobs.errors import InputError
from dynobs.reading.headers import MEASURES, key
from dynobs.reading.limits import within, within_shape
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import NoTrialsError, Table, headed
from dynobs.wording import some


class Found(NamedTuple):
    """A value inside a file, the way to it, and the labels that were met on the way."""

    node: Any
    route: str
    labels: dict[str, Any]
    indices: tuple[int, ...] = ()

    @property
    def place(self) -> str:
        return self.route + (f"{{{','.join(map(str, self.indices))}}}" if self.indices else "")


def is_vector(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and not any(isinstance(each, dict | list | np.ndarray) for each in value)
    return isinstance(value, np.ndarray) and value.ndim == 1


def joined(path: Path, leaves: list[Found], response: str, options: ReadOptions) -> Table:
    """All the structs' rows, in order."""
    parts = [leaf for leaf in leaves if isinstance(leaf.node, dict | np.ndarray)]
    if not parts:
        raise NoTrialsError(f"{path} holds no table of trials at {options.table or 'its top'}.")
    structs = [dict(_flat(part.node, part.route.rpartition(".")[2])) for part in parts]
    for struct in structs:
        _spell_out(struct, response)
    table = Table(path, {}, np.zeros(0, int))
    table.count("neither a record nor a block", len(leaves) - len(parts))
    if isinstance(parts[0].node, np.ndarray) or _are_blocks(structs, response):
        _fill_with_blocks(table, parts, structs, response, options)
    else:
        _fill_with_records(table, parts, structs)
    return table


def _flat(node: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Fields of fields get dotted names."""
    if not isinstance(node, dict):
        yield name, node
        return
    for field, value in node.items():
        if isinstance(value, dict):
            yield from ((f"{field}.{inner}", each) for inner, each in _flat(value, field))
        else:
            yield field, value


def _spell_out(struct: dict[str, Any], response: str) -> None:
    """MATLAB keeps a vector of key presses as one word, such as 'fjjf'."""
    lengths = [len(value) for value in struct.values() if isinstance(value, np.ndarray)]
    for name in struct if lengths else ():
        keys = struct[name]
        if isinstance(keys, str) and len(keys) in lengths and key(name) == response:
            # In a single trial, a word may be as long as the list of dots by chance.
            struct[name] = list(keys) if 2 * len(set(keys)) <= len(keys) else keys


def _length(value: Any) -> int:
    return len(value) if isinstance(value, list | np.ndarray) else 0


def _are_blocks(structs: list[dict[str, Any]], response: str) -> bool:
    """Whether most structs have many responses or, with no such field, mostly long fields."""
    names = {name for struct in structs for name in struct}
    judged = [name for name in names if key(name) == response] or names
    values = [each[name] for each in structs for name in judged if each.get(name) is not None]
    long = sum(_length(value) > 1 for value in values)
    return 2 * long > len(values) or (len(structs) == 1 and long > 0)


def _fill_with_records(table: Table, parts: list[Found], structs: list[dict[str, Any]]) -> None:
    rows = [part.labels | struct for part, struct in zip(parts, structs, strict=True)]
    names = list(dict.fromkeys(name for row in rows for name in row))
    within_shape(len(rows), len(names), table.path)
    places = [part._replace(node=None) for part in parts]
    table.positions = np.arange(len(rows))
    table.place = lambda row: places[row].place if places[row].route else f"record {row + 1}"
    table.fill(headed(names, ([row.get(name) for row in rows] for name in names)))


def _fill_with_blocks(
    table: Table,
    parts: list[Found],
    structs: list[dict[str, Any]],
    response: str,
    options: ReadOptions,
) -> None:
    needed = {key(options.columns.get(name, name)) for name in ("trial", *MEASURES)}
    sizes = [_block_size(struct, response) for struct in structs]
    within("rows", sum(sizes), table.path)
    blocks = []
    for part, struct, size in zip(parts, structs, sizes, strict=True):
        index = {f"index_{axis}": number for axis, number in enumerate(part.indices, 1)}
        block: dict[str, Sequence[Any]] = {}
        for name, value in (index | part.labels | struct).items():
            columns = _columns(name, value, size)
            if not columns and key(name) in needed:
                raise InputError(
                    f"{table.path}, {part.place or 'top'}: {name!r} has {_length(value):,} values "
                    f"for {size:,} trials."
                )
            block |= columns
            within_shape(sum(sizes), len(block), table.path)
        blocks.append(block)
        if misfits := [name for name, value in struct.items() if not _columns(name, value, size)]:
            table.notes.append(f"Left out fields of another length: {some(misfits)}.")
    names = list(dict.fromkeys(name for block in blocks for name in block))
    within_shape(sum(sizes), len(names), table.path)
    starts, places = [0, *accumulate(sizes)], [part.place for part in parts]

    def place(row: int) -> str:
        block = bisect_right(starts, row) - 1
        return f"{places[block]} row {row - starts[block] + 1}".strip()

    table.positions, table.place = np.arange(starts[-1]), place
    table.fill(headed(names, (_column(name, blocks, sizes) for name in names)))


def _block_size(struct: dict[str, Any], response: str) -> int:
    """As many trials as responses, or else the commonest length."""
    for name, value in struct.items():
        if key(name) == response:
            return _length(value) or int(value is not None)
    lengths = Counter(filter(None, map(_length, struct.values())))
    return max(lengths, key=lengths.__getitem__, default=0)


def _columns(name: str, value: Any, size: int) -> dict[str, Any]:
    """A vector is a column, a matrix is `name_1`, `name_2`..., and one value holds throughout."""
    if isinstance(value, np.ndarray) and value.ndim == 2 and size in value.shape:
        columns = value.T if len(value) == size else value
        return {f"{name}_{number}": column for number, column in enumerate(columns, 1)}
    if not isinstance(value, list | np.ndarray):
        return {name: [value] * size}
    return {name: value} if len(value) == size and getattr(value, "ndim", 1) == 1 else {}


def _column(name: str, blocks: list[dict[str, Sequence[Any]]], sizes: list[int]) -> Any:
    parts = [block.get(name, [None] * size) for block, size in zip(blocks, sizes, strict=True)]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return [cell for part in parts for cell in part]
