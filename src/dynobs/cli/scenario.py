"""The options of the commands that simulate subjects and fit them again."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from dynobs.cli import console
from dynobs.cli.choosing import Models
from dynobs.cli.output import SEED, Running, running
from dynobs.cli.values import parsed_pairs
from dynobs.errors import InputError

if TYPE_CHECKING:
    from dynobs.reading import Reading
    from dynobs.studies.results import Results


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


def one_design(source: Sequence[str]) -> str:
    if len(source) > 1:
        raise InputError("Name one design. `dynobs power --search` compares several.")
    return source[0]


def run_study(
    command: str,
    study: Callable[..., "Results"],
    source: "Reading | str | Sequence[str]",
    models: Models,
    simulation: Simulation,
    how: Running,
    shown: dict[str, list[str]],
    n_trials: int | None = None,
    **more: Any,
) -> int:
    """Run a study in its folder, and show those of the tables and columns that it has."""
    from dynobs.reading import Reading

    reading = source if isinstance(source, Reading) else None
    chosen = models.build(reading.zero if reading else None)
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
    described = [[model.name, model.options, model.code_digest()] for model in chosen]
    identity = [described, None if reading else source, arguments]
    table = reading.trials if reading else None
    with (
        reading.located() if reading else nullcontext(),
        running(command, how, identity, table, ("failures.csv",)) as run,
    ):
        where = {"jobs": how.jobs, "client": run.client, "store": run.folder.parts}
        trials = table if reading else source
        results = study(chosen, trials, progress=run.progress, **arguments, **where)
        run.publish(results)
    for name, columns in shown.items():
        if name in results.tables:
            console.show(name.capitalize(), results.tables[name].filter(columns))
    run.conclude(results)
    return int(len(results.tables["failures"]) > 0)
