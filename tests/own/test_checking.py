import numpy as np
import pytest

import dynobs
from dynobs.models import BUILT_IN
from dynobs.models.discrimination.choices import (
    SIGMOIDS,
    ChoiceModel,
    ChoiceObserver,
    read_out_parameters,
)
from dynobs.parameters import location
from dynobs.studies.checking import ModelCheckError


class LogisticObserver(ChoiceObserver):
    sigmoid = SIGMOIDS["logistic"]

    def decision_variable(self):
        drive, fault = self.stimulus, self.model.fault
        if fault == "next row":
            drive = drive + 0.01 * np.r_[drive[1:], 0]
        if fault == "own feedback":
            drive = drive + 0.01 * self.rows.numbers("category")
        return self.graph.weighted_sum([(self["slope"], drive)])

    def log_likelihood(self):
        found = super().log_likelihood()
        return (
            self.graph.weighted_sum([(found, 1.01)])
            if self.model.fault == "likelihood" and (found.entries >= 0).all()
            else found
        )

    def probabilities(self, values):
        return super().probabilities(values) + [1e-4 * (self.model.fault == "sum"), 0]  # noqa: RUF005

    def respond(self, values, rng):
        return super().respond(values * (1.15 if self.model.fault == "simulator" else 1), rng)


class Logistic(ChoiceModel):
    """A plain psychometric curve, with one fault on request."""

    name, observer = "logistic", LogisticObserver

    def configure(self, fault=None):
        self.fault = fault

    def parameters(self, trials):
        return [location("slope", "log-odds for each unit", "", 1.0), *read_out_parameters()]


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
    table = dynobs.check_model(
        Logistic(fault=fault, fixed={"lapse": 0}), params={"slope": 0.3}, strict=False
    )
    assert table.loc[~table["passed"], "check"].tolist() == failures


def test_a_failure_raises_by_default():
    with pytest.raises(ModelCheckError, match="depends on the order of later rows"):
        dynobs.check_model(Logistic(fault="next row"))
