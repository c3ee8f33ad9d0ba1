import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import dynobs
from dynobs.inference import FitWarning


def test_the_maximum_is_the_one_that_an_outside_optimiser_finds(learner, subject):
    density = dynobs.log_density(learner, subject, prior=False)
    box = list(zip(density.plausible_lower, density.plausible_upper, strict=True))
    outside = optimize.differential_evolution(
        lambda x: -density(x.T),
        box,
        seed=1,
        tol=1e-9,
        vectorized=True,
        updating="deferred",
        polish=False,
    )
    fit = dynobs.fit(learner, subject, "ml")
    assert fit.scores()["log_likelihood"].item() == pytest.approx(-outside.fun, abs=1e-5)
    np.testing.assert_allclose(fit.summary()["estimate"], outside.x, rtol=2e-3)
    assert fit.log_likelihood().sum() == pytest.approx(-outside.fun, abs=1e-5)
    assert fit.scores()["aic"].item() == pytest.approx(2 * outside.fun + 8)
    assert fit.scores()["bic"].item() == pytest.approx(2 * outside.fun + 4 * np.log(400))
    assert density(density.lower - 1) == -np.inf


def test_standard_errors_match_statsmodels(learner, subject):
    from statsmodels.tools.numdiff import approx_hess3

    summary = dynobs.fit(learner, subject, "ml").summary()
    density = dynobs.log_density(learner, subject, prior=False)
    hessian = approx_hess3(summary["estimate"].to_numpy(), density, 1e-3)
    np.testing.assert_allclose(summary["sd"], np.sqrt(np.diag(np.linalg.inv(-hessian))), rtol=5e-3)


@pytest.mark.parametrize("resample", ["trials", "model"])
def test_the_bootstrap_agrees_with_the_curvature(learner, subject, resample):
    model = learner.with_options(fixed={"lapse": 0, "gamma": 0.5, "p_common": 0.7})
    replicated = dynobs.fit(model, subject, "ml", bootstrap=200, resample=resample, seed=1)
    assert replicated.draws().shape == (200, 2)
    ratio = replicated.summary()["sd"] / dynobs.fit(model, subject, "ml").summary()["sd"]
    np.testing.assert_allclose(ratio, 1, atol=0.25)


def test_an_optimum_on_a_bound_is_said_to_be_there(learner, subject):
    # Following the light more than forced fusion would can only be met by p_common = 1.
    trials = subject.assign(response=subject["visual_nominal"])
    model = learner.with_options(
        fixed={"lapse": 0, "gamma": 0.5, "sigma_auditory": 4, "sigma_prior": 9}
    )
    with pytest.warns(FitWarning, match="lies on a bound: p_common = 1"):
        row = dynobs.fit(model, trials, "ml").summary().iloc[0]
    assert (row["estimate"], row["upper"], row["on_bound"]) == (1, 1, True)
    assert np.isnan(row["sd"])
    assert 0.9 < row["lower"] < 1


def test_a_parameter_without_effect_gets_no_narrow_interval(learner, subject):
    with pytest.warns(FitWarning, match="gamma changes nothing"):
        fit = dynobs.fit(learner, subject.assign(visual_sd=5.0), "ml", bootstrap=20, seed=1)
    gamma = fit.summary().set_index("parameter").loc["gamma"]
    assert (gamma["lower"], gamma["upper"]) == (0, 1)


def test_parameters_that_only_trade_off_are_said_to(subject):
    # One stimulus and two buttons give one number, which cannot settle two parameters.
    model = dynobs.model("causal-inference", buttons=[-1, 3], fixed={"lapse": 0, "prior_mean": 0})
    trials = subject.assign(visual=np.nan, auditory=4.0)
    trials = model.simulate(trials, {"sigma_auditory": 5, "sigma_prior": 9}, seed=1)
    with pytest.warns(FitWarning, match="sigma_prior"):
        dynobs.fit(model, trials, "ml")


@pytest.mark.parametrize("method", ["ml", "mcmc"])
def test_all_parameters_fixed(subject, method):
    values = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "lapse": 0.01}
    fit = dynobs.fit(dynobs.model("instantaneous-learner", fixed=values), subject, method)
    expected = dynobs.model("instantaneous-learner").log_likelihood(subject, values).sum()
    assert fit.summary().empty
    np.testing.assert_allclose(fit.scores().filter(regex="^(w?aic|bic)"), -2 * expected)


def test_masking_keeps_the_history(learner, subject):
    held_out = np.arange(400) % 4 == 0
    masked = dynobs.fit(learner, subject, "ml", weights=~held_out)
    missed = dynobs.fit(learner, subject.assign(response=subject["response"].mask(held_out)), "ml")
    pd.testing.assert_frame_equal(masked.summary(), missed.summary(), rtol=1e-4)
    found = dynobs.cross_validate(learner, subject, test=held_out).iloc[0]
    assert found["n_test"] == 100
    assert found["log_likelihood"] == pytest.approx(masked.log_likelihood()[held_out].sum())


def test_leave_one_out_matches_refitting_by_hand(learner, subject):
    model, trials = (
        learner.with_options(
            fixed={"lapse": 0.02, "gamma": 0.5, "p_common": 0.7, "sigma_prior": 9}
        ),
        subject[:25],
    )
    by_hand = sum(
        dynobs.fit(model, trials, "ml", weights=np.arange(25) != row).log_likelihood()[row]
        for row in range(25)
    )
    for folds in ("leave-one-out", 25):
        found = dynobs.cross_validate(model, trials, folds)["log_likelihood"].item()
        assert found == pytest.approx(by_hand, abs=2e-3)


@pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
def test_a_narrow_best_peak_in_real_trials_is_found(shared_data):
    # Five searches in six climb a broad peak at a flat prior, 46 lower than this one.
    trials = dynobs.read_trials(shared_data / "acerbi2018.csv", columns={"auditory": "vestibular"})
    fit = dynobs.fit(
        dynobs.model("causal-inference", buttons=[-1, 1]), trials.query("subject == '6'"), "ml"
    )
    assert fit.params()["sigma_prior"] < 10
    assert fit.scores()["log_likelihood"].item() > -1441
