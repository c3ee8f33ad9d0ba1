"""Partial pooling: all subjects' parameters, and their population's, in one posterior."""

from dynobs.inference.pooled.fitting import fit_pooled

__all__ = ["fit_pooled"]
