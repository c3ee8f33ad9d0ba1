"""`dynobs recover` and `dynobs power`, which simulate subjects and fit them again."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from dynobs.cli import console
from dynobs.cli.choosing import Models
from dynobs.cli.inputs import Input, trials_and_models
from dynobs.cli.output import SEED, Running, running
from dynobs.cli.values import as_list, parse, parsed_pairs
from dynobs.errors import InputError

if TYPE_CHECKING:
    from dynobs.models import Model
    from dynobs.reading import Reading
    from dynobs.studies.results import Results

_SCORES = ["candidate", "score", "score_se"]
_SHOWN = {  # the tables that the terminal shows, and their columns
    "recovery": ["model", "parameter", "true", "bias", "mean_absolute_error", "coverage"],
    "confusion": ["model", "chosen", "share", "share_se"],
    "precision": [
        "trials",
        "model",
        "parameter",
        "subjects",
        "true",
        "sd",
        "sd_se",
        "bias",
        "bias_se",
    ],
    "designs": _SCORES,
    "confirmation": _SCORES,
    "power": ["candidate", "trials", "model", "subjects", "power", "power_se", "wrong", "best_sum"],
}


@Parameter(name="*", group="Simulation")
@dataclass(frozen=True, kw_only=True)
class Simulation:
    values: Annotated[list[str] | None, Parameter(name="--set")] = None
    "NAME=VALUE, or NAME=LOW,HIGH for a range. The rest take the model's example values."
    setting: list[str] | None = None
    "NAME=VALUE: a setting of the design, such as n_dots=5."
    method: str = "ml"
    "Of fitting: ml or mcmc."
    criterion: str | None = None
    "For comparing: bic (the default), aic, log_evidence (the default after mcmc) or waic."
    seed: int = SEED
    "Of the random numbers."


def recover(
    *source: str,
    replicates: Annotated[int, Parameter(alias="--subjects")] = 50,
    trials: int | None = None,
    level: float = 0.95,
    bootstrap: int = 0,
    simulation: Simulation = Simulation(),
    models: Models = Models(),
    given: Input = Input(),
    how: Running = Running(),
) -> int:
    """Test by simulation whether parameters and models can be recovered.

    Parameters
    ----------
    source
        A design's name, or files with your own trial sequences.
    replicates
        Simulated subjects of each model.
    trials
        For each subject of a named design; by default as in the paper.
    level
        Of the intervals whose coverage is tested.
    bootstrap
        Replicates for each fit's intervals, with --method ml.
    """
    from dynobs import studies

    reading, chosen = trials_and_models(source, given, models)
    design, shown = reading or _one_design(source), ["recovery", "confusion"]
    study = studies.recover, design, chosen, simulation, how, shown, trials
    return _run_study("recover", *study, replicates=replicates, level=level, bootstrap=bootstrap)


def power(
    *source: str,
    subjects: str | None = None,
    trials: str | None = None,
    replicates: int | None = None,
    search: list[str] | None = None,
    sequences: int | None = None,
    simulation: Simulation = Simulation(),
    models: Models = Models(),
    given: Input = Input(),
    how: Running = Running(),
) -> int:
    """Plan an experiment: its power, or the best design.

    Parameters
    ----------
    source
        A design's name, or files with your own trial sequences. Several designs are searched.
    subjects
        Sizes of the group, by commas; 10,20,40,80 by default.
    trials
        Counts of trials for each subject, by commas; by default as in the paper.
    replicates
        Simulated subjects of each model, for each count of trials; 100 by default.
    search
        NAME=VALUE,VALUE: values of a design's setting to search, once for each setting.
    sequences
        In a search, trial sequences on which each design is scored; 4 by default.
    """
    from dynobs import studies

    (reading, chosen), counts = trials_and_models(source, given, models), _counts(trials)
    common: dict[str, Any] = {"models": chosen, "simulation": simulation, "how": how}
    common |= {"subjects": _counts(subjects), "replicates": replicates}
    if not search and (reading or len(source) == 1):
        if sequences is not None:
            raise InputError("--sequences goes with --search.")
        shown = ["power" if len(chosen) > 1 else "precision"]
        design = reading or _one_design(source)
        return _run_study("power", studies.power, design, shown=shown, trials=counts, **common)
    if counts and len(counts) > 1:
        raise InputError("A search compares designs at one count of --trials.")
    space = {name: as_list(values) for name, values in parsed_pairs("--search", search).items()}
    common |= {"space": space, "sequences": sequences, "n_trials": counts[0] if counts else None}
    shown = ["designs", "confirmation", "power"]
    return _run_study("power", studies.search_design, reading or source, shown=shown, **common)


def _counts(typed: str | None) -> list[Any] | None:
    return None if typed is None else as_list(parse(typed))


def _one_design(source: Sequence[str]) -> str:
    if len(source) > 1:
        raise InputError("Name one design. `dynobs power --search` compares several.")
    return source[0]


def _run_study(
    command: str,
    study: Callable[..., "Results"],
    source: "Reading | str | Sequence[str]",
    models: list["Model"],
    simulation: Simulation,
    how: Running,
    shown: list[str],
    n_trials: int | None = None,
    **more: Any,
) -> int:
    """Run a study in its folder, and show those of the tables `shown` that it has."""
    from dynobs.reading import Reading

    reading = source if isinstance(source, Reading) else None
    options = parsed_pairs("--setting", simulation.setting)
    if "trials" in options:
        raise InputError("Give the count of trials with --trials, not with --setting.")
    arguments = {key: value for key, value in more.items() if value is not None} | {
        "params": parsed_pairs("--set", simulation.values),
        "design_options": options | ({} if n_trials is None else {"trials": n_trials}),
        "method": simulation.method,
        "criterion": simulation.criterion,
        "seed": simulation.seed,
    }
    described = [[model.name, model.options, model.code_digest()] for model in models]
    identity = [described, None if reading else source, arguments]
    table = reading.trials if reading else None
    with (
        reading.located() if reading else nullcontext(),
        running(command, how, identity, table, ("failures.csv",)) as run,
    ):
        where = {"jobs": how.jobs, "client": run.client, "store": run.folder.parts}
        trials = table if reading else source
        results = study(models, trials, progress=run.progress, **arguments, **where)
        run.publish(results)
    for name in shown:
        if name in results.tables:
            console.show(name.capitalize(), results.tables[name].filter(_SHOWN[name]))
    run.conclude(results)
    return int(len(results.tables["failures"]) > 0)
