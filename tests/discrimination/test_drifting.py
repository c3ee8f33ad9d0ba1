import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs.errors import InputError
from reference import tracking

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")

FORMULA = "stimulus + lag(response)"
DRIFTS = {"drift_intercept": 0.1, "drift_stimulus": 0.05, "drift_lag(response)": 0.02}
STARTS = {"intercept": 0.2, "w_stimulus": 1.0, "w_lag(response)": 0.4}
MODEL = dynobs.model("drifting-glm", formula=FORMULA)


def design(n, sessions=1, seed=0):
    stimulus = np.random.default_rng(seed).standard_normal(n)
    return pd.DataFrame({"session": np.arange(n) * sessions // n, "stimulus": stimulus})


@pytest.mark.parametrize("lapse", [0.0, 0.1])
def test_paths_and_evidence_are_those_of_the_dense_hessian(lapse):
    table = MODEL.simulate(design(120, 3), STARTS | DRIFTS | {"lapse": lapse}, seed=1)
    table.loc[[7, 50], "response"] = np.nan
    table["trial"] = np.arange(120) + 3 * (np.arange(120) >= 20)
    follows = (table["session"].diff() == 0) & (table["trial"].diff() == 1)
    previous = (2 * table["response"].shift() - 1).fillna(0) * follows
    x = np.column_stack([np.ones(120), table["stimulus"], previous])
    variances = np.tile(np.square([*DRIFTS.values()]), (120, 1))
    variances[0], variances[20] = 4.0, 4 * variances[20]
    variances[[40, 80], 0] += 0.5**2
    means, sds, evidence = tracking.laplace(x, table["response"].to_numpy(), variances, lapse)

    model = MODEL.with_options(initial_sd=2, session_steps=True)
    params = DRIFTS | {"session_drift_intercept": 0.5, "lapse": lapse}
    found, names = model.beliefs(table, params), ["w_intercept", "w_stimulus", "w_lag(response)"]
    np.testing.assert_allclose(found[names], means, atol=1e-4)
    np.testing.assert_allclose(found[[f"{name}_sd" for name in names]], sds, atol=1e-4)
    likelihood = model.likelihood(table)
    scores = likelihood.scores(likelihood.space.vector(params))
    assert scores["log_evidence"] == pytest.approx(evidence, abs=1e-4)


@pytest.mark.parametrize(("drift", "lapse"), [(0.03, 0.0), (0.1, 0.1)])
def test_the_filter_is_close_to_the_exact_one(drift, lapse):
    """It is an approximation, whose typical error the docs give."""
    model, errors = dynobs.model("drifting-glm", formula="0 + stimulus"), []
    params = {"w_stimulus": 1.0, "drift_stimulus": drift, "lapse": lapse}
    for seed in range(10):
        table = model.simulate(design(1000), params, seed)
        exact = tracking.grid_filter(table["stimulus"], table["response"], 1.0, drift, lapse)
        assert np.abs(model.predict(table, params)[1] - exact).mean() < 0.01
        expected = np.log(np.where(table["response"], exact, 1 - exact)).sum()
        errors.append(model.log_likelihood(table, params).sum() - expected)
    assert np.abs(errors).mean() < 5 * drift


def test_with_no_drift_it_is_the_glm():
    glm, params = dynobs.model("glm", formula=FORMULA), STARTS | {"lapse": 0.05}
    table, still = glm.simulate(design(200), params, seed=3), dict.fromkeys(DRIFTS, 0)
    found = MODEL.with_options(fixed=still).predict(table, params)
    np.testing.assert_allclose(found, glm.predict(table, params), atol=1e-12)


def test_the_gradient_is_exact():
    table = MODEL.simulate(design(200, 2), STARTS | DRIFTS, seed=4)
    model = MODEL.with_options(session_steps=True, free=["lapse_bias"])
    likelihood = model.likelihood(table)
    values = likelihood.space.quantiles([0.6])[0]
    steps = 1e-5 * np.diag(values)
    expected = (likelihood.total(values + steps) - likelihood.total(values - steps)) / 2e-5
    np.testing.assert_allclose(likelihood.gradient(values)[1] * values, expected, atol=1e-5)


def test_the_intervals_cover_the_true_paths():
    rng, table, covered = np.random.default_rng(5), design(1500), []
    model, params = dynobs.model("drifting-glm"), {"drift_intercept": 0.05, "drift_stimulus": 0.03}
    for _ in range(30):
        paths = np.array([0, 1]) + np.cumsum(rng.normal(0, [0.05, 0.03], (1500, 2)), axis=0)
        odds = paths[:, 0] + paths[:, 1] * table["stimulus"]
        found = model.beliefs(table.assign(response=1 * (odds > rng.logistic(size=1500))), params)
        errors = found[["w_intercept", "w_stimulus"]].to_numpy() - paths
        covered.append(np.abs(errors) < 1.96 * found[["w_intercept_sd", "w_stimulus_sd"]])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_it_passes_the_checks_of_any_model():
    dynobs.check_model(MODEL, design(2000, 2), STARTS | DRIFTS | {"lapse": 0.05})


@pytest.mark.parametrize("method", ["ml", "mcmc"])
def test_a_drift_is_recovered(method):
    model = dynobs.model("drifting-glm", fixed={"lapse": 0, "drift_stimulus": 0})
    table = model.simulate(design(3000), {"w_stimulus": 1, "drift_intercept": 0.05}, seed=6)
    fit = dynobs.fit(model, table, method, seed=1, jobs=1)
    found = fit.summary(0.99).set_index("parameter").loc["drift_intercept"]
    assert 0.02 < found["lower"] < 0.05 < found["upper"] < 0.1
    static = dynobs.fit(dynobs.model("glm", fixed={"lapse": 0}), table, seed=1, jobs=1)
    assert fit.scores()["log_evidence"].item() > static.scores()["log_evidence"].item() + 10


def test_the_rats_evidence_is_psytracks(shared_data):
    table = pd.read_csv(shared_data / "akrami2018.csv").head(10_000)
    formula = "s1 + s2 + lag(response) + lag(category)"
    model = dynobs.model("drifting-glm", formula=formula, initial_sd=16, fixed={"lapse": 0})
    fit = dynobs.fit(model, table, "ml", jobs=1)
    assert fit.scores()["log_evidence"].item() == pytest.approx(-6203.84, abs=0.1)


def test_units_change_nothing():
    table = MODEL.simulate(design(600), STARTS | DRIFTS, seed=7)
    own, scaled = (
        dynobs.fit(MODEL, table.assign(stimulus=table["stimulus"] * unit), "ml", jobs=1).scores()
        for unit in (1, 1000)
    )
    for score in ("log_likelihood", "log_evidence"):
        assert own[score].item() == pytest.approx(scaled[score].item(), abs=0.01)


@pytest.mark.parametrize("options", [{"carry_over": False}, {"formula": "0"}, {"initial_sd": -1}])
def test_senseless_options_are_refused(options):
    with pytest.raises(InputError):
        dynobs.model("drifting-glm", **options)


def test_the_first_session_can_be_held_out():
    table = MODEL.simulate(design(1500, 3), STARTS | DRIFTS, seed=8)
    held_out = dynobs.cross_validate(MODEL, table, by="session", jobs=1)["log_likelihood"].item()
    truth = MODEL.log_likelihood(table, STARTS | DRIFTS).sum()
    assert truth - 25 < held_out < truth


def test_sessions_follow_each_other_by_their_numbers():
    table = MODEL.simulate(design(240, 12), STARTS | DRIFTS, seed=9)
    as_text = table.assign(session=table["session"].astype(str)).sort_values(
        "session", kind="stable"
    )
    found = MODEL.beliefs(as_text, STARTS | DRIFTS).sort_index()
    pd.testing.assert_frame_equal(found, MODEL.beliefs(table, STARTS | DRIFTS))


def test_a_simulation_can_keep_the_fitted_paths():
    table = MODEL.simulate(design(2000), STARTS | DRIFTS, seed=10)
    likelihood, rng = MODEL.likelihood(table), np.random.default_rng(10)
    values = likelihood.space.vector(STARTS | DRIFTS)

    def distance(source):
        """Between the simulated and the recorded share of 1, in blocks of 200 trials."""
        apart = [source.simulate(values, rng) - table["response"].to_numpy() for _ in range(5)]
        return np.abs(np.reshape(apart, (-1, 200)).mean(axis=1)).mean()

    assert distance(likelihood.given_paths(values)) < 0.05 < 0.15 < distance(likelihood)


def test_the_two_kinds_of_evidence_are_not_compared():
    model = dynobs.model("drifting-glm", fixed={"lapse": 0})
    design = dynobs.design("context-test", trials=200, seed=1)
    table = model.simulate(design, model.example(design), seed=1)
    fits = [dynobs.fit(model, table, "ml"), dynobs.fit("glm", table, seed=1)]
    assert set(dynobs.compare(fits)["criterion"]) == {"bic"}
    with pytest.raises(dynobs.InputError, match="differs in kind"):
        dynobs.compare(fits, "log_evidence")
