"""A compiled random walk on the population, with a chain in each lane.

Every matrix is an array (rows, columns, chains), and a *state* (1, spreads and centres, chains)
holds the spreads and then the centres.
"""

from typing import Any, NamedTuple

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import at, store_at
from dynobs.numerics.compiling import implements, inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast, maximum, minimum, sqrt, store, where
from dynobs.numerics.special import exp, log, log_add, logistic

MOST_LOGIT = 25.0  # keeps a correlation short of its limits


class Layout(NamedTuple):
    """For each parameter, the place of its family's correlation among the spreads, or −1."""

    family: np.ndarray
    lowest: np.ndarray  # that correlation's lower limit


class Pools(NamedTuple):
    """Each subject is one of some weighted candidates."""

    points: np.ndarray  # (subjects, candidates, size, chains)
    log_weights: np.ndarray  # (subjects, candidates, chains)
    log_chances: np.ndarray  # room for the weights times the population's density
    scratch: np.ndarray  # (2, size, chains)

    @classmethod
    def of(cls, points: np.ndarray, log_weights: np.ndarray) -> "Pools":
        """From points (candidates, chains, subjects, size) and their log weights."""
        log_weights = np.ascontiguousarray(log_weights.transpose(2, 0, 1))
        room = np.empty_like(log_weights), np.empty((2, points.shape[-1], WIDTH))
        return cls(np.ascontiguousarray(points.transpose(2, 0, 3, 1)), log_weights, *room)


class Sites(NamedTuple):
    """Subjects known by their sites, and room for the factors that integrate them out."""

    sites: np.ndarray  # (subjects, size + 1, size + 1)
    subjects: np.ndarray  # (subjects, 2·size + 1, size, chains)
    population: np.ndarray  # (size + 1, size, chains)
    form: np.ndarray
    pooled: np.ndarray

    @classmethod
    def of(cls, sites: np.ndarray) -> "Sites":
        short = sites.shape[1]
        size, long = short - 1, 2 * short - 1
        shapes = (len(sites), long, size), (short, size), (long, long), (short, short)
        return cls(sites, *(np.zeros((*shape, WIDTH)) for shape in shapes))


@inline
def _fill_root(layout: Layout, state: np.ndarray, root: np.ndarray) -> Lanes:
    """The Cholesky factor of the covariance between subjects. Returns the spreads' log prior."""
    density = broadcast(0.0)
    for row, family in enumerate(layout.family):
        sd, explained = exp(at(state, 0, row)), broadcast(0.0)
        if family >= 0:
            share = logistic(maximum(-MOST_LOGIT, minimum(MOST_LOGIT, at(state, 0, family))))
            shared = layout.lowest[row] + (1.0 - layout.lowest[row]) * share
            for column in range(row):
                if layout.family[column] == family:
                    loading = (shared - explained) / sqrt(1.0 - explained)
                    store_at(root, row, column, 0, sd * loading)
                    explained += loading * loading
        store_at(root, row, row, 0, sd * sqrt(1.0 - explained))
        density += at(state, 0, row) - 0.5 * sd * sd
    for index in range(len(root), state.shape[1] - len(root)):
        logit = at(state, 0, index)
        density += logit - 2.0 * log_add(logit, broadcast(0.0))
    return density


def _log_likelihood(known: Any, root: np.ndarray, state: np.ndarray) -> Lanes:
    """Given what is known of the subjects, with the centres' prior."""


@implements(_log_likelihood, Pools)
def _given_pools(known: Any, root: np.ndarray, state: np.ndarray) -> Lanes:
    first, total = state.shape[1] - len(root), broadcast(0.0)
    for row in range(len(root)):
        store_at(known.scratch, 1, row, 0, 1.0 / at(root, row, row))
        centre = at(state, 0, first + row)
        total -= len(known.points) * log(at(root, row, row)) + 0.5 * centre * centre
    for subject in range(len(known.points)):
        points, top, mass = known.points[subject], broadcast(-1e300), broadcast(0.0)
        for candidate in range(len(points)):
            height = at(known.log_weights, subject, candidate)
            for row in range(len(root)):
                rest = at(points, candidate, row) - at(state, 0, first + row)
                for column in range(row):
                    rest -= at(root, row, column) * at(known.scratch, 0, column)
                white = rest * at(known.scratch, 1, row)
                store_at(known.scratch, 0, row, 0, white)
                height -= 0.5 * white * white
            store_at(known.log_chances, subject, candidate, 0, height)
            top = maximum(top, height)
        for candidate in range(len(points)):
            mass += exp(at(known.log_chances, subject, candidate) - top)
        total += top + log(mass)
    return total


