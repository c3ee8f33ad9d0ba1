import contextlib
import random

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from scipy.special import expit, logit, ndtr
from statsmodels.api import Logit

import dynobs
from dynobs import cli

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.FitWarning")

NO_LAPSE = {"fixed": {"lapse": 0}}
WIN_STAY = "stimulus + " + " + ".join(f"lag(response, {k}) + lag(category, {k})" for k in (1, 2, 3))


def study(n=1500, seed=0):
    """One subject, with two sessions, missed trials and gaps."""
    rng = np.random.default_rng(seed)
    stimulus = rng.choice([-6.0, -3, -1, 1, 3, 6], n)
    table = pd.DataFrame(
        {
            "session": np.arange(n) * 2 // n,
            "trial": np.cumsum(1 + (rng.random(n) < 0.05)),
            "stimulus": stimulus,
            "category": (stimulus > 0) * 1,
            "pupil": rng.normal(size=n),
            "drug": rng.choice(["placebo", "low", "high"], n),
        }
    )
    response = (stimulus + rng.normal(0, 4, n) > 0) * 1.0
    return table.assign(response=np.where(rng.random(n) < 0.05, np.nan, response))


def literal_lag(table, column, k):
    """±1, from the row whose trial number is k less, if no trial between them is lost."""
    found, rows = [], table.to_dict("records")
    for index, row in enumerate(rows):
        earlier = rows[max(index - k, 0)]
        same = all(earlier.get(name) == row.get(name) for name in ("subject", "session"))
        is_known = same and index >= k and earlier["trial"] == row["trial"] - k
        found.append(2 * earlier[column] - 1 if is_known else 0)
    return np.nan_to_num(found)


def statsmodels_win_stay(table):
    lags = [literal_lag(table, name, k) for k in (1, 2, 3) for name in ("response", "category")]
    design = np.column_stack([np.ones(len(table)), table["stimulus"], *lags])
    return Logit(table["response"].to_numpy(), design, missing="drop").fit(disp=0)


def assert_equals_statsmodels(table):
    fit = dynobs.fit(dynobs.model("glm", formula=WIN_STAY, **NO_LAPSE), table, "ml")
    expected = statsmodels_win_stay(table)
    np.testing.assert_allclose(fit.summary()["estimate"], expected.params, atol=2e-4)
    assert fit.scores()["log_likelihood"].item() == pytest.approx(expected.llf, abs=1e-5)


def test_win_stay_lose_shift_equals_statsmodels():
    assert_equals_statsmodels(study())


def test_history_equals_the_authors_on_peoples_data(shared_data):
    table = pd.read_csv(shared_data / "urai2019.csv")
    model = dynobs.model("glm", formula="0 + lag(response)")
    ours = model.beliefs(table, {"w_lag(response)": 1})["log_odds"]
    known = ours != 0
    assert (ours[known] == table["authors_previous_response"][known]).all()
    assert (known == (literal_lag(table, "response", 1) != 0)).all()
    assert_equals_statsmodels(table[table["subject"] == 1])


def test_each_parameter_follows_its_formula_on_its_own_scale():
    table = study()
    formulas = {"bias": "lag(response):pupil", "sigma": "C(drug, 'placebo')", "lapse": "abs(pupil)"}
    params = {"bias": 0.5, "bias:lag(response):pupil": 1.5, "sigma": 3, "lapse": 0.05}
    params |= {"sigma:C(drug, 'placebo')[low]": 0.2, "sigma:C(drug, 'placebo')[high]": -0.4}
    found = dynobs.model("sdt", formulas=formulas).predict(
        table, params | {"lapse:abs(pupil)": 0.7}
    )
    bias = 0.5 + 1.5 * literal_lag(table, "response", 1) * table["pupil"]
    sigma = 3 * np.exp(table["drug"].map({"placebo": 0, "low": 0.2, "high": -0.4}))
    lapse = expit(logit(0.05) + 0.7 * table["pupil"].abs())
    expected = lapse / 2 + (1 - lapse) * ndtr((table["stimulus"] + bias) / sigma)
    np.testing.assert_allclose(found[1], expected, rtol=1e-9)


