"""Beierholm et al. (2020) as printed, with the mends that docs/beierholm2020.md lists.

`sampled_probabilities` is the paper's method: for each trial, a histogram of the responses to
1,000 draws of the internal sound. It is vectorised over the draws, and for the two closed-form
learners over the trials too. `converged_probabilities` puts the draws on a fine, even grid.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

BUTTONS = np.array([-10.0, -5, 0, 5, 10])


class Inference(NamedTuple):
    fused: np.ndarray
    apart: np.ndarray
    common: np.ndarray  # P(C = 1)
    seen: np.ndarray  # the light's segregated estimate

    @property
    def averaged(self):
        return self.common * self.fused + (1 - self.common) * self.apart


def log_normal(x, variance):
    return -0.5 * (x**2 / variance + np.log(2 * np.pi * variance))


def causal_inference(sound, light, var_a, var_v, var_0, p_common):
    """Eqs. 3 to 7, with the marginal likelihoods of Körding et al. (2007)."""
    joint = var_a * var_v + var_a * var_0 + var_v * var_0
    distance = ((sound - light) ** 2 * var_0 + sound**2 * var_v + light**2 * var_a) / joint
    one = -0.5 * distance - np.log(2 * np.pi * np.sqrt(joint))
    two = log_normal(sound, var_a + var_0) + log_normal(light, var_v + var_0)
    fused = (sound / var_a + light / var_v) / (1 / var_a + 1 / var_v + 1 / var_0)
    heard, seen = sound / (1 + var_a / var_0), light / (1 + var_v / var_0) + 0 * sound
    return Inference(fused, heard, expit(logit(p_common) + one - two), seen)


def exponential_learner(trials, params, sounds):
    """`sounds` is (trials, draws). Without `gamma` this is the instantaneous learner."""
    gamma, precision = params.get("gamma", 0.0), trials["visual_sd"].to_numpy() ** -2.0
    for t in range(1, len(precision)):
        precision[t] = (1 - gamma) * precision[t] + gamma * precision[t - 1]
    var_v = ((1 + 1 / trials["n_dots"].to_numpy()) / precision)[:, None]
    var_a, var_0 = params["sigma_auditory"] ** 2, params["sigma_prior"] ** 2
    light = trials["visual"].to_numpy()[:, None]
    return causal_inference(sounds, light, var_a, var_v, var_0, params["p_common"])


def variational_branch(sound, cloud, belief, var_a, var_0, tolerance):
    """Appendix 2, sections 2.4 and 3. With `sound` None it is the branch for two causes."""
    (mean, sd, n), (before, kappa) = cloud, belief
    lam_a, a = (0.0, 0.0) if sound is None else (1 / var_a, sound)
    mu, tau, mu_u, mu_s = before + 0 * a, 1.0, mean, 0.0
    for _ in range(10_000):
        last = mu, mu_s
        lam = np.exp(mu + 1 / (2 * tau))
        tau_s, tau_u = 1 / var_0 + lam_a + lam, (n + 1) * lam
        mu_s = (lam_a * a + lam * mu_u) / tau_s
        mu_u = (n * mean + mu_s) / (n + 1)
        dots = (n - 1) * sd**2 + n * (mean - mu_u) ** 2
        sv = (mu_u - mu_s) ** 2 + 1 / tau_s + (n + 1) / tau_u + dots
        # One Newton step on eq. 48 for each sweep; the sweeps go on until it is solved too.
        misfit = np.exp(mu) * sv / 2
        mu = mu - np.clip((misfit - (n + 1) / 2 + kappa * (mu - before)) / (misfit + kappa), -1, 1)
        tau = kappa + np.exp(mu) * sv / 2
        if max(np.max(np.abs(mu - last[0])), np.max(np.abs(mu_s - last[1]))) < tolerance:
            break
    lam, log_2pi = np.exp(mu + 1 / (2 * tau)), np.log(2 * np.pi)
    energy = (
        n / 2 * (mu - log_2pi)
        - (n / tau_u + dots) * lam / 2
        + (mu - log_2pi) / 2
        - ((mu_u - mu_s) ** 2 + 1 / tau_u + 1 / tau_s) * lam / 2
        - np.log(2 * np.pi * var_0) / 2
        - (mu_s**2 + 1 / tau_s) / (2 * var_0)
        + (np.log(kappa) - log_2pi) / 2
        - ((mu - before) ** 2 + 1 / tau) * kappa / 2
        - (np.log(tau_u * tau_s * tau) - 3 * log_2pi - 3) / 2
    )
    if sound is not None:
        energy = (
            energy - np.log(2 * np.pi * var_a) / 2 - ((a - mu_s) ** 2 + 1 / tau_s) / (2 * var_a)
        )
    return mu_s, mu, tau, energy


def bayesian_learner(trials, params, sounds, tolerance=1e-4, own_beliefs=False):
    """The belief handed on is the draws' mean, or with `own_beliefs` each draw keeps its own."""
    var_a, var_0 = params["sigma_auditory"] ** 2, params["sigma_prior"] ** 2
    clouds = trials[["visual", "visual_sd", "n_dots"]].to_numpy(float)
    mu, variance = -np.log(clouds[0, 1] ** 2), 1.0
    fused, common, seen = np.full((3, *sounds.shape), np.nan)
    for t, (cloud, sound) in enumerate(zip(clouds, sounds, strict=True)):
        belief = mu, 1 / (1 / params["kappa"] + variance)
        seen[t], mu_2, tau_2, two = variational_branch(None, cloud, belief, var_a, var_0, tolerance)
        if np.isnan(sound[0]):
            mu, variance = mu_2, 1 / tau_2
            continue
        fused[t], mu_1, tau_1, one = variational_branch(
            sound, cloud, belief, var_a, var_0, tolerance
        )
        p = expit(logit(params["p_common"]) + one - two - log_normal(sound, var_a + var_0))
        mu = p * mu_1 + (1 - p) * mu_2
        variance = p * (1 / tau_1 + mu_1**2) + (1 - p) * (1 / tau_2 + mu_2**2) - mu**2
        common[t] = p
        if not own_beliefs:
            mu, variance = mu.mean(), variance.mean()
    return Inference(fused, sounds / (1 + var_a / var_0), common, seen)


