"""The model evidence (marginal likelihood): the integral of likelihood times prior."""

import math
from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    log_evidence: float
    log_evidence_se: float  # its Monte Carlo standard error


def by_importance(log_ratios: np.ndarray) -> Evidence:
    """From log(target / proposal) at independent draws of a proposal that integrates to 1."""
    ratios = np.exp(log_ratios - log_ratios.max())
    error = ratios.std() / ratios.mean() / math.sqrt(len(ratios))
    return Evidence(float(log_ratios.max() + np.log(ratios.mean())), float(error))
