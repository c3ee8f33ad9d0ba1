"""Charlton et al.'s ideal observer in vectorised NumPy, step by step as the paper gives it."""

import numpy as np

from dynobs.designs.contexts import STEPS, TEST_HAZARD, stimulus_distributions


def simulated_accuracy(trials: int, cue_noise: float | None, n: int = 4096) -> float:
    """The accuracy at an assumed hazard of 0.1 and κ of 0.4, from a full tally of the choices.

    n sessions run at once, few enough to stay in the cache.
    """
    rng, levels = np.random.Generator(np.random.SFC64(1)), 2.5 * STEPS
    table, angles = stimulus_distributions(np.array([-1, 0, 1])), np.arange(3) * 2 * np.pi / 3
    cumulative, sides = table.cumsum(axis=1).T[:-1].copy(), (table * np.sign(levels)).T.copy()
    cue_likelihood, sigmas = np.exp(0.4 * np.cos(angles[:, None] - angles)), np.array([5.0, 2.0])
    belief, context = np.full((3, n), 1 / 3), rng.integers(3, size=n)
    age, run, counts = np.zeros(n, int), np.zeros(n, int), np.zeros(11 * 11 * 3 * 2 * 7 * 2, int)
    for _ in range(trials // n):
        switch = rng.random(n) < TEST_HAZARD
        context = (context + switch * rng.integers(1, 3, n)) % 3
        run, age = np.where(switch, age, run), np.where(switch, 0, np.minimum(age + 1, 10))
        level = (rng.random(n) >= cumulative.take(context, axis=1)).sum(axis=0)
        contrast = rng.integers(2, size=n)
        sigma = sigmas[contrast]
        measurement = levels[level] + sigma * rng.standard_normal(n)
        if cue_noise is None:
            belief *= cue_likelihood.take(context, axis=1)
        else:
            belief *= np.exp(
                0.4 * np.cos(rng.vonmises(angles[context], cue_noise) - angles[:, None])
            )
        belief /= belief.sum(axis=0)
        likelihood = np.exp((measurement - levels[:, None]) ** 2 * (-0.5 / sigma**2))
        choice = np.einsum("kn,kn->n", sides @ belief, likelihood) > 0
        belief = 0.85 * belief + 0.05
        cell = (((run * 11 + age) * 3 + context) * 2 + contrast) * 7 + level
        counts += np.bincount(2 * cell + choice, minlength=len(counts))
    by_level = counts.reshape(-1, 7, 2).sum(axis=0)
    return (by_level * (1 + np.outer(np.sign(levels), [-1, 1])) / 2).sum() / by_level.sum()
