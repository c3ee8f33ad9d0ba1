"""`dynobs export`."""

import numpy as np
import pandas as pd

import dynobs


def test_each_trial_gets_its_beliefs_and_their_intervals(run):
    run("simulate jumps --model exponential-learner --subjects 2 --trials 150 --seed 1 --out t.csv")
    pd.read_csv("t.csv").sample(frac=1, random_state=1).to_csv("t.csv", index=False)
    run("fit t.csv --model exponential-learner --fix lapse=0 --out out")
    run("export out --out beliefs.csv")
    fit, found = dynobs.load("out/fits/exponential-learner.nc"), pd.read_csv("beliefs.csv")
    assert list(found.columns[:4]) == ["model", "subject", "session", "trial"]
    expected = fit.trials.join(fit.beliefs()).assign(log_likelihood=fit.log_likelihood())
    expected = expected.assign(subject=expected["subject"].astype(int))
    both = found.merge(expected, on=["subject", "trial"], validate="1:1")
    assert len(both) == 300
    for name in ("visual_variance", "log_likelihood"):
        np.testing.assert_allclose(both[f"{name}_x"], both[f"{name}_y"])
    # This belief depends on gamma alone. On a trial where it is monotone, the ends are gamma's.
    trials, own = fit.trials.query("subject in [1, '1']"), found.query("subject == 1")
    second = (trials["trial"] == 2).to_numpy()
    ends = [
        fit.model.beliefs(trials, fit.params(1) | {"gamma": gamma})["visual_variance"][
            second
        ].item()
        for gamma in fit.draws(1)["gamma"].quantile([0.025, 0.975])
    ]
    drawn = own.query("trial == 2")[["visual_variance_lower", "visual_variance_upper"]].iloc[0]
    np.testing.assert_allclose(drawn, sorted(ends), atol=0.15 * np.ptp(ends))
    assert "exists" in run("export out --out beliefs.csv", status=2)
    assert "holds no fits" in run("export . --out other.csv", status=2)


def test_a_fit_without_draws_says_that_it_has_no_intervals(run, choices):
    run("fit choices.csv --model sdt --method ml --out out")
    assert "no intervals" in run("export out/fits/sdt.nc --out trials.csv")
    expected = dynobs.load("out/fits/sdt.nc").predict()[1]
    np.testing.assert_allclose(pd.read_csv("trials.csv")["expected_response"], expected)
