import pytest

import dynobs

TRUTH = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "gamma": 0.5}


@pytest.fixture(scope="session")
def learner():
    return dynobs.model("exponential-learner", fixed={"lapse": 0})


@pytest.fixture(scope="session")
def study(learner):
    return learner.simulate(dynobs.design("jumps", 3, 400, seed=1), TRUTH, seed=1)


@pytest.fixture(scope="session")
def subject(study):
    return study[study["subject"] == 1]


@pytest.fixture(scope="session")
def posterior(learner, study):
    return dynobs.fit(learner, study, seed=1, jobs=2)
