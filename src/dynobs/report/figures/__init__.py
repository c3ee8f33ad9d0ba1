"""Figures. Each function draws on the given axes, or on new ones, and returns them."""

from dynobs.report.figures.exceedance import plot_exceedance_matrix
from dynobs.report.figures.noise import plot_noise, plot_noise_posteriors, plot_spectrum
from dynobs.report.figures.weights import (
    plot_halves,
    plot_jump_errors,
    plot_jump_weights,
    plot_weight_course,
)

__all__ = [
    "plot_exceedance_matrix",
    "plot_halves",
    "plot_jump_errors",
    "plot_jump_weights",
    "plot_noise",
    "plot_noise_posteriors",
    "plot_spectrum",
    "plot_weight_course",
]
