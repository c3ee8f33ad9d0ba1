"""The paper's Wilcoxon tests, on tables of estimates with a row for each subject and condition."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from dynobs.analysis.significance import rank_sum, signed_rank
from dynobs.trials import labels, text

VERIDICAL, AMBIGUOUS, ALL = "veridical", "ambiguous", "all"
TRAINING, TEST = "training", "test"
GROWTH = "aligned bias, S = 10 − S = 1"
COLUMNS = ["test", "subjects", "phase", "contrast", "alternative", "n", "median", "p"]
Row = dict[str, Any]


def cue_conditions(statistics: pd.DataFrame) -> pd.Series:
    """By subject, "veridical" if the cue was always valid, else "ambiguous"; "" with no cue."""
    validity = statistics.groupby("subject", sort=False)["cue_validity"].min()
    return validity.map(lambda share: VERIDICAL if share == 1 else AMBIGUOUS if share < 1 else "")


def low_and_high(table: pd.DataFrame) -> list[str] | None:
    """The lower and the higher contrast, if there are two and their names give the order."""
    names = labels(table, "contrast")[1] if "contrast" in table else []
    if sorted(name.lower() for name in names) == ["high", "low"]:
        return sorted(names, key=str.lower, reverse=True)
    numeric = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce").notna().all()
    return names if len(names) == 2 and numeric else None


def sdt_tests(estimates: pd.DataFrame) -> pd.DataFrame:
    """Tests of the bias against 0, and across cue conditions, phases and contrasts.

    `estimates` is a `sdt_by_condition` table with a column `cue_condition`.
    """
    table = labelled(estimates)
    rows: list[Row] = []
    for (phase, contrast), part in table.groupby(["phase", "contrast"], sort=False):
        place = {"phase": phase, "contrast": contrast}
        rows += _within("aligned bias", part["aligned_bias"], part["cue_condition"], place)
        groups = [part.loc[part["cue_condition"] == each] for each in (VERIDICAL, AMBIGUOUS)]
        if all(map(len, groups)):
            found = rank_sum(groups[0]["normalised_bias"], groups[1]["normalised_bias"])
            rows.append(_row("normalised bias, veridical − ambiguous", ALL, place, found))
    name = "normalised bias, training − test"
    rows += _paired(name, table, "normalised_bias", "phase", [TRAINING, TEST], "contrast")
    if order := low_and_high(estimates):
        for value, words in {"sigma": "sigma", "aligned_bias": "aligned bias"}.items():
            rows += _paired(
                f"{words}, low − high contrast", table, value, "contrast", order, "phase"
            )
    return pd.DataFrame(rows, columns=COLUMNS)


def glm_tests(biases: pd.DataFrame, weights: pd.DataFrame) -> pd.DataFrame:
    """Tests of the growth of the bias from S = 1 to S = 10, and of the history weights.

    The tables are an `aligned_bias` table and a fit's summary, each with `cue_condition`.
    """
    table = labelled(biases)
    rows = list(_paired(GROWTH, table, "aligned_bias", "trials_since_switch", [10, 1], "contrast"))
    for weight in ("w_previous_response", "w_previous_stimulus"):
        own = weights[weights["parameter"] == weight]
        rows += _within(weight, own["estimate"], own["cue_condition"], {}, "two-sided")
    return pd.DataFrame(rows, columns=COLUMNS)


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """With `phase` and `contrast` as text, which is empty where the table lacks them."""
    return table.assign(
        **{n: table[n].map(text) if n in table else "" for n in ("phase", "contrast")}
    )


def _paired(
    name: str, table: pd.DataFrame, value: str, across: str, pair: list[Any], within: str
) -> Iterator[Row]:
    for level, part in table.groupby(within, sort=False):
        first, second = (
            part[part[across] == each].set_index(["subject", "cue_condition"])[value]
            for each in pair
        )
        if len(change := (first - second).dropna()):
            yield from _within(name, change, change.index.get_level_values(1), {within: level})


def _within(
    name: str, values: pd.Series, conditions: Any, place: Row, alternative: str = "greater"
) -> Iterator[Row]:
    """The test on all subjects, and then within each cue condition if there are both."""
    groups = {each: values[conditions == each] for each in (VERIDICAL, AMBIGUOUS)}
    for subjects, own in (
        {ALL: values} | (groups if all(map(len, groups.values())) else {})
    ).items():
        yield _row(name, subjects, place, signed_rank(own, alternative), alternative)


def _row(name: str, subjects: str, place: Row, found: Row, alternative: str = "greater") -> Row:
    names = {"test": name, "subjects": subjects, "phase": "", "contrast": ""} | place
    return names | {"alternative": alternative} | found
