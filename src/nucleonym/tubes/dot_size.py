"""The typical dot of a raw image: its polarity, radius and strength."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from skimage.filters import difference_of_gaussians
from skimage.transform import downscale_local_mean

from nucleonym.errors import InputError
from nucleonym.progress import Listener, Progress
from nucleonym.tubes.planes import cleaned, imaged_part, pixel_noise

_RADII = 1.5 * 1.25 ** np.arange(17)  # in pixels: 1.5 to 53
_CROP = 384  # side of the crops from which they are judged
_SLICES = 8
_TILES = 4  # along each side of a crop
_ALIKE = 0.7  # the correlation of two slices through the same dots
_LAGS = 5


@dataclass(frozen=True)
class TypicalDot:
    """The polarity, size and strength that most of an image's dots share."""

    sign: int
    """The polarity: 1 for bright dots and -1 for dark ones."""
    radius: float
    """The dot's radius, in pixels."""
    strength: float
    """The value of `dot_strength` at the dot's centre."""
    depth: float
    """The sd, in slices, of a blur along the stack that keeps the dots; 0 if slices differ."""


def typical_dot(
    stack: np.ndarray,
    signs: tuple[int, ...],
    radius: float | None,
    aspect: np.ndarray,
    on_progress: Listener,
) -> TypicalDot:
    """Find the polarity and, unless it is given, the radius at which dots stand out most."""
    step = max(2, min(stack.shape[1:]) // 128)
    spreads = np.array([cleaned(plane[::step, ::step]).std() for plane in stack])
    busiest = np.argsort(-spreads)[: max(_SLICES // 2, len(stack) // 2)]
    slices = np.sort(busiest)[:: -(-len(busiest) // _SLICES)]
    imaged = np.any([imaged_part(stack[z]) for z in slices], axis=0)
    for rows, columns in ndimage.find_objects(imaged.view(np.uint8)):
        stack = stack[:, rows, columns]
    planes = [cleaned(stack[z]) for z in slices]
    boxes = [_busiest_box(plane) for plane in planes]
    crops = _without_outliers(np.array([p[box] for p, box in zip(planes, boxes, strict=True)]))
    noises = [pixel_noise(crop) for crop in crops]
    fitting = _RADII[: max(1, np.sum(min(stack.shape[1:]) > 4 * _RADII))]
    radii = fitting.tolist() if radius is None else [radius]

    @cache
    def survey(sign: int, index: int) -> tuple[float, float]:
        """Return how well dots of this sign and radius stand out, and their typical strength."""
        size = radii[index]
        peaks, heights = np.hstack(
            [
                _spots(sign * crop, size, aspect, noise)
                for crop, noise in zip(crops, noises, strict=True)
            ]
        )
        # The holes between packed dots are round too, but do not stand out of the background.
        # Weighting by area outvotes grain, and the power of the strength outvotes clusters.
        votes = np.clip(heights, 0, peaks) ** 4
        if not votes.any():
            return 0, 0
        strength = np.quantile(peaks, 0.5, weights=np.sqrt(votes), method="inverted_cdf")
        return votes.sum() * size**2, float(strength)

    merits: dict[tuple[int, int], tuple[float, float]] = {}
    for index in range(0, len(radii), 2):
        on_progress(Progress("Measuring dots", index / len(radii)))
        merits |= {(sign, index): survey(sign, index) for sign in signs}
    sign, coarse = max(merits, key=merits.__getitem__)
    if not merits[sign, coarse][0]:
        raise InputError("The image shows no dots: it is blank, or has no round spots.")
    curve = np.array([survey(sign, index) for index in range(min(len(radii), coarse + 2))])
    index = _best_scale(curve[:, 0], curve[:, 1], radii, sign * crops)
    depth = _slices_alike(stack, slices, boxes, radii[index] / aspect, curve[index, 1]) / 3
    if not depth:
        # Without other slices to help, dots that touch are told apart best at a smaller radius.
        index = max(index, max(0, index - 1), key=lambda index: curve[index, 0] / radii[index])
    return TypicalDot(sign, radii[index], float(curve[index, 1]), depth)


def _best_scale(
    merits: np.ndarray, strengths: np.ndarray, radii: list[float], crops: np.ndarray
) -> int:
    """Return the index of the best radius, or of a smaller one if its dots pack the large spots."""
    best = int(merits.argmax())
    areas = merits / np.maximum(strengths / strengths[best], 1e-9) ** 4
    for index in 1 + np.flatnonzero(np.diff(np.sign(np.diff(merits[:best]))) < 0):
        packed = areas[index] > 0.2 * areas[best] and merits[index] > 0.1 * merits[best]
        if packed and strengths[index] > 1.3 * _grain(crops, round(radii[index]) + 1):
            return int(index)
    return best


def _grain(crops: np.ndarray, lag: int) -> float:
    """Return the median difference of pixels `lag` apart, in the darker half of the crops."""
    around = ndimage.uniform_filter(crops, (1, 8 * lag, 8 * lag))[..., lag:]
    steps = np.abs(crops[..., lag:] - crops[..., :-lag])
    return float(np.median(steps[around <= np.median(around)]))


def dot_strength(plane: np.ndarray, radius: float, aspect: np.ndarray) -> np.ndarray:
    """Return how like a bright disc's centre each pixel is: the root of the Hessian determinant.

    Unlike the Laplacian, it is blind to edges and to the ridges between dots of the other sign.
    """
    sigma = radius / np.sqrt(2) / aspect
    s = np.pad(ndimage.gaussian_filter(plane, sigma, truncate=3.5), 1, mode="edge")
    yy = s[2:, 1:-1] + s[:-2, 1:-1] - 2 * s[1:-1, 1:-1]
    xx = s[1:-1, 2:] + s[1:-1, :-2] - 2 * s[1:-1, 1:-1]
    yx = (s[2:, 2:] + s[:-2, :-2] - s[2:, :-2] - s[:-2, 2:]) / 4
    return np.sqrt(np.maximum(yy * xx - yx * yx, 0) * float(sigma.prod()) ** 2) * (yy < 0)


def local_maxima(strength: np.ndarray, least: float) -> np.ndarray:
    """Return a mask of the pixels where `strength` peaks above `least`."""
    return (strength > least) & (strength == ndimage.maximum_filter(strength, 3))


def _busiest_box(plane: np.ndarray) -> tuple[slice, slice]:
    rows, columns = (
        np.linspace(0, max(0, side - _CROP), 1 + 2 * side // _CROP).astype(int)
        for side in plane.shape
    )
    boxes = [np.s_[y : y + _CROP, x : x + _CROP] for y in rows for x in columns]
    return max(boxes, key=lambda box: plane[box][::2, ::2].std())


def _without_outliers(crops: np.ndarray) -> np.ndarray:
    """Subtract each crop's background, and clip so that a bead counts no more than a dot."""
    crops = crops - np.median(crops, axis=(1, 2), keepdims=True)
    rows, columns = (np.arange(0, side, -(-side // _TILES)) for side in crops.shape[1:])
    tiles = np.maximum.reduceat(np.maximum.reduceat(np.abs(crops), rows, 1), columns, 2)
    limit = 1.5 * float(np.quantile(tiles[tiles > 0], 0.6)) if tiles.any() else 0
    return crops.clip(-limit, limit)


def _spots(crop: np.ndarray, radius: float, aspect: np.ndarray, noise: float) -> np.ndarray:
    """Return (2, n) the strength of each spot of this radius, and its height over background."""
    factor = max(1, int(radius / 3))
    crop = _binned(crop, factor)
    strength = dot_strength(crop, radius / factor, aspect)
    # The strength of pixel noise alone rarely reaches this.
    spots = local_maxima(strength, noise / radius)
    spots[[0, -1]] = spots[:, [0, -1]] = False  # mirrored at the edge, anything looks like a dot
    heights = ndimage.gaussian_filter(crop, radius / factor / 3 / aspect)
    return np.array([strength[spots], heights[spots]], float)


def _binned(crop: np.ndarray, factor: int) -> np.ndarray:
    padded = np.pad(crop, [(0, -side % factor) for side in crop.shape], "edge")
    return downscale_local_mean(padded, factor) if factor > 1 else crop


def _slices_alike(
    stack: np.ndarray,
    slices: np.ndarray,
    boxes: list[tuple[slice, slice]],
    radius: np.ndarray,
    strength: float,
) -> int:
    """Return the greatest lag, in slices, at which the dots still resemble those in `slices`."""
    factor = max(1, int(radius.min() / 2))

    def dots(crop: np.ndarray) -> np.ndarray:
        band = difference_of_gaussians(
            _binned(cleaned(crop), factor), radius / factor / 2, radius / factor
        )
        band = np.tanh(band / strength).ravel()
        return band / (np.linalg.norm(band) or 1)

    own = [dots(stack[z][box]) for z, box in zip(slices, boxes, strict=True)]
    lags = min(_LAGS, len(stack) // 2)
    for lag in range(1, lags + 1):
        others = np.where(slices + lag < len(stack), slices + lag, slices - lag)
        alike = [dots(stack[z][box]) @ a for z, box, a in zip(others, boxes, own, strict=True)]
        if np.median(alike) < _ALIKE:
            return lag - 1
    return lags
