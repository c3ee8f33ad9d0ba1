"""The stream of dot clouds and sounds that all four localisation designs share."""

from collections.abc import Callable, Sequence

import numpy as np

from dynobs.checks import choice, flag, real_number, whole_number
from dynobs.designs.size import check_size

FRAME_RATE = 5  # clouds a second
GAPS = np.arange(7, 15)  # frames between trials: 1.4 to 2.8 s
PLACES = np.array([-10.0, -5.0, 0.0, 5.0, 10.0])

Columns = dict[str, np.ndarray]
# From a subject's generator and the frames' times to `visual_sd_nominal` and any other columns.
Noise = Callable[[np.random.Generator, np.ndarray], Columns]


def cloud_sessions(
    subjects: Sequence[np.random.Generator],
    trials: int,
    noise: Noise,
    n_dots: int,
    dots: str,
    frames: bool,
    disparity: float,
) -> list[Columns]:
    """Each subject's columns, for clouds whose nominal SD follows `noise`."""
    n_dots = whole_number("n_dots", n_dots, 2, 1_000_000)
    sampled = choice("dots", dots, ("sampled", "matched")) == "sampled"
    frames = flag("frames", frames)
    disparity = real_number("disparity", disparity, 0)
    check_size(len(subjects) * trials * (GAPS.mean() if frames else 1))
    return [_session(rng, trials, noise, n_dots, sampled, frames, disparity) for rng in subjects]


def _session(
    rng: np.random.Generator,
    trials: int,
    noise: Noise,
    n_dots: int,
    sampled: bool,
    frames: bool,
    disparity: float,
) -> Columns:
    onsets = np.concatenate([[0], np.cumsum(rng.choice(GAPS, trials - 1))])
    place = rng.choice(PLACES, trials)
    sound = place + rng.choice([-disparity, disparity], trials)
    shown = np.arange(onsets[-1] + 1) if frames else onsets
    latest = np.searchsorted(onsets, shown, side="right") - 1
    is_trial = shown == onsets[latest]
    # A frame's time is its middle, so that the frames of a period mirror each other exactly.
    time = (shown + 0.5) / FRAME_RATE
    sequence = noise(rng, time)
    sd = sequence["visual_sd_nominal"]
    shift, stretch = _dot_scatter(rng, is_trial, n_dots) if sampled else (0.0, 1.0)
    return {
        "time": time,
        "auditory": np.where(is_trial, sound[latest], np.nan),
        "visual": place[latest] + shift * sd,
        "visual_sd": stretch * sd,
        "n_dots": np.full(len(shown), n_dots),
        "visual_nominal": place[latest],
    } | sequence


def _dot_scatter(
    rng: np.random.Generator, is_trial: np.ndarray, n_dots: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sample mean and SD of `n_dots` standard normal dots, from their exact distributions."""
    mean, sd = np.empty((2, len(is_trial)))
    # Trials draw first, so that they are the same with and without the frames between them.
    for rows in (is_trial, ~is_trial):
        mean[rows] = rng.standard_normal(rows.sum()) / np.sqrt(n_dots)
        sd[rows] = np.sqrt(rng.chisquare(n_dots - 1, rows.sum()) / (n_dots - 1))
    return mean, sd
