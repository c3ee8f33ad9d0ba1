"""The paper's analyses of a user's localisation trials, with a report."""

from typing import Any

import pandas as pd

from dynobs.analysis.cycle import cycle
from dynobs.analysis.regression import left_out
from dynobs.analysis.sounds import sounds
from dynobs.analysis.weights import name_gaps
from dynobs.checks import choice
from dynobs.errors import InputError
from dynobs.models import model
from dynobs.report.page import Page
from dynobs.studies.beierholm import captions, sections
from dynobs.studies.beierholm.findings import (
    Findings,
    analyse_behaviour,
    analyse_fits,
    apply_inclusion,
)
from dynobs.studies.beierholm.paper import LEARNERS
from dynobs.studies.draft import Draft
from dynobs.studies.judging import ALPHA, f_words, t_words
from dynobs.studies.results import Results
from dynobs.trials import subject_rows, text


def analyze_localisation(
    trials: pd.DataFrame,
    binning: dict[str, Any],
    exclude: bool,
    method: str | None,
    buttons: Any,
    seed: int,
    jobs: int | None,
) -> Results:
    """See `studies.analyze`, which checks the table and chooses this."""
    found = _behaviour(Findings("", trials, binning), exclude)
    _fit_learners(found, method, buttons, seed, jobs)
    return _report(found, trials, seed)


def _behaviour(found: Findings, exclude: bool) -> Findings:
    analyse_behaviour(apply_inclusion(found) if exclude else found)
    if found.binning and "weights" in found.skipped:
        raise InputError(found.skipped["weights"])  # the user asked for these bins
    return found


def _fit_learners(
    found: Findings, method: str | None, buttons: Any, seed: int, jobs: int | None
) -> None:
    if method is None:
        found.skipped["learners"] = "No method of fitting was asked for."
        return
    choice("method", method, ("ml", "mcmc"))
    models = [model(name, buttons=buttons) for name in LEARNERS]
    try:
        models = [each.with_data_defaults(found.trials) for each in models]
    except InputError as error:
        found.skipped["learners"] = str(error)
        return
    answered = found.trials["response"].notna().to_numpy()
    rows = subject_rows(found.trials).items()
    if silent := [text(name) for name, own in rows if not answered[own].any()]:
        found.skipped["learners"] = left_out("These subjects have no response to fit", silent)
    else:
        analyse_fits(found, models, method, seed, jobs)


def _report(found: Findings, trials: pd.DataFrame, seed: int) -> Results:
    if not found.tables:
        raise InputError(f"No analysis suits this table. {found.skipped['weights']}")
    verdict = "\n".join(
        line for line in [*_conclusions(found), found.excluded, _counts(found, trials)] if line
    )
    page = Page("Learning visual reliability", verdict)
    draft = Draft(page, dict(found.tables), captions.TABLES, captions.FIGURES)
    sections.add_skipped(draft, {"": found})
    if "weights" in found.tables:
        draft.page.text(_periods(found))
        if gaps := name_gaps(found["weights"]):
            draft.page.warning(gaps)
    sections.add_sequences(draft, {"": found})
    if found.fits:
        draft.page.methods(f"The seed was {seed}.")
    return draft.results(verdict)


def _conclusions(found: Findings) -> list[str]:
    lines = []
    if "anova" in found.tables:
        effects = found["anova"].set_index("effect")
        part, by_bin = effects.loc["part"], effects.loc["part × bin"]
        if min(part["p"], by_bin["p"]) < ALPHA / 2:
            lines.append("The auditory weight depends on more than the current visual noise.")
        else:
            lines.append("The auditory weight shows no clear effect of past visual noise.")
        lines.append(
            f"Second half of the period less the first: {part['difference']:+.3f}, "
            f"{f_words(part)}. Half × bin: {f_words(by_bin)}. Each is judged at {ALPHA / 2}."
        )
    else:
        lines.append("The halves of the period could not be compared; the report says why.")
    if "noise_tests_centred" in found.tables:
        change = found["noise_tests_centred"].iloc[1]
        lines.append(f"Slope of the weight on the centred change in SD: {t_words(change)}.")
    if "comparison" in found.tables:
        best, second, _ = sorted(LEARNERS, key=found.score)
        lines.append(
            f"The {best} has the best summed {found.criterion.upper()}, "
            f"{found.score(second) - found.score(best):.1f} below the {second}'s."
        )
    return lines


def _counts(found: Findings, trials: pd.DataFrame) -> str:
    counts = {
        "Subjects": len(subject_rows(trials)),
        "Rows": len(trials),
        "Responses": trials["response"].count(),
    }
    if "weights" in found.tables:
        counts["Responses in the weights"] = found["weights"]["n_trials"].sum()
    if "anova" in found.tables:
        counts["Subjects in the ANOVA"] = found["anova"]["n_subjects"].iloc[0]
    counts["Analyses skipped"] = len(found.skipped)
    return " ".join(f"{name}: {count:,}." for name, count in counts.items())


def _periods(found: Findings) -> str:
    folded = cycle(sounds(found.trials), **found.folding)
    start = (
        "at a time found from the visual SD in each session"
        if folded.origins.any() and "origin" not in found.binning
        else f"at {folded.origins[0]:g} s"
    )
    return f"The period is {folded.period:g} s, and starts {start}."
