"""The two functions of a row that the graph applies: its log-likelihood, and its inference."""

from typing import Any, NamedTuple

import numpy as np

from dynobs.models.localisation.pieces import Trial, probability
from dynobs.models.localisation.rule import Scene, assessment, rule_at
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, load
from dynobs.numerics.special import log_with_lapse


class Task(NamedTuple):
    kind: Any  # of the belief
    read_out: Any
    offsets: np.ndarray  # (2, WIDTH) added to the borders, so that each lane can take a button


@inline
def log_likelihood(
    task: Task,
    belief: Any,
    n_dots: Lanes,
    share: Lanes,
    scatter: Lanes,
    sound: Lanes,
    light: Lanes,
    prior_mean: Lanes,
    shrink: Lanes,
    gap_sd: Lanes,
    precision: Lanes,
    prior_precision: Lanes,
    prior_odds: Lanes,
    criterion: Lanes,
    lower: Lanes,
    upper: Lanes,
    same: Lanes,
    sigma_motor: Lanes,
    other_lower: Lanes,
    other_upper: Lanes,
    other_motor: Lanes,
    lapse: Lanes,
    guess: Lanes,
) -> Lanes:
    seen = light - prior_mean
    scene = Scene(seen, n_dots, share, scatter, precision, prior_precision, prior_odds)
    rule, trust = rule_at(task.kind, belief, scene)
    mean, alone = shrink * (sound - prior_mean) - seen, (trust - 1.0) * seen
    shared = mean, gap_sd, alone, same, (shrink - 1.0) * seen, shrink * criterion
    lower, upper = lower + load(task.offsets, 0), upper + load(task.offsets, WIDTH)
    trial = Trial(lower - light, upper - light, sigma_motor, *shared)
    other = Trial(other_lower - light, other_upper - light, other_motor, *shared)
    return log_with_lapse(probability(task.read_out, rule, trial, other), lapse, lapse * guess)


@inline
def inference(
    kind: Any,
    belief: Any,
    n_dots: Lanes,
    share: Lanes,
    scatter: Lanes,
    sound: Lanes,
    light: Lanes,
    prior_mean: Lanes,
    shrink: Lanes,
    gap_sd: Lanes,
    precision: Lanes,
    prior_precision: Lanes,
    prior_odds: Lanes,
    noise: Lanes,
) -> tuple[Lanes, ...]:
    """The fused, auditory and visual estimates and the log-odds, for a z-score of the noise."""
    seen = light - prior_mean
    scene = Scene(seen, n_dots, share, scatter, precision, prior_precision, prior_odds)
    rule, trust = rule_at(kind, belief, scene)
    gap = shrink * (sound - prior_mean) + gap_sd * noise - seen
    at = assessment(rule, gap * gap)
    return light + (1.0 - at.pull) * gap, light + gap, prior_mean + trust * seen, at.odds
