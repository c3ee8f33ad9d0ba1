"""`dynobs check`."""

from dynobs.cli import console
from dynobs.cli.choosing import Models
from dynobs.cli.fit import Fitting
from dynobs.cli.inputs import Input, Request
from dynobs.errors import InputError


def check(*files: str, models: Models = Models(), given: Input = Input()) -> None:
    """Show what is understood of your files, and which models can be fitted to them.

    Parameters
    ----------
    files
        Files, folders or globs of trials.
    """
    from dataclasses import replace

    import pandas as pd

    from dynobs.inference import Plan, Settings
    from dynobs.models import BUILT_IN

    request = Request(files, given)
    asked = models.model
    models, _ = request.fill(models, Fitting())
    candidates = replace(models, model=asked or list(BUILT_IN)).build()
    reading = request.read()
    trials, overview = reading.trials, reading.overview()
    console.say(
        f"Read {len(trials):,} rows of {len(overview):,} subject(s) from {len(reading.files):,} "
        f"file(s); {overview['misses'].sum():,} have no response.\n"
        f"Columns: {', '.join(map(str, trials.columns))}"
    )
    console.show("Subjects", overview)
    verdicts, errors = [], []
    for model in candidates:
        lacking = [name for name in (*model.columns, "response") if name not in trials]
        try:
            names = Plan(model, trials, Settings()).model.space(trials).names
            verdicts.append((model.label, "yes", ", ".join(names)))
        except InputError as error:
            located = reading.locate(error)
            errors += [located] * bool(asked or not lacking)
            verdicts.append(
                (model.label, "no", f"needs {', '.join(lacking)}" if lacking else str(located))
            )
    console.show(
        "Models", pd.DataFrame(verdicts, columns=["model", "fits", "parameters, or why not"])
    )
    if errors and (asked or all(verdict == "no" for _, verdict, _ in verdicts)):
        raise errors[0]
