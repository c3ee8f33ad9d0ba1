"""Several reports of one presentation, and the baselines' judgements of unity."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs

BUTTONS = [-5, 0, 5]
PARAMS = {"sigma_auditory": 5, "sigma_visual": 2.5, "sigma_prior": 9, "lapse": 0.15}
OBSERVERS = [
    *({"strategy": each} for each in ("averaging", "selection", "matching", "criterion")),
    {"strategy": "fusion"},
    {"strategy": "fusion", "unity": "criterion"},
    {"strategy": "segregation"},
]


def observer(**options):
    return dynobs.model("causal-inference", **{"buttons": BUTTONS} | options)


def parameters(model):
    return PARAMS | ({"criterion": 6} if model.unity == "criterion" else {"p_common": 0.55})


def presentations(count, reports, **columns):
    table = {"presentation": np.repeat(np.arange(count), len(reports)), "report": reports * count}
    return pd.DataFrame(table).assign(**{"auditory": 3.0, "visual": -2.0} | columns)


def joint(model, trials, params):
    scores = pd.Series(np.asarray(model.log_likelihood(trials, params)))
    return np.exp(scores.groupby(trials["presentation"].to_numpy()).sum().to_numpy())


@pytest.mark.parametrize("options", OBSERVERS)
def test_three_reports_with_lapses_match_the_simulator(options):
    model, reports, count = observer(**options), ["visual", "unity", "auditory"], 100_000
    params, outcomes = parameters(model), np.array([*product(BUTTONS, (0, 1), BUTTONS)])
    expected = joint(
        model, presentations(len(outcomes), reports, response=outcomes.ravel()), params
    )
    assert expected.sum() == pytest.approx(1, abs=1e-7)
    drawn = model.simulate(presentations(count, reports), params, seed=1)["response"]
    counts = (drawn.to_numpy().reshape(-1, 1, 3) == outcomes).all(axis=2).sum(axis=0)
    assert stats.chisquare(counts, count * expected / expected.sum()).pvalue > 1e-3


def test_a_pointed_place_is_pulled_more_after_same_as_in_the_simulator():
    model, reports = observer(buttons="continuous", response_range=[-30, 30]), ["unity", "auditory"]
    params, places = parameters(model) | {"sigma_motor": 1.5}, np.arange(-29.75, 30, 0.5)
    drawn = model.simulate(presentations(100_000, reports), params, seed=1)["response"]
    said, pointed = drawn.to_numpy().reshape(-1, 2).T
    means = []
    for same in (0, 1):
        response = np.c_[0 * places + same, places].ravel()
        density = joint(model, presentations(len(places), reports, response=response), params)
        means.append(density @ places / density.sum())
        assert 0.5 * density.sum() == pytest.approx(np.mean(said == same), abs=0.006)
        assert means[-1] == pytest.approx(pointed[said == same].mean(), abs=0.15)
    assert means[0] - means[1] > 10 * 0.15  # so independent reports could not pass


@pytest.mark.parametrize("options", OBSERVERS)
def test_the_total_does_not_depend_on_the_order_of_the_reports(options):
    model = observer(**options, vary={"sigma_motor": "report", "lapse": "report"})
    rng, reports = np.random.default_rng(1), ["auditory", "visual", "unity"]
    trials = presentations(24, reports, visual_level=np.repeat(["high", "low"], 36))
    trials["response_type"] = rng.choice(["buttons", "continuous"], len(trials))
    trials["visual"] = np.repeat(rng.normal(0, 6, 24), 3)
    params = parameters(model) | {"sigma_visual[low]": 6, "lapse[unity]": 0.02}
    params |= {"sigma_motor[auditory]": 2, "sigma_motor[visual]": 1}
    trials = model.simulate(trials, params, seed=1)
    trials.loc[rng.choice(len(trials), 8), "response"] = np.nan
    backwards = joint(model, trials[::-1].reset_index(drop=True), params)
    np.testing.assert_allclose(backwards, joint(model, trials, params), rtol=1e-6)


def test_the_first_report_scores_as_it_does_alone():
    model = observer()
    trials = presentations(3, ["auditory", "unity"], response=[0, 1, np.nan, 1, 5, 0])
    together = np.asarray(model.log_likelihood(trials, parameters(model)))
    alone = np.asarray(model.log_likelihood(trials.drop(columns="presentation"), parameters(model)))
    np.testing.assert_allclose(together[[0, 2, 3, 4]], alone[[0, 2, 3, 4]])
    assert (together[[1, 5]] > alone[[1, 5]] + 0.1).all()


def test_the_gradient_matches_differences():
    model = observer(free=["prior_mean", "auditory_bias", "visual_gain"])
    trials = presentations(20, ["auditory", "visual", "unity"], response_type="continuous")
    params = parameters(model) | {"sigma_motor": 2, "prior_mean": 1, "auditory_bias": -1}
    params |= {"visual_gain": 1.1}
    trials = model.simulate(trials, params, seed=1)
    likelihood = model.with_data_defaults(trials).likelihood(trials)
    values = likelihood.space.vector(params)
    up, down = (likelihood.total(values + step * np.eye(len(values))) for step in (1e-4, -1e-4))
    np.testing.assert_allclose(likelihood.gradient(values)[1], (up - down) / 2e-4, atol=1e-3)


@pytest.mark.parametrize(
    ("trials", "options", "message"),
    [
        (presentations(2, ["auditory"] * 2), {}, "only one report of each kind"),
        (presentations(1, ["auditory", "unity"], visual=[1, 2]), {}, "2 differs from the first"),
        (presentations(2, ["auditory", "unity"]).iloc[[0, 2, 1, 3]], {}, "are adjacent"),
        (
            presentations(1, ["auditory", "unity"]),
            {"vary": {"p_common": "report"}},
            "p_common differs between the reports",
        ),
    ],
)
def test_rows_that_cannot_be_one_presentation_are_refused(trials, options, message):
    with pytest.raises(dynobs.InputError, match=message):
        observer(**options).log_likelihood(trials.assign(response=0), parameters(observer()))


@pytest.mark.parametrize("name", ["causal-inference", "instantaneous-learner"])
@pytest.mark.parametrize("rule", ["posterior", "criterion"])
def test_forced_fusion_judges_unity_as_its_rival_does(name, rule):
    trials = pd.DataFrame({"report": ["unity", "auditory", "visual"], "auditory": 6, "visual": -1})
    trials = trials.assign(visual_sd=3.0, n_dots=5)

    def predicted(**options):
        model = dynobs.model(name, buttons=BUTTONS, **options)
        params = {k: v for k, v in parameters(model).items() if k in model.records}
        return model.predict(trials, params).to_numpy()

    found = predicted(strategy="fusion", unity=rule)
    rival = predicted(strategy="criterion" if rule == "criterion" else "averaging")
    np.testing.assert_allclose(found[0], rival[0], atol=1e-9)
    np.testing.assert_allclose(found[1:], predicted(strategy="fusion")[1:], atol=1e-9)
    assert 0.2 < found[0].max() < 0.8


def test_only_the_baselines_choose_how_to_judge_unity():
    with pytest.raises(dynobs.InputError, match="needs the strategy fusion or segregation"):
        observer(unity="criterion")
