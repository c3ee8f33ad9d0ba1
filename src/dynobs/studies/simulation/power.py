"""The chance of a correct group verdict, and the parameters' precision."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from dynobs.checks import whole_number
from dynobs.designs import design_settings
from dynobs.designs.size import MOST_ROWS
from dynobs.errors import InputError
from dynobs.inference.settings import make_settings
from dynobs.inference.workers import Progress, Runner, Store
from dynobs.studies.results import Results
from dynobs.studies.simulation import groups
from dynobs.studies.simulation import tables as tabulate
from dynobs.studies.simulation.power_page import power_results
from dynobs.studies.simulation.replicates import (
    MOST_REPLICATES,
    Models,
    Record,
    Scenario,
    run_scenarios,
    simulate_and_fit,
)
from dynobs.studies.stacking import together

SUBJECTS = (10, 20, 40, 80)
FEWEST_REPLICATES = 10  # with fewer, a bootstrap says little about the sampling error


def power(
    models: Models,
    design: str | pd.DataFrame,
    params: Any = None,
    subjects: int | Sequence[int] = SUBJECTS,
    trials: int | Sequence[int] | None = None,
    replicates: int = 100,
    method: str = "ml",
    *,
    design_options: dict[str, Any] | None = None,
    criterion: str | None = None,
    figures: bool = True,
    seed: int | None = None,
    jobs: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    store: Store | None = None,
    **settings: Any,
) -> Results:
    """What groups of `subjects` with so many `trials` each would show, if each model were true.

    For each count of trials, `replicates` subjects of each model are simulated and fitted, and
    groups are drawn from them. `design` is a name or a table of trials; the other arguments are
    as in `recover`. One model alone gives only the precision.
    """
    sizes = groups.counts_of("subjects", subjects, 1, groups.MOST_SUBJECTS)
    replicates = whole_number("replicates", replicates, FEWEST_REPLICATES, MOST_REPLICATES)
    fitting = make_settings(method=method, seed=seed, **{"intervals": False} | settings)
    scenarios = {
        count: Scenario.checked(models, design, options, params, fitting)
        for count, options in _lengths(design, trials, design_options or {}).items()
    }
    criterion = next(iter(scenarios.values())).criterion(criterion)
    pools = simulated_pools(Runner(jobs, client, progress, store), "power", scenarios, replicates)
    parts = {n: pool_tables(scenarios[n], pools[n], criterion, sizes) for n in pools}
    tables = together(parts, "trials")
    return power_results(scenarios, replicates, tables, figures)


def _lengths(
    design: str | pd.DataFrame, trials: int | Sequence[int] | None, options: dict[str, Any]
) -> dict[Any, dict[str, Any]]:
    """The design's options for each count of trials."""
    if not isinstance(design, str):
        if trials is not None:
            raise InputError("Counts of trials go with a design's name, not with a table.")
        return {"your": options}
    if trials is not None and "trials" in options:
        raise InputError("The trials are given twice: as counts, and among the design's settings.")
    given = (design_settings(design) | options)["trials"] if trials is None else trials
    return {n: options | {"trials": n} for n in groups.counts_of("trials", given, 1, MOST_ROWS)}


def simulated_pools(
    runner: Runner, purpose: str, scenarios: dict[Any, Scenario], replicates: int
) -> dict[Any, list[Record]]:
    """Each scenario's fitted subjects. No two pools share random numbers."""
    return run_scenarios(runner, purpose, simulate_and_fit, scenarios, replicates, purpose + " {}")


def pool_tables(
    scenario: Scenario, records: list[Record], criterion: str, sizes: list[int]
) -> dict[str, pd.DataFrame]:
    seed, tables = scenario.settings.seed, tabulate.record_tables(records)
    summaries = {
        "precision": groups.precision_table(tables["estimates"], sizes, seed),
        "recovery": tabulate.recovery_table(tables["estimates"], ["model"]),
    }
    if len(scenario.models) > 1:
        summaries["power"] = groups.power_table(records, scenario.labels, criterion, sizes, seed)
    return summaries | tables
