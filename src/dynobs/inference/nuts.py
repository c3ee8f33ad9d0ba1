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
_MOST_DEPTH = 7  # a step takes up to 2⁷ gradients
_GRADIENTS_A_STEP = 10  # times `max_steps`, after which a chain gives up


class _Chain(NamedTuple):
    points: np.ndarray  # (steps, dimensions)
    cost: float  # gradients for each step
    divergent: float  # the share of its steps that failed, other than on impossible points


def sample(
    target: Callable[[np.ndarray], np.ndarray],
    gradient: Gradient,
    modes: Peaks,
    settings: Settings,
    rng: np.random.Generator,
) -> Sample:
    """Draw on until the diagnostics pass, or until the chains have used their steps."""
    mixture, kept, acceptance = laplace(modes), settings.kept, 0.8
    # Each heavy mode gets a chain. If NUTS cannot pass between them, R-hat will say so.
    heaviest = np.argsort(-mixture.weights)
    heavy = heaviest[mixture.weights[heaviest] > 0.1 * mixture.weights.max() * (1 + 1e-9)]
    starts, root = mixture.means[np.resize(heavy, CHAINS)], mixture.roots[heaviest[0]]
    history, steps, left = list[np.ndarray](), kept, float(_GRADIENTS_A_STEP * settings.max_steps)
    while True:
        seeds = rng.integers(2**31, size=CHAINS).tolist()
        runs = zip(starts, seeds, strict=True)
        chains = [_run(gradient, start, root, steps, acceptance, seed) for start, seed in runs]
        history.append(np.array([chain.points for chain in chains]))
        points, (cost, divergent) = np.hstack(history), np.mean([c[1:] for c in chains], axis=0)
        thinning, left = points.shape[1] // kept, left - cost * steps
        draws = points[:, thinning - 1 :: thinning]
        diagnostics = diagnose(draws)
        shortfall = diagnostics.shortfall(settings)
        affordable = min(int(left / cost) // kept, settings.max_steps // kept - thinning)
        if divergent > MOST_DIVERGENT and acceptance < 0.95 and left > cost * kept:
            history, steps, acceptance = [], kept, 0.95  # start again, with shorter moves
        elif shortfall > 1 and affordable > 0:
            steps = kept * min(affordable, thinning, math.ceil(thinning * (shortfall - 1)))
        else:
            evidence = by_bridge(target, draws, root, rng)
            return Sample(draws.copy(), diagnostics, points.shape[1], evidence, float(divergent))
        starts, root = points[:, -1], _root_within_chains(points, root)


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
    options |= {"tune": _TUNING, "maxdepth": _MOST_DEPTH}
    # Unless it runs in the background, nutpie takes Ctrl-C as a request for a shorter chain.
    running = nutpie.sample(
        model,
        draws=steps,
        seed=seed,
        target_accept=acceptance,
        blocking=False,
        **options,
    )
    try:
        trace = running.wait()
    except RuntimeError as error:
        raise (errors[0] if errors else error) from None
    points, stats = start + trace.posterior["white"].to_numpy()[0] @ root.T, trace.sample_stats
    divergent = max(0, int(stats["diverging"].sum()) - impossible) / steps
    return _Chain(points, max(1.0, float(stats["n_steps"].mean())), divergent)
