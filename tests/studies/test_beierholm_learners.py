import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import dynobs
from dynobs import analysis
from dynobs.studies import beierholm

VALUES = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "lapse": 0}


def summary(parameter, estimates):
    subjects = np.arange(1, len(estimates) + 1)
    return pd.DataFrame(
        {"subject": subjects, "model": "m", "parameter": parameter, "estimate": estimates}
    )


def test_predicted_weights_are_those_of_many_simulated_responses():
    model, params = dynobs.model("exponential-learner"), VALUES | {"gamma": 0.5}
    trials = model.simulate(dynobs.design("sinusoid", trials=100_000, seed=1), params, seed=1)
    trials.loc[::5, "response"] = np.nan
    predicted = beierholm.predicted_trials(model, trials, params)
    assert predicted.response.isna().equals(trials.response.isna())
    ours, noisy = (analysis.auditory_weights(table).weight for table in (predicted, trials))
    assert np.ptp(ours) > 0.4 and np.abs(ours - noisy).mean() < 0.02


def test_the_interval_of_a_median_matches_scipys_bootstrap():
    values = np.random.default_rng(0).lognormal(2, 0.5, 101)
    row = beierholm.median_parameters([summary("kappa", values)], bootstrap=10_000, seed=1).iloc[0]
    theirs = stats.bootstrap([values], np.median, method="percentile", random_state=2)
    assert row["median"] == np.median(values)
    assert (row.lower, row.upper) == pytest.approx(theirs.confidence_interval, rel=0.02)


def test_the_horizon_gives_the_papers_seconds_and_ignores_breaks():
    time = np.arange(100) * 2.0 + 600 * (np.arange(100) > 50)
    trials = pd.DataFrame({"subject": np.repeat(np.arange(1, 6), 100), "time": np.tile(time, 5)})
    horizon = beierholm.memory_horizon(trials, summary("gamma", [0.23, 0.33, 0.25, 0, 1]))
    assert horizon.seconds.round(1).tolist() == [4.1, 5.4, 4.3, 0, np.inf]
    with pytest.raises(dynobs.InputError, match="gamma"):
        beierholm.memory_horizon(trials, summary("kappa", [7]))


@pytest.mark.parametrize("n_dots", [5, 20])
def test_the_instantaneous_learners_error_is_the_chi_square_distributions(n_dots):
    trials = dynobs.design("sinusoid", trials=40_000, seed=1, n_dots=n_dots)
    row = beierholm.tracking_error(dynobs.model("instantaneous-learner"), trials, VALUES).iloc[0]
    ratio, half = stats.chi2(n_dots - 1, scale=1 / (n_dots - 1)), row["median"] / 100
    assert ratio.cdf(1 + half) - ratio.cdf(1 - half) == pytest.approx(0.5, abs=0.01)
    assert row["mean"] == pytest.approx(100 * ratio.expect(lambda x: abs(x - 1)), rel=0.02)


def test_the_grid_filter_matches_the_joint_density_of_raw_dots():
    dots = np.array([[1.0, 4, -2, 6, 3], [12, -3, 20, 7, 1]])
    trials = pd.DataFrame({"visual": dots.mean(1), "visual_sd": dots.std(1, ddof=1), "n_dots": 5})
    theta, kappa = np.linspace(-10, 3, 401), 4

    def likelihood(cloud):  # each dot is the source, plus the centre's offset, plus its own
        shapes = (81 + np.exp(-each) * (1 + np.eye(5)) for each in theta)
        return np.array([stats.multivariate_normal.pdf(cloud, cov=shape) for shape in shapes])

    first = stats.norm.pdf(theta, -np.log(dots[0].var(ddof=1)), (1 + 1 / kappa) ** 0.5)
    step = stats.norm.pdf(theta[:, None], theta, kappa**-0.5)
    posterior = likelihood(dots[1]) * integrate.simpson(step * first * likelihood(dots[0]))
    mean = np.average(theta, weights=posterior)
    row = beierholm.grid_comparison(trials, VALUES | {"kappa": kappa}).iloc[1]
    assert row.exact_mean == pytest.approx(mean, abs=1e-4)
    assert row.exact_sd**2 == pytest.approx(
        np.average((theta - mean) ** 2, weights=posterior), rel=1e-3
    )


def test_the_variational_belief_stays_beside_the_exact_one():
    trials, params = dynobs.design("jumps", subjects=2, trials=100, seed=1), VALUES | {"kappa": 7}
    table = beierholm.grid_comparison(trials, params)
    assert len(table) == 100
    assert ((table.variational_mean - table.exact_mean) / table.exact_sd).abs().max() < 0.5
    densities = beierholm.grid_posteriors(trials, params, rows=1)
    for column in ("current_cloud", "variational", "exact"):
        assert np.trapezoid(densities[column], densities.theta) == pytest.approx(1)
