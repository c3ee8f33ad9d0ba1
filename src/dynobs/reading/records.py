"""JSON: a list of records, one record a line, or any nesting of them."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from dynobs.errors import InputError
from dynobs.reading.delimited import decoded
from dynobs.reading.limits import within
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import NoTrialsError, Table
from dynobs.reading.trees import from_tree

_SPACE = re.compile(r"\s*")
_NOT_A_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++')


def read_records(path: Path, options: ReadOptions) -> Table:
    within("bytes of JSON", path.stat().st_size, path)
    content = decoded(path, options)
    brackets = np.frombuffer(_NOT_A_BRACKET.sub("", content).encode(), np.uint8)
    opening = (brackets == ord("[")) | (brackets == ord("{"))
    depth = np.cumsum(2 * opening.astype(np.int8) - 1, dtype=np.int32)
    within("levels of nesting", depth.max(initial=0), path)
    within("rows", int(opening.sum()) - 1, path)
    documents = _documents(path, content)
    if not documents:
        raise NoTrialsError(f"{path} is empty.")
    return from_tree(path, documents[0] if len(documents) == 1 else documents, options)


def _documents(path: Path, content: str) -> list[Any]:
    """The values that follow one another in the text."""

    def record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # The space bar, which would otherwise be trimmed to an empty cell.
        fields = {name: "space" if value == " " else value for name, value in pairs}
        if len(fields) < len(pairs):
            names = [name for name, _ in pairs]
            raise InputError(f"{path}: a record has {max(fields, key=names.count)!r} twice.")
        return fields

    decoder, documents, end = json.JSONDecoder(object_pairs_hook=record), [], 0
    while (start := _SPACE.match(content, end).end()) < len(content):  # type: ignore[union-attr]
        try:
            document, end = decoder.raw_decode(content, start)
        except json.JSONDecodeError as error:
            problem = f"{error.msg}. The file is cut short, or is not JSON."
            raise InputError(f"{path}, line {error.lineno}: {problem}") from None
        documents.append(document)
    return documents
