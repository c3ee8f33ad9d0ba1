"""The paper's claims about the three learners' fits."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from dynobs.studies.beierholm.findings import Findings
from dynobs.studies.beierholm.paper import (
    BAYESIAN,
    EXPERIMENTS,
    EXPONENTIAL,
    GAMMA_INTERVALS,
    INSTANTANEOUS,
    JUMPS,
    KAPPA_INTERVALS,
    SINUSOID,
    WALK_1,
)
from dynobs.studies.claims import Claim
from dynobs.studies.judging import ALPHA, Outcome, in_each, listed, near

SHARED = ("sigma_auditory", "p_common", "sigma_prior")


def comparison_claims(found: Mapping[str, Findings]) -> list[Claim]:
    """Table 2's scores, and Figures 4 and 5."""
    claim, experiments = partial(in_each, found), EXPERIMENTS.values()
    return [
        *claim(
            "The Bayesian learner beats the instantaneous one",
            f"ΔWAIC = {listed((each.waic_gain for each in experiments), '.0f')}",
            "summed score better by more than 10",
            _beats_instantaneous,
        ),
        *claim(
            "Across subjects, a learner with memory beats the instantaneous one",
            "protected exceedance above 0.94",
            "above 0.94 for the Bayesian or the exponential learner",
            _memory_prevails,
        ),
        *in_each(
            {"Bayesian over exponential": found},
            "The Bayesian and the exponential learner cannot be told apart throughout",
            "no consistent winner",
            "neither has a protected exceedance above 0.95 in every sequence",
            _no_consistent_winner,
        ),
        *claim(
            "Responses are as predictable as the paper's",
            "WAIC a trial: 1.95, 1.99, 1.96",
            "the Bayesian learner's score a trial within 10%",
            _as_predictable,
            KAPPA_INTERVALS,
        ),
        *claim(
            "The learners with memory reproduce the asymmetry, and the instantaneous one does not",
            "Figures 4 and 5",
            "50% to 200% of the observed gap for both, and under 25% for the instantaneous",
            _reproduce_asymmetry,
            (SINUSOID, JUMPS),
        ),
        *claim(
            "The learners with memory fit no worse just after a jump",
            "no significant rise",
            "no rise in the error at p < 0.05/4",
            _fit_after_jumps,
            (JUMPS,),
        ),
    ]


def parameter_claims(found: Mapping[str, Findings]) -> list[Claim]:
    """Table 2's medians, and what the paper reads from them."""
    claim = partial(in_each, found)
    pair = {"slow walk, sinusoid": found} if {SINUSOID, WALK_1} <= set(found) else {}
    return [
        *claim(
            "The Bayesian learner's σ_A, p_common and σ_0 are Table 2's",
            "; ".join(listed(e.bayesian[name] for name in SHARED) for e in EXPERIMENTS.values()),
            "each median within 10%",
            _shared_as_printed,
        ),
        *claim(
            "κ is Table 2's",
            "7.4 [4.8, 10.8], 8.1 [7.0, 14.9], 6.7 [4.4, 11.2]",
            "median inside the paper's interval",
            partial(_inside, BAYESIAN, "kappa", KAPPA_INTERVALS),
            KAPPA_INTERVALS,
        ),
        *claim(
            "γ is Table 2's",
            "0.23 [0.14, 0.28], 0.33 [0.21, 0.38], 0.25 [0.21, 0.29]",
            "median inside the paper's interval",
            partial(_inside, EXPONENTIAL, "gamma", GAMMA_INTERVALS),
            GAMMA_INTERVALS,
        ),
        *claim(
            "A cloud keeps 5% of its weight after four to five seconds",
            "4.1, 5.4, 4.3 s",
            "median within 1 s",
            _horizon_as_printed,
            GAMMA_INTERVALS,
        ),
        *in_each(
            pair,
            "Memory is longer in the slow walk than in the sinusoid",
            "κ 8.1 > 7.4; γ 0.33 > 0.23",
            "both medians higher",
            _slower_is_longer,
        ),
    ]


