"""What Charlton et al. (2023, PLoS Comput Biol 19:e1011104) print, and where we depart from it."""

LEVEL = 0.68  # of the paper's intervals
LATE_TRAINING = 1000  # the trials at the end of training that Figure 4C rests on, in our reading
HAZARDS = (0.1, 0.2, 0.5)  # that the ideal observer assumes, in Figures 3C and A
FIGURE_A_CONCENTRATIONS = (0.45, 0.4, 0.35)

# The people's medians in the test phase. Those by cue are keyed by the cue's validity.
SIGMA_RISE = 0.303  # degrees, from high to low contrast
GROWTH = {"low": 0.155, "high": 0.107}  # degrees of aligned bias, from S = 1 to S = 10
GROWTH_BY_CUE = {1.0: {"low": 0.188, "high": 0.147}, 0.8: {"low": 0.154, "high": 0.094}}
NORMALISED_BIAS_BY_CUE = {1.0: 0.31, 0.8: -0.035}

CAVEATS = (
    "Twelve simulated ideal observers replace the people, and their parameters come from the "
    "paper's effect sizes. So the predictions test whether its design and analyses can find "
    "effects of those sizes. The six observers of a cue condition have the same parameters, so "
    "they vary less than people.",
    "The simulated observers' noise σ differs between the two contrasts by the printed 0.303°. The "
    "two values have the same ratio as the printed growths of the bias, 0.155° and 0.107°. At low "
    "contrast, neighbouring orientations are σ/2 apart, as in Figure 3C. For each cue condition, "
    "we choose the assumed hazard and the cue concentration by least squares, to match the "
    "normalised bias and its growth in the test phase. In training, the observers have the same "
    "concentration and know the true hazard.",
    "For each setting of the ideal observer, the first cohort simulates the paper's 57.6 million "
    "trials. To save time, the others simulate a twentieth of that.",
    "We worked from the article's text, without its displayed equations, figures or supplement.",
    "The paper does not give the stimulus distributions. Ours rise or fall linearly with the "
    "orientation. They give the printed 30, 50 and 70% of clockwise trials, and their average is "
    "uniform. The accuracy of model 1 depends only on that average and on σ.",
    "We take the printed noise σ² to be an SD. If it were a variance, the accuracy would be 20 "
    "percentage points too high.",
    "We take the printed κ to be a concentration, as the text says. The table of numbers also "
    "gives the lowest bias in Figure A for the case that κ is the inverse of the concentration.",
    "The bias function, eq. 1, is our reconstruction: C·(1 − exp(−γ(S − 1))) for a context C. S is "
    "1 on a context's first trial. We fit γ together with the weights, and not on a grid.",
    "The GLMs of this reproduction have no lapses, as in the paper. Elsewhere in dynobs the lapse "
    "rate is free. A GLM has one context term for both contrasts, so the tests of growth at the "
    "two contrasts are nearly the same test.",
    "The text says only that the four variants of the signal detection model differ in the shifts "
    "and spreads of their curves. In ours, the shift is either mirrored between the contexts or "
    "free in each, and the spread is either shared by the contexts or free in each.",
    "We measure the ideal observer's aligned bias as the mean shift of its decision threshold. We "
    "simulate Figure 3C with a cue that is always right and a true hazard of 0.425.",
    "We take the end of training to be its last 1,000 trials, and Figure 4C to show the low "
    "contrast. The text says neither.",
)

TABLES = {
    "stand_ins": "The stand-ins' parameters, and their effect sizes beside the paper's",
    "task": "Trials, the true hazard and the cue's validity, by subject",
    "sdt_parameters": "The SDT model's parameters",
    "sdt_by_condition": "The SDT model in each condition alone, with 68% bootstrap intervals",
    "sdt_tests": "Wilcoxon tests across subjects; the median of a difference is first less second",
    "sdt_variants": "Held-out log-likelihoods of the SDT model's variants (Tables B and C of S1)",
    "glm_parameters": "The dynamic GLM's parameters, with 68% intervals from simulated data sets",
    "glm_tests": "Wilcoxon tests of the growth of the bias and of the history weights",
    "aic": "AIC by subject; lower is better (Table A of S1)",
    "late_holdout": "Log-likelihood of the trials with S ≥ 5, after training on the rest (Table D)",
    "assumed_dynamics": "The assumed hazard and reliability of the cue, beside the true ones",
    "group_bias": "Two-sided t-tests of the subjects' biases against 0",
    "normalised_bias": "Uncertainty, aligned bias and their ratio",
    "recovered_weights": "History weights recovered from three simulated GLM observers",
}
FIGURES = {
    "task": "How long the contexts lasted, and the responses of each subject (Figures 2B and 4A).",
    "psychometric": "Choices (marks) and the fitted SDT model (lines), by context (Figure 4B).",
    "phases": "Each subject's aligned bias over their uncertainty, in each phase (Figure 4C).",
    "contrasts": "Uncertainty and aligned bias at the two contrasts, with 68% intervals (Figure "
    "5). Marks above the diagonal are larger at the lower contrast.",
    "history": "The GLM's history weights, with 68% intervals (Figure 6C).",
    "growth": "The GLM's aligned bias ten trials into a context against that on its first trial, "
    "with 68% intervals (Figure 6D). Marks above the diagonal grow.",
    "aligned_bias": "The shift of the threshold towards the side that the context favours, in "
    "stimulus units, with its interval (Figure 6E).",
    "goodness_of_fit": "Each subject's mean log-likelihood a trial (Figure B of S1). The dynamic "
    "GLM fits better than the SDT model above the diagonal.",
    "assumed_hazard": "The hazard that each subject assumes, beside that of their trials.",
    "ideal_accuracy": "The contexts' stimuli, and four observers' accuracy (Figures 2A and 2C).",
    "ideal_curves": "The ideal observer's choices, for an assumed hazard of 0.1 and a cue "
    "concentration of 0.4 (Figure 3B).",
    "ideal_bias": "The ideal observer's aligned bias at low contrast, in degrees. Each thin, flat "
    "line is the static observer with the cue concentration of that colour (Figure 3C).",
    "ideal_bias_by_run": "The same in degrees by the length of the previous run, for each assumed "
    "hazard h and cue concentration κ (Figure Ab of S1; Aa is the panel at the bottom left). "
    "Each panel has its own scale, and a minus sign marks a negative bias.",
    "recovery": "Three GLM observers, refitted: median estimates with the central 68%. Dotted "
    "lines are the true bias at high contrast (Figure 6B).",
}
