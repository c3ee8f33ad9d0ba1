"""The four sequences of visual noise of Beierholm et al. (2020)."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dynobs.checks import real_number
from dynobs.designs.clouds import FRAME_RATE, Columns, Noise, cloud_sessions

UP_JUMPS = np.array([9.0, 11.0, 13.0])  # seconds into a period of 30 s; down-jumps mirror them
# A moving average over 250 ms covers a frame and 25 ms of each neighbour.
SMOOTHING = np.array([0.1, 0.8, 0.1])

Shape = Callable[[np.ndarray], np.ndarray]  # from the phase (0 to 1) to a level (0 to 1)


def _periodic_design(
    usual_period: float, shape_of: Callable[[np.random.Generator, float], Shape], description: str
) -> Callable[..., list[Columns]]:
    """A design whose subjects share one shape of noise, made from a generator and the period."""

    def design(
        study: np.random.Generator,
        subjects: Sequence[np.random.Generator],
        trials: int = 1676,
        *,
        n_dots: int = 20,
        dots: str = "sampled",
        frames: bool = False,
        period: float = usual_period,
        sd_min: float = 2.0,
        sd_max: float = 18.0,
        disparity: float = 5.0,
    ) -> list[Columns]:
        period, sd_min, sd_max = _checked(period, sd_min, sd_max)
        noise = _periodic(shape_of(study, period), period, sd_min, sd_max)
        return cloud_sessions(subjects, trials, noise, n_dots, dots, frames, disparity)

    design.__doc__ = description
    return design


def _walk_design(
    states: int, seconds: float, peak: float, smooth: bool, description: str
) -> Callable[..., list[Columns]]:
    """A design whose walk, at the paper's period of `seconds`, is strongest at `peak` Hz."""

    def walk(study: np.random.Generator, period: float) -> Shape:
        draw = partial(_mirrored_walk, study, states, round(period * FRAME_RATE / 2), smooth)
        levels = draw()
        while period == seconds and _strongest_harmonic(levels) != round(peak * seconds):
            levels = draw()
        return lambda phase: levels[(phase * len(levels)).astype(int)]

    return _periodic_design(seconds, walk, description)


sinusoid = _periodic_design(
    30.0, lambda *_: _wave, "Sound localisation beside a cloud of dots whose SD follows a sinusoid."
)
random_walk_1 = _walk_design(
    76, 120.0, 0.025, False, "The cloud's SD follows a slow, mirrored random walk."
)
random_walk_2 = _walk_design(
    38, 30.0, 0.066, True, "The cloud's SD follows a fast, smoothed, mirrored walk."
)


def jumps(
    study: np.random.Generator,
    subjects: Sequence[np.random.Generator],
    trials: int = 2200,
    *,
    n_dots: int = 20,
    dots: str = "sampled",
    frames: bool = False,
    period: float = 30.0,
    sd_min: float = 2.0,
    sd_max: float = 18.0,
    jump: float = 8.0,
    disparity: float = 5.0,
) -> list[Columns]:
    """The cloud's SD follows a sinusoid, with one jump up and one down in each period."""
    period, sd_min, sd_max = _checked(period, sd_min, sd_max)
    jump = real_number("jump", jump, 0, sd_max - sd_min)
    smooth = _periodic(_wave, period, sd_min, sd_max - jump)
    ups = UP_JUMPS * period / 30

    def noise(rng: np.random.Generator, time: np.ndarray) -> Columns:
        cycle, elapsed = np.divmod(time, period)
        # Every nine cycles hold each pairing of an up-jump and a down-jump once.
        rounds = np.tile(np.arange(9), (int(cycle[-1]) // 9 + 1, 1))
        pairing = rng.permuted(rounds, axis=1).ravel()[cycle.astype(int)]
        up, down = ups[pairing // 3], period - ups[pairing % 3]
        columns = smooth(rng, time)
        columns["visual_sd_nominal"] += jump * ((up <= elapsed) & (elapsed < down))
        return columns | {"up_jump": up, "down_jump": down}

    return cloud_sessions(subjects, trials, noise, n_dots, dots, frames, disparity)


def _checked(period: float, sd_min: float, sd_max: float) -> tuple[float, float, float]:
    sd_min = real_number("sd_min", sd_min, 1e-6)
    return real_number("period", period, 1, 100_000), sd_min, real_number("sd_max", sd_max, sd_min)


def _periodic(shape: Shape, period: float, lowest: float, highest: float) -> Noise:
    return lambda rng, time: {
        "visual_sd_nominal": lowest + (highest - lowest) * shape(time / period % 1),
        "period": np.full(len(time), period),
    }


def _wave(phase: np.ndarray) -> np.ndarray:
    return (1 - np.cos(2 * np.pi * phase)) / 2


def _strongest_harmonic(levels: np.ndarray) -> int:
    return 1 + int(np.abs(np.fft.rfft(levels)[1:]).argmax())


def _mirrored_walk(rng: np.random.Generator, states: int, steps: int, smooth: bool) -> np.ndarray:
    """A walk from the lowest state and then its reverse, stretched to span 0 to 1."""
    half = [0]
    while not any(half):
        half = [0]
        for move in rng.integers(-1, 2, steps - 1).tolist():
            half.append(min(max(half[-1] + move, 0), states - 1))
    walk = np.array(half + half[::-1], float)
    if smooth:
        walk = np.convolve(np.pad(walk, 1, "wrap"), SMOOTHING, "valid")
    return (walk - walk.min()) / np.ptp(walk)
