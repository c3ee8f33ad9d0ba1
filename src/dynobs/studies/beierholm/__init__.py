"""Beierholm et al. (2020): the analyses that need a model, and the whole paper's reproduction."""

from dynobs.studies.beierholm.grid import grid_comparison, grid_posteriors
from dynobs.studies.beierholm.learners import (
    median_parameters,
    memory_horizon,
    predicted_trials,
    tracking_error,
)
from dynobs.studies.beierholm.reproduction import reproduce

__all__ = [
    "grid_comparison",
    "grid_posteriors",
    "median_parameters",
    "memory_horizon",
    "predicted_trials",
    "reproduce",
    "tracking_error",
]
