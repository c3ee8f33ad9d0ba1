import re
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs

STORED = Path(__file__).parent / "stored"
QUICK = {"draws": 50, "min_ess": 0, "max_r_hat": 9}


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
    posterior.save(tmp_path / "fit.nc", keep=posterior.trials.columns)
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
        dots=lambda t: [[1.5, n] for n in t["trial"]],
        dose=lambda t: pd.Categorical(np.where(t["trial"] % 2, "low", "high"), ["low", "high"]),
        remark=lambda t: t["trial"].map({4: "blink"}),
    )
    model = dynobs.model(
        "exponential-learner", vary={"gamma": "hand"}, priors={"lapse": stats.beta(1, 30)}
    )
    fit = dynobs.fit(model, trials, "ml", bootstrap=bootstrap, seed=1)
    fit.save(tmp_path / "fit.nc", keep=trials.columns)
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


def test_a_flipped_bit_anywhere_is_refused(saved):
    content, rng = saved.read_bytes(), np.random.default_rng(1)
    for place in [*rng.integers(len(content), size=150), *range(-80, 0, 9)]:
        damaged = bytearray(content)
        damaged[place] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged)
        with pytest.raises(dynobs.InputError, match="damaged"):
            dynobs.load(saved)


def test_format_1_does_not_read_a_lost_chunk_as_zeros(tmp_path):
    content = bytearray((STORED / "format-1-posterior.nc").read_bytes())
    # A chunk's place in its variable is 32 bytes into a node of the index, which has no checksum.
    nodes = [match.start() for match in re.finditer(b"TREE\x01", content)]
    assert nodes
    for node in nodes:
        (tmp_path / "fit.nc").write_bytes(content[: node + 35] + b"\x01" + content[node + 36 :])
        with pytest.raises(dynobs.InputError, match="damaged"):
            dynobs.load(tmp_path / "fit.nc")


def test_only_the_columns_in_use_are_saved(study, learner, tmp_path):
    personal = {"email": "ann@example.org", "born": "1990-02-03", "hand": "left", "rt": 0.4}
    trials = study.assign(**personal, dots=[[1, 2]] * len(study), name="Ann Other").set_index(
        "name"
    )
    fit = dynobs.fit(learner.with_options(vary={"gamma": "hand"}), trials, seed=1, **QUICK)
    fit.save(tmp_path / "fit.nc", keep="rt")
    content, loaded = (tmp_path / "fit.nc").read_bytes(), dynobs.load(tmp_path / "fit.nc")
    assert not any(word in content for word in (b"example.org", b"1990-02", b"Ann Other"))
    assert {*personal, "dots"} & {*loaded.trials} == {"hand", "rt"}
    np.testing.assert_array_equal(loaded.predict(), fit.predict())
    loaded.save(tmp_path / "again.nc")
    assert list(dynobs.load(tmp_path / "again.nc").trials) == list(loaded.trials)
    with pytest.raises(dynobs.InputError, match="Did you mean 'born'"):
        fit.save(tmp_path / "other.nc", keep="borm")


def test_parameters_may_have_any_names_and_subjects_any_count_of_draws(posterior, tmp_path):
    import arviz

    names = {
        1: ["a/b", "a_b", "chain", "bias:lag(response, 2)"],
        2: ["w", "w[x/y]", "w_level", "w[T.a]:b"],
        3: [" é\n", "[", "w[]", "a/b"],
    }
    results = {
        subject: replace(
            result,
            parameters=result.parameters | {"parameter": names[subject]},
            draws=result.draws[:, : 100 * subject],
        )
        for subject, result in posterior.results.items()
    }
    fit = replace(posterior, results=results)
    fit.save(tmp_path / "fit.nc")
    loaded = dynobs.load(tmp_path / "fit.nc")
    for subject in names:
        pd.testing.assert_frame_equal(loaded.draws(subject), fit.draws(subject), check_exact=True)
    assert len(arviz.from_netcdf(tmp_path / "fit.nc").posterior) == 10


def test_arviz_computes_the_same_leave_one_out(posterior, tmp_path):
    import arviz

    ours = posterior.loo().set_index("subject")["loo"]
    assert -2 * arviz.loo(posterior.to_arviz(2)).elpd_loo == pytest.approx(ours[2], abs=0.02)
    posterior.save(tmp_path / "fit.nc", log_likelihood=True)
    whole = arviz.loo(arviz.from_netcdf(tmp_path / "fit.nc"))
    assert -2 * whole.elpd_loo == pytest.approx(ours.sum(), abs=0.05)
    assert dynobs.load(tmp_path / "fit.nc").subjects == posterior.subjects


def test_a_built_in_model_with_other_options_is_refused(learner, saved):
    assert dynobs.load(saved, learner).model.options["fixed"] == {"lapse": 0}
    with pytest.raises(dynobs.InputError, match="not the model that was fitted"):
        dynobs.load(saved, learner.with_options(strategy="selection"))


def leaky(decay):
    def step(belief, category, rate):
        return decay * (belief + rate * (category - belief)), min(max(belief, 0.05), 0.95)

    return dynobs.context_learner("leaky", lambda: 0.5, step, {"rate": (0, 1)}, fixed={"lapse": 0})


@pytest.mark.filterwarnings("ignore::dynobs.FitWarning")
def test_only_the_code_that_was_fitted_is_accepted_in_any_release(tmp_path, monkeypatch):
    design = dynobs.design("context-test", 2, 200, seed=1)
    trials = leaky(1.0).simulate(design, leaky(1.0).completed(design, {"rate": 0.3}), seed=1)
    fit = dynobs.fit(leaky(1.0), trials, seed=1, **QUICK)
    fit.save(tmp_path / "first.nc")
    dynobs.load(tmp_path / "first.nc").save(tmp_path / "fit.nc")
    monkeypatch.setattr(dynobs.version, "source_digest", lambda *_: "a later release")
    assert dynobs.load(tmp_path / "fit.nc", leaky(1.0)).predict().equals(fit.predict())
    with pytest.raises(dynobs.InputError, match="not the model that was fitted"):
        dynobs.load(tmp_path / "fit.nc", leaky(0.99))


def test_a_newer_format_is_refused(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["dynobs_format"] = 99
    with pytest.raises(ValueError, match="format 99, from a newer dynobs"):
        dynobs.load(saved)


@pytest.mark.parametrize("kind", ["posterior", "bootstrap", "pooled"])
def test_fits_stored_in_format_1_open_whole(kind):
    path = STORED / f"format-1-{kind}.nc"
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


@pytest.mark.parametrize("kind", ["posterior", "profile", "bootstrap", "pooled"])
def test_fits_stored_in_format_2_open_whole(kind):
    """Simulated subjects, with a gap in `trial`, formulas, and slashes in parameters' names."""
    path = STORED / f"format-2-{kind}.nc"
    fit, expected = dynobs.load(path), pd.read_csv(path.with_suffix(".csv"))
    found = pd.concat([fit.summary(), fit.population_summary() if kind == "pooled" else None])
    today = pd.Series(fit.log_likelihood()).groupby(fit.trials["subject"]).sum()
    found = found.assign(log_likelihood=found["subject"].map(today))
    pd.testing.assert_frame_equal(found[expected.columns].reset_index(drop=True), expected)
    assert fit.subjects == ["007", "7", "=1+1", "é"]
    assert fit.trials["rt"].count() == 4 * 119
