"""Every analysis that suits a trial table, with a report."""

from collections.abc import Sequence

import pandas as pd

from dynobs.analysis.sounds import nominal
from dynobs.checks import choice
from dynobs.errors import InputError
from dynobs.inference.workers import thread_count
from dynobs.streams import resolve_seed
from dynobs.studies.results import Results
from dynobs.trials import checked_table, merge_spellings, refuse_counts, require, subject_rows
from dynobs.trials.names import MEASURES


def analyze(
    trials: pd.DataFrame,
    *,
    period: float | None = None,
    origin: float | None = None,
    bins: int | None = None,
    exclude: bool = False,
    method: str | None = "ml",
    buttons: Sequence[float] | str | None = None,
    simulated: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
) -> Results:
    """Run every analysis that suits a table of localisation or discrimination trials.

    Parameters
    ----------
    trials
        The trial table. One with `stimulus` and no `auditory` is taken as discrimination.
    period, origin, bins
        As in `analysis.auditory_weights`. These and the next three are for localisation only.
    exclude
        Leave out the subjects who fail Beierholm et al.'s inclusion criterion.
    method, buttons
        How the three learners are fitted ("ml", "mcmc", or None for no fits), and their buttons.
    simulated
        Mark the report and its figures as simulated.
    seed, jobs
        As in `dynobs.fit`.

    Returns
    -------
    Results
        The tables, figures, report and verdict. The table `skipped` says what did not suit.

    Examples
    --------
    >>> analyze(clouds, method=None).verdict  # doctest: +SKIP
    """
    trials = checked_table(trials)
    require(trials, ["response"], "An analysis")
    trials = merge_spellings(trials, trials.columns.intersection(["phase", *MEASURES]))
    refuse_counts(trials)
    subject_rows(trials)  # every analysis needs the order of the trials
    if not trials["response"].count():
        raise InputError("The column 'response' is empty, so there is nothing to analyse.")
    seed = resolve_seed(seed)
    given = {"period": period, "origin": origin, "bins": bins}
    binning = {key: value for key, value in given.items() if value is not None}
    if "stimulus" in trials and "auditory" not in trials:
        if binning or exclude or method != "ml" or buttons is not None:
            raise InputError(
                "period, origin, bins, exclude, method and buttons apply to localisation trials "
                "only."
            )
        from dynobs.studies.charlton import analyze_contexts

        return analyze_contexts(trials, seed=seed, jobs=jobs, simulated=simulated)

    from dynobs.studies.beierholm.experiment import Experiment
    from dynobs.studies.beierholm.sections import analysis_results

    user = "A table with no 'stimulus' is taken as localisation, which"
    require(trials, ["auditory", nominal(trials, "visual")], user)
    settings: dict[str, object] = {}
    if method is not None:
        settings = {"method": choice("method", method, ("ml", "mcmc")), "seed": seed}
        settings["jobs"] = thread_count(jobs)
    found = Experiment(trials, binning, settings, {"buttons": buttons})
    if exclude:
        found.apply_inclusion()
    if binning and not found.has("weights"):
        raise found.done["weights"]  # the user asked for these bins
    return analysis_results(found, simulated)
