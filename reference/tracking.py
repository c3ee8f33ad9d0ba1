"""The hierarchical Gaussian filter and drifting weights, written literally."""

import math

import numpy as np
from scipy.special import expit
from scipy.stats import norm


def hgf(outcomes, omega_2, omega_3=None, kappa=1.0, enhanced=False, start=(0.0, 1.0, 0.0, 1.0)):
    """Each trial's prediction, then μ₂, π₂, μ₃ and π₃. The list ends at a negative precision."""
    (mu_2, pi_2, mu_3, pi_3), found = start, []
    for outcome in outcomes:
        step = math.exp(omega_2 + (0 if omega_3 is None else kappa * mu_3))
        predicted, hat_2 = expit(mu_2), 1 / (1 / pi_2 + step)
        hat_3 = pi_3 if omega_3 is None else 1 / (1 / pi_3 + math.exp(omega_3))
        pi_2, pi_3 = hat_2, hat_3
        if not math.isnan(outcome):
            pi_2 = hat_2 + predicted * (1 - predicted)
            move = (outcome - predicted) / pi_2
            mu_2 += move
            if omega_3 is not None:
                w, delta = step * hat_2, hat_2 / pi_2 + hat_2 * move**2 - 1
                pi_3 = hat_3 + (kappa * w) ** 2 * (0.5 + delta) - 0.5 * kappa**2 * w * delta
                if pi_3 <= 0:
                    break
                mu_3 += kappa * w * delta / (2 * (hat_3 if enhanced else pi_3))
        found.append((predicted, mu_2, pi_2, mu_3, pi_3))
    return np.array(found)


def laplace(x, y, variances, lapse=0.0):
    """The likeliest paths (trials, weights), their SDs and the evidence, from the dense Hessian.

    `variances` (trials, weights) are those of the steps, the first of which starts from 0.
    """
    n, size = x.shape
    steps = np.kron(np.eye(n) - np.eye(n, k=-1), np.eye(size))
    precision = steps.T @ (steps / variances.reshape(-1, 1))
    design = (np.eye(n)[:, :, None] * x[:, None]).reshape(n, -1)[~np.isnan(y)]
    sign, paths, h = 2 * y[~np.isnan(y)] - 1, np.zeros(n * size), 1e-3

    def terms(shift):
        return np.log(lapse / 2 + (1 - lapse) * expit(sign * (design @ paths + shift)))

    for _ in range(40):
        slopes, curvatures = (terms(h) - terms(-h)) / (2 * h), 2 * terms(0) - terms(h) - terms(-h)
        hessian = precision + (design.T * curvatures / h**2) @ design
        paths += 0.5 * np.linalg.solve(hessian, design.T @ slopes - precision @ paths)
    log_prior = -0.5 * (paths @ precision @ paths + np.log(variances).sum())
    evidence = terms(0).sum() + log_prior - 0.5 * np.linalg.slogdet(hessian)[1]
    sds = np.sqrt(np.diag(np.linalg.inv(hessian)))
    return paths.reshape(n, size), sds.reshape(n, size), evidence


def grid_filter(x, y, start, drift, lapse=0.0):
    """The exact probability of a 1 on each trial given the past, for one drifting weight."""
    half = int(10 / (drift / 2))
    grid, kernel = start + drift / 2 * np.arange(-half, half + 1), norm.pdf(np.arange(-12, 13) / 2)
    belief, found = 1.0 * (np.arange(len(grid)) == half), []
    for regressor, response in zip(x, y, strict=True):
        chances = lapse / 2 + (1 - lapse) * expit(grid * regressor)
        found.append(belief @ chances / belief.sum())
        belief = belief * (chances if response else 1 - chances)
        belief = np.convolve(belief / belief.sum(), kernel, "same")
    return np.array(found)
