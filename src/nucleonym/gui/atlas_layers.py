"""An atlas as layers, as in Figure 2 of Kainmueller et al. 2014."""

from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from nucleonym.gui.ellipsoids import Ellipsoids

if TYPE_CHECKING:
    from napari.components import ViewerModel

    from nucleonym.atlas import Atlas

LayerData = tuple[Any, dict[str, Any], str]

ATLAS_KEY = "nucleonym atlas"
"""The key of the `Atlas` in the metadata of its Points layer. Its surfaces hold None there."""
DRAWING_KEY = "nucleonym atlas drawing"
"""The key of a value that all layers of one drawing of an atlas share."""

_GAP = 1.0  # the gap between an image and an atlas, in widths of the atlas


def atlas_layers(
    atlas: "Atlas",
    centres: np.ndarray | None = None,
    linear: np.ndarray | None = None,
    name: str | None = None,
) -> list[LayerData]:
    """Return an atlas's layers: shape ellipsoids (if it has sizes), position ellipsoids and names.

    Position ellipsoids are at one standard deviation. `centres` (N, 3) replaces the mean, with
    `atlas.instance(weights)` for example. `linear` (3, 3) maps the atlas's directions to those of
    `centres`, as when it is fitted to a worm.
    """
    whole, name, drawing = atlas, name or atlas.info.title, {DRAWING_KEY: uuid4()}
    if whole.development is not None:  # Its cells are never all alive at once.
        atlas = whole.at(int(whole.development.times[-1] / 2))
    centres = atlas.mean if centres is None else centres
    kinds = atlas_ellipsoids(atlas, centres, np.eye(3) if linear is None else linear)
    along = atlas.mean[:, np.ptp(atlas.mean, axis=0).argmax()]
    margin = 0.08 * np.ptp(along)  # the ends of the colour map are nearly black

    layers: list[LayerData] = []
    for kind, ellipsoids in kinds.items():
        surface = {
            "name": f"{name}: {kind}",
            "colormap": "turbo",
            "contrast_limits": (along.min() - margin, along.max() + margin),
            "shading": "smooth",
            "visible": not layers,
            "metadata": {ATLAS_KEY: None} | drawing,
        }
        layers.append((ellipsoids.mesh(along), surface, "surface"))
    points = {
        "name": name,
        "features": {"name": list(atlas.names)},
        "size": 0.35 * next(iter(kinds.values())).typical_radius,
        "face_color": "#33bfff",
        "border_width": 0,
        "metadata": {ATLAS_KEY: whole} | drawing,
    }
    return [*layers, (centres, points, "points")]


def beside_the_data(viewer: "ViewerModel", centres: np.ndarray) -> dict[str, Any]:
    """Return the layer options that put an atlas below all other layers, at their size.

    An atlas has a frame of its own. In that, slices of its ellipsoids would litter an image.
    """
    others = [layer for layer in viewer.layers if ATLAS_KEY not in layer.metadata]
    others = [layer for layer in others if layer.ndim >= 3]
    if not others:
        return {}
    low, high = viewer.layers.get_extent(others).world[:, -3:]
    scale = (high - low).max() / np.ptp(centres, axis=0).max() or 1.0
    translate = (low + high) / 2 - scale * (centres.min(axis=0) + centres.max(axis=0)) / 2
    translate[1] = high[1] + scale * (_GAP * np.ptp(centres[:, 1]) - centres[:, 1].min())
    return {"units": others[0].units[-3:], "scale": (scale,) * 3, "translate": translate}


def atlas_ellipsoids(
    atlas: "Atlas", centres: np.ndarray, linear: np.ndarray
) -> dict[str, Ellipsoids]:
    """Return the ellipsoids of the "shapes", if the atlas has sizes, and of the "positions"."""
    spreads = {"positions": atlas.position_covariances}
    if np.isfinite(atlas.radii).any():
        # An atlas knows the lengths of a nucleus's axes but not their directions, so the longest
        # is drawn along x.
        spreads = {"shapes": np.nan_to_num(atlas.radii)[:, ::-1, None] ** 2 * np.eye(3)} | spreads
    return {kind: Ellipsoids(centres, linear @ s @ linear.T) for kind, s in spreads.items()}