def _median(found: Findings, model: str, parameter: str) -> pd.Series:
    return found["medians"].set_index(["model", "parameter"]).loc[(model, parameter)]


def _beats_instantaneous(found: Findings) -> Outcome:
    gain = found.score(INSTANTANEOUS) - found.score(BAYESIAN)
    return f"Δ{found.criterion.upper()} = {gain:.0f}", gain > 10


def _memory_prevails(found: Findings) -> Outcome:
    best = max(found.exceedance(model, INSTANTANEOUS) for model in (BAYESIAN, EXPONENTIAL))
    return f"{best:.3f}", best > 0.94


def _no_consistent_winner(found: Mapping[str, Findings]) -> Outcome:
    wins = [each.exceedance(BAYESIAN, EXPONENTIAL) for each in found.values()]
    return listed(wins, ".2f"), min(wins) <= 0.95 and max(wins) >= 0.05


def _as_predictable(found: Findings) -> Outcome:
    scores, printed = found["scores"], EXPERIMENTS[found.name]
    ours = found.score(BAYESIAN) / scores.loc[scores["model"] == BAYESIAN, "n_trials"].sum()
    return f"{ours:.2f}", near(ours, printed.waic / printed.subjects / 1676, 0.1)


def _reproduce_asymmetry(found: Findings) -> Outcome:
    def difference(weights: pd.DataFrame) -> float:
        halves = weights.groupby("part")["weight"].mean()
        return halves["second"] - halves["first"]

    observed, predicted = difference(found["mirrored_weights"]), found["predicted_weights"]
    bayesian, exponential, instantaneous = (
        difference(predicted[predicted["model"] == model]) / observed
        for model in (BAYESIAN, EXPONENTIAL, INSTANTANEOUS)
    )
    holds = 0.5 <= bayesian <= 2 and 0.5 <= exponential <= 2 and abs(instantaneous) < 0.25
    words = f"Bayesian {bayesian:.0%}, exponential {exponential:.0%}"
    return f"{words}, instantaneous {instantaneous:.0%} of {observed:.3f}", holds


def _fit_after_jumps(found: Findings) -> Outcome:
    tests = found["jump_error_tests"]
    tests = tests[tests["model"] != INSTANTANEOUS]
    holds = ((tests["t"] <= 0) | (tests["p"] >= ALPHA / 4)).all()
    return f"t = {listed(tests['t'], '.1f')}", holds


def _shared_as_printed(found: Findings) -> Outcome:
    ours = {name: _median(found, BAYESIAN, name)["median"] for name in SHARED}
    printed = EXPERIMENTS[found.name].bayesian
    return listed(ours.values(), ".3g"), all(
        near(ours[name], printed[name], 0.1) for name in SHARED
    )


def _inside(model: str, parameter: str, intervals: Mapping, found: Findings) -> Outcome:
    row, (lower, upper) = _median(found, model, parameter), intervals[found.name]
    words = f"{row['median']:.2g} [{row['lower']:.2g}, {row['upper']:.2g}]"
    return words, lower <= row["median"] <= upper


def _horizon_as_printed(found: Findings) -> Outcome:
    ours = found["horizon"]["seconds"].median()
    return f"{ours:.1f} s", abs(ours - EXPERIMENTS[found.name].horizon) <= 1


def _slower_is_longer(found: Mapping[str, Findings]) -> Outcome:
    kappa, gamma = (
        [_median(found[name], *parameter)["median"] for name in (WALK_1, SINUSOID)]
        for parameter in ((BAYESIAN, "kappa"), (EXPONENTIAL, "gamma"))
    )
    words = f"κ {listed(kappa, '.2g')}, γ {listed(gamma, '.2f')}"
    return words, kappa[0] > kappa[1] and gamma[0] > gamma[1]
