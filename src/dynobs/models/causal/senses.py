"""One parameter set's view of two cues: the one that is reported (*own*) and the *other*."""

import math
from typing import NamedTuple

import numpy as np

from dynobs.numerics.compiling import inline

REACH = 7.5  # SDs at which integrals stop; what lies beyond is below `FLOOR`
FLOOR = 1e-12  # added to every probability, so that its logarithm is finite and smooth
STEEPEST = 100.0  # the finest feature that a grid resolves is a cue's SD over this


class Senses(NamedTuple):
    """Precisions, the prior log-odds, and the two estimates' SDs from trial to trial."""

    own: float
    other: float
    prior: float
    odds: float
    motor_sd: float
    fused_sd: float
    apart_sd: float


@inline
def senses_of(settings: np.ndarray, index: int) -> Senses:
    """From a row of `settings`: the SDs of own cue, other cue and prior, log-odds, motor SD."""
    own, other, prior = settings[index, 0] ** -2, settings[index, 1] ** -2, settings[index, 2] ** -2
    fused_sd = math.sqrt(own + other) / (own + other + prior)
    apart_sd = math.sqrt(own) / (own + prior)
    return Senses(own, other, prior, settings[index, 3], settings[index, 4], fused_sd, apart_sd)


@inline
def fused_mean(senses: Senses, own: float, other: float) -> float:
    return (senses.own * own + senses.other * other) / (senses.own + senses.other + senses.prior)


@inline
def apart_mean(senses: Senses, own: float) -> float:
    return senses.own * own / (senses.own + senses.prior)
