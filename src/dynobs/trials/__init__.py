"""The trial table: checked columns, the order of its rows, and their history."""

from dynobs.trials.checking import Accepted, checked_table, merge_spellings, refuse_counts
from dynobs.trials.columns import binary, labels, numbers, refuse, require, text
from dynobs.trials.history import lost_trials, previous, session_starts, trials_since_switch
from dynobs.trials.order import ONLY_SUBJECT, in_order, subject_rows

__all__ = [
    "ONLY_SUBJECT",
    "Accepted",
    "binary",
    "checked_table",
    "in_order",
    "labels",
    "lost_trials",
    "merge_spellings",
    "numbers",
    "previous",
    "refuse",
    "refuse_counts",
    "require",
    "session_starts",
    "subject_rows",
    "text",
    "trials_since_switch",
]
