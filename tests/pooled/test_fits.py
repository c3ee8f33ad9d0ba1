import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs.cli import run
from dynobs.inference import FitWarning
from dynobs.inference.pooled import fitting, scoring

QUICK = {"hierarchical": True, "seed": 1, "draws": 200, "min_ess": 100, "max_r_hat": 1.2}
MODEL = dynobs.model("sdt", fixed={"lapse": 0.02})


@pytest.fixture(scope="module")
def trials():
    """Patients have a bias of 1.5. Noise is 20% higher at low contrast, and differs twofold."""
    design = dynobs.design("context-test", subjects=12, trials=1500, seed=1).drop(columns="context")
    design["group"] = np.where(design["subject"] > 6, "patient", "<control>")
    design = design[(design["subject"] != 3) | (design["contrast"] == "high")]
    noise = np.tile(np.geomspace(2, 5, 6), 2)
    params = [
        (subject, name, value)
        for subject, sigma in enumerate(noise, 1)
        for name, value in {
            "bias": 1.5 * (subject > 6),
            "sigma[high]": sigma,
            "sigma[low]": 1.2 * sigma,
        }.items()
    ]
    table = pd.DataFrame(params, columns=["subject", "parameter", "estimate"])
    return MODEL.simulate(design, table, seed=1)


@pytest.fixture(scope="module")
def grouped(trials):
    return dynobs.fit(MODEL, trials, hierarchical=True, groups="group", seed=1)


def test_the_default_fit_converges_and_finds_the_groups_difference(grouped):
    table = grouped.population_summary().set_index(["group", "parameter", "quantity"])
    for each in (table, grouped.summary()):
        assert each["r_hat"].max() <= 1.01
        assert each["ess"].min() >= 1000
    bias = table.loc["patient - <control>", "bias", "difference"]
    assert 1 < bias["lower"] < 1.5 < bias["upper"] < 2
    assert bias["p_positive"] > 0.999
    noise = table.loc["patient - <control>", "sigma[high]", "difference"]
    assert noise["lower"] < 0 < noise["upper"]
    assert list(grouped.params(3)) == ["bias", "sigma[high]"]


def test_conditions_are_compared_within_subjects(trials):
    table = (
        dynobs.fit(MODEL, trials, **QUICK).population_summary().set_index(["parameter", "quantity"])
    )
    difference = table.loc["sigma[low] - sigma[high]", "difference"]
    assert 0 < difference["lower"] < 0.2 * 3.3 < difference["upper"]
    assert difference["sd"] < table.loc[("sigma[low]", "mean"), "sd"]
    assert table.loc[("sigma", "correlation"), "lower"] > 0.5


def test_the_moments_are_in_the_parameters_own_units(grouped):
    draws = grouped.population_draws()
    mean, median, spread = (
        draws[f"{each}[sigma[low] | patient]"] for each in ("mean", "median", "spread")
    )
    usual = spread < mean  # a log-normal's moments are tied to each other
    assert (mean / median)[usual].tolist() == pytest.approx(
        np.hypot(1, spread / mean)[usual].tolist()
    )


def test_a_saved_fit_keeps_its_population(grouped, tmp_path):
    grouped.save(tmp_path / "fit.nc")
    loaded = dynobs.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.population_summary(0.8), grouped.population_summary(0.8))
    pd.testing.assert_frame_equal(loaded.draws(3), grouped.draws(3))


def test_the_posterior_is_the_one_that_pymc_finds():
    theirs = json.loads(Path(__file__).with_name("pymc.json").read_text())
    rows = [
        (subject, stimulus, int(trial < hits))
        for subject, own in enumerate(zip(theirs["ones"], theirs["trials"], strict=True))
        for stimulus, hits, count in zip(theirs["stimuli"], *own, strict=True)
        for trial in range(count)
    ]
    table = pd.DataFrame(rows, columns=["subject", "stimulus", "response"])
    draws = dynobs.fit("sdt", table, hierarchical=True, seed=1).population_draws()
    for name, quantiles in theirs["quantiles"].items():
        below = [(draws[name] < each).mean() for each in quantiles]
        assert below == pytest.approx(theirs["levels"], abs=0.045)  # 3 errors, at an ESS of 1,000


def test_neither_threads_nor_units_change_a_result(trials, monkeypatch):
    monkeypatch.setattr(scoring, "_WORTH_A_THREAD", 0)
    few = trials[trials["subject"] < 5]
    one, three = (dynobs.fit(MODEL, few, jobs=jobs, **QUICK) for jobs in (1, 3))
    assert one.population_draws().equals(three.population_draws())
    assert one.summary().equals(three.summary())
    scaled = dynobs.fit(MODEL, few.assign(stimulus=1000 * few["stimulus"]), **QUICK).summary()
    assert (
        (scaled["estimate"] / 1000 - one.summary()["estimate"]).abs() < 0.5 * one.summary()["sd"]
    ).all()


