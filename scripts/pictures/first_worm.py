"""The pictures of docs/first-worm.md and of the README."""

import numpy as np

from scripts.pictures.screenshots import finish, laptop_viewer, save, settle


def look_at_head(viewer, zoom):
    """Centre on the nerve ring, at `zoom` screen pixels per µm."""
    truth = viewer.layers["simulated worm: true names"]
    near = truth.features["name"].isin(["RID", "RIH", "AVAL", "AVAR", "RIS"]).to_numpy()
    centre = np.array(truth.data_to_world(truth.data[near].mean(axis=0)))
    viewer.dims.set_point(0, centre[0])
    viewer.scene.camera.center = centre
    viewer.scene.camera.zoom = zoom
    settle(1)


def name_sample(viewer, dock, key):
    """Returns the sample's own layers."""
    viewer.layers.clear()
    layers = viewer.open_sample("nucleonym", key)
    dock.run()
    finish(dock.jobs)
    settle(1)
    return layers


def main():
    with laptop_viewer() as viewer:
        _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Segment and name")
        name_sample(viewer, dock, "field")
        save("named-field")
        dock.animals.list.setCurrentItem(dock.animals.list.topLevelItem(1))
        dock.animals.correct_button.click()
        settle(1)
        save("midline")

        truth = name_sample(viewer, dock, "head")[-1]
        centre = np.median(truth.data * truth.scale, axis=0)
        viewer.dims.set_point(0, np.quantile(truth.data[:, 0], 0.8) * truth.scale[0])
        viewer.scene.camera.center, viewer.scene.camera.zoom = centre, 9
        settle(1)
        save("named-head")

        inputs = name_sample(viewer, dock, "worm")
        look_at_head(viewer, 26)
        save("named-worm")

        for layer in reversed(list(viewer.layers)):
            if layer not in inputs and layer in viewer.layers:
                viewer.layers.remove(layer)
        _, finder = viewer.window.add_plugin_dock_widget("nucleonym", "Find hypotheses")
        finder.button.native.click()
        finish(finder.jobs)
        look_at_head(viewer, 45)
        save("hypotheses")

        viewer.layers.clear()
        _, loader = viewer.window.add_plugin_dock_widget("nucleonym", "Load atlas")
        loader.button.native.click()
        finish(loader.jobs)
        shapes, positions, _ = viewer.layers
        shapes.translate = (0, 130, 0)
        positions.visible = True
        viewer.reset_view()
        camera = viewer.scene.camera
        head = positions.vertices[:, 2].max() - 330
        camera.center, camera.zoom = (*camera.center[:2], head), 2.6 * camera.zoom
        save("atlas-layers")
