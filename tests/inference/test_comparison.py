from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs

EVIDENCE = [[0, 3, 1], [0, -1, 2], [0, 4, 4.5], [0, 2, -1], [0, 5, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("prior", "expected"), [(1, [0.157, 0.628, 0.215]), (1 / 3, [0.154, 0.659, 0.187])]
)
def test_protected_exceedance_check_values(prior, expected):
    found = dynobs.group_selection(EVIDENCE, prior)["protected_exceedance"]
    np.testing.assert_allclose(found, expected, atol=6e-4)


@pytest.mark.parametrize("wins", [(3, 1), (520, 480), (0, 7)])
def test_decisive_subjects_give_a_beta_posterior(wins):
    found = dynobs.group_selection(np.repeat(1e3 * np.eye(2), wins, axis=0)).iloc[0]
    posterior, n = stats.beta(wins[0] + 1, wins[1] + 1), sum(wins)
    equal = stats.binom.pmf(wins[0], n, 0.5)
    risk = equal / (equal + 1 / (n + 1))
    assert found["frequency"] == pytest.approx(posterior.mean())
    assert found["exceedance"] == pytest.approx(posterior.sf(0.5), abs=1e-8)
    assert found["protected_exceedance"] == pytest.approx((1 - risk) * posterior.sf(0.5) + risk / 2)


@pytest.fixture(scope="module")
def rival(study):
    return dynobs.fit("instantaneous-learner", study.sample(frac=1, random_state=1), seed=1)


def by_subject(fits, score):
    return np.column_stack([each.scores().sort_values("subject")[score] for each in fits])


@pytest.mark.parametrize(("asked", "factor"), [(None, 1), ("waic", -0.5)])
def test_compare_sums_the_criterion_and_selects_on_it(posterior, rival, asked, factor):
    fits, name = [rival, posterior], asked or "log_evidence"
    scores, table = by_subject(fits, name), dynobs.compare(fits, asked)
    assert list(table["model"]) == ["instantaneous-learner", "exponential-learner"]
    np.testing.assert_allclose(table[name], scores.sum(axis=0))
    gap = abs(np.subtract(*scores.sum(axis=0)))
    np.testing.assert_allclose(table["delta"], [gap, 0])
    expected = dynobs.group_selection(scores * factor)["protected_exceedance"]
    np.testing.assert_allclose(table["protected_exceedance"], expected)
    pairs = dynobs.compare_pairs(fits, asked)
    np.testing.assert_allclose(pairs["protected_exceedance"], expected)
    np.testing.assert_allclose(pairs["difference"], [gap, -gap])


def test_a_family_has_the_mean_evidence_of_its_models(posterior, rival):
    fits = {"a": posterior, "b": rival, "c": rival}
    a, b, _ = np.exp(by_subject(fits.values(), "log_evidence").T + 400)
    expected = np.log(np.column_stack([(a + b) / 2, b])) - 400
    table = dynobs.compare(fits, families={"mixed": ["a", "b"], "plain": "c"})
    assert list(table["family"]) == ["mixed", "plain"]
    np.testing.assert_allclose(table["log_evidence"], expected.sum(axis=0))
    np.testing.assert_allclose(table["frequency"], dynobs.group_selection(expected)["frequency"])
    for families, message in [
        ({"x": ["a"], "y": ["b"]}, "c is in 0"),
        ({"x": ["a", "b"], "y": ["b", "c"]}, "b is in 2"),
        ({"x": ["a", "b"], "y": ["d"]}, "Unknown model 'd'"),
        ({"x": ["a", "b", "c"]}, "two or more families"),
    ]:
        with pytest.raises(ValueError, match=message):
            dynobs.compare(fits, families=families)


def test_fits_without_an_evidence_are_compared_by_bic():
    stored = dynobs.load(Path(__file__).parent / "stored" / "format-1-posterior.nc")
    assert set(dynobs.compare([stored, stored])["criterion"]) == {"bic"}
    with pytest.raises(ValueError, match="no such score"):
        dynobs.compare([stored, stored], "log_evidence")


def psychometric(biases, n_trials, seed):
    rng = np.random.default_rng(seed)
    stimulus = rng.normal(0, 2, (len(biases), n_trials))
    response = stimulus + np.c_[biases] + rng.standard_normal(stimulus.shape) > 0
    subject = np.repeat(np.arange(len(biases)), n_trials)
    return pd.DataFrame(
        {"subject": subject, "stimulus": stimulus.ravel(), "response": response.ravel() * 1}
    )


@pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
@pytest.mark.parametrize(
    ("settings", "criterion"),
    [({}, None), ({"method": "ml"}, None), ({"hierarchical": True}, "waic")],
)
def test_selection_names_the_model_of_the_majority(settings, criterion):
    trials = psychometric([1] * 6 + [0] * 14, 200, seed=0)
    quick = {"seed": 1, "jobs": 1, "draws": 200, "min_ess": 50, "max_r_hat": 1.2} | settings
    fits = {
        name: dynobs.fit(dynobs.model("sdt", fixed={"lapse": 0} | fixed), trials, **quick)
        for name, fixed in {"unbiased": {"bias": 0}, "biased": {}}.items()
    }
    assert dynobs.compare(fits, criterion)["frequency"][1] == pytest.approx(7 / 22, abs=0.13)


def test_the_coding_of_two_choices_does_not_matter():
    trials, model = psychometric([0], 200, seed=0), dynobs.model("sdt", fixed={"lapse": 0})
    signed = trials.assign(response=2 * trials["response"] - 1)
    table = dynobs.compare([dynobs.fit(model, each, "ml") for each in (trials, signed)])
    assert list(table["delta"]) == [0, 0]


@pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({"buttons": "continuous"}, {}, "densities"),
        ({"buttons": [-10, -5, 0, 5, 10]}, {"response_type": "continuous"}, "densities"),
        ({"buttons": [-15, -10, -5, 0, 5, 10, 15]}, {}, "buttons differ"),
        ({}, {"visual_level": "High"}, "'visual_level' differ"),
    ],
)
def test_other_kinds_of_response_or_input_are_refused(subject, options, columns, message):
    trials = subject[:60].assign(visual_level="low")
    model = dynobs.model("causal-inference", fixed={"sigma_prior": 9, "sigma_visual": 3})
    other = dynobs.fit(model.with_options(**options), trials.assign(**columns), "ml")
    with pytest.raises(ValueError, match=message):
        dynobs.compare([dynobs.fit(model, trials, "ml"), other])


@pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[t["subject"] < 3], "only one of them has subject 3"),
        (lambda t: t.iloc[1:], "they score 400 and 399 responses"),
        (lambda t: t.assign(response=t["response"].mask(t.index % 9 == 0, 0)), "'response' differ"),
        (lambda t: t.assign(auditory=t["auditory"] + 1), "the values of 'auditory' differ"),
    ],
)
def test_fits_of_different_trials_are_refused(posterior, study, change, message):
    with pytest.raises(ValueError, match=f"different trials.*{message}"):
        dynobs.compare([posterior, dynobs.fit("instantaneous-learner", change(study), "ml")])
