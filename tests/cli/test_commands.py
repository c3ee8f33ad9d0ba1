import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs.models import BUILT_IN

SIMULATE = "simulate sinusoid --model exponential-learner --subjects 2 --trials 200 --seed 1"


def test_demo_compares_the_three_learners_and_says_that_they_are_simulated(run):
    printed = run("demo --subjects 2 --out out")
    assert len(pd.read_csv("out/comparison.csv")) == 3
    assert "Do these observers remember the past?" in printed
    assert pd.read_csv("out/families.csv").set_index("family")["delta"]["memory"] == 0
    assert "simulated" in Path("out/report.html").read_text("utf-8").lower()
    estimates = pd.read_csv("out/parameters.csv").query("parameter == 'sigma_auditory'")
    assert (np.abs(estimates["estimate"] - 6) < 4 * estimates["sd"]).all()


def test_fit_gives_the_librarys_numbers(run):
    run(f"{SIMULATE} --set gamma=0.6 --out trials.csv")
    run("fit trials.csv --model exponential-learner --fix lapse=0 --seed 4 --out out")
    model = dynobs.model("exponential-learner", fixed={"lapse": 0})
    params = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "gamma": 0.6}
    trials = model.simulate(dynobs.design("sinusoid", 2, 200, seed=1), params, seed=1)
    expected = dynobs.fit(model, trials, seed=4)
    pd.testing.assert_frame_equal(pd.read_csv("out/parameters.csv"), expected.summary())
    saved = dynobs.load("out/fits/exponential-learner.nc")
    np.testing.assert_array_equal(saved.draws("2"), expected.draws(2))


def test_a_contrast_goes_to_the_models_that_have_its_parameters(run, choices):
    line = "fit choices.csv --method ml --model sdt --model sdt:bias=0,label=centred --contrast"
    assert "They are: bias, sigma" in run(line, "sigma - gamma", status=2)
    run(line, "sigma - 2 * bias", "--out", "out")
    expected = dynobs.fit("sdt", choices, "ml").contrast("sigma - 2 * bias")
    pd.testing.assert_frame_equal(pd.read_csv("out/contrasts.csv"), expected, rtol=1e-4)


def test_flags_reach_the_models_that_have_their_names(run):
    run(f"{SIMULATE} --out trials.csv")
    run(
        "fit trials.csv --method ml --out out --fix lapse=0.01"
        " --model exponential-learner:gamma=0.5,strategy=selection"
        " --model causal-inference --strategy averaging --strategy fusion"
        " --tie sigma_visual=sigma_auditory --prior sigma_prior=uniform(5,30)"
    )
    free = pd.read_csv("out/parameters.csv").groupby("model", sort=False)["parameter"].unique()
    assert {model: list(names) for model, names in free.items()} == {
        "exponential-learner (selection) (gamma=0.5)": [
            "sigma_auditory",
            "p_common",
            "sigma_prior",
        ],
        "causal-inference": ["sigma_auditory", "p_common", "sigma_prior"],
        "causal-inference (fusion)": ["sigma_auditory", "sigma_prior"],
    }


def test_the_written_options_repeat_the_run(run, choices):
    choices.assign(key=choices.pop("response").map({0: "f", 1: "j"})).to_csv(
        "keys.csv", index=False
    )
    run(
        "fit keys.csv --model sdt --column response=key --map f=0,j=1"
        " --where subject!=2 --fix bias=0 --threshold 0.75 --out a"
    )
    run("fit --config a/run.toml --out b")
    for name in ("parameters.csv", "thresholds.csv"):
        assert Path("a", name).read_bytes() == Path("b", name).read_bytes()
    run("fit --config a/run.toml --method ml --out c")
    assert "on_bound" in pd.read_csv("c/parameters.csv")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('model = ["mine.py:model"]', "never runs code"),
        ("sead = 1", "Did you mean 'seed'"),
        ("seed = 'x'", "a number"),
        ("[", "Cannot read"),
    ],
)
def test_a_bad_toml_file_is_refused(run, choices, toml, message):
    Path("run.toml").write_text(toml)
    assert message in run("fit choices.csv --config run.toml", status=2)


