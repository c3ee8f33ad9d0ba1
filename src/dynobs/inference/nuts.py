"""The No-U-Turn sampler, from nutpie, for posteriors that are too large for `mcmc`.

The chains move in coordinates in which the posterior is nearly a standard normal: at first by the
Laplace approximation, and then, if they must run again, by the covariance of their own draws.
"""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynobs.inference.diagnostics import diagnose
from dynobs.inference.evidence import by_bridge
from dynobs.inference.mcmc import Sample, laplace
from dynobs.inference.newton import Peaks
from dynobs.inference.quasi_newton import Gradient
from dynobs.inference.settings import CHAINS, Settings

_TUNING = 150  # steps of each chain
MOST_DIVERGENT = 0.01  # a share of the steps
_MOST_STEPS = 0.2  # of `max_steps`, since one step here takes many gradients


class _Chain(NamedTuple):
    points: np.ndarray  # (steps, dimensions)
    divergent: float  # the share of its steps that failed, other than on impossible points


def sample(
    target: Callable[[np.ndarray], np.ndarray],
    gradient: Gradient,
    modes: Peaks,
    settings: Settings,
    rng: np.random.Generator,
) -> Sample:
    """Run longer and more careful chains until the diagnostics pass, or up to the most steps."""
    mixture, thinning, acceptance = laplace(modes), 1, 0.8
    most_thinning = max(1, int(_MOST_STEPS * settings.max_steps) // settings.kept)
    # Each heavy mode gets a chain. If NUTS cannot pass between them, R-hat will say so.
    heaviest = np.argsort(-mixture.weights)
    heavy = heaviest[mixture.weights[heaviest] > 0.1 * mixture.weights.max() * (1 + 1e-9)]
    starts, root = mixture.means[np.resize(heavy, CHAINS)], mixture.roots[heaviest[0]]
    while True:
        steps, seeds = thinning * settings.kept, rng.integers(2**31, size=CHAINS).tolist()
        chains = [
            _run(gradient, start, root, steps, acceptance, seed)
            for start, seed in zip(starts, seeds, strict=True)
        ]
        points = np.array([chain.points for chain in chains])
        draws, divergent = points[:, thinning - 1 :: thinning], np.mean([c[1] for c in chains])
        diagnostics = diagnose(draws)
        shortfall = diagnostics.shortfall(settings)
        needs_care = divergent > MOST_DIVERGENT and acceptance < 0.95
        if not needs_care and (shortfall <= 1 or thinning == most_thinning):
            evidence = by_bridge(target, draws, root, rng)
            return Sample(draws.copy(), diagnostics, steps, evidence, float(divergent))
        if shortfall > 1:
            thinning = min(most_thinning, 3 * thinning, math.ceil(1.1 * thinning * shortfall))
        starts, root = points[:, -1], _root_within_chains(points, root)
        acceptance = 0.95 if needs_care else acceptance


def _root_within_chains(points: np.ndarray, last: np.ndarray) -> np.ndarray:
    """A square root of the covariance. The last one counts as a few draws, to keep it full."""
    apart = np.concatenate(points - points.mean(axis=1, keepdims=True))
    scatter = apart.T @ apart + len(last) * last @ last.T
    return np.linalg.cholesky(scatter / (len(apart) + len(last)))


def _run(
    gradient: Gradient,
    start: np.ndarray,
    root: np.ndarray,
    steps: int,
    acceptance: float,
    seed: int,
) -> _Chain:
    """One chain. It runs alone, because every gradient needs Python's interpreter lock."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's own news
        import nutpie
        from nutpie.compiled_pyfunc import from_pyfunc

    size, errors, impossible = len(start), list[Exception](), 0

    def log_density(white: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal impossible
        try:
            value, slope = gradient(start + root @ white)
        except Exception as error:  # nutpie would hide its kind and its message
            errors.append(error)
            raise
        impossible += value == -math.inf
        return value, slope @ root

    def first_point(own_seed: int) -> np.ndarray:
        rng = np.random.default_rng(own_seed)
        return rng.uniform() ** 3 * rng.standard_normal(size)  # asked again if it is impossible

    model = from_pyfunc(
        size,
        lambda: log_density,
        lambda *_: lambda white: {"white": np.array(white)},
        [np.dtype(float)],
        [(size,)],
        ["white"],
        make_initial_point_fn=first_point,
    )
    options = {"chains": 1, "cores": 1, "progress_bar": False, "save_warmup": False}
    # Unless it runs in the background, nutpie takes Ctrl-C as a request for a shorter chain.
    running = nutpie.sample(
        model,
        draws=steps,
        tune=_TUNING,
        seed=seed,
        target_accept=acceptance,
        blocking=False,
        **options,
    )
    try:
        trace = running.wait()
    except RuntimeError as error:
        raise (errors[0] if errors else error) from None
    divergent = max(0, int(trace.sample_stats["diverging"].sum()) - impossible) / steps
    return _Chain(start + trace.posterior["white"].to_numpy()[0] @ root.T, divergent)
