"""Labs' files as one table of trials."""

from dynobs.reading.options import ReadOptions
from dynobs.reading.reader import Reading, read, read_trials

__all__ = ["ReadOptions", "Reading", "read", "read_trials"]
