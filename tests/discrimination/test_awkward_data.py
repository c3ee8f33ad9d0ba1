import numpy as np
import pandas as pd
import pytest

import dynobs

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")

MODELS = ["sdt", "dynamic-glm", "ideal-observer"]


@pytest.fixture(scope="module")
def trials():
    design = dynobs.design("context-test", trials=900, seed=1)
    params = {"sigma": 4, "aligned_bias": 1, "lapse": 0.02}
    return dynobs.model("sdt").simulate(design, params, seed=1)


def fit(name, trials, method="ml", **options):
    return dynobs.fit(dynobs.model(name, **options), trials, method=method, seed=1)


def by_the_stimulus(trials):
    return (trials["stimulus"] > 0).astype(float)


@pytest.mark.parametrize("name", MODELS)
def test_both_codings_give_one_likelihood(trials, name):
    model = dynobs.model(name)
    signed = trials.assign(response=2 * trials["response"] - 1, category=2 * trials["category"] - 1)
    found = [model.log_likelihood(each, model.example(trials)) for each in (trials, signed)]
    np.testing.assert_array_equal(*found)


def test_a_missed_trial_still_teaches(trials):
    model, missed = dynobs.model("ideal-observer"), np.arange(len(trials)) % 10 < 3
    full = model.log_likelihood(trials, model.example(trials))
    gaps = trials.assign(response=trials["response"].mask(missed))
    np.testing.assert_allclose(model.log_likelihood(gaps, model.example(trials)), full * ~missed)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("contrasts", [("low", "high"), ("high",)])
def test_separation_is_refused(trials, name, contrasts):
    perfect = trials["contrast"].isin(contrasts)
    table = trials.assign(response=by_the_stimulus(trials).where(perfect, trials["response"]))
    with pytest.raises(dynobs.InputError, match=r"separation.*\[high\]"):
        fit(name, table)


@pytest.mark.parametrize("name", ["sdt", "static-glm"])
def test_near_separation_is_refused(name):
    rng = np.random.default_rng(2)
    stimulus = rng.normal(0, 5, 400)
    table = pd.DataFrame({"stimulus": stimulus, "context": rng.integers(-1, 2, 400)})
    response = (stimulus > 0) * 1.0
    nearest = np.argsort(np.abs(stimulus))[:2]
    response[nearest] = 1 - response[nearest]
    with pytest.raises(dynobs.InputError, match="separation"):
        fit(name, table.assign(response=response))


def test_a_step_with_lapses_is_refused(trials):
    response = by_the_stimulus(trials)
    response[trials.index[trials["stimulus"] == 7.5][:4]] = 0
    with pytest.raises(dynobs.InputError, match="separation"):
        fit("sdt", trials.assign(response=response).drop(columns="contrast"))


def test_a_subject_near_chance_is_flagged_and_does_not_stop_the_fit():
    stimulus = np.repeat([-20, -5, -1, 1, 5, 20], 100)
    response = (stimulus > 0) ^ (np.arange(600) % 100 < np.repeat([36, 35, 33, 33, 35, 36], 100))
    found = fit("sdt", pd.DataFrame({"stimulus": stimulus, "response": response * 1}))
    assert found.notes()["note"].str.contains("sigma is not identified").any()


@pytest.mark.parametrize("name", MODELS)
def test_separation_with_guesses_at_one_level_is_refused(trials, name):
    with pytest.raises(dynobs.InputError, match="separation"):
        fit(name, trials.assign(response=trials["category"]))


@pytest.mark.parametrize(("name", "shift"), [("sdt", "aligned_bias"), ("dynamic-glm", "w_context")])
def test_separation_by_the_context_alone_is_refused(trials, name, shift):
    response = trials["response"].where(trials["context"] == 0, trials["context"] > 0)
    with pytest.raises(dynobs.InputError, match=f"(?=.*separation).*{shift}"):
        fit(name, trials.assign(response=response.astype(float)))


@pytest.mark.parametrize("name", ["sdt", "static-glm"])
def test_priors_keep_separated_data_finite_and_a_note_says_so(trials, name):
    found = fit(name, trials.assign(response=by_the_stimulus(trials)), method="mcmc")
    assert found.summary()["estimate"].abs().max() < 10
    assert found.notes()["note"].str.contains("separat").any()


@pytest.mark.parametrize("name", ["sdt", "static-glm"])
def test_a_steep_observer_with_easy_catch_trials_is_fitted(name):
    design = dynobs.design("context-test", trials=1500, step=1, contrasts="one", seed=3)
    design["stimulus"] *= np.where(design["stimulus"].abs() == 3, 20, 1)
    table = dynobs.model("sdt").simulate(design, {"sigma": 0.8}, seed=3)
    found = fit(name, table).params(1)
    sigma = found["sigma[one]"] if name == "sdt" else 1.8 / found["w_stimulus[one]"]
    assert sigma == pytest.approx(0.8, rel=0.15)


def test_reversed_coding_is_named(trials):
    reversed_trials = trials.assign(response=1 - trials["response"])
    for name in ("sdt", "ideal-observer", "exponential-prior"):
        with pytest.raises(dynobs.InputError, match="looks reversed"):
            fit(name, reversed_trials)
    assert fit("static-glm", reversed_trials).notes()["note"].str.contains("looks reversed").any()


@pytest.mark.parametrize(("name", "shift"), [("sdt", "aligned_bias"), ("dynamic-glm", "w_context")])
def test_contexts_that_never_occur(trials, name, shift):
    assert shift in fit(name, trials[trials["context"] >= 0]).params(1)
    assert shift not in fit(name, trials[trials["context"] == 0]).params(1)
    with pytest.raises(dynobs.InputError, match=f"cannot tell .*{shift}"):
        fit(name, trials[trials["context"] == 1])


@pytest.mark.parametrize("name", MODELS)
def test_all_parameters_may_be_fixed(trials, name):
    params = dynobs.model(name).example(trials)
    expected = dynobs.model(name).log_likelihood(trials, params).sum()
    found = fit(name, trials, fixed=params).scores()["log_likelihood"].item()
    assert found == pytest.approx(expected)


def test_one_response_throughout_is_named(trials):
    with pytest.raises(dynobs.InputError, match="Every response is the same"):
        fit("sdt", trials.assign(response=1))
