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
    "Twelve ideal observers stand in for the people, and their parameters come from the paper's "
    "effect sizes. So the predictions test whether its design and analyses can find effects of "
    "those sizes. The six observers of a cue condition are alike, so they vary less than people.",
    "The stand-ins' σ at the two contrasts differ by the printed 0.303°, and have the ratio of the "
    "printed growths of the bias, 0.155° to 0.107°. The orientations are σ/2 apart at low "
    "contrast, as in Figure 3C. For each cue, least squares finds the assumed hazard and cue "
    "concentration that come closest to the test phase's normalised bias and growth. In training, "
    "the observers keep that concentration and know the true hazard.",
    "The first cohort simulates the paper's 57.6 million trials at each setting of the ideal "
    "observer. To save time, the others simulate a twentieth of that.",
    "We worked from the article's text, without its displayed equations, figures or supplement.",
    "The stimulus distributions are not printed. Ours are linear ramps, which give the printed 30, "
    "50 and 70% and a uniform mixture. Model 1's accuracy depends only on that mixture and on σ.",
    "We read the printed noise σ² as an SD. As a variance, it puts accuracy 20 points too high.",
    "We read the printed κ as a concentration, as the text says. The table of numbers also has "
    "Figure A's lowest bias when it is read as the inverse.",
    "The bias function, eq. 1, is our reconstruction: C·(1 − exp(−γ(S − 1))) for a context C. S is "
    "1 on a context's first trial. We fit γ together with the weights, and not on a grid.",
    "The reproduction's GLMs have no lapses, as in the paper. Elsewhere the lapse rate is free. "
    "A GLM has one context term for both contrasts, so the two tests of growth are nearly one.",
    "The text says only that the four SDT variants differ in shifts and spreads. Ours cross a "
    "mirrored or a free shift with a shared or a free spread.",
    "The ideal observer's aligned bias is the mean shift of its threshold. Figure 3C is simulated "
    "with the true cue and a true hazard of 0.425.",
    "We take the end of training as its last 1,000 trials, and Figure 4C as low contrast. The text "
    "gives neither.",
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
