import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynobs
from dynobs.designs import DESIGNS, describe_designs, design_settings

SEQUENCES = ["sinusoid", "random-walk-1", "random-walk-2", "jumps"]


@pytest.mark.parametrize("name", SEQUENCES)
def test_timing_places_and_range_are_the_papers(name):
    trials = dynobs.design(name, seed=1)
    assert len(trials) == (2200 if name == "jumps" else 1676)
    assert set(np.diff(trials.time).round(6)) == {1.4, 1.6, 1.8, 2.0, 2.2, 2.4, 2.6, 2.8}
    assert set(trials.visual_nominal) == {-10, -5, 0, 5, 10}
    assert set(trials.auditory - trials.visual_nominal) == {-5, 5}
    sd = trials.visual_sd_nominal
    assert (sd.min(), sd.max()) == pytest.approx((2, 18), abs=0.01)


def test_the_sinusoid_follows_its_formula_and_its_settings():
    trials = dynobs.design("sinusoid", seed=1, period=12, sd_min=1, sd_max=7, disparity=2)
    assert np.allclose(trials.visual_sd_nominal, 4 - 3 * np.cos(2 * np.pi * trials.time / 12))
    assert set(trials.auditory - trials.visual_nominal) == {-2, 2}


@pytest.mark.parametrize("name", SEQUENCES[:3])
def test_a_period_is_mirrored_repeated_and_shared_by_subjects(name):
    table = dynobs.design(name, subjects=2, trials=200, seed=3, frames=True)
    first, second = (rows.visual_sd_nominal.to_numpy() for _, rows in table.groupby("subject"))
    n = int(table.period[0] * 5)
    assert np.allclose(first[:n], first[:n][::-1])
    assert np.allclose(first[:n], first[n : 2 * n])
    assert np.allclose(first[:n], second[:n])


@pytest.mark.parametrize(("name", "peak"), [("random-walk-1", 0.025), ("random-walk-2", 0.066)])
def test_walks_have_the_printed_spectral_peaks(name, peak):
    for seed in range(8):
        spectrum = dynobs.analysis.noise_spectrum(dynobs.design(name, seed=seed))
        assert spectrum.frequency[spectrum.amplitude.idxmax()] == pytest.approx(peak, abs=0.001)


def test_jumps_start_at_the_printed_levels_and_are_balanced():
    table = dynobs.design("jumps", seed=1, frames=True)
    sd = table.visual_sd_nominal.to_numpy()
    step, middle = np.diff(sd), (sd[1:] + sd[:-1]) / 2
    assert np.unique(middle[step > 4].round(3)) - 4 == pytest.approx([7.2, 8.6, 9.6], abs=0.1)
    assert np.unique(middle[step < -4].round(3)) + 4 == pytest.approx([15.3, 16.7, 17.7], abs=0.1)
    after_up = table[1:][step > 4]
    assert np.allclose(after_up.time % 30 - after_up.up_jump, 0.1)
    counts = after_up.groupby(["up_jump", "down_jump"]).size()
    assert len(counts) == 9 and counts.between(16, 18).all()


def test_sampled_dots_are_distributed_like_real_clouds():
    trials = dynobs.design("sinusoid", trials=5000, seed=1, n_dots=5)
    dots = np.random.default_rng(0).standard_normal((5000, 5))
    shift = (trials.visual - trials.visual_nominal) / trials.visual_sd_nominal
    stretch = trials.visual_sd / trials.visual_sd_nominal
    assert stats.ks_2samp(shift, dots.mean(1)).pvalue > 0.001
    assert stats.ks_2samp(stretch, dots.std(1, ddof=1)).pvalue > 0.001


def test_matched_dots_have_the_nominal_values():
    trials = dynobs.design("jumps", trials=50, seed=1, dots="matched")
    assert trials.visual.equals(trials.visual_nominal)
    assert trials.visual_sd.equals(trials.visual_sd_nominal)


@pytest.mark.parametrize("name", SEQUENCES)
def test_frames_fill_the_gaps_between_the_same_trials(name):
    trials = dynobs.design(name, trials=80, seed=2)
    frames = dynobs.design(name, trials=80, seed=2, frames=True)
    assert np.allclose(np.diff(frames.time), 0.2)
    assert frames.trial.tolist() == list(range(1, len(frames) + 1))
    assert not frames.visual_nominal.diff()[frames.auditory.isna()].any()
    sounded = frames.dropna(subset="auditory").reset_index(drop=True)
    pd.testing.assert_frame_equal(sounded.drop(columns="trial"), trials.drop(columns="trial"))


@pytest.mark.parametrize("name", DESIGNS)
def test_each_subject_has_a_stream_of_its_own(name):
    one, three = (dynobs.design(name, subjects=n, trials=40, seed=5) for n in (1, 3))
    pd.testing.assert_frame_equal(one, three[three.subject == 1])
    second = three[three.subject == 2].reset_index(drop=True)
    assert not second.assign(subject=1).equals(one)


def test_settings_are_listed_with_their_defaults():
    assert design_settings("jumps")["jump"] == 8
    assert design_settings("random-walk-1")["period"] == 120
    assert describe_designs().description.str.len().min() > 20


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("sinusod", {}, "Did you mean 'sinusoid'"),
        ("sinusoid", {"ndots": 5}, "Did you mean 'n_dots'"),
        ("sinusoid", {"n_dots": 1}, "n_dots"),
        ("sinusoid", {"trials": 0}, "trials"),
        ("sinusoid", {"frames": "false"}, "true or false"),
        ("sinusoid", {"dots": "match"}, "matched"),
        ("sinusoid", {"sd_min": 5, "sd_max": 4}, "sd_max"),
        ("random-walk-2", {"period": float("nan")}, "period"),
        ("jumps", {"jump": 17}, "jump"),
        ("jumps", {"subjects": 5000, "frames": True}, "limit"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(dynobs.InputError, match=message):
        dynobs.design(name, **settings)
