"""Refusing parameters that a table cannot tell apart.

If some change of several parameters together leaves the likelihood of every trial as it was, then
the trials' derivatives by those parameters are linearly dependent. This holds for any model.
"""

from collections.abc import Callable

import numpy as np

from dynobs.errors import InputError
from dynobs.parameters import Space
from dynobs.streams import stream
from dynobs.wording import some

_STEP = 1e-4  # in prior SDs
_DEPENDENT = 1e-11  # an eigenvalue of the derivatives' correlations
_INVOLVED = 1e-3  # a parameter's part in the directions that change nothing

Pointwise = Callable[[np.ndarray], np.ndarray]


def refuse_confounds(space: Space, pointwise: Pointwise, counts: np.ndarray) -> None:
    """Refuse weights and shifts that only their sum identifies, and additions that add nothing.

    Other trade-offs are a matter of degree, which the intervals and the notes show.
    """
    linear = np.array([each.link == "identity" for each in space.free], bool)
    added = np.array([each.is_added for each in space.free], bool)
    used = linear | added.any()
    lost = used.copy()
    # At one point a dependence can be an accident, such as a weight of 0 that hides its rate.
    for point in (np.full(len(used), 0.5), stream(0, "confounds").uniform(0.35, 0.65, len(used))):
        if not lost.any():
            return
        slopes = np.zeros((np.count_nonzero(counts), len(used)))
        slopes[:, used] = _slopes(space, pointwise, point, used)[counts > 0]
        lost &= _dependent(slopes, linear, linear) | _dependent(slopes, used, added)
    names = np.array(space.names)[lost].tolist()
    if len(names) == 1:
        raise InputError(f"No trial with a response informs {names[0]}. Fix it, or leave it out.")
    if names:
        raise InputError(
            f"These trials cannot tell {some(names)} apart, as when a column never varies or "
            "follows from the others. Fix one of them with --fix, or leave one out."
        )


def _slopes(space: Space, pointwise: Pointwise, point: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Central differences (units, used parameters) at these quantiles of the priors."""
    centre = space.quantiles(point[None])
    steps = _STEP * np.diag(np.ptp(space.quantiles([0.16, 0.84]), axis=0) / 2)[used]
    logarithmic = np.array([each.is_scale for each in space.free], bool)
    steps = np.where(logarithmic & (steps > 0), _STEP * centre, steps)
    pairs = (pointwise(np.vstack([centre + part, centre - part])) for part in _blocks(steps))
    return np.nan_to_num(np.hstack([np.subtract(*np.hsplit(each, 2)) for each in pairs]))


def _blocks(steps: np.ndarray) -> list[np.ndarray]:
    return np.split(steps, range(8, len(steps), 8))


def _dependent(slopes: np.ndarray, among: np.ndarray, of_interest: np.ndarray) -> np.ndarray:
    """The columns `among` these that take part in a dependence with one `of_interest`."""
    found = np.zeros(len(among), bool)
    if of_interest.any():
        columns = slopes[:, among] / np.maximum(np.linalg.norm(slopes[:, among], axis=0), 1e-300)
        eigenvalues, directions = np.linalg.eigh(columns.T @ columns)
        null = directions[:, eigenvalues < _DEPENDENT]
        found[among] = np.abs(null @ null[of_interest[among]].T).max(axis=1) > _INVOLVED**2
    return found
