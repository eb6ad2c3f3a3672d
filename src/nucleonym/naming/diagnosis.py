"""Refusing input that the atlas does not fit, and saying why."""

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import is_flat
from nucleonym.errors import InputError, PoorFitError
from nucleonym.naming.confidence import Marginals
from nucleonym.naming.field_fit import FieldFit

MOST_NUCLEI = 100_000
_FEWEST_SHARE, _MOST_SHARE = 0.6, 3.0  # of the nuclei that the atlas expects
_LEAST_SURE = 0.85  # expected share of right names
_PATCH = 40
_WORST_EXCESS = 0.38  # of one patch's misfit over the whole specimen's


def check_landmarks(points: np.ndarray, atlas: Atlas) -> None:
    """Refuse (n, 3) centres that could not be a specimen of this atlas, before any fitting."""
    if len(points) > MOST_NUCLEI:
        raise InputError(f"There are {len(points):,} nuclei, and the limit is {MOST_NUCLEI:,}.")
    expected = atlas.presence.sum()
    if not _FEWEST_SHARE * expected <= len(points) <= _MOST_SHARE * expected:
        raise _poor_fit(_likely_cause(points, atlas))
    if is_flat(points):
        raise InputError("The nuclei all lie in one plane, and naming needs three dimensions.")


def check_distinct(points: np.ndarray) -> None:
    """Refuse two nuclei at one place."""
    _, first, copy_of = np.unique(points, axis=0, return_index=True, return_inverse=True)
    for row in np.flatnonzero(first[copy_of] != np.arange(len(points)))[:1]:
        raise InputError(f"Rows {first[copy_of[row]]} and {row} are two nuclei at one place.")


def check_fit(marginals: Marginals) -> None:
    """Refuse a finished fit that is unsure throughout, or has gone wrong in one region."""
    fit, target = marginals.fit, marginals.fit.target
    named = np.flatnonzero(fit.matches >= 0)
    sure = marginals.pooled[named, fit.matches[named]].sum() if len(named) else 0
    possible = min(len(target.landmarks), target.atlas.presence.sum())
    # An atlas of few specimens fits even a good one less well.
    allowance = 1 / np.sqrt(max(target.atlas.info.specimens, 3))
    unsure = sure < (_LEAST_SURE - 0.5 * allowance) * possible
    if unsure or _worst_patch(fit) > fit.misfit + _WORST_EXCESS + 0.3 * allowance:
        raise _poor_fit(_likely_cause(target.landmarks, target.atlas))


def _worst_patch(fit: FieldFit) -> float:
    """The highest mean misfit in any neighbourhood of matched names."""
    matched = fit.matches >= 0
    if matched.sum() < 2:
        return np.inf
    places = fit.target.atlas.mean[matched]
    patches = KDTree(places).query(places[::3], min(_PATCH, len(places)))[1]
    return float(fit.misfits[patches].mean(axis=1).max())


def _poor_fit(cause: str) -> PoorFitError:
    return PoorFitError(f"The atlas does not fit, so no names were given. {cause}")


def _likely_cause(points: np.ndarray, atlas: Atlas) -> str:
    expected = round(atlas.presence.sum())
    counts = f"There are {len(points):,} nuclei where the atlas expects {expected:,}"
    if len(points) < 0.85 * expected:
        return f"{counts}: this may be only part of a specimen, or another tissue."
    if len(points) > 1.4 * expected:
        return f"{counts}: this may be several specimens, an older stage or another tissue."
    if _bend(points) > max(0.5, 2 * _bend(atlas.mean)):
        return "The specimen looks bent. Straighten it first."
    return (
        "The nuclei are not arranged as in the atlas: "
        "this may be another tissue or stage, or a specimen that is cut off or badly straightened."
    )


def _bend(points: np.ndarray) -> float:
    """How much of the spread across the longest axis a smooth midline explains."""
    centred = points - points.mean(axis=0)
    along, *across = np.linalg.svd(centred, full_matrices=False)[0].T
    curve = np.vander(along / along.std(), 6)
    return float(1 - np.linalg.lstsq(curve, across[0], rcond=None)[1].sum())
