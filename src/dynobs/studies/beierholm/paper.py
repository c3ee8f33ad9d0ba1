"""What Beierholm et al. (2020, eLife 9:e54172) print, and where we depart from it."""

INSTANTANEOUS, EXPONENTIAL, BAYESIAN = LEARNERS = (
    "instantaneous-learner",
    "exponential-learner",
    "bayesian-learner",
)
LOG, STATIC = "log-learner", "causal-inference"
SINUSOID, WALK_1, WALK_2, JUMPS = SEQUENCES = "sinusoid", "random-walk-1", "random-walk-2", "jumps"
CONTINUOUS = SEQUENCES[:3]
SHARED = ("sigma_auditory", "p_common", "sigma_prior")
BUTTONS = [-10, -5, 0, 5, 10]


def _values(*shared: float, **own: float) -> dict[str, float]:
    return dict(zip(SHARED, shared, strict=True)) | own


SUBJECTS = {SINUSOID: 25, WALK_1: 33, WALK_2: 19, JUMPS: 18}

# Table 2's medians, and the bootstrapped 95% intervals that the text gives for some.
MEDIANS = {
    (SINUSOID, BAYESIAN): _values(5.64, 0.65, 9.03, kappa=7.37),
    (WALK_1, BAYESIAN): _values(6.29, 0.72, 8.68, kappa=8.06),
    (WALK_2, BAYESIAN): _values(6.49, 0.78, 10.9, kappa=6.7),
    (JUMPS, BAYESIAN): _values(6.45, 0.68, 8.26, kappa=6.13),
    (SINUSOID, INSTANTANEOUS): _values(5.56, 0.63, 8.95),
    (WALK_1, INSTANTANEOUS): _values(6.30, 0.69, 8.46),
    (WALK_2, INSTANTANEOUS): _values(6.36, 0.72, 10.79),
    (JUMPS, INSTANTANEOUS): _values(6.38, 0.65, 8.19),
}
GAMMA = {SINUSOID: 0.23, WALK_1: 0.33, WALK_2: 0.25, JUMPS: 0.24}
INTERVALS = {
    "kappa": {SINUSOID: (4.8, 10.8), WALK_1: (7.0, 14.9), WALK_2: (4.4, 11.2)},
    "gamma": {SINUSOID: (0.14, 0.28), WALK_1: (0.21, 0.38), WALK_2: (0.21, 0.29)},
}
HORIZON = {SINUSOID: 4.1, WALK_1: 5.4, WALK_2: 4.3}  # seconds
WAIC = {SINUSOID: 81821.3, WALK_1: 109962.2, WALK_2: 62375.2}  # Bayesian, for 1,676 trials each
WAIC_GAIN = {SINUSOID: 109.9, WALK_1: 89.0, WALK_2: 201.3, JUMPS: 94.9}  # over the instantaneous

# Figure 6: twelve Bayesian observers who see five dots, and the two learners fitted to them.
FIVE_DOT_OBSERVER = _values(6, 0.7, 12, kappa=15)
FIVE_DOT_FITS = {
    (SINUSOID, BAYESIAN): _values(6.11, 0.72, 12.4, kappa=17.5),
    (JUMPS, BAYESIAN): _values(6.08, 0.71, 12.2, kappa=17.3),
    (SINUSOID, EXPONENTIAL): _values(5.99, 0.61, 12.0, gamma=0.70),
    (JUMPS, EXPONENTIAL): _values(6.06, 0.65, 12.0, gamma=0.70),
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
    _values(6, 0.833, 10.7, kappa=20, gamma=0.433),
    _values(8, 0.7, 20, kappa=10, gamma=0.7),
    _values(10, 0.9, 6, kappa=15, gamma=0.3),
    _values(12, 0.767, 15.3, kappa=5, gamma=0.567),
]

