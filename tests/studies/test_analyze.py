import numpy as np
import pytest

import dynobs
from dynobs.studies.analyze import analyze
from tests.analysis.linear_observer import OWN_COLUMNS, observed


def simulated(name, subjects, trials=None):
    model, table = (
        dynobs.model("exponential-learner"),
        dynobs.design(name, subjects, trials, seed=1),
    )
    return model.simulate(table, model.example(table) | {"gamma": 0.6}, seed=1)


def skipped(results):
    return results.tables["skipped"].set_index("analysis").reason


def test_a_full_table_gets_every_analysis_and_names_stay_text():
    trials = simulated("jumps", 3, 1500)
    trials["subject"] = trials.subject.map({1: "<b>x", 2: r"$\bad$", 3: "../=1+1"})
    results = analyze(trials, simulated=True, seed=1, jobs=1)
    assert skipped(results).empty
    assert {"anova", "jump_errors", "horizon", "tracking_error", "grid_filter"} <= set(
        results.tables
    )
    assert "The exponential-learner has the best summed AIC" in results.verdict
    html = results.page.html()
    assert "&lt;b&gt;x" in html and "<b>" not in html and "Simulated data" in html
    assert {figure.get_supxlabel() for figure in results.figures.values()} == {"Simulated data"}


@pytest.mark.parametrize(
    ("memory", "words"), [(0.5, "more than the current"), (0, "no clear effect")]
)
def test_a_labs_own_columns_give_the_right_verdict(memory, words):
    trials = observed(subjects=8, memory=memory)[OWN_COLUMNS]
    results = analyze(trials.assign(time=trials.time + 4.4))
    assert words in results.verdict.splitlines()[0]
    assert "needs a column 'n_dots'" in skipped(results).learners
    assert "up_jump" in skipped(results).jump_tests


def test_one_unnamed_subject_gets_weights_and_no_group_tests():
    results = analyze(simulated("sinusoid", 1).drop(columns="subject"), method=None)
    assert len(results.tables["weights"]) == 20
    assert "two subjects" in skipped(results).anova


def test_without_time_only_the_learners_are_fitted():
    results = analyze(simulated("sinusoid", 1, 300).drop(columns="time"), seed=1, jobs=1)
    assert "comparison" in results.tables and "needs a column 'time'" in skipped(results).weights


@pytest.mark.filterwarnings("error")
def test_too_few_trials_are_named_and_break_nothing():
    trials = simulated("jumps", 2, 40)
    results = analyze(trials.assign(response=trials.response.mask(trials.subject == 2)))
    assert results.tables["weights"].weight.isna().all()
    assert "fewer than 7 trials" in skipped(results).noise_tests
    assert "Not fitted" in results.tables["fit_notes"].query("subject == 2").note.iloc[0]
    assert "Subjects in the comparison: 1." in results.verdict


def test_subjects_are_excluded_only_when_asked():
    trials = observed(subjects=3)
    noise = np.random.default_rng(0).normal(size=len(trials))
    trials["response"] = trials.response.mask(trials.subject == 3, trials.auditory + noise)
    kept, cut = (analyze(trials, method=None, exclude=exclude) for exclude in (False, True))
    assert (kept.tables["anova"].n_subjects[0], cut.tables["anova"].n_subjects[0]) == (3, 2)
    assert "inclusion criterion: 3." in cut.verdict


def test_a_discrimination_table_gets_its_own_analyses():
    model, trials = dynobs.model("sdt"), dynobs.design("context-test", trials=600, seed=1)
    trials = model.simulate(trials, model.example(trials), seed=1)
    assert "weights" not in analyze(trials, seed=1, jobs=1).tables
    with pytest.raises(dynobs.InputError, match="localisation trials only"):
        analyze(trials, period=30)
    with pytest.raises(dynobs.InputError, match="localisation trials only"):
        analyze(trials, method="mcmc")


def test_bad_input_is_refused_and_not_skipped():
    trials = observed(subjects=2, trials=300)
    for table, options, message in [
        (trials.assign(time=trials.time.mask(trials.index == 7)), {}, "row 7, column 'time'"),
        (trials, {"period": 23}, "does not repeat"),
        (trials, {"bins": 1}, "bins must be"),
        (trials, {"method": "mle"}, "Did you mean 'ml'"),
        (trials, {"buttons": [0, 5]}, "column 'response'"),
        (trials[["auditory", "visual", "response"]], {}, "No analysis suits"),
        (trials.assign(response=np.nan), {}, "is empty"),
        (trials[["response"]], {}, "needs a column 'auditory'"),
    ]:
        with pytest.raises(dynobs.InputError, match=message):
            analyze(table, **options)
