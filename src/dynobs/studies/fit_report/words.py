"""The verdict and the methods paragraph, in sentences."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from dynobs.comparison.fits import AS_LOG_EVIDENCE, criterion_name
from dynobs.inference import Fit
from dynobs.inference.subject import MOST_FOR_METROPOLIS
from dynobs.parameters import Prior
from dynobs.trials import text
from dynobs.wording import counted, some

MOST_NAMED = 20  # subjects in a list
DECISIVE = 0.95  # a protected exceedance probability
CHECKS = (
    "Each subject's residuals, given their earlier responses, were tested by χ² in bins of the "
    "prediction, the stimuli, the history and time. Additions to a model were screened by score "
    "tests and confirmed by likelihood-ratio tests. Bonferroni corrections keep the rate of false "
    "alarms under 5% for a subject."
)


def verdict(fits: Sequence[Fit], tables: dict[str, pd.DataFrame]) -> str:
    scores = tables["scores"]
    first = scores[scores["model"] == fits[0].label]
    fitted = fits[0].label if len(fits) == 1 else counted(len(fits), "model")
    lines = [
        f"Fitted {fitted} to {counted(len(first), 'subject')} "
        f"({counted(first['n_trials'].sum(), 'response')})."
    ]
    if "comparison" in tables:
        lines.insert(0, _comparison(tables["comparison"], tables["pairwise"]))
    if "families" in tables:
        lines.insert(0, _families(tables["families"]))
    best = tables["comparison"]["delta"].argmin() if len(fits) > 1 else 0
    lines.append(_goodness(tables["goodness"].set_index("model").iloc[best]))
    return "\n".join(filter(None, [*lines, _attention(fits, len(scores))]))


def _families(table: pd.DataFrame) -> str:
    leader = table.loc[table["protected_exceedance"].idxmax()]
    chance = f"protected exceedance probability {_chance(leader['protected_exceedance'])}"
    if leader["protected_exceedance"] >= DECISIVE:
        return f'The group follows the family "{leader["family"]}" ({chance}).'
    return f'No family clearly wins: "{leader["family"]}" leads, with {chance}.'


def _goodness(row: pd.Series) -> str:
    """Whether a model fits, and what would mend it."""
    if pd.isna(row["median_explained"]):
        return f"{row.name} could not be checked against the data."
    alone = row["n_subjects"] == 1
    share = f"{'' if alone else 'a median of '}{row['median_explained']:.0%}"
    explains = f"explains {share} of the explainable deviance"
    by_chance = row["n_misfit"] <= 0.05 * row["n_subjects"]
    if by_chance and not row["residuals_vary_with"]:
        few = " beyond what chance gives" * bool(row["n_misfit"])
        return f"The checks find no misfit of {row.name}{few}. It {explains}."
    whom = f"{row['n_misfit']} of {row['n_subjects']} subjects"
    words = f"{row.name} does not fit {'the data' if alone or by_chance else whom}. It {explains}."
    if row["residuals_vary_with"]:
        words += f" Its residuals vary most with {row['residuals_vary_with']}."
    if row["best_advice"]:
        over = "" if alone else f", over {counted(row['n_advised'], 'subject')}"
        gain = f"{row['summed_gain']:,.0f} in log-likelihood{over}"
        words += f" One addition would gain about {gain}: {row['best_advice']}"
    return words


def _comparison(comparison: pd.DataFrame, pairwise: pd.DataFrame) -> str:
    best, second = (row for _, row in comparison.sort_values("delta").head(2).iterrows())
    name = criterion_name(best["criterion"])
    lead = f"{second['delta']:.1f} ahead of {second['model']}"
    summed = f"{best['model']} has the best summed {name}, {lead}."
    if best["n_subjects"] == 1:
        clear = 2 / abs(AS_LOG_EVIDENCE[best["criterion"]])
        weak = f" A difference under {clear:g} does not tell models apart."
        weak *= bool(second["delta"] < clear)
        return summed.replace("summed ", "") + weak
    leader = comparison.loc[comparison["protected_exceedance"].idxmax()]
    chance = f"protected exceedance probability {_chance(leader['protected_exceedance'])}"
    if leader["protected_exceedance"] >= DECISIVE:
        return f"The group follows {leader['model']} ({chance}). {summed}"
    wins = pairwise[pairwise["protected_exceedance"] >= DECISIVE]
    beaten = "; ".join(
        f"{model} beats {' and '.join(rows['rival'])}"
        for model, rows in wins.groupby("model", sort=False)
    )
    pairs = f" Taken in pairs, {beaten}." * bool(beaten)
    return f"No one model clearly wins: {leader['model']} leads, with {chance}.{pairs} {summed}"


def _chance(probability: float) -> str:
    return "above 0.999" if probability > 0.999 else f"{probability:.3f}"


def _attention(fits: Sequence[Fit], n_fits: int) -> str:
    failed = list(dict.fromkeys(text(subject) for fit in fits for subject in fit.failures))
    doubtful = sum(
        any(note.serious for note in own.notes) for fit in fits for own in fit.results.values()
    )
    sentences = []
    if failed:
        verb = "is" if len(failed) == 1 else "are"
        sentences.append(
            f"{counted(len(failed), 'subject')} could not be fitted and "
            f"{verb} left out of the group results: {some(failed, MOST_NAMED)}."
        )
    if doubtful:
        sentences.append(
            f"{doubtful:,} of {counted(n_fits, 'fit')} need{'s' * (doubtful == 1)} attention."
        )
    elif not failed and any(fit.notes(checks=False)["serious"].any() for fit in fits):
        sentences.append("The population's estimates need attention.")
    return " ".join(sentences)


def methods(fit: Fit, level: float) -> str:
    settings, share = fit.settings, f"{100 * level:g}%"
    if fit.method == "mcmc":
        chains, kept = fit.draws(fit.subjects[0]).index.levshape
        largest = max(len(fit.params(subject)) for subject in fit.subjects)
        by_nuts = largest > MOST_FOR_METROPOLIS and not fit.population
        sampler = "the No-U-Turn sampler (nutpie)" if by_nuts else "Metropolis–Hastings"
        who = "All subjects together, with partial pooling," if fit.population else "Each subject"
        return (
            f"{who} had a posterior sampled by {sampler}, in {chains} chains with "
            f"{kept:,} kept draws each, until R-hat was at most {settings.max_r_hat:g} "
            f"and the effective sample size at least {settings.min_ess:,}. Estimates are medians, "
            f"with central {share} intervals. AIC and BIC come from the likelihood's maximum. "
            f"The seed was {fit.seed}."
        )
    intervals = "profile-likelihood intervals" if settings.intervals else None
    if intervals and "angle_sd" in next(iter(fit.results.values())).parameters:
        intervals = "Wald intervals from the curvature"
    if settings.bootstrap:
        intervals = f"percentile intervals from {settings.bootstrap:,} bootstrap replicates"
    stated = f"Intervals are {share} {intervals}." if intervals else "No intervals were computed."
    return (
        f"Each subject's likelihood was maximised, from {settings.starts} or more starts where "
        f"it can have several peaks. {stated} The seed was {fit.seed}."
    )


def options_words(options: Mapping[str, object]) -> str:
    """A model's options, with long numbers rounded."""
    given = "; ".join(f"{key} = {value}" for key, value in options.items() if key != "label")
    return re.sub(r"\d+\.\d{5,}", lambda number: f"{float(number[0]):.4g}", given) or "none"


def model_methods(fit: Fit) -> str:
    """The model's options, and the first subject's priors."""
    described = fit.model.description.rstrip(".")
    words = f"{fit.label}: {described}. Options: {options_words(fit.spec['options'])}."
    if fit.method == "ml":
        return words
    subject, own = next(iter(fit.results.items()))
    priors = zip(own.parameters["parameter"], own.parameters["prior"], strict=True)
    stated = "; ".join(f"{name} ~ {Prior.of(prior):.3g}" for name, prior in priors)
    if fit.population:
        for name, terms in (fit.settings.covariates or {}).items():
            words += (
                f" Over subjects, {name} was regressed on {terms}; the slope for one SD of a term "
                "had a normal prior, with mean 0 and the SD of that parameter's prior."
            )
        return (
            f"{words} The priors of the population's medians were {stated}. Each spread was "
            "half-normal, with the SD of that prior on its log or probit scale, and its interval "
            "is the highest-density one."
        )
    return (
        f"{words} Default priors scale with each subject's stimuli; those of subject "
        f"{text(subject)} were {stated or 'none'}."
    )
