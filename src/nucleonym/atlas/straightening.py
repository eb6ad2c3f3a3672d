"""Straightening named specimens of a slender body, so that affine maps can align them.

Arrays are physical, with a row for each name, and NaN where a specimen lacks it.
"""

import numpy as np
from scipy import ndimage

from nucleonym.atlas.alignment import align, fit_affine, is_elongated, is_flat, spacing, transform
from nucleonym.posture import Posture, geodesic_midline, ordered_midline, refit_posture

_FEWEST = 20  # nuclei that can show a midline
_ROLL_BLUR = 10  # nuclei along the body
_CUT = 0.02  # share of the names past the end of a specimen that shows it to be a part
# These lengths are in spacings.
_RADIUS = 2.0  # a body's radius, which only sets how smooth a midline is
_STRAIGHT = 0.8  # the sideways distance within which 80% of a straight specimen's nuclei align
_MARGIN = 2.0  # the distance before a cut from which a name may lie beyond it


def straightened(specimens: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Return (s, n, 3) centres with bent or twisted specimens straightened, keeping handedness.

    The (n, 3) `reference` lies along x; by default it is made from the specimens. Straight
    specimens, and those of a body that is not slender, stay as they are.
    """
    reference = _reference(specimens) if reference is None else reference
    if reference is None or not is_elongated(reference[np.isfinite(reference[:, 0])]):
        return specimens
    return np.array([_straight_like(specimen, reference) for specimen in specimens])


def self_straightened(points: np.ndarray) -> np.ndarray:
    """Return (n, 3) points in the frame of their own midline, which needs no atlas and no names."""
    if is_flat(points) or not (radius := _RADIUS * spacing(points)):
        return points
    midline = geodesic_midline(points, radius)
    if (found := float(np.median(midline.radii)) / 1.5) > 1.5 * radius:
        midline = geodesic_midline(points, found)
    return midline.from_input(points)


def in_view(aligned: np.ndarray) -> np.ndarray:
    """Return (s, n) whether each name lies in the stretch of the body that each specimen shows."""
    typical = np.nanmean(aligned, axis=0)
    if not is_elongated(typical):
        return np.ones(aligned.shape[:2], bool)
    along, margin = typical[:, 2], _MARGIN * spacing(typical)
    shown = np.where(np.isfinite(aligned[..., 0]), along, np.nan)
    first, last = np.nanmin(shown, axis=1)[:, None], np.nanmax(shown, axis=1)[:, None]
    visible = np.ones(shown.shape, bool)
    for beyond in (first - along, along - last):
        is_cut = (beyond > 0).mean(axis=1, keepdims=True) > _CUT
        visible &= ~is_cut | (beyond < -margin)
    return visible


def fit_posture(model: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, Posture]:
    """Return the affine map and the posture that take a model along x to the same (n, 3) nuclei.

    A few of them may be misnamed.
    """
    unit = spacing(points)
    posture = ordered_midline(points, model[:, 2] * unit / spacing(model), _RADIUS * unit)
    straight = posture.from_input(points)
    order = np.argsort(straight[:, 2])
    straight, model, points = straight[order], model[order], points[order]
    # The roll is the phase of the local correlation of cross-sections, mirrored or not.
    sections = model[:, :2] - ndimage.gaussian_filter1d(model[:, :2], 2 * _ROLL_BLUR, axis=0)
    products = [sections @ [1, sign * 1j] * (straight[:, :2] @ [1, -1j]) for sign in (1, -1)]
    correlations = ndimage.gaussian_filter1d(products, _ROLL_BLUR, axis=1)
    rolls = np.unwrap(np.angle(max(correlations, key=lambda each: np.abs(each).sum())))
    posture = posture.rolled(np.interp(posture.positions, straight[:, 2], rolls))
    straight, weights = posture.from_input(points), np.ones(len(points))
    for _ in range(4):
        affine = fit_affine(model, straight, weights)
        posture, straight = refit_posture(posture, transform(affine, model), straight, weights)
        errors = np.linalg.norm(straight - transform(affine, model), axis=1)
        weights = 1 / (1 + (errors / (3 * np.median(errors) + 1e-12)) ** 4)
    return affine, posture


def _reference(specimens: np.ndarray) -> np.ndarray | None:
    """Return the most outstretched of the fullest specimens along x, completed from the others."""
    known = np.isfinite(specimens[..., 0])
    counts = known.sum(axis=1)
    if counts.max() < _FEWEST:
        return None
    fullest = np.flatnonzero(counts >= 0.9 * counts.max())
    spreads = np.array([np.linalg.eigvalsh(np.cov(specimens[k, known[k]].T)) for k in fullest])
    reference = _along_x(specimens[fullest[np.argmin(spreads[:, 1] / (spreads[:, 2] + 1e-300))]])
    for _ in specimens:
        lacking = np.isnan(reference[:, 0])
        gains = (known & lacking).sum(axis=1) * ((known & ~lacking).sum(axis=1) >= _FEWEST)
        if gains.max() < _FEWEST:
            break
        reference[lacking] = align(_along_x(specimens[gains.argmax()]), reference)[lacking]
    return reference


def _along_x(specimen: np.ndarray) -> np.ndarray:
    known, result = np.isfinite(specimen[:, 0]), specimen.copy()
    points = specimen[known]
    if (straight := self_straightened(points)) is not points:
        is_straight = _bend(points, straight) < _STRAIGHT
        result[known] = align(points, straight) if is_straight else straight
    return result


def _straight_like(specimen: np.ndarray, reference: np.ndarray) -> np.ndarray:
    known = np.isfinite(specimen[:, 0])
    shared = known & np.isfinite(reference[:, 0])
    points, model = specimen[shared], reference[shared]
    if len(points) < _FEWEST or is_flat(points) or not spacing(points):
        return specimen
    if (bend := _bend(points, model)) < _STRAIGHT:
        return specimen
    result = specimen.copy()
    result[known] = fit_posture(model, points)[1].from_input(specimen[known])
    # A specimen that is merely untidy, or misnamed, gains little.
    return result if _bend(result[shared], model) < 0.8 * bend else specimen


def _bend(points: np.ndarray, model: np.ndarray) -> float:
    """Return how many spacings across the body the points stay from the model once aligned."""
    across = (align(points, model) - model)[:, :2]
    return float(np.quantile(np.hypot(*across.T), 0.8)) / spacing(model)
