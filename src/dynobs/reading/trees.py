"""Finding the trials inside a JSON or MATLAB file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dynobs.errors import InputError
from dynobs.reading.blocks import Found, is_vector, joined
from dynobs.reading.grids import from_grid
from dynobs.reading.headers import LABELS, SUBJECT_ALIASES, key
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import NoTrialsError, Table, numbered
from dynobs.wording import some

_STEP = re.compile(r"[{(]([\d:, ]+)[})]|([^.{}()]+)")


def from_tree(path: Path, root: Any, options: ReadOptions) -> Table:
    """The table at --table, or else the only one in the file."""
    response = key(options.columns.get("response", "response"))
    route = options.table or _only_route(path, root, response)
    wanted = SUBJECT_ALIASES | {key(name) for name in (*LABELS, *options.columns.values())}
    found = [Found(root, "", {})]
    for indices, name in _STEP.findall(route):
        if indices:
            found = [part for each in found for part in _indexed(each, indices.split(","))]
        else:
            found = [part for each in found for part in _field(each, name, wanted)]
        if not found:
            raise InputError(
                f"{path} has nothing at --table {route}. Indices count from 1, as in "
                f"data{{1,2}}. It has: {some(_routes(root, '', response)) or 'no tables'}."
            )
    if len(found) == 1 and _is_grid(found[0].node):
        table = from_grid(path, found[0].node, numbered(f"{route} row".strip()), options)
        table.fill({name: [value] * len(table) for name, value in found[0].labels.items()})
    else:
        table = joined(path, [leaf for each in found for leaf in _leaves(each)], response, options)
    if route and not options.table:
        table.notes.append(f"Read the trials at {route}.")
    return table


def _only_route(path: Path, root: Any, response: str) -> str:
    routes = _routes(root, "", response)
    if len(routes) > 1:
        raise InputError(f"{path} holds several tables: {some(routes)}. Choose one with --table.")
    if not routes:
        objects = " MATLAB's table and string objects cannot be read: save with table2struct."
        raise NoTrialsError(f"{path} holds no table of trials.{objects * (path.suffix == '.mat')}")
    return next(iter(routes))


def _routes(node: Any, route: str, response: str) -> dict[str, bool]:
    """The paths to tables, each with whether it has responses. Those that have hide the rest."""
    if _is_grid(node) or (isinstance(node, np.ndarray) and node.ndim == 2):
        return {route: False}
    structs = [leaf.node for leaf in _leaves(Found(node, "", {})) if isinstance(leaf.node, dict)]
    if any(key(name) == response for name in {name for each in structs for name in each}):
        return {route: True}
    inner: dict[str, bool] = {}
    for struct in structs:
        for name, value in struct.items():
            if isinstance(value, dict | list | np.ndarray):
                inner |= _routes(value, f"{route}.{name}".lstrip("."), response)
    if any(inner.values()):
        return {each: True for each, answered in inner.items() if answered}
    vectors = sum(map(is_vector, structs[0].values())) if structs else 0
    return {route: False} if vectors > 1 or (len(structs) > 1 and not inner) else inner


def _is_grid(node: Any) -> bool:
    """Rows of plain cells."""
    return (
        isinstance(node, list)
        and bool(node)
        and all(isinstance(row, list) and row and is_vector(row) for row in node)
    )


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


def _field(found: Found, name: str, wanted: frozenset[str]) -> Iterator[Found]:
    """A field of each struct, with the labels (such as the subject) that stand beside it."""
    for leaf in _leaves(found):
        if isinstance(leaf.node, dict) and name in leaf.node:
            labels = {
                each: value
                for each, value in leaf.node.items()
                if key(each) in wanted and isinstance(value, str | int | float)
            }
            yield Found(leaf.node[name], f"{leaf.place}.{name}".lstrip("."), leaf.labels | labels)
