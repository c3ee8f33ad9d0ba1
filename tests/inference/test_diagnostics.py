import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal, special

from dynobs.inference import Settings
from dynobs.inference.diagnostics import diagnose
from dynobs.inference.psis import leave_one_out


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


@pytest.mark.parametrize(("draws", "efficiency"), [(40, 1.0), (4000, 0.05), (4000, 0.45)])
def test_leave_one_out_is_that_of_arviz(draws, efficiency):
    rng = np.random.default_rng(0)
    terms = -((rng.standard_normal((30, draws)) * np.geomspace(1e-3, 3, 30)[:, None] + 1) ** 2)
    terms[::2, 1::3] = terms[::2, :-1:3]  # rejected proposals
    log_weights, pareto_k = array_stats.psislw(terms, r_eff=efficiency)
    left_out, within, found_k = leave_one_out(terms, efficiency)
    assert pareto_k.min() < 0.5 < 1 < pareto_k.max()
    np.testing.assert_allclose(found_k, pareto_k, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(left_out, special.logsumexp(log_weights + terms, axis=1), rtol=1e-9)
    np.testing.assert_allclose(within, np.log(np.exp(terms).mean(axis=1)), rtol=1e-12)


def test_leave_one_out_flags_a_tail_that_it_cannot_fit():
    terms = np.full((2, 1000), -1.0)
    terms[1, :300] = -2
    left_out, _, pareto_k = leave_one_out(terms, 1.0)
    np.testing.assert_allclose(left_out, -np.log(np.exp(-terms).mean(axis=1)))
    assert list(pareto_k) == [0, np.inf]
