import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs
from reference import static

PARAMS = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "sigma_visual": 3}
BUTTONS = [-10, -5, 0, 5, 10]
STRATEGIES = ["averaging", "selection", "matching"]


def observer(**options):
    return dynobs.model("causal-inference", **options)


def mixed_conditions():
    rows = [
        (a, v, level, report, kind)
        for a, v in [(2.5, -7.5), (5, 5), (-10, 0), (4, None), (None, -3)]
        for level in ("low", "high")
        for report in ("auditory", "visual", "unity")
        for kind in ("buttons", "continuous")
        if (report == "visual" or a is not None) and (report == "auditory" or v is not None)
    ]
    return pd.DataFrame(
        rows, columns=["auditory", "visual", "visual_level", "report", "response_type"]
    )


def test_check_value():
    trial = pd.DataFrame({"auditory": [2.5], "visual": [-7.5]})
    assert observer(buttons=[-1, 1]).predict(trial, PARAMS)[1].item() == pytest.approx(
        0.34875, abs=1e-5
    )


@pytest.mark.parametrize("seed", range(10))
def test_every_report_matches_brute_force_over_the_stated_range(seed):
    rng = np.random.default_rng(seed)
    ends = np.log([[1, 0.5, 3, 0.2], [15, 25, 40, 5]])
    own, other, prior, motor = np.exp(
        ends[0] + np.clip(rng.uniform(-0.3, 1.3, 4), 0, 1) * np.diff(ends, axis=0)[0]
    )
    p_common, place = rng.choice([0.05, 0.3, 0.7, 0.99]), rng.uniform(-15, 15)
    cues = ["auditory", "visual"] if seed % 2 else ["visual", "auditory"]
    trial = pd.DataFrame([[place, place + rng.normal(0, 8), cues[0]]], columns=[*cues, "report"])
    params = {f"sigma_{cues[0]}": own, f"sigma_{cues[1]}": other, "sigma_prior": prior}
    params |= {"p_common": p_common, "sigma_motor": motor}
    brute = static.infer(*trial.iloc[0, :2], own, other, prior, p_common)
    reports = np.quantile(brute.averaged, [0.1, 0.5, 0.8])
    for strategy in STRATEGIES:
        model = observer(buttons=BUTTONS, strategy=strategy)
        expected = static.buttons(brute, strategy, BUTTONS)
        np.testing.assert_allclose(
            model.predict(trial, params).iloc[0], expected, atol=2e-4, rtol=0
        )
        same = model.predict(trial.assign(report="unity"), params)[1].item()
        assert same == pytest.approx(static.same(brute, strategy), abs=2e-4)
        pointed = trial.loc[[0, 0, 0]].assign(response=reports)
        found = np.exp(model.with_options(buttons="continuous").log_likelihood(pointed, params))
        expected = np.array([static.density(brute, strategy, each, motor) for each in reports])
        np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max(), rtol=0)


@pytest.mark.parametrize("strategy", [*STRATEGIES, "fusion", "segregation"])
def test_the_simulator_agrees_with_predict_on_a_mixed_table(strategy):
    conditions, repeats = mixed_conditions(), 4000
    params = PARAMS | {"sigma_visual[low]": 8, "sigma_motor": 1.5, "lapse": 0.05}
    model = observer(buttons=BUTTONS, strategy=strategy, response_range=[-20.1, 20.3])
    expected = model.predict(conditions, params)
    np.testing.assert_allclose(expected.sum(axis=1), 1)
    simulated = model.simulate(pd.concat([conditions] * repeats), params, seed=2)
    responses = simulated["response"].to_numpy().reshape(repeats, -1)
    for drawn, (_, chances) in zip(responses.T, expected.iterrows(), strict=True):
        places = chances.index[chances > 0].to_numpy()
        below = (drawn[:, None] < (places[1:] + places[:-1]) / 2).mean(axis=0)
        assert np.abs(below - chances[places].cumsum()[:-1]).max() < 2.4 / repeats**0.5


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_row_scores_the_same_alone_and_in_a_large_mixed_table(strategy):
    rng, params = np.random.default_rng(1), PARAMS | {"sigma_motor": 0.7, "lapse": 0.02}
    trials = pd.concat([mixed_conditions()] * 60, ignore_index=True)
    trials["visual"] += rng.normal(0, 20, len(trials)) * (trials.index % 3 > 0)
    model = observer(buttons=BUTTONS, strategy=strategy, response_range=[-100, 100])
    trials = model.simulate(trials, params, seed=1)
    together = model.log_likelihood(trials, params)
    for row in rng.choice(len(trials), 40):
        alone = model.log_likelihood(trials.iloc[[row]], params).item()
        assert alone == pytest.approx(together[row], abs=1e-6)


def test_one_cue_and_forced_fusion_have_closed_forms():
    trials = pd.DataFrame({"auditory": [4, 4], "visual": [None, -2], "response": [1.0, 1.0]})
    params = PARAMS | {"sigma_motor": 2}
    every = 1 / 36 + 1 / 9 + 1 / 81
    alone = stats.norm.logpdf(1, 4 * 81 / 117, np.hypot(6 * 81 / 117, 2))
    fused = stats.norm.logpdf(
        1, (4 / 36 - 2 / 9) / every, np.hypot((1 / 36 + 1 / 9) ** 0.5 / every, 2)
    )
    for strategy, changes in [("fusion", {}), *((each, {"p_common": 1}) for each in STRATEGIES)]:
        model = observer(buttons="continuous", strategy=strategy)
        np.testing.assert_allclose(
            model.log_likelihood(trials, params | changes), [alone, fused], atol=1e-6
        )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_likelihoods_are_finite_over_the_whole_support(strategy):
    rng, model = np.random.default_rng(2), observer(buttons=BUTTONS, strategy=strategy)
    trials = model.simulate(mixed_conditions(), PARAMS | {"sigma_motor": 1}, seed=1)
    for _ in range(20):
        params = {name: 10 ** rng.uniform(-2.5, 4) for name in [*PARAMS, "sigma_motor"]}
        params["p_common"] = rng.choice([0, 1e-9, 0.5, 1])
        assert np.isfinite(model.log_likelihood(trials, params)).all(), params


@pytest.mark.parametrize(
    ("options", "rows", "expected"),
    [
        ({}, "report == 'auditory' and visual != visual", {"sigma_auditory", "sigma_prior"}),
        ({"strategy": "segregation"}, "report == 'auditory'", {"sigma_auditory", "sigma_prior"}),
        (
            {"strategy": "fusion"},
            "report == 'auditory'",
            {"sigma_auditory", "sigma_prior", "sigma_visual[high]", "sigma_visual[low]"},
        ),
    ],
)
def test_parameters_that_the_table_cannot_inform_are_left_out(options, rows, expected):
    trials = mixed_conditions().query(f"response_type == 'buttons' and {rows}")
    assert set(observer(**options).space(trials).names) == expected | {"lapse"}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"report": "sound"}, "'sound' is not one of: auditory, visual, unity"),
        ({"report": "unity", "visual": None}, "unity needs both"),
        ({"report": "unity", "response": 5}, "5 is not 1"),
        ({"visual_level": None}, "gives sigma_visual no level"),
    ],
)
def test_bad_rows_are_named(row, message):
    good = {"auditory": 1, "visual": 2, "visual_level": 1, "report": "auditory", "response": 0}
    with pytest.raises(ValueError, match=f"row 1.*{message}"):
        observer().log_likelihood(pd.DataFrame([good, good | row]), PARAMS)
