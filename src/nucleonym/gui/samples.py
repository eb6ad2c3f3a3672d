"""The worms under File > Open Sample."""

from collections.abc import Callable

import napari
import numpy as np

from nucleonym import detection, simulation
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.specimen_layers import calibrated, points_layer, specimen_layers
from nucleonym.gui.viewer_hooks import watch
from nucleonym.gui.widgets.choosers import BUILTIN_KEY
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener
from nucleonym.specimen import MICRONS, Source, Specimen


def simulated_field() -> list[LayerData]:
    """Return the layers of three bent larvae, an egg and debris, as they might lie on a slide."""

    def simulate() -> tuple[Specimen, Nuclei]:
        field = simulation.sample_field()
        return _stack(field.image, field.voxel_size), field.nuclei.take(field.nuclei.names != "")

    return _simulated("simulated worms", simulate, "l1")


def simulated_worm(scale: float = 1.0) -> list[LayerData]:
    """Return the layers of one straight larva."""

    def simulate() -> tuple[Specimen, Nuclei]:
        worm = simulation.simulate_worm(scale=scale)
        return _stack(worm.image, worm.voxel_size), worm.nuclei

    return _simulated("simulated worm", simulate, "l1")


def simulated_head() -> list[LayerData]:
    """Return the layers of an adult's head with NeuroPAL's colours."""

    def simulate() -> tuple[Specimen, Nuclei]:
        head = simulation.simulate_head()
        # Views of one array are known as its channels, even without a file.
        specimen = head.specimen.replace(channels=tuple(np.stack(head.channels)))
        return detection.interpret(specimen), head.nuclei

    return _simulated("simulated head", simulate, "adult-head")


def simulated_embryo() -> list[LayerData]:
    """Return the layers of an embryo of about 100 cells, some of which are dividing."""

    def simulate() -> tuple[Specimen, Nuclei]:
        stack = simulation.simulate_embryo()
        return _stack(stack.image, stack.voxel_size), stack.embryos[0]

    return _simulated("simulated embryo", simulate, "embryo")


def real_worm() -> list[LayerData]:
    """Return the layers of a real stack, which is downloaded once.

    Its credit is in the layer's metadata.
    """

    def fetch(on_progress: Listener) -> list[LayerData]:
        from nucleonym.io import zenodo

        worm = zenodo.fetch_zenodo_worm(download=zenodo.ZENODO_WORM, on_progress=on_progress)
        layers = specimen_layers(worm, "real worm")
        layers[0][1]["metadata"] |= {"credit": zenodo.ZENODO_WORM.credit, BUILTIN_KEY: "l1"}
        return layers

    watch(napari.current_viewer())
    return wait_for(fetch, "Fetching the worm")


def _stack(image: np.ndarray, voxel_size: np.ndarray) -> Specimen:
    return Specimen((image,), voxel_size=voxel_size, source=Source(unit=MICRONS))


def _simulated(
    name: str, simulate: Callable[[], tuple[Specimen, Nuclei]], atlas: str
) -> list[LayerData]:
    """Return the layers of a simulated specimen, and a hidden layer with its true names."""
    watch(napari.current_viewer())
    specimen, truth = wait_for(lambda _: simulate(), "Simulating")
    layers, place = specimen_layers(specimen, name), calibrated(specimen.voxel_size, MICRONS)
    layers[0][1]["metadata"][BUILTIN_KEY] = atlas
    return [*layers, points_layer(truth, f"{name}: true names", visible=False, **place)]
