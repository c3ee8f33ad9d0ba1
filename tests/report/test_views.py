"""The figures of a fit draw the statistics that they name."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import dynobs
from dynobs.report import figures

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")


@pytest.fixture(scope="module")
def choices():
    trials = dynobs.design("context-training", 3, 1200, seed=1).drop(columns=["contrast", "cue"])
    trials = trials.assign(drug=np.where(trials["trial"] % 2, "$on$", "off"))
    truth = {"w_stimulus": 0.3, "w_context": 0.6, "w_previous_response": 0.8}
    model = dynobs.model("static-glm")
    return model.simulate(trials, dict.fromkeys(model.space(trials).names, 0) | truth, seed=1)


@pytest.fixture(scope="module")
def plain(choices):
    return dynobs.fit(dynobs.model("sdt", vary={"sigma": "drug"}), choices, seed=1, jobs=1)


def outside(table):
    return ((table["data"] < table["lower"]) | (table["data"] > table["upper"])).mean()


def test_curves_are_the_means_of_the_data_and_of_the_model(choices, plain):
    table = figures.predictive_table(plain, "psychometric", by="drug", subject=2)
    own = choices.assign(p=plain.predict()[1]).query("subject == 2")
    expected = own.groupby(["drug", "stimulus"])[["response", "p"]].mean()
    np.testing.assert_allclose(table["data"], expected["response"])
    np.testing.assert_allclose(table["model"], expected["p"], atol=0.025)
    drawn = figures.plot_predictive(plain, by="drug", subject=2, simulations=5)
    assert [each.get_text() for each in drawn.get_legend().get_texts()] == [r"\$on\$", "off"]
    np.testing.assert_allclose(drawn.lines[1].get_ydata(), expected["response"]["$on$"])


def test_history_shows_which_model_misses_it(choices, plain):
    """Only a simulation that follows its own choices gives the right band here."""
    right = dynobs.fit("static-glm", choices, "ml", jobs=1)
    assert outside(figures.predictive_table(right, "history", simulations=30)) < 0.2
    assert (
        outside(figures.predictive_table(plain, "history", simulations=30)) > 0.3
    )  # by chance, 0.05


def test_kernels_are_regression_weights(choices, plain):
    own = choices.query("subject == 1")
    by_session = own.groupby("session")[["response", "category"]]
    lags = [
        by_session.shift(k)[name] - 0.5 for name in ("response", "category") for k in range(1, 6)
    ]
    design = np.column_stack([np.nan_to_num(lags).T, pd.get_dummies(own["stimulus"])]).astype(float)
    expected = sm.OLS(own["response"].to_numpy(), design).fit().params[:10]
    found = figures.predictive_table(plain, "kernel", subject=1, simulations=2)
    np.testing.assert_allclose(found["data"], expected, atol=1e-9)


def test_choices_round_a_switch_follow_the_new_context():
    context = np.repeat(np.tile([1, -1], 20), 40)
    late = 1 * (np.roll(context, 3) > 0)  # the observer needs three trials to notice
    trials = pd.DataFrame({"context": context, "stimulus": np.tile([-1, 1], 800), "response": late})
    fit = dynobs.fit(dynobs.model("sdt", fixed={"sigma": 5, "lapse": 0}), trials, "ml")
    table = figures.predictive_table(fit, "switch", simulations=2)
    np.testing.assert_allclose(table["data"], np.where(table["x"] <= 3, -0.5, 0.5), atol=0.01)


def test_a_learner_is_pulled_towards_the_light_and_lags_behind_the_noise():
    model = dynobs.model("exponential-learner", fixed={"lapse": 0})
    truth = {"sigma_auditory": 5, "p_common": 0.9, "sigma_prior": 15, "gamma": 0.6}
    trials = model.simulate(dynobs.design("sinusoid", trials=4000, seed=1), truth, seed=1)
    fit = dynobs.fit(model, trials, "ml", jobs=1)
    bias = figures.predictive_table(fit, "bias", simulations=10)
    assert (np.sign(bias["data"]) == np.sign(bias["x"])).all()
    weights = (
        figures.predictive_table(fit, simulations=10).groupby("line")[["data", "model"]].mean()
    )
    assert (weights.loc["falling"] > weights.loc["rising"] + 0.05).all()
    halves = trials.assign(half=trials["trial"] > 2000)
    found = figures.predictive_table(
        dynobs.fit(model, halves, "ml"), "weight", x="half", by="subject"
    )
    slopes = sm.OLS.from_formula("response ~ auditory + visual", halves.query("half")).fit().params
    assert found["data"][1] == pytest.approx(slopes["auditory"] / slopes.iloc[1:].sum())
    shares = figures.predictive_table(fit, "distribution", simulations=2).groupby("line")["data"]
    np.testing.assert_allclose(shares.sum(), 1)


def test_the_pull_is_split_by_the_unity_report_of_its_presentation():
    rng = np.random.default_rng(1)
    shown = pd.DataFrame({"auditory": 0.0, "visual": rng.choice([-5.0, 5], 300)})
    shown = shown.assign(presentation=shown.index)
    trials = pd.concat([shown.assign(report=each) for each in ("unity", "auditory")])
    trials = trials.sort_values("presentation", kind="stable", ignore_index=True)
    values = {"sigma_auditory": 5, "sigma_visual": 2, "sigma_prior": 9, "p_common": 0.5, "lapse": 0}
    model = dynobs.model("causal-inference", fixed=values)
    trials = model.simulate(trials, {}, seed=1)
    table = figures.predictive_table(
        dynobs.fit(model, trials, "ml"), "bias_by_unity", simulations=20
    )
    wide = trials.pivot(index=["presentation", "visual"], columns="report", values="response")
    np.testing.assert_allclose(table["data"], wide.groupby(["unity", "visual"])["auditory"].mean())
    np.testing.assert_allclose(table["model"], table["data"], atol=1)


def test_parameters_show_names_pairs_and_groups(plain):
    ax = figures.plot_parameter(plain, "sigma")
    assert [each.get_text() for each in ax.get_xticklabels()] == ["1", "2", "3"]
    paired = [value for name, value in plain.params(1).items() if name.startswith("sigma")]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), paired)
    assert figures.plot_corner(plain, 1).shape == (len(plain.params(1)),) * 2
    with pytest.raises(dynobs.InputError, match="changes within a subject"):
        figures.plot_parameter(plain, "sigma", by="drug")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"view": "kernal"}, "kernel"), ({"by": "drugs"}, "'drug'"), ({"view": "unity"}, "They suit")],
)
def test_bad_requests_are_named(plain, options, message):
    with pytest.raises(dynobs.InputError, match=message):
        figures.predictive_table(plain, simulations=2, **options)


def test_each_subject_has_the_colours_of_the_shared_legend(choices):
    lacking = ((choices["subject"] == 1) & (choices["context"] == 1)) | (
        (choices["subject"] == 2) & (choices["context"] == -1)
    )
    fit = dynobs.fit("sdt", choices[~lacking], "ml", intervals=False, jobs=1)
    results = dynobs.studies.fit_results([fit])
    assert "No intervals were computed" in results.page.html()
    panels = results.figures["subjects"].axes
    legend = {each.get_color(): each.get_label() for each in panels[0].get_legend().legend_handles}
    assert list(legend.values()) == ["-1", "0", "1"]
    for ax, (_, own) in zip(panels, fit.trials.groupby("subject"), strict=True):
        points = [line for line in ax.lines if line.get_marker() == "o" and len(line.get_xdata())]
        assert {int(legend[line.get_color()]) for line in points} == set(own["context"])
