"""The change-point and grid learners, written straight from their generative models."""

from itertools import pairwise, product

import numpy as np
from scipy import integrate, optimize, stats


def by_enumeration(clouds, hazard, typical):
    """E[λ] after the last cloud, summed over every way to place the changes."""
    sd, half = clouds["visual_sd"].to_numpy(), (clouds["n_dots"].to_numpy() - 1) / 2
    theta = np.linspace(-14, 4, 2000)
    precision = np.exp(theta)
    each = stats.gamma.pdf(sd[:, None] ** 2, half[:, None], scale=1 / (half[:, None] * precision))
    prior = stats.expon.pdf(precision, scale=typical**-2) * precision * (theta[1] - theta[0])
    total = weighted = 0
    for changes in product([False, True], repeat=len(sd) - 1):
        edges = [0, *np.flatnonzero(changes) + 1, len(sd)]
        runs = [prior * each[first:stop].prod(axis=0) for first, stop in pairwise(edges)]
        chance = np.prod([hazard if change else 1 - hazard for change in changes])
        chance *= np.prod([run.sum() for run in runs])
        total, weighted = (
            total + chance,
            weighted + chance * (runs[-1] @ precision) / runs[-1].sum(),
        )
    return weighted / total


def literal_grid(trials, kappa, sigma_auditory, p_common, sigma_prior, lapse):
    """Button probabilities and the mean of θ, from the joint normal densities on a fine grid."""
    theta = np.linspace(-11, 3, 561)
    walk = stats.norm.pdf(theta[:, None], theta, kappa**-0.5)
    noise, prior, chances, means = sigma_auditory**2, sigma_prior**2, [], []
    belief = stats.norm.pdf(theta, -2 * np.log(trials["visual_sd"][0]), (1 + 1 / kappa) ** 0.5)
    for sound, light, sd, n in trials.itertuples(index=False):
        seen = belief * stats.chi2.pdf((n - 1) * sd**2 * np.exp(theta), n - 1) * np.exp(theta)
        blur = (1 + 1 / n) * np.exp(-theta)
        alone = seen * stats.norm.pdf(light, 0, np.sqrt(prior + blur))

        def infer(heard, light=light, seen=seen, blur=blur, alone=alone):
            volume = noise * blur + noise * prior + blur * prior
            misfit = (heard - light) ** 2 * prior + heard**2 * blur + light**2 * noise
            one = p_common * seen * np.exp(-misfit / volume / 2) / (2 * np.pi * np.sqrt(volume))
            two = (1 - p_common) * alone * np.exp(-(heard**2) / (noise + prior) / 2)
            two /= np.sqrt(2 * np.pi * (noise + prior))
            fused = (heard / noise + light / blur) / (1 / noise + 1 / blur + 1 / prior)
            total = one.sum() + two.sum()
            estimate = (one @ fused + two.sum() * heard * prior / (noise + prior)) / total
            return estimate, (one + two) / total

        if np.isnan(sound):
            after = alone / alone.sum()
        else:
            borders = [
                optimize.brentq(lambda heard, at=border: infer(heard)[0] - at, -80, 80)
                for border in (-7.5, -2.5, 2.5, 7.5)
            ]
            chances.append(np.diff(stats.norm.cdf([-np.inf, *borders, np.inf], sound, noise**0.5)))
            z = np.linspace(-7, 7, 141)
            each = np.array([infer(sound + sigma_auditory * one)[1] for one in z])
            after = integrate.trapezoid(stats.norm.pdf(z)[:, None] * each, z, axis=0)
        means.append(after @ theta)
        belief = walk @ after
    return np.array(chances), np.array(means)
