from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import dynobs
from dynobs import InputError, studies
from dynobs.comparison.selection import decisive_winners
from dynobs.studies.simulation import groups, separation

SDT = dynobs.model("sdt", fixed={"lapse": 0, "aligned_bias": 0}, shared=["sigma", "bias"])
UNBIASED = SDT.with_options(fixed=SDT.options["fixed"] | {"bias": 0}, label="unbiased")
PARAMS = {"sdt": {"sigma": 4, "bias": 0.7}, "unbiased": {"sigma": 4}}
QUIET = {"seed": 1, "figures": False}


@pytest.mark.parametrize("n_models", [2, 3, 4])
def test_verdicts_in_batches_are_those_of_single_groups(n_models):
    evidence = np.random.default_rng(n_models).normal(0, 2, (60, 14, n_models))
    evidence[:, :, 1] += np.linspace(0, 5, 60)[:, None]
    single = [dynobs.group_selection(each)["protected_exceedance"] for each in evidence]
    for threshold in (0.6, 0.95):
        expected = [each.argmax() if each.max() >= threshold else -1 for each in single]
        assert {-1, 1} <= set(expected)
        assert decisive_winners(evidence, threshold).tolist() == expected


def test_power_and_its_error_match_repeated_studies():
    """The summed criterion of normal differences is right with a known chance."""
    rng, statistic = np.random.default_rng(0), partial(groups.verdicts, 0)
    pools = np.stack([np.zeros((30, 100)), rng.normal(1, 4, (30, 100))], axis=2)
    means, errors = np.array([groups.bootstrap_groups(statistic, p, 8, rng) for p in pools])[
        ..., 2
    ].T
    assert means.mean() == pytest.approx(stats.norm.cdf(8**0.5 / 4), abs=3 * means.std() / 30**0.5)
    assert errors.mean() == pytest.approx(means.std(ddof=1), rel=0.35)


def test_precision_matches_a_normal_median_even_from_a_small_pool():
    def precision(estimate):
        table = pd.DataFrame({"model": "m", "parameter": "p", "true": 3.0, "estimate": estimate})
        return groups.precision_table(table, [41], seed=1)[["sd", "bias"]].to_numpy()

    pools = np.random.default_rng(0).normal(3.5, 1, (40, 50))
    sd, bias = np.mean([precision(pool) for pool in pools], axis=0).T
    assert sd == pytest.approx([1, (np.pi / 2 / 41) ** 0.5], rel=0.15)
    assert bias == pytest.approx([0.5, 0.5], abs=0.1)


def test_power_grows_with_subjects_and_trials():
    study = studies.power(
        [SDT, UNBIASED], "context-test", PARAMS, (3, 20), (50, 800), 25, seed=1, criterion="aic"
    )
    power = study.tables["power"].query("model == 'sdt'").set_index(["trials", "subjects"])["power"]
    assert power[800, 20] > 0.9 > power[800, 3] and power[50, 20] < 0.5
    error = study.tables["precision"].query("model == 'sdt' and parameter == 'sigma'")
    error = error.set_index(["trials", "subjects"])["sd"]
    assert error[800, 20] < error[800, 1] < error[50, 1]
    assert "20 subjects with 800 trials" in study.verdict
    assert study.page.html().count("<img") == 3


def test_one_model_on_a_table_gives_only_precision():
    trials = dynobs.design("context-test", 2, 100, seed=1)
    study = studies.power(SDT, trials, subjects=5, replicates=10, **QUIET)
    assert "power" not in study.tables and "5 subjects with your trials" in study.verdict


