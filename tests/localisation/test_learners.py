import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs
from reference import beierholm

SHARED = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9}
LEARNERS = {
    "instantaneous-learner": SHARED,
    "exponential-learner": SHARED | {"gamma": 0.25},
    "bayesian-learner": SHARED | {"kappa": 7},
}
each_learner = pytest.mark.parametrize(("name", "params"), LEARNERS.items(), ids=list(LEARNERS))


def four_rows():
    rows = [(5, 0.4, 2.5), (-10, -4.1, 6), (0, 6.2, 14), (15, 8.5, 9)]
    return pd.DataFrame(rows, columns=["auditory", "visual", "visual_sd"]).assign(n_dots=20)


def across(rng, low, high):
    """Log-uniform, with a good share of the draws at the two ends."""
    return low * (high / low) ** np.clip(rng.uniform(-0.4, 1.4), 0, 1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("instantaneous-learner", [0.31540, 0.57597, 0.10621, 0.00238, 0.00003]),
        ("exponential-learner", [0.22847, 0.68960, 0.08075, 0.00115, 0.00003]),
        ("bayesian-learner", [0.26061, 0.64699, 0.09091, 0.00145, 0.00003]),
    ],
)
def test_check_values(name, expected):
    found = dynobs.model(name).predict(four_rows(), LEARNERS[name])
    assert list(found.columns) == [-10, -5, 0, 5, 10]
    np.testing.assert_allclose(found.iloc[1], expected, atol=2e-5)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("name", ["exponential-learner", "bayesian-learner"])
def test_probabilities_match_the_literal_equations_over_the_stated_range(name, seed):
    rng = np.random.default_rng(seed)
    params = {"sigma_auditory": across(rng, 1, 15), "sigma_prior": across(rng, 3, 40)}
    params["p_common"] = rng.choice([0.05, 0.3, 0.7, 0.99])
    params |= {"kappa": across(rng, 1, 100)} if "bayes" in name else {"gamma": rng.random()}
    trials = dynobs.design("jumps", trials=12, n_dots=round(across(rng, 5, 40)), seed=seed)
    options = {"tolerance": 1e-6} if "bayes" in name else {}
    literal = beierholm.infer(trials, params, beierholm.even_noise(6000), **options)
    assert (np.diff(literal.averaged) > 0).all(), "the estimate rises with the internal sound"
    for strategy in ("averaging", "selection", "matching"):
        found = dynobs.model(name, strategy=strategy).predict(trials, params)
        expected = beierholm.by_strategy(literal, strategy, beierholm.histogram)
        np.testing.assert_allclose(found, expected, atol=5e-4, rtol=0)


def test_handing_on_the_mean_belief_agrees_with_observers_who_each_keep_their_own():
    trials, n = dynobs.design("sinusoid", trials=15, n_dots=5, seed=3), 40_000
    params, rng = LEARNERS["bayesian-learner"], np.random.default_rng(0)
    noisy = beierholm.sampled_probabilities(trials, params, rng, n, own_beliefs=True)
    found = dynobs.model("bayesian-learner").predict(trials, params).to_numpy()
    assert (np.abs(found - noisy) < 4.5 * np.sqrt(found * (1 - found) / n) + 1 / n).all()


@each_learner
@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_continuous_densities_match_the_literal_equations(name, params, strategy):
    trials = four_rows().assign(response=[1.0, -7.5, 9.0, 11.0])
    literal = beierholm.infer(trials, params, beierholm.even_noise(40_000))
    model = dynobs.model(name, buttons="continuous", strategy=strategy)
    for motor in (0.3, 4.0):

        def density(estimates, weights, sd=motor):
            reports = trials[["response"]].to_numpy()
            return (weights * stats.norm.pdf(reports, estimates, sd)).mean(axis=1)

        found = np.exp(model.log_likelihood(trials, params | {"sigma_motor": motor}))
        expected = beierholm.by_strategy(literal, strategy, density)
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_unlikely_continuous_reports_keep_their_precision_at_any_ratio_of_the_noises(strategy):
    model = dynobs.model("instantaneous-learner", buttons="continuous", strategy=strategy)
    rng, (z, step) = np.random.default_rng(0), np.linspace(-12, 12, 40_001, retstep=True)
    for _ in range(30):
        trials = four_rows().assign(visual_sd=across(rng, 0.3, 10), response=rng.normal(0, 10, 4))
        params = {name: across(rng, 0.3, 30) for name in ("sigma_auditory", "sigma_prior")}
        params |= {"p_common": rng.uniform(), "sigma_motor": across(rng, 0.1, 10)}

        def density(estimates, weights, sd=params["sigma_motor"], at=trials[["response"]].values):
            return (weights * stats.norm.pdf(at, estimates, sd)) @ stats.norm.pdf(z) * step

        expected = beierholm.by_strategy(beierholm.infer(trials, params, z), strategy, density)
        found, kept = model.log_likelihood(trials, params), expected > 1e-15
        tolerance = 3e-3 if strategy == "selection" else 1e-5  # the grid misplaces selection's step
        np.testing.assert_allclose(found[kept], np.log(expected[kept]), atol=tolerance, rtol=0)


