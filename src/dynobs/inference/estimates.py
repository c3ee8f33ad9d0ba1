"""A maximum-likelihood fit's numbers: estimates, what their intervals need, and notes."""

from typing import Any, NamedTuple

import numpy as np

from dynobs.errors import InputError
from dynobs.inference.bootstrap import Replicates, bootstrap
from dynobs.inference.intervals import too_many_unlimited
from dynobs.inference.ml import VAGUE, Maximum, Search, maximise, standard_errors, without_effect
from dynobs.inference.plan import Task
from dynobs.inference.profile import SCORES, has_rivals, profile_ends
from dynobs.inference.result import Note
from dynobs.models import Likelihood
from dynobs.parameters import Space

_AT_95 = int(np.abs(SCORES - 1.96).argmin())


class Estimates(NamedTuple):
    maximum: Maximum
    columns: dict[str, Any]  # each has an entry for each parameter
    draws: np.ndarray | None
    notes: list[Note]


def best_maximum(task: Task, search: Search, intervals: bool = False) -> tuple[Maximum, np.ndarray]:
    """The maximum that every method of fitting reports, and its profiles' ends if they are known.

    Following the profiles is also the best way to find a peak that hides among rivals, so it is
    done for MCMC too, though not if the settings ask for no intervals.
    """
    maximum = maximise(search.likelihood, task.settings.starts)
    if not np.isfinite(maximum.log_likelihood):
        raise InputError("The likelihood is not finite at any parameters that were tried.")
    size = len(maximum.values)
    thorough = not search.is_large and (task.settings.intervals or task.settings.method == "mcmc")
    if size and (intervals or (thorough and has_rivals(search, maximum))):
        return profile_ends(search, maximum, np.ones(size, bool))
    return maximum, np.full((2, len(SCORES), size), np.nan)


def estimate(task: Task, likelihood: Likelihood) -> Estimates:
    space, search, settings = likelihood.space, Search(likelihood), task.settings
    maximum, ends = best_maximum(task, search, settings.intervals and not settings.bootstrap)
    values, errors = maximum.values, standard_errors(search.curvature_of(maximum))
    notes = [Note(doubt) for doubt in likelihood.check_maximum(values)]
    point, idle = search.points(values), without_effect(search, values)
    on_bound = ((values <= space.lower) | (values >= space.upper)) & ~idle
    sd = np.where(on_bound | idle, np.nan, search.angles.slope(point, values) * errors)
    columns: dict[str, Any] = {"estimate": values, "sd": sd, "on_bound": on_bound}
    wanted, draws = np.full(len(values), settings.intervals), None
    if settings.bootstrap:
        replicates = bootstrap(task, search, values)
        # Replicates understate the doubt on a bound, and about a parameter that changes nothing.
        replicates.unlimited[:, idle] = True
        wanted, draws = on_bound | replicates.unlimited.any(axis=0), replicates.values[None]
        columns |= _replicate_columns(replicates)
        notes += _replicate_notes(space, np.where(idle, 0, replicates.unlimited.mean(axis=0)))
        if np.isnan(ends[..., wanted]).any():
            ends = profile_ends(search, maximum, wanted, restarts=0)[1]
    tables = (np.column_stack([SCORES, *ends[:, :, index]]) for index in range(len(values)))
    columns["profile"] = [t.tolist() if own else [] for t, own in zip(tables, wanted, strict=True)]
    if not maximum.settled:
        notes.append(Note("The search for the maximum did not settle."))
    if (gain := likelihood.total(maximum.peaks).max() - maximum.log_likelihood) > 0.1:
        spurious = f"A step-like fit with huge weights scores {gain:.1f} higher than the estimates"
        notes.append(
            Note(f"{spurious}, as can happen by chance in a short session.", serious=False)
        )
    vague = (errors > VAGUE) | _open_ended(space, ends[:, _AT_95])
    notes += _limit_notes(space, values, on_bound, idle, vague & ~idle & ~on_bound)
    return Estimates(maximum, columns, draws, notes)


def _replicate_columns(replicates: Replicates) -> dict[str, Any]:
    values, unlimited = replicates
    usable = ~too_many_unlimited(unlimited.mean(axis=0)) & (len(values) > 1)
    sd = [values[~unlimited[:, n], n].std(ddof=1) if ok else np.nan for n, ok in enumerate(usable)]
    return {"sd": np.array(sd), "unlimited": [np.flatnonzero(own).tolist() for own in unlimited.T]}


def _replicate_notes(space: Space, shares: np.ndarray) -> list[Note]:
    return [
        Note(
            f"{share:.0%} of the bootstrap replicates do not limit {name}, as when responses are "
            "separated. They are no estimates, so its interval comes from the profile likelihood.",
            serious=bool(share > 0.1),
        )
        for name, share in zip(space.names, shares, strict=True)
        if too_many_unlimited(share)
    ]


def _open_ended(space: Space, ends: np.ndarray) -> np.ndarray:
    """The parameters whose interval (2, free) is closed only by a limit of the search."""
    limits = np.array([space.lower, space.upper])
    supports = np.reshape([record.support for record in space.free], (-1, 2)).T
    return (np.isclose(ends, limits, 1e-6, 0) & (limits != supports)).any(axis=0)


def _limit_notes(
    space: Space, values: np.ndarray, on_bound: np.ndarray, idle: np.ndarray, vague: np.ndarray
) -> list[Note]:
    notes = []
    if vague.any():
        notes.append(
            Note(
                f"The data barely limit {', '.join(np.array(space.names)[vague])}: very different "
                "values fit about as well. Read the intervals, fix a parameter, or use MCMC."
            )
        )
    for record, value, bound, useless in zip(space.free, values, on_bound, idle, strict=True):
        if useless:
            problem = "changes nothing at the maximum, so its estimate is arbitrary"
            notes.append(Note(f"{record.name} {problem}."))
        elif bound and value in record.support:
            message = f"The maximum lies on a bound: {record.name} = {value:g}."
            notes.append(Note(message, serious=bool(value != record.neutral)))
        elif bound and record.neutral == record.support[0] and value == record.limits[0]:
            message = (
                f"{record.name} fits best at about {record.neutral:g}, where it has no effect."
            )
            notes.append(Note(message, serious=False))
        elif bound:
            notes.append(
                Note(
                    f"The maximum lies on a bound of the search: {record.name} = {value:.3g}. "
                    "The data do not limit it on that side, so this is no estimate."
                )
            )
    return notes
