import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs
from dynobs import InputError, studies
from dynobs.studies.simulation import replicates, tables

SDT = dynobs.model("sdt", fixed={"lapse": 0}, shared=["sigma", "bias"])
UNBIASED = SDT.with_options(fixed={"lapse": 0, "bias": 0}, label="unbiased")


def choices(n=400, subjects=("a",)):
    stimulus = np.resize([-6.0, -3, 0, 3, 6], n)
    parts = (
        pd.DataFrame({"subject": s, "trial": range(n), "stimulus": stimulus}) for s in subjects
    )
    return pd.concat(parts, ignore_index=True)


def recover(models=SDT, trials=None, params=None, replicates=4, **options):
    trials = choices() if trials is None else trials
    return studies.recover(
        models, trials, params, replicates, **{"seed": 1, "figures": False} | options
    )


def test_errors_match_the_fisher_information_of_a_probit():
    found = recover(params={"sigma": 4, "bias": 0}, replicates=200).tables["recovery"]
    found, z = found.set_index("parameter"), choices()["stimulus"].to_numpy() / 4
    weight = stats.norm.pdf(z) ** 2 / (stats.norm.cdf(z) * stats.norm.sf(z))
    assert found.loc["sigma", "rmse"] == pytest.approx(4 / np.sqrt(weight @ z**2), rel=0.2)
    assert (found["bias"].abs() < 3.5 * found["bias_se"]).all()
    assert found["coverage"].between(0.9, 0.995).all()


def test_aic_picks_a_needless_parameter_as_often_as_chi_squared_says():
    params = {"sdt": {"sigma": 4, "bias": 2}, "unbiased": {"sigma": 4}}
    study = recover([SDT, UNBIASED], params=params, replicates=120, criterion="aic")
    shares = study.tables["confusion"].set_index(["model", "chosen"])["share"]
    assert shares["sdt", "sdt"] == 1
    assert shares["unbiased", "sdt"] == pytest.approx(stats.chi2.sf(2, 1), abs=0.1)


def test_a_tie_is_split_and_the_verdict_says_so():
    study = recover([SDT, SDT.with_options(label="<b>$twin")], figures=True)
    assert (study.tables["confusion"]["share"] == 0.5).all()
    assert "cannot reliably" in study.verdict
    html = study.page.html()
    assert "<b>$twin" not in html and "&lt;b&gt;$twin" in html and "Simulated data" in html
    assert len(study.figures) == 3


def test_the_verdict_names_a_parameter_that_the_design_cannot_recover():
    study = recover(trials=choices(30), params={"sigma": 4, "bias": 0.05}, replicates=20)
    assert "Poorly recovered" in study.verdict and "bias (" in study.verdict


def test_ranges_are_drawn_and_the_rest_come_from_the_example():
    estimates = recover(params={"sigma": (2, 8)}, replicates=30).tables["estimates"]
    true = estimates.pivot(index="replicate", columns="parameter", values="true")
    assert true["sigma"].between(2, 8).all() and true["sigma"].nunique() == 30
    assert true["bias"].nunique() == 1


def test_a_fits_subjects_keep_their_sequences_and_their_misses():
    trials = SDT.simulate(choices(200, ["a", "b"]), {"sigma": 3, "bias": 0}, seed=1)
    trials.loc[:49, "response"] = np.nan
    summary = dynobs.fit(SDT, trials, "ml").summary()
    study = recover(trials=trials, params=summary[::-1])
    sizes = study.tables["scores"].groupby("set")["n_trials"].unique().map(list)
    assert sizes.to_dict() == {"a": [150], "b": [200]}
    assert set(study.tables["estimates"]["true"]) == set(summary["estimate"])


def test_a_store_resumes_and_knows_other_settings(monkeypatch):
    store, calls, fit = {}, [], replicates.fit_subject
    monkeypatch.setattr(replicates, "fit_subject", lambda task: calls.append(1) or fit(task))
    recover(replicates=3, store=store, jobs=2)
    resumed = recover(replicates=5, store=store, jobs=1)
    assert len(calls) == 5
    pd.testing.assert_frame_equal(
        resumed.tables["estimates"], recover(replicates=5).tables["estimates"]
    )
    for change in ({"seed": 2}, {"params": {"sigma": 3}}, {"trials": choices(100)}, {"level": 0.5}):
        before = len(store)
        recover(replicates=1, store=store, **change)
        assert len(store) == before + 1


def test_failed_fits_are_counted_and_named(monkeypatch):
    fit = replicates.fit_subject

    def failing(task):
        if "'replicate': 2" in task.subject:
            raise InputError("No luck.")
        return fit(task)

    monkeypatch.setattr(replicates, "fit_subject", failing)
    study = recover()
    assert study.tables["failures"][["replicate", "reason"]].values.tolist() == [[2, "No luck."]]
    assert "1 fit failed" in study.verdict and (study.tables["recovery"]["n"] == 3).all()


def test_models_are_not_judged_when_one_never_fits(monkeypatch):
    fit = replicates.fit_subject

    def failing(task):
        if task.model.label == "unbiased":
            raise InputError("No luck.")
        return fit(task)

    monkeypatch.setattr(replicates, "fit_subject", failing)
    study = recover([SDT, UNBIASED])
    assert study.verdict.startswith("The models cannot be compared")
    assert study.tables["confusion"]["share"].isna().all()


def test_a_share_of_all_or_none_still_has_an_error():
    assert (tables.share_se(pd.Series([0.0, 1.0]), pd.Series([20, 20])) > 0.04).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"sigm": 1}}, "Did you mean 'sigma'"),
        ({"params": {"sigma": (5, 2)}}, "low, high"),
        ({"params": {"sigma": -1}}, "sigma"),
        ({"params": {"lapse": 0.1}}, "lapse"),
        ({"replicates": 0}, "replicates"),
        ({"criterion": "waic"}, "criterion"),
        ({"method": "mcmc", "hierarchical": True}, "pooled"),
        ({"design_options": {"hazard": 0.1}}, "design's name"),
        ({"trials": "context-tset"}, "context-test"),
        ({"models": [SDT, SDT]}, "Two models"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        recover(**options)


def test_one_study_does_not_import_the_others():
    code = "import sys; from dynobs.studies import recover; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "simulation.recovery" in loaded
    assert not any(name in loaded for name in ("beierholm", "simulation.power", "matplotlib"))


def test_fits_without_intervals_are_drawn_and_claim_no_coverage():
    found = recover(params={"sigma": 4, "bias": (-2, 2)}, intervals=False, figures=True)
    assert "coverage of intervals was not tested" in found.verdict
    drawn = [
        each.get_offsets() for ax in found.figures["recovery_sdt"].axes for each in ax.collections
    ]
    expected = found.tables["estimates"].query("parameter == 'bias'")[["true", "estimate"]]
    np.testing.assert_array_equal(np.vstack(drawn), expected)
