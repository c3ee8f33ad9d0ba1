"""The first half of the period against the flipped second half (Beierholm et al., Table 1)."""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.analysis.anova import repeated_measures_anova
from dynobs.analysis.cycle import cycle
from dynobs.analysis.sounds import sounds
from dynobs.analysis.weights import binned_weights, name_gaps
from dynobs.errors import InputError


def mirrored_weights(
    trials: pd.DataFrame,
    *,
    bins: int | None = None,
    period: float | None = None,
    origin: float | None = None,
    previous_location: bool = False,
) -> pd.DataFrame:
    """`auditory_weights` in pairs: `part` is "first" or "second", and the second is flipped.

    A pair shares its `bin`, its `time` and, by design, its visual SD. The bins on the two axes of
    symmetry have no partner, which leaves 9 pairs of 20 bins and 7 of 15.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    bins
        The number of time bins in a period.
    period
        The period of the visual noise in seconds. By default, it is found from the table.
    origin
        The time at which a period starts. By default, it is found from the table.
    previous_location
        Whether the previous trial's cloud is a regressor too.

    Returns
    -------
    DataFrame
        A row for each subject, half and bin.

    Examples
    --------
    >>> analysis.mirrored_weights(clouds)
    """
    rows = sounds(trials)
    folded = cycle(rows, period, origin)
    if not folded.symmetric:
        raise InputError(
            "The visual SD in the second half of the period does not mirror the first half, so a "
            "difference between the halves would not show memory."
        )
    table = binned_weights(rows, folded, bins, previous_location)
    bins = table["bin"].max() + 1
    table = table[2 * table["bin"] % bins != 0].reset_index(drop=True)
    second = table["bin"] > bins / 2
    table.insert(list(table).index("bin"), "part", np.where(second, "second", "first"))
    flipped = table["bin"].mask(second, bins - table["bin"])
    return table.assign(bin=flipped, time=flipped * folded.period / bins)


def asymmetry_anova(trials: pd.DataFrame, **binning: Any) -> pd.DataFrame:
    """The ANOVA of part × bin, or of jump × part × bin. Takes `auditory_weights`' options.

    `difference`, on the row of `part`, is the mean weight of the second half less the first's.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    **binning
        The options of `auditory_weights`.

    Returns
    -------
    DataFrame
        A row for each effect, as from `repeated_measures_anova`.

    Examples
    --------
    >>> analysis.asymmetry_anova(clouds, bins=6)
    """
    weights = mirrored_weights(trials, **binning)
    within = [
        key for key in ("jump", "part", "bin") if key in weights and weights[key].nunique() > 1
    ]
    note = name_gaps(weights, "Subjects are left out for these bins")
    complete = weights[weights["note"].eq("").groupby(weights["subject"]).transform("all")]
    if complete["subject"].nunique() < 2:
        raise InputError(f"The ANOVA needs two subjects with a weight in every bin. {note}".strip())
    table = repeated_measures_anova(complete, "weight", within)
    halves = complete.groupby("part")["weight"].mean()
    difference = np.where(table["effect"] == "part", halves["second"] - halves["first"], np.nan)
    table.insert(1, "difference", difference)
    return table.assign(note=note)
