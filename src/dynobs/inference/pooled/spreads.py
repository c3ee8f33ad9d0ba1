"""A compiled random walk on the population, with a chain in each lane.

Every matrix is an array (rows, columns, chains), and a *state* (1, spreads and centres, chains)
holds the spreads and then the centres: one for each parameter, and then any covariates' slopes.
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
    family: np.ndarray  # for each parameter, the place of its correlation in the spreads, or −1
    lowest: np.ndarray  # that correlation's lower limit
    acts_on: np.ndarray  # for each centre, its parameter
    design: np.ndarray  # (subjects, centres): 1, or the covariate that a slope multiplies


class Pools(NamedTuple):
    """Each subject is one of some weighted candidates."""

    points: np.ndarray  # (subjects, candidates, size, chains)
    log_weights: np.ndarray  # (subjects, candidates, chains)
    log_chances: np.ndarray  # room for the weights times the population's density
    scratch: np.ndarray  # (3, size, chains)

    @classmethod
    def of(cls, points: np.ndarray, log_weights: np.ndarray) -> "Pools":
        """From points (candidates, chains, subjects, size) and their log weights."""
        log_weights = np.ascontiguousarray(log_weights.transpose(2, 0, 1))
        room = np.empty_like(log_weights), np.empty((3, points.shape[-1], WIDTH))
        return cls(np.ascontiguousarray(points.transpose(2, 0, 3, 1)), log_weights, *room)


class Sites(NamedTuple):
    """Subjects known by their sites, and room for the factors that integrate them out."""

    sites: np.ndarray  # (subjects, size + 1, size + 1)
    subjects: np.ndarray  # (subjects, 2·size + 1, size, chains)
    population: np.ndarray  # (centres + 1, centres, chains)
    form: np.ndarray
    pooled: np.ndarray

    @classmethod
    def of(cls, sites: np.ndarray, n_centres: int) -> "Sites":
        size = sites.shape[1] - 1
        long, short = 2 * size + 1, n_centres + 1
        shapes = (len(sites), long, size), (short, n_centres), (long, long), (short, short)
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
    for index in range(len(root), state.shape[1] - len(layout.acts_on)):
        logit = at(state, 0, index)
        density += logit - 2.0 * log_add(logit, broadcast(0.0))
    return density


def _log_likelihood(known: Any, layout: Layout, root: np.ndarray, state: np.ndarray) -> Lanes:
    """Given what is known of the subjects, with the centres' prior."""


@implements(_log_likelihood, Pools)
def _given_pools(known: Any, layout: Layout, root: np.ndarray, state: np.ndarray) -> Lanes:
    first, total = state.shape[1] - len(layout.acts_on), broadcast(0.0)
    for row in range(len(root)):
        store_at(known.scratch, 1, row, 0, 1.0 / at(root, row, row))
        total -= len(known.points) * log(at(root, row, row))
    for index in range(first, state.shape[1]):
        total -= 0.5 * at(state, 0, index) * at(state, 0, index)
    for subject in range(len(known.points)):
        for index, row in enumerate(layout.acts_on):  # the subject's expected point
            earlier = at(known.scratch, 2, row) if index > row else broadcast(0.0)
            effect = layout.design[subject, index] * at(state, 0, first + index)
            store_at(known.scratch, 2, row, 0, earlier + effect)
        points, top, mass = known.points[subject], broadcast(-1e300), broadcast(0.0)
        for candidate in range(len(points)):
            log_density = at(known.log_weights, subject, candidate)
            for row in range(len(root)):
                rest = at(points, candidate, row) - at(known.scratch, 2, row)
                for column in range(row):
                    rest -= at(root, row, column) * at(known.scratch, 0, column)
                white = rest * at(known.scratch, 1, row)
                store_at(known.scratch, 0, row, 0, white)
                log_density -= 0.5 * white * white
            store_at(known.log_chances, subject, candidate, 0, log_density)
            top = maximum(top, log_density)
        if len(points) > 1:
            for candidate in range(len(points)):
                mass += exp(at(known.log_chances, subject, candidate) - top)
            top += log(mass)
        total += top
    return total


@implements(_log_likelihood, Sites)
def _given_sites(known: Any, layout: Layout, root: np.ndarray, state: np.ndarray) -> Lanes:
    """The centres are integrated out."""
    size, form, pooled, total = len(root), known.form, known.pooled, broadcast(0.0)
    last = len(layout.acts_on)
    for row in range(last + 1):
        for column in range(row + 1):  # the centres' prior
            store_at(pooled, row, column, 0, broadcast(1.0 if column == row < last else 0.0))
    for subject in range(len(known.sites)):
        _fill_form(root, known.sites[subject], form)
        total -= _eliminate(form, size, known.subjects[subject])
        for row in range(last + 1):
            place, factor = _entry(layout, subject, row)
            for column in range(row + 1):
                other, other_factor = _entry(layout, subject, column)
                part = at(form, size + max(place, other), size + min(place, other))
                summed = at(pooled, row, column) + factor * other_factor * part
                store_at(pooled, row, column, 0, summed)
    total -= _eliminate(pooled, last, known.population)
    return total - 0.5 * at(pooled, last, last)


@inline
def _entry(layout: Layout, subject: int, index: int) -> tuple[int, float]:
    """Where an entry of [centres, 1] adds to the subject's [expected point, 1], and its factor."""
    if index == len(layout.acts_on):
        return len(layout.family), 1.0
    return layout.acts_on[index], layout.design[subject, index]


@inline
def _fill_form(root: np.ndarray, site: np.ndarray, form: np.ndarray) -> None:
    """The site and the density of a subject `mean + root @ e`, as a form in [e, mean, 1]."""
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
    product = broadcast(1.0)
    for column in range(size):
        per_pivot = 1.0 / sqrt(at(form, column, column))
        product *= per_pivot
        for row in range(column, len(form)):
            entry = at(form, row, column) * per_pivot
            store_at(factor, row, column, 0, entry)
            for other in range(column + 1, row + 1):
                store_at(
                    form, row, other, 0, at(form, row, other) - entry * at(factor, other, column)
                )
    return -log(product)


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
    root, log_density = np.zeros((size, size, WIDTH)), broadcast(0.0)
    # One loop, so that the algebra is compiled once. After any steps, a last pass refills the room.
    for step in range(-1, len(order) + (len(order) > 0)):
        moving = 0 <= step < len(order)
        index = order[step] if moving else 0
        held = at(state, 0, index)
        tried = held + at(steps, 0, step) if moving else held
        store_at(state, 0, index, 0, tried)
        found = _fill_root(layout, state, root) + _log_likelihood(known, layout, root, state)
        if moving:
            taken = found - log_density > at(bars, 0, step)
            store_at(state, 0, index, 0, where(taken, tried, held))
            found = where(taken, found, log_density)
        log_density = found
    log_densities = np.empty(WIDTH)
    store(log_densities, 0, log_density)
    return root, log_densities


def evaluate(
    known: Sites | Pools, layout: Layout, states: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The root and the log-densities at states (chains, spreads and centres)."""
    no_steps = np.empty((1, 0, WIDTH))
    return walk(known, layout, states.T[None].copy(), np.arange(0), no_steps, no_steps)
