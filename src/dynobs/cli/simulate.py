"""`dynobs simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from dynobs.cli import console
from dynobs.cli.choosing import Models
from dynobs.cli.inputs import Input, trials_and_models
from dynobs.cli.output import check_new_csv, write_csv
from dynobs.cli.values import parsed_pairs
from dynobs.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from dynobs.models import Model


def simulate(
    design: str,
    /,
    *,
    out: Path,
    values: Annotated[list[str] | None, Parameter(name="--set")] = None,
    subjects: int | None = None,
    trials: int | None = None,
    setting: list[str] | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    models: Models = Models(),
    given: Input = Input(),
) -> None:
    """Write a simulated observer's trials to a CSV file.

    Parameters
    ----------
    design
        A design's name, or a file with your own trial sequence.
    out
        The CSV file to write.
    values
        NAME=VALUE: a parameter. Those left out take the model's example values.
    subjects
        How many; 1 by default.
    trials
        For each subject; by default as in the paper.
    setting
        NAME=VALUE: a setting of the design, such as n_dots=5.
    seed
        Of the random numbers; a new one by default.
    overwrite
        Replace the file if it exists.
    """
    from dynobs import designs
    from dynobs.streams import resolve_seed

    check_new_csv(out, overwrite)
    reading, (model, *others) = trials_and_models([design], given, models)
    if others:
        raise InputError("simulate takes one model.")
    seed, params = resolve_seed(seed), parsed_pairs("--set", values)
    if reading is None:
        count, settings = 1 if subjects is None else subjects, parsed_pairs("--setting", setting)
        settings = {"subjects": count, "trials": trials, "seed": seed} | settings
        table = simulated(model, designs.design(design, **settings), params, seed)
    elif (subjects, trials, setting) != (None, None, None):
        raise InputError("--subjects, --trials and --setting go with a named design, not a file.")
    else:
        with reading.located():
            table = simulated(model, reading.trials, params, seed)
    write_csv(out, table)


def simulated(
    model: "Model", trials: "pd.DataFrame", params: dict[str, Any], seed: int
) -> "pd.DataFrame":
    """The trials with responses, marked as simulated so that a report can say so."""
    model = model.with_data_defaults(trials)
    values = model.completed(trials, params)
    with console.progress():
        table = model.simulate(trials, values, seed)
    listed = ", ".join(f"{name} = {float(value):.4g}" for name, value in values.items())
    console.say(f"Simulated {model.label} with seed {seed}: {listed}")
    return table.assign(simulated_by=model.label)
