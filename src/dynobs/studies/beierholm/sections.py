"""The report's sections on one or several sequences, side by side."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from dynobs.report import figures
from dynobs.report.figures.weights import OBSERVED
from dynobs.studies.beierholm.findings import Findings
from dynobs.studies.beierholm.paper import BAYESIAN, EXPONENTIAL, INSTANTANEOUS, LEARNERS
from dynobs.studies.draft import Draft, Panels
from dynobs.trials import subject_rows

PAIRS = [(BAYESIAN, INSTANTANEOUS), (EXPONENTIAL, INSTANTANEOUS), (BAYESIAN, EXPONENTIAL)]
METHODS = (
    "Weights follow Beierholm et al. (2020, eLife 9:e54172): in each time bin the response is "
    "regressed on the sound's and the cloud's places, and the weight is β_A / (β_A + β_V). "
    "ANOVAs take Greenhouse and Geisser's correction where Mauchly's test rejects sphericity "
    "at 5% or cannot be made. t-tests are two-sided, and the tables' p-values are not adjusted."
)


def add_sequences(draft: Draft, found: Mapping[str, Findings]) -> None:
    """Every section that the findings have tables for."""
    _add_weights(draft, found)
    for each in found.values():
        if "jump_weights" in each.tables:
            _add_jumps(draft, each)
    draft.page.methods(METHODS)
    if "fit_notes" in draft.tables:
        _add_models(draft, found)
        draft.page.methods(_describe_fits(next(iter(found.values()))))


def add_skipped(draft: Draft, found: Mapping[str, Findings], expected: Sequence[str] = ()) -> None:
    """List the analyses that were not made, by reason. `expected` ones need no mention."""
    rows = [
        (name, table, reason)
        for name, each in found.items()
        for table, reason in each.skipped.items()
        if table not in expected
    ]
    table = pd.DataFrame(rows, columns=["sequence", "analysis", "reason"])
    draft.tables["skipped"] = table if any(found) else table.drop(columns="sequence")
    if rows:
        grouped = table.groupby(["sequence", "reason"], sort=False)["analysis"].agg(", ".join)
        draft.page.section("Skipped").items(
            f"{name} {tables}: {reason}".strip() for (name, reason), tables in grouped.items()
        )


def _each(found: Mapping[str, Findings], table: str, plot: Callable) -> Panels:
    """A panel for each sequence that has the table."""
    return {key: partial(plot, each[table]) for key, each in found.items() if table in each.tables}


def _add_weights(draft: Draft, found: Mapping[str, Findings]) -> None:
    width = 10.8 if len(found) > 1 else 7.0
    draft.page.section("Weights through the period")
    draft.draw("weights", _each(found, "weights", figures.plot_weight_course), width=width)
    draft.draw("halves", _each(found, "mirrored_weights", figures.plot_halves), width=width)
    draft.show("anova", "noise_tests", "noise_tests_centred", "mixed_models")
    draft.show("noise_slopes", folded=True)
    draft.draw("spectrum", _each(found, "spectrum", figures.plot_spectrum), columns=4, height=2.6)
    draft.page.section("The previous cloud's place")
    controlled = _each(found, "weights_previous", figures.plot_weight_course)
    draft.draw("weights_previous", controlled, width=width)
    draft.show("previous_location")
    draft.show("anova_previous", "noise_tests_previous", folded=True)


def _add_jumps(draft: Draft, found: Findings) -> None:
    draft.page.section("Round the jumps")
    if "visual_sd" in found.trials:
        draft.draw("jump_sequence", {"": partial(figures.plot_noise, found.trials)}, width=8)
    observed = found["jump_weights"].assign(model=OBSERVED)
    weights = pd.concat([observed, found.tables.get("predicted_jump_weights")])
    plots = {"Weight": partial(figures.plot_jump_weights, weights)}
    if "jump_errors" in found.tables:
        plots["Error"] = partial(figures.plot_jump_errors, found["jump_errors"])
    panels = {
        f"{title}, {direction}-jumps": partial(plot, direction)
        for title, plot in plots.items()
        for direction in ("up", "down")
    }
    draft.draw("jumps", panels, width=10.8)
    draft.show("jump_tests", "jump_error_tests")


def _add_models(draft: Draft, found: Mapping[str, Findings]) -> None:
    draft.page.section("The three learners")
    draft.fit_notes("fit_notes")
    draft.show("comparison")
    pairs = {name: _exceedance(each) for name, each in found.items() if "pairs" in each.tables}
    if pairs:
        matrix = partial(figures.plot_exceedance_matrix, pd.DataFrame(pairs))
        draft.draw("exceedance", {"": matrix}, width=3.5 + 1.3 * len(found), height=1.9)
    for each in found.values():
        if "predicted_weights" in each.tables:
            _add_predictions(draft, each)
    draft.show("medians", folded=False)
    draft.show("horizon", "tracking_error", "grid_filter", folded=True)


def _exceedance(found: Findings) -> dict[str, float]:
    return {
        f"{model} over {rival}".replace("-learner", ""): found.exceedance(model, rival)
        for model, rival in PAIRS
    }


def _add_predictions(draft: Draft, found: Findings) -> None:
    observed, predicted = found["mirrored_weights"], found["predicted_weights"]
    panels = {OBSERVED: partial(figures.plot_halves, observed)}
    for model in reversed(LEARNERS):
        panels[model] = partial(figures.plot_halves, predicted[predicted["model"] == model])
    panels["visual noise"] = partial(figures.plot_halves, observed, "visual_sd")
    draft.draw("predicted", panels, found.name, len(panels), width=11.2, height=2.9)
    first, *models, noise = list(draft.figures.values())[-1].axes
    lowest, highest = np.transpose([ax.get_ylim() for ax in (first, *models)])
    first.set_ylim(lowest.min(), highest.max())
    for ax in models:
        ax.set(ylim=first.get_ylim(), ylabel="", yticklabels=[])
    for ax in (first, *models, noise):
        ax.set_xlabel("Time (s)")
        if ax is not noise and (legend := ax.get_legend()):
            legend.remove()


def _describe_fits(found: Findings) -> str:
    if found.fits[0].method == "ml":
        return "Each subject was fitted by maximum likelihood, and models are compared by AIC."
    first = found.trials.iloc[next(iter(subject_rows(found.trials).values()))]
    priors = {
        record.name: record.prior for fit in found.fits for record in fit.model.declare(first)
    }
    free = found["parameters"]["parameter"].unique()
    return (
        "Each subject's posterior was sampled by MCMC, and models are compared by WAIC. Priors "
        "scale with each subject's stimuli; the first subject's were "
        f"{'; '.join(f'{name} ~ {priors[name]:.3g}' for name in free)}."
    )
