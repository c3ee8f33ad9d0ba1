"""The chance of a correct group verdict, the parameters' precision, and their report."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from dynobs.checks import whole_number
from dynobs.designs import design_settings
from dynobs.designs.size import MOST_ROWS
from dynobs.errors import InputError
from dynobs.inference.settings import make_settings
from dynobs.inference.workers import Progress, Runner, Store
from dynobs.report.figures.planning import plot_against_subjects
from dynobs.report.page import Page
from dynobs.studies.draft import Draft
from dynobs.studies.fit_report.words import DECISIVE
from dynobs.studies.results import Results
from dynobs.studies.simulation import groups, pages
from dynobs.studies.simulation import tables as tabulate
from dynobs.studies.simulation.groups import GROUPS
from dynobs.studies.simulation.replicates import (
    MOST_REPLICATES,
    Models,
    Record,
    Scenario,
    run_scenarios,
)
from dynobs.studies.stacking import together
from dynobs.wording import counted

SUBJECTS = (10, 20, 40, 80)
FEWEST_REPLICATES = 10  # with fewer, a bootstrap says little about the sampling error
ENOUGH = 0.8
TABLES = {
    "power": "If the model is true of every subject: the chance that the group's verdict names it "
    "(power) or names a rival (wrong), and that it has the best summed criterion. se is a "
    "standard error, and n counts the simulated subjects.",
    "precision": "The SD of a group's median estimate over repeated experiments, and its bias.",
}
FIGURES = {
    "power": "The chance of a correct group verdict if the named model is true, with two "
    "standard errors each way.",
    "precision": "The SD of a group's median estimate, with two standard errors each way.",
}
METHODS = (
    f"For each size, {GROUPS:,} groups were drawn with replacement from the simulated subjects. A "
    f"verdict names a model whose protected exceedance probability is at least {DECISIVE}, with "
    "the criterion standing for the log evidence. Standard errors come from a bootstrap of the "
    "simulated subjects, and are rough where a group is larger than their number. A plan "
    f"clearly reaches {ENOUGH:.0%} power if it does so by two standard errors."
)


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
    """What groups of subjects would show, if each model were true.

    Parameters
    ----------
    models, params, method, design_options, criterion, figures
        As in `recover`.
    design
        A design's name, or a table of trials.
    subjects
        The sizes of the groups.
    trials
        One count of trials for each subject, or a list of counts. It needs a design's name.
    replicates
        The subjects of each model who are simulated and fitted, for each count of trials. The
        groups are drawn from them.
    seed
        The seed of the random numbers.
    jobs, client, progress, store
        As in `dynobs.fit`.
    **settings
        Other settings of the fits.

    Returns
    -------
    Results
        The tables `precision` and, for several models, `power`.

    Examples
    --------
    >>> dynobs.studies.power("sdt", "context-test", subjects=[10, 20])  # doctest: +SKIP
    """
    sizes = groups.counts_of("subjects", subjects, 1, groups.MOST_SUBJECTS)
    replicates = whole_number("replicates", replicates, FEWEST_REPLICATES, MOST_REPLICATES)
    fitting = make_settings(method=method, seed=seed, **{"intervals": False} | settings)
    scenarios = {
        count: Scenario.checked(models, design, options, params, fitting, criterion)
        for count, options in _lengths(design, trials, design_options or {}).items()
    }
    pools = run_scenarios(Runner(jobs, client, progress, store), "power {}", scenarios, replicates)
    tables = together({n: pool_tables(scenarios[n], pools[n], sizes) for n in pools}, "trials")
    return _results(scenarios, replicates, tables, figures)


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


def pool_tables(
    scenario: Scenario, records: list[Record], sizes: list[int]
) -> dict[str, pd.DataFrame]:
    """What groups of each size would show, if they were drawn from these simulated subjects."""
    seed, tables = scenario.settings.seed, tabulate.record_tables(records)
    summaries = {
        "precision": groups.precision_table(tables["estimates"], sizes, seed),
        "recovery": tabulate.recovery_table(tables["estimates"], ["model"]),
    }
    if len(scenario.models) > 1:
        labels, criterion = scenario.labels, scenario.criterion
        summaries["power"] = groups.power_table(records, labels, criterion, sizes, seed)
    return summaries | tables


def _results(
    scenarios: dict[Any, Scenario], replicates: int, tables: dict[str, pd.DataFrame], figures: bool
) -> Results:
    scenario = next(iter(scenarios.values()))
    lines = [_power(tables["power"])] if "power" in tables else []
    lines += _precision(tables["precision"])
    total = counted(len(scenarios) * scenario.count(replicates), "subject")
    lines.append(f"Simulated {total}; ± is a standard error of that simulation.")
    verdict = "\n".join(lines + pages.failures_sentence(tables["failures"]))
    draft = Draft(Page("Power", verdict, simulated=True), tables, TABLES, FIGURES)
    if "power" in tables:
        show_power(draft, "trials", figures)
    draft.page.section("Precision")
    if figures:
        precision = tables["precision"]
        pages.draw_parameters(draft, "precision", precision, plot_against_subjects, value="sd")
    draft.show("precision", folded=figures)
    pages.show_recovery(draft.page, tables["recovery"])
    draft.fit_notes("notes")
    described = "; and on ".join(each.source.describe() for each in scenarios.values())
    pages.add_methods(draft, scenario, described)
    draft.page.methods(METHODS)
    return draft.results()


def show_power(draft: Draft, by: str, figures: bool) -> None:
    draft.page.section("The group's verdict")
    if figures:
        panels = pages.panels(draft.tables["power"], "model", plot_against_subjects, by=by)
        draft.draw("power", panels, columns=3)
    draft.show("power")


def is_enough(rows: pd.DataFrame) -> bool:
    """Whichever model is true, and by a margin, so that no plan is advised for its luck."""
    return bool((rows["power"] - 2 * rows["power_se"] >= ENOUGH).all())


def chances(rows: pd.DataFrame) -> str:
    return ", and ".join(
        f"{row.power:.0%} ± {max(row.power_se, 0.01):.0%} if {row.model} is true"
        if row.n > 1
        else f"unknown if {row.model} is true"
        for row in rows.itertuples()
    )


def _power(power: pd.DataFrame) -> str:
    """The plan with the fewest trials in all that is enough whichever model is true."""
    plans = [rows for _, rows in power.groupby(["trials", "subjects"], sort=False)]
    enough = [rows for rows in plans if is_enough(rows)]
    lead = f"The smallest plan tried that clearly reaches {ENOUGH:.0%} power is"
    if not enough:
        lead = f"No plan tried clearly reaches {ENOUGH:.0%} power for every model. The largest is"
    rows = min(enough, key=_cost) if enough else plans[-1]
    return f"{lead} {_plan(rows)}: the chance of a correct verdict is {chances(rows)}."


def _cost(rows: pd.DataFrame) -> int:
    subjects, trials = rows[["subjects", "trials"]].iloc[0]
    return subjects * (1 if isinstance(trials, str) else trials)


def _plan(rows: pd.DataFrame) -> str:
    subjects, trials = rows[["subjects", "trials"]].iloc[0]
    return f"{counted(subjects, 'subject')} with {trials} trials"


def _precision(precision: pd.DataFrame) -> list[str]:
    judged = precision[precision["true"] != 0].dropna()
    if judged.empty:
        return []
    rows = judged.merge(judged[["trials", "subjects"]].tail(1))
    worst = rows.loc[(rows["sd"] / rows["true"].abs()).idxmax()]
    return [
        f"For {_plan(rows)}, the least precise parameter for its size is {worst['parameter']} of "
        f"{worst['model']}: the group's median has an SD of {worst['sd']:.2g} ± "
        f"{worst['sd_se']:.1g} and a bias of {worst['bias']:.2g} ± {worst['bias_se']:.1g}, "
        f"at a true value of {worst['true']:.3g}."
    ]
