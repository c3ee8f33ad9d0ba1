"""The ideal observer, the exponential prior and the distribution learner."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import logit, logsumexp
from scipy.stats import norm

import dynobs

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")

LEVELS = 2.5 * np.arange(-3, 4)
RAMPS = 1 / 7 + np.outer([-1, 0, 1], np.arange(-3, 4)) / 30
TASK = {"levels": LEVELS, "stimulus_probabilities": RAMPS}
PARAMS = {"sigma": 5.0, "hazard": 0.1, "cue_concentration": 0.4}


def literal_threshold(prior, sigma, levels=LEVELS):
    def odds(y):
        joint = np.log(prior) + norm.logpdf(y, levels, sigma)
        return logsumexp(joint[levels > 0]) - logsumexp(joint[levels < 0])

    return brentq(odds, -1e7, 1e7, xtol=1e-13)


def test_thresholds_match_independently_computed_values():
    table = pd.DataFrame({"stimulus": 0.0, "cue": [1, 1, 1, -1, 0]})
    found = dynobs.model("ideal-observer", **TASK).beliefs(table, PARAMS)["threshold"]
    np.testing.assert_allclose(found, [-0.50389, -0.95956, -1.32335, -0.66394, -0.4896], atol=1e-5)


@pytest.mark.parametrize("learn_from", ["cue", "feedback", "both"])
def test_the_filter_matches_enumeration_of_context_paths(learn_from):
    odds, hazard, kappa = np.array([0.15, 0.4, 0.6, 0.9]), 0.23, 0.8
    cue, category = [2, 2, np.nan, 0, 3], [1, np.nan, 0, 0, 1]
    table = pd.DataFrame({"cue": cue, "category": category})
    table = table.assign(stimulus=1.0, category_mean=2.0, category_sd=3.0)
    options = {"contexts": [0, 1, 2, 3], "category_probabilities": odds, "learn_from": learn_from}
    params = {"sigma": 2, "hazard": hazard, "cue_concentration": kappa}
    found = dynobs.model("ideal-observer", **options).beliefs(table, params)
    for row in range(5):
        posterior = np.zeros(4)
        for path in itertools.product(range(4), repeat=row + 1):
            weight = np.prod([hazard / 3 if step else 1 - hazard for step in np.diff(path)])
            for t, context in enumerate(path):
                if learn_from != "feedback" and not np.isnan(cue[t]):
                    weight *= np.exp(kappa * np.cos((cue[t] - context) * np.pi / 2))
                if learn_from != "cue" and t < row and not np.isnan(category[t]):
                    weight *= odds[context] if category[t] else 1 - odds[context]
            posterior[path[-1]] += weight
        posterior /= posterior.sum()
        np.testing.assert_allclose(found.iloc[row, :4], posterior, rtol=1e-10)
        assert found["threshold"][row] == pytest.approx(-13 * logit(posterior @ odds) / 4)


@pytest.mark.parametrize("sigma", [0.01, 0.3, 2, 30, 1000])
def test_thresholds_are_roots_for_uneven_levels_and_any_noise(sigma):
    rng = np.random.default_rng(1)
    levels = np.array([-100, -12, -0.5, 0, 3, 4, 60])
    table = rng.dirichlet(np.full(7, 0.4), 3)
    trials = pd.DataFrame({"stimulus": 0.0, "cue": rng.integers(-1, 2, 12)})
    model = dynobs.model("ideal-observer", levels=levels, stimulus_probabilities=table)
    found = model.beliefs(trials, {"sigma": sigma, "hazard": 0.02, "cue_concentration": 3})
    expected = [literal_threshold(row @ table, sigma, levels) for row in found.to_numpy()[:, :3]]
    np.testing.assert_allclose(found["threshold"], expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("sigma", [0.02, 5])
def test_a_zero_stimulus_can_follow_its_context(sigma):
    levels, table = [-2, 0, 2], [[0.6, 0.25, 0.15], [0.15, 0.25, 0.6]]
    options = {"levels": levels, "stimulus_probabilities": table, "zero_follows_context": True}
    trials = pd.DataFrame({"stimulus": 0.0, "cue": [1, -1]})
    params = {"sigma": sigma, "hazard": 0.5, "cue_concentration": 500}
    found = dynobs.model("ideal-observer", **options).beliefs(trials, params)

    def odds(y):
        joint = np.log([0.15, 0.2 - 0.05, 0.6]) + norm.logpdf(y, levels, sigma)
        return logsumexp(joint[1:]) - joint[0]

    np.testing.assert_allclose(found["p_positive"], [0.8, 0.2])
    np.testing.assert_allclose(found["threshold"], brentq(odds, -99, 99) * np.array([1, -1]))


def test_the_variants_lack_the_knowledge_that_they_should():
    trials = pd.DataFrame({"stimulus": 0.0, "cue": 1, "contrast": ["low", "high"]})
    params = {"sigma[low]": 7, "sigma[high]": 1, "hazard": 0.1, "cue_concentration": 1}
    once = np.exp([-0.5, -0.5, 1]) / np.exp([-0.5, -0.5, 1]).sum() @ RAMPS
    expected = {1: [0, 0], 2: [literal_threshold(once, 5)] * 2}
    expected[3] = [literal_threshold(once, sigma) for sigma in (7, 1)]
    for variant, thresholds in expected.items():
        model = dynobs.model("ideal-observer", variant=variant, **TASK)
        np.testing.assert_allclose(model.beliefs(trials, params)["threshold"], thresholds, 0, 1e-9)
        assert "hazard" not in model.space(trials).names


def test_cue_noise_weakens_the_simulated_bias():
    trials = dynobs.design("context-training", trials=20_000, seed=1).assign(stimulus=0.0)

    def lean(**options):
        model = dynobs.model("ideal-observer", **TASK, **options)
        response = model.simulate(trials, PARAMS, seed=1)["response"]
        return np.mean((2 * response - 1) * trials["context"])

    assert lean(cue_noise=1000) == pytest.approx(lean(), abs=0.025)
    assert abs(lean(cue_noise=0)) < 0.025 < 0.15 < lean()


def test_the_table_supplies_the_distributions():
    trials = dynobs.design("context-test", subjects=2, trials=20_000, cue_validity=0.8, seed=2)
    options = dynobs.model("ideal-observer").with_data_defaults(trials).options
    assert options["learn_from"] == "cue" and options["contexts"] == ["-1", "0", "1"]
    np.testing.assert_allclose(options["stimulus_probabilities"], RAMPS, atol=0.012)


def test_subjects_with_their_own_levels_are_not_pooled():
    wide, narrow = (dynobs.design("context-test", trials=300, step=s, seed=3) for s in (4, 1))
    model = dynobs.model("ideal-observer")
    both = model.predict(pd.concat([wide, narrow.assign(subject=2)]), PARAMS)
    np.testing.assert_allclose(both[300:], model.predict(narrow, PARAMS))


def test_the_exponential_prior_follows_its_recursion():
    rng = np.random.default_rng(4)
    trials = pd.DataFrame({"stimulus": rng.normal(0, 12, 40), "session": np.repeat([1, 2], 20)})
    category = rng.choice([0, 1, np.nan], 40)
    trials = trials.assign(category=category, category_mean=8.0, category_sd=10.0)
    expected, average = [], 0.5
    for row in range(40):
        average = 0.5 if row == 20 else average
        threshold = -(100 + 81) * logit(0.6 * average + 0.2) / 16
        expected.append(0.05 + 0.9 * norm.cdf((trials["stimulus"][row] - threshold) / 9))
        average = average if np.isnan(category[row]) else 0.2 * category[row] + 0.8 * average
    params = {"sigma": 9, "learning_rate": 0.2, "prior_weight": 0.6, "lapse": 0.1}
    found = dynobs.model("exponential-prior").predict(trials, params)[1]
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_the_distribution_learner_follows_its_recursion():
    trials = dynobs.design("context-test", trials=60, cue_validity=0.8, seed=5)
    beliefs = dynobs.model("ideal-observer", **TASK).beliefs(trials, PARAMS).to_numpy()[:, :3]
    expected, estimates = [], np.full(3, 0.5)
    for belief, category in zip(beliefs, trials["category"], strict=True):
        expected.append(belief @ estimates)
        estimates += 0.3 * belief * (category - estimates)
    model = dynobs.model("distribution-learner")
    found = model.beliefs(trials, PARAMS | {"learning_rate": 0.3})["p_positive"]
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.parametrize(
    "name", ["sdt", "dynamic-glm", "ideal-observer", "exponential-prior", "distribution-learner"]
)
def test_batches_cells_and_the_simulator_agree_with_the_likelihood(name):
    trials = dynobs.design("context-training", trials=6000, sessions=2, seed=6)
    plain = dynobs.model(name).with_data_defaults(trials)
    trials = plain.simulate(trials, plain.example(trials), seed=6)
    chance = plain.predict(trials, plain.example(trials))[1]
    for regressor in (np.sign(trials["stimulus"]), trials["context"]):
        error = np.sqrt(regressor**2 @ (chance * (1 - chance)))
        assert abs(regressor @ (trials["response"] - chance)) < 4 * error

    varied = plain.with_options(vary={r.name: "session" for r in plain.declare(None) if not r.off})
    likelihood = varied.likelihood(trials)
    space = likelihood.space
    values = space.quantiles(np.random.default_rng(6).random((19, len(space.names))))
    second = (trials["session"] == "training-2").to_numpy()
    for index in (0, 18):
        params = {
            label.replace(",training-2", "").replace("[training-2]", ""): value
            for label, value in zip(space.names, values[index], strict=True)
            if "training-2" in label
        }
        expected = plain.log_likelihood(trials[second], params)
        np.testing.assert_allclose(likelihood.by_row(values)[second, index], expected, atol=1e-8)


def test_the_assumed_hazard_and_cue_reliability_are_recovered():
    model = dynobs.model("ideal-observer", fixed={"lapse": 0, "bias": 0}, **TASK)
    design = dynobs.design("context-test", trials=12_000, hazard=0.15, contrasts="low", seed=7)
    truth = {"sigma": 8.0, "hazard": 0.1, "cue_concentration": 0.5}
    fit = dynobs.fit(model, model.simulate(design, truth, seed=7), method="ml", seed=7)
    np.testing.assert_allclose(fit.summary()["estimate"], list(truth.values()), rtol=0.5)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, lambda t: t.drop(columns=["cue", "category"]), "needs a column 'cue'"),
        ({}, lambda t: t.assign(cue="red"), "'red' is not one of the contexts"),
        ({}, lambda t: t.assign(context=1, cue=1), "needs from 2 to"),
        ({"contexts": [-1, 0, 1, 2]}, lambda t: t, "Context 2 never occurs"),
        ({}, lambda t: t.assign(category=1 - t["category"]), "looks reversed"),
        ({}, lambda t: t.assign(stimulus=t["stimulus"] + 9, category=1), "both sides of 0"),
        ({"levels": [-1, 1], "stimulus_probabilities": RAMPS}, lambda t: t, "7 columns"),
        ({"stimulus_probabilities": RAMPS * 2}, lambda t: t, "sum to 1"),
    ],
)
def test_a_task_that_makes_no_sense_is_named(options, change, message):
    trials = change(dynobs.design("context-test", trials=200, seed=8))
    with pytest.raises(dynobs.InputError, match=message):
        dynobs.model("ideal-observer", **options).predict(trials, PARAMS)


def test_norton_et_al_s_table_comes_out(shared_data):
    trials, lapse = pd.read_csv(shared_data / "norton2019.csv"), {"lapse": 1e-4}
    rows = [
        ("sdt", {"bias": 0}, [10.9]),
        ("exponential-prior", {"prior_weight": 1}, [9.4, 0.04]),
        ("exponential-prior", {}, [10.0, 0.17, 0.58]),
    ]
    for name, fixed, published in rows:
        fit = dynobs.fit(dynobs.model(name, fixed=fixed | lapse), trials, method="ml", seed=1)
        means = fit.summary().groupby("parameter", sort=False)["estimate"].mean()
        np.testing.assert_allclose(means, published, rtol=0.005, atol=0.01)
