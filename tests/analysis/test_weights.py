import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import dynobs
from dynobs import InputError, analysis
from tests.analysis.linear_observer import OWN_COLUMNS, observed

SEQUENCES = ["sinusoid", "random-walk-1", "random-walk-2", "jumps"]


@pytest.mark.parametrize("previous", [False, True])
def test_a_bin_is_the_regression_of_equation_1(previous):
    trials = observed(subjects=2, pull=0.1)
    trials.loc[::7, "response"] = np.nan
    ours = analysis.auditory_weights(trials, previous_location=previous)
    rows = trials.assign(before=trials.groupby("subject").visual_nominal.shift())
    formula = "response ~ auditory + visual_nominal" + " + before" * previous
    for number, inside in [
        (0, "time % 30 > 29.25 or time % 30 < 0.75"),
        (7, "9.75 < time % 30 < 11.25"),
    ]:
        fit = smf.ols(formula, rows[rows.subject == 2].query(inside, engine="python")).fit()
        row = ours[(ours.subject == 2) & (ours.bin == number)].iloc[0]
        assert row.n_trials == fit.nobs
        assert row.filter(like="beta").tolist() == pytest.approx(fit.params.iloc[1:].tolist())
        assert row.weight == pytest.approx(fit.params.auditory / fit.params.iloc[1:3].sum())


@pytest.mark.parametrize("name", SEQUENCES)
def test_known_weights_come_back_and_mirrored_bins_share_their_noise(name):
    trials = observed(name, subjects=30, noise=0)
    weights = analysis.auditory_weights(trials)
    assert (weights.weight - 0.1 - 0.04 * weights.visual_sd).abs().mean() < 0.01
    pairs = analysis.mirrored_weights(trials)
    cells = ["jump", "bin"] if name == "jumps" else ["bin"]
    sd = pairs.pivot_table("visual_sd", cells, "part")
    assert len(sd) == (21 if name == "jumps" else 9)
    assert np.allclose(sd["first"], sd["second"], atol=0.25)


def test_outer_jumps_come_earliest_and_end_latest():
    pairs = analysis.mirrored_weights(observed("jumps", subjects=1))
    raised = pairs[pairs.visual_sd > 12].groupby(["part", "jump"]).time.min()
    for part in ("first", "second"):
        assert raised[part].to_dict() == {"outer": 10, "middle": 12, "inner": 14}


def test_frames_row_order_and_other_reports_change_nothing():
    trials = observed(subjects=2, trials=500)
    expected = analysis.auditory_weights(trials, previous_location=True)
    frames = dynobs.design("sinusoid", subjects=2, trials=500, seed=1, frames=True)
    frames.loc[frames.auditory.notna(), "response"] = trials.response.to_numpy()
    shuffled = frames.sample(frac=1, random_state=0).sort_values("subject", kind="stable")
    pd.testing.assert_frame_equal(
        analysis.auditory_weights(shuffled, previous_location=True), expected
    )
    mixed = trials.assign(report=np.where(trials.trial % 2, "auditory", "visual"))
    assert analysis.auditory_weights(mixed).n_trials.sum() == 500


def test_bins_without_a_weight_keep_their_row_and_are_named():
    trials = observed(subjects=5).assign(subject=lambda t: "s" + t.subject.astype(str))
    phase = trials.time % 30
    trials.loc[(trials.subject == "s1") & phase.between(3.75, 5.25), "response"] = np.nan
    trials.loc[(trials.subject == "s2") & phase.between(0.75, 2.25), "response"] = 5.0
    fused = (trials.subject == "s3") & phase.between(0.75, 2.25)
    trials.loc[fused, "auditory"] = trials.visual_nominal + 5
    weights = analysis.auditory_weights(trials)
    assert len(weights) == 100
    assert weights.loc[weights.weight.isna(), ["subject", "bin", "note"]].values.tolist() == [
        ["s1", 3, "fewer than 7 trials"],
        ["s2", 1, "the responses follow neither cue"],
        ["s3", 1, "the locations do not vary apart"],
    ]
    anova = analysis.asymmetry_anova(trials)
    assert anova.n_subjects[0] == 2 and "subject s1, part first, bin 3 (fewer" in anova.note[0]
    for test in (
        analysis.noise_tests,
        analysis.noise_mixed_models,
        analysis.previous_location_tests,
    ):
        assert "subject s1, bin 3" in test(trials).note[0]
    assert "bin 3" in analysis.noise_slopes(trials).note[0]


