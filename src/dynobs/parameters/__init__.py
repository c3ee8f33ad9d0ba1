"""Parameters as records, their priors, and the free parameters that a table and a user leave."""

from dynobs.parameters.constraints import Constraints
from dynobs.parameters.priors import Prior
from dynobs.parameters.records import Parameter, lapse, location, probability, scale
from dynobs.parameters.space import Space

__all__ = [
    "Constraints",
    "Parameter",
    "Prior",
    "Space",
    "lapse",
    "location",
    "probability",
    "scale",
]
