"""An atlas as layers, as in Figure 2 of Kainmueller et al. 2014."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nucleonym.gui.ellipsoids import Ellipsoids

if TYPE_CHECKING:
    from nucleonym.atlas import Atlas

LayerData = tuple[Any, dict[str, Any], str]

ATLAS_KEY = "nucleonym atlas"
"""The key of the `Atlas` in the metadata of its Points layer."""


def atlas_layers(
    atlas: "Atlas",
    centres: np.ndarray | None = None,
    linear: np.ndarray | None = None,
    name: str | None = None,
) -> list[LayerData]:
    """Shape ellipsoids (if the atlas has sizes), position ellipsoids (1 sd) and named points.

    `centres` (N, 3) replaces the mean, with `atlas.instance(weights)` for example. `linear`
    (3, 3) maps the atlas's directions to those of `centres`, as when it is fitted to a worm.
    """
    centres = atlas.mean if centres is None else centres
    linear = np.eye(3) if linear is None else linear
    name = name or atlas.info.title
    along = _along_body(atlas.mean)

    def surface(kind: str, spreads: np.ndarray, rows: Any, **style: Any) -> LayerData:
        mesh = Ellipsoids(centres[rows], linear @ spreads[rows] @ linear.T).mesh(along[rows])
        style |= {"colormap": "turbo", "contrast_limits": (-0.08, 1.08), "shading": "smooth"}
        return mesh, {"name": f"{name} {kind}", **style}, "surface"

    layers = []
    sized = np.isfinite(atlas.radii).all(axis=1)
    if sized.any():
        # An atlas knows the lengths of a nucleus's axes but not their directions: the longest is
        # drawn along x.
        shapes = atlas.radii[:, ::-1, None] ** 2 * np.eye(3)
        layers.append(surface("shapes", shapes, sized, visible=False))
    layers.append(surface("positions", atlas.position_covariances, slice(None), opacity=0.75))

    spread = np.sqrt(np.trace(linear @ atlas.position_covariances @ linear.T, axis1=1, axis2=2))
    points = {
        "name": name,
        "features": {"name": list(atlas.names)},
        "size": float(np.median(spread)) / 2,
        "face_color": "white",
        "border_width": 0,
        "metadata": {ATLAS_KEY: atlas},
    }
    return [*layers, (centres, points, "points")]


def _along_body(centres: np.ndarray) -> np.ndarray:
    """(N,) from 0 at one end of the specimen's longest extent to 1 at the other."""
    position = centres[:, np.ptp(centres, axis=0).argmax()]
    return (position - position.min()) / np.ptp(position)
