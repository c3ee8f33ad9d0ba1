import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs import cli

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.FitWarning")


def simulated(shape):
    model = dynobs.model("sdt", shape=shape, fixed={"guess": 0.5})
    table = pd.DataFrame({"stimulus": np.tile(np.linspace(1, 12, 12), 100)})
    truth = {"bias": -1.7, "sigma": 0.4} if shape == "weibull" else {"bias": -5, "sigma": 1.5}
    return model, model.simulate(table, truth | {"lapse": 0.04}, seed=1)


@pytest.mark.parametrize("shape", ["normal", "logistic", "gumbel", "weibull"])
def test_the_curve_passes_through_its_threshold_with_that_slope(shape):
    fit = dynobs.fit(*simulated(shape), "ml")
    for found in dynobs.thresholds(fit, [0.6, 0.9]).itertuples():
        near = pd.DataFrame({"stimulus": found.threshold + np.array([-1e-4, 0, 1e-4])})
        below, middle, above = fit.model.predict(near, fit.params())[1]
        assert middle == pytest.approx(found.at)
        assert (above - below) / 2e-4 == pytest.approx(found.slope, rel=1e-5)
        assert found.threshold_lower < found.threshold < found.threshold_upper
        assert found.slope_lower < found.slope < found.slope_upper


@pytest.mark.parametrize("method", ["ml", "mcmc"])
def test_the_midpoint_has_the_interval_of_the_bias(method):
    fit = dynobs.fit(*simulated("normal"), method, seed=1)
    found, bias = dynobs.thresholds(fit).iloc[0], fit.summary().iloc[0]
    ends = found["threshold_lower"], found["threshold_upper"]
    assert ends == pytest.approx((-bias["upper"], -bias["lower"]), abs=0.01)
    assert dynobs.thresholds(fit, 0.3)[["threshold", "threshold_upper"]].isna().all(axis=None)


def test_each_context_and_contrast_has_its_own_from_the_command_line(tmp_path):
    design = dynobs.design("context-test", trials=900, seed=1)
    table = dynobs.model("sdt").simulate(design, {"sigma": 4, "aligned_bias": 1}, seed=1)
    table.to_csv(tmp_path / "trials.csv", index=False)
    flags = ["--model", "sdt", "--method", "ml", "--threshold", "0.75", "--out", tmp_path / "out"]
    assert cli.run(["fit", str(tmp_path / "trials.csv"), *map(str, flags)]) == 0
    found, fit = pd.read_csv(tmp_path / "out" / "thresholds.csv"), dynobs.fit("sdt", table, "ml")
    assert len(found) == 6
    places = found[["context", "contrast"]].assign(stimulus=found["threshold"])
    np.testing.assert_allclose(fit.model.predict(places, fit.params())[1], 0.75, atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "theirs"), [("normal", "norm"), ("logistic", "logistic"), ("gumbel", "gumbel")]
)
def test_thresholds_and_slopes_agree_with_psignifit(shape, theirs):
    """The two have different priors, so they agree to a small part of the interval."""
    import psignifit

    model, table = simulated(shape)
    counts = table.groupby("stimulus")["response"].agg(["sum", "size"]).reset_index()
    options = {"sigmoid": theirs, "experiment_type": "2AFC", "fixed_parameters": {"eta": 0}}
    expected = psignifit.psignifit(counts.to_numpy(float), **options)
    found = dynobs.thresholds(dynobs.fit(model, table, seed=1), 0.8).iloc[0]
    threshold = expected.threshold(0.8, return_ci=False)
    for name, value in {"threshold": threshold, "slope": expected.slope(threshold)}.items():
        assert abs(found[name] - value) < 0.15 * (found[f"{name}_upper"] - found[f"{name}_lower"])
