"""Every analysis that suits a trial table, with a report."""

from collections.abc import Sequence

import pandas as pd

from dynobs.analysis.sounds import nominal
from dynobs.errors import InputError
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
    """Analyse localisation or discrimination trials. Table `skipped` says what did not suit.

    For localisation, `period`, `origin` and `bins` are those of `auditory_weights`; `exclude`
    applies the paper's inclusion criterion; and the three learners are fitted by `method` with
    these `buttons`, unless it is None. `simulated` marks the report.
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
    if "auditory" in trials or "stimulus" not in trials:
        from dynobs.studies.beierholm.analyze import analyze_localisation

        user = "A table with no 'stimulus' is taken as localisation, which"
        require(trials, ["auditory", nominal(trials, "visual")], user)
        results = analyze_localisation(trials, binning, exclude, method, buttons, seed, jobs)
    elif binning or exclude or method != "ml" or buttons is not None:
        raise InputError(
            "period, origin, bins, exclude, method and buttons apply to localisation trials only."
        )
    else:
        from dynobs.studies.charlton import analyze_contexts

        results = analyze_contexts(trials, seed=seed, jobs=jobs)
    results.page.simulated |= simulated
    return results
