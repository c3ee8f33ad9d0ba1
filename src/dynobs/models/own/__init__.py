"""Observers that a user writes as plain `init` and `step` functions."""
