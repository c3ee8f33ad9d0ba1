import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal

from dynobs.inference import Settings
from dynobs.inference.diagnostics import diagnose


def awkward_chains(n_chains, n_draws, seed):
    """White, slow, alternating, sticky, drifting, offset and unequally wide chains."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((7, n_chains, n_draws))
    held = np.maximum.accumulate(np.arange(n_draws) * (rng.random((n_chains, n_draws)) < 0.4), 1)
    chain = np.arange(n_chains)[:, None]
    return np.array(
        [
            noise[0],
            signal.lfilter([1], [1, -0.95], noise[1]),
            signal.lfilter([1], [1, 0.8], noise[2]),
            np.take_along_axis(noise[3], held, axis=1),
            noise[4].cumsum(axis=1),
            noise[5] + chain,
            noise[6] * (1 + chain),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(4, 10), (4, 37), (16, 250), (4, 1000), (4, 9001)])
def test_diagnostics_are_those_of_arviz(shape, seed):
    chains = awkward_chains(*shape, seed)
    found = diagnose(chains.transpose(1, 2, 0))
    np.testing.assert_allclose(found.r_hat, array_stats.rhat(chains), rtol=1e-10)
    np.testing.assert_allclose(found.ess, array_stats.ess(chains, method="bulk"), rtol=1e-8)
    tail = array_stats.ess(chains, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(found.ess_tail, tail, rtol=1e-8)


@pytest.mark.parametrize("places", [[1, 1, 1, 1], [0, 1, 2, 3]])
def test_chains_that_never_move_do_not_pass(places):
    stuck = np.repeat(np.array(places, float), 1000).reshape(4, 1000, 1)
    assert diagnose(stuck).shortfall(Settings()) > 1
