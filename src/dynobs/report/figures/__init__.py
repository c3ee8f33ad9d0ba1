"""Figures. Each function draws on the given axes, or on new ones, and returns them."""

from dynobs.report.figures.context_bias import (
    plot_across,
    plot_against,
    plot_aligned_bias,
    plot_bias_by_previous_run,
    plot_estimates,
    plot_recovered_weights,
)
from dynobs.report.figures.contexts import (
    plot_accuracies,
    plot_context_curves,
    plot_stimulus_distributions,
    plot_switch_distribution,
    plot_trial_counts,
)
from dynobs.report.figures.fits import (
    plot_beliefs,
    plot_corner,
    plot_parameter,
    plot_posterior,
    plot_trace,
)
from dynobs.report.figures.noise import plot_noise, plot_noise_posteriors, plot_spectrum
from dynobs.report.figures.planning import (
    plot_against_subjects,
    plot_confusion,
    plot_design_scores,
    plot_exceedance_matrix,
    plot_recovery,
)
from dynobs.report.figures.predictive import plot_predictive, predictive_table
from dynobs.report.figures.weights import (
    plot_halves,
    plot_jump_errors,
    plot_jump_weights,
    plot_weight_course,
)

__all__ = [
    "plot_accuracies",
    "plot_across",
    "plot_against",
    "plot_against_subjects",
    "plot_aligned_bias",
    "plot_beliefs",
    "plot_bias_by_previous_run",
    "plot_confusion",
    "plot_context_curves",
    "plot_corner",
    "plot_design_scores",
    "plot_estimates",
    "plot_exceedance_matrix",
    "plot_halves",
    "plot_jump_errors",
    "plot_jump_weights",
    "plot_noise",
    "plot_noise_posteriors",
    "plot_parameter",
    "plot_posterior",
    "plot_predictive",
    "plot_recovered_weights",
    "plot_recovery",
    "plot_spectrum",
    "plot_stimulus_distributions",
    "plot_switch_distribution",
    "plot_trace",
    "plot_trial_counts",
    "plot_weight_course",
    "predictive_table",
]
