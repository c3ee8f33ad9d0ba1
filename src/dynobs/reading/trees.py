"""The trials inside a tree of structs, lists and arrays, as JSON, MATLAB and R files hold."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynobs.errors import InputError
from dynobs.reading.headers import from_grid
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import NoTrialsError, Table, stacked, within_shape
from dynobs.trials.names import FILE_PART, LABELS, MEASURES, key, known_among
from dynobs.wording import some

_STEP = re.compile(r"[{(]([\d:, ]+)[})]|([^.{}()]+)")


class Found(NamedTuple):
    """A value inside a file, the way to it, and the labels that were met on the way."""

    node: Any
    route: str
    labels: dict[str, Any]
    indices: tuple[int, ...] = ()

    @property
    def place(self) -> str:
        return self.route + (f"{{{','.join(map(str, self.indices))}}}" if self.indices else "")


def tables_at(path: Path, root: Any, options: ReadOptions, route: str) -> dict[str, Table]:
    """The table at a path such as `p.data{2,:}`, or else all that may hold trials."""
    routes = [route] if route else _routes(root, "", key(options.answers[0]))
    if not routes:
        raise NoTrialsError(f"{path} holds no table of trials.")
    return {each: _table_at(path, root, each, options) for each in routes}


def _table_at(path: Path, root: Any, route: str, options: ReadOptions) -> Table:
    wanted = [*LABELS, *options.named]
    # The name of an R object may hold a full stop.
    steps = [("", route)] if isinstance(root, dict) and route in root else _STEP.findall(route)
    found = [Found(root, "", {})]
    for indices, name in steps:
        if indices:
            found = [part for each in found for part in _indexed(each, indices.split(","))]
        else:
            found = [part for each in found for part in _field(each, name, wanted)]
        if not found:
            raise InputError(
                f"{path} has nothing at --table {route}. Indices count from 1, as in "
                f"data{{1,2}}. It has: {some(_routes(root, '', key(options.answers[0])))}."
            )
    if len(found) == 1 and _is_grid(found[0].node):
        table = from_grid(path, found[0].node, route, options)
        table.fill({name: [value] * len(table) for name, value in found[0].labels.items()})
    else:
        table = _joined(path, [leaf for each in found for leaf in _leaves(each)], options)
    table.holds_people &= not re.search("sess|day|block|run|phase|cond|stair", route.casefold())
    if route and not options.table:
        table.notes.append(f"Read the trials at {route}.")
    return table


def _routes(node: Any, route: str, response: str) -> dict[str, bool]:
    """The paths to tables, each with whether it has responses. Those that have hide the rest."""
    leaves = [leaf.node for leaf in _leaves(Found(node, "", {})) if leaf.node is not None]
    if _is_grid(node) or (leaves and all(getattr(leaf, "ndim", 0) == 2 for leaf in leaves)):
        return {route: False}
    structs = [leaf for leaf in leaves if isinstance(leaf, dict)]
    if any(key(name) == response for name in {name for each in structs for name in each}):
        return {route: True}
    inner: dict[str, bool] = {}
    for struct in structs:
        for name, value in struct.items():
            if isinstance(value, dict | list | np.ndarray):
                inner |= _routes(value, f"{route}.{name}".lstrip("."), response)
    if any(inner.values()):
        return {each: True for each, answered in inner.items() if answered}
    vectors = sum(map(_is_vector, structs[0].values())) if structs else 0
    return {route: False} if vectors > 1 or (len(structs) > 1 and not inner) else inner


def _is_vector(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and not any(isinstance(each, dict | list | np.ndarray) for each in value)
    return isinstance(value, np.ndarray) and value.ndim == 1


def _is_grid(node: Any) -> bool:
    """Rows of plain cells."""
    rows = node if isinstance(node, list) else []
    return bool(rows) and all(isinstance(row, list) and _is_vector(row) for row in rows)


def _leaves(found: Found) -> Iterator[Found]:
    """What lists, and lists within lists, hold, in order."""
    if not isinstance(found.node, list):
        yield found
        return
    for number, node in enumerate(found.node, 1):
        yield from _leaves(Found(node, found.route, found.labels, (*found.indices, number)))


def _indexed(found: Found, indices: list[str]) -> Iterator[Found]:
    if not indices:
        yield found
    elif isinstance(found.node, list):
        for number, node in enumerate(found.node, 1):
            if indices[0].strip() in (":", str(number)):
                part = Found(node, found.route, found.labels, (*found.indices, number))
                yield from _indexed(part, indices[1:])


def _field(found: Found, name: str, wanted: list[str]) -> Iterator[Found]:
    """A field of each struct, with the labels (such as the subject) that stand beside it."""
    for leaf in _leaves(found):
        if isinstance(leaf.node, dict) and name in leaf.node:
            beside = {each: leaf.node[each] for each in known_among(leaf.node, wanted)}
            labels = _part(leaf.indices) | leaf.labels
            labels |= {n: v for n, v in beside.items() if isinstance(v, str | int | float)}
            yield Found(leaf.node[name], f"{leaf.place}.{name}".lstrip("."), labels)


def _joined(path: Path, leaves: list[Found], options: ReadOptions) -> Table:
    """All the structs' rows, in order. A struct is one trial, or a block with a vector a column."""
    parts = [leaf for leaf in leaves if isinstance(leaf.node, dict | np.ndarray)]
    if not parts:
        raise NoTrialsError(f"{path} holds no table of trials at {some(options.table)}.")
    response = key(options.answers[0])
    structs = [dict(_flat(part.node, part.route.rpartition(".")[2] or "column")) for part in parts]
    for struct in structs:
        _spell_out(struct, response)
    blocks = isinstance(parts[0].node, np.ndarray) or _are_blocks(structs, response)
    # A record's last index counts trials. Any other index counts people or blocks.
    outer = [part.indices[: None if blocks else -1] for part in parts]
    labels = [_part(indices) | part.labels for part, indices in zip(parts, outer, strict=True)]
    rows = [label | struct for label, struct in zip(labels, structs, strict=True)]
    if blocks:
        sizes = [_block_size(struct, response) for struct in structs]
        within_shape(sum(sizes), max(map(len, rows)), path)
        each = zip(parts, rows, sizes, strict=True)
        table = stacked([_block(path, *block, options) for block in each])
    else:
        places = [part.place if part.route else f"record {n}" for n, part in enumerate(parts, 1)]
        table = Table(path, {}, np.arange(len(parts)), places.__getitem__)
        table.fill_records(rows)
    table.count("neither a record nor a block", len(leaves) - len(parts))
    # In MATLAB, a matrix of structs is as often blocks × trials as people × trials.
    is_matrix = "_" in labels[0].get(FILE_PART, "") or (not blocks and outer[0] and parts[0].route)
    table.holds_people = not is_matrix
    return table


