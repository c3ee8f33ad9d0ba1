"""The ideal observer's behaviour on the paper's task, from long simulations."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import real_number, whole_number
from dynobs.designs.contexts import STEPS, TEST_HAZARD, stimulus_distributions
from dynobs.errors import InputError
from dynobs.models.discrimination import stimuli
from dynobs.models.discrimination.context_filter import context_angles, directions
from dynobs.models.discrimination.ideal import VARIANTS
from dynobs.models.discrimination.simulation import tally_trials
from dynobs.models.discrimination.simulation_kernels import Mind, World
from dynobs.streams import resolve_seed, stream

PAPER_TRIALS = 57_600_000
_CONTEXTS = np.array([-1, 0, 1])


@dataclass(frozen=True, eq=False)
class Simulation:
    """Tallies by previous run, S, context, contrast, stimulus and response.

    The last place on the first two axes gathers all longer runs, and tables by them leave it out.
    """

    counts: np.ndarray
    thresholds: np.ndarray  # summed, by the first four axes
    contrasts: list[str]
    levels: np.ndarray

    def accuracy(self) -> float:
        """The share of correct choices. A stimulus of 0 counts as half correct.

        Returns
        -------
        float
            A number from 0 to 1.

        Examples
        --------
        >>> run = charlton.simulate_ideal(10_000, seed=1)
        >>> run.accuracy()
        """
        correct = (1 + np.outer(np.sign(self.levels), [-1, 1])) / 2
        return float((self.counts * correct).sum() / self.counts.sum())

    def psychometric(self) -> pd.DataFrame:
        """The share of positive choices, `p_positive`.

        Returns
        -------
        DataFrame
            A row for each `context`, `contrast` and `stimulus`, with its `n_trials`.

        Examples
        --------
        >>> run = charlton.simulate_ideal(10_000, seed=1)
        >>> run.psychometric()
        """
        counts = self.counts.sum(axis=(0, 1))
        axes = {"context": _CONTEXTS, "contrast": self.contrasts, "stimulus": self.levels}
        return _means(axes, "p_positive", counts[..., 1], counts.sum(axis=-1))

    def aligned_bias(self, by_previous_run: bool = False) -> pd.DataFrame:
        """The mean shift of the threshold towards the true context, in the skewed contexts.

        Parameters
        ----------
        by_previous_run
            Whether to split the trials by `previous_run` too, the length of the previous context.

        Returns
        -------
        DataFrame
            A row for each `trials_since_switch` and `contrast`, with `n_trials` and
            `aligned_bias`. That is NaN where there was no trial.

        Examples
        --------
        >>> run = charlton.simulate_ideal(10_000, seed=1)
        >>> run.aligned_bias()
        """
        if not self.thresholds.size:
            raise InputError("The aligned bias needs a simulation with thresholds=True.")
        sums = np.einsum("rscd,c->rsd", self.thresholds, -_CONTEXTS)[:, :-1]
        counts = np.einsum("rscdlx,c->rsd", self.counts, _CONTEXTS**2)[:, :-1]
        axes = {"trials_since_switch": np.arange(1, sums.shape[1] + 1), "contrast": self.contrasts}
        if not by_previous_run:
            return _means(axes, "aligned_bias", sums.sum(axis=0), counts.sum(axis=0))
        runs = {"previous_run": np.arange(1, len(sums))}
        return _means(runs | axes, "aligned_bias", sums[:-1], counts[:-1])


def simulate_ideal(
    trials: int = 1_000_000,
    *,
    hazard: float = 0.1,
    cue_concentration: float = 0.4,
    variant: int = 4,
    sigma: Mapping[str, float] | None = None,
    true_hazard: float = TEST_HAZARD,
    cue_validity: float = 1.0,
    cue_noise: float | None = None,
    step: float = 2.5,
    p_aligned: float = 0.7,
    longest: int = 10,
    thresholds: bool = True,
    seed: int | None = None,
) -> Simulation:
    """Simulate an ideal observer. One seed gives every observer the same trials.

    Parameters
    ----------
    trials
        The number of trials.
    hazard, cue_concentration, variant
        What the observer assumes, as in the model `ideal-observer`.
    sigma
        The noise at each contrast. By default it is 5 for low and 2 for high.
    true_hazard, cue_validity, step, p_aligned
        The task, as in the design `context-test`.
    cue_noise
        The true concentration of von Mises noise on the cue.
    longest
        The longest run of one context that is counted separately.
    thresholds
        Without them the simulation is faster, and gives no aligned bias.
    seed
        The seed of the random numbers.

    Returns
    -------
    Simulation
        The counts, which the methods `accuracy`, `psychometric` and `aligned_bias` summarise.

    Examples
    --------
    >>> charlton.simulate_ideal(10_000, hazard=0.2, seed=1).accuracy()
    """
    sigma = {"low": 5.0, "high": 2.0} if sigma is None else sigma
    if not (isinstance(sigma, Mapping) and sigma):
        raise InputError(f"sigma must be a dict with a value for each contrast, not {sigma!r}.")
    noise = np.array([real_number("sigma", value, 1e-6) for value in sigma.values()])
    levels = STEPS * real_number("step", step, 1e-9)
    table = stimulus_distributions(_CONTEXTS, p_aligned)
    world = World(
        real_number("true_hazard", true_hazard, 0, 1),
        1 - real_number("cue_validity", cue_validity, 0, 1),
        directions(context_angles(len(_CONTEXTS))),
        levels,
        table.cumsum(axis=1).T.copy(),
        noise,
    )
    knows = VARIANTS[whole_number("variant", variant, 1, 4)]
    mind = Mind(
        real_number("hazard", hazard, 0, 1) if knows.knows_hazard else 1 - 1 / len(_CONTEXTS),
        real_number("cue_concentration", cue_concentration, 0, 1e3) * knows.knows_cue,
        stimuli.known_levels(levels, table, zero_follows_context=False).by_side(),
        noise if knows.knows_contrast else np.full_like(noise, np.sqrt(np.mean(noise**2))),
    )
    counts, sums = tally_trials(
        world,
        mind,
        None if cue_noise is None else real_number("cue_noise", cue_noise, 0, 1e3),
        whole_number("trials", trials, 1, 10**12),
        whole_number("longest", longest, 1, 200),
        stream(resolve_seed(seed), "ideal observer"),
        thresholds,
    )
    return Simulation(counts, sums, list(sigma), levels)


def variant_accuracies(
    trials: int = 1_000_000, seed: int | None = None, jobs: int = 1, **settings: Any
) -> pd.DataFrame:
    """`variant`, `accuracy` and its standard error `se`, by default in the task of Figure 2C.

    Parameters
    ----------
    trials
        The number of trials for each variant.
    seed
        The seed of the random numbers.
    jobs
        The number of threads. It changes no result.
    **settings
        Other arguments of `simulate_ideal`.

    Returns
    -------
    DataFrame
        A row for each of the ideal observer's four variants.

    Examples
    --------
    >>> charlton.variant_accuracies(10_000, seed=1)
    """
    task = {"sigma": {"low": 20.0, "high": 10.0}, "true_hazard": 0.2, "cue_noise": 1.5}
    options = task | {"hazard": 0.2, "cue_concentration": 1.5, "thresholds": False} | settings

    def summary(simulation: Simulation) -> pd.DataFrame:
        share = simulation.accuracy()
        return pd.DataFrame({"accuracy": [share], "se": np.sqrt(share * (1 - share) / trials)})

    return _over({"variant": list(VARIANTS)}, summary, trials, seed, jobs, options)


def bias_grid(
    hazards: Sequence[float] = (0.1, 0.2, 0.5),
    cue_concentrations: Sequence[float] = (0.4, 0.2, 0.025),
    trials: int = 1_000_000,
    by_previous_run: bool = False,
    seed: int | None = None,
    jobs: int = 1,
    **settings: Any,
) -> pd.DataFrame:
    """The aligned bias for each assumed `hazard` and `cue_concentration` (Figures 3C and A).

    Parameters
    ----------
    hazards, cue_concentrations
        The values that the observers assume. Every pair is simulated.
    trials
        The number of trials for each observer.
    by_previous_run
        Whether to split the trials by the length of the previous context too.
    seed
        The seed of the random numbers.
    jobs
        The number of threads. It changes no result.
    **settings
        Other arguments of `simulate_ideal`.

    Returns
    -------
    DataFrame
        A row for each observer, contrast and `trials_since_switch`.

    Examples
    --------
    >>> charlton.bias_grid([0.1, 0.5], [0.4], trials=10_000, seed=1)
    """
    grid = {"hazard": list(hazards), "cue_concentration": list(cue_concentrations)}
    return _over(grid, lambda run: run.aligned_bias(by_previous_run), trials, seed, jobs, settings)


def _over(
    grid: Mapping[str, Sequence[float]],
    summary: Callable[[Simulation], pd.DataFrame],
    trials: int,
    seed: int | None,
    jobs: int,
    settings: dict[str, Any],
) -> pd.DataFrame:
    seed = resolve_seed(seed)

    def one(values: tuple[float, ...]) -> pd.DataFrame:
        point: dict[str, Any] = dict(zip(grid, values, strict=True))
        table = summary(simulate_ideal(trials, seed=seed, **(settings | point)))
        return table.assign(**point)[[*point, *table.columns]]

    with ThreadPoolExecutor(whole_number("jobs", jobs, 1, 1024)) as pool:
        return pd.concat(pool.map(one, itertools.product(*grid.values())), ignore_index=True)


def _means(axes: dict[str, Any], name: str, sums: np.ndarray, counts: np.ndarray) -> pd.DataFrame:
    table = pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)
    means = sums / np.where(counts > 0, counts, np.nan)
    return table.assign(n_trials=counts.ravel(), **{name: means.ravel()})
