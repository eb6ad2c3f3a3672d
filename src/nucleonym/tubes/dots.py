"""Finding bright or dark dots in each slice of a raw image, and separating those that touch."""

from functools import lru_cache

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nucleonym.errors import InputError
from nucleonym.progress import Listener, Progress, portion
from nucleonym.tubes.dot_size import TypicalDot, dot_strength, local_maxima, typical_dot
from nucleonym.tubes.planes import cleaned, imaged_part, pixel_noise
from nucleonym.tubes.settings import Polarity

_SPREAD = 1.25 ** np.arange(-2, 3)  # radii of single dots, against the typical one
_CLOSEST = 1.4  # typical radii between the centres of two dots
_WEAKEST = np.array([0.2, 0.4])  # of a typical dot's strength, in a clean and in a noisy image
_LONGEST = 2.5  # typical radii between two peaks of one dot


def find_dots(
    stack: np.ndarray,
    aspect: np.ndarray,
    polarity: Polarity,
    radius: float | None,
    on_progress: Listener,
) -> tuple[np.ndarray, TypicalDot]:
    """Return masks of the round cross-sections, numbered per slice, and the typical dot.

    `stack` has its slices first, and `aspect` is the sides of its pixels. The dots' contrast, their
    `radius` unless it is given and, for "auto", their polarity are found from the image.
    """
    signs = {"auto": (1, -1), "bright": (1,), "dark": (-1,)}.get(polarity)
    if signs is None:
        raise InputError(f"The dots must be auto, bright or dark, not {polarity!r}.")
    typical = typical_dot(stack, signs, radius, aspect, portion(on_progress, 0, 0.2))
    reach = round(2 * typical.depth)

    @lru_cache(2 * reach + 1)
    def blurs(index: int) -> np.ndarray:
        plane, size = typical.sign * cleaned(stack[index]), typical.radius / aspect
        smooth = ndimage.gaussian_filter(plane, size / 5)
        return np.array([plane, smooth, ndimage.gaussian_filter(smooth, 0.45 * size, truncate=3)])

    masks = np.zeros(stack.shape, np.uint16)
    for index, plane in enumerate(stack):
        on_progress(Progress("Finding dots", 0.2 + 0.8 * index / len(stack)))
        near = np.arange(max(0, index - reach), min(len(stack), index + reach + 1))
        weights = np.exp(-(((near - index) / max(typical.depth, 0.1)) ** 2) / 2, dtype=np.float32)
        window = np.array([blurs(z) for z in near])
        averaged = np.tensordot(weights / weights.sum(), window, 1)
        found = _segment(averaged, window[:, -1], typical, aspect) * imaged_part(plane)
        masks = masks.astype(
            np.promote_types(masks.dtype, np.min_scalar_type(found.max())), copy=False
        )
        masks[index] = found
    return masks, typical


def _segment(
    blurs: np.ndarray, nearby: np.ndarray, typical: TypicalDot, aspect: np.ndarray
) -> np.ndarray:
    """Return one slice's masks: the pixels nearest each dot that are over half its height.

    `blurs` are the slice as it is, without its grain, and without the texture of its dots.
    `nearby` are the slices around it, blurred like the last.
    """
    plane, smooth, blurred = blurs
    radius, noise = typical.radius, pixel_noise(plane)
    least = np.clip(6 * noise / radius, *_WEAKEST * typical.strength)
    strengths = np.array([dot_strength(plane, size, aspect) for size in radius * _SPREAD])
    strengths *= strengths > noise / (radius * _SPREAD[:, None, None])
    if not typical.depth:
        # Small scales are favoured, or two dots that touch would be seen as one large one.
        strengths /= _SPREAD[:, None, None]
    strength = strengths.max(axis=0)
    y, x = np.nonzero(local_maxima(strength, least))
    order = np.argsort(-strength[y, x], kind="stable")
    y, x = y[order], x[order]
    radii = radius * _SPREAD[strengths[:, y, x].argmax(axis=0)]
    centres = np.column_stack([y, x]) * aspect
    # A peak so close to a stronger one is a part of the same dot.
    strong, weak = KDTree(centres).query_pairs(radius * _SPREAD[-1], output_type="ndarray").T
    apart = np.linalg.norm(centres[strong] - centres[weak], axis=1)
    kept = np.setdiff1d(
        np.arange(len(y)), weak[apart < np.maximum(radii[strong], _CLOSEST * radius)]
    )
    y, x, radii = y[kept], x[kept], radii[kept]

    seeds = np.zeros(plane.shape, np.int32)
    if not len(kept):
        return seeds
    seeds[y, x] = np.arange(1, len(y) + 1)
    distances, closest = ndimage.distance_transform_edt(seeds == 0, aspect, return_indices=True)
    owners = seeds[tuple(closest)] - 1
    floor = ndimage.minimum_filter(smooth, np.ceil(4 * radius / aspect).astype(int))
    # The top may lie in another slice. This keeps a dot's out-of-focus glow out of its mask.
    tops = nearby[:, y, x].max(axis=0) if typical.depth else smooth[y, x]
    levels = (tops + floor[y, x]) / 2
    inside = (smooth > levels[owners]) & (distances < 1.7 * radii[owners])
    if typical.depth:
        owners = _dots_of_peaks(blurred, y, x, radius / aspect)[owners]
    return (owners + 1) * inside


def _dots_of_peaks(
    smooth: np.ndarray, y: np.ndarray, x: np.ndarray, radius: np.ndarray
) -> np.ndarray:
    """Return (n,) the dot of each peak. Peaks with no dip between them lie in one dot."""
    peaks = np.column_stack([y, x])
    a, b = KDTree(peaks / radius).query_pairs(_LONGEST, output_type="ndarray").T
    lines = np.rint(np.linspace(peaks[a], peaks[b], 9)).astype(int)
    profiles = smooth[lines[..., 0], lines[..., 1]]
    joined = profiles[2:-2].min(axis=0) > (profiles[0] + profiles[-1]) / 2
    graph = coo_array((np.ones(joined.sum()), (a[joined], b[joined])), (len(y), len(y)))
    return connected_components(graph, directed=False)[1]
