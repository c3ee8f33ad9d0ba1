"""Maximum likelihood and MCMC for any model, and the fits that they give."""

from dynobs.inference.density import LogDensity, log_density
from dynobs.inference.fitting import FitWarning, fit
from dynobs.inference.holdout import cross_validate
from dynobs.inference.plan import Plan
from dynobs.inference.result import Fit, SubjectFit, load
from dynobs.inference.settings import Settings

__all__ = [
    "Fit",
    "FitWarning",
    "LogDensity",
    "Plan",
    "Settings",
    "SubjectFit",
    "cross_validate",
    "fit",
    "load",
    "log_density",
]
