import numpy as np
import pytest
from scipy.special import expit

import dynobs
from dynobs.models import BUILT_IN, Model, Observer
from dynobs.models.observer import own_units
from dynobs.parameters import location
from dynobs.studies.checking import ModelCheckError
from dynobs.trials import binary, numbers


class Logistic(Model):
    """A plain psychometric curve, with one fault on request."""

    name, columns = "logistic", ("stimulus",)

    def configure(self, fault=None):
        self.fault = fault

    def declare(self, trials):
        return [location("slope", "log-odds for each unit", "", 1.0)]

    def prepare(self, trials, cells):
        return LogisticObserver(trials, self.fault)


class LogisticObserver(Observer):
    responses = np.array([0, 1])

    def __init__(self, trials, fault):
        self.fault, self.response = fault, binary(trials, "response")
        self.units, self.drive = own_units(~np.isnan(self.response)), numbers(trials, "stimulus")
        if fault == "next row":
            self.drive = self.drive + 0.01 * np.r_[self.drive[1:], 0]
        if fault == "own feedback":
            self.drive = self.drive + 0.01 * binary(trials, "category")

    def chances(self, theta, gain=1.0):
        return expit(gain * self.drive[:, None] * theta["slope"])

    def pointwise(self, theta):
        up = self.chances(theta, 1.01 if self.fault == "likelihood" else 1)
        return np.log(np.where(self.response[:, None] == 1, up, 1 - up))[self.units >= 0]

    def probabilities(self, theta):
        up = self.chances(theta)
        return np.hstack([1 - up + 1e-4 * (self.fault == "sum"), up])

    def simulate(self, theta, rng):
        up = self.chances(theta, 1.15 if self.fault == "simulator" else 1)[:, 0]
        return (rng.random(len(up)) < up).astype(float)

    def beliefs(self, theta):
        return {}


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_passes(name):
    assert dynobs.check_model(name)["passed"].all()


def test_continuous_reports_pass():
    model = dynobs.model("variance-learner", buttons="continuous", response_range=[-60, 60])
    assert dynobs.check_model(model, dynobs.design("jumps", trials=100, seed=1))["passed"].all()


@pytest.mark.parametrize(
    ("fault", "failures"),
    [
        (None, []),
        ("sum", ["probabilities sum to one", "simulator agrees with likelihood"]),
        ("simulator", ["simulator agrees with probabilities", "simulator agrees with likelihood"]),
        ("likelihood", ["simulator agrees with likelihood"]),
        ("next row", ["no look-ahead"]),
        ("own feedback", ["no look-ahead"]),
    ],
)
def test_each_fault_fails_its_own_checks(fault, failures):
    table = dynobs.check_model(Logistic(fault=fault), params={"slope": 0.3}, strict=False)
    assert table.loc[~table["passed"], "check"].tolist() == failures


def test_a_failure_raises_by_default():
    with pytest.raises(ModelCheckError, match="depends on the order of later rows"):
        dynobs.check_model(Logistic(fault="next row"))
