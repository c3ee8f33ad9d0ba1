import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit
from statsmodels.api import GLM, families

import dynobs
from dynobs.inference.ml import maximise

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")

TRUTH = {
    "intercept": 0.1,
    "w_stimulus[high]": 0.6,
    "w_stimulus[low]": 0.3,
    "w_context": 0.1,
    "w_previous_response": 0.4,
    "w_previous_stimulus": -0.03,
    "w_dynamic": 0.9,
    "gamma": 0.6,
}
NO_LAPSE = {"lapse": 0}
MODEL = dynobs.model("dynamic-glm", fixed=NO_LAPSE)
STATIC = dynobs.model("static-glm", fixed=NO_LAPSE)


def simulated(seed, params=TRUTH, missed=0.3, trials=2000):
    table = dynobs.design("context-test", trials=trials, sessions=5, hazard=0.25, seed=seed)
    table = dynobs.model("dynamic-glm").simulate(table, params, seed=seed)
    return table.assign(
        response=table["response"].mask(np.random.default_rng(seed).random(trials) < missed)
    )


def literal_design(table):
    """The static regressors in the order of TRUTH, and S, one row at a time."""
    rows, ages, last = [], [], None
    for row in table.itertuples():
        fresh = last is None or last.session != row.session
        ages.append(1 if fresh or last.context != row.context else ages[-1] + 1)
        response = 0 if fresh or np.isnan(last.response) else 2 * last.response - 1
        by_contrast = [row.stimulus * (row.contrast == level) for level in ("high", "low")]
        rows.append([1, *by_contrast, row.context, response, 0 if fresh else last.stimulus])
        last = row
    return np.array(rows, float), np.array(ages)


def statsmodels_fit(table, design, weights=None):
    weights = np.ones(len(table)) if weights is None else weights
    kept = table["response"].notna().to_numpy() & (weights > 0)
    response = table["response"].to_numpy()[kept]
    return GLM(response, design[kept], families.Binomial(), freq_weights=weights[kept]).fit()


def maximum(model, table, weights=None):
    likelihood = model.likelihood(table, weights)
    found = likelihood.maximise(likelihood.counts[:, None])
    return likelihood, found and found.values


@pytest.mark.parametrize("shape", ["exponential", "power"])
def test_probabilities_follow_the_formula(shape):
    table = simulated(1)
    design, ages = literal_design(table)
    curve = 1 - (np.exp(-0.6 * (ages - 1)) if shape == "exponential" else ages**-0.6)
    expected = expit(np.c_[design, design[:, 3] * curve] @ list(TRUTH.values())[:-1])
    model = dynobs.model("dynamic-glm", shape=shape)
    np.testing.assert_allclose(model.predict(table, TRUTH)[1], expected, rtol=1e-12)
    observed = np.log(np.where(table["response"] == 1, expected, 1 - expected))
    observed[table["response"].isna()] = 0
    np.testing.assert_allclose(model.log_likelihood(table, TRUTH), observed, atol=1e-10)


def test_the_static_maximum_matches_statsmodels_with_weights():
    table, weights = simulated(2), np.random.default_rng(2).poisson(1, 2000).astype(float)
    _, values = maximum(STATIC, table, weights)
    expected = statsmodels_fit(table, literal_design(table)[0], weights).params
    np.testing.assert_allclose(values[0], expected, atol=1e-5)


