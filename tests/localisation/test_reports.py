"""Every learner takes every kind of report, strategy and bias that the static observer does."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs
from dynobs.models.localisation.base import STRATEGIES, Localiser
from dynobs.models.registry import BUILT_IN
from reference import beierholm, static

BUTTONS = [-10, -5, 0, 5, 10]
VALUES = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "sigma_visual": 3, "lapse": 0.05}
VALUES |= {"gamma": 0.25, "kappa": 7, "hazard": 0.1, "sigma_typical": 7, "sigma_motor": 1.5}
VALUES |= {"criterion": 8, "rate": 0.1, "decay": 0.2}
SHIFTS = {"prior_mean": 2, "auditory_bias": -1.5, "auditory_gain": 1.3}
SHIFTS |= {"visual_bias": 0.5, "visual_gain": 0.9}
MODELS = [name for name, each in BUILT_IN.items() if issubclass(each, Localiser)]
RULES = ["exponential-learner", "bayesian-learner", "grid-learner"]  # one for each kind of belief


def values_for(model, trials, **more):
    return {name: (VALUES | SHIFTS | more)[name] for name in model.space(trials).names}


def mixed_trials(n, seed=1):
    """All reports and devices, with some sounds and some lights alone."""
    rng, trials = np.random.default_rng(seed), dynobs.design("jumps", trials=n, seed=seed)
    place = np.arange(n)
    trials["auditory"] += rng.normal(0, 5, n)
    trials["report"] = np.array(["auditory", "visual", "unity"])[place % 3]
    trials["response_type"] = np.array(["buttons", "continuous"])[place % 2]
    trials.loc[np.isin(place % 24, [0, 9]), ["visual", "visual_sd", "n_dots"]] = np.nan
    trials.loc[np.isin(place % 24, [4, 13]), "auditory"] = np.nan
    return trials


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", RULES[:2])
def test_visual_and_unity_reports_match_the_literal_equations(name, seed):
    rng = np.random.default_rng(seed)
    params = {"sigma_auditory": rng.uniform(1, 15), "sigma_prior": rng.uniform(3, 40)}
    params["p_common"] = [0.05, 0.3, 0.7, 0.99, 1, 0.5][seed]
    params |= {"kappa": rng.uniform(1, 100)} if "bayes" in name else {"gamma": rng.random()}
    trials = dynobs.design("jumps", trials=10, n_dots=int(rng.integers(5, 40)), seed=seed)
    options = {"tolerance": 1e-6} if "bayes" in name else {}
    literal = beierholm.infer(trials, params, beierholm.even_noise(10_000), **options)
    light, buttons = literal._replace(apart=literal.seen), np.linspace(-12, 12, 25)
    reports = np.quantile(light.averaged, 0.7, axis=1) + 0.3
    pointed = trials.assign(report="visual", response=reports)
    for strategy in ("averaging", "selection", "matching"):
        model = dynobs.model(name, strategy=strategy, buttons=buttons)
        expected = beierholm.by_strategy(
            light, strategy, lambda s, w: beierholm.histogram(s, w, buttons)
        )
        found = model.predict(trials.assign(report="visual"), params)
        np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0)
        same = literal.common if strategy == "matching" else literal.common > 0.5
        found = model.predict(trials.assign(report="unity"), params)[1]
        np.testing.assert_allclose(found, same.mean(axis=1), atol=5e-4, rtol=0)
        for motor in (0.2, 3.0):
            expected = beierholm.by_strategy(
                light,
                strategy,
                lambda s, w, sd=motor: (w * stats.norm.pdf(reports[:, None], s, sd)).mean(axis=1),
            )
            found = model.with_options(buttons="continuous").log_likelihood(
                pointed, params | {"sigma_motor": motor}
            )
            np.testing.assert_allclose(np.exp(found), expected, atol=5e-4, rtol=2e-3)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("name", [*RULES, "recalibration-learner"])
def test_the_noisy_simulator_agrees_with_predict(name, strategy):
    trials, repeats = mixed_trials(14), 500 if name == "grid-learner" else 2000
    model = dynobs.model(name, buttons=BUTTONS, strategy=strategy)
    model = model.with_data_defaults(trials)
    params = values_for(model, trials)
    expected = model.predict(trials, params)
    np.testing.assert_allclose(expected.sum(axis=1), 1, atol=1e-4)
    repeated = pd.concat([trials] * repeats).assign(session=np.repeat(range(repeats), len(trials)))
    responses = model.simulate(repeated, params, seed=1)["response"].to_numpy().reshape(repeats, -1)
    for drawn, (_, chances) in zip(responses.T, expected.iterrows(), strict=True):
        places = chances.index[chances > 0].to_numpy()
        below = (drawn[:, None] < (places[1:] + places[:-1]) / 2).mean(axis=0)
        assert np.abs(below - chances[places].cumsum()[:-1]).max() < 2.4 / repeats**0.5


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("name", RULES[:2])
def test_every_report_is_finite_over_the_whole_support(name, strategy):
    trials, model = mixed_trials(24), dynobs.model(name, buttons=BUTTONS, strategy=strategy)
    trials = model.simulate(trials, values_for(model, trials), seed=1)
    likelihood = model.with_data_defaults(trials).likelihood(trials)
    space, rng = likelihood.space, np.random.default_rng(0)
    usual = space.quantiles(rng.random((32, len(space.names))))
    ends = np.where(rng.random(usual.shape) < 0.5, space.lower, space.upper)
    assert np.isfinite(likelihood.total(np.where(rng.random(usual.shape) < 0.5, ends, usual))).all()
    alone = [likelihood.total(values[None])[0] for values in usual[:4]]
    assert likelihood.total(usual)[:4] == pytest.approx(alone, abs=1e-5)


def presentations(count, reports, **columns):
    """Each is the only trial of its session."""
    table = pd.DataFrame(
        {"session": np.repeat(range(count), len(reports)), "report": reports * count}
    )
    cloud = {"auditory": 4.0, "visual": -3.0, "visual_sd": 4.0, "n_dots": 10, "presentation": 1}
    return table.assign(**cloud | columns)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_three_reports_of_a_presentation_match_the_noisy_simulator(strategy):
    buttons, reports, count = [-4, -1.5, 3], ["visual", "unity", "auditory"], 30_000
    model = dynobs.model("exponential-learner", buttons=buttons, strategy=strategy)
    outcomes = np.array([*product(buttons, (0, 1), buttons)])
    every = presentations(len(outcomes), reports, response=outcomes.ravel())
    params = values_for(model, every, lapse=0.15)
    expected = np.exp(model.log_likelihood(every, params).reshape(-1, 3).sum(axis=1))
    assert expected.sum() == pytest.approx(1, abs=1e-6)
    drawn = model.simulate(presentations(count, reports), params, seed=1)["response"]
    counts = (drawn.to_numpy().reshape(-1, 1, 3) == outcomes).all(axis=2).sum(axis=0)
    assert stats.chisquare(counts, count * expected / expected.sum()).pvalue > 1e-3


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_two_pointed_places_and_unity_match_the_literal_equations(strategy):
    model = dynobs.model("exponential-learner", buttons="continuous", strategy=strategy)
    for heard, seen, same in [(0.5, -1, 1), (6, -3, 0), (-1, 0.5, 1), (2, -2, 0)]:
        trials = presentations(1, ["auditory", "visual", "unity"], response=[heard, seen, same])
        params = values_for(model, trials, lapse=0)
        literal = beierholm.infer(trials[:1], params, beierholm.even_noise(200_000))
        common = literal.common if strategy == "matching" else literal.common > 0.5
        weight, expected = literal.common if strategy == "averaging" else same, 1.0 * common
        expected = expected if same else 1 - expected
        for report, apart in [(heard, literal.apart), (seen, literal.seen)]:
            expected = expected * stats.norm.pdf(
                report, apart + weight * (literal.fused - apart), 1.5
            )
        found = np.exp(model.log_likelihood(trials, params).sum())
        assert found == pytest.approx(expected.mean(), rel=2e-3)


def assert_gradient_is_exact(model, trials):
    params = values_for(model, trials)
    trials = model.simulate(trials, params, seed=1).drop(index=[6, 7])
    likelihood = model.with_data_defaults(trials).likelihood(trials)
    values = likelihood.space.vector(params)
    steps = 1e-5 * np.diag(values)
    slopes = (likelihood.total(values + steps) - likelihood.total(values - steps)) / (2e-5 * values)
    total, gradient = likelihood.gradient(values)
    # The variational searches stop early, at errors of about 1e-5 a trial.
    assert total == pytest.approx(likelihood.total(values[None])[0], abs=1e-3)
    np.testing.assert_allclose(gradient * values, slopes * values, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_of_every_model_equals_finite_differences(name):
    assert_gradient_is_exact(
        dynobs.model(name, buttons=BUTTONS), dynobs.design("jumps", trials=50, seed=1)
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_gradient_of_every_report_equals_finite_differences(strategy):
    model = dynobs.model("causal-inference", buttons=BUTTONS, strategy=strategy, free=list(SHIFTS))
    assert_gradient_is_exact(model, mixed_trials(72))


@pytest.mark.parametrize("name", [*RULES, "causal-inference"])
def test_a_bias_a_gain_and_the_prior_mean_equal_moved_stimuli(name):
    trials = mixed_trials(48)
    if name in RULES:  # each kind of report is compiled apart
        trials = trials.dropna().assign(report="auditory", response_type="buttons", trial=range(40))
    model = dynobs.model(name, buttons=BUTTONS, response_range=[-30, 30], free=list(SHIFTS))
    params = values_for(model, trials)
    trials = model.simulate(trials, params, seed=1)
    moved = trials.assign(
        auditory=1.3 * trials["auditory"] - 1.5 - 2,
        visual=0.9 * trials["visual"] + 0.5 - 2,
        response=trials["response"] - 2 * (trials["report"] != "unity"),
    )
    plain = dynobs.model(name, buttons=np.array(BUTTONS) - 2, response_range=[-32, 28])
    np.testing.assert_allclose(
        model.log_likelihood(trials, params),
        plain.log_likelihood(moved, values_for(plain, moved)),
        atol=1e-6,
    )


@pytest.mark.parametrize("name", [*RULES, "causal-inference"])
def test_each_auditory_level_has_its_own_noise(name):
    trials = dynobs.design("jumps", trials=6, seed=1).assign(session=[1, 1, 1, 2, 2, 2])
    model, levels = dynobs.model(name), {"sigma_auditory[low]": 12, "sigma_auditory[high]": 3}
    params = values_for(model, trials)
    rest = {key: value for key, value in params.items() if key != "sigma_auditory"}
    found = model.predict(trials.assign(auditory_level=["low"] * 3 + ["high"] * 3), rest | levels)
    for rows, sd in [(slice(3), 12), (slice(3, 6), 3)]:
        alone = model.predict(trials[rows], rest | {"sigma_auditory": sd})
        np.testing.assert_allclose(found[rows], alone, atol=1e-7)


def test_counts_of_flashes_and_beeps_match_brute_force():
    model = dynobs.model("causal-inference", buttons=range(5), free=["prior_mean"])
    params = {"sigma_auditory": 0.3, "sigma_visual": 0.7, "sigma_prior": 1.5, "p_common": 0.6}
    trial = pd.DataFrame({"auditory": [3], "visual": [1], "report": "visual"})
    brute = static.infer(1 - 1.8, 3 - 1.8, 0.7, 0.3, 1.5, 0.6)
    expected = static.buttons(brute, "averaging", np.arange(5) - 1.8)
    found = model.predict(trial, params | {"prior_mean": 1.8})
    np.testing.assert_allclose(found.iloc[0], expected, atol=2e-4)


def test_recalibration_is_the_static_observer_with_a_bias_worked_out_by_hand():
    trials = mixed_trials(40).assign(session=np.arange(40) // 30)
    model = dynobs.model("recalibration-learner", buttons=BUTTONS, free=["resting_bias"])
    params = values_for(model, trials, resting_bias=1.0)
    trials = model.simulate(trials, params, seed=1)
    biases, lost = [], [11, 12]
    for row in trials.itertuples():
        shift = 0.0 if row.Index in (0, 30) else shift  # noqa: F821
        biases.append(1.0 + shift)
        discrepancy = np.nan_to_num(row.visual - row.auditory - biases[-1])
        shift = 0.8 * (shift + 0.1 * discrepancy * (row.Index not in lost))
    trials, biases = trials.drop(index=lost), np.delete(biases, lost)
    np.testing.assert_allclose(model.beliefs(trials, params)["auditory_bias"], biases)
    options = model.with_data_defaults(trials).options | {"free": []}
    plain = dynobs.model("causal-inference", **options)
    moved = trials.assign(auditory=trials["auditory"] + biases)
    expected = plain.log_likelihood(moved, values_for(plain, moved))
    np.testing.assert_allclose(model.log_likelihood(trials, params), expected, atol=1e-9)


def test_beliefs_drift_through_lost_trials():
    """Three steps of a random walk are one with a third of the precision, and so for a hazard."""
    trials = dynobs.design("jumps", trials=8, seed=1)
    gappy = trials.assign(trial=[1, 2, 3, 4, 7, 8, 9, 10])
    marked = trials.assign(step=np.where(trials.index == 4, "long", "short"))
    for name, own, long in [
        ("bayesian-learner", "kappa", 7 / 3),
        ("grid-learner", "kappa", 7 / 3),
        ("change-point-learner", "hazard", 1 - 0.9**3),
    ]:
        model = dynobs.model(name)
        params = values_for(model, trials)
        found = model.beliefs(gappy, params)
        stepped = model.with_options(vary={own: "step"})
        expected = stepped.beliefs(marked, params | {f"{own}[long]": long})
        np.testing.assert_allclose(found, expected, rtol=1e-4)
        adjacent = model.with_options(gaps=False).beliefs(gappy, params)
        np.testing.assert_array_equal(adjacent, model.beliefs(trials, params))
        assert not np.allclose(found, adjacent, rtol=1e-3)
