"""Correcting a posture from nuclei whose straightened places are known."""

from functools import lru_cache

import numpy as np
from scipy.linalg import block_diag

from nucleonym.compiled import inner_products
from nucleonym.posture.model import Posture
from nucleonym.posture.splines import MOST_INTERVALS, difference_penalty, spline_basis

# Knots of the corrections to a posture, in body radii, and their penalties, in nuclei.
_MIDLINE_KNOTS, _SECTION_KNOTS = 3.0, 7.0
_MIDLINE_PENALTY, _SECTION_PENALTY, _RIDGE = 2.0, 4.0, 0.3


def refit_posture(
    posture: Posture, model: np.ndarray, observed: np.ndarray, weights: np.ndarray
) -> tuple[Posture, np.ndarray]:
    """Regress observed (z, y) on the model's, with a shift and a matrix that are splines in x.

    Both are (n, 3) and straightened. Also returns `observed` as the new posture straightens it.
    """
    radius = np.sqrt(np.average(np.square(model[:, :2]).sum(axis=1), weights=weights + 1e-9))
    fine, coarse = (
        int(np.clip(posture.length / (knots * radius), 1, MOST_INTERVALS))
        for knots in (_MIDLINE_KNOTS, _SECTION_KNOTS)
    )
    places = np.append(observed[:, 2], posture.positions) / posture.length
    shifting, turning, count = spline_basis(places, fine), spline_basis(places, coarse), len(model)
    sections = model[:, :2, None] / radius * turning[:count, None]
    design = np.column_stack([shifting[:count], sections.reshape(count, -1)])
    sums = inner_products(design * weights[:, None], np.hstack([design, (observed - model)[:, :2]]))
    coefficients = np.linalg.solve(sums[:, :-2] + _penalty(fine, coarse), sums[:, -2:])
    shifts = shifting @ coefficients[: fine + 3]
    changes = (turning @ coefficients[fine + 3 :].reshape(2, -1, 2)).swapaxes(0, 1) / radius
    matrices = np.eye(2) + changes.clip(-0.45, 0.45)  # always invertible
    (a, b), (c, d) = matrices[:count].transpose(1, 2, 0)
    z, y = (observed[:, :2] - shifts[:count]).T / (a * d - b * c)
    moved = np.column_stack([z * d - y * c, y * a - z * b, observed[:, 2]])
    return posture.adjusted(shifts[count:], matrices[count:]), moved


@lru_cache(32)
def _penalty(fine: int, coarse: int) -> np.ndarray:
    """Return the penalty on the splines of the shift and the matrix, of these intervals."""
    section = _SECTION_PENALTY * difference_penalty(coarse, 1)
    roughness = block_diag(_MIDLINE_PENALTY * difference_penalty(fine, 2), section, section)
    return roughness + _RIDGE * np.eye(len(roughness))
