"""Static causal inference by brute force: a million evenly spread pairs of measurements."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from reference.beierholm import by_strategy, causal_inference, histogram


@cache
def _noise(points=832_040, generator=514_229):
    """A Fibonacci lattice, as pairs of z-scores."""
    steps = np.arange(points)
    return ndtri((steps + 0.5) / points)[None], ndtri((steps * generator % points + 0.5) / points)[
        None
    ]


def infer(own, other, sd_own, sd_other, sd_prior, p_common):
    first, second = _noise()
    measured = own + sd_own * first, other + sd_other * second
    return causal_inference(*measured, sd_own**2, sd_other**2, sd_prior**2, p_common)


def buttons(found, strategy, places):
    return by_strategy(found, strategy, lambda s, w: histogram(s, w, np.array(places, float)))[0]


def density(found, strategy, report, sd_motor):
    def score(estimates, weights):
        return np.mean(weights * np.exp(-0.5 * ((report - estimates) / sd_motor) ** 2))

    return by_strategy(found, strategy, score) / (sd_motor * np.sqrt(2 * np.pi))


def same(found, strategy):
    return np.mean(found.common if strategy == "matching" else found.common > 0.5)


def joint(strategy, unity, forms, **given):
    """For each (own borders, other borders, same), the probability that all are reported.

    Equal borders are a continuous report. `given` holds the compiled likelihood's inputs.
    """
    centre, cues = given["prior_mean"], ("own", "other")
    measured = [
        given[f"{cue}_mean"] - centre + given[f"{cue}_sd"] * z[0]
        for cue, z in zip(cues, _noise(), strict=True)
    ]
    variances = [given[f"{cue}_sd"] ** 2 for cue in cues]
    rest = given["prior_sd"] ** 2, given["p_common"]
    views = [causal_inference(*measured[::way], *variances[::way], *rest) for way in (1, -1)]
    same = views[0].common if strategy == "matching" else 1.0 * (views[0].common > 0.5)
    if "criterion" in (strategy, unity):
        same = 1.0 * (np.abs(measured[0] - measured[1]) < given["criterion"])

    @cache
    def reported(which, borders, judged):
        view, weights = views[which], {"fusion": 1, "segregation": 0, "averaging": views[0].common}
        place = centre + view.apart + weights.get(strategy, judged) * (view.fused - view.apart)
        if borders[0] != borders[1]:
            return (borders[0] < place) & (place < borders[1])
        sd = given[f"{cues[which]}_motor_sd"]
        return np.exp(-0.5 * ((place - borders[0]) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))

    @cache
    def with_judgement(own, other, judged):
        chance = same if judged else 1 - same
        return np.mean(chance * reported(0, own, judged) * reported(1, other, judged))

    return [
        sum(with_judgement(own, other, judged) for judged in (0, 1) if said != 1 - judged)
        for own, other, said in forms
    ]
