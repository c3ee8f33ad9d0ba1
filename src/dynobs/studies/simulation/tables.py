"""From replicates' records to the tables of a recovery study."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from dynobs.comparison.fits import AS_LOG_EVIDENCE
from dynobs.errors import InputError
from dynobs.studies.simulation.replicates import Record

PLACE = ["model", "set", "replicate"]
_QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}


def record_tables(records: list[Record]) -> dict[str, pd.DataFrame]:
    """All that the replicates gave. A study in which nothing at all succeeded is refused."""
    failures = failures_table(records)
    if not any(record.get("scores") for record in records):
        raise all_failed(failures)
    scores = pd.DataFrame(
        {key: record[key] for key in PLACE} | {"fitted": fitted} | scores
        for record in records
        for fitted, scores in record.get("scores", {}).items()
    )
    notes = _table(records, lambda record: zip(record.get("notes", ())), "note")
    return {
        "estimates": estimates_table(records),
        "scores": scores,
        "notes": notes,
        "failures": failures,
    }


def _table(
    records: list[Record], rows: Callable[[Record], Iterable], *columns: str
) -> pd.DataFrame:
    """Each record's rows, after its place."""
    found = [(*(each[key] for key in PLACE), *row) for each in records for row in rows(each)]
    return pd.DataFrame(found, columns=[*PLACE, *columns])


def all_failed(failures: pd.DataFrame) -> InputError:
    return InputError(f"Every replicate failed. The first: {failures['reason'].iloc[0]}")


def failures_table(records: list[Record]) -> pd.DataFrame:
    return _table(records, lambda record: record["failures"].items(), "fitted", "reason")


def estimates_table(records: list[Record]) -> pd.DataFrame:
    """A row for each replicate and parameter of the model that made its responses."""

    def rows(record: Record) -> Iterable[tuple]:
        for name, found in record.get("estimates", {}).items():
            yield name, record["true"][name], *found, bool(record["notes"])

    numbers = dict.fromkeys(["true", "estimate", "lower", "upper"], float)
    table = _table(records, rows, "parameter", *numbers, "doubtful").astype(numbers)
    true, error = table["true"], table["estimate"] - table["true"]
    covered = (table["lower"] <= true) & (true <= table["upper"])
    return table.assign(
        error=error,
        percent_error=100 * error / true.abs().where(true != 0),
        covered=covered if table["lower"].notna().all() else np.nan,
    )


def recovery_table(estimates: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Bias, absolute error and coverage. Percentages leave out true values of 0."""
    groups = estimates.assign(
        absolute_error=estimates["error"].abs(),
        absolute_percent_error=estimates["percent_error"].abs(),
        squared_error=estimates["error"] ** 2,
        width=estimates["upper"] - estimates["lower"],
    ).groupby([*by, "parameter"], sort=False)
    n, coverage = groups.size(), groups["covered"].mean()
    varies = (groups["true"].nunique() > 2) & (groups["estimate"].nunique() > 1)
    correlation = [
        rows["true"].corr(rows["estimate"]) if varies[key] else np.nan for key, rows in groups
    ]
    summary = {
        "n": n,
        "true": groups["true"].median(),
        "bias": groups["error"].mean(),
        "bias_se": groups["error"].sem(),
        "mean_absolute_error": groups["absolute_error"].mean(),
        "rmse": groups["squared_error"].mean() ** 0.5,
        "correlation": pd.Series(correlation, n.index, float),
        "coverage": coverage,
        "coverage_se": share_se(coverage, n),
        "interval_width": groups["width"].median(),
    }
    quartiles = {
        f"{column}_{name}": groups[column].quantile(level)
        for column in ("error", "absolute_error", "percent_error", "absolute_percent_error")
        for name, level in _QUARTILES.items()
    }
    return pd.DataFrame(summary | quartiles).reset_index()


def share_se(share: pd.Series, n: pd.Series) -> pd.Series:
    """Agresti and Coull's standard error, which is not 0 when all or none succeeded."""
    shrunk = (share * n + 2) / (n + 4)
    return (shrunk * (1 - shrunk) / (n + 4)) ** 0.5


def criteria_of(
    records: list[Record], true_model: str, labels: list[str], criterion: str
) -> np.ndarray:
    """Replicates × models as deviances, for those of one true model that all could fit."""
    rows = [
        [record["scores"][label][criterion] for label in labels]
        for record in records
        if record["model"] == true_model and not record["failures"]
    ]
    return -2 * AS_LOG_EVIDENCE[criterion] * np.array(rows, float).reshape(-1, len(labels))


def confusion_table(records: list[Record], labels: list[str], criterion: str) -> pd.DataFrame:
    """How often each model is `chosen` for each model's subjects. A tie is split evenly."""
    parts = []
    for true_model in labels:
        scores = criteria_of(records, true_model, labels, criterion)
        best = scores <= scores.min(axis=1, keepdims=True) + 1e-6
        count = (best / best.sum(axis=1, keepdims=True)).sum(axis=0)
        columns = {"model": true_model, "chosen": labels, "count": count, "n": len(scores)}
        parts.append(pd.DataFrame(columns))
    table = pd.concat(parts, ignore_index=True)
    share = table["count"] / table["n"]
    return table.assign(share=share, share_se=share_se(share, table["n"]), criterion=criterion)
