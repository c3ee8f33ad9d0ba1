import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import dynobs
from dynobs.studies import recover

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.FitWarning")


def stick(shift, previous_response, rate):
    if not math.isnan(previous_response):
        shift += rate * (2 * previous_response - 1 - shift)
    return shift, shift


STICKY = dynobs.model("sdt").with_learner(
    "sticky", lambda: 0.0, stick, {"rate": (0, 1)}, drives="bias"
)
REPEATING = dynobs.model("glm", formula="stimulus + lag(response)", fixed={"lapse": 0})
REPEATS = {"w_stimulus": 1.0, "w_lag(response)": 0.55}


def stimuli(n, seed=0):
    stimulus = np.random.default_rng(seed).choice([-2.0, -1, -0.5, 0.5, 1, 2], n)
    return pd.DataFrame(
        {"trial": np.arange(n), "stimulus": stimulus, "category": (stimulus > 0) * 1}
    )


def test_a_learner_of_its_own_choices_matches_a_literal_loop():
    table = STICKY.simulate(stimuli(400), {"sigma": 1.5, "rate": 0.3}, seed=1)
    table.loc[[5, 6, 50], "response"] = np.nan
    shift, expected = 0.0, []
    for response in table["response"].shift():
        shift, _ = stick(shift, response, 0.3)
        expected.append(shift)
    found = STICKY.predict(table, {"sigma": 1.5, "rate": 0.3})[1]
    np.testing.assert_allclose(found, ndtr((table["stimulus"] + expected) / 1.5), rtol=1e-9)
    assert "bias" not in STICKY.space(table).names


def test_runs_of_two_responses_are_as_frequent_as_the_markov_chain_says():
    """With no stimulus, the chance of a repeat is logistic(w), however long the runs are."""
    model = dynobs.model("glm", formula="0 + lag(response)")
    for weight in (-1.0, 4.0):
        table = model.simulate(stimuli(20_000), {"w_lag(response)": weight}, seed=2)
        repeats, chance = (table["response"].diff() == 0).mean(), 1 / (1 + math.exp(-weight))
        assert repeats == pytest.approx(chance, abs=4 * math.sqrt(chance * (1 - chance) / 20_000))


def test_simulation_ignores_the_recorded_responses():
    table = stimuli(500)
    first, second = (
        REPEATING.simulate(table.assign(response=each), REPEATS, seed=1)["response"]
        for each in (table["category"], 1 - table["category"])
    )
    assert first.equals(second)


def test_recovery_on_recorded_trials_finds_the_repetition_weight():
    recorded = REPEATING.simulate(stimuli(3000), REPEATS, seed=3)
    found = recover([REPEATING], recorded, REPEATS, replicates=12, seed=1, figures=False)
    estimates = found.tables["estimates"].query("parameter == 'w_lag(response)'")["estimate"]
    assert estimates.mean() == pytest.approx(0.55, abs=0.05)


def test_a_recorded_correct_column_follows_the_simulated_responses():
    model = dynobs.model("glm", formula="stimulus + lag(response):lag(correct)", fixed={"lapse": 0})
    truth, table = {"w_stimulus": 0.5, "w_lag(response):lag(correct)": 1.0}, stimuli(6000)
    table = REPEATING.simulate(table, REPEATS, seed=1)
    table = model.simulate(
        table.assign(correct=table["response"] == table["category"]), truth, seed=2
    )
    assert (table["correct"] == (table["response"] == table["category"])).all()
    assert dynobs.fit(model, table, "ml").params() == pytest.approx(
        truth | {"intercept": 0}, abs=0.12
    )


def peek(state, key):
    return state, key


@pytest.mark.parametrize(
    "column",
    [
        lambda t: t["response"],
        lambda t: np.where(t["response"] == 1, -3.0, 7.0),
        lambda t: (2 * t["response"] - 1) * np.linspace(0.3, 0.9, len(t)),
        lambda t: (t["response"] == t["category"]) * 1.0,
    ],
    ids=["a copy", "key codes", "a signed time", "correctness"],
)
def test_a_column_that_gives_away_the_response_is_refused(column):
    table = REPEATING.simulate(stimuli(300), REPEATS, seed=1)
    table = table.assign(key=column(table))
    peeking = dynobs.model("sdt").with_learner("peeking", lambda: 0.0, peek, drives="bias")
    for model in (peeking, dynobs.model("glm", formula="stimulus * key")):
        for use in (dynobs.fit, dynobs.check_model):
            with pytest.raises(dynobs.InputError, match="'key' gives away the response"):
                use(model, table)


def test_a_perfect_subjects_stimulus_is_no_leak():
    table = stimuli(300).assign(response=lambda t: t["category"], side=lambda t: t["category"])
    assert len(dynobs.model("glm", formula="side").predict(table, {"w_side": 1})) == 300


@pytest.mark.parametrize("term", ["before", "lag(copy)"])
def test_a_column_of_earlier_responses_is_fitted_but_not_replayed(term):
    table = REPEATING.simulate(stimuli(300), REPEATS, seed=1)
    table = table.assign(copy=table["response"], before=table["response"].shift(fill_value=0))
    model = dynobs.model("glm", formula=f"stimulus + {term}")
    params = dynobs.fit(model, table, "ml").params()
    with pytest.raises(dynobs.InputError, match=r"would replay them. Use lag\(response"):
        model.simulate(table, params)
    with pytest.raises(dynobs.InputError, match="would replay them"):
        recover([model], table, replicates=2)


