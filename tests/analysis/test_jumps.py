import numpy as np
import pytest
from scipy import stats

from dynobs import InputError, analysis
from tests.analysis.linear_observer import observed


@pytest.fixture(scope="module")
def trials():
    return observed("jumps", subjects=12, noise=0.3)


def test_the_weight_steps_between_the_frames_beside_a_jump(trials):
    weights = analysis.jump_weights(trials)
    assert weights.time.unique() == pytest.approx(np.arange(-1.9, 2, 0.2))
    assert len(weights) == 12 * 2 * 20
    tests = analysis.jump_tests(trials).set_index("direction")
    assert tests.change.tolist() == pytest.approx([0.32, -0.32], abs=0.03)
    pairs = weights[weights.direction == "up"].pivot(
        index="subject", columns="time", values="weight"
    )
    assert tests.t.up == pytest.approx(
        stats.ttest_rel(pairs[0.1], pairs[-0.1], nan_policy="omit")[0]
    )


def test_outliers_are_those_past_three_scaled_mads_and_are_named(trials):
    odd = trials.assign(
        response=trials.response.mask(
            trials.subject == 4, 3 * trials.auditory - 2 * trials.visual_nominal
        )
    )
    for _, cell in (
        analysis.jump_weights(odd).dropna(subset="raw_weight").groupby(["direction", "time"])
    ):
        limit = 3 * stats.median_abs_deviation(cell.raw_weight, scale="normal")
        outlier = (cell.raw_weight - cell.raw_weight.median()).abs() > limit
        assert outlier.tolist() == cell.weight.isna().tolist()
    assert "subject 4 at 0.1 s (an outlier)" in analysis.jump_tests(odd).note[0]


def test_a_models_error_is_the_shift_that_it_was_given(trials):
    disparity = trials.auditory - trials.visual_nominal
    raised = trials.visual_sd_nominal > 12
    exact = observed("jumps", subjects=12, noise=0)
    predicted = exact.assign(response=exact.response + 0.8 * np.where(raised, 0.3, 0.1) * disparity)
    errors = analysis.jump_errors(trials, predicted)
    after = (errors.direction == "up") == (errors.time > 0)
    assert np.allclose(errors.rmse, np.where(after, 0.3, 0.1), atol=0.03)
    tests = analysis.jump_error_tests(trials, predicted)
    assert tests.change.tolist() == pytest.approx([0.2, -0.2], abs=0.03)


def test_a_table_without_jumps_is_refused():
    with pytest.raises(InputError, match="up_jump"):
        analysis.jump_weights(observed(subjects=1))
