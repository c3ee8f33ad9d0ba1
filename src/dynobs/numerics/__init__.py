"""Compiled arithmetic on several numbers at once, for the models' kernels."""

WIDTH = 16  # numbers in a `Lanes`: four AVX2 registers, enough to hide each other's latency
