"""Long simulations of the ideal observer, in constant memory."""

import numpy as np

from dynobs.models.discrimination.simulation_kernels import (
    Mind,
    World,
    run_sessions,
)
from dynobs.numerics import WIDTH
from dynobs.numerics.noise import cue_turns, standard_normal

_CHUNK = 2048 * WIDTH  # trials whose random numbers are held at once


def tally_trials(
    world: World,
    mind: Mind,
    cue_noise: float | None,
    n_trials: int,
    longest: int,
    rng: np.random.Generator,
    with_thresholds: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Counts by (previous run, S, context, contrast, level, response), and summed thresholds.

    Runs are told apart up to `longest` trials. `n_trials` is rounded
    up to a multiple of `WIDTH`, and follows a first chunk in which the beliefs settle.
    """
    # Random numbers take most of the time, and this generator is twice as fast as the default.
    rng = np.random.Generator(np.random.SFC64(rng.integers(2**63, size=3)))
    n_contexts = len(world.places)
    shape = (longest + 1, longest + 1, n_contexts, len(world.sigma))
    counts = np.zeros((*shape, len(world.levels), 2), np.int64)
    thresholds = np.zeros(np.prod(shape) * with_thresholds)
    state = np.vstack([np.zeros((3, WIDTH)), np.full((n_contexts, WIDTH), 1 / n_contexts)])
    state[0] = rng.integers(n_contexts, size=WIDTH)

    def advance(size: int) -> None:
        uniform, normal = rng.random((2 + (world.miscue > 0), size)), standard_normal(size, rng)
        turns = np.empty((0, size)) if cue_noise is None else cue_turns(cue_noise, size, rng)
        run_sessions(world, mind, state, uniform, normal, turns, counts, thresholds)

    advance(_CHUNK)
    counts[:], thresholds[:] = 0, 0
    for done in range(0, n_trials, _CHUNK):
        advance(min(_CHUNK, -((done - n_trials) // WIDTH) * WIDTH))
    return counts, thresholds.reshape(shape) if with_thresholds else thresholds
