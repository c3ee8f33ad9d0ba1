"""Covariates of the subjects. The sampler's own test holds them to exact posteriors."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import dynobs
from dynobs.cli import run

MODEL = dynobs.model("sdt", fixed={"lapse": 0})
QUICK = {"hierarchical": True, "seed": 1, "draws": 400, "min_ess": 300, "max_r_hat": 1.1}


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(1), 24
    table = pd.DataFrame({"subject": range(1, n + 1), "age": rng.uniform(20, 70, n).round()})
    table["sex"], table["site"] = np.resize(["f", "m"], n), np.repeat(["a", "b"], n // 2)
    table["bias"] = 0.04 * (table["age"] - 45) + 0.5 * (table["sex"] == "m") + rng.normal(0, 0.3, n)
    return table.assign(sigma=3 * np.exp(0.01 * (table["age"] - 45) + rng.normal(0, 0.15, n)))


@pytest.fixture(scope="module")
def trials(people):
    design = dynobs.design("context-test", len(people), 3000, seed=1)
    truth = people.melt("subject", ["bias", "sigma"], "parameter", "estimate")
    answered = MODEL.simulate(design[["subject", "trial", "stimulus"]], truth, seed=1)
    return answered.merge(people[["subject", "age", "sex", "site"]])


def test_slopes_agree_with_a_regression_on_precise_estimates(trials, people, tmp_path):
    fit = dynobs.fit(MODEL, trials, covariates={"bias": "age + sex", "sigma": "age"}, **QUICK)
    slopes = fit.population_summary().query("quantity == 'slope'").set_index("parameter")
    alone = dynobs.fit(MODEL, trials, "ml", intervals=False).estimates()
    wide = alone.pivot(index="subject", columns="parameter", values="estimate")
    wide = wide.join(people.set_index("subject")[["age", "sex"]])
    bias, sigma = (
        smf.ols(each, wide).fit() for each in ("bias ~ age + sex", "np.log(sigma) ~ age")
    )
    for name, regression, term in [
        ("bias:age", bias, "age"),
        ("bias:sex[m]", bias, "sex[T.m]"),
        ("sigma:age", sigma, "age"),
    ]:
        error = regression.bse[term]
        assert slopes.loc[name, "estimate"] == pytest.approx(regression.params[term], abs=error / 4)
        ends = slopes.loc[name, ["lower", "upper"]].to_numpy(float)
        np.testing.assert_allclose(ends, regression.conf_int().loc[term], atol=error / 2)
    fit.save(tmp_path / "fit.nc")
    loaded = dynobs.load(tmp_path / "fit.nc")
    assert loaded.population_summary().equals(fit.population_summary())
    assert loaded.settings == fit.settings and {"age", "sex", "site"} & {*loaded.trials} == {
        "age",
        "sex",
    }


def test_flags_and_toml_agree_and_a_covariate_may_stand_on_one_row(trials, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    few = trials[(trials["trial"] <= 200) & (trials["subject"] % 3 == 0)]
    few.assign(age=few["age"].where(few["trial"] == 1)).to_csv("t.csv", index=False)
    (tmp_path / "own.toml").write_text('hierarchical = true\ncovariate = { bias = "log(age)" }')
    line = "fit t.csv --model sdt --fix lapse=0 --groups site --draws 40 --min-ess 0 --max-steps 40"
    assert (
        run([*line.split(), "--hierarchical", "--covariate", "bias ~ log(age)", "--out", "a"]) == 0
    )
    assert run([*line.split(), "--config", "own.toml", "--out", "b"]) == 0
    first, second = (pd.read_csv(f"{folder}/population.csv") for folder in "ab")
    assert first.equals(second)
    assert first.query("parameter == 'bias:log(age)'")["group"].tolist() == ["a", "b", "b - a"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"covariates": {"bais": "age"}}, "Did you mean 'bias'"),
        ({"covariates": {"lapse": "age"}}, "Unknown free parameter"),
        ({"covariates": {"bias": "agee"}}, "needs a column 'agee'"),
        ({"covariates": {"bias": "stimulus"}}, "more than one stimulus"),
        ({"covariates": {"bias": "score"}}, "Subject 2 has no score"),
        ({"covariates": {"bias": "log(age - 100)"}}, "not finite for subject 1"),
        ({"covariates": {"bias": "age + I(12 * age)"}}, "follows from the other"),
        ({"covariates": {"bias": "site"}, "groups": "site"}, "group 'a', site.b. is constant"),
        ({"covariates": {"bias": "lag(age)"}}, "take no lag"),
        ({"covariates": {"bias": "age"}, "hierarchical": False}, "goes with a hierarchical"),
    ],
)
def test_bad_covariates_are_refused(trials, settings, message):
    few = trials[trials["trial"] <= 50]
    few = few.assign(score=few["age"].mask(few["subject"] == 2))
    with pytest.raises(dynobs.InputError, match=message):
        dynobs.fit(MODEL, few, **QUICK | settings)


def test_a_covariate_in_the_models_formula_is_sent_to_the_right_place(trials):
    with pytest.raises(dynobs.InputError, match="--covariate 'bias ~ age'"):
        dynobs.fit(MODEL.with_options(formulas={"bias": "age"}), trials.iloc[::30], **QUICK)
