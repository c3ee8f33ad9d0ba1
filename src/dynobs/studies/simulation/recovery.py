"""Parameter recovery and model recovery."""

from typing import Any

import pandas as pd

from dynobs.checks import whole_number
from dynobs.inference.settings import make_settings
from dynobs.inference.workers import Progress, Runner, Store
from dynobs.studies.results import Results
from dynobs.studies.simulation import tables as tabulate
from dynobs.studies.simulation.recovery_page import recovery_results
from dynobs.studies.simulation.replicates import (
    MOST_REPLICATES,
    Models,
    Scenario,
    run_scenarios,
    simulate_and_fit,
)


def recover(
    models: Models,
    trials: str | pd.DataFrame,
    params: Any = None,
    replicates: int = 50,
    method: str = "ml",
    *,
    design_options: dict[str, Any] | None = None,
    criterion: str | None = None,
    level: float = 0.95,
    figures: bool = True,
    seed: int | None = None,
    jobs: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    store: Store | None = None,
    **settings: Any,
) -> Results:
    """Simulate `replicates` subjects of each model at each set of `params`, and fit every model.

    `trials` is a design's name, with `design_options` such as {"trials": 800}, or a table whose
    subjects' sequences are taken in turn. `params` is a dict of values or (low, high) ranges, a
    list of such sets, a table like `fit.summary()`, or any of these by model label; what it
    leaves out comes from `model.example`. A `store` keeps finished replicates for a repeated
    call with the same seed. Other keywords go to the fits, as in `dynobs.fit`.
    """
    replicates = whole_number("replicates", replicates, 1, MOST_REPLICATES)
    fitting = make_settings(method=method, seed=seed, **settings)
    scenario = Scenario.checked(models, trials, design_options, params, fitting, level)
    criterion = scenario.criterion(criterion)
    runner, study = Runner(jobs, client, progress, store), {0: scenario}
    records = run_scenarios(runner, "recovery", simulate_and_fit, study, replicates, "recover")[0]
    details = tabulate.record_tables(records)
    estimates = details["estimates"]
    tables = {"recovery": tabulate.recovery_table(estimates, ["model"])}
    if any(len(sets) > 1 for sets in scenario.truths.values()):
        tables["recovery_by_set"] = tabulate.recovery_table(estimates, ["model", "set"])
    if len(scenario.models) > 1:
        tables["confusion"] = tabulate.confusion_table(records, scenario.labels, criterion)
    return recovery_results(scenario, replicates, tables | details, figures)
