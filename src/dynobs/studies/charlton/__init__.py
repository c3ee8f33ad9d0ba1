"""Charlton et al. (2023): the ideal observer's simulations, the analyses and the reproduction."""

from dynobs.studies.charlton.derived import (
    aligned_bias,
    assumed_dynamics,
    derived_tables,
    normalised_bias,
)
from dynobs.studies.charlton.fits import (
    aic_table,
    compare_sdt_variants,
    late_trials_holdout,
    sdt_by_condition,
)
from dynobs.studies.charlton.ideal import bias_grid, simulate_ideal, variant_accuracies
from dynobs.studies.charlton.reproduction import reproduce
from dynobs.studies.charlton.sections import analyze_contexts, derived_page

__all__ = [
    "aic_table",
    "aligned_bias",
    "analyze_contexts",
    "assumed_dynamics",
    "bias_grid",
    "compare_sdt_variants",
    "derived_page",
    "derived_tables",
    "late_trials_holdout",
    "normalised_bias",
    "reproduce",
    "sdt_by_condition",
    "simulate_ideal",
    "variant_accuracies",
]
