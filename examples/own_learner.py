"""A learner of your own: it follows a rise in the dots' noise at one rate, and a fall at another.

Run this file, or fit it to your data: dynobs fit data.csv --model own_learner.py:asymmetric
"""

import dynobs


def init(visual_sd):
    return 1 / visual_sd**2


def step(precision, visual_sd, rate_up, rate_down):
    seen = 1 / visual_sd**2
    rate = rate_up if seen < precision else rate_down
    precision += rate * (seen - precision)
    return precision, precision  # the state to hand on, and the belief on this row


rates = {"rate_up": (0.01, 1), "rate_down": (0.01, 1)}
asymmetric = dynobs.reliability_learner("asymmetric-learner", init, step, parameters=rates)

if __name__ == "__main__":
    print(dynobs.check_model(asymmetric).to_string())

    truth = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "lapse": 0.02}
    design = dynobs.design("jumps", subjects=4, seed=1)
    trials = asymmetric.simulate(design, truth | {"rate_up": 0.9, "rate_down": 0.2}, seed=1)

    fits = [dynobs.fit(model, trials, seed=1) for model in (asymmetric, "exponential-learner")]
    print(fits[0].summary().round(2).to_string())
    print(dynobs.compare(fits).round(2).to_string())
