"""Gradients and NUTS. Each level has its own sigma, so the answers come level by level."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import dynobs
from dynobs.inference import Settings, nuts
from dynobs.inference.newton import Peaks
from dynobs.inference.posterior import Posterior
from dynobs.models import Likelihood

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
LEVELS, GRID = 25, np.linspace(-3, 4, 1401)  # of log sigma
MODEL = dynobs.model(
    "sdt",
    fixed={"bias": 0, "lapse": 0},
    vary={"sigma": "block"},
    priors={"sigma": "lognormal(2, 0.7)"},
)


@pytest.fixture(scope="module")
def trials():
    stimulus = np.tile([-3.0, -1, 1, 3], 20 * LEVELS)
    response = stimulus + 2 * np.random.default_rng(0).standard_normal(len(stimulus)) > 0
    block = np.repeat(np.arange(LEVELS), 80)
    return pd.DataFrame({"stimulus": stimulus, "response": 1 * response, "block": block})


@pytest.fixture(scope="module")
def curves(trials):
    """Each level's log-likelihood over the grid."""
    signed = (trials["stimulus"] * (2 * trials["response"] - 1)).to_numpy()
    return special.log_ndtr(signed[:, None] / np.exp(GRID)).reshape(LEVELS, 80, -1).sum(axis=1)


def test_nuts_gives_the_posterior_and_the_evidence_at_any_jobs(trials, curves):
    quick = {"seed": 1, "draws": 400, "min_ess": 600, "max_r_hat": 1.03}
    fit = dynobs.fit(MODEL, trials, jobs=1, **quick)
    joint = curves + stats.norm.logpdf(GRID, np.log(2), 0.7)
    weights, scores, draws = (
        special.softmax(joint, axis=1),
        fit.scores().iloc[0],
        np.log(fit.draws()),
    )
    sd = np.sqrt(weights @ GRID**2 - (weights @ GRID) ** 2)
    assert scores["converged"]
    assert (np.abs(draws.mean() - weights @ GRID) < 4.5 * sd / np.sqrt(600)).all()
    np.testing.assert_allclose(draws.std(), sd, rtol=0.15)
    evidence = (special.logsumexp(joint, axis=1) + np.log(GRID[1] - GRID[0])).sum()
    assert scores["log_evidence_se"] < 0.1
    assert scores["log_evidence"] == pytest.approx(evidence, abs=4 * scores["log_evidence_se"])
    assert fit.draws().equals(dynobs.fit(MODEL, trials, jobs=2, **quick).draws())


def test_an_error_in_a_model_keeps_its_message_inside_nuts():
    def gradient(_):
        raise dynobs.InputError("The learner failed.")

    modes = Peaks(np.zeros((1, 2)), np.zeros(1), np.eye(2)[None], np.ones(1, bool))
    with pytest.raises(dynobs.InputError, match="The learner failed"):
        nuts.sample(None, gradient, modes, Settings(), np.random.default_rng(0))


def test_the_maximum_and_its_profiles(trials, curves):
    fit = dynobs.fit(MODEL, trials, "ml")
    assert fit.scores()["log_likelihood"].item() == pytest.approx(
        curves.max(axis=1).sum(), abs=0.01
    )
    inside = np.where(curves > curves.max(axis=1, keepdims=True) - 1.96**2 / 2, GRID, np.nan)
    expected = np.column_stack([np.nanmin(inside, axis=1), np.nanmax(inside, axis=1)])
    np.testing.assert_allclose(np.log(fit.summary()[["lower", "upper"]]), expected, atol=0.02)


def test_the_bootstrap_is_the_one_that_newton_s_method_gives(trials, monkeypatch):
    def replicates():
        return dynobs.fit(MODEL, trials[: 14 * 80], "ml", bootstrap=5, seed=1).draws()

    by_gradients = replicates()
    monkeypatch.setattr("dynobs.inference.surface.MOST_FOR_NEWTON", 20)
    pd.testing.assert_frame_equal(by_gradients, replicates(), rtol=5e-3)


@pytest.mark.parametrize("prior", ["beta(2, 9)", "uniform(0, 0.2)", "scipy.norm(0.3, 0.125)"])
def test_the_prior_integrates_to_one_and_its_splines_are_exact(trials, prior):
    model = dynobs.model("sdt", fixed={"bias": 0, "sigma": 2}, priors={"lapse": prior})
    posterior, points = Posterior(model.likelihood(trials[:80])), np.linspace(-9, 9, 2001)[:, None]
    mass = np.exp(posterior.line.values_and_log_prior(points)[1]).sum() * 0.009
    assert mass == pytest.approx(1, abs=1e-3)
    for point in points[700:1300:100]:
        down, here, up = posterior(point + np.c_[[-1e-5, 0, 1e-5]])
        value, gradient = posterior.gradient(point)
        assert value == pytest.approx(here, abs=1e-5)
        assert gradient[0] == pytest.approx((up - down) / 2e-5, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(("levels", "impossible"), [(2, -np.inf), (2, np.nan), (LEVELS, np.nan)])
def test_impossible_points_have_no_likelihood(trials, curves, levels, impossible, monkeypatch):
    """The first sigma may not exceed a wall, which stands just above its maximum."""
    wall = np.exp(GRID[curves[0].argmax()] + 0.05)
    pointwise, gradient = Likelihood.pointwise, Likelihood.gradient

    def walled_gradient(self, values):
        return gradient(self, values) if values[0] < wall else (impossible, values * np.nan)

    monkeypatch.setattr(Likelihood, "gradient", walled_gradient)
    monkeypatch.setattr(
        Likelihood, "pointwise", lambda s, v: np.where(v[:, 0] < wall, pointwise(s, v), impossible)
    )
    some, own = trials[: 80 * levels], curves[:levels].copy()
    own[0, np.exp(GRID) >= wall] = -np.inf
    maximum = dynobs.fit(MODEL, some, "ml")
    assert maximum.scores()["log_likelihood"].item() == pytest.approx(own.max(1).sum(), abs=0.01)
    assert maximum.summary()["upper"][0] == pytest.approx(wall, rel=0.01)
    fit = dynobs.fit(MODEL, some, seed=1, draws=200, min_ess=100, max_r_hat=1.1)
    scores, joint = fit.scores().iloc[0], own + stats.norm.logpdf(GRID, np.log(2), 0.7)
    evidence = (special.logsumexp(joint, axis=1) + np.log(GRID[1] - GRID[0])).sum()
    assert fit.draws().iloc[:, 0].max() < wall
    assert np.isfinite(scores["waic"])
    assert scores["log_evidence"] == pytest.approx(
        evidence, abs=0.03 + 4 * scores["log_evidence_se"]
    )