@pytest.mark.parametrize(
    "formula",
    [
        "stimulus * drug",
        "0 + drug + stimulus:drug",
        "stimulus + drug:C(session)",
        "stimulus + drug * C(session)",
        "stimulus + bs(trial, df=5)",
        "stimulus + I(pupil ** 2) + scale(trial):drug",
    ],
)
def test_terms_span_what_formulaic_spans(formula):
    table = study().dropna()
    fit = dynobs.fit(dynobs.model("glm", formula=formula, **NO_LAPSE), table, "ml")
    expected = Logit(table["response"], model_matrix(formula, table)).fit(disp=0)
    assert len(fit.params()) == len(expected.params)
    assert fit.scores()["log_likelihood"].item() == pytest.approx(expected.llf, abs=1e-4)


def test_a_saved_fit_keeps_its_levels_means_and_knots(tmp_path):
    table = study()
    model = dynobs.model(
        "sdt", formulas={"sigma": "drug + scale(pupil)", "bias": "bs(trial, df=3)"}
    )
    dynobs.fit(model, table, "ml").save(tmp_path / "fit.nc")
    fit, part = dynobs.load(tmp_path / "fit.nc"), table.query("drug == 'low' and pupil > 1")
    expected = fit.predict().loc[part.index]
    pd.testing.assert_frame_equal(fit.model.predict(part, fit.params()), expected)


@pytest.mark.parametrize("method", ["ml", "mcmc"])
@pytest.mark.parametrize("parameter", ["bias", "sigma"])
def test_a_covariates_units_and_origin_change_no_conclusion(method, parameter):
    model, name = (
        dynobs.model("sdt", formulas={parameter: "pupil"}, **NO_LAPSE),
        f"{parameter}:pupil",
    )
    table = model.simulate(study(3000), {"sigma": 3, name: 0.4}, seed=1)
    slopes = [
        dynobs.fit(
            model, table.assign(pupil=origin + unit * table["pupil"]), method, seed=1
        ).params()[name]
        * unit
        for origin, unit in [(0, 1), (3000, 200)]
    ]
    assert slopes[1] == pytest.approx(slopes[0], abs=1e-3 if method == "ml" else 0.02)


@pytest.mark.parametrize("origin", [3, 40])
def test_a_lags_coefficient_does_not_depend_on_the_origin(origin):
    def weight(term, table):
        model = dynobs.model("glm", formula=f"stimulus + {term}", **NO_LAPSE)
        return dynobs.fit(model, table, "ml").params()[f"w_{term}"]

    model = dynobs.model("sdt", formulas={"bias": "lag(pupil) + lag(stimulus)"})
    truth = {"sigma": 3, "bias:lag(pupil)": 1, "bias:lag(stimulus)": 0.3}
    near = model.simulate(study(3000), truth, seed=1)
    far = near.assign(pupil=near["pupil"] + origin, stimulus=near["stimulus"] + 4 * origin)
    with pytest.raises(dynobs.InputError, match=r"lag\(pupil\) is 0 where.*lag\(center"):
        weight("lag(pupil)", far)
    assert weight("lag(center(pupil))", far) == pytest.approx(weight("lag(pupil)", near), abs=0.002)
    assert weight("lag(stimulus)", far) == pytest.approx(weight("lag(stimulus)", near), abs=0.002)


def test_a_name_with_dots_is_a_column_inside_a_function_too():
    table = study(50).assign(
        **{"key_resp.rt": np.arange(1.0, 51), "image": ["a.png", "b.png"] * 25}
    )
    model = dynobs.model("glm", formula="0 + I(np.log(key_resp.rt) * (image == 'a.png'))")
    found = model.beliefs(table, dict.fromkeys(model.example(table), 1.0) | {"lapse": 0})
    expected = np.log(table["key_resp.rt"]) * (table["image"] == "a.png")
    np.testing.assert_allclose(found["log_odds"], expected)


