"""Reading and checking a CSV file, against pandas.read_csv on the same file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Result, best_time
from dynobs.reading import read_trials


def run(quick: bool) -> Iterator[Result]:
    rows = 200_000 if quick else 1_000_000
    rng, row = np.random.default_rng(1), np.arange(rows)
    trials = pd.DataFrame(
        {
            "subject": row // 2000 + 1,
            "session": row // 500 % 4 + 1,
            "trial": row % 500 + 1,
            "stimulus": rng.normal(0, 5, rows).round(4),
            "context": rng.integers(-1, 2, rows),
            "contrast": rng.choice(["low", "high"], rows),
            "response": rng.integers(0, 2, rows),
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trials.csv")
        trials.to_csv(path, index=False)
        ours, baseline = best_time(lambda: read_trials(path)), best_time(lambda: pd.read_csv(path))
    yield Result(f"Read and check {rows:,} rows", ours, "pandas.read_csv", baseline, 1 / 1.5)
