"""The claims of Beierholm et al. (2020), each with the criterion that we judge it by."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from dynobs.studies.beierholm import paper
from dynobs.studies.beierholm.experiment import Experiment
from dynobs.studies.beierholm.paper import (
    BAYESIAN,
    CONTINUOUS,
    EXPONENTIAL,
    INSTANTANEOUS,
    JUMPS,
    LOG,
    SEQUENCES,
    SHARED,
    SINUSOID,
    WALK_1,
    WALK_2,
)
from dynobs.studies.beierholm.simulations import CONTROLS, FiveDots, Recovery, Reproduced, Tracking
from dynobs.studies.claims import ALPHA, Claim, Judge, Outcome, listed, matches, statistic_words
from dynobs.studies.findings import select


def _tests(
    table: str, *names: str, level: float = ALPHA, sign: int = 0, null: bool = False
) -> Judge:
    """Each named row of a table of tests is significant, with this `sign`; with `null`, none is."""

    def judge(found: Experiment) -> Outcome:
        tests = getattr(found, table)
        rows = [select(tests, **{tests.columns[0]: name}).iloc[0] for name in names]
        met = [
            row["p"] >= level
            if null
            else row["p"] < level and (not sign or sign * row.get("t", row.get("difference")) > 0)
            for row in rows
        ]
        return " and ".join(map(statistic_words, rows)), all(met)

    return judge


def _follows_jumps(table: str, found: Experiment) -> Outcome:
    tests = getattr(found, table)
    towards = tests["t"].where(tests["direction"] == "up", -tests["t"])
    return f"t = {listed(tests['t'], '.1f')}", ((towards > 0) & (tests["p"] < ALPHA)).all()


def _fit_after_jumps(found: Experiment) -> Outcome:
    tests = found.jump_error_tests[found.jump_error_tests["model"] != INSTANTANEOUS]
    return f"t = {listed(tests['t'], '.1f')}", ((tests["t"] <= 0) | (tests["p"] >= ALPHA / 4)).all()


def _full_model_wins(found: Experiment) -> Outcome:
    row = found.mixed_models.iloc[1]
    return f"χ² = {row['likelihood_ratio']:.1f}", row["p"] < ALPHA


def _most_are_included(found: Experiment) -> Outcome:
    included = found.noise_slopes["included"]
    return f"{included.sum()} of {len(included)}", included.mean() >= 0.8


def _beats_instantaneous(found: Experiment) -> Outcome:
    gain = found.score(INSTANTANEOUS) - found.score(BAYESIAN)
    return f"Δ{found.criterion.upper()} = {gain:.0f}", gain > 10


def _memory_prevails(found: Experiment) -> Outcome:
    best = max(found.exceedance(name, INSTANTANEOUS) for name in (BAYESIAN, EXPONENTIAL))
    return f"{best:.3f}", best > 0.94


def _no_consistent_winner(experiments: list[Experiment]) -> Outcome:
    wins = [each.exceedance(BAYESIAN, EXPONENTIAL) for each in experiments]
    undecided = min(wins) >= 0.05 and max(wins) <= 0.95
    return listed(wins, ".2f"), undecided or min(wins) < 0.5 < max(wins)


def _reproduce_asymmetry(found: Experiment) -> Outcome:
    def gap(weights: pd.DataFrame) -> float:
        return weights.groupby("part")["weight"].mean().diff()["second"]

    shares = [
        gap(select(found.predicted_weights, model=name)) / gap(found.mirrored_weights)
        for name in (BAYESIAN, EXPONENTIAL, INSTANTANEOUS)
    ]
    return listed(shares, ".0%"), all(0.5 <= s <= 2 for s in shares[:2]) and abs(shares[2]) < 0.25


def _inside_interval(parameter: str, found: Reproduced) -> Outcome:
    (lower, upper), ours = paper.INTERVALS[parameter][found.sequence], found.numbers[parameter][1]
    return f"{ours:.2g}", lower <= ours <= upper


def _differs_by(most: float, quantity: str, found: Reproduced | Tracking) -> Outcome:
    printed, ours = found.numbers[quantity]
    return f"{ours:.2g}", abs(ours - printed) <= most + 1e-9


def _slower_is_longer(pair: list[Reproduced]) -> Outcome:
    kappa, gamma = ([each.numbers[name][1] for each in pair] for name in ("kappa", "gamma"))
    words = f"κ {listed(kappa, '.2g')}; γ {listed(gamma, '.2f')}"
    return words, kappa[0] > kappa[1] and gamma[0] > gamma[1]


def _values_come_back(found: FiveDots) -> Outcome:
    shared = matches(0.1, *(f"{BAYESIAN}: {name}" for name in SHARED))(found)
    kappa = matches(0.25, f"{BAYESIAN}: kappa")(found)
    return f"{shared[0]}, {kappa[0]}", shared[1] and kappa[1]


def _slightly_better(found: FiveDots) -> Outcome:
    printed, ours = found.numbers[f"advantage over {LOG}"]
    return f"{ours:.2f}", 0.5 <= ours / printed <= 2


def _adapts(found: FiveDots) -> Outcome:
    (up, down), (log_up, log_down) = found.adaptation(BAYESIAN), found.adaptation(LOG)
    words = f"up {up:.0%} against {log_up:.0%}, down {down:.0%} against {log_down:.0%}"
    return words, up > log_up and down < log_down


def _memory_helps(found: Tracking) -> Outcome:
    alone, *errors = (
        found.numbers[f"{n}: median error"][1] for n in (INSTANTANEOUS, LOG, BAYESIAN)
    )
    return listed((error / alone for error in errors), ".0%"), max(errors) < 0.75 * alone


def _near_the_grid(found: Tracking) -> Outcome:
    shift = found.grid_filter.eval("abs(variational_mean - exact_mean) / exact_sd").mean()
    ratio = found.grid_filter.eval("variational_sd / exact_sd").mean()
    return f"{shift:.2f} SD apart, SD ratio {ratio:.2f}", shift < 0.25 and abs(ratio - 1) <= 0.1


def _unbiased(found: Recovery) -> Outcome:
    biases = [bias for _, bias in found.numbers.values()]
    return f"{listed(biases, '+.1f')}%", all(abs(bias) < 10 for bias in biases)


_FIVE_DOTS = [f"five dots, {name}" for name in paper.FIVE_DOT_ADVANTAGE]
_TRACKING = [f"tracking {dots} dots" for dots in paper.TRACKING_ERRORS]


# fmt: off
def _controls() -> Iterator[Claim]:
    for observer, name in CONTROLS.items():
        cases = [f"{observer}, {sequence}" for sequence in SEQUENCES]
        yield Claim("control", f"The ANOVA finds no asymmetry in {name}", "by symmetry",
                    "part and part × bin at p ≥ 0.05/8",
                    _tests("anova", "part", "part × bin", level=ALPHA / 8, null=True), cases)
        for table, test in ("noise_tests_printed", "Eq. 2"), ("noise_tests", "A centred change"):
            yield Claim("control", f"{test} finds no memory in {name}", "assumed",
                        "slope on the change at p ≥ 0.05/4",
                        _tests(table, "sd_change", level=ALPHA / 4, null=True), cases)


CLAIMS = [
    Claim("simulation", "With five dots, a log-rule fit has Figure 6's σ_A, p_common, σ_0 and γ",
          "5.99, 0.61, 12, 0.7; 6.06, 0.65, 12, 0.7", "medians within 10%",
          matches(0.1, *(f"{LOG}: {name}" for name in (*SHARED, "gamma"))), _FIVE_DOTS),
    Claim("simulation", "The Bayesian learner fits its own observers only slightly better",
          "1.82; 2.74 in log-likelihood", "mean advantage over the log rule half to twice that",
          _slightly_better, _FIVE_DOTS),
    Claim("simulation", "The Bayesian learner adapts faster to more noise, and slower to less",
          "Figure 6", "share of a jump covered in a trial: above the log rule's up, below it down",
          _adapts, _FIVE_DOTS[1:]),
    *(Claim("simulation", f"The {name} has the printed error in the variance", printed,
            "median within 10%", matches(0.1, f"{name}: median error"), _TRACKING)
      for name, printed in
      {INSTANTANEOUS: "21.7%; 46.8%", LOG: "13.7%; 29.5%", BAYESIAN: "14.9%; 23.9%"}.items()),
    Claim("simulation", "The most accurate γ of the log rule is the printed one", "0.6; 0.7",
          "within 0.1", partial(_differs_by, 0.1, f"{LOG}: best gamma"), _TRACKING),
    Claim("simulation", "Memory makes the estimate of the variance more accurate",
          "63%, 69%; 63%, 51% of the instantaneous error",
          "under 75% for the log rule and the Bayesian learner", _memory_helps, _TRACKING),
    Claim("simulation", "The variational belief is close to the exact one", "Appendix 2, figure 3",
          "on average, means under 0.25 SD apart, SDs within 10%", _near_the_grid, _TRACKING[:1]),
    Claim("simulation", "Every learner's parameters can be recovered", "bias under 10%",
          "each median bias under 10%", _unbiased, [f"recovery, {n}" for n in paper.LEARNERS]),
    Claim("simulation", "The fitted learners' weights follow a jump at once", "significant",
          "up after up-jumps and down after down-jumps, at p < 0.05 for all three learners",
          partial(_follows_jumps, "predicted_jump_tests"), [JUMPS]),

    Claim("prediction", "An exponential fit gives Table 2's γ",
          "0.23 [0.14, 0.28]; 0.33 [0.21, 0.38]; 0.25 [0.21, 0.29]",
          "median inside the paper's interval", partial(_inside_interval, "gamma"), CONTINUOUS),
    Claim("prediction", "A cloud keeps 5% of its weight after four to five seconds",
          "4.1; 5.4; 4.3 s", "median within 1 s", partial(_differs_by, 1, "horizon"), CONTINUOUS),
    Claim("prediction", "The auditory weight changes through the period",
          "F = 92.0; 76.1; 60.1; 76.5", "effect of bin at p < 0.001",
          _tests("anova", "bin", level=0.001), SEQUENCES),
    Claim("prediction", "The weight is lower while the noise rises than while it falls",
          "F = 12.2; 24.8", "effect of part at p < 0.05, the second half higher",
          _tests("anova", "part", sign=+1), [SINUSOID, JUMPS]),
    Claim("prediction", "The halves of the slow walk differ", "F = 14.1",
          "effect of part at p < 0.05", _tests("anova", "part"), [WALK_1]),
    Claim("prediction", "The halves of the fast walk differ from bin to bin", "F = 3.4",
          "part × bin at p < 0.05", _tests("anova", "part × bin"), [WALK_2]),
    Claim("prediction", "The jumps' position matters", "F = 28.3 and 8.4",
          "jump and jump × bin at p < 0.05", _tests("anova", "jump", "jump × bin"), [JUMPS]),
    Claim("prediction", "The asymmetry is the same at every bin and jump position",
          "p = 0.743, 0.187 and 0.690", "no interaction with part at p < 0.05",
          _tests("anova", "jump × part", "part × bin", "jump × part × bin", null=True), [JUMPS]),
    Claim("prediction", "The weight rises with the current SD", "t = 15.8; 15.9; 13.0; 11.7",
          "eq. 2's slope above 0 at p < 0.001",
          _tests("noise_tests_printed", "visual_sd", level=0.001, sign=+1), SEQUENCES),
    Claim("prediction", "At a given SD, the weight is lower if the SD has just risen",
          "t = −3.7; −2.6; −2.4; −4.8", "eq. 2's slope on the change below 0 at p < 0.05",
          _tests("noise_tests_printed", "sd_change", sign=-1), SEQUENCES),
    Claim("prediction", "That effect survives a control for the previous cloud's place",
          "replicated", "eq. 2's slope on the change below 0 at p < 0.05",
          _tests("noise_tests_previous", "sd_change", sign=-1), SEQUENCES),
    Claim("prediction", "The mixed model is better with eq. 2's change in SD",
          "in all four sequences", "likelihood ratio at p < 0.05", _full_model_wins, SEQUENCES),
    Claim("prediction", "The subjects' weight follows a jump at once", "significant",
          "up after up-jumps and down after down-jumps, each at p < 0.05",
          partial(_follows_jumps, "jump_tests"), [JUMPS]),
    Claim("prediction", "The Bayesian learner beats the instantaneous one",
          "ΔWAIC = 110; 89; 201; 95", "summed score better by more than 10",
          _beats_instantaneous, SEQUENCES),
    Claim("prediction", "Across subjects, a learner with memory beats the instantaneous one",
          "protected exceedance above 0.94", "above 0.94 for either learner with memory",
          _memory_prevails, SEQUENCES),
    Claim("prediction", "Responses are as predictable as the paper's",
          "WAIC a trial: 1.95; 1.99; 1.96", "the Bayesian learner's score a trial within 10%",
          matches(0.1, "score a trial"), CONTINUOUS),
    Claim("prediction", "Only the learners with memory reproduce the asymmetry", "Figures 4 and 5",
          "50% to 200% of the subjects' gap for the Bayesian and the exponential learner, and "
          "under 25% for the instantaneous", _reproduce_asymmetry, [SINUSOID, JUMPS]),

    *_controls(),

    Claim("check", "The Bayesian learner's σ_A, p_common and σ_0 are Table 2's",
          "5.64, 0.65, 9.03; 6.29, 0.72, 8.68; 6.49, 0.78, 10.9; 6.45, 0.68, 8.26",
          "each median within 10%", matches(0.1, *SHARED), SEQUENCES),
    Claim("check", "κ is Table 2's", "7.4 [4.8, 10.8]; 8.1 [7.0, 14.9]; 6.7 [4.4, 11.2]",
          "median inside the paper's interval", partial(_inside_interval, "kappa"), CONTINUOUS),
    Claim("check", "With five dots, the Bayesian learner's σ_A, p_common, σ_0 and κ come back",
          "6.11, 0.72, 12.4, 17.5; 6.08, 0.71, 12.2, 17.3", "medians within 10%, κ within 25%",
          _values_come_back, _FIVE_DOTS),

    Claim("people", "The Bayesian and the exponential learner cannot be told apart",
          "no consistent winner", "the leader changes between sequences, or no protected "
          "exceedance is above 0.95", _no_consistent_winner, SEQUENCES, jointly=True),
    Claim("people", "Memory is longer in the slow walk than in the sinusoid",
          "κ 8.1, 7.4; γ 0.33, 0.23", "both medians higher",
          _slower_is_longer, [WALK_1, SINUSOID], jointly=True),
    Claim("people", "The previous cloud's place repels the response",
          "significant in these two sequences", "mean β_previous below 0 at p < 0.05",
          _tests("previous_location", "beta_previous", sign=-1), [SINUSOID, WALK_1]),
    Claim("people", "That effect does not follow the current or the previous SD",
          "none of eight tests survives Bonferroni's correction", "both at p ≥ 0.05/8",
          _tests("previous_location", "z_with_visual_sd", "z_with_previous_sd",
                 level=ALPHA / 8, null=True), SEQUENCES),
    Claim("people", "The learners with memory fit no worse just after a jump", "no rise",
          "no rise in the error at p < 0.05/4", _fit_after_jumps, [JUMPS]),
    Claim("people", "Most subjects meet the inclusion criterion",
          "25 of 30; 33 of 38; 19 of 19; 18 of 20", "at least 80%", _most_are_included, SEQUENCES),
]
# fmt: on
