"""Scores can be compared only if every model explained the same responses from the same inputs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.inference import Fit
from dynobs.trials import numbers, text
from dynobs.trials.columns import places_among, reports

_ORDER = ("subject", "session", "trial")  # these may differ, as when one model ignores sessions
_TWO_SIDED = ("response", "category", "context")  # the negative side may be coded 0 or −1


def common_subjects(fits: Mapping[str, Fit]) -> list[str]:
    """The subjects that every model could fit, once the fits are known to be comparable."""
    failed = {text(subject) for fit in fits.values() for subject in fit.failures}
    (first, reference), *others = ((name, _Scored(fit, failed)) for name, fit in fits.items())
    for number, (name, scored) in enumerate(others):
        for earlier, rival in [(first, reference), *others[:number]]:
            if difference := rival.difference(scored):
                raise InputError(f"Cannot compare {earlier} with {name}, as {difference}.")
    if not reference.rows:
        raise InputError("No subject has a fit for every model.")
    return list(reference.rows)


class _Scored:
    """What one fit was given on the rows that it scored."""

    def __init__(self, fit: Fit, skipped: set[str]) -> None:
        trials, self.buttons = fit.trials, fit.spec["options"].get("buttons")
        counted = ~np.isnan(numbers(trials, "response", missing=True)) & (fit.weights > 0)
        self.rows = {
            text(subject): rows[counted[rows]]
            for subject, rows in fit.rows.items()
            if text(subject) not in skipped
        }
        used = [name for name in _used_columns(fit, trials) if name not in _ORDER]
        self.columns = {name: _comparable(trials[name]) for name in ["response", *used]}
        self.columns["weights"] = fit.weights
        self.density = _is_density(trials, self.buttons == "continuous")

    def difference(self, other: "_Scored") -> str | None:
        different = "they were fitted to different trials"
        for subject in sorted(set(self.rows) ^ set(other.rows)):
            return f"{different}: only one of them has subject {subject}"
        for subject, ours in self.rows.items():
            theirs, where = other.rows[subject], f"{different}: for subject {subject}"
            if len(ours) != len(theirs):
                return f"{where}, they score {len(ours):,} and {len(theirs):,} responses"
            if (self.density[ours] != other.density[theirs]).any():
                return "one scores densities of continuous reports, and the other probabilities"
            for name in filter(other.columns.__contains__, self.columns):
                if not _same(name, self.columns[name][ours], other.columns[name][theirs]):
                    return f"{where}, the values of {name!r} differ"
        buttons = [np.sort(b) for b in (self.buttons, other.buttons) if isinstance(b, list)]
        if len(buttons) == 2 and not _same("buttons", *buttons):
            return f"their buttons differ: {self.buttons} and {other.buttons}"
        return None


def _used_columns(fit: Fit, trials: pd.DataFrame) -> list[str]:
    try:
        return fit.model.used_columns(trials)
    except InputError:  # a user's model, loaded without its code
        return list(trials.columns)


def _comparable(cells: pd.Series) -> np.ndarray:
    """Numbers, however they were typed, or else words in lower case."""
    try:
        return pd.to_numeric(cells).to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError):
        return cells.astype("string").str.strip().str.lower().fillna("").to_numpy(object)


def _is_density(trials: pd.DataFrame, by_default: bool) -> np.ndarray:
    continuous = np.full(len(trials), by_default)
    if "response_type" in trials:
        kinds = places_among(trials, "response_type", ["buttons", "continuous"], int(by_default))
        continuous = kinds == 1
    return continuous & ~reports(trials, "unity")


def _same(column: str, ours: np.ndarray, theirs: np.ndarray) -> bool:
    if len(ours) != len(theirs) or object in (ours.dtype, theirs.dtype):
        return np.array_equal(ours, theirs)
    differ = ~np.isclose(ours, theirs, 1e-9, 0, equal_nan=True)
    pairs = set(zip(ours[differ], theirs[differ], strict=True))
    return not pairs or (column in _TWO_SIDED and pairs in ({(0, -1)}, {(-1, 0)}))
