"""The report's sections on one experiment, and the report of `analyze`."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import whole_number
from dynobs.report import style
from dynobs.report.figures import context_bias, contexts
from dynobs.report.figures.contexts import split
from dynobs.report.page import Page
from dynobs.streams import resolve_seed
from dynobs.studies.charlton.experiment import Experiment
from dynobs.studies.charlton.group_tests import ALL, GROWTH, TEST, TRAINING, low_and_high
from dynobs.studies.charlton.paper import FIGURES, LATE_TRAINING, TABLES
from dynobs.studies.claims import ALPHA, p_words
from dynobs.studies.draft import Draft
from dynobs.studies.results import Results

FEWEST_SUBJECTS = 5  # below this, no signed-rank test can reach 0.05
MOST_PANELS = 12
_NOT_PANELS = {
    *("model", "cue_condition", "contrast", "trials_since_switch", "n_trials"),
    *("aligned_bias", "lower", "upper", "note"),
}


def analyze_contexts(
    trials: pd.DataFrame,
    seed: int | None = None,
    jobs: int | None = None,
    bootstrap: int = 1000,
    simulated: bool = False,
) -> Results:
    """Every analysis of Charlton et al. that suits the table; table `skipped` names the rest.

    Parameters
    ----------
    trials
        Two-choice trials, with `stimulus`, `context` and `response`.
    seed
        The seed of the random numbers.
    jobs
        The number of threads. It changes no result.
    bootstrap
        The number of bootstrap replicates.
    simulated
        Whether to mark the report and its figures as simulated.

    Returns
    -------
    Results
        The tables, figures, report and verdict.

    Examples
    --------
    >>> charlton.analyze_contexts(trials, seed=1).verdict  # doctest: +SKIP
    """
    bootstrap = whole_number("bootstrap", bootstrap, 0, 100_000)
    found = Experiment(trials, bootstrap, resolve_seed(seed), jobs).complete()
    verdict = "\n".join([*_conclusions(found), _counts(found)])
    page = Page("Decision bias under switching contexts", verdict, simulated)
    draft = Draft(page, found.tables, TABLES, FIGURES)
    add_experiment(draft, found)
    page.methods(f"The seed was {found.seed}.")
    return draft.results()


def add_experiment(draft: Draft, found: Experiment) -> None:
    draft.skipped(found.skipped)
    for add in (_add_task, _add_curves, _add_conditions, _add_glm, _add_comparisons):
        add(draft, found)
    phases = (
        f" The training phase is its last {LATE_TRAINING:,} trials; all but the fits by condition "
        "use the test phase alone."
    )
    draft.page.methods(
        "Models were fitted to each subject by maximum likelihood. "
        f"Intervals hold the central 68% of {found.bootstrap:,} bootstrap replicates: resampled "
        "trials for the SDT model, and simulated responses for the GLM. The GLM's bias function "
        "is 1 − exp(−γ(S − 1)), where S is 1 on a context's first trial. The tests are not "
        "corrected for their number." + phases * found.has_test_phase
    )


def add_derived(draft: Draft) -> None:
    """Draw the `aligned_bias` and `assumed_dynamics` among the tables."""
    if "aligned_bias" in draft.tables:
        table = draft.tables["aligned_bias"]
        others = [c for c in table if c not in _NOT_PANELS]
        groups = list(table.groupby(others, sort=False, dropna=False, observed=True))
        panels = {
            "Subject " + ", ".join(map(style.label, names)): partial(
                context_bias.plot_aligned_bias, part
            )
            for names, part in groups[:MOST_PANELS]
        }
        draft.draw_grid("aligned_bias", list(panels.items()), sharey=True)
        if len(groups) > MOST_PANELS:
            draft.page.text(f"The first {MOST_PANELS} of {len(groups)} are drawn.")
        if len(lost := table[table["note"] != ""].filter([*others, "contrast", "note"])):
            draft.page.table(lost.drop_duplicates(), "Curves that are left out")
    if "hazard" in (assumed := draft.tables.get("assumed_dynamics", ())):
        draft.draw("assumed_hazard", {"": partial(context_bias.plot_estimates, assumed, "hazard")})


def derived_page(tables: Mapping[str, pd.DataFrame]) -> Page:
    """Sections on a fit's `derived_tables`, for another page to `extend` itself with.

    Parameters
    ----------
    tables
        The result of `derived_tables`.

    Returns
    -------
    Page
        The sections.

    Examples
    --------
    >>> charlton.derived_page(charlton.derived_tables(fit)).html()
    """
    draft = Draft(Page("", ""), dict(tables), TABLES, FIGURES)
    for table in list(tables.values())[:1]:
        draft.page.section(f"The effect of context in {table['model'].iloc[0]}")
    add_derived(draft)
    draft.show("assumed_dynamics", "group_bias", "normalised_bias")
    return draft.page


def _add_task(draft: Draft, found: Experiment) -> None:
    if found.has("task"):
        draft.page.section("The task")
        panels = {
            "Runs": partial(contexts.plot_switch_distribution, found.switches),
            "Responses": partial(contexts.plot_trial_counts, found.task),
        }
        draft.draw("task", panels)
        draft.show("task", folded=True)


def _add_curves(draft: Draft, found: Experiment) -> None:
    if not found.has("sdt"):
        return
    fit, subject = found.sdt, found.sdt.subjects[0]
    choices = found.main(found.choices[found.choices["subject"] == subject])
    choices, panels = choices[choices["n_trials"] > 0], {}
    shown = choices["stimulus"]
    stimuli = pd.DataFrame({"stimulus": np.linspace(shown.min(), shown.max(), 60)})
    kinds = choices.filter(["subject", "contrast", "context"]).drop_duplicates()
    curves = kinds.merge(stimuli, how="cross")
    curves["p_positive"] = fit.model.predict(curves, fit.params(subject))[1]
    marks = dict(split(choices, "contrast"))
    for name, part in split(curves, "contrast")[:4]:
        title = f"Subject {style.label(subject)}" + (f", contrast {name}" if name else "")
        panels[title] = partial(contexts.plot_context_curves, part, marks[name])
    draft.page.section("Psychometric curves")
    draft.draw("psychometric", panels)
    draft.show("sdt_parameters", folded=len(fit.subjects) > 2)


def _add_conditions(draft: Draft, found: Experiment) -> None:
    if (table := found.tables.get("sdt_by_condition")) is None:
        return
    draft.page.section("Bias by cue, phase and contrast")
    if "phase" in table and {TRAINING, TEST} <= set(table["phase"]):
        across = ("normalised_bias", "phase", [TRAINING, TEST])
        draft.draw("phases", by_contrast(table, context_bias.plot_across, *across))
    main = found.main(table)
    if (order := low_and_high(main)) and not main.duplicated(["subject", "contrast"]).any():
        panels = {
            title: partial(context_bias.plot_against, main, value, "contrast", order[::-1])
            for title, value in {"Uncertainty": "sigma", "Bias": "aligned_bias"}.items()
        }
        draft.draw("contrasts", panels, height=3.8)
    draft.show("sdt_tests")
    draft.show("sdt_by_condition", folded=True)


def _add_glm(draft: Draft, found: Experiment) -> None:
    if not found.has("aligned_bias"):
        return
    draft.page.section("Bias against trials since a switch")
    add_derived(draft)
    biases = found.aligned_bias.rename(columns={"trials_since_switch": "S"})
    against = ("aligned_bias", "S", [1, 10])
    draft.draw("growth", by_contrast(biases, context_bias.plot_against, *against), height=3.8)
    weights = found.glm_parameters
    panels = {
        name: partial(context_bias.plot_estimates, weights[weights["parameter"] == name])
        for name in ("w_previous_response", "w_previous_stimulus")
    }
    draft.draw("history", panels)
    draft.show("glm_tests")
    draft.show("glm_parameters", folded=True)


def _add_comparisons(draft: Draft, found: Experiment) -> None:
    draft.page.section("Model comparison")
    if found.has("goodness_of_fit"):
        against = ("log_likelihood", "model", ["sdt", "dynamic-glm"])
        panels = by_contrast(found.goodness_of_fit, context_bias.plot_against, *against)
        draft.draw("goodness_of_fit", panels, height=3.8)
    draft.show("aic", "late_holdout", "sdt_variants")
    if "fit_notes" in draft.tables:
        draft.page.section("Notes on the fits")
        draft.fit_notes("fit_notes")


def by_contrast(table: pd.DataFrame, plot: Any, *arguments: Any) -> dict[str, Any]:
    return {
        f"Contrast {name}" if name else "": partial(plot, part, *arguments)
        for name, part in split(table, "contrast")[:MOST_PANELS]
    }


def _conclusions(found: Experiment) -> Iterator[str]:
    if not found.has("sdt"):
        yield str(found.done["sdt"])
    if found.has("sdt_tests"):
        leans = "Choices lean towards the context"
        yield from _sentences(found.main(found.sdt_tests), "aligned bias", leans, "bias")
    if found.has("glm_tests"):
        grows = "The bias grows with the trials since a switch"
        yield from _sentences(found.glm_tests, GROWTH, grows, "change from S = 1 to 10")
    if found.has("aic"):
        wins = found.aic["best"].value_counts()
        yield f"Best AIC: {', '.join(f'{name} in {n}' for name, n in wins.items())}."


def _sentences(tests: pd.DataFrame, test: str, finding: str, quantity: str) -> Iterator[str]:
    for _, row in tests[(tests["test"] == test) & (tests["subjects"] == ALL)].iterrows():
        place = f" at contrast {row['contrast']}" if row["contrast"] else ""
        place += f" in phase {row['phase']}" if row["phase"] not in ("", TEST) else ""
        size = f"median {quantity} is {row['median']:+.3g}"
        if row["n"] < FEWEST_SUBJECTS:
            yield f"With too few subjects for a test ({row['n']}), the {size}{place}."
        else:
            lead = finding if row["p"] < ALPHA else f"No clear sign that {finding.lower()}"
            yield f"{lead}{place}: the {size}, one-sided {p_words(row['p'])}."


def _counts(found: Experiment) -> str:
    """If no model could be fitted, this raises the reason."""
    counts = {
        "Subjects": found.trials["subject"].nunique(),
        "Responses": found.trials["response"].count(),
        "Subjects with a note on a fit": found.fit_notes["subject"].nunique(),
        "Analyses skipped": len(found.skipped),
    }
    return " ".join(f"{name}: {count:,}." for name, count in counts.items())
