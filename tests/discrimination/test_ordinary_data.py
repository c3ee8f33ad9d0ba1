"""Tables that differ from those that the models' own designs give."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, ndtr

import dynobs
from dynobs.studies import charlton

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.FitWarning")


def staircase(subject, n=200):
    """One up, one down from 45°, with steps that shrink, for an observer with σ = 1."""
    rng, stimulus, rows = np.random.default_rng(subject), 45.0, []
    for trial in range(n):
        response = rng.random() < 0.01 + 0.98 * ndtr(stimulus)
        rows.append((subject, stimulus, float(response)))
        stimulus -= (2 * response - 1) * max(0.5, 8 * 0.85**trial)
    return pd.DataFrame(rows, columns=["subject", "stimulus", "response"])


def test_the_priors_hold_the_truth_on_a_staircase():
    found = dynobs.fit("sdt", pd.concat(map(staircase, range(10))), seed=1).summary()
    by_name = found.set_index("parameter")["estimate"]
    assert by_name["bias"].abs().max() < 0.5
    assert by_name["sigma"].between(0.5, 2).all()


@pytest.mark.parametrize("name", ["sdt", "static-glm", "glm"])
def test_three_easy_trials_move_no_estimate(name):
    design = dynobs.design("context-test", trials=300, step=0.5, contrasts="one", seed=1)
    table = dynobs.model("sdt").simulate(design, {"sigma": 1, "lapse": 0.02}, seed=1)
    easy = table.head(3).assign(stimulus=90.0, response=1.0, session="easy")
    model = dynobs.model(
        name, **({"fixed": {"w_previous_stimulus": 0}} if name == "static-glm" else {})
    )
    before, after = (
        dynobs.fit(model, each, seed=1).predict() for each in (table, pd.concat([table, easy]))
    )
    np.testing.assert_allclose(after[:300], before, atol=0.04)


def test_lapses_do_not_inflate_the_glms_aligned_bias():
    model = dynobs.model("static-glm")
    design = dynobs.design("context-test", trials=20_000, step=10, contrasts="one", seed=1)
    table = model.simulate(design, {"w_stimulus": 0.25, "w_context": 0.75, "lapse": 0.12}, seed=1)
    fit = dynobs.fit(model, table, "ml")
    assert fit.params()["lapse"] == pytest.approx(0.12, abs=0.02)
    assert charlton.aligned_bias(fit)["aligned_bias"][0] == pytest.approx(3, abs=0.4)


def test_history_does_not_cross_a_gap():
    model = dynobs.model("static-glm", fixed={"lapse": 0})
    design = dynobs.design("context-test", trials=20_000, contrasts="one", seed=1)
    table = model.simulate(design, {"w_stimulus": 0.3, "w_previous_response": 1.0}, seed=1)
    kept = table[np.random.default_rng(1).random(len(table)) < 0.7]
    assert dynobs.fit(model, kept, "ml").params()["w_previous_response"] == pytest.approx(
        1, abs=0.08
    )


@pytest.mark.parametrize("name", ["sdt", "static-glm", "dynamic-glm"])
def test_two_contexts_coded_0_and_1_are_refused(name):
    design = dynobs.design("context-test", trials=900, seed=1).query("context != 0")
    table = dynobs.model("sdt").simulate(design, {"sigma": 4, "aligned_bias": 1}, seed=1)
    table = table.assign(context=(table["context"] + 1) // 2)
    with pytest.raises(dynobs.InputError, match="--map context:0=-1"):
        dynobs.fit(name, table, "ml")
    assert dynobs.fit(dynobs.model(name, neutral_context=True), table, "ml").subjects


@pytest.mark.parametrize(
    "priors", [{"prior_weight": "uniform(-1, 1)"}, {"sigma": "normal(0, 5)"}], ids=str
)
def test_a_prior_outside_the_range_is_refused(priors):
    table = dynobs.design("context-test", trials=100, seed=1).assign(
        response=lambda t: t["category"]
    )
    with pytest.raises(dynobs.InputError, match="reaches outside the range"):
        dynobs.fit(dynobs.model("exponential-prior", priors=priors), table)


def test_a_prior_beyond_the_usual_limits_is_not_cut():
    model = dynobs.model("sdt", priors={"bias": "uniform(-1000, 1000)"})
    assert model.space(pd.DataFrame({"stimulus": [-1.0, 1.0]})).upper[0] > 999


def test_predictions_for_some_levels_take_the_whole_fits_values():
    design = dynobs.design("context-test", trials=600, seed=1)
    fit = dynobs.fit("sdt", dynobs.model("sdt").simulate(design, {"sigma": 4}, seed=1), "ml")
    low = design[design["contrast"] == "low"]
    pd.testing.assert_frame_equal(
        fit.model.predict(low, fit.params()), fit.predict().loc[low.index]
    )
    with pytest.raises(dynobs.InputError, match=r"Did you mean 'sigma\[low\]'"):
        fit.model.predict(low, {"sigma": 3, "sigma[lwo]": 5})


CURVES = {
    "normal": lambda x: ndtr((x - 7) / 0.7),
    "logistic": lambda x: expit((x - 7) / 0.7),
    "gumbel": lambda x: 1 - 0.5 ** np.exp((x - 7) / 0.7),
    "weibull": lambda x: 1 - 0.5 ** ((x / 7) ** (1 / 0.7)),
}


@pytest.mark.parametrize("shape", CURVES)
def test_each_shape_has_its_closed_form_with_a_floor_and_unequal_lapses(shape):
    model = dynobs.model("sdt", shape=shape, free=["guess", "lapse_bias"])
    table = pd.DataFrame({"stimulus": np.tile(np.linspace(0, 12, 25), 40)})
    params = {"sigma": 0.7, "guess": 0.25, "lapse": 0.1, "lapse_bias": 0.3}
    params["bias"] = -np.log(7) if shape == "weibull" else -7
    expected = 0.03 + 0.9 * (0.25 + 0.75 * CURVES[shape](table["stimulus"]))
    np.testing.assert_allclose(model.predict(table, params)[1], expected, rtol=1e-9)
    assert dynobs.check_model(model, table, params)["passed"].all()


def correct_or_not(floor, seed=0):
    stimulus = np.repeat(np.arange(1.0, 11), 60)
    chance = floor + (1 - floor) * CURVES["normal"](stimulus)
    return pd.DataFrame(
        {"stimulus": stimulus, "response": np.random.default_rng(seed).random(600) < chance}
    )


@pytest.mark.parametrize("floor", [1 / 2, 1 / 4])
def test_correct_answers_need_their_floor(floor):
    table = correct_or_not(floor)
    with pytest.raises(dynobs.InputError, match=f"--fix guess={floor}"):
        dynobs.fit("sdt", table)
    fit = dynobs.fit(dynobs.model("sdt", fixed={"guess": floor, "lapse": 0}), table, "ml")

    def loss(point):
        chance = floor + (1 - floor) * ndtr((table["stimulus"] + point[0]) / point[1])
        return -np.log(np.where(table["response"], chance, 1 - chance)).sum()

    expected = minimize(loss, [-7, 1], method="Nelder-Mead", options={"xatol": 1e-6}).x
    np.testing.assert_allclose(list(fit.params().values()), expected, atol=1e-3)


def test_a_curve_whose_lower_half_was_not_shown_has_no_floor():
    table = pd.concat(correct_or_not(0, seed).assign(subject=seed) for seed in range(20))
    assert not dynobs.fit("sdt", table.query("stimulus >= 7"), seed=1).failures


def outcomes(n=3000):
    rng = np.random.default_rng(0)
    odds = np.repeat(rng.choice([0.2, 0.8], n // 30), 30)
    return pd.DataFrame({"category": (rng.random(n) < odds) * 1})


def test_a_prediction_task_needs_no_stimulus():
    model = dynobs.model("exponential-prior", fixed={"prior_weight": 1, "lapse": 0})
    truth = {"inverse_temperature": 1.5, "learning_rate": 0.2}
    table = model.simulate(outcomes(), truth, seed=1)
    average = pd.Series([0.5, *table["category"][:-1]]).ewm(alpha=0.2, adjust=False).mean()
    expected = average**1.5 / (average**1.5 + (1 - average) ** 1.5)
    np.testing.assert_allclose(model.predict(table, truth)[1], expected, rtol=1e-8)
    assert dynobs.fit(model, table, "ml").params() == pytest.approx(truth, rel=0.15)


def test_a_stimulus_under_another_name_is_not_taken_for_a_prediction_task():
    table = outcomes(600)
    seen = table["category"] - 0.5 + np.random.default_rng(1).normal(0, 0.6, 600)
    with pytest.raises(dynobs.InputError, match="--column stimulus="):
        dynobs.fit("exponential-prior", table.assign(tilt=seen, response=seen > 0))


def test_the_action_kernel_on_mice(shared_data):
    """The values are those of an independent prototype."""
    fit = dynobs.fit("action-kernel", pd.read_csv(shared_data / "ibl2021.csv"), "ml")
    np.testing.assert_allclose(fit.scores()["log_likelihood"], [-8195.0, -10689.8], atol=0.5)
    rates = fit.summary().query("parameter == 'learning_rate'")["estimate"]
    np.testing.assert_allclose(rates, [0.186, 0.181], atol=0.002)
