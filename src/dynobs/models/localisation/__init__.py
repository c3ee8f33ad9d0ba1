"""Observers that localise a sound beside a light, by causal inference."""
