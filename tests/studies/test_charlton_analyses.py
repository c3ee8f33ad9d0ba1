import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs
from dynobs.analysis import task_statistics
from dynobs.analysis.significance import rank_sum, signed_rank
from dynobs.studies import charlton
from dynobs.studies.charlton.experiment import Experiment
from dynobs.studies.charlton.group_tests import sdt_tests
from dynobs.trials.contexts import context_ages

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
HOSTILE = "<b>$x$"


@pytest.fixture(scope="module")
def trials():
    design = dynobs.design("context-test", 2, 1500, seed=1, hazard=0.2, sessions=3)
    model = dynobs.model("dynamic-glm")
    found = model.simulate(design, model.example(design) | {"w_dynamic": 1.0}, seed=1)
    return found.assign(subject=found["subject"].map({1: HOSTILE, 2: "b"}))


def fit(name, trials, **settings):
    return dynobs.fit(name, trials, "ml", seed=1, **settings)


def test_switches_are_counted_within_sessions():
    table = pd.DataFrame({"session": [1, 1, 1, 2, 2], "context": [1, 1, 0, -1, -1]})
    found = task_statistics(table.assign(cue=[1, 0, 0, np.nan, -1])).iloc[0]
    assert (found["hazard"], found["cue_validity"]) == (pytest.approx(1 / 3), 0.75)


def test_rank_tests_give_the_exact_p_values_that_the_paper_prints():
    assert signed_rank([1, 2, 3, 4, 5, np.nan])["p"] == 1 / 32
    assert signed_rank([-1, 2, 3, 4, 5, 6])["p"] == 2 / 64
    assert rank_sum([4, 5, 6], [1, 2, 3]) == {"n": 6, "median": 3, "p": pytest.approx(1 / 20)}


def test_paired_tests_pair_by_subject_and_know_the_lower_contrast():
    table = pd.DataFrame({"subject": [1, 2, 3, 3, 2, 1], "contrast": [10] * 3 + [100] * 3})
    values = dict.fromkeys(["sigma", "aligned_bias", "normalised_bias"], (2, 12, 24, 20, 10, 1))
    tests = sdt_tests(table.assign(cue_condition="", **values)).set_index("test")
    assert tests.loc["sigma, low − high contrast", ["median", "p"]].tolist() == [2, 1 / 8]


def test_the_glms_bias_is_the_shift_of_its_curve_with_intervals_from_the_replicates(trials):
    found = fit("dynamic-glm", trials, bootstrap=200)
    table = charlton.derived_tables(found)["aligned_bias"]
    row = table.query("subject == 'b' and contrast == 'low' and trials_since_switch == 4").iloc[0]
    params = found.params("b") | {"w_previous_response": 0, "w_previous_stimulus": 0}
    midpoint = -row["aligned_bias"] - params["intercept"] / params["w_stimulus[low]"]
    probe = pd.DataFrame({"stimulus": [midpoint] * 4, "context": 1, "contrast": "low"})
    assert dynobs.model("dynamic-glm").predict(
        pd.concat([probe, probe.assign(contrast="high")], ignore_index=True), params
    )[1][3] == pytest.approx(0.5)
    draws = pd.DataFrame(found.results["b"].draws[0], columns=list(found.params("b")))
    weight = draws["w_context"] + draws["w_dynamic"] * (1 - np.exp(-3 * draws["gamma"]))
    expected = np.quantile(weight / draws["w_stimulus[low]"], [0.025, 0.975])
    np.testing.assert_allclose(row[["lower", "upper"]].astype(float), expected)


def test_an_observers_bias_is_the_mean_of_its_thresholds_in_any_order_of_rows(trials):
    own = trials[trials["subject"] == "b"]
    found = fit("ideal-observer", own.sample(frac=1, random_state=1))
    tables = charlton.derived_tables(found)
    bias = -found.model.beliefs(own, found.params())["threshold"] * own["context"]
    rows = (own["context"] != 0) & (own["contrast"] == "high") & (context_ages(own) == 2)
    row = tables["aligned_bias"].query("contrast == 'high' and trials_since_switch == 2").iloc[0]
    assert row["aligned_bias"] == pytest.approx(bias[rows].mean()) and np.isnan(row["lower"])
    assumed, kappa = tables["assumed_dynamics"].iloc[0], found.params()["cue_concentration"]
    assert assumed["true_hazard"] == task_statistics(own)["hazard"].item()
    assert assumed["cue_reliability"] == pytest.approx(1 / (1 + 2 * np.exp(-1.5 * kappa)))


