"""Fourier series fitted by least squares, which suits irregular sampling."""

import numpy as np


def harmonic_basis(phase: np.ndarray, count: int) -> np.ndarray:
    """Columns 1, cos 2πφ, sin 2πφ, cos 4πφ, sin 4πφ, ... for phases φ in periods."""
    turns = np.repeat(np.exp(2j * np.pi * phase)[:, None], count, axis=1).cumprod(axis=1)
    return np.column_stack([np.ones(len(phase)), turns.view(float)])


def fit_harmonics(phase: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """The coefficients of `harmonic_basis`, and the residual sum of squares."""
    basis = harmonic_basis(phase, count)
    coefficients = np.linalg.lstsq(basis.T @ basis, basis.T @ values, rcond=1e-10)[0]
    return coefficients, float(np.sum((values - basis @ coefficients) ** 2))


def amplitudes(coefficients: np.ndarray) -> np.ndarray:
    """Each harmonic as one complex number: its cosine's weight, plus i times its sine's."""
    return coefficients[1::2] + 1j * coefficients[2::2]
