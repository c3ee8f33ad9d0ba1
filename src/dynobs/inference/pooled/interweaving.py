"""Many cheap steps on one parameter's centre, spread and subjects, with all else held.

A parameter that each subject's data barely limit, such as a lapse, has a spread that moves slowly.
So centred steps, which hold the subjects, are interwoven with non-centred ones, which carry them
along. On one coordinate the emulator is a short polynomial, so a hundred such steps cost less than
one step of all coordinates.

A subject is at centre + offset + sd·d, where the offset comes from its covariates. Given the
parameter's other levels, its *deviation* d is normal.
"""

from typing import NamedTuple

import numpy as np

from dynobs.inference.pooled.emulator import Curves, on_curve
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import at, store_at
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast, load, sqrt, store, where
from dynobs.numerics.noise import standard_normal
from dynobs.numerics.special import exp

_SUBJECTS, _CENTRED, _NON_CENTRED = range(3)
_CYCLE = [_SUBJECTS, *[_CENTRED] * 3, *[_NON_CENTRED] * 4]
_DEVIATION, _OFFSET, _EXPECTED = range(3)  # rows of `_Line.subjects`


class _Line(NamedTuple):
    curves: Curves
    subjects: np.ndarray  # (subjects, 3, chains)
    width: np.ndarray  # (chains,): the SD of a deviation about its expected value
    population: np.ndarray  # (2, chains): the centre, and the log of the SD


def interweave(
    curves: Curves,
    index: int,
    deviations: np.ndarray,
    offsets: np.ndarray,
    correlations: np.ndarray,
    population: np.ndarray,
    strides: np.ndarray,
    cycles: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The new `population` (2, chains), and the subjects' points (chains, subjects) at `index`.

    `deviations` are (chains, subjects, size), and `correlations` (chains, size, size). `strides`
    has the shortest and the longest (2, 2) for the population. The steps' order is random, so the
    whole is reversible.
    """
    precision = np.linalg.inv(correlations)[:, index]
    variance, own = 1 / precision[:, index], deviations[..., index]
    expected = own - variance[:, None] * (deviations @ precision[..., None])[..., 0]
    subjects = np.array([own, offsets, expected]).transpose(2, 0, 1).copy()
    line = _Line(curves, subjects, variance**0.5, population.copy())
    order, shape = rng.permutation(_CYCLE * cycles), (len(_CYCLE) * cycles, 2, WIDTH)
    shares = rng.random((len(order), 1, 1)) * (order != _CENTRED)[:, None, None]
    lengths = 0.7 * strides[0, :, None] * (strides[1] / strides[0])[:, None] ** shares
    steps = lengths * rng.standard_normal(shape)
    noise = standard_normal(cycles * own.size, rng), rng.random(cycles * own.size)
    _run(line, order, steps, rng.random(shape), *noise)
    centre, log_sd = line.population[..., None]
    return line.population, centre + offsets + np.exp(log_sd) * subjects[:, _DEVIATION].T


@inline
def _log_likelihood(line: _Line, subject: int, centre: Lanes, sd: Lanes, deviation: Lanes) -> Lanes:
    point = centre + at(line.subjects, subject, _OFFSET) + sd * deviation
    return on_curve(line.curves, subject, point)


@inline
def _total(line: _Line, centre: Lanes, sd: Lanes) -> Lanes:
    total = broadcast(0.0)
    for subject in range(len(line.subjects)):
        total += _log_likelihood(line, subject, centre, sd, at(line.subjects, subject, _DEVIATION))
    return total


@inline
def _move_subjects(
    line: _Line, centre: Lanes, sd: Lanes, share: Lanes, normal: np.ndarray, uniform: np.ndarray
) -> Lanes:
    """Autoregressive steps that are reversible under the population. Returns the new `_total`."""
    kept, fresh, total = sqrt(1.0 - share * share), share * load(line.width, 0), broadcast(0.0)
    for subject in range(len(line.subjects)):
        held, mean = at(line.subjects, subject, _DEVIATION), at(line.subjects, subject, _EXPECTED)
        tried = mean + kept * (held - mean) + fresh * load(normal, subject * WIDTH)
        before = _log_likelihood(line, subject, centre, sd, held)
        after = _log_likelihood(line, subject, centre, sd, tried)
        taken = load(uniform, subject * WIDTH) < exp(after - before)
        store_at(line.subjects, subject, _DEVIATION, 0, where(taken, tried, held))
        total += where(taken, after, before)
    return total


@inline
def _change_of_density(line: _Line, shift: Lanes, factor: Lanes) -> Lanes:
    """In the log-density of the deviations, if each d becomes factor·d + shift."""
    change, width = broadcast(0.0), load(line.width, 0)
    for subject in range(len(line.subjects)):
        held, mean = at(line.subjects, subject, _DEVIATION), at(line.subjects, subject, _EXPECTED)
        before, after = held - mean, factor * held + shift - mean
        change += before * before - after * after
    return 0.5 * change / (width * width)


@kernel
def _run(
    line: _Line,
    order: np.ndarray,
    steps: np.ndarray,
    chances: np.ndarray,
    normal: np.ndarray,
    uniform: np.ndarray,
) -> None:
    """`steps` and the uniform `chances` are (steps, 2, chains). The noise is for the subjects."""
    centre, log_sd, n = load(line.population, 0), load(line.population, WIDTH), len(line.subjects)
    total, used = _total(line, centre, exp(log_sd)), 0
    for step, kind in enumerate(order):
        sd, move, growth = exp(log_sd), at(steps, step, 0), at(steps, step, 1)
        if kind == _SUBJECTS:
            share = sqrt(sqrt(at(chances, step, 1)))
            total = _move_subjects(line, centre, sd, share, normal[used:], uniform[used:])
            used += n * WIDTH
            continue
        new_sd = exp(log_sd + growth)
        ratio = growth - 0.5 * (new_sd * new_sd - sd * sd) - move * (centre + 0.5 * move)  # priors
        if kind == _CENTRED:
            shift, factor = -move / new_sd, sd / new_sd
            ratio += _change_of_density(line, shift, factor) - n * growth
            taken = at(chances, step, 0) < exp(ratio)
            shift, factor = where(taken, shift, 0.0), where(taken, factor, 1.0)
            for subject in range(n):
                held = at(line.subjects, subject, _DEVIATION)
                store_at(line.subjects, subject, _DEVIATION, 0, factor * held + shift)
        else:
            found = _total(line, centre + move, new_sd)
            taken = at(chances, step, 0) < exp(ratio + found - total)
            total = where(taken, found, total)
        centre, log_sd = where(taken, centre + move, centre), where(taken, log_sd + growth, log_sd)
    store(line.population, 0, centre)
    store(line.population, WIDTH, log_sd)
