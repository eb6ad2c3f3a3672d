"""Which names lie in the imaged part of a body. Distances are in spacings of the atlas."""

from itertools import compress

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import spacing
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.parameters import SEARCH
from nucleonym.naming.target import Target

_FEWEST_BEYOND = 4  # names past a boundary that show a cut; fewer are simply missing
_PAST = 2.0  # how far beyond the boundary such a name must be, in the atlas's scatters
_MARGIN, _BLURS = 0.3, 2.3  # a name on a cut is likelier out of view; unless the pose is rough
# The distances from each boundary within which a name may be cut off.
_AT_THE_END, _AT_THE_SIDE, _AT_THE_BORDER = 2.2, 1.1, 0.3
# The distance from the border, for a name that the nuclei also show to be cut off.
_NEAR_THE_BORDER = 2.0
_EXPLAINED = 0.8  # share of the lacking names that a cut at the side must account for


def past_the_ends(atlas: Atlas, places: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return how far each of (..., N, 3) places lies beyond the ends of (..., n, 3) nuclei.

    Both are in the atlas's frame. The (..., N) result is -inf where no end is cut.
    """
    along, shown = places[..., 2], seen[..., 2]
    first, last = shown.min(axis=-1, keepdims=True), shown.max(axis=-1, keepdims=True)
    return _past_cuts(np.stack([first - along, along - last], axis=-2) / atlas.spacing, atlas)


def past_the_sides(
    target: Target, centres: np.ndarray, scales: ArrayLike, past_ends: np.ndarray
) -> np.ndarray:
    """Return how far each of (..., N, 3) centres of the input lies outside the nuclei's hull.

    The edge of a stack is flat, and so is a face of that hull. `scales` holds the (...) physical
    lengths of one unit of the atlas. Names that are `past_ends` do not show a side to be cut.
    """
    normals, offsets = np.split(target.hull[: None if SEARCH.side_cuts else 0].astype("f4"), [3], 1)
    relative = ((centres - target.landmarks[0]) * target.nuclei.voxel_size).astype("f4")
    units = (target.atlas.spacing * np.expand_dims(scales, (-1, -2))).astype("f4")
    distances = (normals @ relative.mT + offsets) / units
    return _past_cuts(np.where(past_ends[..., None, :] < 0, distances, -np.inf), target.atlas)


def visibility(past: np.ndarray, atlas: Atlas, blur: float = 0.0) -> np.ndarray:
    """Return the probability that a name is in view, from how far it is expected past a cut.

    A pose that is known only within a `blur` shows a cut only that much further out.
    """
    return expit((_BLURS * blur - _MARGIN - past) / (0.6 * np.hypot(atlas.scatter, blur)))


def out_of_view(past_ends: np.ndarray, past_sides: np.ndarray, named: np.ndarray) -> np.ndarray:
    """Return which of N names have no nucleus because they are cut off, and not absent."""
    at_end = ~named & (past_ends > -_AT_THE_END)
    lacking = ~named & ~at_end
    at_side = lacking & (past_sides > -_AT_THE_SIDE)
    # A mutant may lack cells on its surface too, but then most of what it lacks is further in.
    is_cut = at_side.sum() > max(_EXPLAINED * lacking.sum(), 2 * _FEWEST_BEYOND)
    return at_end | (at_side & is_cut)


def beyond_frame(result: Annotation, shape: tuple[int, ...]) -> frozenset[str]:
    """Return `result.beyond_view`, knowing that a body leaves an image by its ends or borders."""
    atlas, nuclei, named = result.atlas, result.nuclei, result.nuclei.names != ""
    expected, seen = map(result.transform.to_atlas, (result.expected, nuclei.centres[named]))
    inside = np.minimum(result.expected + 0.5, np.subtract(shape, 0.5) - result.expected)
    depths = (inside * nuclei.voxel_size).min(axis=1) / spacing(nuclei.physical)
    suspected = np.isin(atlas.names, list(result.beyond_view))
    at_border = depths < np.where(suspected, _NEAR_THE_BORDER, _AT_THE_BORDER)
    at_end = past_the_ends(atlas, expected, seen) > -_AT_THE_END
    return frozenset(compress(atlas.names, at_end | at_border)).difference(nuclei.names)


def _past_cuts(distances: np.ndarray, atlas: Atlas) -> np.ndarray:
    """Return the greatest of (..., boundaries, N) signed distances, among boundaries that cut."""
    beyond = np.count_nonzero(distances > _PAST * atlas.scatter, axis=-1, keepdims=True)
    return distances.max(axis=-2, where=beyond >= _FEWEST_BEYOND, initial=-np.inf)