def test_the_expected_difference_is_the_least_divergence():
    trials = dynobs.design("context-test", 1, 300, seed=1)
    answered = SDT.simulate(trials, PARAMS["sdt"], seed=1)
    answered.loc[:19, "response"] = np.nan
    p, x = SDT.predict(trials, PARAMS["sdt"]).to_numpy()[20:, 1], trials["stimulus"][20:]

    def divergence(sigma):
        q = stats.norm.cdf(x / sigma)
        return (special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)).sum()

    least = optimize.minimize_scalar(divergence, bounds=(2, 9), method="bounded").fun
    models = [model.with_data_defaults(trials) for model in (SDT, UNBIASED)]
    found = separation.expected_differences(models[0], models, answered, PARAMS["sdt"], 6)
    assert found == {"unbiased": pytest.approx(least, rel=1e-4)}
    nested = separation.expected_differences(models[1], models, answered, {"sigma": 4}, 6)
    assert nested == {"sdt": pytest.approx(0, abs=1e-4)}


def test_the_search_finds_the_best_step_and_fresh_subjects_agree():
    space, held = {"step": [0.5, 2.5, 6]}, {"trials": 600, "step": 6}
    study = studies.search_design(
        [SDT, UNBIASED], "context-test", space, PARAMS, 3, 40, 10, design_options=held, seed=1
    )
    designs = study.tables["designs"].set_index("candidate")
    # A bias shows most where the stimuli are near the threshold.
    assert list(designs.index) == [
        "context-test, step=0.5",
        "context-test, step=2.5",
        "context-test",
    ]
    fresh = study.tables["confirmation"].set_index("candidate")
    assert len(fresh) == 2
    assert ((fresh["score"] - designs["score"]).dropna().abs() < 3 * fresh["score_se"].max()).all()
    assert "confirm a gain" in study.verdict and "not confirm" not in study.verdict
    assert "probabilities of all responses" in study.page.html()


def test_designs_are_compared_at_the_baselines_length():
    names = ["context-training", "context-test"]
    options = {"design_options": {"hazard": 0.5}, "replicates": 0, "sequences": 2} | QUIET
    lengths = [dynobs.designs.design_settings(name)["trials"] for name in names]
    study = studies.search_design([SDT, UNBIASED], names, params=PARAMS, **options)
    assert lengths[0] != lengths[1]
    assert study.tables["designs"]["score"].agg(lambda s: s.max() / s.min()) < 1.05
    assert "not confirmed" in study.verdict


def test_a_model_that_uses_its_past_responses_is_not_scored_on_copies():
    trials = dynobs.design("context-test", 1, 200, seed=1)
    answered = SDT.simulate(trials, PARAMS["sdt"], seed=1)
    for name, exact in (("ideal-observer", True), ("dynamic-glm", False)):
        models = [SDT, dynobs.model(name).with_data_defaults(trials)]
        found = separation.expected_differences(SDT, models, answered, PARAMS["sdt"], 1)
        assert (found is not None) == exact


def test_continuous_reports_are_scored_on_sampled_responses():
    held = {"p_common": 0.7, "sigma_prior": 9, "sigma_motor": 1, "lapse": 0, "sigma_auditory": 6}
    first = dynobs.model("instantaneous-learner", buttons="continuous", fixed=held)
    second = first.with_options(fixed=held | {"sigma_auditory": 2}, label="sharp")
    study = studies.search_design(
        [first, second], "sinusoid", {"trials": [200]}, None, 2, 0,
        design_options={"trials": 20}, **QUIET,
    )  # fmt: skip
    assert study.tables["designs"]["candidate"][0] == "sinusoid, trials=200"
    assert "sampled responses, which is noisier" in study.page.html()


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("power", {"subjects": []}, "count of subjects"),
        ("power", {"subjects": [2.5]}, "whole number"),
        ("power", {"replicates": 3}, "replicates"),
        ("power", {"trials": 50, "design_options": {"trials": 60}}, "twice"),
        ("search_design", {}, "nothing to search"),
        ("search_design", {"space": {"hazrd": [0.1]}}, "Did you mean 'hazard'"),
        ("search_design", {"space": {"hazard": 0.1}}, "list of values"),
        ("search_design", {"space": {"hazard": [2]}}, "In context-test, hazard=2"),
    ],
)
def test_bad_plans_are_refused(study, options, message):
    with pytest.raises(InputError, match=message):
        getattr(studies, study)([SDT, UNBIASED], "context-test", **options)
