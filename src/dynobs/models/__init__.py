"""Observers: each declares its parameters and gives pointwise log-likelihoods in batches."""

from dynobs.models.base import BUILT_IN, Model, Params
from dynobs.models.likelihood import Likelihood
from dynobs.models.observer import Observer
from dynobs.models.registry import model

__all__ = ["BUILT_IN", "Likelihood", "Model", "Observer", "Params", "model"]
