"""Weights frame by frame round the jumps of the visual SD (Beierholm et al., Appendix 1).

Every function takes `period` and `origin`. `predicted` is the same trial table with a model's
responses in place of the observed ones.
"""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.analysis.cycle import cycle
from dynobs.analysis.significance import left_out, t_test
from dynobs.analysis.sounds import sounds
from dynobs.analysis.weights import ON_EDGE, cell_weights, jump_times
from dynobs.trials import text

FRAME = 0.2  # seconds
REACH = 10  # frames on each side of a jump
MAD_TO_SD = 1.482602218505602
_CELL = ["direction", "time"]


def jump_weights(
    trials: pd.DataFrame, *, period: float | None = None, origin: float | None = None
) -> pd.DataFrame:
    """Each subject's weight from 1.9 s before to 1.9 s after the up-jumps, and the down-jumps.

    A weight more than three scaled median absolute deviations from the subjects' median at its
    time is an outlier: it stays in `raw_weight`, and `weight` is empty.

    Parameters
    ----------
    trials
        Localisation trials, with the columns `up_jump` and `down_jump`.
    period
        The period of the visual noise in seconds. By default, it is found from the table.
    origin
        The time at which a period starts. By default, it is found from the table.

    Returns
    -------
    DataFrame
        A row for each subject, `direction` and `time`.

    Examples
    --------
    >>> analysis.jump_weights(clouds)
    """
    rows = sounds(trials)
    folded = cycle(rows, period, origin)
    times = [round((frame + 0.5) * FRAME, 6) for frame in range(-REACH, REACH)]
    parts = []
    for direction, at in zip(("up", "down"), jump_times(rows), strict=True):
        frame = np.floor((folded.elapsed - at) / FRAME + ON_EDGE).astype(int) + REACH
        part = cell_weights(rows, {"time": (np.where(frame < 2 * REACH, frame, -1), times)})
        part.insert(1, "direction", direction)
        parts.append(part)
    return _without_outliers(pd.concat(parts, ignore_index=True))


def jump_tests(trials: pd.DataFrame, **folding: Any) -> pd.DataFrame:
    """Paired t-tests of the weight just after a jump against the weight just before it.

    Parameters
    ----------
    trials
        Localisation trials, with the columns `up_jump` and `down_jump`.
    **folding
        `period` and `origin`, as in `auditory_weights`.

    Returns
    -------
    DataFrame
        A row for each direction of the jump.

    Examples
    --------
    >>> analysis.jump_tests(clouds)
    """
    return _across_the_jump(jump_weights(trials, **folding), "weight")


def jump_errors(trials: pd.DataFrame, predicted: pd.DataFrame, **folding: Any) -> pd.DataFrame:
    """The root mean square, across subjects, of a model's error in the weight at each time.

    Parameters
    ----------
    trials
        Localisation trials, with the columns `up_jump` and `down_jump`.
    predicted
        The same trials with a model's mean responses, from `beierholm.predicted_trials`.
    **folding
        `period` and `origin`, as in `auditory_weights`.

    Returns
    -------
    DataFrame
        A row for each direction and time, with `rmse`.

    Examples
    --------
    >>> analysis.jump_errors(clouds, beierholm.predicted_trials(learner, clouds, params))
    """
    squares = _errors(trials, predicted, folding).assign(error=lambda table: table["error"] ** 2)
    table = squares.groupby(_CELL, sort=False)["error"].agg(rmse="mean", n_subjects="count")
    return table.assign(rmse=np.sqrt(table["rmse"])).reset_index()


def jump_error_tests(trials: pd.DataFrame, predicted: pd.DataFrame, **folding: Any) -> pd.DataFrame:
    """Paired t-tests of a model's absolute error just after a jump against just before it.

    Parameters
    ----------
    trials
        Localisation trials, with the columns `up_jump` and `down_jump`.
    predicted
        The same trials with a model's mean responses, from `beierholm.predicted_trials`.
    **folding
        `period` and `origin`, as in `auditory_weights`.

    Returns
    -------
    DataFrame
        A row for each direction of the jump.

    Examples
    --------
    >>> analysis.jump_error_tests(clouds, beierholm.predicted_trials(learner, clouds, params))
    """
    return _across_the_jump(_errors(trials, predicted, folding), "error")


def _without_outliers(table: pd.DataFrame) -> pd.DataFrame:
    cells = [table[key] for key in _CELL]
    deviation = (table["weight"] - table["weight"].groupby(cells).transform("median")).abs()
    outlier = deviation > 3 * MAD_TO_SD * deviation.groupby(cells).transform("median")
    table.insert(list(table).index("weight"), "raw_weight", table["weight"])
    return table.assign(
        weight=table["weight"].mask(outlier), note=table["note"].mask(outlier, "an outlier")
    )


def _errors(trials: pd.DataFrame, predicted: pd.DataFrame, folding: dict) -> pd.DataFrame:
    observed, model = (jump_weights(table, **folding) for table in (trials, predicted))
    # Only observed weights are outliers, so that every model is scored on the same subjects.
    both = observed.merge(model, "left", on=["subject", *_CELL], suffixes=("", "_model"))
    model_note = "for the model, " + both["note_model"].fillna("no trials")
    return both.assign(
        error=(both["weight"] - both["raw_weight_model"]).abs(),
        note=both["note"].mask(
            both["weight"].notna() & both["raw_weight_model"].isna(), model_note
        ),
    )


def _across_the_jump(table: pd.DataFrame, value: str) -> pd.DataFrame:
    rows = []
    for direction, cells in table[table["time"].abs() < FRAME].groupby("direction", sort=False):
        pairs = cells[value].to_numpy().reshape(-1, 2)
        before, after = pd.DataFrame(pairs).dropna().mean()
        gaps = cells.loc[cells["note"] != "", ["subject", "time", "note"]].itertuples(index=False)
        names = (f"subject {text(name)} at {time:g} s ({why})" for name, time, why in gaps)
        rows.append(
            {"direction": direction, "before": before, "after": after}
            | t_test(pairs[:, 1] - pairs[:, 0])
            | {"note": left_out("Left out", names)}
        )
    return pd.DataFrame(rows).rename(columns={"mean": "change"})
