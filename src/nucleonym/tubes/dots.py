"""Finding bright or dark dots in each slice of a raw image, and separating those that touch."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from nucleonym.errors import InputError
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.tubes.segments import SliceGeometry, as_stack
from nucleonym.tubes.settings import Polarity

_SIZES = 1.5 * 1.25 ** np.arange(14)  # radii that are tried, in pixels: 1.5 to 27
_SPREAD = 1.25 ** np.arange(-2, 3)  # and those of single dots, against the typical one
_CLOSEST = 1.4  # typical radii between the centres of two dots
_SURVEY = 384  # side of the crops from which size and polarity are judged


def find_dots(
    image: ArrayLike,
    polarity: Polarity = "auto",
    *,
    radius: float | None = None,
    axis: int = 0,
    voxel_size: ArrayLike | None = None,
    on_progress: Listener = ignore,
) -> np.ndarray:
    """Masks of the round cross-sections in each slice, with ids that count per slice.

    The dots' contrast, their `radius` in pixels unless it is given and, for "auto", whether they
    are "bright" or "dark" are found from the image.
    """
    signs = {"auto": (1, -1), "bright": (1,), "dark": (-1,)}.get(polarity)
    if signs is None:
        raise InputError(f"The dots must be auto, bright or dark, not {polarity!r}.")
    geometry = SliceGeometry.of(axis, voxel_size)
    stack = as_stack(image, geometry.axis)
    fitting = _SIZES[: max(1, np.sum(min(stack.shape[1:]) > 4 * _SIZES))]
    sizes = fitting if radius is None else np.array([radius])
    sign, radius, least = _survey(stack, signs, sizes, geometry.aspect, on_progress)
    masks = np.zeros(stack.shape, np.uint16)
    for index, plane in enumerate(stack):
        on_progress(Progress("Finding dots", 0.2 + 0.8 * index / len(stack)))
        found = _segment(sign * plane.astype(np.float32), radius, least, geometry.aspect)
        masks = masks.astype(
            np.promote_types(masks.dtype, np.min_scalar_type(found.max())), copy=False
        )
        masks[index] = found
    return np.moveaxis(masks, 0, geometry.axis)


def _survey(
    stack: np.ndarray,
    signs: tuple[int, ...],
    sizes: np.ndarray,
    aspect: np.ndarray,
    on_progress: Listener,
) -> tuple[int, float, float]:
    """The sign and radius at which dots stand out most, and the least strength of a real one."""
    busiest = np.argsort([-plane[::2, ::2].std() for plane in stack])
    crops = [
        _busiest_crop(stack[index])
        for index in busiest[: len(stack) // 2 + 1 : len(stack) // 5 + 1]
    ]
    best = 0.0, 1, 0.0, np.empty(0)
    for index, radius in enumerate(sizes):
        on_progress(Progress("Measuring dots", 0.2 * index / len(sizes)))
        for sign in signs:
            peaks, heights = np.hstack([_spots(sign * crop, radius, aspect) for crop in crops])
            # The holes between packed dots are round too, but do not stand out of the background.
            # The power lets many real dots outweigh both countless specks and one large blur.
            merit = float((np.clip(heights, 0, peaks) ** 4).sum())
            if merit > best[0]:
                best = merit, sign, radius, peaks
    merit, sign, radius, peaks = best
    if merit == 0:
        raise InputError("The image shows no dots: it is blank, or has no round spots.")
    typical = np.quantile(peaks, 0.5, weights=peaks**2, method="inverted_cdf")
    return sign, radius, 0.4 * float(typical)


def _busiest_crop(plane: np.ndarray) -> np.ndarray:
    starts = [range(0, max(1, side - _SURVEY // 2), _SURVEY // 2) for side in plane.shape]
    crops = (plane[y : y + _SURVEY, x : x + _SURVEY] for y in starts[0] for x in starts[1])
    return max(crops, key=np.std).astype(np.float32)


def _spots(crop: np.ndarray, radius: float, aspect: np.ndarray) -> np.ndarray:
    """(2, n) the strength of each spot of this radius, and its height over the background."""
    strength, noise = _strength(crop, radius, aspect), _noise(crop) / radius
    spots = _peaks(strength, noise)
    return np.array([strength[spots], crop[spots] - np.median(crop[::3, ::3])], float)


def _noise(plane: np.ndarray) -> float:
    """The strength that pixel noise alone rarely reaches at radius 1; it falls as 1 / radius."""
    return float(np.median(np.abs(np.diff(plane[::2]))))


def _strength(plane: np.ndarray, radius: float, aspect: np.ndarray) -> np.ndarray:
    """How much each pixel is the centre of a bright disc: the root of the Hessian's determinant.

    Unlike the Laplacian, it is blind to edges and to the ridges between dots of the other sign.
    """
    sigma = radius / np.sqrt(2) / aspect
    s = np.pad(ndimage.gaussian_filter(plane, sigma, truncate=3.5), 1, mode="edge")
    yy = s[2:, 1:-1] + s[:-2, 1:-1] - 2 * s[1:-1, 1:-1]
    xx = s[1:-1, 2:] + s[1:-1, :-2] - 2 * s[1:-1, 1:-1]
    yx = (s[2:, 2:] + s[:-2, :-2] - s[2:, :-2] - s[:-2, 2:]) / 4
    return np.sqrt(np.maximum(yy * xx - yx * yx, 0) * float(sigma.prod()) ** 2) * (yy < 0)


def _peaks(strength: np.ndarray, least: float) -> np.ndarray:
    return (strength > least) & (strength == ndimage.maximum_filter(strength, 3))


def _segment(plane: np.ndarray, radius: float, least: float, aspect: np.ndarray) -> np.ndarray:
    """Each dot gets the pixels nearest to it that are over half way up from its surroundings."""
    noise = _noise(plane)
    strengths = np.array([_strength(plane, size, aspect) for size in radius * _SPREAD])
    strengths *= strengths > noise / (radius * _SPREAD[:, None, None])
    # Small scales are favoured, or two dots that touch would be seen as one large one.
    strengths /= _SPREAD[:, None, None]
    strength = strengths.max(axis=0)
    y, x = np.nonzero(_peaks(strength, least))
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
    smooth = ndimage.gaussian_filter(plane, radius / 5 / aspect)
    floor = ndimage.minimum_filter(smooth, np.ceil(4 * radius / aspect).astype(int))
    levels = (smooth[y, x] + floor[y, x]) / 2
    return (owners + 1) * ((smooth > levels[owners]) & (distances < 1.7 * radii[owners]))
