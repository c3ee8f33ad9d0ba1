"""Draw the README's figure: `python examples/learners_figure.py docs/images/learners.png`."""

import sys

import pandas as pd

import dynobs
from dynobs.analysis import mirrored_weights
from dynobs.report import figures, style
from dynobs.studies.beierholm import predicted_trials

SHARED = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "lapse": 0}
LEARNERS = {
    "instantaneous-learner": SHARED,
    "exponential-learner": SHARED | {"gamma": 0.5},
    "bayesian-learner": SHARED | {"kappa": 15},
}

trials = dynobs.design("sinusoid", subjects=25, seed=1)
beliefs, weights = {}, []
for name, params in LEARNERS.items():
    model = dynobs.model(name)
    beliefs[name] = model.beliefs(trials, params)
    weights.append(mirrored_weights(predicted_trials(model, trials, params)).assign(model=name))

figure, (left, right) = style.subplots(1, 2, width=10, height=3.4, width_ratios=[3, 2])
figures.plot_noise(trials, beliefs, seconds=90, ax=left)
left.set_title("Three simulated observers estimate the visual noise", loc="left", fontsize=11)
figures.plot_halves(pd.concat([weights[0], weights[2]]), ax=right)
right.set_title("Memory splits rising from falling noise", loc="left", fontsize=11)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "learners.png", dpi=100)
