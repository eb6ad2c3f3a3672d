"""The Stack tubes dock on the simulated hair bundle."""

from scripts.pictures.screenshots import IMAGES, finish, laptop_viewer, save


def main(folder=IMAGES):
    with laptop_viewer() as viewer:
        viewer.open_sample("nucleonym", "hair-bundle")
        _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Stack tubes")
        dock.button.click()
        finish(dock.job)
        result = dock.result
        result.table.selectRow(3)
        save("tubes-table", folder=folder)
        result.tabs.setCurrentWidget(result.cycles)
        finish(result.solving)
        viewer.layers["hair bundle"].visible = False
        viewer.dims.ndisplay = 3
        viewer.scene.camera.angles = (-15, 20, -55)
        viewer.fit_to_view()
        save("tubes-cycles", folder=folder)