def _part(indices: tuple[int, ...]) -> dict[str, str]:
    return {FILE_PART: "_".join(map(str, indices))} if indices else {}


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


def _block(path: Path, part: Found, struct: dict, size: int, options: ReadOptions) -> Table:
    """A vector is a column, a matrix is `name_1`, `name_2`..., and one value holds throughout."""
    needed = {key(options.columns.get(name, name)) for name in ("trial", *MEASURES)}
    place = part.place
    table = Table(path, {}, np.arange(size) + 1, lambda row: f"{place} row {row}".strip())
    index = {f"index_{axis}": number for axis, number in enumerate(part.indices, 1)}
    for name, value in (index | struct).items():
        if isinstance(value, np.ndarray) and value.ndim == 2 and size in value.shape:
            within_shape(size, len(table.columns) + value.size // size, path)
            columns = value.T if len(value) == size else value
            table.fill({f"{name}_{number}": column for number, column in enumerate(columns, 1)})
        elif not isinstance(value, list | np.ndarray):
            table.fill({name: [value] * size})
        elif len(value) == size and getattr(value, "ndim", 1) == 1:
            table.fill({name: value})
        elif key(name) in needed:
            problem = f"{name!r} has {len(value):,} values for {size:,} trials."
            raise InputError(f"{path}, {place or 'top'}: {problem}")
        else:
            table.notes.append(f"Left out {name!r}, which has another length.")
    return table


def _block_size(struct: dict[str, Any], response: str) -> int:
    """As many trials as responses, or else the commonest length."""
    for name, value in struct.items():
        if key(name) == response:
            return _length(value) or int(value is not None)
    lengths = Counter(filter(None, map(_length, struct.values())))
    return max(lengths, key=lengths.__getitem__, default=0)
