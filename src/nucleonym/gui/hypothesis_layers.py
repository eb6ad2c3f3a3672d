"""Segmentation hypotheses as layers, and back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Points
from napari.utils import Colormap

from nucleonym import detection
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.ellipsoids import Ellipsoids
from nucleonym.gui.layer_input.reading import LayerInput, nuclei_of
from nucleonym.nuclei import Nuclei

if TYPE_CHECKING:
    from nucleonym.detection import Evidence

FOUND_KEY = "nucleonym hypotheses"
"""The key of the `Found` in the metadata of a Points layer of hypotheses."""
# The dark end of the usual maps cannot be seen on a black image.
_COLORMAP = Colormap(["#6a7bff", "#21c7a8", "#fde725"], name="nucleonym score")

_MOST_SURFACES = 800


@dataclass(frozen=True, eq=False)
class Found:
    """Hypotheses, with what the later stages need to turn chosen ones into masks."""

    hypotheses: Nuclei
    evidence: "Evidence"
    source: LayerInput
    source_id: object
    """The `unique_id` of the image's layer."""

    def __deepcopy__(self, memo: Any) -> "Found":
        return self  # napari copies the metadata of a layer that is duplicated

    def kept_in(self, layer: Points) -> Nuclei:
        """The hypotheses as the user has left them: some deleted, moved or copied."""
        centres = nuclei_of(layer).centres
        kept = self.hypotheses.take(layer.features["hypothesis"].to_numpy(int))
        return kept.replace(centres=centres, ids=np.arange(1, len(kept) + 1))


def best_first(hypotheses: Nuclei) -> Nuclei:
    """One hypothesis per nucleus first, and then its rivals, each by falling score."""
    rival = np.ones(len(hypotheses), bool)
    rival[detection.thin(hypotheses)] = False
    return hypotheses.take(np.lexsort((-hypotheses.scores, rival)))


def hypothesis_layers(hypotheses: Nuclei, name: str = "hypotheses") -> list[LayerData]:
    """A Surface of the first ellipsoids, for 3D, and all centres as Points, coloured by score."""
    low, high = np.quantile(hypotheses.scores, [0.2, 1])
    limits = (min(low, high - 0.01), high)
    first = hypotheses.take(np.arange(min(len(hypotheses), _MOST_SURFACES)))
    surface = {
        "name": f"{name}: 3D",
        "colormap": _COLORMAP,
        "contrast_limits": limits,
        "shading": "smooth",
    }
    points = {
        "name": name,
        "features": {"score": hypotheses.scores, "hypothesis": np.arange(len(hypotheses))},
        "face_color": "score",
        "face_colormap": _COLORMAP,
        "face_contrast_limits": limits,
        "border_width": 0,
        "size": float(np.median(hypotheses.radii) / hypotheses.voxel_size[-1] / 2),
    }
    return [
        (Ellipsoids.of(first).mesh(first.scores), surface, "surface"),
        (hypotheses.centres, points, "points"),
    ]
