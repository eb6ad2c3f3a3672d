"""The worms under File > Open Sample."""

import napari

from nucleonym import simulation
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.specimen_layers import calibrated, image_layer, points_layer, specimen_layers
from nucleonym.gui.viewer_hooks import watch
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.progress import Listener


def simulated_worm(scale: float = 1.0) -> list[LayerData]:
    """A worm drawn from the built-in atlas, and its true names, hidden."""
    watch(napari.current_viewer())
    worm = wait_for(lambda _: simulation.simulate_worm(scale=scale), "Simulating a worm")
    place = calibrated(worm.voxel_size, "µm")
    return [
        image_layer(worm.image, "simulated worm", **place),
        points_layer(worm.nuclei, "simulated worm: true names", visible=False, **place),
    ]


def real_worm() -> list[LayerData]:
    """A real stack, which is downloaded once. Its credit is in the layer's metadata."""

    def fetch(on_progress: Listener) -> list[LayerData]:
        from nucleonym.io import zenodo

        worm = zenodo.fetch_zenodo_worm(download=zenodo.ZENODO_WORM, on_progress=on_progress)
        layers = specimen_layers(worm, "real worm")
        layers[0][1]["metadata"]["credit"] = zenodo.ZENODO_WORM.credit
        return layers

    watch(napari.current_viewer())
    return wait_for(fetch, "Fetching the worm")
