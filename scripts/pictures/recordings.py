"""The dock for recordings on the simulated head, named from its reference."""

import numpy as np

from scripts.pictures.screenshots import IMAGES, finish, laptop_viewer, save


def main(folder=IMAGES):
    with laptop_viewer() as viewer:
        *_, reference = viewer.open_sample("nucleonym", "recording")
        _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Track a recording")
        dock.reference.layer = reference
        dock.button.click()
        finish(dock.jobs)
        state = dock.panel.controller.state
        track = state.corrections.owner_of("AVAL")
        viewer.fit_to_view()
        state.go_to(np.nanargmax(state.recording.activity[track - 1]), track)
        save("recording", folder=folder)
