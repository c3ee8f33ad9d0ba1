"""The report's sections on one or several sequences, and the report of `analyze`."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from dynobs.analysis.cycle import cycle
from dynobs.analysis.sounds import sounds
from dynobs.analysis.weights import name_gaps
from dynobs.errors import InputError
from dynobs.report import figures
from dynobs.report.figures.weights import SUBJECTS
from dynobs.report.page import Page
from dynobs.studies.beierholm import paper
from dynobs.studies.beierholm.experiment import Experiment
from dynobs.studies.beierholm.paper import BAYESIAN, EXPONENTIAL, INSTANTANEOUS, LEARNERS
from dynobs.studies.claims import ALPHA, statistic_words
from dynobs.studies.draft import Draft, Panels
from dynobs.studies.findings import select
from dynobs.studies.results import Results
from dynobs.trials import subject_rows

PAIRS = [(BAYESIAN, INSTANTANEOUS), (EXPONENTIAL, INSTANTANEOUS), (BAYESIAN, EXPONENTIAL)]
METHODS = (
    "Weights follow Beierholm et al. (2020, eLife 9:e54172): in each time bin the response is "
    "regressed on the sound's and the cloud's places, and the weight is β_A / (β_A + β_V). "
    "ANOVAs take Greenhouse and Geisser's correction where Mauchly's test rejects sphericity "
    "at 5% or cannot be made. t-tests are two-sided, and the tables' p-values are not adjusted. "
    "The mixed models and the slopes beside the previous cloud's place use {} change in SD."
)


def analysis_results(found: Experiment, simulated: bool) -> Results:
    """Run every analysis that suits one table, and report on it."""
    if not found.complete().tables:
        raise InputError(f"No analysis suits this table. {found.done['weights']}")
    verdict = "\n".join(filter(None, [*_conclusions(found), found.excluded, _counts(found)]))
    page = Page("Learning visual reliability", verdict, simulated)
    draft = Draft(page, found.tables, paper.TABLES, paper.FIGURES)
    draft.skipped(found.skipped)
    if found.has("weights"):
        page.text(_periods(found))
        if gaps := name_gaps(found.weights):
            page.warning(gaps)
    add_experiments(draft, {"": found})
    if found.has("learners"):
        page.methods(f"The seed was {found.settings['seed']}.")
    return draft.results()


def add_experiments(draft: Draft, found: Mapping[str, Experiment]) -> None:
    """Every section that the experiments have tables for."""
    first = next(iter(found.values()))
    _add_weights(draft, found)
    for each in found.values():
        if each.has("jump_weights"):
            _add_jumps(draft, each)
    draft.page.methods(METHODS.format("the centred" if first.centred else "eq. 2's"))
    if fitted := {name: each for name, each in found.items() if each.has("learners")}:
        _add_models(draft, fitted)
        draft.page.methods(_describe_fits(next(iter(fitted.values()))))


def _add_weights(draft: Draft, found: Mapping[str, Experiment]) -> None:
    def each(table: str, plot: Callable) -> Panels:
        return {name: partial(plot, e.tables[table]) for name, e in found.items() if e.has(table)}

    width = 10.8 if len(found) > 1 else 7.0
    draft.page.section("Weights through the period")
    draft.draw("weights", each("weights", figures.plot_weight_course), width=width)
    draft.draw("halves", each("mirrored_weights", figures.plot_halves), width=width)
    draft.show("anova", "noise_tests", "noise_tests_printed", "mixed_models")
    draft.show("noise_slopes", folded=True)
    draft.draw("spectrum", each("spectrum", figures.plot_spectrum), columns=4, height=2.6)
    draft.page.section("The previous cloud's place")
    draft.draw(
        "weights_previous", each("weights_previous", figures.plot_weight_course), width=width
    )
    draft.show("previous_location")
    draft.show("anova_previous", "noise_tests_previous", folded=True)


def _add_jumps(draft: Draft, found: Experiment) -> None:
    draft.page.section("Round the jumps")
    if "visual_sd" in found.trials:
        draft.draw(
            "jump_sequence",
            {"": partial(figures.plot_noise, found.trials, **found.folding)},
            width=8,
        )
    own = found.jump_weights.assign(model=SUBJECTS)
    weights = pd.concat([own, found.tables.get("predicted_jump_weights")])
    plots = {"Weight": partial(figures.plot_jump_weights, weights)}
    if found.has("jump_errors"):
        plots["Error"] = partial(figures.plot_jump_errors, found.jump_errors)
    panels = {
        f"{title}, {direction}-jumps": partial(plot, direction)
        for title, plot in plots.items()
        for direction in ("up", "down")
    }
    draft.draw("jumps", panels, width=10.8)
    draft.show("jump_tests", "predicted_jump_tests", "jump_error_tests")


def _add_models(draft: Draft, found: Mapping[str, Experiment]) -> None:
    draft.page.section("The three learners")
    draft.fit_notes("fit_notes")
    draft.show("comparison")
    pairs = {
        name: {f"{a} over {b}".replace("-learner", ""): each.exceedance(a, b) for a, b in PAIRS}
        for name, each in found.items()
        if each.has("pairs")
    }
    if pairs:
        matrix = partial(figures.plot_exceedance_matrix, pd.DataFrame(pairs))
        draft.draw("exceedance", {"": matrix}, width=3.5 + 1.3 * len(found), height=2.1)
    for name, each in found.items():
        if each.has("predicted_weights"):
            _add_predictions(draft, name, each)
    draft.show("medians", folded=False)
    draft.show("horizon", "tracking_error", "grid_filter", folded=True)


def _add_predictions(draft: Draft, sequence: str, found: Experiment) -> None:
    panels = {SUBJECTS: partial(figures.plot_halves, found.mirrored_weights)}
    for name in reversed(LEARNERS):
        panels[name] = partial(figures.plot_halves, select(found.predicted_weights, model=name))
    panels["visual noise"] = partial(figures.plot_halves, found.mirrored_weights, "visual_sd")
    draft.draw("predicted", panels, sequence, len(panels), width=11.2, height=3.0)
    first, *models, noise = list(draft.figures.values())[-1].axes
    lowest, highest = np.transpose([ax.get_ylim() for ax in (first, *models)])
    first.set_ylim(lowest.min(), highest.max())
    for ax in models:
        ax.set(ylim=first.get_ylim(), ylabel="", yticklabels=[])
    for ax in (first, *models, noise):
        ax.set_xlabel("Time (s)")
        if ax is not noise and (legend := ax.get_legend()):
            legend.remove()


def _describe_fits(found: Experiment) -> str:
    if found.criterion == "aic":
        return "Each subject was fitted by maximum likelihood, and models are compared by AIC."
    first = found.trials.iloc[next(iter(subject_rows(found.trials).values()))]
    priors = {r.name: r.prior for fit in found.learners.values() for r in fit.model.declare(first)}
    free = found.parameters["parameter"].unique()
    return (
        "Each subject's posterior was sampled by MCMC, and models are compared by WAIC. Priors "
        "scale with each subject's stimuli; the first subject's were "
        f"{'; '.join(f'{name} ~ {priors[name]:.3g}' for name in free)}."
    )


def _conclusions(found: Experiment) -> list[str]:
    lines = ["The halves of the period could not be compared; the report says why."]
    if found.has("anova"):
        part, by_bin = (select(found.anova, effect=e).iloc[0] for e in ("part", "part × bin"))
        lines = [
            "The auditory weight depends on more than the current visual noise."
            if min(part["p"], by_bin["p"]) < ALPHA / 2
            else "The auditory weight shows no clear effect of past visual noise.",
            f"Second half of the period less the first: {part['difference']:+.3f}, "
            f"{statistic_words(part)}. Half × bin: {statistic_words(by_bin)}. "
            f"Each is judged at {ALPHA / 2}.",
        ]
    if found.has("noise_tests"):
        change = statistic_words(found.noise_tests.iloc[1])
        lines.append(f"Slope of the weight on the centred change in SD: {change}.")
    if found.has("comparison"):
        best, second, _ = sorted(LEARNERS, key=found.score)
        lines.append(
            f"The {best} has the best summed {found.criterion.upper()}, "
            f"{found.score(second) - found.score(best):.1f} below the {second}'s."
        )
    return lines


def _counts(found: Experiment) -> str:
    counts = {
        "Subjects": len(subject_rows(found.trials)),
        "Rows": len(found.trials),
        "Responses": found.trials["response"].count(),
    }
    if found.has("weights"):
        counts["Responses in the weights"] = found.weights["n_trials"].sum()
    if found.has("anova"):
        counts["Subjects in the ANOVA"] = found.anova["n_subjects"].iloc[0]
    if found.has("comparison"):
        counts["Subjects in the comparison"] = found.comparison["n_subjects"].iloc[0]
    counts["Analyses skipped"] = len(found.skipped)
    return " ".join(f"{name}: {count:,}." for name, count in counts.items())


def _periods(found: Experiment) -> str:
    folded = cycle(sounds(found.trials), **found.folding)
    start = (
        "at a time found from the visual SD in each session"
        if folded.origins.any() and "origin" not in found.binning
        else f"at {folded.origins[0]:g} s"
    )
    return f"The period is {folded.period:g} s, and starts {start}."
