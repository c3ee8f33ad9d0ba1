import numpy as np
import pytest
from scipy import stats

import dynobs
from dynobs.analysis.contexts import switch_distribution
from dynobs.designs.contexts import STEPS, stimulus_distributions
from dynobs.numerics.noise import cue_turns, standard_normal
from dynobs.studies import charlton
from dynobs.trials.contexts import context_ages
from reference.charlton import simulated_accuracy

TASK = {"levels": 2.5 * STEPS, "stimulus_probabilities": stimulus_distributions([-1, 0, 1])}


def test_the_bias_by_trials_since_a_switch_matches_independent_values():
    table = charlton.simulate_ideal(500_000, seed=1).aligned_bias().query("contrast == 'low'")
    found = table.set_index("trials_since_switch")["aligned_bias"][[1, 2, 3, 5]]
    np.testing.assert_allclose(found, [0.14, 0.61, 1.02, 1.60], atol=0.02)


def test_the_least_informed_observer_matches_its_closed_form():
    found = charlton.variant_accuracies(400_000, seed=1)
    exact = stats.norm.cdf(np.abs(2.5 * STEPS)[:, None] / [10, 20]).mean()
    assert found["accuracy"][0] == pytest.approx(exact, abs=3 * found["se"][0])
    np.testing.assert_allclose(found["accuracy"], [0.623, 0.637, 0.648, 0.655], atol=0.003)


@pytest.mark.parametrize("cue_noise", [None, 0.5])
def test_the_accuracy_matches_the_papers_steps_in_numpy(cue_noise):
    found = charlton.simulate_ideal(10**6, cue_noise=cue_noise, thresholds=False, seed=1)
    assert found.accuracy() == pytest.approx(simulated_accuracy(10**6, cue_noise), abs=0.002)


def test_the_tallies_agree_with_the_model_on_a_design():
    simulation = charlton.simulate_ideal(10**6, true_hazard=0.2, cue_validity=0.8, seed=2)
    trials = dynobs.design("context-test", trials=300_000, hazard=0.2, cue_validity=0.8, seed=2)
    model = dynobs.model("ideal-observer", **TASK)
    params = model.example(trials)
    trials["p_positive"] = model.predict(trials, params)[1]
    keys = ["context", "contrast", "stimulus"]
    curves = simulation.psychometric().set_index(keys).sort_index()
    expected = trials.groupby(keys)["p_positive"].mean()
    np.testing.assert_allclose(curves["p_positive"], expected, atol=0.015)

    ages = context_ages(trials)
    bias = -model.beliefs(trials, params)["threshold"] * trials["context"]
    rows = (ages == 1) & (np.roll(ages, 1) == 3) & (trials["contrast"] == "low")
    by_run = simulation.aligned_bias(by_previous_run=True).query("contrast == 'low'")
    found = by_run.query("previous_run == 3 and trials_since_switch == 1")["aligned_bias"].item()
    assert found == pytest.approx(bias[rows & (trials["context"] != 0)].mean(), abs=0.04)
    shares = simulation.counts.sum(axis=(0, 2, 3, 4, 5))[:10] / 10**6
    np.testing.assert_allclose(shares, switch_distribution(trials)["share"][:10], atol=0.003)


@pytest.mark.parametrize("kappa", [0, 0.4, 1.5, 300])
def test_the_cue_noise_is_von_mises(kappa):
    cos, sin = cue_turns(kappa, 50_000, np.random.default_rng(3))
    assert stats.kstest(np.arctan2(sin, cos), stats.vonmises(kappa + 1e-9).cdf).pvalue > 0.01


def test_the_sensory_noise_is_normal_and_independent():
    noise = standard_normal(400_000, np.random.default_rng(3))
    assert stats.kstest(noise, "norm").pvalue > 0.01
    assert stats.kstest((noise.reshape(2, -1) ** 2).sum(axis=0), stats.chi2(2).cdf).pvalue > 0.01


def test_a_grid_does_not_depend_on_the_threads():
    grids = [charlton.bias_grid([0.1, 0.3], [0.4], 5000, seed=4, jobs=jobs) for jobs in (1, 2)]
    assert grids[0].equals(grids[1]) and set(grids[0]["hazard"]) == {0.1, 0.3}
