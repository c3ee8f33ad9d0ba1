"""The whole of Charlton et al. (2023), on simulated observers or on a user's trials."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from dynobs.inference.workers import Progress, thread_count
from dynobs.report.figures import context_bias, contexts
from dynobs.report.page import Page
from dynobs.streams import resolve_seed
from dynobs.studies.charlton import sections, simulation_claims, simulations
from dynobs.studies.charlton.findings import Findings
from dynobs.studies.charlton.ideal import PAPER_TRIALS
from dynobs.studies.charlton.reasons import explained
from dynobs.studies.charlton.subject_claims import static_claim, subject_claims
from dynobs.studies.claims import add_claims, claims_table, claims_verdict
from dynobs.studies.draft import Draft
from dynobs.studies.results import Results
from dynobs.trials import require

TITLE = "Charlton et al. (2023), reproduced"
_SIMULATIONS = {
    "Simulating the four observers": simulations.accuracies,
    "Simulating the bias": simulations.bias_curves,
    "Simulating the bias by previous run": simulations.bias_by_previous_run,
    "Recovering the GLM": simulations.glm_recovery,
    "Fitting static observers": simulations.static_control,
}


def reproduce(
    data: pd.DataFrame | None = None,
    quick: bool = False,
    seed: int | None = 2023,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Results:
    """Run the paper's simulations and analyses, and judge its claims (table `claims`).

    `data` takes the place of the twelve simulated subjects. Its column `phase` is "training" or
    "test", and its `cue` tells the cue conditions apart. `quick` has shorter simulations and
    fewer replicates, and tests the pipeline more than the claims.
    """
    size = (400_000, 100) if quick else (PAPER_TRIALS, 1000)
    sizes = simulations.Sizes(*size, resolve_seed(seed), thread_count(jobs))
    if data is not None:
        require(data, ["stimulus", "context", "response"], "This reproduction")
    trials = simulations.cohort(sizes) if data is None else data
    found = Findings(trials, sizes.replicates, sizes.seed, jobs, folds=5 if quick else None)
    tables: dict[str, pd.DataFrame] = {}
    steps: dict[str, Callable[[], dict[str, pd.DataFrame] | None]] = {
        **{f"Analysing: {name}": partial(found.attempt, name) for name in found.steps()},
        **{label: partial(run, sizes) for label, run in _SIMULATIONS.items()},
    }
    for done, (label, step) in enumerate(steps.items()):
        if progress:
            progress(label, done, len(steps))
        tables |= step() or {}
    if progress:
        progress("Drawing the figures", len(steps), len(steps))

    claims = _claims(tables, found, quick, data is None)
    verdict = _verdict(claims, found, quick, data is None)
    page = Page(TITLE, verdict, simulated=data is None)
    draft = sections.new_draft(page, {"claims": claims} | tables | found.tables)
    add_claims(page, claims)
    _add_ideal_observer(draft, sizes)
    _add_recovery(draft)
    sections.add_experiment(draft, found)
    return draft.results(verdict)


def _claims(
    tables: dict[str, pd.DataFrame], found: Findings, quick: bool, simulated: bool
) -> pd.DataFrame:
    of_models = [
        *simulation_claims.accuracy_claims(tables),
        *simulation_claims.bias_claims(tables),
        *simulation_claims.control_claims(tables),
        *simulation_claims.recovery_claims(tables),
        static_claim(tables["static_tests"]),
    ]
    of_subjects = explained(subject_claims(found.tables), quick, simulated)
    return claims_table(explained(of_models, quick, True) + of_subjects)


def _verdict(claims: pd.DataFrame, found: Findings, quick: bool, simulated: bool) -> str:
    lines = [claims_verdict(claims)]
    if simulated:
        lines.append(
            "The twelve subjects are simulated ideal observers who underrate the cue. They show "
            "what the paper's model predicts, and are no evidence about people."
        )
    else:
        lines.append(
            f"The {found.trials['subject'].nunique()} subjects are yours. The ideal observer, the "
            "controls and the recovery are simulated."
        )
    if quick:
        lines.append("This quick run tests the pipeline, and is too small to judge the claims.")
    return "\n".join(lines)


def _add_ideal_observer(draft: Draft, sizes: simulations.Sizes) -> None:
    tables = draft.tables
    draft.page.section("The ideal observer (simulated)")
    accuracies = tables["ideal_accuracy"].query("noise_as == 'SD'")
    panels = {
        "Contexts": partial(contexts.plot_stimulus_distributions, tables["ideal_curves"]),
        "Accuracy": partial(contexts.plot_accuracies, accuracies),
    }
    draft.draw("ideal_accuracy", panels)
    draft.show("ideal_accuracy", folded=True)
    draft.draw(
        "ideal_curves", sections.by_contrast(tables["ideal_curves"], contexts.plot_context_curves)
    )
    low, static, by_run = (
        tables[name].query("contrast == 'low'")
        for name in ("ideal_bias", "static_bias", "ideal_bias_by_run")
    )
    plot = context_bias.plot_aligned_bias
    panels = {
        "By assumed hazard (cue concentration 0.4)": partial(
            plot,
            low.query("cue_concentration == 0.4"),
            "hazard",
            static.query("cue_concentration == 0.4"),
        ),
        "By assumed cue concentration (hazard 0.1)": partial(
            plot, low.query("hazard == 0.1"), "cue_concentration", static
        ),
    }
    draft.draw("ideal_bias", panels, sharey=True)
    panels = {
        f"Assumed hazard {name}": partial(context_bias.plot_bias_by_previous_run, part)
        for name, part in contexts.split(by_run.query("cue_concentration == 0.35"), "hazard")
    }
    draft.draw("ideal_bias_by_run", panels, columns=3)
    draft.page.methods(
        f"Each simulation of the ideal observer had {sizes.trials:,} trials. Its aligned bias is "
        "the mean shift of its threshold, with the true cue shown and a true hazard of 0.425."
    )


def _add_recovery(draft: Draft) -> None:
    curves = draft.tables["recovered_bias"].rename(columns={"mean": "aligned_bias"})
    panels = {
        "History": partial(context_bias.plot_recovered_weights, draft.tables["recovered_weights"]),
        "Bias": partial(context_bias.plot_aligned_bias, curves, "observer"),
    }
    draft.page.section("Recovery of the GLM (simulated)")
    draft.draw("recovery", panels)
    draft.show("recovered_weights", folded=True)