@pytest.mark.parametrize("name", SEQUENCES)
@pytest.mark.parametrize(("n_dots", "stretch"), [(20, 1), (5, 0.7391)])
def test_the_period_is_found_from_sampled_clouds(name, n_dots, stretch):
    for seed in range(3):
        trials = observed(name, subjects=1, n_dots=n_dots, seed=seed)
        own = trials[OWN_COLUMNS].assign(time=trials.time * stretch)
        assert analysis.find_period(own) == pytest.approx(trials.period[0] * stretch, rel=2e-4)


@pytest.mark.parametrize("wander", [False, True])
def test_no_period_is_made_up(wander):
    trials = observed(subjects=1)[OWN_COLUMNS]
    for seed in range(5):
        steps = np.random.default_rng(seed).normal(0, 0.05, len(trials))
        with pytest.raises(InputError, match="period cannot be found"):
            analysis.find_period(
                trials.assign(visual_sd=np.exp(steps.cumsum() if wander else steps))
            )


@pytest.mark.parametrize("name", SEQUENCES[:3])
def test_a_clock_that_starts_anywhere_does_not_pass_for_memory(name):
    trials = observed(name, subjects=8, noise=0.1)
    offset = trials.subject.map(dict(enumerate([0, 0.6, 0.6, 7, 15, 19.3, 64, 1.7e9, -3])))
    own = trials[[*OWN_COLUMNS, "visual_nominal"]].assign(time=trials.time + offset)
    found, true = analysis.auditory_weights(own), analysis.auditory_weights(trials)
    assert (found.weight - true.weight).abs().mean() < 0.005
    assert abs(analysis.asymmetry_anova(own).difference[0]) < 0.005


def test_trials_on_the_edges_of_bins_keep_the_halves_alike():
    time = np.arange(6000) * 0.2
    trials = observed(subjects=1, trials=6000)[OWN_COLUMNS]
    trials = trials.assign(time=time, visual_sd=10 - 8 * np.cos(2 * np.pi * time / 120))
    sd = analysis.mirrored_weights(trials, period=120).pivot_table("visual_sd", "bin", "part")
    assert np.allclose(sd["first"], sd["second"])


def test_tables_that_would_mislead_are_refused():
    trials = observed(subjects=2)
    sawtooth = trials.assign(visual_sd_nominal=2 + trials.time % 30)
    assert analysis.auditory_weights(sawtooth).visual_sd[1:20].is_monotonic_increasing
    for table, options, message in [
        (sawtooth, {}, "does not mirror"),
        (trials, {"origin": 4}, "does not mirror"),
        (trials, {"period": 23}, "does not repeat every 23 s"),
        (trials, {"period": -1}, "period must be"),
        (trials, {"bins": 2}, "bins must be"),
        (trials.assign(period=trials.subject * 30), {}, "mixes periods"),
        (trials.drop(columns="time"), {}, "needs a column 'time'"),
        (trials.drop(columns="response"), {}, "needs a column 'response'"),
        (trials[trials.subject == 1], {}, "two subjects"),
        (trials[trials.trial < 30], {}, "fewer than 7 trials"),
    ]:
        with pytest.raises(InputError, match=message):
            analysis.asymmetry_anova(table, **options)


def test_the_spectrum_has_the_amplitudes_that_were_put_in():
    trials = observed(subjects=2)
    sd = 10 - 3 * np.cos(2 * np.pi * trials.time / 30) - 4 * np.cos(2 * np.pi * trials.time / 10)
    spectrum = analysis.noise_spectrum(trials.assign(visual_sd_nominal=sd))
    assert spectrum.frequency.tolist() == pytest.approx(np.arange(1, 7) / 30)
    assert spectrum.amplitude.tolist() == pytest.approx([3, 0, 4, 0, 0, 0], abs=1e-8)
    assert spectrum.share.sum() == pytest.approx(1, abs=0.03)


def test_reports_are_recognised_in_any_case():
    model, design = dynobs.model("instantaneous-learner"), dynobs.design("sinusoid", seed=1)
    trials = model.simulate(design, model.example(design), seed=1)
    kinds = np.resize([" Auditory", "VISUAL", "auditory"], len(trials))
    heard = trials.assign(response=trials["response"].where(kinds != "VISUAL"))
    found = analysis.auditory_weights(trials.assign(report=kinds))
    pd.testing.assert_frame_equal(found, analysis.auditory_weights(heard))
