"""Logs in text: JSON, as jsPsych and JATOS write it, and E-Prime's own."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from dynobs.errors import InputError
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table, within
from dynobs.trials.names import key

_TEXT = re.compile(r"\S")
_FRAME = re.compile(
    r"(?:Level: (\d+)\s+\*\*\* LogFrame|\*\*\* Header) Start \*\*\*(.*?)(\*\*\* \w+ End|\Z)", re.S
)


def read_json(path: Path, content: str) -> Any:
    """The value in the text, or a list of the values that follow one another."""
    within("bytes of JSON", len(content), path)
    within("rows", content.count("{") + content.count("[") - 1, path)

    def record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # The space bar, which would otherwise be trimmed to an empty cell.
        fields = {name: "space" if value == " " else value for name, value in pairs}
        if len(fields) < len(pairs):
            names = [name for name, _ in pairs]
            raise InputError(f"{path}: a record has {max(fields, key=names.count)!r} twice.")
        return fields

    decoder, documents, end = json.JSONDecoder(object_pairs_hook=record), [], 0
    while start := _TEXT.search(content, end):
        try:
            document, end = decoder.raw_decode(content, start.start())
        except json.JSONDecodeError as error:
            problem = f"{error.msg}. The file is cut short, or is not JSON."
            raise InputError(f"{path}, line {error.lineno}: {problem}") from None
        documents.append(document)
    return documents[0] if len(documents) == 1 else documents


def read_eprime(path: Path, content: str, options: ReadOptions) -> Table:
    """A row for each frame that has the response, or else for each innermost frame.

    A frame is written when it ends, so a block's frame follows those of its trials. They take its
    attributes, and the header's.
    """
    table, line, offset = Table(path, {}, np.zeros(0, int)), 1, 0
    answers, header = set(map(key, options.answers)), dict[str, str]()
    frames: list[tuple[int, int, dict[str, str]]] = []  # each one's level, line and attributes
    for frame in _FRAME.finditer(content):
        line, offset = line + content.count("\n", offset, frame.start()), frame.start()
        fields = dict(re.findall(r"(?m)^[ \t]*+([^:\n]++): ?(.*)", frame[2]))
        if not frame[3]:
            table.count("cut short at the end of the file")
        elif frame[1]:
            frames.append((int(frame[1]), line, header | fields))
        else:
            header = {name: value for name, value in fields.items() if name != "LevelName"}
    answered = [bool(answers & set(map(key, fields))) for *_, fields in frames]
    innermost = [n == 0 or frames[n - 1][0] <= level for n, (level, *_) in enumerate(frames)]
    rows, outer = {}, dict[int, dict[str, str]]()
    chosen = answered if any(answered) else innermost
    for (level, line, fields), is_row in zip(frames[::-1], chosen[::-1], strict=True):
        outer = {above: each for above, each in outer.items() if above < level}
        outer[level] = outer.get(level - 1, {}) | fields
        if is_row:
            rows[line] = outer[level]
    table.positions = np.array(sorted(rows), int)
    table.fill_records([rows[line] for line in table.positions])
    return table
