"""The recording under File > Open Sample."""

import napari

from nucleonym import io, simulation
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.recording_layers import recording_layers
from nucleonym.gui.specimen_layers import calibrated, points_layer
from nucleonym.gui.viewer_hooks import watch
from nucleonym.gui.widgets.choosers import BUILTIN_KEY
from nucleonym.gui.widgets.waiting import wait_for


def simulated_recording() -> list[LayerData]:
    """Return the marker and the indicator of a head, whose volumes are rendered when shown.

    A hidden layer has the true names of the first volume, which can serve as the reference.
    """

    def simulate(_: object) -> list[LayerData]:
        movie = simulation.simulated_recording()
        series = io.TimeSeries(movie.specimen, movie.times, movie.interval)
        name, place = "simulated recording", calibrated(movie.voxel_size, movie.source.unit)
        reference = points_layer(movie.nuclei(0), f"{name}: true names", visible=False, **place)
        return [*recording_layers(series, name), reference]

    watch(napari.current_viewer())
    layers = wait_for(simulate, "Simulating")
    layers[0][1]["metadata"][BUILTIN_KEY] = "adult-head"
    return layers
