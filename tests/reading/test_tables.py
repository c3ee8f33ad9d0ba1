"""A DataFrame gets the same checks as a file."""

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs.analysis import choice_proportions
from dynobs.errors import InputError
from dynobs.trials import Accepted, checked_table, lost_trials, merge_spellings
from dynobs.trials.distinct import distinct_rows


@pytest.fixture
def two():
    """Two people with opposite biases."""
    rng = np.random.default_rng(0)
    stimulus = rng.choice([-4.0, -2, 0, 2, 4], 120)
    response = stimulus + np.repeat([-2, 2], 60) + rng.normal(0, 2, 120) > 0
    return pd.DataFrame(
        {"subject": np.repeat(["a", "b"], 60), "trial": np.tile(np.arange(60), 2)}
        | {"stimulus": stimulus, "response": response.astype(int)}
    )


def estimates(trials, **options):
    model = dynobs.model("sdt", fixed={"lapse": 0}, **options)
    return dynobs.fit(model, trials, method="ml", seed=1, jobs=1).estimates()


@pytest.mark.parametrize("name", ["participant", "Participant Private ID", "PROLIFIC_PID"])
def test_other_names_for_the_subject(two, name):
    theirs = two.rename(columns={"subject": name, "trial": "Trial"})
    pd.testing.assert_frame_equal(estimates(theirs), estimates(two))
    pd.testing.assert_frame_equal(choice_proportions(theirs), choice_proportions(two))


def test_a_learner_follows_their_trial_column():
    trials = dynobs.design("jumps", 2, trials=60, seed=1)
    model = dynobs.model("exponential-learner")
    params = model.completed(trials, {})
    theirs = trials.rename(columns={"subject": "participant", "trial": "Trial"})
    shuffled = theirs.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(
        model.predict(shuffled, params).sort_index(), model.predict(trials, params)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename(columns={"subject": "ID"}).drop(columns="trial"), "subject=ID"),
        (lambda t: t.assign(prolific_id=t.subject, subject=0), "subject=prolific_id"),
        (lambda t: t.drop(columns="subject").sort_values("trial"), "second time"),
        (lambda t: t.rename(columns={"subject": "who", "trial": "trial_nr"}), "subject=who"),
        (lambda t: t.rename(columns={"trial": "trial_nr"})[::-1], "trial=trial_nr"),
        (lambda t: t.assign(day=t.trial // 30, b=t.trial // 10 % 3, trial=t.trial % 10), "day,b'"),
    ],
)
def test_doubt_is_refused_wherever_a_table_enters(two, change, message):
    model, params = dynobs.model("sdt"), {"bias": 0, "sigma": 1, "lapse": 0}
    for use in (estimates, choice_proportions, lambda t: model.simulate(t, params, 1)):
        with pytest.raises(InputError, match=message):
            use(change(two))


def test_columns_that_name_no_people_pass(two):
    one = two.drop(columns=["subject", "trial"])
    for more in (
        {"ID": one.stimulus * 2},
        {"ID": one.index},
        {"ID": two.subject, "subject": "all"},
    ):
        assert len(checked_table(one.assign(**more))) == 120
    blocks = one.assign(block=one.index // 60, trial_nr=two.trial)
    assert "trial" not in checked_table(blocks)
    assert checked_table(one.assign(trial_index=one.index * 2)).trial.iloc[-1] == 238


def test_a_fitted_table_is_not_checked_again(two):
    pooled = Accepted(two.rename(columns={"subject": "participant"}).sort_values("trial"))
    params = pd.DataFrame({"subject": "all", "parameter": ["bias", "sigma"], "estimate": [0, 1]})
    assert len(dynobs.model("sdt", fixed={"lapse": 0}).predict(pooled, params)) == 120
    assert "subject" in checked_table(pooled.copy())


def test_counts_are_not_taken_for_trials(two):
    counts = two.value_counts(["stimulus", "response"]).reset_index(name="n_trials")
    with pytest.raises(InputError, match="--counts 'n_trials'"):
        estimates(counts)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_spellings(dtype):
    codes = ["AA", "Aa", "aa", "AaBb", "aabb", "aV", "Av"]
    given = ["High", "high ", "high", "high", None, "aa ", *codes]
    right = ["high"] * 4 + ["", "aa", *codes]
    merged = merge_spellings(pd.DataFrame({"x": pd.Series(given, dtype=dtype)}), ["x"])
    assert merged.x.astype(object).fillna("").tolist() == right


def test_one_parameter_for_each_level(two):
    clean = two.assign(drug=np.tile(["High", "Low"], 60))
    typed = clean.assign(drug=clean.drug.mask((clean.index > 80) & (clean.drug == "High"), "high "))
    vary = {"sigma": "drug"}
    pd.testing.assert_frame_equal(estimates(typed, vary=vary), estimates(clean, vary=vary))


@pytest.mark.parametrize(
    ("steps", "lost"),
    [
        ([1, 1, 3, 1, 2], {3: 2, 5: 1}),
        ([0, 1, 0, 2, 0, 1], {4: 1}),  # two reports of each trial
        ([10] * 6, {}),
        ([2] * 6 + [5] + [2] * 6 + [1], {}),  # fixation screens, a break, and one with no fixation
        ([2] * 6 + [6] + [2] * 6, {7: 2}),
        ([2, 3, 2, 2, 3, 4, 3], {}),  # feedback after errors
        ([1, 1.5, 2, 1], {}),
    ],
)
def test_gaps(steps, lost):
    found = lost_trials(pd.DataFrame({"trial": np.cumsum([4, *steps])}))
    assert {row: found[row] for row in np.flatnonzero(found)} == lost


@pytest.mark.parametrize("n_rows", [1, 7, 300])
def test_distinct_rows_agree_with_sorting(n_rows):
    rng = np.random.default_rng(n_rows)
    choices = [
        [5],
        np.int8([-128, 127]),
        [0.5, -1.0, 3.0],
        [True, False],
        [-(2**62), 2**62],
        [1, 4],
    ]
    keys = [rng.choice(each, n_rows) for each in choices]
    _, first, codes = np.unique(np.transpose(keys), True, True, axis=0)
    assert np.array_equal(distinct_rows(keys, n_rows)[0], codes)
    assert np.array_equal(distinct_rows(keys, n_rows)[1], first)


def test_a_table_that_was_changed_in_place_is_checked_afresh():
    table = pd.DataFrame({"trial": [1, 2, 3], "stimulus": [-1.0, 0, 1], "response": [0, 1, 1]})
    model = dynobs.model("sdt")
    model.log_likelihood(table, {"sigma": 1})
    table.loc[2, "trial"] = 2
    with pytest.raises(InputError, match="comes a second time"):
        model.log_likelihood(table, {"sigma": 1})
