import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs.studies.beierholm import behaviour_claims, reproduce
from dynobs.studies.beierholm.findings import Findings, analyse_behaviour
from dynobs.studies.beierholm.reasons import OTHER_DATA, REASONS
from tests.analysis.linear_observer import observed


@pytest.fixture(scope="module")
def quick():
    steps = []
    return reproduce(quick=True, seed=1, jobs=1, progress=lambda *step: steps.append(step)), steps


def test_a_quick_run_judges_every_claim_and_says_that_it_is_simulated(quick):
    results, steps = quick
    claims = results.tables["claims"]
    assert list(claims) == ["claim", "paper", "ours", "criterion", "holds", "reason"]
    assert len(claims) >= 40 and claims.claim.is_unique
    assert (claims.reason == "").equals(claims.holds)
    assert results.page.simulated and "no evidence about people" in results.verdict
    assert [done for _, done, _ in steps] == list(range(steps[0][2] + 1))
    assert {"weights", "exceedance", "jumps", "five_dots", "grid_filter"} <= set(results.figures)


def test_even_a_quick_run_finds_the_generating_values(quick):
    medians = quick[0].tables["medians"].query("model == 'bayesian-learner'")
    noise = medians.loc[medians.parameter == "sigma_auditory", "median"]
    assert noise.tolist() == pytest.approx([5.64, 6.29, 6.49, 6.45], rel=0.15)


def test_each_reason_belongs_to_one_claim(quick):
    claims = quick[0].tables["claims"].claim
    assert {start: claims.str.startswith(start).sum() for start in REASONS} == dict.fromkeys(
        REASONS, 1
    )


@pytest.mark.parametrize("memory", [0.0, 0.5])
def test_claims_and_controls_tell_memory_from_none(memory):
    found = {"sinusoid": analyse_behaviour(Findings("sinusoid", observed(memory=memory)))}
    lag = behaviour_claims.asymmetry_claims(found)[1]
    change = behaviour_claims.past_noise_claims(found)[1]
    assert [lag.holds, change.holds] == [memory > 0] * 2
    assert [each.holds for each in behaviour_claims.control_claims("it", found)] == [
        memory == 0
    ] * 2


def test_a_claim_that_cannot_be_tested_fails_and_says_why():
    found = {"sinusoid": analyse_behaviour(Findings("sinusoid", observed(subjects=1)))}
    claim = behaviour_claims.asymmetry_claims(found)[0]
    assert not claim.holds and "not tested. The ANOVA needs two subjects" in claim.ours


def test_a_users_table_replaces_the_experiments_and_exclusions_are_named():
    model = dynobs.model("exponential-learner")
    trials = dynobs.design("sinusoid", subjects=3, seed=1)
    trials = model.simulate(trials, model.example(trials), seed=1).drop(columns="period")
    guesses = np.random.default_rng(0).choice([-5, 0, 5], len(trials))
    trials["response"] = trials.response.mask(trials.subject == 2, guesses)
    results = reproduce(trials, quick=True, jobs=1)
    assert not results.page.simulated
    assert "2 on sinusoid" in results.verdict and "inclusion criterion: 2." in results.verdict
    assert results.tables["noise_slopes"].included.tolist() == [True, False, True]
    assert set(results.tables["scores"].subject) == {1, 3}
    assert len(results.tables["claims"]) >= 20 and OTHER_DATA in set(
        results.tables["claims"].reason
    )


def test_a_table_that_is_no_such_experiment_is_refused():
    with pytest.raises(dynobs.InputError, match="needs a column 'time'"):
        reproduce(pd.DataFrame({"response": [1]}))
    with pytest.raises(dynobs.InputError, match="'sine' is not one of sinusoid"):
        reproduce(observed(subjects=1).assign(sequence="sine"))
