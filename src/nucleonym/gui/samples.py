"""The worms under File > Open Sample."""

from nucleonym import io, simulation
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.specimen_layers import calibrated, image_layer, masks_layer, points_layer
from nucleonym.gui.waiting import wait_for


def simulated_worm(scale: float = 1.0) -> list[LayerData]:
    """A worm drawn from the built-in atlas, and its true names, hidden."""
    worm = wait_for(lambda _: simulation.simulate_worm(scale=scale), "Simulating a worm")
    place = calibrated(worm.voxel_size, "µm")
    return [
        image_layer(worm.image, "simulated worm", **place),
        points_layer(worm.nuclei, "simulated worm: true names", visible=False, **place),
    ]


def real_worm() -> list[LayerData]:
    """A real stack and its curated masks: Long, Peng, Liu, Kim, Myers, Kainmüller and Weigert.

    From zenodo.org/records/5942575, under CC BY 4.0. It is downloaded once.
    """
    worm = wait_for(lambda report: io.fetch_zenodo_worm(on_progress=report), "Fetching the worm")
    assert worm.image is not None
    assert worm.masks is not None
    place = calibrated(worm.voxel_size, "µm")
    credit = {"source": "https://zenodo.org/records/5942575", "licence": "CC BY 4.0"}
    return [
        image_layer(worm.image, "real worm", metadata=credit, **place),
        masks_layer(worm.masks, "real worm: masks", visible=False, metadata=credit, **place),
    ]