def arouse(level, stimulus, category, rate):
    error = category - 0.5
    return level + rate * (abs(error) + stimulus - level), math.exp(0.1 * level), 0.2 * level, error


def test_a_learner_drives_several_parameters_reports_more_and_combines_with_formulas():
    formulas = {"bias": "lag(response)", "rate": "I(trial / 500)"}
    model = dynobs.model("sdt").with_learner(
        "aroused",
        lambda: 0.0,
        arouse,
        {"rate": (0, 1)},
        drives=["sigma", "bias"],
        reports="prediction_error",
        formulas=formulas,
    )
    params = {"rate": 0.3, "rate:I(trial / 500)": 0.5, "bias:lag(response)": 0.4, "lapse": 0.02}
    table = model.simulate(stimuli(500), params, seed=1)
    beliefs, level = model.beliefs(table, params), 0.0
    previous = (2 * table["response"] - 1).shift(fill_value=0)
    for row, found, before in zip(table.itertuples(), beliefs.itertuples(), previous, strict=True):
        rate = 1 / (1 + 0.7 / 0.3 * math.exp(-0.5 * row.trial / 500))
        level, sigma, bias, error = arouse(level, row.stimulus, row.category, rate)
        expected = sigma, bias + 0.4 * before, error
        assert (found.sigma, found.bias, found.prediction_error) == pytest.approx(expected)
    likelihood = model.with_data_defaults(table).likelihood(table)
    values = likelihood.space.vector(params)
    steps = 1e-5 * np.eye(len(values))
    expected = (likelihood.total(values + steps) - likelihood.total(values - steps)) / 2e-5
    np.testing.assert_allclose(likelihood.gradient(values)[1], expected, rtol=1e-5)


def test_a_users_learner_passes_the_checks_and_is_recovered():
    assert dynobs.check_model(STICKY, stimuli(2000), {"sigma": 1, "rate": 0.4})["passed"].all()
    table = STICKY.simulate(stimuli(5000), {"sigma": 1.5, "rate": 0.4}, seed=1)
    assert dynobs.fit(STICKY, table, "ml").params()["rate"] == pytest.approx(0.4, abs=0.08)


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (STICKY, ["response"]),
        (dynobs.model("action-kernel"), ["response"]),
        (dynobs.model("exponential-prior"), ["response", "category"]),
        (dynobs.model("ideal-observer", learn_from="both"), ["response", "category", "cue"]),
        (dynobs.model("distribution-learner"), ["response", "category", "cue"]),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_a_lost_trial_is_one_that_the_learner_did_not_see(model, columns):
    table = dynobs.design("context-test", trials=400, seed=1)
    table = model.simulate(table, model.example(table), seed=1)
    model, kept = model.with_data_defaults(table), np.random.default_rng(0).random(400) < 0.7
    blank, params = table.assign(**{k: table[k].where(kept) for k in columns}), model.example(table)
    expected = model.log_likelihood(blank, params)[kept]
    np.testing.assert_allclose(model.log_likelihood(table[kept], params), expected, atol=1e-9)
    adjacent = model.with_options(gaps=False).log_likelihood(table[kept], params)
    np.testing.assert_allclose(
        adjacent, model.log_likelihood(table[kept].drop(columns="trial"), params)
    )


def test_beliefs_carry_over_sessions_if_asked():
    table, params = stimuli(100), {"sigma": 1, "learning_rate": 0.2, "prior_weight": 1}
    model, split = dynobs.model("exponential-prior"), table.assign(session=np.arange(100) // 50)
    assert model.beliefs(split, params)["p_positive"][50] == 0.5
    carried = model.with_options(carry_over=True).beliefs(split, params)
    pd.testing.assert_frame_equal(carried, model.beliefs(table, params))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drives": "bais"}, "Did you mean 'bias'"),
        ({"drives": ["bias", "sigma"]}, r"must return \(state, bias, sigma\)"),
        ({"drives": "sigma"}, "That is sigma.*must be above 0"),
        ({"drives": "bias", "fixed": {"bias": 0}}, "Unknown parameter 'bias'"),
    ],
)
def test_mistakes_in_what_is_driven_are_named(options, message):
    with pytest.raises(dynobs.InputError, match=message):
        model = dynobs.model("sdt").with_learner(
            "mine", lambda: 0.0, stick, {"rate": (0, 1)}, **options
        )
        model.simulate(stimuli(50), model.example(stimuli(50)))


def test_counterbalanced_keys_give_away_the_response_too():
    table = pd.concat(stimuli(100, seed).assign(subject=seed) for seed in range(4))
    table = REPEATING.simulate(table, REPEATS, seed=1)
    table["key"] = np.where(table["response"] == table["subject"] % 2, "f", "j")
    with pytest.raises(dynobs.InputError, match="'key' gives away the response"):
        dynobs.fit(dynobs.model("glm", formula="stimulus + key"), table)
