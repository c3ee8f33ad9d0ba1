"""The predictive checks: quiet for a true model, and right about what a false one misses."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import dynobs
from dynobs.inference.criticism.columns import kinds_of_report
from dynobs.inference.criticism.residuals import Residuals, check_residuals

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")


def observer(rng, n=1000, repetition=0.0, drift=0.0):
    """A logistic observer's trials, and its probabilities given its own past choices."""
    stimulus, chances, responses = rng.choice([-3.0, -1, -0.3, 0.3, 1, 3], n), [], []
    for trial, (x, u) in enumerate(zip(stimulus, rng.random(n), strict=True)):
        last = 2 * responses[-1] - 1 if trial else 0
        chances.append(special.expit(x + repetition * last + drift * (trial / n - 0.5)))
        responses.append(int(u < chances[-1]))
    table = {"trial": np.arange(n), "stimulus": stimulus, "category": 1 * (stimulus > 0)}
    predicted = pd.DataFrame({0: 1 - np.array(chances), 1: chances})
    return pd.DataFrame(table | {"response": responses}), predicted


def checked(trials, predicted, name="sdt"):
    return check_residuals(kinds_of_report(trials, dynobs.model(name)), predicted)


def test_one_large_bin_gives_the_textbook_chi_square():
    chances, chosen = np.tile([0.7, 0.3], (10_000, 1)), np.arange(10_000) < 3100
    found, by_chance = Residuals.of(np.arange(2.0), chances, 1 * chosen).chi_square(0 * chosen)
    assert found == pytest.approx(stats.chisquare([6900, 3100], [7000, 3000])[0], rel=1e-3)
    assert by_chance == pytest.approx(1, rel=1e-3)


def test_p_values_hold_for_an_observer_who_repeats_choices():
    """With the true probabilities, which is the worst case: fitting only shrinks residuals."""
    rng = np.random.default_rng(1)
    found = [checked(*observer(rng, 400, repetition=1.5)) for _ in range(150)]
    assert np.mean([each["misfit"].any() for each in found]) <= 0.05
    assert 0.01 < (pd.concat(found)["p_value"] < 0.05).mean() < 0.07


@pytest.mark.parametrize(
    ("truth", "cause"), [({"repetition": 0.7}, "the previous response"), ({"drift": 3}, "time")]
)
def test_a_misfit_is_named(truth, cause):
    fit = dynobs.fit("sdt", observer(np.random.default_rng(2), **truth)[0], "ml")
    assert fit.checks().set_index("against")["misfit"][cause]
    assert cause in fit.notes().query("serious")["note"].iloc[0]
    assert not fit.notes(checks=False)["serious"].any()


def test_the_explained_share_is_that_of_the_true_models_deviance():
    trials, predicted = observer(np.random.default_rng(3), 20_000, repetition=0.6)
    fit, response = dynobs.fit("sdt", trials, "ml"), trials["response"]
    null, best = (
        stats.bernoulli.logpmf(response, p).sum() for p in (response.mean(), predicted[1])
    )
    expected = (fit.scores()["log_likelihood"][0] - null) / (best - null)
    assert expected < 0.92
    assert fit.checks()["explained"][0] == pytest.approx(expected, abs=0.01)


def test_pooled_residuals_show_what_no_single_subject_does():
    rng = np.random.default_rng(4)
    parts = [observer(rng, 200, repetition=0.2)[0].assign(subject=n) for n in range(25)]
    failed = dynobs.fit("sdt", pd.concat(parts), "ml", jobs=1).checks().query("misfit")
    assert "(all subjects)" in set(failed["subject"])
    assert failed["subject"].nunique() < 6


def test_the_pull_of_a_prior_is_no_misfit():
    """Each posterior median of the lapse is above 0, which many subjects together would show."""
    trials = dynobs.design("context-test", 60, 100, seed=1)[["subject", "trial", "stimulus"]]
    trials = dynobs.model("sdt").simulate(trials, {"sigma": 3}, seed=1)
    checks = dynobs.fit("sdt", trials, seed=1, jobs=1).checks()
    assert not checks.query("subject == '(all subjects)'")["misfit"].any()


def test_counts_and_sorted_rows_have_no_history():
    trials = observer(np.random.default_rng(5))[0][["stimulus", "response"]]
    counts = trials.value_counts().sort_index().reset_index()
    rows = dynobs.fit("sdt", trials.sort_values(["stimulus", "response"]), "ml").checks()
    counted = dynobs.fit("sdt", counts, "ml", weights=counts["count"]).checks()
    assert list(rows["against"]) == ["the prediction", "the stimulus"]
    np.testing.assert_allclose(counted["chi_square"], rows["chi_square"], rtol=1e-3)


def test_masked_responses_are_not_checked():
    trials = observer(np.random.default_rng(6))[0]
    spoilt = trials["trial"] >= 700
    trials.loc[spoilt, "response"] = 1
    assert dynobs.fit("sdt", trials, "ml").checks()["misfit"].any()
    assert not dynobs.fit("sdt", trials, "ml", weights=~spoilt).checks()["misfit"].any()


def test_pointing_that_is_too_scattered_fails_the_check_of_spread():
    model = dynobs.model("causal-inference", buttons="continuous", response_range=[-40, 40])
    trials = pd.DataFrame({"auditory": np.tile([-10.0, 0, 10], 200), "visual": 0.0})
    values = {"sigma_auditory": 3, "sigma_visual": 2, "sigma_prior": 15, "p_common": 0.5}
    predicted = model.predict(trials, values | {"sigma_motor": 2})
    for motor, wrong in ((2, False), (3.5, True)):
        pointed = model.simulate(trials, values | {"sigma_motor": motor}, seed=1)
        found = checked(pointed.assign(stimulus="a.wav"), predicted, model.name).set_index(
            "against"
        )["misfit"]
        assert found["the prediction (in spread)"] == wrong


def test_notes_name_estimates_that_rest_on_the_prior_or_trade_off():
    trials = observer(np.random.default_rng(7), 600)[0]
    narrow = dynobs.model("sdt", priors={"sigma": "lognormal(4, 0.05)"})
    assert dynobs.fit("sdt", trials, seed=1).notes().empty
    notes = dynobs.fit(narrow, trials, seed=1).notes()["note"]
    assert "The estimate of sigma depends much on its prior." in set(notes)
    # Near the top of the curve, a shift does the same as a steeper slope.
    tail = pd.DataFrame({"stimulus": np.tile([2.0, 2.5, 3.0], 700)})
    model = dynobs.model("sdt", fixed={"lapse": 0})
    tail = model.simulate(tail, {"sigma": 2, "bias": 0}, seed=1)
    for method in ("ml", "mcmc"):
        notes = dynobs.fit(model, tail, method, seed=1).notes()["note"]
        assert notes.str.contains("trade off").any()
