"""`dynobs export`."""

from pathlib import Path
from typing import TYPE_CHECKING

from dynobs.cli import console
from dynobs.cli.output import check_new_csv, write_csv
from dynobs.errors import InputError

if TYPE_CHECKING:
    from dynobs.inference import Fit


def export(
    results: Path,
    /,
    *,
    out: Path,
    model: list[str] | None = None,
    level: float = 0.95,
    draws: int = 200,
    overwrite: bool = False,
) -> None:
    """Write each trial's beliefs and predictions to a CSV file.

    Parameters
    ----------
    results
        A folder that `dynobs fit` wrote, or one saved fit.
    out
        The CSV file to write. It has a row for each model and trial.
    model
        file.py:name, for each fit of a model of your own.
    level
        Of the intervals.
    draws
        The posterior draws or bootstrap replicates behind the intervals. 0 leaves them out.
    overwrite
        Replace the file if it exists.
    """
    import pandas as pd

    check_new_csv(out, overwrite)
    tables = []
    for fit in saved_fits(results, model or []):
        with console.progress():
            table = fit.per_trial(level, draws).rename(columns={"model": "model_in_data"})
        table.insert(0, "model", fit.label)
        tables.append(table)
        if draws and not table.columns.astype(str).str.endswith("_lower").any():
            console.say(f"{fit.label} has no intervals. They need MCMC or --bootstrap.")
    write_csv(out, pd.concat(tables))


def saved_fits(path: Path, own_models: list[str]) -> list["Fit"]:
    """The fits in a folder or in one file. A fit holds no code, so users name their own."""
    from dynobs.inference import load
    from dynobs.models import BUILT_IN, model

    files = sorted(path.glob("fits/*.nc")) if path.is_dir() else [path]
    if not files or not path.exists():
        raise InputError(f"{path} holds no fits. Name a folder that `dynobs fit` wrote.")
    given, fits = {each.name: each for each in map(model, own_models)}, []
    for file in files:
        name = (fit := load(file)).spec["name"]
        if name not in given and name not in BUILT_IN:
            raise InputError(f"{name!r} is your own model. Name it with --model file.py:name.")
        fits.append(load(file, model=given[name]) if name in given else fit)
    return fits
