"""The static observer's compiled likelihood, from per-unit inputs."""

import numpy as np
import pytest
from scipy import stats

from dynobs.models.causal.cues import INPUTS
from dynobs.models.causal.likelihood import Plan, Reports, infer
from reference import static

USUAL = dict(zip(INPUTS, [4.0, -1.5, 5.0, 2.5, 1.0, 11.0, 0.55, 6.0, 1.5, 2.5], strict=True))
NONE = (-np.inf, np.inf)
OBSERVERS = [
    *((each, "posterior") for each in ("averaging", "selection", "matching", "criterion")),
    ("fusion", "posterior"),
    ("fusion", "criterion"),
    ("segregation", "posterior"),
]
# Every mixture of a button or a pointer for each place, with or without a judgement of unity.
FORMS = [
    (own, other, same)
    for own in (NONE, (-1, 2.5), (2.5, np.inf), (1.5, 1.5))
    for other in (NONE, (-np.inf, -0.5), (-2, 1.2), (-0.5, -0.5))
    for same in (np.nan, 0, 1)
]


def planned(strategy, forms, unity="posterior", rows=None):
    """A plan whose units all read the table's first ten entries, or those of their own `rows`."""
    own, other, same = (np.array(each, float) for each in zip(*forms, strict=True))
    rows = np.zeros(len(same), int) if rows is None else rows
    index = len(INPUTS) * rows[:, None] + np.arange(len(INPUTS))
    return Plan(strategy, index, Reports(own, other, same, np.ones(len(same), bool)), unity)


def column(**changes):
    return np.array([[value] for value in (USUAL | changes).values()], float)


def probabilities(strategy, forms, unity="posterior", **changes):
    return planned(strategy, forms, unity).probabilities(column(**changes), 1)[:, 0]


@pytest.mark.parametrize(("strategy", "unity"), OBSERVERS)
@pytest.mark.parametrize(
    "changes", [{}, {"own_sd": 1.5, "other_sd": 6, "prior_sd": 5, "p_common": 0.3}]
)
def test_joint_reports_match_a_million_presentations(strategy, unity, changes):
    expected = static.joint(strategy, unity, FORMS, **USUAL | changes)
    found = probabilities(strategy, FORMS, unity, **changes)
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=3e-5)


@pytest.mark.parametrize(("strategy", "unity"), OBSERVERS)
@pytest.mark.parametrize("other_sd", [0.1, 2.5, 20])
def test_summing_over_one_report_leaves_the_others(strategy, unity, other_sd):
    def total(forms):
        return probabilities(strategy, forms, unity, other_sd=other_sd).sum()

    buttons = [(-np.inf, -1.4), (-1.4, 2.5), (2.5, np.inf)]
    for own in [(-1, 2.5), (1.5, 1.5)]:
        alone = pytest.approx(total([(own, NONE, np.nan)]), rel=5e-6)
        assert total([(own, NONE, same) for same in (0, 1)]) == alone
        assert total([(own, other, np.nan) for other in buttons]) == alone
        assert total([(own, other, same) for other in buttons for same in (0, 1)]) == alone


@pytest.mark.parametrize(("strategy", "unity"), OBSERVERS)
@pytest.mark.parametrize("changes", [{}, {"other_sd": 0.4, "p_common": 0.2, "own_motor_sd": 0.3}])
def test_derivatives_match_differences(strategy, unity, changes):
    close = [((place, place), NONE, np.nan) for place in np.linspace(-1, 1, 12)]
    plan, values = planned(strategy, FORMS + close, unity), column(**changes)
    found, slopes = plan.derivatives(values)
    np.testing.assert_allclose(found, plan.probabilities(values, 1)[:, 0], rtol=1e-6, atol=1e-10)
    steps = 1e-3 * np.diag(np.minimum(np.abs(values[:, 0]), values[3]))
    up, down = (plan.probabilities(values + sign * steps, len(INPUTS)) for sign in (1, -1))
    np.testing.assert_allclose(slopes, (up - down) / (2 * np.diag(steps)), rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching", "criterion"])
@pytest.mark.parametrize("other_sd", [0.1, 2.5, 12])
def test_reports_of_one_condition_score_as_they_do_alone(strategy, other_sd):
    forms = [((place, place), NONE, np.nan) for place in np.linspace(-25, 30, 150)]
    apart = planned(strategy, forms, rows=np.arange(len(forms)))
    expected = apart.probabilities(np.tile(column(other_sd=other_sd), (len(forms), 1)), 1)[:, 0]
    found = probabilities(strategy, forms, other_sd=other_sd)
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-11)


