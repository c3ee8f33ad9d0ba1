import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import dynobs

TRUTH = {
    "bias": 0.4,
    "aligned_bias": 1.0,
    "sigma[low]": 5.0,
    "sigma[high]": 3.0,
    "lapse[low]": 0.04,
    "lapse[high]": 0.02,
}


@pytest.fixture(scope="module")
def trials():
    return dynobs.model("sdt").simulate(dynobs.design("context-test", seed=1), TRUTH, seed=1)


def estimates(model, trials, **options):
    summary = dynobs.fit(model, trials, method="ml", seed=1, **options).summary()
    return summary.set_index("parameter")["estimate"]


def test_probabilities_follow_the_formula(trials):
    low = trials["contrast"] == "low"
    sigma, lapse = np.where(low, 5, 3), np.where(low, 0.04, 0.02)
    z = (trials["stimulus"] + 0.4 + trials["context"]) / sigma
    expected = lapse / 2 + (1 - lapse) * norm.cdf(z)
    model = dynobs.model("sdt")
    np.testing.assert_allclose(model.predict(trials, TRUTH), np.c_[1 - expected, expected], 1e-10)
    observed = np.where(trials["response"] == 1, expected, 1 - expected)
    np.testing.assert_allclose(model.log_likelihood(trials, TRUTH), np.log(observed), atol=1e-10)


def test_the_far_tail_stays_exact():
    table = pd.DataFrame({"stimulus": [-500.0, 500.0], "response": [1, 0]})
    found = dynobs.model("sdt").log_likelihood(table, {"sigma": 2})
    np.testing.assert_allclose(found, norm.logcdf(-250), rtol=1e-10)


def test_without_lapses_it_is_probit_regression(trials):
    from statsmodels.api import Probit

    low = trials[trials["contrast"] == "low"]
    design = np.c_[np.ones(len(low)), low["context"], low["stimulus"]]
    weights = Probit(low["response"].to_numpy(), design).fit(disp=0).params
    found = estimates(dynobs.model("sdt", fixed={"lapse": 0}), low)
    np.testing.assert_allclose(found, np.r_[weights[:2], 1] / weights[2], rtol=1e-3)


@pytest.mark.parametrize(("variant", "count"), [(1, 6), (2, 7), (3, 10), (4, 11)])
def test_the_variants_free_shifts_and_spreads(trials, variant, count):
    assert len(dynobs.model("sdt", variant=variant).space(trials).names) == count


def test_a_plain_fit_predicts_at_new_levels_far_from_zero():
    table = pd.DataFrame({"stimulus": np.tile(np.linspace(96, 104, 9), 300)})
    model = dynobs.model("sdt")
    table = model.simulate(table, {"bias": -101, "sigma": 1.5}, seed=2)
    found = estimates(model, table)
    assert list(found.index) == ["bias", "sigma", "lapse"]
    predicted = model.predict(pd.DataFrame({"stimulus": [101, 102.5]}), found.to_dict())[1]
    np.testing.assert_allclose(predicted, [0.5, norm.cdf(1)], atol=0.04)


def test_one_context_alone_still_shifts_a_prediction():
    table = pd.DataFrame({"stimulus": [0.0], "context": [1]})
    found = dynobs.model("sdt").predict(table, {"aligned_bias": 2, "sigma": 2})
    assert found[1].item() == pytest.approx(norm.cdf(1))


@pytest.mark.parametrize("codes", [(1, 2, 3), (0.2, 0.5, 0.8)])
def test_unsigned_context_codes_are_refused(trials, codes):
    recoded = trials.assign(context=np.array(codes)[trials["context"] + 1])
    with pytest.raises(dynobs.InputError, match="is not -1, 0 or 1"):
        dynobs.model("sdt").predict(recoded, TRUTH)
