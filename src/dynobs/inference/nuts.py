"""The No-U-Turn sampler, from nutpie, for posteriors that are too large for `mcmc`.

The chains move in coordinates in which the posterior is nearly a standard normal: at first by the
Laplace approximation, and then, if they must run again, by the covariance of their own draws.
"""

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dynobs.inference.diagnostics import diagnose
from dynobs.inference.evidence import by_bridge
from dynobs.inference.mcmc import Sample, laplace
from dynobs.inference.newton import Peaks
from dynobs.inference.quasi_newton import Gradient
from dynobs.inference.settings import CHAINS, Settings

_TUNING = 150  # steps of each chain
MOST_DIVERGENT = 0.01  # a share of the steps
_NEARLY_NORMAL = 0.6  # a step size that only a nearly normal posterior allows
_GRADIENTS_A_STEP = 10  # times `max_steps`, after which a chain gives up


class _Pace(NamedTuple):
    target_accept: float
    maxdepth: int  # a step takes up to 2^maxdepth − 1 gradients


_BRISK, _USUAL, _CAREFUL = _Pace(0.65, 2), _Pace(0.8, 7), _Pace(0.95, 7)


class _Chain(NamedTuple):
    points: np.ndarray  # (steps, dimensions)
    cost: float  # gradients for each step
    divergent: float  # the share of its steps that failed, other than on impossible points
    step_size: float


def sample(
    target: Callable[[np.ndarray], np.ndarray],
    gradient: Gradient,
    modes: Peaks,
    settings: Settings,
    rng: np.random.Generator,
) -> Sample:
    """Draw on until the diagnostics pass, or until the chains have used their steps."""
    mixture, kept = laplace(modes), settings.kept
    # Each heavy mode gets a chain. If NUTS cannot pass between them, R-hat will say so.
    heaviest = np.argsort(-mixture.weights)
    heavy = heaviest[mixture.weights[heaviest] > 0.1 * mixture.weights.max() * (1 + 1e-9)]
    starts, root = mixture.means[np.resize(heavy, CHAINS)], mixture.roots[heaviest[0]]
    history, steps, left = list[np.ndarray](), kept, float(_GRADIENTS_A_STEP * settings.max_steps)
    # Three gradients cross a nearly normal posterior. The first chain shows if this is one.
    pilot = _run(gradient, starts[0], root, kept, _BRISK, rng)
    is_easy = pilot.step_size > _NEARLY_NORMAL and pilot.divergent == 0
    pace, chains = (_BRISK, [pilot]) if is_easy else (_USUAL, [])
    while True:
        chains += [_run(gradient, start, root, steps, pace, rng) for start in starts[len(chains) :]]
        history.append(np.array([chain.points for chain in chains]))
        points, (cost, divergent) = np.hstack(history), np.mean([c[1:3] for c in chains], axis=0)
        thinning, left = points.shape[1] // kept, left - cost * steps
        draws = points[:, thinning - 1 :: thinning]
        diagnostics = diagnose(draws)
        shortfall = diagnostics.shortfall(settings)
        affordable = min(int(left / cost) // kept, settings.max_steps // kept - thinning)
        if divergent > MOST_DIVERGENT and pace != _CAREFUL and left > cost * kept:
            history, steps, pace = [], kept, _CAREFUL  # start again, with shorter moves
        elif shortfall > 1 and affordable > 0:
            steps = kept * min(affordable, thinning, math.ceil(thinning * (shortfall - 1)))
            pace = _USUAL if pace == _BRISK else pace
        else:
            evidence = by_bridge(target, draws, root, rng)
            return Sample(draws.copy(), diagnostics, points.shape[1], evidence, float(divergent))
        chains, starts, root = [], points[:, -1], _root_within_chains(points, root)


def _root_within_chains(points: np.ndarray, last: np.ndarray) -> np.ndarray:
    """A square root of the covariance. The last one counts as a few draws, to keep it full."""
    apart = np.concatenate(points - points.mean(axis=1, keepdims=True))
    scatter = apart.T @ apart + len(last) * last @ last.T
    return np.linalg.cholesky(scatter / (len(apart) + len(last)))


@cache
def _nutpie() -> Any:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's own news
        import nutpie.compiled_pyfunc
    return nutpie


def _run(
    gradient: Gradient,
    start: np.ndarray,
    root: np.ndarray,
    steps: int,
    pace: _Pace,
    rng: np.random.Generator,
) -> _Chain:
    """One chain. It runs alone, because every gradient needs Python's interpreter lock."""
    nutpie = _nutpie()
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
        own = np.random.default_rng(own_seed)
        return own.uniform() ** 3 * own.standard_normal(size)  # asked again if it is impossible

    model = nutpie.compiled_pyfunc.from_pyfunc(
        size,
        lambda: log_density,
        lambda *_: lambda white: {"white": np.array(white)},
        [np.dtype(float)],
        [(size,)],
        ["white"],
        make_initial_point_fn=first_point,
    )
    options = {"chains": 1, "cores": 1, "progress_bar": False, "save_warmup": False}
    options |= {"tune": _TUNING, "seed": int(rng.integers(2**31)), **pace._asdict()}
    # Unless it runs in the background, nutpie takes Ctrl-C as a request for a shorter chain.
    running = nutpie.sample(model, draws=steps, blocking=False, **options)
    try:
        trace = running.wait()
    except RuntimeError as error:
        raise (errors[0] if errors else error) from None
    points, stats = start + trace.posterior["white"].to_numpy()[0] @ root.T, trace.sample_stats
    divergent = max(0, int(stats["diverging"].sum()) - impossible) / steps
    cost, step_size = (float(stats[name].mean()) for name in ("n_steps", "step_size"))
    return _Chain(points, max(1.0, cost), divergent, step_size)