def test_a_condition_is_fitted_alone_and_a_failed_fit_is_named(trials):
    spoilt = (trials["subject"] == "b") & (trials["contrast"] == "high")
    table = trials.assign(response=trials["response"].mask(spoilt, trials["category"]))
    found = charlton.sdt_by_condition(table, bootstrap=50, seed=1).set_index(
        ["subject", "contrast"]
    )
    alone = fit("sdt", table.query("subject == 'b' and contrast == 'low'")).params()
    ratio = alone["aligned_bias"] / alone["sigma[low]"]
    assert found.loc[("b", "low"), "normalised_bias"] == pytest.approx(ratio, rel=1e-4)
    assert "separation" in found.loc[("b", "high"), "note"]
    assert np.isnan(found.loc[("b", "high"), "sigma"])


def test_late_trials_are_masked_and_scored_with_their_history(trials):
    own = trials[trials["subject"] == "b"]
    late = context_ages(own) >= 5
    expected = fit("dynamic-glm", own, weights=~late).log_likelihood()[late].sum()
    found = charlton.late_trials_holdout(trials).set_index("subject").loc["b"]
    assert found["dynamic"] == pytest.approx(expected) and found["n_test"] == late.sum()


def test_cross_validation_finds_a_spread_for_each_context():
    design = dynobs.design("context-test", trials=3000, contrasts="low", seed=2)
    table = dynobs.model("sdt", variant=3, shared=["lapse"]).simulate(
        design, {"sigma": 5, "sigma[low,0]": 2.5}, seed=2
    )
    scores = charlton.compare_sdt_variants(table).set_index("model")["log_likelihood"]
    assert scores[["sdt-3", "sdt-4"]].min() > scores[["sdt", "sdt-2"]].max() + 10


def test_the_analysis_reports_on_everything_and_keeps_names_as_text(trials):
    results = charlton.analyze_contexts(trials, seed=1, bootstrap=20)
    assert {"sdt_tests", "glm_tests", "aic", "late_holdout", "sdt_variants"} <= set(results.tables)
    assert results.tables["skipped"].empty and "too few subjects" in results.verdict
    assert HOSTILE not in results.page.html()


@pytest.mark.parametrize("kind", [str, "category"])
def test_the_phases_are_found_in_any_case(trials, kind):
    phases = np.where(trials["trial"] % 7, "Test", " TEST")
    phases = np.where(trials["session"] == "test-1", "Training", phases)
    typed = trials.assign(phase=pd.Series(phases, dtype=kind))
    found = Experiment(typed, 0, 1, 1)
    assert set(found.trials["phase"]) == {"training", "test"}
    assert found.main(found.trials).index.equals(trials.index[trials["session"] != "test-1"])


def test_without_contexts_the_analysis_is_a_psychometric_fit(trials):
    plain = trials[["stimulus", "response"]]
    results = charlton.analyze_contexts(plain, seed=1)
    assert "psychometric" in results.figures
    assert results.tables["skipped"]["reason"].str.contains("'context'").any()
    assert charlton.derived_tables(fit("sdt", plain)) == {}


def test_a_skipped_model_is_not_named_as_the_best(trials):
    results = charlton.analyze_contexts(trials.assign(context=0), seed=1, jobs=1, bootstrap=0)
    assert "aic" not in results.tables and "glm" not in results.verdict


def test_the_reproduction_says_which_claims_a_table_cannot_test(trials):
    results = charlton.reproduce(trials, quick=True, seed=1, jobs=1)
    claims = results.tables["claims"].set_index("claim")
    untested = claims.loc["Frequent switches lower the normalised bias"]
    assert untested["holds"] is pd.NA and untested["ours"].startswith("not tested. The data give")
    assert claims.loc["The dynamic GLM has a lower AIC than the SDT model", "holds"]
    marked = {name for name, figure in results.figures.items() if figure.get_supxlabel()}
    assert not results.page.simulated and "ideal_bias" in marked and "growth" not in marked


def test_goodness_of_fit_splits_the_log_likelihood_by_contrast(trials):
    found = Experiment(trials, 0, 1, 1)
    own = found.goodness_of_fit.query("subject == 'b' and model == 'sdt'").set_index("contrast")
    counts = trials.query("subject == 'b'")["contrast"].value_counts()
    total = found.sdt.scores().set_index("subject")["log_likelihood"]["b"]
    assert own["log_likelihood"] @ counts == pytest.approx(total)


def test_people_lean_towards_the_cued_context(shared_data):
    found = fit("sdt", pd.read_csv(shared_data / "bang2017.csv"))
    group = charlton.derived_tables(found)["group_bias"].iloc[0]
    biases = found.summary().query("parameter == 'aligned_bias'")["estimate"]
    assert group["mean"] > 0 and group["p"] == pytest.approx(stats.ttest_1samp(biases, 0).pvalue)
    assert group["p"] < 0.001
    # One person answered at chance, and has no slope for a bias to be divided by.
    ratios = charlton.normalised_bias(found).set_index("subject")["normalised_bias"]
    shifts = charlton.aligned_bias(fit("static-glm", found.trials)).set_index("subject")
    assert set(ratios.index[ratios.isna()]) == set(shifts.index[shifts["note"] != ""]) == {26}
