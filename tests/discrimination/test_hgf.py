import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import dynobs
from dynobs.errors import InputError
from reference import tracking

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")

PARAMS = {"tonic_volatility_2": -2.5, "tonic_volatility_3": -4.0, "inverse_temperature": 2.0}
STATES = ["p_positive", "mean_2", "precision_2", "mean_3", "precision_3"]
HGF = dynobs.model("hgf")


def outcomes(n=320, seed=0):
    chances = np.where(np.arange(n) // 40 % 2, 0.2, 0.8)
    return pd.DataFrame({"category": 1.0 * (np.random.default_rng(seed).random(n) < chances)})


@pytest.mark.parametrize("update", ["standard", "enhanced"])
def test_three_levels_follow_the_equations(update):
    table, starts = outcomes(), ["mean_2", "precision_2", "mean_3", "precision_3"]
    table.loc[[5, 6, 100], "category"] = np.nan
    more = dict(zip((f"initial_{name}" for name in starts), (0.3, 2.0, -0.5, 1.5), strict=True))
    model = dynobs.model("hgf", update=update, fixed=more | {"volatility_coupling": 0.8})
    expected = tracking.hgf(table["category"], -2.5, -4, 0.8, update == "enhanced", more.values())
    found = model.beliefs(table, PARAMS)
    np.testing.assert_allclose(found[STATES], expected, atol=1e-9)
    errors = (table["category"] - expected[:, 0]).fillna(0)
    np.testing.assert_allclose(found["prediction_error"], errors, atol=1e-9)
    np.testing.assert_allclose(model.predict(table, PARAMS)[1], expit(2 * logit(expected[:, 0])))


def test_two_levels_restart_with_each_session_and_grow_unsure_in_a_gap():
    table = outcomes().assign(session=np.arange(320) // 160, trial=np.arange(320) % 160)
    seen = table.drop(index=range(20, 25))
    table.loc[20:24, "category"] = np.nan
    expected = np.vstack([tracking.hgf(own["category"], -2) for _, own in table.groupby("session")])
    params = {"tonic_volatility_2": -2, "inverse_temperature": 1}
    found = dynobs.model("hgf", n_levels=2).beliefs(seen, params)
    np.testing.assert_allclose(found[STATES[:3]], expected[seen.index, :3], atol=1e-9)


def test_a_negative_precision_is_a_point_of_zero_likelihood():
    table = HGF.simulate(outcomes(), PARAMS, seed=1)
    wild = PARAMS | {"tonic_volatility_2": 0.0, "tonic_volatility_3": 1.0}
    broken = len(tracking.hgf(table["category"], 0, 1))
    assert broken < 300
    found = HGF.log_likelihood(table, wild)
    assert np.isfinite(found[: broken + 2]).all()
    assert (found[broken + 2 :] == -np.inf).all()
    for method in (HGF.predict, HGF.beliefs):
        assert method(table, wild).isna().all(axis=1).tolist() == np.isinf(found).tolist()
    with pytest.raises(InputError, match="negative precision"):
        HGF.simulate(table, wild)


def test_with_a_stimulus_the_prediction_sets_the_bayesian_threshold():
    table = outcomes().assign(category_mean=2.0, category_sd=3.0)
    table["stimulus"] = 4 * table["category"] - 2 + np.random.default_rng(1).normal(0, 3, 320)
    params = {"tonic_volatility_2": -2.5, "tonic_volatility_3": -4.0, "sigma": 4.0}
    expected = -25 * logit(tracking.hgf(table["category"], -2.5, -4)[:, 0]) / 4
    np.testing.assert_allclose(HGF.beliefs(table, params)["threshold"], expected, atol=1e-8)
    dynobs.check_model(HGF, table, params)


def test_the_gradient_is_exact():
    model = HGF.with_options(free=["volatility_coupling", "initial_mean_3"])
    likelihood = model.likelihood(HGF.simulate(outcomes(), PARAMS, seed=2))
    values = likelihood.space.quantiles([0.4])[0]
    steps = 1e-6 * np.eye(len(values))
    expected = (likelihood.total(values + steps) - likelihood.total(values - steps)) / 2e-6
    np.testing.assert_allclose(likelihood.gradient(values)[1], expected, atol=1e-5)


@pytest.mark.parametrize("method", ["ml", "mcmc"])
def test_the_volatility_is_recovered(method):
    fit = dynobs.fit(HGF, HGF.simulate(outcomes(960), PARAMS, seed=3), method, seed=1, jobs=1)
    found = fit.summary(0.99).set_index("parameter").loc["tonic_volatility_2"]
    assert -4 < found["lower"] < -2.5 < found["upper"] < -1
    assert fit.scores()["converged"].item()


@pytest.mark.filterwarnings("ignore::dynobs.FitWarning")
def test_a_persons_peak_far_from_the_priors_is_found(shared_data):
    trials = dynobs.read_trials(shared_data / "norton2019.csv").query("subject in [2, '2']")
    model = dynobs.model("hgf", update="enhanced")
    fit = dynobs.fit(model, trials, seed=1)
    # The peak near the priors' medians is at −280, and has a log evidence of −292.
    assert fit.scores()["log_likelihood"][0] > -252
    assert fit.scores()["log_evidence"][0] > -283
    assert fit.params()["tonic_volatility_3"] > 2


def test_a_count_of_levels_is_not_taken_for_a_stimulus():
    with pytest.raises(InputError, match="pass n_levels"):
        dynobs.model("hgf", levels=2)
