"""The sampler on distributions whose quantiles are known."""

import numpy as np
import pytest
from scipy import special, stats

from dynobs.inference import Settings
from dynobs.inference.mcmc import sample
from dynobs.inference.newton import distinct_peaks

COVARIANCE = 0.01 * (0.95 + 0.05 * np.eye(6))


def banana(x):
    return -0.5 * x[:, 0] ** 2 - 0.5 * ((x[:, 1] - 0.5 * x[:, 0] ** 2) / 0.2) ** 2


def two_peaks(x):
    return np.logaddexp(
        np.log(0.3) + stats.norm.logpdf(x[:, 0], -2, 0.1),
        np.log(0.7) + stats.norm.logpdf(x[:, 0], 1, 0.3),
    )


# The log-density, its dimensions, and a map from a draw to numbers that are uniform on (0, 1).
TARGETS = {
    "correlated": (
        stats.multivariate_normal(cov=COVARIANCE).logpdf,
        6,
        lambda x: special.ndtr(x / 0.1),
    ),
    "skewed": (
        lambda x: (0.7 * x - np.exp(x)).sum(axis=1),
        3,
        lambda x: special.gammainc(0.7, np.exp(x)),
    ),
    "heavy tails": (lambda x: stats.t.logpdf(x, 3).sum(axis=1), 2, lambda x: stats.t.cdf(x, 3)),
    "banana": (
        banana,
        2,
        lambda x: special.ndtr(np.c_[x[:, 0], (x[:, 1] - 0.5 * x[:, 0] ** 2) / 0.2]),
    ),
    "two peaks": (
        two_peaks,
        1,
        lambda x: 0.3 * stats.norm.cdf(x, -2, 0.1) + 0.7 * stats.norm.cdf(x, 1, 0.3),
    ),
}


def run(target, size, seed, **settings):
    rng = np.random.default_rng(seed)
    modes = distinct_peaks(target, np.linspace(-2, 2, 5)[:, None] + rng.normal(0, 0.1, (5, size)))
    return sample(target, modes, Settings(**settings), rng)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", TARGETS)
def test_draws_follow_the_target(name, seed):
    target, size, to_uniform = TARGETS[name]
    found = run(target, size, seed, min_ess=8000)
    assert found.diagnostics.r_hat.max() <= 1.01
    assert found.diagnostics.ess.min() >= 8000
    uniform, levels = (
        to_uniform(np.concatenate(found.draws)),
        np.array([0.025, 0.2, 0.5, 0.8, 0.975]),
    )
    errors = (uniform[:, :, None] < levels).mean(axis=0) - levels
    assert (np.abs(errors) < 4.5 * np.sqrt(levels * (1 - levels) / 4000)).all()


@pytest.mark.parametrize(
    ("name", "integral"),
    [("skewed", special.gamma(0.7) ** 3), ("banana", 0.4 * np.pi), ("two peaks", 1)],
)
def test_the_evidence_is_the_integral_of_the_target(name, integral):
    found, error = run(*TARGETS[name][:2], 0).evidence
    assert error < 0.03
    assert found == pytest.approx(np.log(integral), abs=4 * error)


def test_it_stops_at_max_steps():
    found = run(banana, 2, 0, max_steps=60)
    assert found.draws.shape == (4, 60, 2)
    assert found.diagnostics.shortfall(Settings()) > 1