@implements(_log_likelihood, Sites)
def _given_sites(known: Any, root: np.ndarray, state: np.ndarray) -> Lanes:
    """The centres are integrated out."""
    size, form, pooled, total = len(root), known.form, known.pooled, broadcast(0.0)
    for row in range(size + 1):
        for column in range(row + 1):  # the centre's prior
            store_at(
                pooled, row, column, 0, broadcast(1.0 if row == column and row < size else 0.0)
            )
    for subject in range(len(known.sites)):
        _fill_form(root, known.sites[subject], form)
        total -= _eliminate(form, size, known.subjects[subject])
        for row in range(size + 1):
            for column in range(row + 1):
                summed = at(pooled, row, column) + at(form, size + row, size + column)
                store_at(pooled, row, column, 0, summed)
    total -= _eliminate(pooled, size, known.population)
    return total - 0.5 * at(pooled, size, size)


@inline
def _fill_form(root: np.ndarray, site: np.ndarray, form: np.ndarray) -> None:
    """The site and the density of a subject `centre + root @ e`, as a form in [e, centre, 1]."""
    size = len(root)
    for row in range(size + 1):
        for column in range(size):
            total = broadcast(0.0)
            for k in range(column, size):
                total += site[row, k] * at(root, k, column)
            store_at(form, size + row, column, 0, total)
        for column in range(row + 1):
            store_at(form, size + row, size + column, 0, broadcast(site[row, column]))
    for row in range(size):
        for column in range(row + 1):
            total = broadcast(1.0 if row == column else 0.0)
            for k in range(row, size):
                total += at(root, k, row) * at(form, size + k, column)
            store_at(form, row, column, 0, total)


@inline
def _eliminate(form: np.ndarray, size: int, factor: np.ndarray) -> Lanes:
    """Integrate the first `size` variables out of a quadratic form, held as a lower triangle.

    These are the first steps of a Cholesky factorisation. Returns the log of its determinant.
    """
    volume = broadcast(0.0)
    for column in range(size):
        per_pivot = 1.0 / sqrt(at(form, column, column))
        volume -= log(per_pivot)
        for row in range(column, len(form)):
            entry = at(form, row, column) * per_pivot
            store_at(factor, row, column, 0, entry)
            for other in range(column + 1, row + 1):
                store_at(
                    form, row, other, 0, at(form, row, other) - entry * at(factor, other, column)
                )
    return volume


@kernel
def walk(
    known: Any,
    layout: Layout,
    state: np.ndarray,
    order: np.ndarray,
    steps: np.ndarray,
    bars: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Metropolis steps (1, steps, chains) on the coordinates `order`, in place.

    A step is taken if it changes the log-density by more than its bar. Returns the final state's
    root and log-density, and leaves the room in `known` filled for it.
    """
    size = len(layout.family)
    root, height = np.zeros((size, size, WIDTH)), broadcast(0.0)
    # One loop, so that the algebra is compiled once. After any steps, a last pass refills the room.
    for step in range(-1, len(order) + (len(order) > 0)):
        moving = 0 <= step < len(order)
        index = order[step] if moving else 0
        held = at(state, 0, index)
        tried = held + at(steps, 0, step) if moving else held
        store_at(state, 0, index, 0, tried)
        found = _fill_root(layout, state, root) + _log_likelihood(known, root, state)
        if moving:
            taken = found - height > at(bars, 0, step)
            store_at(state, 0, index, 0, where(taken, tried, held))
            found = where(taken, found, height)
        height = found
    heights = np.empty(WIDTH)
    store(heights, 0, height)
    return root, heights


def evaluate(
    known: Sites | Pools, layout: Layout, states: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Roots (chains, size, size) and log-densities at states (chains, spreads and centres)."""
    no_steps = np.empty((1, 0, WIDTH))
    root, heights = walk(known, layout, states.T[None].copy(), np.arange(0), no_steps, no_steps)
    return root.transpose(2, 0, 1), heights