def test_a_categoricals_first_level_is_the_reference_and_thresholds_name_it():
    table = study()
    table["drug"] = pd.Categorical(table["drug"], ["unused", "placebo", "low", "high"])
    fit = dynobs.fit(dynobs.model("sdt", formulas={"sigma": "drug + pupil"}), table, "ml")
    assert [k for k in fit.params() if "[" in k] == ["sigma:drug[low]", "sigma:drug[high]"]
    assert dynobs.thresholds(fit)[["drug", "pupil"]].to_numpy().tolist() == [["placebo", 0]]


@pytest.mark.parametrize("formula", ["pupil + pupil ** 2", "pupil^2", "abs(pupil) ** 2"])
def test_a_power_that_would_be_dropped_is_refused(formula):
    with pytest.raises(dynobs.InputError, match=r"inside I\(\)"):
        dynobs.model("sdt", formulas={"bias": formula})
    assert len(dynobs.model("glm", formula="(pupil + abs(stimulus)) ** 2").formula.terms) == 3


@pytest.mark.parametrize("formula", ["group", "pupil * C(subject)"])
def test_a_term_between_subjects_is_sent_to_a_pooled_fit(formula):
    table = pd.concat([study().assign(subject=k, group="ab"[k]) for k in (0, 1)], ignore_index=True)
    with pytest.raises(dynobs.InputError, match="--covariate 'sigma ~ "):
        dynobs.fit(dynobs.model("sdt", formulas={"sigma": formula}), table, "ml")


def test_a_pooled_fit_asks_for_a_distant_covariate_to_be_centred():
    table = pd.concat([study().assign(subject=k) for k in (0, 1)], ignore_index=True)
    model = dynobs.model("sdt", formulas={"bias": "pupil"})
    with pytest.raises(dynobs.InputError, match=r"center\(\)"):
        dynobs.fit(model, table.assign(pupil=15 + table["pupil"]), hierarchical=True)


@pytest.mark.parametrize("parameter", ["lapse", "sigma", "bias"])
def test_a_parameter_very_far_from_its_covariates_origin_is_refused(parameter):
    table = study().assign(pupil=lambda t: 3000 + t["pupil"])
    with pytest.raises(dynobs.InputError, match=r"center\(pupil\)"):
        dynobs.fit(dynobs.model("sdt", formulas={parameter: "pupil"}), table)


@pytest.mark.parametrize(
    ("formulas", "named"),
    [
        ({"bias": "pupil + I(2 * pupil)"}, r"bias:pupil, bias:I\(2 \* pupil\) apart"),
        ({"sigma": "dose"}, "sigma, sigma:dose apart"),
        ({"bias": "stimulus"}, "sigma apart|bias:stimulus"),
        ({"bias": "I(0 * pupil)"}, r"informs bias:I\(0 \* pupil\)"),
    ],
)
def test_a_design_that_cannot_be_identified_is_refused(formulas, named):
    with pytest.raises(dynobs.InputError, match=named):
        dynobs.fit(dynobs.model("sdt", formulas=formulas), study().assign(dose=2.0))


def test_an_empty_covariate_is_named_unless_the_trial_was_missed():
    table, model = study(), dynobs.model("sdt", formulas={"bias": "pupil"})
    missed = table["response"].isna()
    fit = dynobs.fit(model, table.assign(pupil=table["pupil"].mask(missed)), "ml")
    assert fit.params() == pytest.approx(dynobs.fit(model, table, "ml").params())
    assert (fit.predict()[1].isna() == missed).all()
    row = table.index[~missed][5]
    with pytest.raises(dynobs.InputError, match=f"row {row}, column 'pupil'"):
        dynobs.fit(model, table.assign(pupil=table["pupil"].mask(table.index == row)))


