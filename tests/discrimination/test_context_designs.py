import numpy as np
import pytest

import dynobs


@pytest.mark.parametrize(("name", "hazard"), [("context-training", 0.063), ("context-test", 0.425)])
def test_the_task_has_the_papers_statistics(name, hazard):
    trials = dynobs.design(name, trials=100_000, cue_validity=0.8, seed=1)
    assert (np.diff(trials["context"]) != 0).mean() == pytest.approx(hazard, abs=0.005)
    assert (trials["cue"] == trials["context"]).mean() == pytest.approx(0.8, abs=0.005)
    odds = trials.groupby("context")["category"].mean()
    np.testing.assert_allclose(odds, [0.3, 0.5, 0.7], atol=0.01)
    np.testing.assert_allclose(trials["stimulus"].value_counts(normalize=True), 1 / 7, atol=0.01)


def test_contrasts_come_in_blocks_and_contexts_in_any_number():
    trials = dynobs.design("context-test", trials=800, contrast_block=8, contexts=5, seed=1)
    assert (trials.groupby(np.arange(800) // 8)["contrast"].nunique() == 1).all()
    assert sorted(set(trials["context"])) == [-1, -0.5, 0, 0.5, 1]
    assert (trials["cue"] == trials["context"]).all()


@pytest.mark.parametrize("setting", [{"hazard": 2}, {"p_aligned": 0.9}, {"contrasts": []}])
def test_bad_settings_are_named(setting):
    with pytest.raises(dynobs.InputError, match=next(iter(setting))):
        dynobs.design("context-test", **setting)