@each_learner
@pytest.mark.parametrize(
    "options",
    [{}, {"strategy": "matching", "buttons": [-8, -1, 3]}, {"buttons": "continuous"}],
    ids=str,
)
def test_the_simulator_agrees_with_predict(name, params, options):
    repeats = 4000
    trials = pd.concat([four_rows()] * repeats).assign(session=np.repeat(range(repeats), 4))
    model = dynobs.model(name, **options).with_data_defaults(four_rows())
    params = params | {"lapse": 0.1, "sigma_motor": 2}
    expected = model.predict(four_rows(), params)
    responses = model.simulate(trials, params, seed=1)["response"].to_numpy().reshape(-1, 4)
    places = expected.columns.to_numpy()
    below = (responses[:, :, None] < (places[1:] + places[:-1]) / 2).mean(axis=0)
    assert np.abs(below - expected.cumsum(axis=1).to_numpy()[:, :-1]).max() < 2.2 / repeats**0.5


@each_learner
@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_likelihoods_are_finite_and_sum_to_one_over_the_whole_support(name, params, strategy):
    rng, model = np.random.default_rng(5), dynobs.model(name, strategy=strategy)
    trials = dynobs.design("jumps", trials=30, n_dots=3, seed=1)
    trials["response"] = rng.choice([-10, -5, 0, 5, 10], 30)
    for _ in range(25):
        extreme = {key: across(rng, 1e-3, 1e4) for key in params}
        extreme |= {key: rng.choice([0, 1e-9, 0.5, 1]) for key in {"p_common", "gamma"} & {*params}}
        assert np.isfinite(model.log_likelihood(trials, extreme)).all(), extreme
        np.testing.assert_allclose(model.predict(trials, extreme).sum(axis=1), 1, atol=1e-3)


@each_learner
def test_the_likelihood_is_smooth(name, params):
    model = dynobs.model(name, fixed={"lapse": 0})
    trials = model.simulate(dynobs.design("sinusoid", trials=400, seed=2), params, seed=2)
    density = dynobs.log_density(model, trials, prior=False)
    line = np.array([params[key] for key in density.names]) * np.linspace(1, 1.02, 200)[:, None]
    assert np.abs(np.diff(density(line), 4)).max() < 1e-5


def test_special_cases_coincide():
    trials = dynobs.design("sinusoid", trials=50, seed=1)
    instant = dynobs.model("instantaneous-learner")
    for name in ("exponential-learner", "variance-learner"):
        forgetful = dynobs.model(name).predict(trials, SHARED | {"gamma": 0})
        np.testing.assert_allclose(forgetful, instant.predict(trials, SHARED), atol=1e-12)
    fusing = instant.with_options(strategy="fusion").predict(trials, SHARED)
    reliability = 20 / 21 / trials[["visual_sd"]].to_numpy() ** 2
    precision = 1 / 36 + 1 / 81 + reliability
    mean = trials[["auditory"]].to_numpy() / 36 + reliability * trials[["visual"]].to_numpy()
    below = stats.norm.cdf([-7.5, -2.5, 2.5, 7.5], mean / precision, 1 / 6 / precision)
    np.testing.assert_allclose(fusing.cumsum(axis=1).iloc[:, :4], below, atol=1e-9)


def test_the_variance_learner_averages_variances():
    trials = dynobs.design("jumps", trials=40, seed=1)
    found = dynobs.model("variance-learner").beliefs(trials, SHARED | {"gamma": 0.6})
    expected = (trials["visual_sd"] ** 2).ewm(alpha=0.4, adjust=False).mean()
    np.testing.assert_allclose(found["visual_variance"], expected)


@each_learner
def test_frames_teach_and_are_not_scored(name, params):
    trials = dynobs.design("sinusoid", trials=5, frames=True, seed=1)
    model, frames = dynobs.model(name), trials["auditory"].isna().to_numpy()
    simulated = model.simulate(trials, params, seed=1)
    assert (simulated["response"].isna() == frames).all()
    assert ((model.log_likelihood(simulated, params) == 0) == frames).all()
    found = model.predict(trials, params)
    assert found[frames].isna().all(axis=None)
    expected = beierholm.converged_probabilities(trials, params, points=5000)
    np.testing.assert_allclose(found[~frames], expected[~frames], atol=5e-4)


@each_learner
def test_beliefs_restart_and_missed_trials_still_teach(name, params):
    model = dynobs.model(name)
    trials = model.simulate(dynobs.design("jumps", 2, 40, seed=1), params, seed=1)
    trials["session"] = np.tile(np.repeat(["a", "b"], 20), 2)
    whole = model.log_likelihood(trials, params)
    apart = [
        model.log_likelihood(part, params) for _, part in trials.groupby(["subject", "session"])
    ]
    np.testing.assert_array_equal(whole, np.concatenate(apart))
    missed = np.arange(80) % 3 == 0
    gappy = model.log_likelihood(trials.assign(response=trials["response"].mask(missed)), params)
    np.testing.assert_array_equal(gappy, np.where(missed, 0, whole))
    shuffled = trials.sample(frac=1, random_state=0)
    np.testing.assert_array_equal(model.log_likelihood(shuffled, params), whole[shuffled.index])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"visual_sd": [2, 0, 3, 4]}, "row 1, column 'visual_sd': 0 is not above 0"),
        ({"n_dots": [20, 20, 1, 20]}, "row 2, column 'n_dots'"),
        ({"visual": [0, 1, 2, np.inf]}, "row 3, column 'visual': inf is not a finite"),
        ({"response": [1, 2, 3, 5]}, "row 0, column 'response': 1 is not one of the default"),
        ({"auditory": [1, None, 3, 5]}, "row 1, column 'response'.*frame"),
        ({"trial": [1, 2, 1, 2]}, "row 2, column 'trial'.*second time"),
    ],
)
def test_bad_rows_are_named(change, message):
    trials = four_rows().assign(response=0).assign(**change)
    with pytest.raises(ValueError, match=message):
        dynobs.model("instantaneous-learner").log_likelihood(trials, SHARED)