@pytest.mark.parametrize("form", [((-1, 2.5), NONE, np.nan), ((1.5, 1.5), NONE, np.nan)])
def test_stimuli_and_unlike_sets_score_together_as_they_do_alone(form):
    rng = np.random.default_rng(4)
    sets = np.repeat(column(), 20, axis=1)
    sets[[2, 3, 5, 8]] *= 10 ** rng.uniform(-1.5, 0.7, (4, 20))
    means = rng.choice(np.arange(-9.0, 10, 3), (30, 2))
    table = np.r_[sets, np.repeat(means.reshape(-1, 1), 20, axis=1)]
    index = np.c_[10 + np.arange(60).reshape(30, 2), np.tile(np.arange(2, 10), (30, 1))]
    reports = Reports(*(np.array([each] * 30, float) for each in form), np.ones(30, bool))
    found = Plan("averaging", index, reports).probabilities(table, 20)
    apart = planned("averaging", [form] * 30, rows=np.arange(30))
    for each in range(20):
        expected = apart.probabilities(table[index.ravel(), each][:, None], 1)[:, 0]
        np.testing.assert_allclose(found[:, each], expected, rtol=1e-5, atol=1e-11)


@pytest.mark.parametrize("p_common", [0.05, 0.3, 0.34, 0.9])
@pytest.mark.parametrize("strategy", ["selection", "matching"])
def test_unity_alone_agrees_with_unity_and_any_place(strategy, p_common):
    forms = [(own, NONE, same) for own in (NONE, (-1e6, 1e6)) for same in (0, 1)]
    found = probabilities(strategy, forms, p_common=p_common)
    np.testing.assert_allclose(found[:2], found[2:], rtol=1e-6, atol=1e-11)


@pytest.mark.parametrize("ratio", [1e-3, 0.03, 1, 30, 1e3])
@pytest.mark.parametrize("motor_sd", [1e-5, 0.02, 3])
def test_near_certainty_is_fusion_at_any_ratio_of_the_noises(ratio, motor_sd):
    sds = np.array([1, ratio]) * 5 / max(ratio, 1)
    precision = (sds**-2.0).sum() + USUAL["prior_sd"] ** -2
    mean = 1 + (np.array([3, -2.5]) / sds**2).sum() / precision
    sd, z = (sds**-2.0).sum() ** 0.5 / precision, np.array([-4, -0.5, 2])
    blurred = np.hypot(sd, motor_sd)
    forms = [((-np.inf, each), NONE, np.nan) for each in mean + z * sd]
    forms += [((each, each), NONE, np.nan) for each in mean + z * blurred]
    given = {"own_sd": sds[0], "other_sd": sds[1], "own_motor_sd": motor_sd, "p_common": 1}
    expected = np.r_[stats.norm.cdf(z), stats.norm.pdf(z) / blurred]
    for strategy in ("averaging", "selection", "matching"):
        np.testing.assert_allclose(probabilities(strategy, forms, **given), expected, rtol=1e-5)


def test_the_criterion_calls_close_measurements_the_same():
    difference = stats.norm(5.5, np.hypot(5, 2.5))
    same = probabilities("criterion", [(NONE, NONE, 1)]).item()
    assert same == pytest.approx(difference.cdf(6) - difference.cdf(-6), rel=1e-9)
    odds = infer("criterion", np.array([4.4, 4.6]), *list(USUAL.values())[1:8])[3]
    assert odds[0] > 0 > odds[1]


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_the_likelihood_is_smooth_enough_for_second_differences(strategy):
    forms = [form for form in FORMS if form[1] == NONE]
    table = column() * np.exp(1e-3 * np.arange(200) * np.linspace(-1, 1, len(INPUTS))[:, None])
    logs = np.log(planned(strategy, forms).probabilities(table, 200))
    assert np.abs(np.diff(logs, 4)).max() < 1e-6


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching", "criterion"])
def test_results_are_finite_over_the_whole_support(strategy):
    rng, forms = np.random.default_rng(3), FORMS[:: 5 if strategy == "averaging" else 1]
    table = np.repeat(column(), 16, axis=1)
    table[[2, 3, 5, 7, 8, 9]] = 10 ** rng.uniform(-2.5, 4, (6, 16))
    table[6] = [0, 1e-9, 0.5, 1] * 4
    plan = planned(strategy, forms)
    assert np.isfinite(plan.probabilities(table, 16)).all()
    for each in range(4):
        assert np.isfinite(plan.derivatives(table[:, each:])[1]).all()