def test_a_finished_fit_is_taken_from_the_store_and_a_damaged_one_is_not(trials):
    store, calls = {}, []
    fit = partial(dynobs.fit, MODEL, trials[trials["subject"] < 3], store=store, **QUICK)
    first, again = fit(), fit(progress=lambda label, *_: calls.append(label))
    assert "sdt, pooled" not in calls
    store.popitem()
    anew = fit(progress=lambda label, *_: calls.append(label))
    assert "sdt, pooled" in calls
    for each in (again, anew):
        assert each.population_summary().equals(first.population_summary())
        assert each.summary().equals(first.summary())


@pytest.mark.parametrize("stop", [2, 20, 70])
def test_a_stopped_fit_resumes_to_the_same_numbers(trials, monkeypatch, stop):
    """It is stopped in the warm-up, among the first group's draws, and among the second's."""
    monkeypatch.setattr(fitting, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fitting, "_CHECKPOINT_PAUSE", 0)
    few, store, steps = trials[trials["subject"].isin([1, 2, 7, 8])], {}, []
    fit = partial(dynobs.fit, MODEL, few, groups="group", **QUICK)

    def count(label, done, total):
        steps.extend([done] * (label == "sdt, pooled"))
        if len(steps) == limit:
            raise KeyboardInterrupt

    limit = -1
    whole, n_steps, limit = fit(progress=count), len(steps), stop
    steps.clear()
    with pytest.raises(KeyboardInterrupt):
        fit(progress=count, store=store)
    limit = -1
    resumed = fit(progress=count, store=store)
    assert len(steps) == n_steps
    assert resumed.population_draws().equals(whole.population_draws())
    assert resumed.summary().equals(whole.summary())


def test_a_spread_reaches_zero_only_where_subjects_may_be_alike(grouped):
    table = grouped.population_summary().query("quantity == 'spread'").set_index("parameter")
    assert table.loc["bias", "lower"].tolist() == [0, 0]
    assert (table.loc["sigma[high]", "lower"] > 0.3).all()
    for name, row in table.iterrows():
        draws = grouped.population_draws()[f"spread[{name} | {row['group']}]"]
        assert draws.between(row["lower"], row["upper"]).mean() == pytest.approx(0.95, abs=0.002)


def test_a_subject_who_cannot_be_fitted_is_left_out(trials):
    few = trials[trials["subject"].isin([1, 2, 4])]
    silent = few.assign(response=few["response"].mask(few["subject"] == 2))
    with pytest.warns(FitWarning, match="subject 2: Not fitted"):
        fit = dynobs.fit(MODEL, silent, **QUICK)
    without = dynobs.fit(MODEL, few[few["subject"] != 2], **QUICK)
    assert list(fit.failures) == [2]
    assert fit.population_summary().equals(without.population_summary())


def test_the_command_line_reports_the_population(trials, tmp_path):
    few = trials[trials["subject"].isin([1, 2, 7, 8]) & (trials["contrast"] == "high")]
    few.to_csv(tmp_path / "trials.csv", index=False)
    flags = "--model sdt --fix lapse=0.02 --hierarchical --groups group --out"
    assert run(["fit", str(tmp_path / "trials.csv"), *flags.split(), str(tmp_path / "out")]) == 0
    written = pd.read_csv(tmp_path / "out/population.csv").query("quantity == 'difference'")
    assert written.set_index("parameter").loc["bias", "estimate"] == pytest.approx(1.5, abs=0.5)
    assert "patient - &lt;control&gt;" in (tmp_path / "out/report.html").read_text()


def test_chains_that_cannot_pass_say_so(trials):
    with pytest.warns(FitWarning, match=r"population.*did not converge"):
        fit = dynobs.fit(
            MODEL, trials[trials["subject"] < 3], hierarchical=True, max_steps=80, seed=1
        )
    assert not fit.scores()["converged"].any()


def test_a_level_of_one_subject_is_noted(trials):
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        fit = dynobs.fit(MODEL, trials[trials["subject"].isin([2, 3])], **QUICK)
    assert fit.notes()["note"].str.contains(r"One subject alone has sigma\[low\]").any()


@pytest.mark.parametrize(
    ("settings", "subjects", "message"),
    [
        ({}, [1], "two or more subjects"),
        ({"groups": "group"}, [1, 2, 7], "group 'patient' has one"),
        ({"groups": "contrast"}, [1, 2], "a condition and not a group"),
        ({"groups": "grop"}, [1, 2], "needs a column 'grop'"),
        ({"groups": "group", "hierarchical": False}, [1, 2], "goes with a hierarchical"),
        ({"method": "ml"}, [1, 2], "needs method mcmc"),
    ],
)
def test_bad_requests_are_refused(trials, settings, subjects, message):
    with pytest.raises(dynobs.InputError, match=message):
        dynobs.fit(MODEL, trials[trials["subject"].isin(subjects)], **QUICK | settings)


def test_separate_fits_have_no_population(trials):
    with pytest.raises(dynobs.InputError, match="hierarchical=True"):
        dynobs.fit(MODEL, trials[trials["subject"] == 1], "ml").population_summary()