CAVEATS = (
    "The simulated subjects are Bayesian learners whose parameters are the medians of Table 2, and "
    "the groups have the paper's sizes. All subjects of a sequence share one set of parameters, so "
    "they vary less than people.",
    "The first cohort is fitted by MCMC and compared by WAIC, as in the paper. To save time, the "
    "others are fitted by maximum likelihood and compared by AIC.",
    "The log rule (log-learner) is not in the paper. It averages log precisions, whereas eq. 11 "
    "averages precisions. It comes closer to Figure 6 and to the printed errors in tracking the "
    "variance. So we use it to judge those claims, and show the results of eq. 11 beside it. For "
    "Table 2 we use eq. 11.",
    "Learners update their beliefs once in each trial, because the printed lengths of memory "
    "follow from the printed γ only if an update comes every 2 s. Only for the tracking errors do "
    "they update on every frame.",
    "The paper's text calls the tracking error a mean, but its numbers are medians. We compare "
    "them with our medians.",
    "Except on the sinusoid, eq. 2 can find memory in an observer who has none. The claims use it "
    "as printed. The controls test both eq. 2 and a version with a centred change in SD.",
    "We compute the likelihood without sampling, from the points at which the estimate crosses the "
    "borders between the buttons. The paper uses a histogram of 1,000 simulated sounds, whose "
    "random error is as large as the differences between the models.",
    "The left side of eq. 11 has t − 1 where it should have t. We also multiply that equation by "
    "n/(n + 1) for n dots, so that γ = 0 gives exactly the instantaneous learner.",
    "In Appendix 2, eq. 44 counts the variance of the cloud's centre once too often, eq. 52 does "
    "not follow from eq. 50, and eq. 112 has two wrong signs. We follow eqs. 56, 48, 100 and 119.",
    "The Bayesian learner's next belief depends on its noisy measurement of the sound, which we "
    "cannot observe. The likelihood passes the average belief to the next trial, whereas "
    "simulations include that noise.",
    "The lapse rate is fixed at 0, as in the paper. Elsewhere in dynobs it is free, because "
    "accidental presses make the estimate of the auditory noise, σ_A, too large.",
    "The paper does not give its random walks. Each cohort draws new walks that have the printed "
    "peak frequencies, and the results vary from walk to walk. The rougher the walk is, the lower "
    "is the fitted γ.",
    "We chose the times of the jumps so that the SD has the printed levels to within 0.1°. Our "
    "four sets of parameters for recovery span the printed ranges. The sounds can be as far out as "
    "±15°, because the paper names no limit.",
)

TABLES = {
    "anova": "Repeated-measures ANOVA of the weights (Table 1)",
    "noise_tests": "Slopes of the weight on the current SD and on its centred change",
    "noise_tests_printed": "The same by eq. 2 as printed, which a curved weight can bias",
    "mixed_models": "Mixed models without and with the change in SD (Appendix 1)",
    "noise_slopes": "Each subject's slopes by eq. 2, and the inclusion criterion",
    "previous_location": "Its effect, and Fisher's z of that effect's correlation with the SD",
    "anova_previous": "The ANOVA with that regressor",
    "noise_tests_previous": "The slopes with that regressor",
    "jump_tests": "The weight 0.1 s after a jump against 0.1 s before (Appendix 1)",
    "predicted_jump_tests": "The same for the weights that the fitted learners predict",
    "jump_error_tests": "The learners' absolute error after a jump against before",
    "comparison": "Scores summed over subjects (lower is better), and group selection (Table 2)",
    "medians": "Medians over subjects, with bootstrapped 95% intervals (Table 2)",
    "horizon": "Seconds until a cloud's weight falls to 5%, by the exponential learner",
    "tracking_error": "The fitted learners' error in the dots' variance, in percent",
    "grid_filter": "The variational belief beside an exact grid filter",
    "control_anova": "ANOVAs of two observers who have no memory",
    "control_noise_tests": "Their slopes on the current SD and on its centred change",
    "control_noise_tests_printed": "The same by eq. 2 as printed",
    "recovery": "Recovered parameters, with their errors in percent (Appendix 1)",
}
FIGURES = {
    "weights": "The weight of the sound in each time bin: mean ± SEM over subjects (Figure 2).",
    "halves": "The two halves see the same noise, so a gap shows memory (Figures 3 and 5B).",
    "spectrum": "The visual SD's amplitude at each harmonic of the period (legend of Figure 2).",
    "weights_previous": "With the previous cloud's place as a regressor (Figure 2, supplement 1).",
    "jump_sequence": "The first 70 s of the first subject's clouds (Figure 5A).",
    "jumps": "Weights frame by frame, without outliers (Figure 5, supplement 2).",
    "exceedance": "The protected probability that more subjects follow the first (Figure 4F).",
    "predicted": "The subjects' weights, and those that each learner predicts (Figures 4 and 5).",
    "five_dots": "Learners fitted to Bayesian observers. Weights are for outer jumps (Figure 6).",
    "grid_filter": "Beliefs about the dots' SD after each of eight clouds (Appendix 2, figure 3).",
}
