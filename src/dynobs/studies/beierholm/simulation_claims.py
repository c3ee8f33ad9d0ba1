"""The claims that the paper itself got by simulation. Each takes tables from `simulations`."""

from functools import partial

import pandas as pd

from dynobs.studies.beierholm import paper
from dynobs.studies.beierholm.paper import BAYESIAN, EXPONENTIAL, INSTANTANEOUS, LEARNERS
from dynobs.studies.claims import Claim
from dynobs.studies.judging import Outcome, in_each, listed, near


def five_dot_claims(
    medians: pd.DataFrame, advantage: pd.DataFrame, adaptation: pd.DataFrame
) -> list[Claim]:
    """Figure 6."""
    claim = partial(in_each, {name: name for name in paper.FIVE_DOT_ADVANTAGE})
    estimates = medians.set_index(["sequence", "model", "parameter"])["median"]

    def fits(model: str, sequence: str) -> Outcome:
        printed = paper.FIVE_DOT_FITS[sequence, model]
        ours = {name: estimates[sequence, model, name] for name in printed}
        holds = all(near(ours[n], printed[n], 0.25 if n == "kappa" else 0.1) for n in printed)
        return listed(ours.values(), ".3g"), holds

    def fits_claim(model: str, words: str, criterion: str) -> list[Claim]:
        printed = (listed(fit.values()) for key, fit in paper.FIVE_DOT_FITS.items() if model in key)
        return claim(words, "; ".join(printed), criterion, partial(fits, model))

    def slightly_better(sequence: str) -> Outcome:
        gains = advantage.loc[advantage["sequence"] == sequence, "advantage"]
        share = gains.mean() / paper.FIVE_DOT_ADVANTAGE[sequence]
        return f"{gains.mean():.2f} ± {gains.sem():.2f}", 0.5 <= share <= 2

    def adapts(jumps: pd.DataFrame) -> Outcome:
        done = jumps.set_index(["direction", "model"])["share"]
        up, down = (done[direction] for direction in ("up", "down"))
        words = (
            f"{name} {each[BAYESIAN]:.0%} against {each[EXPONENTIAL]:.0%}"
            for name, each in (("up", up), ("down", down))
        )
        holds = up[BAYESIAN] > up[EXPONENTIAL] and down[BAYESIAN] < down[EXPONENTIAL]
        return ", ".join(words), holds

    return [
        *fits_claim(
            BAYESIAN,
            "With five dots, the Bayesian learner's σ_A, p_common, σ_0 and κ come back",
            "medians within 10% of the paper's, κ within 25%",
        ),
        *fits_claim(
            EXPONENTIAL,
            "An exponential fit to those observers has the paper's σ_A, p_common, σ_0 and γ",
            "medians within 10% of the paper's",
        ),
        *claim(
            "The Bayesian learner fits its own observers only slightly better",
            f"{listed(paper.FIVE_DOT_ADVANTAGE.values())} in log-likelihood",
            "mean advantage half to twice the paper's",
            slightly_better,
        ),
        *in_each(
            {paper.JUMPS: adaptation},
            "The Bayesian learner adapts faster to more noise, and slower to less",
            "Figure 6",
            "share of a jump covered in 0.6 s: above the exponential learner's up, below it down",
            adapts,
        ),
    ]


def tracking_claims(errors: pd.DataFrame) -> list[Claim]:
    """The learners' errors in the dots' variance."""
    claim = partial(in_each, {f"{dots} dots": dots for dots in paper.TRACKING_ERRORS})
    rows = errors.set_index(["n_dots", "model"])

    def printed(model: str) -> str:
        return ", ".join(f"{each[model]}%" for each in paper.TRACKING_ERRORS.values())

    def matches(model: str, statistic: str, dots: int) -> Outcome:
        ours = rows.loc[(dots, model), statistic]
        return f"{ours:.1f}%", near(ours, paper.TRACKING_ERRORS[dots][model], 0.1)

    def best_gamma(dots: int) -> Outcome:
        ours = rows.loc[(dots, EXPONENTIAL), "best_gamma"]
        return f"{ours:.2f}", abs(ours - paper.TRACKING_GAMMA[dots]) <= 0.1 + 1e-9

    def memory_helps(dots: int) -> Outcome:
        error = rows.loc[dots, "median"]
        shares = error[[EXPONENTIAL, BAYESIAN]] / error[INSTANTANEOUS]
        return listed(shares, ".0%"), (shares < 0.75).all()

    claims = []
    for model in LEARNERS:
        words = f"The median error in the variance is the paper's: {model}"
        claims += claim(words, printed(model), "within 10%", partial(matches, model, "median"))
    return [
        *claims,
        *claim(
            "The instantaneous learner's error is the paper's as a mean, as its text has it",
            printed(INSTANTANEOUS),
            "within 10%",
            partial(matches, INSTANTANEOUS, "mean"),
        ),
        *claim("The most accurate γ is the paper's", "0.6, 0.7", "within 0.1", best_gamma),
        *claim(
            "Memory makes the estimate of the variance more accurate",
            "63% and 69%; 63% and 51% of the instantaneous error",
            "the exponential and the Bayesian learner's errors under 75% of it",
            memory_helps,
        ),
    ]


def recovery_claims(bias: pd.DataFrame) -> list[Claim]:
    """Appendix 1's parameter recovery."""

    def unbiased(rows: pd.DataFrame) -> Outcome:
        words = (f"{row.parameter} {row.median_bias:+.0f}%" for row in rows.itertuples())
        return ", ".join(words), (rows["median_bias"].abs() < 10).all()

    return in_each(
        {str(model): rows for model, rows in bias.groupby("model", sort=False)},
        "Every learner's parameters can be recovered",
        "bias under 10%",
        "each median bias under 10%",
        unbiased,
    )


def grid_claims(comparison: pd.DataFrame) -> list[Claim]:
    """Appendix 2, figure 3."""

    def agrees(rows: pd.DataFrame) -> Outcome:
        shift = ((rows["variational_mean"] - rows["exact_mean"]).abs() / rows["exact_sd"]).mean()
        ratio = (rows["variational_sd"] / rows["exact_sd"]).mean()
        holds = shift < 0.25 and near(ratio, 1, 0.1)
        return f"means {shift:.2f} SD apart, SD ratio {ratio:.2f}", holds

    return in_each(
        {paper.SINUSOID: comparison},
        "The variational belief is close to the exact one",
        "Appendix 2, figure 3",
        "means under 0.25 SD apart and SDs within 10%, on average",
        agrees,
    )
