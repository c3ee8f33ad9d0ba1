"""Numbers printed in Beierholm, Rohe, Ferrari, Stegle and Noppeney (2020), eLife 9:e54172."""

from dataclasses import dataclass

INSTANTANEOUS, EXPONENTIAL, BAYESIAN = LEARNERS = (
    "instantaneous-learner",
    "exponential-learner",
    "bayesian-learner",
)
SINUSOID, WALK_1, WALK_2, JUMPS = "sinusoid", "random-walk-1", "random-walk-2", "jumps"
STATIC = "causal-inference"


def values(
    sigma_auditory: float, p_common: float, sigma_prior: float, **own: float
) -> dict[str, float]:
    return {
        "sigma_auditory": sigma_auditory,
        "p_common": p_common,
        "sigma_prior": sigma_prior,
    } | own


@dataclass(frozen=True)
class Experiment:
    subjects: int
    bayesian: dict[str, float]  # Table 2's medians
    instantaneous: dict[str, float]
    waic: float  # the Bayesian learner's, summed over subjects
    waic_gain: float  # the instantaneous learner's WAIC less that
    horizon: float | None  # seconds
    t_current: float  # eq. 2
    t_change: float


EXPERIMENTS = {
    SINUSOID: Experiment(
        subjects=25,
        bayesian=values(5.64, 0.65, 9.03, kappa=7.37),
        instantaneous=values(5.56, 0.63, 8.95),
        waic=81821.3,
        waic_gain=109.9,
        horizon=4.1,
        t_current=15.767,
        t_change=-3.687,
    ),
    WALK_1: Experiment(
        subjects=33,
        bayesian=values(6.29, 0.72, 8.68, kappa=8.06),
        instantaneous=values(6.30, 0.69, 8.46),
        waic=109962.2,
        waic_gain=89.0,
        horizon=5.4,
        t_current=15.907,
        t_change=-2.593,
    ),
    WALK_2: Experiment(
        subjects=19,
        bayesian=values(6.49, 0.78, 10.9, kappa=6.7),
        instantaneous=values(6.36, 0.72, 10.79),
        waic=62375.2,
        waic_gain=201.3,
        horizon=4.3,
        t_current=12.978,
        t_change=-2.395,
    ),
    JUMPS: Experiment(
        subjects=18,
        bayesian=values(6.45, 0.68, 8.26, kappa=6.13),
        instantaneous=values(6.38, 0.65, 8.19),
        waic=83796.5,
        waic_gain=94.9,
        horizon=None,
        t_current=11.655,
        t_change=-4.768,
    ),
}

# The bootstrapped 95% intervals of the medians.
KAPPA_INTERVALS = {SINUSOID: (4.8, 10.8), WALK_1: (7.0, 14.9), WALK_2: (4.4, 11.2)}
GAMMA_INTERVALS = {SINUSOID: (0.14, 0.28), WALK_1: (0.21, 0.38), WALK_2: (0.21, 0.29)}

# Figure 6: Bayesian observers who see five dots, and the two learners fitted to them.
FIVE_DOT_SUBJECTS = 12
FIVE_DOT_OBSERVER = values(6, 0.7, 12, kappa=15)
FIVE_DOT_FITS = {
    (SINUSOID, BAYESIAN): values(6.11, 0.72, 12.4, kappa=17.5),
    (JUMPS, BAYESIAN): values(6.08, 0.71, 12.2, kappa=17.3),
    (SINUSOID, EXPONENTIAL): values(5.99, 0.61, 12.0, gamma=0.70),
    (JUMPS, EXPONENTIAL): values(6.06, 0.65, 12.0, gamma=0.70),
}
FIVE_DOT_ADVANTAGE = {SINUSOID: 1.82, JUMPS: 2.74}  # in log-likelihood, for a subject

# The error in the estimated variance, in percent, and the best γ, by the number of dots.
TRACKING_ERRORS = {
    20: {INSTANTANEOUS: 21.7, EXPONENTIAL: 13.7, BAYESIAN: 14.9},
    5: {INSTANTANEOUS: 46.8, EXPONENTIAL: 29.5, BAYESIAN: 23.9},
}
TRACKING_GAMMA = {20: 0.6, 5: 0.7}

# The paper gives only the ranges of its four sets. Ours take each range's ends and its thirds.
RECOVERY_SETS = [
    values(6, 0.833, 10.7, kappa=20, gamma=0.433),
    values(8, 0.7, 20, kappa=10, gamma=0.7),
    values(10, 0.9, 6, kappa=15, gamma=0.3),
    values(12, 0.767, 15.3, kappa=5, gamma=0.567),
]
RECOVERY_REPLICATES = 6
