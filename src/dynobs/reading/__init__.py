"""Labs' files as one table of trials."""

from dynobs.reading.options import ReadOptions
from dynobs.reading.reader import read, read_trials
from dynobs.reading.result import Reading

__all__ = ["ReadOptions", "Reading", "read", "read_trials"]
