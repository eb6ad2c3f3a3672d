"""Where cells lie in a straightened body, and the outline around them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import ConvexHull

from nucleonym.atlas import Atlas, cells
from nucleonym.atlas.alignment import spacing
from nucleonym.naming.annotation import Annotation

AXES = ["along", "up", "right"]
"""The directions toward the tail, toward the back and toward the animal's right."""
VIEWS = {"side": "up", "above": "right"}
"""The axis that points up the page in each view. The head is always on the left."""


class Anatomy(NamedTuple):
    """A straightened body. All lengths are in `unit`."""

    places: pd.DataFrame
    """The `AXES` of each named cell, by its name."""
    hull: pd.DataFrame
    """The `AXES` of the points that the outline encloses."""
    spacing: float
    """The usual distance between neighbouring nuclei."""
    unit: str

    def outline(self, view: str, margin: float) -> np.ndarray:
        """Return the (k, 2) convex outline in one of the `VIEWS`, `margin` spacings outside."""
        turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        circle = margin * self.spacing * np.column_stack([np.cos(turn), np.sin(turn)])
        points = (self.hull[["along", VIEWS[view]]].to_numpy()[:, None] + circle).reshape(-1, 2)
        return points[ConvexHull(points).vertices]

    def limits(self, margin: float) -> pd.DataFrame:
        """Return the least and the greatest of each of the `AXES`, `margin` spacings outside."""
        reach = margin * self.spacing
        return pd.DataFrame([self.hull.min() - reach, self.hull.max() + reach])


def atlas_anatomy(annotation: Annotation) -> Anatomy:
    """Return the body of a result's atlas, at the size of that result."""
    atlas, (pixel, unit) = annotation.atlas_at_stage, _unit(annotation)
    stretch = annotation.affine[:3, :3] @ atlas.body.axes[0] * annotation.nuclei.voxel_size
    places = _atlas_places(atlas).drop(list(atlas.info.inpainted)) * np.linalg.norm(stretch) / pixel
    return Anatomy(places, places, spacing(places.to_numpy()), unit)


def own_anatomy(annotation: Annotation) -> Anatomy:
    """Return the body of one result. Its outline also holds the places of missing cells."""
    posture, names, matrix = annotation.posture, annotation.nuclei.names, to_anatomy(annotation)
    named = posture.from_input(annotation.nuclei.centres[names != ""]) @ matrix
    is_missing = np.isin(annotation.atlas.names, annotation.missing)
    hull = np.vstack([named, posture.from_input(annotation.expected[is_missing]) @ matrix])
    places = pd.DataFrame(named, names[names != ""], AXES)
    return Anatomy(places, pd.DataFrame(hull, columns=AXES), spacing(hull), _unit(annotation)[1])


def to_anatomy(annotation: Annotation) -> np.ndarray:
    """Return the (3, 3) matrix that takes rows of a result's straightened z, y, x to the `AXES`.

    It undoes the reflection of a mirror image, so that left and right are the animal's own.
    """
    atlas = annotation.atlas_at_stage
    across = annotation.posture.from_input(annotation.transform.to_input(atlas.mean))[:, 0]
    agreement = np.cov(across, _atlas_places(atlas)["right"])[0, 1]
    matrix = np.array([[0, 0, np.copysign(1, agreement)], [0, -1, 0], [1, 0, 0]])
    return matrix / _unit(annotation)[0]


def _atlas_places(atlas: Atlas) -> pd.DataFrame:
    head, dorsal = atlas.body.axes
    axes = np.column_stack([-head, dorsal, np.cross(head, dorsal)])
    places = pd.DataFrame(atlas.mean @ axes, list(atlas.names), AXES)
    # An atlas that was learned from mirror images is one itself, and only its names tell.
    is_mirrored = np.diff(places["right"].to_numpy()[cells.left_and_right(atlas.names)]).sum() < 0
    return places * [1, 1, -1 if is_mirrored else 1]


def _unit(annotation: Annotation) -> tuple[float, str]:
    """Return the length of the scale bar's unit in the result's physical units, and its name."""
    if annotation.source.unit:
        return 1.0, annotation.source.unit
    pixel = float(annotation.nuclei.voxel_size[-1])
    return pixel, "table units" if annotation.masks is None else "pixels"
