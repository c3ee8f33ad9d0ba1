"""The report's captions, by the name of the table or figure."""

TABLES = {
    "anova": "Repeated-measures ANOVA of the weights",
    "noise_tests": "Slopes of the weight on the current SD and on its change (eq. 2)",
    "noise_tests_centred": "The same with a centred change, which a curved weight cannot mimic",
    "mixed_models": "Mixed models without and with the change in SD",
    "noise_slopes": "Each subject's slopes, and the inclusion criterion",
    "previous_location": "Its pull, and Fisher's z of that pull's correlation with the SD",
    "anova_previous": "The ANOVA with that regressor",
    "noise_tests_previous": "The slopes with that regressor",
    "jump_tests": "The weight 0.1 s after a jump against 0.1 s before",
    "jump_error_tests": "The models' absolute error after a jump against before",
    "comparison": "Scores summed over subjects (lower is better), and group selection",
    "medians": "Parameters: medians over subjects, with bootstrapped 95% intervals",
    "horizon": "Seconds until a cloud's weight falls to 5%, by the exponential learner",
    "tracking_error": "The fitted learners' error in the dots' variance, in percent",
    "grid_filter": "The variational belief beside an exact grid filter",
    "control_anova": "ANOVAs of two observers who have no memory",
    "control_noise_tests": "Their slopes on the current SD and on its change",
    "control_noise_tests_centred": "The same with a centred change",
    "five_dot_medians": "The fitted parameters",
    "simulated_tracking_error": "Percent error in the dots' variance, at κ = 15 and the paper's γ",
    "recovery_bias": "Quartiles of the recovered parameters' bias and absolute error, in percent",
}

FIGURES = {
    "weights": "The weight of the sound in each time bin: mean ± SEM over subjects.",
    "halves": "The two halves see the same noise, so a gap between them shows memory.",
    "spectrum": "The visual SD's amplitude at each harmonic of the period.",
    "weights_previous": "The weights with the previous cloud's place as a regressor.",
    "jump_sequence": "The first 70 s of the first subject's clouds.",
    "jumps": "Weights frame by frame, without outliers past three scaled MADs.",
    "exceedance": "The protected probability that more subjects follow the first of two models.",
    "predicted": "The observed weights, and those that each fitted learner predicts.",
    "five_dots": "Both learners, fitted to Bayesian observers. The weights are for outer jumps.",
    "grid_filter": "Beliefs about the dots' SD after each of eight clouds.",
}
