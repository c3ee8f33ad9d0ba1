"""How much may be read. Each limit is checked before the memory for it is taken."""

from dynobs.errors import InputError

LIMITS = {
    "bytes": 1_000_000_000,  # of a file, and of its contents once unpacked
    "bytes of JSON": 200_000_000,  # parsed JSON takes many times its size
    "bytes in memory": 2_000_000_000,  # of all the files together
    "rows": 10_000_000,
    "columns": 10_000,
    "cells": 200_000_000,
    "cells in sheets": 30_000_000,  # each becomes a Python object, empty or not
    "levels of nesting": 32,
    "files": 100_000,
}


def within(unit: str, amount: int, holder: object) -> None:
    if amount > LIMITS[unit]:
        raise InputError(f"{holder} has more than {LIMITS[unit]:,} {unit}, which is the limit.")


def within_shape(rows: int, columns: int, holder: object) -> None:
    within("rows", rows, holder)
    within("columns", columns, holder)
    within("cells", rows * columns, holder)
