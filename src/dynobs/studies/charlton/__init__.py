"""Charlton et al. 2023."""
