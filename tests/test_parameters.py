import numpy as np
import pytest
from scipy import stats

import dynobs
from dynobs.parameters import Prior

PARAMS = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "gamma": 0.3}


@pytest.fixture(scope="module")
def trials():
    table = dynobs.design("sinusoid", trials=60, seed=1).assign(hand=["left", "right"] * 30)
    return learner().simulate(table, PARAMS, seed=1)


def learner(**options):
    return dynobs.model("exponential-learner", **options)


def test_varying_gives_each_level_its_own_value(trials):
    varied = learner(vary={"sigma_auditory": "hand"})
    found = varied.log_likelihood(trials, PARAMS | {"sigma_auditory[right]": 3})
    narrow = learner().log_likelihood(trials, PARAMS | {"sigma_auditory": 3})
    usual = learner().log_likelihood(trials, PARAMS)
    np.testing.assert_array_equal(found, np.where(trials["hand"] == "right", narrow, usual))


def test_fixing_and_tying_remove_free_parameters(trials):
    model = learner(
        vary={"sigma_auditory": "hand"},
        tied={"sigma_prior": "sigma_auditory[left]"},
        fixed={"lapse": 0.1, "sigma_auditory[right]": 6},
    )
    assert model.space(trials).names == ["sigma_auditory[left]", "p_common", "gamma"]
    found = model.log_likelihood(trials, {"sigma_auditory": 6, "p_common": 0.7, "gamma": 0.3})
    expected = learner().log_likelihood(trials, PARAMS | {"sigma_prior": 6, "lapse": 0.1})
    np.testing.assert_array_equal(found, expected)


def test_sharing_merges_a_parameters_usual_levels(trials):
    table = trials.assign(visual_level=trials["hand"])
    assert "sigma_visual[left]" in dynobs.model("causal-inference").space(table).names
    shared = dynobs.model("causal-inference", shared=["sigma_visual"])
    assert "sigma_visual" in shared.space(table).names


@pytest.mark.parametrize(
    ("given", "same"),
    [
        ("normal(1, 2)", stats.norm(1, 2)),
        ("lognormal(3, 0.5)", stats.lognorm(0.5, scale=3)),
        ("uniform(0.1, 0.9)", stats.uniform(0.1, 0.8)),
        ("beta(2, 5)", stats.beta(2, 5)),
        (stats.gamma(3, scale=0.2), stats.gamma(3, scale=0.2)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_priors_match_scipy_and_survive_as_text(given, same):
    prior, points = Prior.of(str(Prior.of(given))), np.array([0.2, 0.5, 0.8])
    np.testing.assert_allclose(prior.log_density(points), same.logpdf(points))
    np.testing.assert_allclose(prior.quantile(points), same.ppf(points))


@pytest.mark.parametrize(
    ("options", "params", "message"),
    [
        ({"fixed": {"gama": 1}}, {}, "Unknown parameter 'gama'. Did you mean 'gamma'"),
        ({"fixed": {"gamma": 1.5}}, {}, "gamma = 1.5 is out of range: it must be from 0 to 1"),
        ({"fixed": {"gamma": 0.5}}, {}, "the model fixes or ties it at 0.5"),
        ({"fixed": {"gamma[up]": 0.5}}, {}, r"Unknown parameter 'gamma\[up\]'"),
        ({"tied": {"gamma": "sigma_prior"}}, {}, "their ranges differ"),
        ({"tied": {"gamma": "lapse", "lapse": "gamma"}}, {}, "circle"),
        ({"vary": {"gamma": "foot"}}, {}, "needs a column 'foot'"),
        ({"priors": {"gamma": "beta(1)"}}, {}, r"It takes beta\(a, b\)"),
        ({"priors": {"gamma": "uniform(2, 3)"}}, {}, "has no mass where gamma can lie"),
        ({"button": [1, 2]}, {}, "Did you mean 'buttons'"),
        ({}, {"sigma_prior": 0}, "must be above 0"),
        ({}, {"sigma_prior": float("nan")}, "must be above 0"),
        ({}, {"kappa": 3}, "Unknown parameter 'kappa'"),
    ],
)
def test_mistakes_are_named(trials, options, params, message):
    with pytest.raises(ValueError, match=message):
        learner(**options).predict(trials, PARAMS | params)


def test_a_missing_value_is_an_error(trials):
    with pytest.raises(ValueError, match="No value for p_common"):
        learner().predict(trials, {"sigma_auditory": 6})
