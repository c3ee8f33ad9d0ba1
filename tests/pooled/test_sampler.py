"""The sampler against posteriors that quadrature gives exactly."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, ndtr, softmax, xlog1py, xlogy

from dynobs.inference.diagnostics import diagnose
from dynobs.inference.pooled.population import Covariate, Population
from dynobs.inference.pooled.sampler import Chains
from dynobs.parameters import location, probability

MODES = ["direct", "thorough", "emulated", "interwoven", "carried"]


class Stretching(Chains):
    """Only the stretch moves the population, once the warm-up has fitted it."""

    def _move_population(self):
        if not self.stretches:
            super()._move_population()

    def _move_together(self, moving=None):
        return np.ones(len(self.centres)) if self.stretches else super()._move_together(moving)


class Carrying(Chains):
    """Once there is an emulator, only the non-centred moves change the population."""

    def _moves(self, on_emulator=False):
        moves = super()._moves(on_emulator)
        return moves if self.emulator is None else [moves[0], *moves[3:]]


def run(records, log_likelihood, held, mode, sweeps=500, sampler=Chains, covariates=()):
    """Centres, spreads and points (chains, draws, ...), from starts that know nothing."""
    population = Population(records, [[records[i].name for i in own] for own in held], covariates)
    rng, shape = np.random.default_rng(1), (200, len(held), len(records))
    starts = rng.standard_normal(shape)
    logs = log_likelihood(population.values(starts))
    samples = [(starts[:, s, own], logs[:, s]) for s, own in enumerate(held)]
    sampler = Carrying if mode == "carried" else sampler
    chains = sampler(population, log_likelihood, [np.array(own) for own in held], samples, rng)
    for window in (20, 20, 40):
        chains.adapt(window, mode == "thorough")
    if mode in MODES[2:]:
        chains.emulate()
        # A wrong emulator may cost time, and must change no answer.
        chains.emulator.coefficients[:, 1] += 0.3
    if mode == "interwoven":  # every parameter counts as vague, so each takes those steps
        chains._long = np.maximum(chains._long, 3 * chains._short)
    if mode == "carried":  # and so do the centres and correlations
        chains._long = np.maximum(chains._long, 6 * chains._short)
    states, sweeps = [], 2500 if mode == "carried" else sweeps  # those moves alone mix slowly
    for _ in range(sweeps):
        chains.sweep()
        states.append((chains.centres, chains.spreads, chains.points))
    return [np.stack(each, axis=1) for each in zip(*states, strict=True)]


def assert_mean(draws, expected):
    ess = diagnose(draws[..., None].astype(float)).ess[0]
    assert ess > 500
    assert abs(draws.mean() - expected) < 4 * draws.std() / np.sqrt(ess)


@pytest.mark.parametrize(
    ("hits", "tries"),
    [
        pytest.param([0, 0, 0, 0, 0, 0, 0, 0], 40, id="all on a bound"),
        pytest.param([0, 0, 1, 0, 9, 0, 25, 2], 40, id="some on a bound"),
        pytest.param([600, 610, 595, 602, 598, 590, 605, 600], 2000, id="a narrow funnel"),
        pytest.param([0, 1, 1, 0, 1, 0, 0, 1], 1, id="barely identified"),
    ],
)
@pytest.mark.parametrize("mode", MODES)
def test_binomial_rates(hits, tries, mode):
    hits, z = np.array(hits), np.linspace(-6, 6, 241)

    def log_likelihood(rate):
        return xlogy(hits, rate) + xlog1py(tries - hits, -rate)

    centres, spreads, points = run(
        [probability("rate", "")],
        lambda values: log_likelihood(values[..., 0]),
        [[0]] * len(hits),
        mode,
    )
    narrow = tries > 100
    centre = np.linspace(-0.7, -0.35, 71) if narrow else np.linspace(-6, 3, 91)
    sd = (np.arange(90) + 0.5) * (0.002 if narrow else 0.05)
    subject = centre[:, None, None] + sd[:, None] * z
    logs = log_likelihood(ndtr(subject)[..., None]) - log_likelihood(hits / tries)
    each = np.moveaxis(np.exp(logs), -1, 0) * stats.norm.pdf(z)
    prior = stats.norm.pdf(centre)[:, None] * stats.halfnorm.pdf(sd)
    mass = prior * each.sum(axis=3).prod(axis=0)
    mass /= mass.sum()
    first = (each[0] * subject).sum(axis=2) / np.maximum(each[0].sum(axis=2), 1e-300)
    assert_mean(centres[..., 0], mass.sum(axis=1) @ centre)
    assert_mean(centres[..., 0] ** 2, mass.sum(axis=1) @ centre**2)
    assert_mean(np.exp(spreads[..., 0]), mass.sum(axis=0) @ sd)
    assert_mean(points[:, :, 0, 0], (mass * first).sum())
    low = np.searchsorted(mass.sum(axis=0).cumsum(), 0.15)
    assert_mean(np.exp(spreads[..., 0]) < sd[low] + sd[0], mass[:, : low + 1].sum())


@pytest.mark.parametrize("mode", MODES)
def test_correlated_levels_when_a_subject_lacks_one(mode):
    rng, noise = np.random.default_rng(0), 0.3
    seen = rng.normal(0, 0.7, (7, 1)) + rng.normal([0, 0.4, 0.1], 0.3, (7, 3))
    seen[0, 2] = seen[1, 0] = np.nan
    records = [location(f"shift[{level}]", "", "", 1.0) for level in "abc"]
    centres, spreads, _ = run(
        records,
        lambda values: -0.5 * np.nansum(((values - seen) / noise) ** 2, axis=2),
        [np.flatnonzero(~np.isnan(row)).tolist() for row in seen],
        mode,
    )
    # All is normal given the spreads, so prior draws of them can be weighted exactly.
    n, kept = 60_000, ~np.isnan(seen.ravel())
    sd, shared = np.abs(rng.standard_normal((n, 3))), rng.uniform(-0.5, 1, (n, 1, 1))
    between = sd[:, :, None] * (shared + (1 - shared) * np.eye(3)) * sd[:, None]
    levels, subjects = np.tile(np.arange(3), 7)[kept], np.repeat(np.arange(7), 3)[kept]
    covariance = between[:, levels[:, None], levels] * (subjects[:, None] == subjects)
    covariance += (levels[:, None] == levels) + noise**2 * np.eye(kept.sum())
    y = seen.ravel()[kept]
    pull = np.linalg.solve(covariance, y)
    weights = softmax(-0.5 * (pull @ y + np.linalg.slogdet(covariance)[1]))
    difference = pull @ ((levels == 1) - 1.0 * (levels == 0))
    assert_mean(centres[..., 1] - centres[..., 0], weights @ difference)
    assert_mean(1.5 * expit(spreads[..., 3]) - 0.5, weights @ shared.ravel())
    assert_mean(np.exp(spreads[..., 2]), weights @ sd[:, 2])


@pytest.mark.parametrize("mode", MODES[:-1])  # no slope is carried
def test_slopes_on_covariates_of_the_subjects(mode):
    rng, noise, n = np.random.default_rng(0), np.linspace(0.2, 1, 9), 9
    x = rng.standard_normal((n, 2)) @ [[1, 0.5], [0, 1]]
    seen = np.c_[rng.normal(0, 1, n), 0.3 + x @ [0.8, -0.4] + rng.normal(0, 0.5, n)]
    records = [location(name, "", "", 1.0) for name in ("other", "shift")]
    covariates = [Covariate("shift", f"x{k}", x[:, k], 1.0) for k in (0, 1)]

    def log_likelihood(values):  # the two parameters trade off
        other, shift = np.moveaxis(values - seen, -1, 0)
        return -0.5 * (other**2 + ((shift + other) / noise) ** 2)

    centres, spreads, _ = run(records, log_likelihood, [[0, 1]] * n, mode, covariates=covariates)
    # Given the two SDs, this is a linear regression with normal errors.
    design = np.block([[np.ones((n, 1)), np.zeros((n, 3))], [np.zeros((n, 1)), np.ones((n, 1)), x]])
    errors = np.kron([[1, -1], [-1, 1]], np.eye(n)) + np.diag(np.r_[np.zeros(n), noise**2])
    sd = np.stack(np.meshgrid(*[np.arange(0.025, 4, 0.05)] * 2), axis=-1).reshape(-1, 2)
    covariance = design @ design.T + errors + np.repeat(sd**2, n, axis=1)[:, None] * np.eye(2 * n)
    inverse, y = np.linalg.inv(covariance), seen.T.ravel()
    weights = softmax(-0.5 * (inverse @ y @ y + np.linalg.slogdet(covariance)[1] + (sd**2).sum(1)))
    means, variances = inverse @ y @ design, 1 - ((inverse @ design) * design).sum(axis=1)
    for index in range(4):
        assert_mean(centres[..., index], weights @ means[:, index])
        assert_mean(centres[..., index] ** 2, weights @ (means**2 + variances)[:, index])
    assert_mean(np.exp(spreads[..., 1]), weights @ sd[:, 1])


@pytest.mark.parametrize("mode", ["thorough", "carried"])
def test_the_stretch_or_the_shift_follows_a_curved_trade_off(mode):
    seen = np.array([1.2, 0.4, 1.5])

    def log_likelihood(values):
        rate, shift = np.moveaxis(values, -1, 0)
        return -0.5 * ((4 * rate + shift - seen) / 0.7) ** 2 - 2 * rate

    records = [probability("rate", ""), location("shift", "", "", 1.0)]
    centres, spreads, points = run(records, log_likelihood, [[0, 1]] * 3, mode, 2500, Stretching)
    rng, n = np.random.default_rng(0), 2_000_000
    centre, sd = rng.standard_normal((n, 2)), np.abs(rng.standard_normal((n, 2)))
    z = centre[:, None] + sd[:, None] * rng.standard_normal((n, 3, 2))
    weights = softmax(log_likelihood(np.stack([ndtr(z[..., 0]), z[..., 1]], axis=2)).sum(axis=1))
    for index in (0, 1):
        assert_mean(centres[..., index], weights @ centre[:, index])
        assert_mean(centres[..., index] ** 2, weights @ centre[:, index] ** 2)
        assert_mean(np.exp(spreads[..., index]), weights @ sd[:, index])
        assert_mean(points[:, :, 0, index], weights @ z[:, 0, index])
