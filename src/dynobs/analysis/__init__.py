"""Model-free analyses. Each takes a trial table, real or simulated, and returns a DataFrame."""

from dynobs.analysis.anova import repeated_measures_anova
from dynobs.analysis.asymmetry import asymmetry_anova, mirrored_weights
from dynobs.analysis.contexts import choice_proportions, switch_distribution, task_statistics
from dynobs.analysis.jumps import jump_error_tests, jump_errors, jump_tests, jump_weights
from dynobs.analysis.past_noise import (
    noise_mixed_models,
    noise_slopes,
    noise_tests,
    previous_location_tests,
)
from dynobs.analysis.period import find_period
from dynobs.analysis.spectrum import noise_spectrum
from dynobs.analysis.weights import auditory_weights

__all__ = [
    "asymmetry_anova",
    "auditory_weights",
    "choice_proportions",
    "find_period",
    "jump_error_tests",
    "jump_errors",
    "jump_tests",
    "jump_weights",
    "mirrored_weights",
    "noise_mixed_models",
    "noise_slopes",
    "noise_spectrum",
    "noise_tests",
    "previous_location_tests",
    "repeated_measures_anova",
    "switch_distribution",
    "task_statistics",
]
