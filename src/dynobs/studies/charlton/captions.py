"""The words under the report's tables and figures."""

TABLES = {
    "task": "Trials, the true hazard and the cue's validity, by subject",
    "sdt_parameters": "The SDT model's parameters",
    "sdt_by_condition": "The SDT model in each condition alone, with 68% bootstrap intervals",
    "sdt_tests": "Wilcoxon tests across subjects; the median of a difference is first less second",
    "sdt_variants": "Held-out log-likelihoods of the SDT model's four variants",
    "glm_parameters": "The dynamic GLM's parameters, with 68% intervals from simulated data sets",
    "glm_tests": "Wilcoxon tests of the growth of the bias and of the history weights",
    "aic": "AIC by subject; lower is better",
    "late_holdout": "Log-likelihood of the trials with S ≥ 5, after training on those with S ≤ 4",
    "assumed_dynamics": "The assumed hazard and reliability of the cue, beside the true ones",
    "group_bias": "Two-sided t-tests of the subjects' biases against 0",
    "normalised_bias": "Uncertainty, aligned bias and their ratio",
    "ideal_accuracy": "The four observers' accuracy, under both readings of the printed noise",
    "recovered_weights": "History weights recovered from three simulated GLM observers",
}

FIGURES = {
    "task": "How long the contexts lasted, and the responses of each subject (Figures 2B and 4A).",
    "psychometric": "Choices (marks) and the fitted SDT model (lines), by context (Figure 4B).",
    "phases": "Each subject's aligned bias over their uncertainty, in each phase (Figure 4C).",
    "contrasts": (
        "Uncertainty and aligned bias at the two contrasts, with 68% intervals (Figure 5). Marks "
        "above the diagonal are larger at the lower contrast."
    ),
    "history": "The GLM's history weights, with 68% intervals (Figure 6C).",
    "growth": (
        "The GLM's aligned bias ten trials into a context against that on its first trial, with "
        "68% intervals (Figure 6D). Marks above the diagonal grow."
    ),
    "aligned_bias": (
        "The shift of the threshold towards the side that the context favours, in stimulus units, "
        "with its interval (Figure 6E)."
    ),
    "assumed_hazard": "The hazard that each subject assumes, beside that of their trials.",
    "ideal_accuracy": (
        "The contexts' stimuli, and the simulated accuracy of four ideal observers, with the "
        "printed noise read as SDs (Figures 2A and 2C)."
    ),
    "ideal_curves": (
        "The simulated ideal observer's choices, for an assumed hazard of 0.1 and a cue "
        "concentration of 0.4 (Figure 3B)."
    ),
    "ideal_bias": (
        "The simulated ideal observer's aligned bias at low contrast, in degrees. Grey lines are "
        "the static observer's (Figure 3C)."
    ),
    "ideal_bias_by_run": (
        "The same at low contrast, by the length of the previous context's run, for a cue "
        "concentration of 0.35. Each panel has its own scale (Figure A of S1)."
    ),
    "recovery": (
        "Three simulated GLM observers, refitted: mean estimates with the central 68%. Dotted "
        "lines are the true bias at high contrast (Figure 6B)."
    ),
}
