"""The whole of Charlton et al. (2023), on simulated observers or on a user's trials."""

from functools import partial

import pandas as pd

from dynobs.report.figures import context_bias, contexts
from dynobs.studies.charlton import paper, sections, simulations
from dynobs.studies.charlton.claims import CLAIMS
from dynobs.studies.charlton.simulations import Ideal, Recovery
from dynobs.studies.draft import Draft
from dynobs.studies.findings import select
from dynobs.studies.reproducing import Paper


def _report(draft: Draft, parts: dict) -> list[str]:
    for name in ("subjects", "ideal observer", "recovery"):
        draft.tables |= parts[name].complete().tables
    if draft.page.simulated:
        shared = {f"sigma_{name}": sigma for name, sigma in simulations.SIGMA.items()}
        draft.tables["stand_ins"] = pd.DataFrame(
            {"cue_validity": validity} | shared | simulations.stand_in(validity)
            for validity in paper.GROWTH_BY_CUE
        )
        draft.page.section("The simulated subjects").text("Bias and growth are in units of σ.")
        draft.show("stand_ins")
    sections.add_experiment(draft, parts["subjects"])
    draft.simulated = True
    _add_ideal_observer(draft, parts["ideal observer"])
    _add_recovery(draft, parts["recovery"])
    return [f"Subjects: {parts['subjects'].trials['subject'].nunique()}."]


def _add_ideal_observer(draft: Draft, found: Ideal) -> None:
    draft.page.section("The ideal observer (simulated)")
    panels = {
        "Contexts": partial(contexts.plot_stimulus_distributions, found.ideal_curves),
        "Accuracy": partial(contexts.plot_accuracies, found.ideal_accuracy),
    }
    draft.draw("ideal_accuracy", panels)
    draft.draw(
        "ideal_curves", sections.by_contrast(found.ideal_curves, contexts.plot_context_curves)
    )
    low, static = (select(each, contrast="low") for each in (found.ideal_bias, found.static_bias))
    plot = context_bias.plot_aligned_bias
    panels = {
        "By assumed hazard (cue concentration 0.4)": partial(
            plot,
            select(low, cue_concentration=0.4),
            "hazard",
            select(static, cue_concentration=0.4),
        ),
        "By assumed cue concentration (hazard 0.1)": partial(
            plot, select(low, hazard=0.1), "cue_concentration", static
        ),
    }
    draft.draw("ideal_bias", panels, sharey=True)
    panels = {
        f"h = {hazard}, κ = {kappa}": partial(
            context_bias.plot_bias_by_previous_run,
            select(found.ideal_bias_by_run, contrast="low", hazard=hazard, cue_concentration=kappa),
        )
        for kappa in paper.FIGURE_A_CONCENTRATIONS
        for hazard in paper.HAZARDS
    }
    draft.draw("ideal_bias_by_run", panels, columns=3, height=8.0)


def _add_recovery(draft: Draft, found: Recovery) -> None:
    curves = found.recovered_bias.rename(columns={"median": "aligned_bias"})
    panels = {
        "History": partial(context_bias.plot_recovered_weights, found.recovered_weights),
        "Bias": partial(context_bias.plot_aligned_bias, curves, "observer"),
    }
    draft.page.section("Recovery of the GLM (simulated)")
    draft.draw("recovery", panels)
    draft.show("recovered_weights", folded=True)


PAPER = Paper(
    "Charlton et al. (2023), reproduced",
    2023,
    CLAIMS,
    paper.CAVEATS,
    (paper.TABLES, paper.FIGURES),
    simulations.subjects,
    simulations.simulations,
    _report,
)
reproduce = PAPER.reproduce
