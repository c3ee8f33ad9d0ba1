"""`dynobs check`."""

import shlex
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from dynobs.cli import console
from dynobs.cli.choosing import Models
from dynobs.cli.fit import Fitting
from dynobs.cli.inputs import Input, Request
from dynobs.cli.values import as_list
from dynobs.errors import InputError
from dynobs.wording import counted, some

if TYPE_CHECKING:
    import pandas as pd

    from dynobs.models import Model


def check(*files: str, models: Models = Models(), given: Input = Input()) -> None:
    """Show what is understood of your files. End with a command that fits them, or a question.

    Parameters
    ----------
    files
        Files, folders or globs of trials.
    """
    import pandas as pd

    from dynobs.inference import Plan, Settings
    from dynobs.models import BUILT_IN
    from dynobs.trials import checked_table

    request, typed = Request(files, given), models
    models, _ = request.fill(models, Fitting())
    candidates = replace(models, model=models.model or list(BUILT_IN)).build(request.options.zero)
    reading = request.read()
    trials, overview = reading.trials, reading.overview()
    console.say(
        f"Read {len(trials):,} rows of {len(overview):,} subject(s) from {len(reading.files):,} "
        f"file(s); {overview['misses'].sum():,} have no response.\n"
        f"Columns: {', '.join(map(str, trials.columns))}"
    )
    console.show("Subjects", overview)
    with reading.located():
        console.say(f"\n{_gaps(trials, checked_table(trials))}")
    verdicts, fitting, refused = [], [], []
    for model in candidates:
        try:
            names = Plan(model, trials, Settings()).model.space(trials).names
            verdicts.append((model.label, "yes", ", ".join(names)))
            fitting.append(model)
        except InputError as error:
            lacking, located = _lacking(model, trials), reading.locate(error)
            why = f"needs {', '.join(lacking)}" if lacking else str(located)
            verdicts.append((model.label, "no", why))
            refused.append((model, located))
    columns = ["model", "fits", "parameters, or why not"]
    console.show("Models", pd.DataFrame(verdicts, columns=columns))
    if refused and (models.model or not fitting):
        model, refusal = min(refused, key=lambda each: _distance(each[0], trials))
        raise _question(model, trials) if _lacking(model, trials) else refusal
    if not models.model:
        typed = _simplest(typed, fitting, trials)
    console.say(f"\nTo fit these trials, run:\n{_command(files, given, typed)}")


def _lacking(model: "Model", trials: "pd.DataFrame") -> list[str]:
    return [name for name in ("response", *model.columns) if name not in trials]


def _distance(model: "Model", trials: "pd.DataFrame") -> tuple[int, ...]:
    """The nearest model is of the table's task, is its plainest, and lacks the fewest columns."""
    is_other_task = ("auditory" in model.columns) != ("auditory" in trials or "visual" in trials)
    lacking = _lacking(model, trials)
    may_be_prediction = "stimulus" in lacking and "category" in trials
    is_plain = model.name in ("sdt", "causal-inference") and not may_be_prediction
    return is_other_task, not is_plain, len(lacking), len(model.columns) or 99


def _question(model: "Model", trials: "pd.DataFrame") -> InputError:
    from dynobs.trials.names import OURS

    name = _lacking(model, trials)[0]
    others = {
        "response": " For other layouts, see --report, --correct and --counts.",
        "auditory": "",
        "visual": "",
        "stimulus": " In a localisation task, name the columns auditory and visual instead. In a "
        "prediction task, name the outcome category, and add --option task=prediction.",
    }
    return InputError(
        f"Which column holds {name!r}? Add --column {name}=THEIRS, where THEIRS is one of: "
        f"{some((each for each in trials.columns if each not in OURS), 60) or '(none is left)'}."
        + others.get(name, f" If it has one value throughout, add --constant {name}=VALUE.")
    )


def _simplest(typed: Models, fitting: list["Model"], trials: "pd.DataFrame") -> Models:
    """The flags with a model that fits. It must have every option and parameter that they name."""
    refusals = []
    for model in sorted(fitting, key=lambda each: _distance(each, trials)):
        try:
            (chosen := replace(typed, model=[model.name])).build()
        except InputError as error:
            refusals.append(error)
        else:
            return chosen
    raise refusals[0]


def _gaps(read: "pd.DataFrame", trials: "pd.DataFrame") -> str:
    """What is taken as a gap in the trial numbers."""
    from dynobs.trials import in_order, lost_trials, text
    from dynobs.trials.checking import trial_counter

    if "trial" not in trials:
        return "There are no trial numbers, so no trials are taken as lost between the rows."
    name, table = "trial" if "trial" in read else trial_counter(read), in_order(trials)
    lost = lost_trials(table)
    if not lost.any():
        return f"The trial numbers in {name!r} have no gaps. Extra screens do not count as gaps."
    row = int((lost > 0).argmax())
    before, after = map(text, table["trial"].iloc[row - 1 : row + 1])
    whose = f" of subject {text(table['subject'].iloc[row])}" if "subject" in table else ""
    return (
        f"The trial numbers in {name!r} have {counted(int((lost > 0).sum()), 'gap')}, taken as "
        f"{counted(int(lost.sum()), 'lost trial')}. The first is between {before} and {after}"
        f"{whose}. If no trials were lost, pass --column trial=."
    )


def _command(files: tuple[str, ...], given: Input, models: Models) -> str:
    words = ["dynobs", "fit", *files]
    for name, value in (asdict(given) | asdict(models)).items():
        flag = f"--{name.replace('_', '-')}"
        for each in as_list(value):
            if each is True:
                words.append(flag)
            elif each is not None and each is not False:
                words += [f"{flag}={each}"] if str(each).startswith("-") else [flag, str(each)]
    return shlex.join(words)
