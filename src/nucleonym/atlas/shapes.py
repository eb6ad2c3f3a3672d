"""Statistics of nuclear shape: the logarithms of an ellipsoid's sorted semi-axes."""

import numpy as np

from nucleonym.nuclei import Nuclei

_PRIOR_DEVIATION = 0.12
_PRIOR_SPECIMENS = 4


def measured_shapes(nuclei: Nuclei) -> np.ndarray:
    """Return the (n, 3) log semi-axes of nuclei; NaN where unknown.

    Annotation tools stamp one sphere wherever a user adds a nucleus. That is no measurement.
    """
    shapes = np.log(np.where(nuclei.radii > 0, nuclei.radii, np.nan))
    values, counts = np.unique(shapes[:, 0], return_counts=True, equal_nan=False)
    stamps = values[counts > max(5, 0.02 * len(nuclei))]
    shapes[np.isin(shapes[:, 0], stamps) & (np.ptp(shapes, axis=1) < 1e-9)] = np.nan
    return shapes


def shape_statistics(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 3) mean and the (n, 3, 3) covariance of (specimens, n, 3) shapes.

    Each specimen's overall size is removed first, since it depends on who drew the masks.
    """
    masked = np.ma.masked_invalid(shapes)
    offsets = np.ma.median((masked - masked.mean(axis=0)).reshape(len(shapes), -1), axis=1)
    masked = masked - (offsets - np.ma.median(offsets))[:, None, None]
    mean = masked.mean(axis=0)
    deviations = (masked - mean).filled(0)
    scatter = np.einsum("wna,wnb->nab", deviations, deviations)
    scatter += _PRIOR_SPECIMENS * _PRIOR_DEVIATION**2 * np.eye(3)
    counts = masked[..., 0].count(axis=0) + _PRIOR_SPECIMENS - 1
    return mean.filled(np.nan), scatter / counts[:, None, None]
