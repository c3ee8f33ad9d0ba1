"""Predictors that are linear in the free parameters, whatever is fixed, tied or varied."""

from collections.abc import Mapping

import numpy as np

from dynobs.errors import InputError
from dynobs.parameters import Space


def design_matrix(
    space: Space, cells: np.ndarray, regressors: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """X (rows, free) and an offset (rows) with Σ weight·regressor = X·values + offset."""
    n_free = len(space.names)
    theta = space.expand(np.vstack([np.eye(n_free), np.zeros(n_free)]))
    design, offset = np.zeros((len(cells), n_free)), np.zeros(len(cells))
    for name, regressor in regressors.items():
        constant = theta[name][:, -1:]
        design += regressor[:, None] * (theta[name][:, :-1] != constant)[cells]
        offset += regressor * constant[cells, 0]
    return design, offset


def refuse_confounds(design: np.ndarray, names: list[str]) -> None:
    """Refuse columns (rows, names) that some mixture of the others reproduces."""
    norms = np.linalg.norm(design, axis=0)
    scaled = design / np.where(norms > 0, norms, 1)
    sizes, directions = np.linalg.eigh(scaled.T @ scaled)
    lost = np.abs(directions[:, sizes < 1e-11]).max(axis=1, initial=0) > 1e-4
    involved = [name for name, is_lost in zip(names, lost, strict=True) if is_lost]
    if len(involved) == 1:
        raise InputError(f"No trial with a response informs {involved[0]}. Fix it at 0.")
    if involved:
        raise InputError(
            f"These trials cannot tell {', '.join(involved)} apart, as when only one context "
            "occurs or the stimulus never varies. Fix one of them at 0."
        )
