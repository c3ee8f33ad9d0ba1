"""Mean responses beside the models' predictions, along the axes that suit the task."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynobs.inference import Fit
from dynobs.trials import labels, numbers, text
from dynobs.trials.columns import reports

DATA = "data"
MOST_ROWS = 60_000  # evenly spaced subjects stand in for a larger study
_BINS = 11


class _View(NamedTuple):
    """Which rows to show, against what, and as `(response − origin)·sign`."""

    title: str
    x_label: str
    y_label: str
    rows: np.ndarray
    x: np.ndarray
    origin: np.ndarray | float = 0.0
    sign: np.ndarray | float = 1.0


def data_against_model(fits: Sequence[Fit]) -> pd.DataFrame:
    """A row for each view, bin and source (the data, or a model at each subject's estimates)."""
    subjects = _shown_subjects(fits)
    trials = _rows_of(fits[0], subjects)
    observed = numbers(trials, "response", missing=True)
    two_sided = "stimulus" in trials and "auditory" not in fits[0].model.columns
    observed = np.where(two_sided | reports(trials, "unity"), np.maximum(observed, 0), observed)
    sources = {DATA: observed} | {fit.label: _expected(fit, trials) for fit in fits}
    views = _discrimination(trials) if two_sided else _localisation(trials)
    parts = [_binned(view, sources) for view in views]
    return pd.concat(parts, ignore_index=True).assign(n_subjects=len(subjects))


def _shown_subjects(fits: Sequence[Fit]) -> list[str]:
    fitted = set.intersection(*({text(subject) for subject in fit.subjects} for fit in fits))
    subjects = [text(subject) for subject in fits[0].subjects if text(subject) in fitted]
    stride = -(-len(fits[0].weights) // MOST_ROWS)
    return subjects[:: max(stride, -(-len(subjects) // 40))]


def _rows_of(fit: Fit, subjects: list[str]) -> pd.DataFrame:
    rows = [own[:MOST_ROWS] for subject, own in fit.rows.items() if text(subject) in subjects]
    return fit.trials.iloc[np.concatenate(rows)]


def _expected(fit: Fit, trials: pd.DataFrame) -> np.ndarray:
    """Each row's mean response. Simulating is far quicker than binning a continuous report."""
    if "response_range" in fit.model.options:
        runs = range(-(-MOST_ROWS // (3 * len(trials))))[:20]
        drawn = [fit.model.simulate(trials, fit.estimates(), seed)["response"] for seed in runs]
        return np.mean(drawn, axis=0)
    chances = fit.model.predict(trials, fit.estimates())
    return np.nan_to_num(chances.to_numpy()) @ chances.columns.to_numpy(float)


def _discrimination(trials: pd.DataFrame) -> Iterator[_View]:
    stimulus, everything = numbers(trials, "stimulus", missing=True), np.ones(len(trials), bool)
    names = "stimulus", "share of positive responses"
    codes, contexts = labels(trials, "context") if "context" in trials else (everything, [])
    if 1 < len(contexts) <= 6:
        for code, context in enumerate(contexts):
            yield _View(f"Context {context}", *names, codes == code, stimulus)
    else:
        yield _View("All trials", *names, everything, stimulus)


def _localisation(trials: pd.DataFrame) -> Iterator[_View]:
    sound, light = (numbers(trials, cue, missing=True) for cue in ("auditory", "visual"))
    if "visual_sd" in trials:  # the dots' mean scatters round the place that was meant
        nominal = numbers(trials, "visual_nominal", missing=True)
        light = np.where(np.isnan(nominal), light, nominal)
    unity, of_light = reports(trials, "unity"), reports(trials, "visual")
    for cue, rows, own, other in (
        ("auditory", ~unity & ~of_light, sound, light),
        ("visual", of_light, light, sound),
    ):
        title = f"{cue.capitalize()} reports"
        yield _View(title, f"{cue} place", "mean response", rows, own)
        yield _View(title, f"other cue − {cue} place", "mean response", rows, other - own)
    yield _View("Unity reports", "visual − auditory place", 'share of "same"', unity, light - sound)
    if "visual_sd" in trials:
        names = "SD of the dots", "mean shift towards the light"
        spread = numbers(trials, "visual_sd", missing=True)
        yield _View("Pull of the light", *names, ~unity, spread, sound, np.sign(light - sound))


def _binned(view: _View, sources: dict[str, np.ndarray]) -> pd.DataFrame:
    rows = view.rows & ~np.isnan(view.x) & ~np.isnan(sources[DATA])
    x = view.x[rows]
    many = len(np.unique(x)) > 2 * _BINS
    bins = np.searchsorted(np.quantile(x, np.arange(1, _BINS) / _BINS), x) if many else x
    parts = []
    for source, values in sources.items():
        shown = pd.DataFrame({"x": x, "mean": ((values - view.origin) * view.sign)[rows]})
        groups = shown.groupby(bins)
        sem = groups["mean"].sem() if source == DATA else np.nan
        parts.append(groups.mean().assign(sem=sem, n=groups.size(), source=source))
    return pd.concat(parts).assign(view=view.title, x_label=view.x_label, y_label=view.y_label)
