"""Bringing specimens into one frame. Arrays hold NaN where a specimen lacks a nucleus."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from nucleonym.errors import InputError

FEWEST_SHARED = 6
_SPLINE_NEIGHBOURS = 48
_ANCHOR = 2.0  # the weight, in nuclei, that holds each end of each axis against a stretch
ELONGATED = 8.0  # ratio of the two greatest spreads: an L1 has 20, and an adult head 5


def transform(affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a (4, 4) affine map to (..., 3) points."""
    return points @ affine[:3, :3].T + affine[:3, 3]


def fit_affine(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (4, 4) map that takes `source` closest to `target`, by weighted least squares."""
    design = np.ones((len(source), 4))
    design[:, :3] = source
    weighted = design.T * weights
    affine = np.eye(4)
    affine[:3] = np.linalg.lstsq(weighted @ design, weighted @ target, rcond=None)[0].T
    return affine


def fit_affine_robustly(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return `fit_affine` over the rows that are known in both, unmoved by wrong ones."""
    known = np.isfinite(source[:, 0] + target[:, 0])
    source, target = source[known], target[known]
    weights = np.ones(len(source))
    for _ in range(5):
        affine = fit_affine(source, target, weights)
        squared = np.square(transform(affine, source) - target).sum(axis=1)
        weights = 1 / (1 + squared / (9 * np.median(squared) + 1e-12))
    return affine


def fit_similarity(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, *, scaled: bool = True
) -> np.ndarray:
    """Return `fit_affine` among turns, shifts and any scaling, over the rows known in both."""
    known = np.isfinite(source[:, 0] + target[:, 0])
    source, target, weights = source[known], target[known], weights[known] / weights[known].sum()
    centred = source - weights @ source
    left, lengths, right = np.linalg.svd((target.T * weights) @ centred)
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    scale = lengths @ signs / (weights @ np.square(centred)).sum() if scaled else 1.0
    affine = np.eye(4)
    affine[:3, :3] = scale * (left * signs) @ right
    affine[:3, 3] = weights @ target - affine[:3, :3] @ (weights @ source)
    return affine


def fit_stiffly(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `fit_affine` drawn toward `fit_similarity`, as few or flat points need."""
    known = np.isfinite(source[:, 0] + target[:, 0])
    source, target, weights = source[known], target[known], weights[known]
    centre = np.average(source, axis=0, weights=weights)
    size = np.sqrt(np.average(np.square(source - centre), axis=0, weights=weights).mean())
    anchors = centre + size * np.vstack([np.eye(3), -np.eye(3)])
    held = transform(fit_similarity(source, target, weights), anchors)
    return fit_affine(np.r_[source, anchors], np.r_[target, held], np.r_[weights, [_ANCHOR] * 6])


def spacing(points: np.ndarray) -> float:
    """Return the median distance to the nearest neighbour, which is the unit of all lengths."""
    return float(np.median(KDTree(points).query(points, 2)[0][:, 1]))


def is_flat(points: np.ndarray) -> bool:
    """Return whether the points fail to span three dimensions."""
    if len(points) < 4:
        return True
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(spread[2] <= 1e-6 * spread[0])


def is_elongated(points: np.ndarray) -> bool:
    """Return whether points are far longer along x than across it."""
    spread = points.std(axis=0)
    return bool(spread[2] > ELONGATED * spread[:2].max())


def align(specimen: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the specimen in the frame of the reference."""
    # Regressing the specimen on the reference, not the reverse, does not shrink it.
    return transform(np.linalg.inv(fit_affine_robustly(reference, specimen)), specimen)


def procrustes(specimens: np.ndarray, titles: Sequence[str]) -> np.ndarray:
    """Align (specimens, n, 3) centres with each other, by affine Procrustes analysis.

    The common frame has the specimens' median proportions, the handedness of most of them,
    its longest axis along x and its shortest along z.
    """
    reference = _first_reference(specimens, titles)
    for _ in range(3):
        aligned = np.array([align(specimen, reference) for specimen in specimens])
        reference = np.nanmedian(aligned, axis=0)

    maps = np.array([fit_affine_robustly(reference, s)[:3, :3] for s in specimens])
    _, stretches, directions = np.linalg.svd(maps)
    stretch = np.median(directions.mT @ (stretches[..., None] * directions), axis=0)
    centre = reference.mean(axis=0)
    axes = np.linalg.svd((reference - centre) @ stretch, full_matrices=False)[2][::-1]
    axes *= np.where(np.diag(axes) < 0, -1, 1)[:, None]
    if np.linalg.det(axes) * (np.sign(np.linalg.det(maps)).sum() + 0.5) < 0:
        axes[0] *= -1
    return (aligned - centre) @ stretch @ axes.T


def _first_reference(specimens: np.ndarray, titles: Sequence[str]) -> np.ndarray:
    """Return a typical specimen, completed from the others."""
    known = np.isfinite(specimens[..., 0])
    fullest = np.argsort(-known.sum(axis=1), kind="stable")[:7]

    def disagreement(one: int) -> float:
        residuals = [
            np.nanmedian(np.abs(align(specimens[other], specimens[one]) - specimens[one]))
            for other in fullest
            if other != one and can_align(specimens[other], specimens[one])
        ]
        return np.median(residuals) / spacing(specimens[one][known[one]]) if residuals else np.inf

    reference = specimens[min(fullest, key=disagreement)].copy()
    waiting = list(range(len(specimens)))
    while waiting:
        ready = [index for index in waiting if can_align(specimens[index], reference)]
        if not ready:
            raise InputError(
                f"{titles[waiting[0]]} shares too few names with the others to be aligned: "
                f"it needs {FEWEST_SHARED}, not all in one plane."
            )
        for index in ready:
            waiting.remove(index)
            new = np.isnan(reference[:, 0]) & known[index]
            if new.any():
                reference[new] = align(specimens[index], reference)[new]
    return reference


def can_align(one: np.ndarray, other: np.ndarray) -> bool:
    """Return whether the nuclei that both have are enough, in each, to fix an affine map."""
    shared = np.isfinite(one[:, 0] + other[:, 0])
    return shared.sum() >= FEWEST_SHARED and not (is_flat(one[shared]) or is_flat(other[shared]))


def padded(values: np.ndarray, count: int) -> np.ndarray:
    """Return (..., n, k) values as (..., count, k), with NaN for the further names."""
    widths = [(0, 0)] * (values.ndim - 2) + [(0, count - values.shape[-2]), (0, 0)]
    return np.pad(values, widths, constant_values=np.nan)


def inpaint(specimen: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Fill in the specimen's missing nuclei by a thin-plate warp of the complete reference."""
    missing = np.isnan(specimen[:, 0])
    if not missing.any():
        return specimen
    from scipy.interpolate import RBFInterpolator  # slow to import, and only training needs it

    unit = spacing(reference)
    warp = RBFInterpolator(
        reference[~missing] / unit,
        (specimen - reference)[~missing],
        kernel="linear",  # the thin-plate spline of three dimensions
        degree=0,
        smoothing=1.0,
        neighbors=_SPLINE_NEIGHBOURS,
    )
    filled = specimen.copy()
    filled[missing] = reference[missing] + warp(reference[missing] / unit)
    return filled
