import io

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs import analysis
from dynobs.report import figures, style
from tests.analysis.linear_observer import observed


def test_halves_are_the_mean_weights_solid_then_dashed():
    mirrored, given = analysis.mirrored_weights(observed(subjects=3, memory=0.5)), style.axes()
    assert figures.plot_halves(mirrored, ax=given) is given
    means = mirrored.pivot_table("weight", "time", "part")
    for line, part, dashes in zip(given.lines, ["first", "second"], ["-", "--"], strict=False):
        assert np.allclose(line.get_xydata(), means[part].reset_index())
        assert line.get_linestyle() == dashes


def test_the_course_has_a_line_and_its_noise_for_each_jump():
    ax = figures.plot_weight_course(analysis.auditory_weights(observed("jumps", subjects=2)))
    assert [line.get_label() for line in ax.lines] == ["outer", "middle", "inner"]
    assert len({line.get_color() for line in ax.lines}) == 3
    assert all(line.get_ydata().max() > 17 for line in ax.figure.axes[1].lines)


def test_jump_weights_show_one_direction():
    weights = analysis.jump_weights(observed("jumps", subjects=3, noise=0))
    for way, sign in {"up": 1, "down": -1}.items():
        _, before, after = figures.plot_jump_weights(weights, way).lines
        assert sign * (after.get_ydata()[0] - before.get_ydata()[-1]) > 0.3
    with pytest.raises(dynobs.InputError, match="direction"):
        figures.plot_jump_weights(weights, "left")


def test_the_noise_is_the_first_subjects_within_the_window():
    trials = dynobs.design("sinusoid", subjects=2, trials=60, seed=1, frames=True)
    beliefs = {"mine": pd.DataFrame({"visual_variance": 4 * trials.visual_sd**2})}
    cloud, belief = figures.plot_noise(trials, beliefs, start=10, seconds=20).lines
    assert np.allclose(np.diff(cloud.get_xdata()), 0.2) and 99 <= len(cloud.get_xdata()) <= 101
    assert np.allclose(belief.get_ydata(), 2 * cloud.get_ydata())


def test_a_jump_is_drawn_upright_at_its_time():
    trials = dynobs.design("jumps", seed=1)
    time, sd = figures.plot_noise(trials, seconds=29).lines[0].get_data()
    large = np.abs(np.diff(sd)) > 4
    assert time[1:][large].tolist() == time[:-1][large].tolist()
    assert time[1:][large].tolist() == [trials.up_jump[0], trials.down_jump[0]]


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_a_matrix_with_odd_names_saves_in_each_format(kind):
    ax = figures.plot_exceedance_matrix(pd.DataFrame([[0.987, np.nan]], [r"$\bad$"], ["<b>", 2]))
    ax.figure.savefig(io.BytesIO(), format=kind, dpi=30)
    assert [each.get_text() for each in ax.texts] == ["0.99", ""]
