"""An observer whose weights are known exactly, and which shares no code with the models."""

import numpy as np

import dynobs

OWN_COLUMNS = ["subject", "time", "auditory", "visual", "visual_sd", "response"]


def observed(name="sinusoid", subjects=6, memory=0.0, pull=0.0, noise=1.0, seed=1, **settings):
    """The auditory weight is 0.1 + 0.04 SD, where `memory` is the previous trial's share in SD."""
    trials = dynobs.design(name, subjects=subjects, seed=seed, **settings)
    sd, place = trials.visual_sd_nominal, trials.visual_nominal
    weight = 0.1 + 0.04 * ((1 - memory) * sd + memory * np.roll(sd, 1))
    mean = 0.8 * (weight * trials.auditory + (1 - weight) * place) + pull * np.roll(place, 1)
    return trials.assign(response=mean + np.random.default_rng(seed).normal(1, noise, len(mean)))
