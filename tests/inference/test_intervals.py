"""Profile likelihood, bootstraps and contrasts, against a probit regression written out here."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import dynobs
from dynobs.inference.ml import Search

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
PLAIN = dynobs.model("sdt", fixed={"lapse": 0})
BY_DRUG = PLAIN.with_options(vary={"sigma": "drug"})


def choices(stimulus, sigma, seed=0, **columns):
    noise = sigma * np.random.default_rng(seed).standard_normal(len(stimulus))
    return pd.DataFrame({"stimulus": stimulus, "response": 1 * (stimulus + noise > 0), **columns})


def log_likelihood(trials, bias, sigma, lapse=0.0):
    signed = (2 * trials["response"].to_numpy() - 1) * (trials["stimulus"].to_numpy() + bias)
    return np.log(lapse / 2 + (1 - lapse) * stats.norm.cdf(signed / sigma) + 1e-300).sum()


def score(fit, function, start):
    """√(2 × drop) when the other parameters are at their best."""
    best = optimize.minimize(lambda x: -function(*x), start, method="Nelder-Mead")
    return np.sqrt(2 * (fit.scores()["log_likelihood"].item() + best.fun))


@pytest.fixture(scope="module")
def short():
    return choices(np.tile([-3, -1.5, -0.5, 0.5, 1.5, 3], 10), 2)


@pytest.fixture(scope="module")
def drugged():
    drug = np.repeat(["on, high", "off"], 120)
    return choices(np.tile([-3.0, -1, 1, 3], 60), np.where(drug == "off", 1.5, 3), drug=drug)


@pytest.mark.parametrize("level", [0.5, 0.68, 0.9, 0.95, 0.99, 0.999])
def test_an_interval_ends_where_the_profile_has_dropped_enough(short, level, tmp_path):
    dynobs.fit(PLAIN, short, "ml").save(tmp_path / "fit.nc")
    fit = dynobs.load(tmp_path / "fit.nc")
    ends = fit.summary(level).set_index("parameter")[["lower", "upper"]]
    found = [score(fit, lambda s, b=b: log_likelihood(short, b, s), [2]) for b in ends.loc["bias"]]
    found += [
        score(fit, lambda b, s=s: log_likelihood(short, b, s), [0]) for s in ends.loc["sigma"]
    ]
    np.testing.assert_allclose(
        found, stats.norm.ppf((1 + level) / 2), atol=0.02 if level == 0.95 else 0.06
    )


def test_an_interval_follows_a_ridge():
    # With two stimuli, a steep curve with many lapses fits as well as a shallow one with none.
    trials = choices(np.tile([-0.78, 0.78], 1200), 2)
    summary = dynobs.fit("sdt", trials, "ml").summary().set_index("parameter")
    assert summary.loc["sigma", "lower"] < 0.1
    assert 2 < summary.loc["sigma", "upper"] < 2.6
    assert summary.loc["lapse", "upper"] > 0.65


def test_an_interval_on_a_bound_has_the_profile_s_other_end():
    trials = choices(np.tile([-9, -1.0, 1, 9], 50), 1.5)
    fit = dynobs.fit("sdt", trials, "ml")
    row = fit.summary().set_index("parameter").loc["lapse"]
    assert (row["estimate"], row["lower"]) == (0, 0)
    found = score(fit, lambda b, s: log_likelihood(trials, b, s, row["upper"]), [0, 1.5])
    assert found == pytest.approx(1.96, abs=0.03)


def test_a_step_that_sorts_trials_by_chance_is_not_the_estimate():
    rng = np.random.default_rng(0)
    trials = pd.DataFrame(rng.standard_normal((12 * 80, 4)), columns=["stimulus", "a", "b", "c"])
    chance = 1 / (1 + np.exp(-1.5 * trials["stimulus"]))
    trials = trials.assign(subject=np.arange(960) // 80, response=1 * (rng.random(960) < chance))
    fit = dynobs.fit(dynobs.model("glm", formula="stimulus + a + b + c"), trials, "ml")
    notes = fit.notes(checks=False)
    tempted = notes[notes["note"].str.contains("step-like")]["subject"]
    assert len(tempted) > 0
    assert fit.summary().query("subject in @tempted")["estimate"].abs().max() < 20


def test_intervals_can_be_skipped(short):
    quick, full = (dynobs.fit(PLAIN, short, "ml", intervals=each) for each in (False, True))
    assert quick.summary()[["lower", "upper"]].isna().all(axis=None)
    assert quick.params() == full.params()


@pytest.mark.parametrize("resample", ["trials", "model"])
def test_counts_are_bootstrapped_as_the_trials_that_they_count(resample):
    trials = choices(np.tile([-4.0, -2, 0, 2, 4], 40), 2)
    counts = trials.value_counts().reset_index()
    settings = {"bootstrap": 200, "resample": resample, "seed": 1}
    counted = dynobs.fit(PLAIN, counts, "ml", weights=counts["count"], **settings)
    expected = dynobs.fit(PLAIN, trials, "ml").summary()["sd"]
    np.testing.assert_allclose(counted.summary()["sd"], expected, rtol=0.2)
    assert counted.scores()["n_trials"].item() == 200


@pytest.mark.parametrize("resample", ["trials", "model"])
def test_separated_replicates_are_no_estimates(resample):
    # One error to each side is all that keeps these responses from being separated.
    trials = choices(np.tile([-3.0, -1, 1, 3], 10), 0)
    trials.loc[[1, 2], "response"] = [1, 0]
    fit = dynobs.fit(PLAIN, trials, "ml", bootstrap=100, resample=resample, seed=1)
    sigma = fit.draws()["sigma"]
    assert 0.05 < sigma.isna().mean() < 0.8
    assert sigma.min() > 0.5
    profile = dynobs.fit(PLAIN, trials, "ml").summary().set_index("parameter").loc["sigma"]
    row = fit.summary().set_index("parameter").loc["sigma"]
    assert (row["lower"], row["upper"]) == pytest.approx((profile["lower"], profile["upper"]))
    assert fit.notes(checks=False)["note"].str.contains("replicates do not limit sigma").any()


@pytest.mark.parametrize("operator", ["-", "/"])
def test_a_contrast_of_a_maximum_has_a_profile_interval(drugged, operator):
    fit = dynobs.fit(BY_DRUG, drugged, "ml")
    row = fit.contrast(f"sigma[on, high] {operator} sigma[off]").iloc[0]
    assert row["lower"] < row["estimate"] < row["upper"]
    for end in row[["lower", "upper"]]:

        def given(bias, off, end=end):
            on = off + end if operator == "-" else off * end
            return log_likelihood(drugged, bias, np.where(drugged["drug"] == "off", off, on))

        assert score(fit, given, [0, 1.5]) == pytest.approx(1.96, abs=0.01)


@pytest.mark.parametrize("settings", [{}, {"method": "ml", "bootstrap": 200}])
def test_a_contrast_of_draws_has_their_quantiles(drugged, settings):
    others = drugged.query("drug == 'off'").assign(subject=2)
    trials = pd.concat([drugged.assign(subject=1), others], ignore_index=True)
    fit = dynobs.fit(BY_DRUG, trials, seed=1, **settings)
    table, draws = fit.contrast("sigma[on, high]", "sigma[off]", level=0.8), fit.draws(1)
    expected = (draws["sigma[on, high]"] - draws["sigma[off]"]).quantile([0.1, 0.9])
    np.testing.assert_allclose(table.loc[0, ["lower", "upper"]].astype(float), expected)
    assert table.loc[1, ["estimate", "lower", "upper"]].isna().all()


def test_a_ratio_is_unbounded_if_its_denominator_may_be_zero(drugged):
    row = dynobs.fit(BY_DRUG, drugged, "ml").contrast("sigma[off] / bias").iloc[0]
    assert (row["lower"], row["upper"]) == (-np.inf, np.inf)


@pytest.mark.parametrize(
    "text",
    ["sigma", "sigma[of] - bias", "", "1 + 1", "bias +", "bias.real", "print(bias)", "bias**2"],
)
def test_a_contrast_that_is_not_arithmetic_on_parameters_is_refused(drugged, text):
    with pytest.raises(dynobs.InputError, match=r"They are: .*sigma\[off\]"):
        dynobs.fit(BY_DRUG, drugged, "ml", intervals=False).contrast(text)


def test_cross_validation_by_a_column_holds_out_each_level(drugged):
    trials = drugged.assign(run=np.arange(240) // 4 % 3)
    masks = [(trials["run"] == run).to_numpy() for run in range(3)]
    fits = [dynobs.fit(BY_DRUG, trials[~mask], "ml").params() for mask in masks]
    expected = sum(
        log_likelihood(rows, own["bias"], [own[f"sigma[{each}]"] for each in rows["drug"]])
        for rows, own in zip((trials[mask] for mask in masks), fits, strict=True)
    )
    found = dynobs.cross_validate(BY_DRUG, trials, by="run").iloc[0]
    assert (found["n_test"], found["log_likelihood"]) == (240, pytest.approx(expected, abs=1e-2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "drug"}, r"inform sigma\[off\]"),
        ({"by": "room"}, "fewer than two levels"),
        ({"by": "gappy"}, "in no fold"),
        ({"by": "absent"}, "needs a column"),
        ({"folds": "drug"}, "by='drug'"),
        ({"folds": 5, "by": "drug"}, "only one of"),
    ],
)
def test_folds_that_cannot_work_are_refused(drugged, options, message):
    trials = drugged.assign(room="a", gappy=[None, "a", "b"] * 80)
    with pytest.raises(dynobs.InputError, match=message):
        dynobs.cross_validate(BY_DRUG, trials, **options)


def test_a_huge_weight_is_handicapped_and_a_distant_place_is_not():
    options = {"free": ["prior_mean"], "formulas": {"sigma_auditory": "abs(auditory)"}}
    model = dynobs.model("causal-inference", buttons=[-1, 1], **options)
    sound = np.linspace(-15, 15, 20)
    trials = pd.DataFrame({"auditory": sound, "visual": sound[::-1], "response": np.sign(sound)})
    search = Search(model.with_data_defaults(trials).likelihood(trials))
    names, far = search.likelihood.space.names, ["prior_mean", "sigma_auditory:abs(auditory)"]
    points = 20.0 * np.equal.outer(far, names)
    assert search.merit(points, np.zeros(2)).tolist() == [0, -20]
