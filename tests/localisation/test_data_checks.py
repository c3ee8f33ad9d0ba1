"""Data that are not what the models assume get the right answer, or a refusal that says why."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import dynobs
from dynobs.cli.choosing import Models
from dynobs.models.localisation.reports import Guesses

BUTTONS = [-10, -5, 0, 5, 10]
TRUTH = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "lapse": 0.02}
OWN = {"causal-inference": {"sigma_visual": 3}, "exponential-learner": {"gamma": 0.25}}
each_model = pytest.mark.parametrize("name", OWN)


def simulated(name, n=300, subjects=1, report="auditory", **options):
    design = dynobs.design("sinusoid", subjects, n, seed=1).assign(report=report)
    design["visual"] = 5 * (design["visual"] / 5).round()
    design["auditory"] *= np.resize([1, 1, -1], len(design))
    params = TRUTH | OWN[name] | {"sigma_motor": 2}
    return dynobs.model(name, **options).simulate(design, params, seed=1)


def notes(name, trials, **options):
    """What a fit would say of its data before it starts."""
    model = dynobs.model(name, **options).with_data_defaults(trials)
    model.check_fittable(trials)
    return model.likelihood(trials).check_data()


@each_model
@pytest.mark.parametrize("report", ["auditory", "visual", "unity"])
def test_reversed_constant_and_random_responses(name, report):
    trials = simulated(name, report=report)
    assert notes(name, trials) == []
    response = trials["response"]
    with pytest.raises(dynobs.InputError, match="reversed"):
        notes(name, trials.assign(response=(report == "unity") - response))
    with pytest.raises(dynobs.InputError, match="Every response is the same"):
        notes(name, trials.assign(response=0), buttons=BUTTONS)
    rng = np.random.default_rng(0)
    shuffled = (notes(name, trials.assign(response=rng.permutation(response))) for _ in range(20))
    assert sum(map(bool, shuffled)) >= 15


@each_model
@pytest.mark.parametrize("codes", [[1, 2, 3, 4, 5], [0, 1], [37, 39], [68, 70, 74, 75]])
@pytest.mark.parametrize("continuous", [False, True])
def test_key_codes_are_refused(name, codes, continuous):
    trials = simulated(name)
    trials["response"] = np.array(codes)[((trials["response"] + 10) / 21 * len(codes)).astype(int)]
    with pytest.raises(dynobs.InputError, match="key codes"):
        notes(name, trials, buttons="continuous" if continuous else codes)


@each_model
def test_three_buttons_are_not_taken_for_five(name):
    trials = simulated(name, buttons=[-10, 0, 10])
    with pytest.raises(dynobs.InputError, match=r"No response is -5 or 5.*--buttons"):
        dynobs.fit(name, trials, method="ml", jobs=1)
    assert notes(name, trials, buttons=[-10, 0, 10]) == notes(name, trials, buttons=BUTTONS) == []


@each_model
def test_another_origin_is_refused_or_else_changes_nothing(name):
    trials = simulated(name)
    moved = trials.assign(**{k: trials[k] + 90 for k in ("auditory", "visual", "response")})
    buttons = [place + 90 for place in BUTTONS]
    with pytest.raises(dynobs.InputError, match=r"--zero 90.*--free prior_mean"):
        dynobs.fit(dynobs.model(name, buttons=buttons), moved, method="ml", jobs=1)
    assert notes(name, moved, buttons=buttons, fixed={"prior_mean": 0}) == []
    here, there = (
        dynobs.log_density(dynobs.model(name, buttons=places, free=["prior_mean"]), table)
        for places, table in [(BUTTONS, trials), (buttons, moved)]
    )
    values = [(TRUTH | OWN[name])[key] for key in here.names[:-1]]
    assert there(np.r_[values, 91]) == pytest.approx(here(np.r_[values, 1]), abs=1e-6)


@each_model
@pytest.mark.filterwarnings("ignore:.*count as lapses")
def test_a_wild_report_decides_nobodys_fit(name):
    trials = simulated(name, subjects=2, buttons="continuous")
    model = dynobs.model(name, buttons="continuous", fixed=OWN[name] | {"sigma_motor": 2})

    def estimates(table):
        fit = dynobs.fit(model, table, method="ml", seed=1, jobs=1)
        return fit.estimates().query("parameter != 'lapse'")["estimate"].to_numpy().reshape(2, -1)

    wild = trials.copy()
    wild.loc[7, "response"] = 999
    clean = estimates(trials.assign(response=trials["response"].mask(trials.index == 7)))
    np.testing.assert_allclose(estimates(wild)[0], clean[0], rtol=0.03)
    wild.loc[8, ["auditory", "visual"]] = 60
    np.testing.assert_allclose(estimates(wild)[1], clean[1], rtol=1e-9)
    first = wild[wild["subject"] == wild["subject"].iloc[0]]
    assert "such as 999, count as lapses" in notes(name, first, buttons="continuous")[0]
    with pytest.raises(dynobs.InputError, match=r"row 7.*999 is far from every stimulus"):
        notes(name, first, buttons="continuous", fixed={"lapse": 0})


def test_guesses_have_a_density_that_their_cdf_and_quantiles_agree_with():
    guesses, places = Guesses(-5.0, 15.0, 0.25), np.array([-40, -5, 0, 15, 16, 99.0])
    for low, high in pairwise(places):
        mass = integrate.quad(lambda x: guesses.density(np.array(x)), low, high)[0]
        assert mass == pytest.approx(np.diff(guesses.cdf(np.array([low, high]))).item())
    np.testing.assert_allclose(guesses.cdf(np.array([-np.inf, np.inf])), [0, 1])
    np.testing.assert_allclose(guesses.quantile(guesses.cdf(places)), places, atol=1e-9)


def test_priors_hold_the_truth_when_a_few_stimuli_lie_far_out():
    places = np.random.default_rng(0).normal(0, 1, 200)
    places[:20] = 90 * 0.8 ** np.arange(20)  # a staircase on its way down
    trials = pd.DataFrame({"auditory": places, "visual": 0.0})
    records = dynobs.model("causal-inference").space(trials).records
    for name, truth in {"sigma_auditory": 0.5, "sigma_visual": 0.2, "sigma_prior": 30}.items():
        low, high = records[name].prior.quantile(np.array([0.025, 0.975]))
        assert low < truth < high


@pytest.mark.parametrize(
    ("free", "named"),
    [
        (["auditory_bias", "visual_bias", "prior_mean"], "prior_mean, auditory_bias, visual_bias"),
        (["auditory_gain", "visual_gain"], "sigma_visual, auditory_gain, visual_gain"),
    ],
)
def test_shifts_that_unity_reports_cannot_tell_apart_are_named(free, named):
    trials = simulated("causal-inference", report="unity")
    with pytest.raises(dynobs.InputError, match=f"cannot tell .*{named} apart"):
        notes("causal-inference", trials, free=free)


def test_a_sound_alone_cannot_tell_its_bias_from_the_prior_mean():
    trials = simulated("causal-inference").assign(visual=np.nan)
    with pytest.raises(dynobs.InputError, match=r"prior_mean.*auditory_bias.* apart"):
        notes("causal-inference", trials, free=["auditory_bias", "prior_mean"])
    assert notes("causal-inference", simulated("causal-inference"), free=["auditory_bias"]) == []


def test_zero_moves_places_and_buttons_but_not_sides_or_unity(tmp_path):
    trials = simulated("causal-inference", 60, report=np.resize(["auditory", "unity"], 60))
    places = trials["report"] != "unity"
    moved = trials.assign(**{cue: trials[cue] + 90 for cue in ("auditory", "visual")})
    sides = np.where(places, np.where(trials["response"] > 0, 1, -1), trials["response"])
    for written, wanted in [(trials["response"] + 90 * places, trials["response"]), (sides, sides)]:
        moved.assign(response=written).to_csv(tmp_path / "moved.csv", index=False)
        found = dynobs.read_trials(tmp_path / "moved.csv", zero=90)
        np.testing.assert_allclose(found[["auditory", "visual"]], trials[["auditory", "visual"]])
        np.testing.assert_array_equal(found["response"], wanted)
    for typed, wanted in [("80,90,100", [-10, 0, 10]), ("-1,1", [-1, 1])]:
        [model] = Models(model=["causal-inference"], buttons=typed).build(zero=90)
        assert model.options["buttons"] == wanted