def infer(trials, params, noise, **options):
    """One session's inferences for internal sounds at these z-scores (trials or 1, draws)."""
    sounds = trials["auditory"].to_numpy(float)[:, None] + params["sigma_auditory"] * noise
    if "kappa" in params:
        return bayesian_learner(trials, params, sounds, **options)
    return exponential_learner(trials, params, sounds)


def histogram(estimates, weights=1.0, buttons=BUTTONS):
    """The share of each row's estimates that is nearest to each button."""
    pressed = np.searchsorted((buttons[1:] + buttons[:-1]) / 2, estimates)
    pressed += len(buttons) * np.arange(len(estimates))[:, None]
    weights = None if np.isscalar(weights) else weights.ravel()
    counts = np.bincount(pressed.ravel(), weights, len(estimates) * len(buttons))
    return counts.reshape(len(estimates), -1) / estimates.shape[1]


def by_strategy(found, strategy, score):
    """Apply `score(estimates, weights)` to the estimates that a strategy would report."""
    if strategy == "averaging":
        return score(found.averaged, np.ones_like(found.common))
    taken = found.common if strategy == "matching" else 1.0 * (found.common > 0.5)
    return score(found.fused, taken) + score(found.apart + 0 * taken, 1 - taken)


def sampled_probabilities(trials, params, rng, samples=1000, **options):
    noise = rng.standard_normal((len(trials), samples))
    return histogram(infer(trials, params, noise, **options).averaged)


def sampled_log_likelihood(trials, params, rng, samples=1000):
    """A response that no draw gave counts as half a draw."""
    pressed = np.searchsorted(BUTTONS, trials["response"])
    chances = sampled_probabilities(trials, params, rng, samples)[np.arange(len(trials)), pressed]
    return np.log(np.maximum(chances, 0.5 / samples)).sum()


def even_noise(points):
    return ndtri((np.arange(points) + 0.5) / points)[None]


def converged_probabilities(trials, params, strategy="averaging", points=20_000):
    found = infer(
        trials, params, even_noise(points), **{"tolerance": 1e-7} if "kappa" in params else {}
    )
    return by_strategy(found, strategy, histogram)
