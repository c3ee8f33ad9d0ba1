"""Buttons under model averaging, for many stimuli with the same parameters and border.

The gap at which the estimate passes the border depends on the other cue's measurement v, and not on
the stimuli. So on an even grid of v, one table of these crossings serves them all. Here each lane
holds a node. A coarse grid is tried first, and then one that resolves the narrow feature.
"""

import math
from typing import Any

import numpy as np

from dynobs.models.causal.averaging import button_features, gap_at_border, weighted_tails
from dynobs.models.causal.cues import INPUTS, REACH, cues_in
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import broadcast, lane_numbers, load, store, total
from dynobs.numerics.special import exp

_COARSE = 0.47  # SDs of v between nodes, at which two `Lanes` span a stimulus
_MOST_NODES = 320  # for one stimulus
_ALTERNATING = (-1.0) ** np.arange(WIDTH)
_CAPACITY = 4096
_PRIOR_MEAN, _BORDER = INPUTS.index("prior_mean"), len(INPUTS) + 1


@kernel
def tabulated_below(
    table: np.ndarray, n_sets: int, index: np.ndarray, borders: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """The results (jobs, sets) of `Below`, or NaN for a job in no group or with too fine a grid.

    A group is a first and a last job + 1. Its jobs differ only in their means, and are sorted by
    the other cue's.
    """
    result, inputs = np.full((len(index), n_sets), np.nan), np.zeros((len(INPUTS) + 4, WIDTH))
    scratch = np.empty((2, _CAPACITY))
    for start, end in groups:
        for chosen in range(n_sets):
            values, own = table[:, chosen], result[start:end, chosen]
            centre, furthest = values[index[start, _PRIOR_MEAN]], 0.0
            for job in range(start, end):
                furthest = max(furthest, abs(values[index[job, 1]] - centre))
            for k in range(len(INPUTS)):
                store(inputs, k * WIDTH, centre + furthest if k == 1 else values[index[start, k]])
            store(inputs, _BORDER * WIDTH, borders[start, 1])
            cues = cues_in(inputs)
            features, sd = button_features(cues), total(cues.other.sd) / WIDTH
            fine = 1 / math.sqrt(total(features.rate + features.narrow) / WIDTH)
            for level in range(0 if _COARSE * sd > 1.8 * fine else 1, 2):
                spacing = fine if level else _COARSE * sd
                if 2 * REACH * sd < _MOST_NODES * spacing and furthest < 1e9 * spacing:
                    _sum(cues, values, centre, index[start:end], spacing, level > 0, scratch, own)
    return result


@inline
def _sum(
    cues: Any,
    values: Any,
    centre: float,
    index: Any,
    spacing: float,
    is_sure: bool,
    scratch: Any,
    result: Any,
) -> None:
    """Fill in the results that are NaN. Unless `is_sure`, the even and the odd nodes must agree."""
    # `scores` holds the own measurement at each crossing, in its SDs, from node `origin` on.
    scores, weights, per_sd = scratch[0], scratch[1], 1.0 / cues.own.sd
    reach = REACH * total(cues.other.sd) / (WIDTH * spacing)  # in nodes
    origin, filled, last, count = 0, 0, math.nan, math.ceil(2 * reach / WIDTH) * WIDTH
    for job in range(len(index)):
        if not math.isnan(result[job]):
            continue
        middle = (values[index[job, 1]] - centre) * (1 / spacing)
        first = math.ceil(middle - reach)
        if not origin <= first <= filled or first + count + WIDTH - origin > _CAPACITY:
            origin = filled = first
        while filled < first + count:
            v = (filled + lane_numbers()) * spacing
            store(
                scores, filled - origin, (v + gap_at_border(cues, v)) * (per_sd / cues.own.shrink)
            )
            filled += WIDTH
        for node in range(0, count if middle != last else 0, WIDTH):
            z = (lane_numbers() + (first + node - middle)) * (REACH / reach)
            store(weights, node, exp(-0.5 * z * z))
        mean, last = (values[index[job, 0]] - centre) * per_sd, middle
        below, above = broadcast(0.0), broadcast(0.0)
        for node in range(0, count, WIDTH):
            tails = weighted_tails(load(scores, first + node - origin) - mean, load(weights, node))
            below, above = below + tails[0], above + tails[1]
        low, high = total(below), total(above)
        error = abs(total((below if low < high else above) * load(_ALTERNATING, 0)))
        if is_sure or error < 2e-6 * min(low, high) + 1e-11:
            result[job] = (low if low < high else -max(high, 1e-200)) / (low + high)