@pytest.mark.parametrize(("seed", "w_dynamic"), [(3, 0.9), (4, 0.0), (5, 0.0), (6, -0.5)])
def test_the_joint_maximum_matches_a_statsmodels_search(seed, w_dynamic):
    table = simulated(seed, TRUTH | {"w_dynamic": w_dynamic})
    design, ages = literal_design(table)
    likelihood, values = maximum(MODEL, table)

    def loss(gamma):
        dynamic = design[:, 3] * (1 - np.exp(-gamma * (ages - 1)))
        return -statsmodels_fit(table, np.c_[design, dynamic]).llf

    grid = np.geomspace(*likelihood.space.free[-1].limits, 12)
    best = int(np.argmin([loss(gamma) for gamma in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, 11)]
    expected = min(minimize_scalar(loss, bounds=bounds).fun, loss(grid[best]))
    assert likelihood.total(values)[0] == pytest.approx(-expected, abs=1e-6)


def test_the_higher_of_two_peaks_in_gamma_is_found():
    table = dynobs.design("context-test", trials=1000, hazard=0.02, seed=3)
    table = MODEL.simulate(table, MODEL.example(table) | {"w_dynamic": 0}, seed=3)
    free = MODEL.likelihood(table)
    # Weights above 0 keep every response, so no replicate is separated and each has a maximum.
    counts = np.random.default_rng(3).gamma(free.counts[:, None], size=(len(free.counts), 200))

    def heights(likelihood):
        values = likelihood.maximise(counts).values
        return np.sum(counts * likelihood.pointwise(values), axis=0)

    grid = np.geomspace(*free.space.free[-1].limits, 12)
    fixed = [
        heights(MODEL.with_options(fixed=NO_LAPSE | {"gamma": g}).likelihood(table)) for g in grid
    ]
    assert (heights(free) > np.max(fixed, axis=0) - 1e-7).all()


def test_the_short_cut_honours_fixed_tied_and_varied_weights():
    table = simulated(7)
    design, ages = literal_design(table)
    constraints = {"fixed": NO_LAPSE | {"gamma": 0.4, "intercept": 0.2}, "shared": ["w_stimulus"]}
    model = dynobs.model("dynamic-glm", vary={"w_dynamic": "contrast"}, **constraints)
    dynamic = design[:, 3] * (1 - np.exp(-0.4 * (ages - 1)))
    by_contrast = [dynamic * (table["contrast"] == level) for level in ("high", "low")]
    design = np.column_stack([table["stimulus"], design[:, 3:], *by_contrast])
    kept = table["response"].notna().to_numpy()
    offset = np.full(kept.sum(), 0.2)
    expected = GLM(table["response"][kept], design[kept], families.Binomial(), offset).fit()
    np.testing.assert_allclose(maximum(model, table)[1][0], expected.params, atol=1e-5)


@pytest.mark.parametrize(
    "constraints",
    [
        {"vary": {"gamma": "contrast"}},
        {"fixed": {"w_dynamic": 1}},
        {"tied": {"w_dynamic": "w_context"}},
        {"priors": {"w_previous_response": "uniform(-1, 0)"}},
        {"vary": {"lapse": "contrast"}},
        {"formulas": {"lapse": "abs(stimulus)"}},
        {"formulas": {"w_dynamic": "contrast"}},
        {"free": ["lapse_bias"]},
        {"fixed": {"guess": 0.1}},
    ],
)
def test_other_constraints_go_to_the_general_optimiser(constraints):
    assert maximum(dynobs.model("dynamic-glm", **constraints), simulated(7))[1] is None


def test_simulated_responses_feed_their_own_history():
    table = simulated(8, missed=0, trials=40_000)
    values = maximum(MODEL, table)[1][0]
    np.testing.assert_allclose(values[:6], list(TRUTH.values())[:6], atol=0.05)


def test_bootstrap_replicates_spread_as_statsmodels_expects():
    table = simulated(9, trials=4000)
    likelihood, values = maximum(STATIC, table)
    replicates = likelihood.refit_simulated(values[0], 600, np.random.default_rng(9)).values
    errors = statsmodels_fit(table, literal_design(table)[0]).bse
    np.testing.assert_allclose(replicates.std(axis=0), errors, rtol=0.12)
    assert (np.abs(replicates.mean(axis=0) - values[0]) < 0.3 * errors).all()


def test_gamma_is_called_unidentified_without_a_dynamic_effect():
    table = simulated(4, TRUTH | {"w_dynamic": 0.0})
    fit = dynobs.fit(MODEL, table, method="ml", bootstrap=200, seed=1)
    gamma = fit.summary().set_index("parameter").loc["gamma"]
    assert gamma["upper"] / gamma["lower"] > 50
    assert fit.notes()["note"].str.contains("gamma is not identified").any()


def general_maximum(model, table):
    likelihood = model.likelihood(table)
    likelihood.observer.short_cut = None
    return maximise(likelihood, 8)


@pytest.mark.parametrize("lapse", [0.0, 0.1])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dynamic-glm", {}),
        ("static-glm", {"fixed": {"lapse": 0.05}}),
        ("static-glm", {"priors": {"lapse": "uniform(0.02, 0.06)"}}),
        ("glm", {"formula": "stimulus:contrast + lag(response, 2)"}),
        ("glm", {"formula": "stimulus", "formulas": {"w_stimulus": "contrast"}}),
        ("glm", {"formula": "0 + stimulus", "fixed": {"w_stimulus": 0.7}}),
    ],
)
def test_with_a_lapse_the_maximum_is_the_general_optimisers(name, options, lapse):
    table = simulated(10, TRUTH | {"lapse": lapse})
    model = dynobs.model(name, **options).with_data_defaults(table)
    likelihood = model.likelihood(table)
    # Two data sets, since a single one with a rival peak is left to the general optimiser.
    values = likelihood.maximise(np.column_stack([likelihood.counts] * 2)).values
    expected = general_maximum(model, table)
    assert likelihood.total(values)[0] == pytest.approx(expected.log_likelihood, abs=1e-5)


def test_peoples_maxima_are_the_general_optimisers(shared_data):
    trials = pd.read_csv(shared_data / "norton2019.csv")
    model = dynobs.model("glm", formula="stimulus + lag(response) + lag(category)")
    for _, table in trials.groupby("subject"):
        likelihood, values = maximum(model, table)
        assert likelihood.total(values)[0] > general_maximum(model, table).log_likelihood - 1e-6


@pytest.mark.parametrize(
    "history",
    ["context", "lag(response)", "lag(lag(response), k=2) + lag(correct):lag(response)"],
)
def test_a_quick_replicate_is_the_fit_to_responses_made_trial_by_trial(history):
    table = simulated(11, missed=0.1, trials=120)
    table["category"] = (table["stimulus"] > 0) * 1
    model = dynobs.model("glm", formula=f"stimulus + {history}", fixed={"lapse": 0.02})
    likelihood = model.likelihood(table)
    values, response = (
        np.full(len(likelihood.space.names), 0.25),
        table["response"].to_numpy(copy=True),
    )
    for row, draw in enumerate(np.random.default_rng(1).random(len(table))):
        if not np.isnan(response[row]):
            observer = likelihood.observer.with_responses(response)
            response[row] = draw < observer.probabilities(values)[row, 1]
    expected = general_maximum(model, table.assign(response=response)).values
    found = likelihood.refit_simulated(values, 1, np.random.default_rng(1))
    np.testing.assert_allclose(found.values[0], expected, atol=1e-3)


def test_the_weights_information_is_statsmodels():
    table = simulated(3)
    likelihood, (design, ages) = MODEL.likelihood(table), literal_design(table)
    values, information = likelihood.maximise(likelihood.counts[:, None])
    design = np.c_[design, design[:, 3] * (1 - np.exp(-values[0, -1] * (ages - 1)))]
    errors = np.sqrt(np.diag(np.linalg.inv(information[0, :-1, :-1])))
    np.testing.assert_allclose(errors, statsmodels_fit(table, design).bse, rtol=1e-3)
