"""What the paper found in people, each with the criterion that our subjects must meet."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from dynobs.studies.charlton.group_tests import ALL, GROWTH, TEST, TRAINING, VERIDICAL, low_and_high
from dynobs.studies.claims import Claim
from dynobs.studies.judging import ALPHA, listed, near, p_words
from dynobs.trials import text

Tables = Mapping[str, pd.DataFrame]

UNTESTED = "not tested"
_SIGNIFICANT = f"one-sided Wilcoxon p < {ALPHA}"


def subject_claims(tables: Tables) -> Iterator[Claim]:
    """A claim that the table cannot test is listed as failing, and says so."""
    estimates = tables.get("sdt_by_condition", pd.DataFrame())
    low, high = low_and_high(estimates) or ["", ""]
    main = TEST if "phase" in estimates else ""
    yield from _task_claims(tables)
    cue, phase = "normalised bias, veridical − ambiguous", "normalised bias, training − test"
    wanted = [
        ("A veridical cue gives more bias in training", "1.084 against 0.259, p = 0.015",
         {"test": cue, "phase": TRAINING, "contrast": low}),
        ("A veridical cue gives more bias in the test phase", "0.31 against −0.035, p = 0.015",
         {"test": cue, "phase": TEST, "contrast": low}),
        ("Frequent switches lower the normalised bias", "by 0.435, p < 0.001",
         {"test": phase, "contrast": low}),
        ("Low contrast raises the uncertainty", "by 0.303°, p < 0.001",
         {"test": "sigma, low − high contrast", "phase": main}),
        ("With a veridical cue, low contrast raises the bias", "by 0.248°, p = 0.031",
         {"test": "aligned bias, low − high contrast", "phase": main, "subjects": VERIDICAL}),
        ("The bias grows from S = 1 to S = 10 at high contrast", "by 0.107°, p = 0.005",
         {"test": GROWTH, "contrast": high}),
        ("The bias grows from S = 1 to S = 10 at low contrast", "by 0.155°, p = 0.017",
         {"test": GROWTH, "contrast": low}),
    ]  # fmt: skip
    for claim, paper, where in wanted:
        row = _test(tables, **where)
        at = " at low contrast" if where["test"] in (cue, phase) else ""
        holds = row is not None and row["p"] < ALPHA
        yield Claim(claim, paper, _words(row), _SIGNIFICANT + at, holds)
    yield _size_claim(estimates, low)
    yield from _history_claims(tables)
    yield from _comparison_claims(tables)


def static_claim(tests: pd.DataFrame) -> Claim:
    row = _test({"glm_tests": tests}, test=GROWTH, contrast="low")
    return Claim(
        "Control: the GLM finds no growth of the bias in twelve static observers",
        "none in model 3",
        _words(row),
        f"one-sided Wilcoxon p ≥ {ALPHA} at low contrast",
        row is not None and row["p"] >= ALPHA,
    )


def _task_claims(tables: Tables) -> Iterator[Claim]:
    table, means = tables.get("switches", pd.DataFrame()), []
    if "phase" in table:
        by_phase = (table["trials_since_switch"] * table["share"]).groupby(table["phase"]).sum()
        means = by_phase.reindex([TRAINING, TEST]).dropna().tolist()
    yield Claim(
        "The mean of S in training and in the test phase",
        "15.9, 2.35",
        listed(means, ".3g") if len(means) == 2 else UNTESTED,
        "each within 10%",
        len(means) == 2 and near(means[0], 15.9, 0.1) and near(means[1], 2.35, 0.1),
    )


def _size_claim(estimates: pd.DataFrame, low: str) -> Claim:
    medians = np.full(2, np.nan)
    if low and "phase" in estimates:
        chosen = (estimates["contrast"].map(text) == low) & (
            estimates["cue_condition"] == VERIDICAL
        )
        by_phase = estimates[chosen].groupby("phase")["normalised_bias"].median()
        medians = by_phase.reindex([TRAINING, TEST]).to_numpy()
    return Claim(
        "The size of the normalised bias with a veridical cue, in training and in the test phase",
        "1.084, 0.31",
        UNTESTED if np.isnan(medians).any() else listed(medians, ".2f"),
        "both medians within 50%, at low contrast",
        near(medians[0], 1.084, 0.5) and near(medians[1], 0.31, 0.5),
    )


def _history_claims(tables: Tables) -> Iterator[Claim]:
    row = _test(tables, test="w_previous_response")
    yield Claim(
        "Responses depend on the previous response",
        "Figure 6C",
        _words(row),
        f"two-sided Wilcoxon p < {ALPHA}",
        row is not None and row["p"] < ALPHA,
    )
    row = _test(tables, test="w_previous_stimulus")
    yield Claim(
        "Responses do not depend on the previous stimulus",
        "Figure 6C",
        _words(row),
        f"two-sided Wilcoxon p ≥ {ALPHA}",
        row is not None and row["p"] >= ALPHA,
    )


def _comparison_claims(tables: Tables) -> Iterator[Claim]:
    aic, holdout, variants = map(tables.get, ("aic", "late_holdout", "sdt_variants"))
    wins = None if aic is None else aic["dynamic-glm"] < aic["sdt"]
    yield Claim(
        "The dynamic GLM has a lower AIC than the SDT model",
        "12 of 12",
        _count(wins),
        "in every subject",
        wins is not None and wins.all(),
    )
    wins = None if holdout is None else holdout["gain"].dropna() > 0
    yield Claim(
        "Trained on S ≤ 4, the dynamic GLM predicts S ≥ 5 better than the static one",
        "7 of 12",
        _count(wins),
        "in at least half of the subjects",
        wins is not None and wins.mean() >= 0.5,
    )
    sums = None if variants is None else variants.groupby("model")["log_likelihood"].sum()
    yield Claim(
        "Cross-validation favours the SDT model with one aligned shift and one spread",
        "the chosen variant",
        UNTESTED
        if sums is None
        else f"variants 2 to 4 less 1: {listed(sums[1:] - sums['sdt'], '.1f')}",
        "the highest summed held-out log-likelihood",
        sums is not None and sums.idxmax() == "sdt",
    )


def _test(tables: Tables, subjects: str = ALL, **where: str) -> pd.Series | None:
    """The one row of the tests that matches, if it could be made."""
    for name in ("sdt_tests", "glm_tests"):
        for _, row in tables.get(name, pd.DataFrame()).iterrows():
            if all(row[k] == v for k, v in (where | {"subjects": subjects}).items()):
                return None if np.isnan(row["p"]) else row
    return None


def _words(row: pd.Series | None) -> str:
    if row is None:
        return UNTESTED
    return f"median {row['median']:+.3f}, {p_words(row['p'])}, n = {row['n']}"


def _count(wins: pd.Series | None) -> str:
    return UNTESTED if wins is None else f"{wins.sum()} of {len(wins)}"
