"""The grid and change-point learners against slow, literal versions of their models."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs
from reference.further import by_enumeration, literal_grid

SHARED = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "lapse": 0}
TRIALS = pd.DataFrame(
    {
        "auditory": [5, -10, np.nan, 0, 15, -5, 5],
        "visual": [0.4, -4.1, 2, 6.2, 8.5, 0.3, 9],
        "visual_sd": [2.5, 6, 5, 14, 9, 8, 3],
        "n_dots": [20, 20, 25, 20, 16, 20, 20],
    }
)


@pytest.mark.parametrize("hazard", [0, 0.03, 0.5, 1])
def test_the_change_point_learner_sums_over_every_history(hazard):
    params = SHARED | {"hazard": hazard, "sigma_typical": 7}
    found = dynobs.model("change-point-learner").beliefs(TRIALS, params)["visual_variance"]
    expected = [by_enumeration(TRIALS.head(row + 1), hazard, 7) for row in range(len(TRIALS))]
    assert 1 / found.to_numpy() == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("name", ["sinusoid", "jumps", "random-walk-1"])
@pytest.mark.parametrize("hazard", [1e-6, 0.1])
def test_dropping_unlikely_runs_changes_nothing(name, hazard):
    trials = dynobs.design(name, trials=300, seed=1)
    params = SHARED | {"hazard": hazard, "sigma_typical": 7}
    found = dynobs.model("change-point-learner").beliefs(trials, params)["visual_variance"]
    shape, rate, log_weight, expected = np.empty(0), np.empty(0), np.empty(0), []
    for sd in trials["visual_sd"]:
        shape, rate = np.r_[shape, 1], np.r_[rate, 49]
        log_weight = np.r_[log_weight + np.log1p(-hazard), np.log(hazard)]
        log_weight += stats.betaprime.logpdf(sd**2, 9.5, shape, scale=rate / 9.5)
        log_weight -= np.logaddexp.reduce(log_weight)
        shape, rate = shape + 9.5, rate + 9.5 * sd**2
        expected.append(np.exp(log_weight) @ (shape / rate))
    assert 1 / found.to_numpy() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "changes",
    [
        {"kappa": 0.5},
        {"kappa": 7},
        {"kappa": 30, "p_common": 1},
        {"kappa": 200, "sigma_auditory": 3},
        {"kappa": 1000},
    ],
)
def test_the_grid_learner_is_exact_bayes(changes):
    """What is left is the three-point average over the internal sound."""
    model, params = dynobs.model("grid-learner"), SHARED | changes
    chances, means = literal_grid(TRIALS, **params)
    assert model.predict(TRIALS, params).dropna().to_numpy() == pytest.approx(chances, abs=1e-4)
    assert model.beliefs(TRIALS, params)["theta_mean"].to_numpy() == pytest.approx(means, abs=1e-3)


@pytest.mark.parametrize("name", ["grid-learner", "change-point-learner"])
def test_likelihoods_are_finite_and_alike_in_any_batch_over_the_whole_range(name):
    model = dynobs.model(name)
    design = dynobs.design("jumps", trials=60, seed=2).assign(session=np.arange(60) // 40)
    trials = model.simulate(design, model.example(design), seed=2)
    likelihood = model.with_data_defaults(trials).likelihood(trials)
    space, rng = likelihood.space, np.random.default_rng(0)
    usual = space.quantiles(rng.random((40, len(space.names))))
    ends = np.where(rng.random(usual.shape) < 0.5, space.lower, space.upper)
    assert np.isfinite(likelihood.total(np.where(rng.random(usual.shape) < 0.5, ends, usual))).all()
    alone = [likelihood.total(values[None])[0] for values in usual]
    assert likelihood.total(usual) == pytest.approx(alone, abs=1e-5)


def test_runs_that_matter_to_one_set_of_a_batch_do_not_change_another():
    model = dynobs.model("change-point-learner", fixed=SHARED)
    design, params = dynobs.design("jumps", trials=300, seed=1), {"hazard": 0.1, "sigma_typical": 7}
    density = dynobs.log_density(model, model.simulate(design, params, seed=1), prior=False)
    batch = np.array([[h, sd] for h in (0, 1e-9, 0.02, 0.5, 1) for sd in (0.1, 7, 300)])
    np.testing.assert_allclose(density(batch), [density(each) for each in batch], rtol=1e-13)
