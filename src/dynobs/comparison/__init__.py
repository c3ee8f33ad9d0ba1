"""Which model a group follows: summed criteria and random-effects selection."""

from dynobs.comparison.fits import compare, compare_pairs, criterion_table
from dynobs.comparison.selection import group_selection

__all__ = ["compare", "compare_pairs", "criterion_table", "group_selection"]
