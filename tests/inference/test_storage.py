from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs


def assert_same(fit, other):
    for table in ("summary", "scores", "notes", "predict"):
        pd.testing.assert_frame_equal(
            getattr(fit, table)(), getattr(other, table)(), check_exact=True
        )
    pd.testing.assert_frame_equal(fit.trials, other.trials)
    assert (fit.settings, fit.versions, fit.subjects) == (
        other.settings,
        other.versions,
        other.subjects,
    )


@pytest.fixture
def saved(posterior, tmp_path):
    posterior.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_posterior_comes_back_whole(posterior, saved):
    loaded = dynobs.load(saved)
    assert_same(posterior, loaded)
    np.testing.assert_array_equal(loaded.pointwise(2), posterior.pointwise(2))


@pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
@pytest.mark.parametrize("bootstrap", [0, 5])
def test_awkward_names_levels_and_columns_come_back_whole(study, tmp_path, bootstrap):
    trials = study.iloc[::-3].assign(
        subject=lambda t: t["subject"].map({1: "007", 2: "7", 3: "../<b>é"}),
        hand=lambda t: np.where(t["subject"] == "7", "a/b", np.where(t["trial"] % 2, "x", "y]")),
        **{"odd / name": lambda t: t["trial"] > 9, "when": pd.Timestamp("2020-01-02")},
        remark=lambda t: t["trial"].map({4: "blink"}),
    )
    model = dynobs.model(
        "exponential-learner", vary={"gamma": "hand"}, priors={"lapse": stats.beta(1, 30)}
    )
    fit = dynobs.fit(model, trials, "ml", bootstrap=bootstrap, seed=1)
    fit.save(tmp_path / "fit.nc")
    assert_same(fit, dynobs.load(tmp_path / "fit.nc"))


def test_arviz_opens_it_and_agrees_on_the_diagnostics(posterior, saved):
    import arviz

    opened = arviz.from_netcdf(saved)
    ours = posterior.summary().query("parameter == 'gamma'")
    assert opened.posterior["gamma"].dims == ("chain", "draw", "subject")
    assert not hasattr(opened, "log_likelihood")
    np.testing.assert_allclose(arviz.ess(opened)["gamma"], ours["ess"], rtol=1e-6)
    np.testing.assert_allclose(arviz.rhat(opened)["gamma"], ours["r_hat"], atol=1e-3)


def test_nothing_is_overwritten_unasked(posterior, saved):
    with pytest.raises(ValueError, match="overwrite=True"):
        posterior.save(saved)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_refused(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(ValueError, match="truncated"):
        dynobs.load(saved)


def test_a_damaged_number_is_refused(posterior, saved):
    content, number = saved.read_bytes(), posterior.draws(1)["gamma"].iloc[5].tobytes()
    saved.write_bytes(content.replace(number, np.float64(0.123).tobytes()))
    with pytest.raises(ValueError, match="damaged"):
        dynobs.load(saved)


def test_a_newer_format_is_refused(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["dynobs_format"] = 99
    with pytest.raises(ValueError, match="format 99, from a newer dynobs"):
        dynobs.load(saved)


@pytest.mark.parametrize("kind", ["posterior", "bootstrap", "pooled"])
def test_fits_stored_in_format_1_open_whole(kind):
    path = Path(__file__).parent / "stored" / f"format-1-{kind}.nc"
    fit, expected = dynobs.load(path), pd.read_csv(path.with_suffix(".csv"))
    found = pd.concat([fit.summary(), fit.population_summary() if kind == "pooled" else None])
    pd.testing.assert_frame_equal(found[expected.columns].reset_index(drop=True), expected)
    assert fit.subjects == ["007", "7", "=1+1", "é"]
    assert fit.trials.shape == (240, 5)
    assert fit.model.options["fixed"] == {"lapse": 0.02}
    # The stored maxima are still the heights of today's likelihood.
    heights = (fit.log_likelihood() * fit.weights).reshape(4, 60).sum(axis=1)
    gaps = fit.scores()["log_likelihood"] - heights
    assert gaps.between(-1e-6, 1e-6 if kind == "bootstrap" else 5).all()
