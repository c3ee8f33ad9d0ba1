"""Simulate, fit and compare perceptual observers that learn from the past."""

from typing import TYPE_CHECKING

from dynobs.errors import InputError
from dynobs.lazy import lazy_names
from dynobs.version import __version__

if TYPE_CHECKING:
    from dynobs.comparison import compare, compare_pairs, group_selection
    from dynobs.designs import design
    from dynobs.inference import Fit, FitWarning, cross_validate, fit, load, log_density
    from dynobs.models import model
    from dynobs.models.own.learners import context_learner, reliability_learner
    from dynobs.reading import read_trials
    from dynobs.studies.checking import check_model
    from dynobs.studies.psychometric import thresholds

# Names resolve on first use, so that `import dynobs` loads neither pandas nor Numba.
_HOMES = {
    "comparison": ("compare", "compare_pairs", "group_selection"),
    "designs": ("design",),
    "inference": ("Fit", "FitWarning", "cross_validate", "fit", "load", "log_density"),
    "models": ("model",),
    "models.own.learners": ("context_learner", "reliability_learner"),
    "studies.checking": ("check_model",),
    "studies.psychometric": ("thresholds",),
    "reading": ("read_trials",),
}
_SUBPACKAGES = ("analysis", "report", "studies")

__all__ = [
    "Fit",
    "FitWarning",
    "InputError",
    "__version__",
    "check_model",
    "compare",
    "compare_pairs",
    "context_learner",
    "cross_validate",
    "design",
    "fit",
    "group_selection",
    "load",
    "log_density",
    "model",
    "read_trials",
    "reliability_learner",
    "thresholds",
]

__getattr__, __dir__ = lazy_names(__name__, _HOMES, _SUBPACKAGES)