def test_a_blank_is_no_level():
    table = study().replace({"drug": {"low": " "}})
    with pytest.raises(dynobs.InputError, match="column 'drug': the formula's term is empty"):
        dynobs.fit(dynobs.model("sdt", formulas={"bias": "drug"}), table)


@pytest.mark.parametrize(("name", "drives"), [("sdt", "bias"), ("glm", "intercept")])
def test_a_learner_that_sets_the_constant_needs_stimuli_round_zero(name, drives):
    def step(count, rate):
        return count + 1, rate**count

    model = dynobs.model(name).with_learner(
        "fading", lambda: 0.0, step, {"rate": (0, 1)}, drives=drives
    )
    with pytest.raises(dynobs.InputError, match="--zero"):
        dynobs.fit(model, study().assign(stimulus=lambda t: t["stimulus"] + 45), "ml")


def test_a_word_among_numbers_is_no_level():
    table = study().astype({"pupil": object})
    table.loc[7, "pupil"] = "blink"
    with pytest.raises(dynobs.InputError, match="'blink' is not a number"):
        dynobs.fit(dynobs.model("sdt", formulas={"bias": "pupil"}), table)


@pytest.mark.parametrize(
    "formula",
    [
        "open('written', 'w')",
        "I(__import__('pathlib').Path('written').touch())",
        "I(pupil.tofile('written'))",
        "np.save('written', pupil)",
        "{(lambda: open('written', 'w'))()}",
        "I([open('written', 'w') for _ in pupil])",
        "abs(pupil, out=pupil)",
    ],
)
def test_a_formula_runs_no_code(formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(dynobs.InputError):
        dynobs.model("glm", formula=formula).predict(study(50), {})
    assert not list(tmp_path.iterdir())


def test_any_formula_gives_a_result_or_one_input_error():
    words = "pupil drug stimulus response correct nothing `a b` 0 1 2 -1 1e999 'low' df=3 k=2"
    calls = "lag( C( bs( scale( I( log( max( center( ( ) ) ) ) , + + + : * ** - / ^ ~ | { } == > ["
    pieces, rng = [*words.split(" "), *calls.split(" ")], random.Random(0)
    shapes = ["{}", "{} + {}", "lag({}, {})", "I({} {} {})", "{} {} {}", "{}{})", "{}{}, {})"]
    table, accepted = study(60).assign(**{"a b": 1.0}), 0
    for _ in range(1500):
        shape = rng.choice([*shapes, "{}" * rng.randint(2, 9)])
        with contextlib.suppress(dynobs.InputError):
            formula = shape.format(*rng.choices(pieces, k=9))
            model = dynobs.model("sdt", formulas={rng.choice(["bias", "sigma"]): formula})
            assert model.predict(table, model.example(table))[1].between(0, 1).any(), formula
            accepted += 1
    assert accepted > 30


def test_flags_and_an_options_file_give_the_librarys_fit(tmp_path):
    table = study()
    table.to_csv(tmp_path / "study.csv", index=False)
    (tmp_path / "fit.toml").write_text(
        'model = ["glm", "sdt:sigma~drug,free=lapse_bias"]\n'
        'formula = ["response ~ stimulus + lag(response, 2)", "bias ~ lag(response)"]\n'
    )
    flags = ["--config", tmp_path / "fit.toml", "--method", "ml", "--out", tmp_path / "out"]
    flags += ["--fix", "bias:lag(response)=0.25"]
    assert cli.run(["fit", str(tmp_path / "study.csv"), *map(str, flags)]) == 0
    formulas = {"bias": "lag(response)", "sigma": "drug"}
    models = [
        dynobs.model("glm", formula="stimulus + lag(response, 2)"),
        dynobs.model(
            "sdt", formulas=formulas, free="lapse_bias", fixed={"bias:lag(response)": 0.25}
        ),
    ]
    expected = [dynobs.fit(each, table, "ml").scores()["log_likelihood"].item() for each in models]
    found = pd.read_csv(tmp_path / "out" / "scores.csv")["log_likelihood"]
    np.testing.assert_allclose(found, expected, atol=1e-4)
