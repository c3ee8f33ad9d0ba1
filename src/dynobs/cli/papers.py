"""`dynobs analyze` and `dynobs reproduce`."""

from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module

from cyclopts import Parameter

from dynobs.cli import console
from dynobs.cli.choosing import from_origin
from dynobs.cli.inputs import Input, Request
from dynobs.cli.output import SEED, Running, running
from dynobs.cli.values import parse
from dynobs.errors import InputError, unknown

_PAPERS = {"beierholm2020": "beierholm", "charlton2023": "charlton"}


@Parameter(name="*", group="Analysis")
@dataclass(frozen=True, kw_only=True)
class Analysis:
    period: float | None = None
    "Of the visual noise, in seconds; by default from the table."
    origin: float | None = None
    "A time at which the noise is at its cycle's start."
    bins: int | None = None
    "Time bins in a period."
    exclude: bool | None = None
    "Apply Beierholm et al.'s inclusion criterion."
    method: str | None = None
    "How to fit the learners: ml (the default), mcmc or none."
    buttons: str | None = None
    "The buttons' places, as in --buttons=-1,1, or continuous."
    seed: int | None = None
    "Of the random numbers; 1 by default."


def analyze(
    *files: str, analysis: Analysis = Analysis(), given: Input = Input(), how: Running = Running()
) -> None:
    """Run the papers' analyses that suit your trials.

    Parameters
    ----------
    files
        Files, folders or globs of trials.
    """
    from dynobs.studies.analyze import analyze as run_analyses

    _threads_only(how)
    request = Request(files, given)
    [analysis] = request.fill(analysis)
    request.record.setdefault("seed", SEED)
    buttons = from_origin(analysis.buttons and parse(analysis.buttons), request.options.zero)
    options = request.record | {"buttons": buttons}
    options["method"] = None if analysis.method == "none" else analysis.method or "ml"
    reading = request.read()
    trials = reading.trials
    with reading.located(), running("analyze", how, options, trials, ("run.toml",)) as run:
        results = run_analyses(trials, simulated="simulated_by" in trials, jobs=how.jobs, **options)
        if reading.notes:
            results.page.section("How the files were read").items(list(reading.notes))
        run.publish(results, {"run.toml": request.toml()})
    run.conclude(results)


def reproduce(
    paper: str,
    /,
    *,
    data: list[str] | None = None,
    quick: bool = False,
    seed: int | None = None,
    given: Input = Input(),
    how: Running = Running(),
) -> None:
    """Run a paper's whole pipeline on 20 simulated cohorts, and judge its claims.

    Parameters
    ----------
    paper
        beierholm2020 or charlton2023.
    data
        Your own trials, in place of simulated ones.
    quick
        One small cohort, to see that it runs.
    seed
        Of the random numbers; by default the paper's year.
    """
    if paper not in _PAPERS:
        raise unknown("paper", paper, _PAPERS)
    _threads_only(how)
    request = Request(data or (), given)
    request.fill()
    reading = request.read() if request.files else None
    trials = reading.trials if reading else None
    options = {"quick": quick, "seed": int(paper[-4:]) if seed is None else seed}
    study = import_module(f"dynobs.studies.{_PAPERS[paper]}")
    located = reading.located() if reading else nullcontext()
    with located, running("reproduce", how, [paper, options], trials, ("claims.csv",)) as run:
        results = study.reproduce(trials, jobs=how.jobs, progress=run.progress, **options)
        run.publish(results, {"run.toml": request.toml()} if reading else {})
    failed = results.tables["claims"].dropna(subset="holds").query("not holds")
    if len(failed):
        shown = failed[["kind", "claim", "rate"]].dropna(axis=1, how="all")
        console.show("Claims that do not hold", shown)
    run.conclude(results)


def _threads_only(how: Running) -> None:
    if how.scheduler:
        raise InputError("--scheduler serves fit, recover and power; this command uses --jobs.")
