import numpy as np
import pytest
from scipy import stats

import dynobs

EVIDENCE = [[0, 3, 1], [0, -1, 2], [0, 4, 4.5], [0, 2, -1], [0, 5, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("prior", "expected"), [(1, [0.157, 0.628, 0.215]), (1 / 3, [0.154, 0.659, 0.187])]
)
def test_protected_exceedance_check_values(prior, expected):
    found = dynobs.group_selection(EVIDENCE, prior)["protected_exceedance"]
    np.testing.assert_allclose(found, expected, atol=6e-4)


@pytest.mark.parametrize("wins", [(3, 1), (520, 480), (0, 7)])
def test_decisive_subjects_give_a_beta_posterior(wins):
    found = dynobs.group_selection(np.repeat(1e3 * np.eye(2), wins, axis=0)).iloc[0]
    posterior, n = stats.beta(wins[0] + 1, wins[1] + 1), sum(wins)
    equal = stats.binom.pmf(wins[0], n, 0.5)
    risk = equal / (equal + 1 / (n + 1))
    assert found["frequency"] == pytest.approx(posterior.mean())
    assert found["exceedance"] == pytest.approx(posterior.sf(0.5), abs=1e-8)
    assert found["protected_exceedance"] == pytest.approx((1 - risk) * posterior.sf(0.5) + risk / 2)


def test_compare_sums_the_criterion_and_selects_on_it(posterior, study):
    rival = dynobs.fit("instantaneous-learner", study.sample(frac=1, random_state=1), seed=1)
    scores = np.column_stack(
        [each.scores().sort_values("subject")["waic"] for each in (rival, posterior)]
    )
    table = dynobs.compare([rival, posterior])
    assert list(table["model"]) == ["instantaneous-learner", "exponential-learner"]
    np.testing.assert_allclose(table["waic"], scores.sum(axis=0))
    expected = dynobs.group_selection(scores / -2)["protected_exceedance"]
    np.testing.assert_allclose(table["protected_exceedance"], expected)
    np.testing.assert_allclose(
        dynobs.compare_pairs([rival, posterior])["protected_exceedance"], expected
    )


@pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[t["subject"] < 3], "only one of them has subject 3"),
        (lambda t: t.iloc[1:], "they score 400 and 399 responses"),
        (lambda t: t.assign(response=-t["response"]), "the values of 'response' differ"),
        (lambda t: t.assign(auditory=t["auditory"] + 1), "the values of 'auditory' differ"),
    ],
)
def test_fits_of_different_trials_are_refused(posterior, study, change, message):
    with pytest.raises(ValueError, match=f"different trials.*{message}"):
        dynobs.compare([posterior, dynobs.fit("instantaneous-learner", change(study), "ml")])
