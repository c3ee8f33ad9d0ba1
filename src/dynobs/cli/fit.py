"""`dynobs fit`."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from dynobs.checks import check_level
from dynobs.cli import console
from dynobs.cli.choosing import Models
from dynobs.cli.inputs import Input, Request
from dynobs.cli.output import SEED, Running, running, slug
from dynobs.cli.values import pairs
from dynobs.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

    from dynobs.inference import Fit, Plan
    from dynobs.models import Model
    from dynobs.studies.results import Results


@Parameter(name="*", group="Fitting")
@dataclass(frozen=True, kw_only=True)
class Fitting:
    method: str | None = None
    "mcmc (the default) or ml."
    seed: int | None = None
    "Of the random numbers; 1 by default."
    hierarchical: bool | None = None
    "Pool the subjects partially, and report the population."
    groups: str | None = None
    "With --hierarchical: the column that puts subjects into groups."
    covariate: list[str] | None = None
    "With --hierarchical: columns of the subjects that explain a parameter, as in 'bias ~ age'."
    bootstrap: int | None = None
    "Replicates for the intervals of --method ml."
    resample: str | None = None
    "The bootstrap's kind: trials or model."
    starts: int | None = None
    "The least count of searches for the maximum; 6 by default."
    draws: int | None = None
    "Kept from each of the four chains; 1,000 by default."
    min_ess: int | None = None
    "The effective sample size to reach; 1,000 by default."
    max_steps: int | None = None
    "Of each chain, before giving up; 50,000 by default."
    criterion: str | None = None
    "For comparing: log_evidence (the default), waic, loo, bic (the default after ml) or aic."
    level: float | None = None
    "Of the intervals; 0.95 by default."
    contrast: list[str] | None = None
    "A combination of parameters to report for each subject, as in 'sigma[a] - sigma[b]'."
    threshold: list[float] | None = None
    "For sdt: a proportion, such as 0.75, at which to report each curve's threshold and slope."
    keep: list[str] | None = None
    "Columns to store in the saved fits, besides those that the models and reports read."


def fit(
    *files: str,
    models: Models = Models(),
    fitting: Fitting = Fitting(),
    given: Input = Input(),
    how: Running = Running(),
) -> int:
    """Fit models to each subject, and compare them.

    Parameters
    ----------
    files
        Files, folders or globs of trials.
    """
    request = Request(files, given)
    models, fitting = request.fill(models, fitting)
    chosen = models.build(request.options.zero)
    request.record.setdefault("seed", SEED)
    reading = request.read()
    with reading.located():
        return fit_and_report(
            "fit", chosen, reading.trials, fitting, how, {"run.toml": request.toml()}, reading.notes
        )


def fit_and_report(
    command: str,
    models: list["Model"],
    trials: "pd.DataFrame",
    fitting: Fitting,
    how: Running,
    more: Mapping[str, bytes],
    notes: tuple[str, ...] = (),
    report: Callable[[list["Fit"]], "Results"] | None = None,
) -> int:
    from dynobs.inference import Plan
    from dynobs.inference.fitting import fit_plans
    from dynobs.inference.workers import Runner

    settings, keep = _settings(fitting), _kept_columns(fitting, trials)
    plans = [Plan(model, trials, settings) for model in models]
    if settings.covariates:
        _share_covariates(settings.covariates, plans)
    contrasts = _contrasts(fitting, plans)
    options = [[plan.identity for plan in plans], fitting.criterion, fitting.level, contrasts]
    options += _threshold_proportions(fitting, models)
    paths = _fit_paths(models)
    names = ("parameters.csv", "scores.csv", "notes.csv", *paths, *more)
    with running(command, how, options, names=names) as run:
        fits = fit_plans(plans, Runner(how.jobs, run.client, run.progress, run.folder.parts))
        simulated = "simulated_by" in trials
        results = report(fits) if report else _results(fits, fitting, simulated, notes, contrasts)
        saved = {path: each.to_bytes(keep) for path, each in zip(paths, fits, strict=True)}
        run.publish(results, saved | dict(more))
    _show_summary(results, fits)
    run.conclude(results)
    return int(any(each.failures for each in fits))


def _settings(fitting: Fitting) -> Any:
    from dynobs.comparison.fits import CRITERIA
    from dynobs.inference.settings import make_settings

    given = asdict(
        replace(fitting, criterion=None, level=None, contrast=None, threshold=None, keep=None)
    )
    given["covariates"] = _covariates(given.pop("covariate"))
    settings = make_settings(**{"seed": SEED} | {k: v for k, v in given.items() if v is not None})
    # These two are used only after the long part, so they are checked now.
    allowed = CRITERIA[settings.method]
    if fitting.criterion not in (None, *allowed):
        raise unknown(f"criterion for --method {settings.method}", fitting.criterion, allowed)
    if fitting.level is not None:
        check_level(fitting.level, "--level")
    return settings


def _covariates(items: list[str] | None) -> dict[str, str] | None:
    """NAME ~ TERMS; or NAME=TERMS, as a table in a TOML file gives them."""
    return pairs("--covariate", (each.replace("~", "=", 1) for each in items)) if items else None


def _share_covariates(covariates: dict[str, str], plans: list["Plan"]) -> None:
    """Each model takes those whose parameter it has. Each must suit at least one."""
    from dynobs.inference.pooled.subjects import named_by

    names = [plan.model.space(plan.trials).names for plan in plans]
    known = dict.fromkeys(name for own in names for name in own)
    for key in covariates:
        if not named_by(key, known):
            raise unknown("free parameter for --covariate", key, known)
    for plan, own in zip(plans, names, strict=True):
        suited = {key: terms for key, terms in covariates.items() if named_by(key, own)}
        plan.settings = replace(plan.settings, covariates=suited or None)


def _contrasts(fitting: Fitting, plans: list["Plan"]) -> list[list[str]]:
    """For each model, the contrasts whose parameters it has. Each must suit at least one."""
    from dynobs.inference.contrasts import Contrast

    suited: list[list[str]] = [[] for _ in plans]
    for expression in fitting.contrast or ():
        errors = []
        for own, plan in zip(suited, plans, strict=True):
            try:
                own.append(Contrast(expression, plan.model.space(plan.trials).names).expression)
            except InputError as error:
                errors.append(error)
        if len(errors) == len(plans):
            raise InputError(f"--contrast: {errors[0]}")
    return suited


def _threshold_proportions(fitting: Fitting, models: list["Model"]) -> list[Any]:
    from dynobs.studies.psychometric import checked_proportions, has_thresholds

    model = next(filter(has_thresholds, models), models[0])
    return checked_proportions(model, fitting.threshold) if fitting.threshold else []


def _kept_columns(fitting: Fitting, trials: "pd.DataFrame") -> list[str]:
    names = [
        name.strip()
        for item in fitting.keep or ()
        for name in ([item] if item in trials else item.split(","))
    ]
    for name in names:
        if name not in trials:
            raise unknown("column for --keep", name, trials)
    return names


def _fit_paths(models: list["Model"]) -> list[str]:
    slugs = [slug(model.label).lower() for model in models]
    numbered = len(set(slugs)) < len(slugs)
    return [f"fits/{f'{n}-' * numbered}{each}.nc" for n, each in enumerate(slugs, 1)]


def _results(
    fits: list["Fit"],
    fitting: Fitting,
    simulated: bool,
    notes: tuple[str, ...],
    contrasts: list[list[str]],
) -> "Results":
    from dynobs.studies.derived import fit_results

    results = fit_results(
        fits,
        simulated,
        fitting.criterion,
        fitting.level or 0.95,
        None,
        contrasts,
        fitting.threshold or (),
    )
    if notes:
        results.page.section("How the files were read").items(list(notes))
    return results


def _show_summary(results: "Results", fits: list["Fit"]) -> None:
    from dynobs.studies.fit_report.report import by_note, unreliable

    tables = results.tables
    if "group" in tables:
        console.show("Estimates over subjects", tables["group"].drop(columns=["mean", "sem"]))
    else:
        console.show("Parameters", tables["parameters"].drop(columns="subject"))
    for name in ("contrasts", "thresholds", "population"):
        if name in tables:
            console.show(name.capitalize(), tables[name])
    if "comparison" in tables:
        comparison = tables["comparison"]
        shown = [
            "model",
            comparison["criterion"].iloc[0],
            "delta",
            "frequency",
            "protected_exceedance",
        ]
        console.show("Comparison", comparison[shown])
    if "group" in tables:
        shown = ["model", "median_explained", "n_misfit", "residuals_vary_with", "best_advice"]
        console.show("Checks", tables["goodness"][shown])
    if len(routine := by_note(tables["notes"].query("not serious"))):
        console.show("Notes on the estimates", routine.tail(6))
    serious = unreliable(fits) if "group" in tables else by_note(tables["notes"].query("serious"))
    if len(serious):
        console.show("Needing attention", serious.head(12))
    if len(serious) > 12:
        console.say("... and more in notes.csv")
