import numpy as np
import pytest
from scipy import special as reference

from dynobs.numerics import WIDTH, special
from dynobs.numerics.compiling import kernel
from dynobs.numerics.lanes import lane_numbers, load, store, total


@kernel
def evaluate(x, positive, upper, small):
    out = np.empty((6, len(x)), x.dtype)
    for first in range(0, len(x), WIDTH):
        lanes = load(x, first)
        store(out[0], first, special.exp(lanes))
        store(out[1], first, special.log(load(positive, first)))
        store(out[2], first, special.normal_cdf(lanes * 0.05))
        mass = special.normal_mass(lanes, load(upper, first))
        store(out[3], first, special.log_with_lapse(mass, 0.0, 0.0))
        store(out[4], first, special.exp_of_small(load(small, first)))
        store(out[5], first, special.exp(load(small, first)))
    return out


@kernel
def weighted_sum(values):
    return total(load(values, 3) * lane_numbers())


@pytest.fixture(scope="module")
def points():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-690, 690, 100 * WIDTH), rng.normal(0, 3, 100 * WIDTH)]
    upper = x + rng.uniform(0.01, 4, len(x))
    return x, upper, evaluate(x, np.exp(x), upper, x / 15)


def test_exp_and_log_match_numpy(points):
    x, _, found = points
    np.testing.assert_allclose(found[0], np.exp(x), rtol=1e-12)
    np.testing.assert_allclose(found[1], x, rtol=1e-12, atol=1e-13)


def test_the_short_cut_for_small_exponents_changes_no_bit(points):
    x, _, found = points
    short = (np.abs(x / 15) < 0.34).reshape(-1, WIDTH).all(axis=1)
    assert 0 < short.mean() < 1
    np.testing.assert_array_equal(found[4], found[5])


def test_normal_probabilities_match_scipy_far_into_the_tails(points):
    x, upper, found = points
    np.testing.assert_allclose(found[2], reference.ndtr(x * 0.05), rtol=1e-10)
    low, high = np.where(x > 0, (-upper, -x), (x, upper))
    top = reference.log_ndtr(high)
    expected = top + np.log1p(-np.exp(reference.log_ndtr(low) - top))
    np.testing.assert_allclose(found[3], expected, rtol=1e-10, atol=1e-10)


def test_an_empty_interval_holds_no_probability(points):
    x = points[0] / 10
    assert np.all(evaluate(x, np.exp(x), x, x)[3] < -640)


def test_lanes_load_from_any_offset_and_sum():
    values = np.arange(2.0 * WIDTH) ** 2
    assert weighted_sum(values) == values[3 : 3 + WIDTH] @ np.arange(WIDTH)


def test_tangents_are_the_derivatives_in_closed_form(points):
    x, upper, found = points
    tangents = evaluate(x + 1j, np.exp(x / 9) + 1j, upper + 0j, x / 15 + 1j).imag
    bell = np.exp(-0.5 * (x * 0.05) ** 2) / np.sqrt(2 * np.pi)
    falling = -np.exp(-0.5 * x * x - found[3]) / np.sqrt(2 * np.pi)
    expected = [np.exp(x), np.exp(-x / 9), 0.05 * bell, falling, np.exp(x / 15), np.exp(x / 15)]
    np.testing.assert_allclose(tangents[:3], expected[:3], rtol=1e-9)
    np.testing.assert_allclose(tangents[3:], expected[3:], rtol=1e-7, atol=1e-9)
