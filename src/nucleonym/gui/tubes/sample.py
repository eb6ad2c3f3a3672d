"""The hair bundle under File > Open Sample."""

import numpy as np

from nucleonym import simulation
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.specimen_layers import calibrated, image_layer, masks_layer


def hair_bundle() -> list[LayerData]:
    """Return a simulated image of stereocilia that shrink and shift, and its hidden segments."""
    bundle = simulation.simulate_bundle(
        slices=10, spacing=22, radius=6, shrink=0.03, shift=5, jolt=2, missing=0.03, clutter=0.03
    )
    place = calibrated(np.array([0.3, 0.025, 0.025]), "µm")
    return [
        masks_layer(bundle.segments, "hair bundle: 2D segments", visible=False, **place),
        image_layer(bundle.image(), "hair bundle", **place),
    ]
