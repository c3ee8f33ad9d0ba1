"""The claims of Charlton et al. (2023), each with the criterion that we judge it by."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.studies.charlton.experiment import Experiment
from dynobs.studies.charlton.group_tests import (
    ALL,
    AMBIGUOUS,
    GROWTH,
    TEST,
    TRAINING,
    VERIDICAL,
    labelled,
    low_and_high,
)
from dynobs.studies.charlton.simulations import Ideal, Recovery
from dynobs.studies.claims import ALPHA, Claim, Judge, Outcome, listed, statistic_words
from dynobs.studies.findings import select


def _accuracy_as_printed(found: Ideal) -> Outcome:
    printed, ours = found.numbers["model 1's accuracy (%)"]
    return f"{ours:.1f}%", abs(ours - printed) <= 0.5


def _steps(meets: Callable[[np.ndarray, float], bool], found: Ideal) -> Outcome:
    steps = 100 * np.diff(found.ideal_accuracy["accuracy"])
    return f"{listed(steps, '.2f')} points", meets(steps, 100 * found.ideal_accuracy["se"].max())


def _larger_at_low_contrast(found: Ideal) -> Outcome:
    ratio = found.curves("low")[10] / found.curves("high")[10]
    return f"low over high at S = 10: {_span(ratio)}", (ratio > 1).all()


def _grows(found: Ideal) -> Outcome:
    bias = found.curves().query("hazard < 0.5")
    return f"by {_span(bias[10] - bias[1])}°", (np.diff(bias[[1, 2, 3, 4, 5, 10]]) > 0).all()


def _saturates_higher(found: Ideal) -> Outcome:
    level = found.curves()[10].unstack()
    return f"at S = 10: {_span(level.stack())}°", _falls(level, 0) and _falls(-level, 1)


def _saturates_later(found: Ideal) -> Outcome:
    shares = found.rise_to_come().unstack()
    orders = {"hazard": _falls(shares, 0), "cue": _falls(shares[shares.index < 0.5], 1)}
    words = ", ".join(f"{'not ' * (not met)}ordered by {name}" for name, met in orders.items())
    return words, all(orders.values())


def _long_runs_weaken(found: Ideal) -> Outcome:
    table = select(found.ideal_bias_by_run, contrast="low", trials_since_switch=1)
    bias = table.set_index(["previous_run", "hazard", "cue_concentration"])["aligned_bias"]
    return f"by {_span(bias[1] - bias[5])}°", (bias[5] < bias[1]).all()


def _never_negative(found: Ideal) -> Outcome:
    lowest = found.curves().min(axis=None), found.numbers["lowest bias in Figure A (°)"][1]
    return f"lowest: {listed(lowest, '.3f')}°", min(lowest) >= 0


def _is_flat(table: str, found: Ideal) -> Outcome:
    by_cue = select(getattr(found, table), contrast="low").groupby("cue_concentration")
    change = (by_cue["aligned_bias"].max() - by_cue["aligned_bias"].min()).max()
    return f"range {change:.1g}°", change < 0.001


def _recovered(table: str, found: Recovery) -> Outcome:
    error = getattr(found, table).eval("abs(median - true) / sd").max()
    return f"largest error: {error:.2f} SD", error <= 0.25


def _falls(grid: pd.DataFrame, axis: int) -> bool:
    return bool((np.diff(grid, axis=axis) < 0).all())


def _span(values: pd.Series) -> str:
    return f"{values.min():.2f} to {values.max():.2f}"


def _tests(table: str, *wanted: dict[str, str], subjects: str = ALL, null: bool = False) -> Judge:
    """Each wanted row of the Wilcoxon tests is significant; with `null`, none is."""

    def judge(found: Experiment) -> Outcome:
        tests = getattr(found, table)
        rows = [
            select(tests, subjects=subjects, **_in_their_names(found, w)).iloc[0] for w in wanted
        ]
        if any(np.isnan(row["p"]) for row in rows):
            raise InputError("No subject has the estimates that this needs.")
        return " and ".join(map(statistic_words, rows)), all((r["p"] < ALPHA) != null for r in rows)

    return judge


def _in_their_names(found: Experiment, where: dict[str, str]) -> dict[str, str]:
    """A table names its own contrasts, and one without phases is taken as the test phase."""
    names = dict(zip(("low", "high"), low_and_high(found.trials) or (), strict=False))
    names |= {} if "phase" in found.trials else {TEST: ""}
    return {key: names.get(value, value) for key, value in where.items()}


def _mean_run(found: Experiment) -> Outcome:
    means = [
        select(found.switches, phase=p).eval("trials_since_switch * share").sum() for p in _PHASES
    ]
    return listed(means, ".3g"), np.allclose(means, [15.9, 2.35], rtol=0.1)


def _size_of_the_bias(found: Experiment) -> Outcome:
    table = select(found.sdt_by_condition, cue_condition=VERIDICAL)
    table = select(labelled(table), **_in_their_names(found, {"contrast": "low"}))
    medians = [select(table, phase=phase)["normalised_bias"].median() for phase in _PHASES]
    return listed(medians, ".2f"), np.allclose(medians, [1.084, 0.31], rtol=0.5)


def _glm_wins(found: Experiment) -> Outcome:
    wins = found.aic["dynamic-glm"] < found.aic["sdt"]
    return f"{wins.sum()} of {len(wins)}", wins.all()


def _predicts_late_trials(found: Experiment) -> Outcome:
    wins = found.late_holdout["gain"].dropna() > 0
    return f"{wins.sum()} of {len(wins)}", wins.mean() >= 0.5


def _simplest_variant_wins(found: Experiment) -> Outcome:
    sums = found.sdt_variants.groupby("model")["log_likelihood"].sum()
    return (
        f"variants 2 to 4 less 1: {listed(sums[1:] - sums['sdt'], '.1f')}",
        sums.idxmax() == "sdt",
    )


_IDEAL, _SUBJECTS, _PHASES = ["ideal observer"], ["subjects"], (TRAINING, TEST)
_BY_CUE = {"test": "normalised bias, veridical − ambiguous", "contrast": "low"}
_BY_CONTRAST = {"test": "aligned bias, low − high contrast", "phase": TEST}
_ONE_SIDED = "one-sided Wilcoxon p < 0.05"

# fmt: off
CLAIMS = [
    Claim("simulation", "The least informed observer has the printed accuracy", "61.5%",
          "within 0.5 points", _accuracy_as_printed, _IDEAL),
    Claim("simulation", "Each further piece of knowledge raises the accuracy",
          "models 1 < 2 < 3 < 4", "each step above 3 standard errors",
          partial(_steps, lambda steps, error: steps.min() > 3 * error), _IDEAL),
    Claim("simulation", "Knowing the cue and the contexts adds about one point", "about 1",
          "a first step of 0.5 to 1.5 points",
          partial(_steps, lambda steps, _: 0.5 <= steps[0] <= 1.5), _IDEAL),
    Claim("simulation", "Knowing the hazard is as useful as the other knowledge", "a like step",
          "the last step is at least half of the smaller other one",
          partial(_steps, lambda steps, _: steps[2] >= steps[:2].min() / 2), _IDEAL),
    Claim("simulation", "The ideal observer's bias is larger at low contrast", "Figure 3B",
          "above 1 for all nine assumptions", _larger_at_low_contrast, _IDEAL),
    Claim("simulation", "Its bias grows after a switch, if it assumes a hazard below 0.5",
          "Figure 3C", "a rise at each step from S = 1 to 5, and from 5 to 10, for all six "
          "assumptions", _grows, _IDEAL),
    Claim("simulation", "It saturates higher for a lower assumed hazard and a more reliable cue",
          "Figure 3C", "ordered so along every row and column", _saturates_higher, _IDEAL),
    Claim("simulation", "It saturates later for a lower assumed hazard and a less reliable cue",
          "Figure 3C", "the share of the rise to come at S = 3 is ordered by hazard, and by cue "
          "at each hazard below 0.5", _saturates_later, _IDEAL),
    Claim("simulation", "A longer previous run weakens the bias after a switch", "Figure A of S1",
          "lower at S = 1 after a run of 5 than of 1, for all nine assumptions",
          _long_runs_weaken, _IDEAL),
    Claim("simulation", "The aligned bias never turns negative", "Figures 3C and A",
          "at least 0 by S, and by S and previous run (up to 5)", _never_negative, _IDEAL),
    *(Claim("simulation", f"The GLM recovers the {what} without bias", "Figure 6B",
            "each median within 0.25 SD of the truth, for all three observers",
            partial(_recovered, table), ["recovery"])
      for table, what in
      {"recovered_weights": "history weights", "recovered_bias": "bias curve"}.items()),

    Claim("prediction", "A veridical cue gives more bias in training",
          "1.084 against 0.259, p = 0.015", _ONE_SIDED,
          _tests("sdt_tests", _BY_CUE | {"phase": TRAINING}), _SUBJECTS),
    Claim("prediction", "A veridical cue gives more bias in the test phase",
          "0.31 against −0.035, p = 0.015", _ONE_SIDED,
          _tests("sdt_tests", _BY_CUE | {"phase": TEST}), _SUBJECTS),
    Claim("prediction", "Frequent switches lower the normalised bias", "by 0.435, p < 0.001",
          _ONE_SIDED, _tests("sdt_tests", _BY_CUE | {"test": "normalised bias, training − test"}),
          _SUBJECTS),
    Claim("prediction", "With a veridical cue, low contrast raises the bias",
          "by 0.248°, p = 0.031", _ONE_SIDED,
          _tests("sdt_tests", _BY_CONTRAST, subjects=VERIDICAL), _SUBJECTS),
    Claim("prediction", "With an ambiguous cue, the test phase shows no consistent bias",
          "low contrast p = 0.784, high p = 0.989, difference p = 0.156",
          "one-sided Wilcoxon p ≥ 0.05 for all three",
          _tests("sdt_tests", *({"test": "aligned bias", "phase": TEST, "contrast": contrast}
                                for contrast in ("low", "high")),
                 _BY_CONTRAST, subjects=AMBIGUOUS, null=True), _SUBJECTS),
    *(Claim("prediction", f"The bias grows from S = 1 to S = 10 at {contrast} contrast", printed,
            _ONE_SIDED, _tests("glm_tests", {"test": GROWTH, "contrast": contrast}), _SUBJECTS)
      for contrast, printed in
      {"high": "by 0.107°, p = 0.005", "low": "by 0.155°, p = 0.017"}.items()),
    Claim("prediction", "Responses do not depend on the previous stimulus", "Figure 6C",
          "two-sided Wilcoxon p ≥ 0.05",
          _tests("glm_tests", {"test": "w_previous_stimulus"}, null=True), _SUBJECTS),
    Claim("prediction", "Trained on S ≤ 4, the dynamic GLM predicts S ≥ 5 better than the static",
          "7 of 12", "in at least half of the subjects", _predicts_late_trials, _SUBJECTS),
    Claim("prediction", "Cross-validation favours the SDT model with one shift and one spread",
          "the chosen variant", "the highest summed held-out log-likelihood",
          _simplest_variant_wins, _SUBJECTS),

    Claim("control", "The static observer's bias does not change with S", "Figure 3C",
          "range below 0.001°", partial(_is_flat, "static_bias"), _IDEAL),
    Claim("control", "An observer who trusts the cue is moved by neither S nor the hazard",
          "Discussion", "range below 0.001°", partial(_is_flat, "certain_bias"), _IDEAL),
    Claim("control", "The GLM finds no growth of the bias in twelve static observers",
          "none in model 3", "one-sided Wilcoxon p ≥ 0.05 at low contrast",
          _tests("glm_tests", {"test": GROWTH, "contrast": "low"}, null=True), ["static"]),

    Claim("check", "The mean of S in training and in the test phase is the printed one",
          "15.9, 2.35", "each within 10%", _mean_run, _SUBJECTS),
    Claim("check", "Low contrast raises the uncertainty", "by 0.303°, p < 0.001", _ONE_SIDED,
          _tests("sdt_tests", _BY_CONTRAST | {"test": "sigma, low − high contrast"}), _SUBJECTS),

    Claim("people", "With a veridical cue, the normalised bias has the printed size in each phase",
          "1.084, 0.31", "both medians within 50%", _size_of_the_bias, _SUBJECTS),
    Claim("people", "Responses depend on the previous response", "Figure 6C",
          "two-sided Wilcoxon p < 0.05", _tests("glm_tests", {"test": "w_previous_response"}),
          _SUBJECTS),
    Claim("people", "The dynamic GLM has a lower AIC than the SDT model", "12 of 12",
          "in every subject", _glm_wins, _SUBJECTS),
]
# fmt: on