@pytest.mark.parametrize("command", ["check", "recover", "power", "simulate --out new.csv"])
def test_no_command_runs_code_that_a_toml_file_names(run, choices, command):
    Path("mine.py").write_text("open('ran', 'w').close()")
    Path("run.toml").write_text('model = ["mine.py:model"]')
    assert "never runs code" in run(f"{command} choices.csv --config run.toml", status=2)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda t: t.drop(columns="visual_sd"), "", "needs a column 'visual_sd'"),
        (lambda t: t.assign(response=t["response"].mask(t.index == 3, 7)), "", "line 5"),
        (lambda t: t.assign(visual_sd=t["visual_sd"].mask(t.index == 390, 0)), "", "line 392"),
        (lambda t: t, "--fix gamma=2", "gamma = 2 is out of range"),
        (lambda t: t, "--fix gama=0.2", "Did you mean 'gamma'"),
        (lambda t: t, "--model bayesian-lerner", "Did you mean 'bayesian-learner'"),
        (lambda t: t, "--method ml --criterion waic", "criterion for --method ml"),
        (lambda t: t, "--draws 999999999", "draws must be a whole number"),
        (lambda t: t, "--jobs 0", "jobs must be"),
        (lambda t: t, "--sead 1", "--sead"),
        (lambda t: t.assign(response=np.nan), "", "no responses"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(run, change, flags, message):
    run(f"{SIMULATE} --out trials.csv")
    change(pd.read_csv("trials.csv")).to_csv("trials.csv", index=False)
    printed = run(f"fit trials.csv --model exponential-learner --out deep/out {flags}", status=2)
    assert message in printed
    assert printed.count("dynobs: ") == 1
    assert not Path("deep").exists()


def test_simulate_overwrites_nothing_unasked(run):
    run(f"{SIMULATE} --out trials.csv")
    assert "--overwrite" in run(f"{SIMULATE} --out trials.csv", status=2)
    run("simulate trials.csv --model bayesian-learner --out again.csv")
    pd.testing.assert_series_equal(*(pd.read_csv(f)["visual"] for f in ("trials.csv", "again.csv")))


def test_check_says_what_can_be_fitted(run, choices):
    lines = [line.split() for line in run("check choices.csv").splitlines()]
    verdicts = {line[0]: line[1] for line in lines if line and line[0] in BUILT_IN}
    assert (verdicts["sdt"], verdicts["bayesian-learner"]) == ("yes", "no")
    assert "'context'" in run("check choices.csv --model static-glm", status=2)


def test_check_starts_from_the_psychometric_curve_or_asks_for_the_stimulus(run, choices):
    choices.assign(category=(choices["stimulus"] > 0) * 1).to_csv("feedback.csv", index=False)
    assert run("check feedback.csv").strip().endswith("--model sdt")
    choices.rename(columns={"stimulus": "tilt"}).to_csv("unnamed.csv", index=False)
    assert "Which column holds 'stimulus'?" in run("check unnamed.csv", status=2)
    assert "--column stimulus=" in run("fit unnamed.csv --model action-kernel", status=2)


def test_models_lists_every_model(run):
    assert all(name in run("models") for name in BUILT_IN)
    assert "lognormal(10, 1.5)" in run("models bayesian-learner")


def test_importing_and_help_load_no_numerical_library():
    script = "import sys, dynobs.cli as c; c.run(['fit', '--help']); c.run(['--help'])"
    script += "; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_real_headings_are_fitted(run, shared_data):
    flags = "--column auditory=vestibular --buttons=-1,1 --where subject=1 --method ml --out out"
    run(f"fit --model causal-inference {flags}", str(shared_data / "acerbi2018.csv"))
    noise = pd.read_csv("out/parameters.csv").set_index("parameter")["estimate"]
    assert noise["sigma_visual[1]"] < noise["sigma_visual[2]"] < noise["sigma_visual[3]"]


def test_a_simulation_takes_its_buttons_and_their_zero_from_the_toml_file(run):
    places = {"auditory": [85, 90, 95] * 20, "visual": 90}
    pd.DataFrame(places).to_csv("places.csv", index=False)
    Path("zero.toml").write_text("buttons = [85, 90, 95]\nmethod = 'ml'\n[read]\nzero = 90")
    command = "simulate places.csv --model causal-inference --seed 1"
    assert "TOML file: method." in run(f"{command} --config zero.toml --out a.csv")
    assert set(pd.read_csv("a.csv")["response"]) == {-5, 0, 5}
    named = "simulate sinusoid --model causal-inference --zero 90 --out b.csv"
    assert "go with files" in run(named, status=2)
