"""The paper's claims about the auditory weights, and the controls that must show no memory."""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd

from dynobs.studies.beierholm.findings import Findings
from dynobs.studies.beierholm.paper import EXPERIMENTS, JUMPS, SINUSOID, WALK_1, WALK_2
from dynobs.studies.claims import Claim
from dynobs.studies.judging import (
    ALPHA,
    Outcome,
    f_words,
    in_each,
    listed,
    near,
    p_words,
    t_words,
)

Judge = Callable[[Findings], Outcome]


def asymmetry_claims(found: Mapping[str, Findings]) -> list[Claim]:
    """Table 1."""
    claim = partial(in_each, found)
    return [
        *claim(
            "The auditory weight changes through the period",
            "bin: F = 92.0, 76.1, 60.1, 76.5",
            "effect of bin at p < 0.001",
            _effect("bin", 0.001),
        ),
        *claim(
            "The weight is lower while the noise rises than while it falls",
            "part: F(1, 24) = 12.2; F(1, 17) = 24.8",
            "effect of part at p < 0.05, the second half higher",
            _lags,
            (SINUSOID, JUMPS),
        ),
        *claim(
            "The halves of the slow walk differ",
            "part: F(1, 32) = 14.1",
            "effect of part at p < 0.05",
            _effect("part"),
            (WALK_1,),
        ),
        *claim(
            "The halves of the fast walk differ from bin to bin",
            "part × bin: F(4.6, 82.9) = 3.4",
            "interaction at p < 0.05",
            _effect("part × bin"),
            (WALK_2,),
        ),
        *claim(
            "The jumps' position matters",
            "jump: F = 28.3; jump × bin: F = 8.4",
            "both at p < 0.05",
            _effects(["jump", "jump × bin"], present=True),
            (JUMPS,),
        ),
        *claim(
            "The asymmetry is the same at every bin and jump position",
            "p = 0.743, 0.187, 0.690",
            "no interaction with part at p < 0.05",
            _effects(["jump × part", "part × bin", "jump × part × bin"], present=False),
            (JUMPS,),
        ),
    ]


def past_noise_claims(found: Mapping[str, Findings]) -> list[Claim]:
    """Eq. 2 and Appendix 1."""
    claim, experiments = partial(in_each, found), EXPERIMENTS.values()
    return [
        *claim(
            "The weight rises with the current SD",
            f"t = {listed((each.t_current for each in experiments), '.1f')}",
            "slope above 0 at p < 0.001",
            _term("noise_tests", "visual_sd", +1, 0.001),
        ),
        *claim(
            "At a given SD, the weight is lower if the SD has just risen",
            f"t = {listed((each.t_change for each in experiments), '.1f')}",
            "slope on the change below 0 at p < 0.05",
            _term("noise_tests", "sd_change", -1),
        ),
        *claim(
            "That effect survives a control for the previous cloud's place",
            "replicated",
            "slope on the change below 0 at p < 0.05",
            _term("noise_tests_previous", "sd_change", -1),
        ),
        *claim(
            "The mixed model is better with the change in SD",
            "in all four sequences",
            "likelihood ratio at p < 0.05",
            _full_model_wins,
        ),
        *claim(
            "The previous cloud's place pulls the response",
            "significant in these two sequences",
            "mean β_previous differs from 0 at p < 0.05",
            _term("previous_location", "beta_previous", 0),
            (SINUSOID, WALK_1),
        ),
        *claim(
            "That pull does not follow the current or the previous SD",
            "none of eight tests survives Bonferroni's correction",
            "both correlations at p > 0.05/8",
            _pull_is_uncorrelated,
        ),
        *claim(
            "Most observers meet the inclusion criterion",
            "25 of 30, 33 of 38, 19 of 19, 18 of 20",
            "at least 80%",
            _most_are_included,
        ),
        *claim(
            "The weight follows a jump at once",
            "significant for both directions",
            "rises after up-jumps and falls after down-jumps, each at p < 0.05",
            _follows_jumps,
            (JUMPS,),
        ),
        *claim(
            "The sequences' spectra peak where the paper's do",
            "0.033, 0.025, 0.066 Hz",
            "within 10%",
            _peaks_as_printed,
            (SINUSOID, WALK_1, WALK_2),
        ),
    ]


def control_claims(observer: str, found: Mapping[str, Findings]) -> list[Claim]:
    """An observer with no memory must pass both of the paper's tests for memory as having none."""
    level = ALPHA / (2 * len(EXPERIMENTS))
    return [
        *in_each(
            found,
            f"Control: {observer} shows no asymmetry",
            "predicted by the design's symmetry",
            "part and part × bin at p > 0.05/8",
            _effects(["part", "part × bin"], present=False, level=level),
        ),
        *in_each(
            found,
            f"Control: {observer} shows no effect of the change in SD",
            "assumed by eq. 2",
            "slope on the change at p > 0.05/4",
            _no_change_effect,
        ),
    ]


def _row(found: Findings, table: str, name: str) -> pd.Series:
    rows = found[table]
    return rows.set_index(rows.columns[0]).loc[name]


def _effect(name: str, level: float = ALPHA) -> Judge:
    def judge(found: Findings) -> Outcome:
        row = _row(found, "anova", name)
        return f_words(row), row["p"] < level

    return judge


def _effects(names: list[str], present: bool, level: float = ALPHA) -> Judge:
    def judge(found: Findings) -> Outcome:
        p = [_row(found, "anova", name)["p"] for name in names]
        return ", ".join(map(p_words, p)), all((each < level) == present for each in p)

    return judge


def _term(table: str, name: str, sign: int, level: float = ALPHA) -> Judge:
    def judge(found: Findings) -> Outcome:
        row = _row(found, table, name)
        return t_words(row), row["p"] < level and sign * row["t"] >= 0

    return judge


def _lags(found: Findings) -> Outcome:
    row = _row(found, "anova", "part")
    return f"{row['difference']:+.3f}, {f_words(row)}", row["p"] < ALPHA and row["difference"] > 0


def _no_change_effect(found: Findings) -> Outcome:
    row = _row(found, "noise_tests", "sd_change")
    return t_words(row), row["p"] > ALPHA / len(EXPERIMENTS)


def _full_model_wins(found: Findings) -> Outcome:
    row = _row(found, "mixed_models", "full")
    return f"χ² = {row['likelihood_ratio']:.1f}, {p_words(row['p'])}", row["p"] < ALPHA


def _pull_is_uncorrelated(found: Findings) -> Outcome:
    p = found["previous_location"]["p"].iloc[1:]
    return ", ".join(map(p_words, p)), (p > ALPHA / 8).all()


def _most_are_included(found: Findings) -> Outcome:
    included = found["noise_slopes"]["included"]
    return f"{included.sum()} of {len(included)}", included.mean() >= 0.8


def _follows_jumps(found: Findings) -> Outcome:
    up, down = (_row(found, "jump_tests", direction) for direction in ("up", "down"))
    holds = up["t"] > 0 > down["t"] and up["p"] < ALPHA and down["p"] < ALPHA
    return f"up {t_words(up)}, down {t_words(down)}", holds


def _peaks_as_printed(found: Findings) -> Outcome:
    spectrum = found["spectrum"]
    peak = spectrum["frequency"][spectrum["amplitude"].idxmax()]
    printed = {SINUSOID: 0.033, WALK_1: 0.025, WALK_2: 0.066}[found.name]
    return f"{peak:.3f} Hz", near(peak, printed, 0.1)
