"""Segmentation hypotheses as layers, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Points
from napari.utils import Colormap

from nucleonym import detection
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.ellipsoids import Ellipsoids
from nucleonym.gui.layer_input.tables import nuclei_of
from nucleonym.nuclei import Nuclei
from nucleonym.specimen import Specimen

SEARCH_KEY = "nucleonym hypotheses"
"""The key of the `HypothesisSearch` in the metadata of a Points layer of hypotheses."""
# The dark end of the usual maps cannot be seen on a black image.
_COLORMAP = Colormap(["#6a7bff", "#21c7a8", "#fde725"], name="nucleonym score")

_MOST_SURFACES = 800
_OPACITY = 0.06  # a line of sight through the head crosses a dozen surfaces


@dataclass(frozen=True, eq=False)
class HypothesisSearch:
    """What naming needs to go on from a layer of hypotheses as it would from their image."""

    specimen: Specimen
    """The specimen, with its hypotheses in the layer's order and numbered as they were found."""
    radius: float
    image_id: object
    """The `unique_id` of the image's layer."""

    def __deepcopy__(self, memo: Any) -> "HypothesisSearch":
        return self  # napari copies the metadata of a layer that is duplicated

    def as_edited(self, layer: Points) -> Specimen:
        """Return the specimen with its hypotheses as the user has edited them."""
        assert self.specimen.hypotheses is not None
        kept = self.specimen.hypotheses.take(layer.features["hypothesis"].to_numpy(int))
        kept = kept.replace(centres=nuclei_of(layer).centres)
        kept = kept.take(np.argsort(kept.ids, kind="stable"))
        return self.specimen.replace(hypotheses=kept.replace(ids=np.arange(1, len(kept) + 1)))

    def deleted_among(self, nuclei: Nuclei, kept: Nuclei) -> list[int]:
        """Return the ids of nuclei that were found again where the user deleted hypotheses."""
        from scipy.spatial import KDTree

        assert self.specimen.hypotheses is not None
        before, after = (
            KDTree(each.physical).query(nuclei.physical)[0] < self.radius / 2
            for each in (self.specimen.hypotheses, kept)
        )
        return nuclei.ids[before & ~after].tolist()


def best_first(hypotheses: Nuclei) -> Nuclei:
    """Return the hypotheses: one per nucleus and then the rivals, each by falling score."""
    rival = np.ones(len(hypotheses), bool)
    rival[detection.thin(hypotheses)] = False
    return hypotheses.take(np.lexsort((-hypotheses.scores, rival)))


def hypothesis_layers(hypotheses: Nuclei, name: str = "hypotheses") -> list[LayerData]:
    """Return a Surface of the first ellipsoids and Points of all centres, coloured by score."""
    low, high = np.quantile(hypotheses.scores, [0.2, 1])
    limits = (min(low, high - 0.01), high)
    first = hypotheses.take(np.arange(min(len(hypotheses), _MOST_SURFACES)))
    surface = {
        "name": f"{name}: 3D",
        "colormap": _COLORMAP,
        "contrast_limits": limits,
        "shading": "smooth",
        "blending": "translucent_no_depth",
        "opacity": _OPACITY,
    }
    points = {
        "name": name,
        "features": {"score": hypotheses.scores, "hypothesis": np.arange(len(hypotheses))},
        "face_color": "score",
        "face_colormap": _COLORMAP,
        "face_contrast_limits": limits,
        "border_width": 0,
        "size": float(np.median(hypotheses.radii) / hypotheses.voxel_size[-1] / 3),
    }
    return [
        (Ellipsoids.of(first).mesh(first.scores), surface, "surface"),
        (hypotheses.centres, points, "points"),
    ]
