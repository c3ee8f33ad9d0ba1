"""The advice names what a model lacks, and the gain that it promises is real."""

import shlex

import pandas as pd
import pytest

import dynobs
from benchmarks.calibrate_checks import CASES, choices, rates
from dynobs import cli

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.FitWarning")


def test_few_subjects_who_follow_the_model_get_a_note():
    assert rates(CASES["glm with repetition"], 40)["noted"] <= 0.05


@pytest.mark.parametrize(
    "name", ["repetition, fitted by glm", "gain, with five buttons and less noise"]
)
def test_most_subjects_get_the_right_advice(name):
    assert rates(CASES[name], 10)["right"] >= 0.9


def test_a_constant_offset_is_not_blamed_on_history():
    case = CASES["exponential-learner"]
    case = case._replace(
        values=case.values | {"auditory_bias": 4}, truth={"free": ["auditory_bias"]}
    )
    advice = dynobs.fit(dynobs.model(**case.fitted), case.simulate(2), "ml", jobs=1).advice()
    assert (advice["advice"] == "add --free auditory_bias").sum() == 2
    assert not advice["advice"].str.contains("lag").any()


def test_a_gain_is_found_when_the_spatial_prior_has_run_to_its_limit():
    case = CASES["gain, with five buttons"]
    trials = case.simulate(5)
    small, large = (
        dynobs.fit(dynobs.model(**case.fitted | more), trials, "ml", jobs=1)
        for more in ({}, case.truth)
    )
    assert (small.estimates().query("parameter == 'sigma_prior'")["estimate"] > 1000).all()
    gains = large.scores()["log_likelihood"] - small.scores()["log_likelihood"]
    found = small.advice().query("frees == 'auditory_gain'")["gain"]
    assert list(found) == pytest.approx(list(gains), abs=0.1)


@pytest.mark.parametrize("model", ["sdt", "glm"])
def test_following_the_advice_gains_what_it_says(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    case = CASES["repetition, fitted by sdt"]
    case.simulate(1).to_csv("trials.csv", index=False)
    command = ["fit", "trials.csv", "--model", model, "--jobs", "1", "--out"]
    assert cli.run([*command, "before"]) == 0
    advice = pd.read_csv("before/advice.csv").iloc[0]
    assert advice["advice"] in capsys.readouterr().out
    assert cli.run([*command, "after", *shlex.split(advice["advice"])[1:]]) == 0
    before, after = (pd.read_csv(f"{each}/scores.csv").iloc[0] for each in ("before", "after"))
    gain = after["log_likelihood"] - before["log_likelihood"]
    assert advice["gain"] == pytest.approx(gain, abs=0.01)
    assert not pd.read_csv("after/notes.csv")["serious"].any()


def test_checks_do_not_run_until_they_are_asked_for(monkeypatch):
    monkeypatch.setattr("dynobs.inference.criticism.subject.criticise", pytest.fail)
    trials = dynobs.model("sdt").simulate(choices(1), {"sigma": 4}, seed=1)
    assert "Fit of sdt" in repr(dynobs.fit("sdt", trials, "ml"))
