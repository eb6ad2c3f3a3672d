"""Which names lie in the imaged part of a body."""

from itertools import compress

import numpy as np
from scipy.spatial import ConvexHull
from scipy.special import expit

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import spacing
from nucleonym.naming.anatomy import is_slender
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.transform import Transform

SURELY_IN_VIEW = 0.98
"""Below this, a name without a nucleus is likelier cut off than missing."""

_EXPLAINED = 0.8  # share of the lacking names that a lengthwise cut must account for
_NEAR_BORDER = 2.0  # spacings
_FEWEST_BEYOND = 4  # names past a boundary that show a cut; fewer are simply missing
_MARGIN, _SOFTNESS = 0.3, 0.2  # in spacings; a nucleus on the cut may lie on either side


def window_visibility(atlas: Atlas, expected: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(N,) the probability that each name lies between the ends of what is `seen`.

    Both are in the atlas's frame.
    """
    if not len(seen):
        return np.ones(len(expected))
    beyond = np.column_stack([seen[:, 2].min() - expected[:, 2], expected[:, 2] - seen[:, 2].max()])
    return _within_cuts(beyond / (2 * atlas.spacing), np.ones(len(expected), bool))


def visibility(
    atlas: Atlas, transform: Transform, expected: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """The same, also for a slender body that leaves the frame or the stack by its side.

    Such a cut is flat in the input, and so is a face of the convex hull of what is seen.
    """
    visible = window_visibility(atlas, expected, seen)
    if not is_slender(atlas) or not 5 <= len(seen) < visible.sum() - 2 * _FEWEST_BEYOND:
        return visible
    to_spacings = np.abs(np.linalg.det(transform.jacobians(seen[:1])[0])) ** (-1 / 3)
    places, hull = (to_spacings / atlas.spacing * transform.to_input(p) for p in (expected, seen))
    faces = ConvexHull(hull, qhull_options="QJ").equations
    within = np.minimum(visible, _within_cuts(places @ faces[:, :3].T + faces[:, 3], visible > 0.5))
    # A mutant may lack cells on its surface too, but then most of what it lacks is further in.
    is_cut = (visible - within).sum() > _EXPLAINED * (visible.sum() - len(seen))
    return within if is_cut else visible


def beyond_frame(result: Annotation, shape: tuple[int, ...]) -> frozenset[str]:
    """`result.beyond_view`, knowing that a body can leave an image only by its ends or borders."""
    atlas, nuclei, named = result.atlas, result.nuclei, result.nuclei.names != ""
    if not is_slender(atlas):
        return result.beyond_view
    expected, seen = map(result.transform.to_atlas, (result.expected, nuclei.centres[named]))
    inside = np.minimum(result.expected + 0.5, np.subtract(shape, 0.5) - result.expected)
    depths = (inside * nuclei.voxel_size).min(axis=1) / spacing(nuclei.physical)
    near_border = np.where(np.isin(atlas.names, list(result.beyond_view)), _NEAR_BORDER, _MARGIN)
    beyond = (window_visibility(atlas, expected, seen) < SURELY_IN_VIEW) | (depths < near_border)
    return frozenset(compress(atlas.names, beyond)).difference(nuclei.names)


def _within_cuts(beyond: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
    """From (N, boundaries) signed distances; only `witnesses` count toward showing a cut."""
    cuts = (beyond[witnesses] > _MARGIN).sum(axis=0) >= _FEWEST_BEYOND
    return expit(-(beyond[:, cuts].max(axis=1, initial=-np.inf) + _MARGIN) / _SOFTNESS)
