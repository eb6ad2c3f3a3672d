"""The Build atlas dock and the atlas browser, with worms drawn from the built-in atlas."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from qtpy.QtWidgets import QFileDialog

from nucleonym import Atlas, Nuclei, io
from scripts.pictures.screenshots import IMAGES, finish, laptop_viewer, save, settle


def write_worms(folder):
    """Six simulated worms. In one, two names that look alike are exchanged."""
    atlas, rng = Atlas.builtin(), np.random.default_rng(0)
    paths = [folder / f"simulated{number}.csv" for number in range(1, 7)]
    for path in paths:
        centres = atlas.sample(rng)
        if path == paths[3]:
            pair = [atlas.index("AIML"), atlas.index("ALML")]
            centres[pair] = centres[pair[::-1]]
        io.write_nuclei(Nuclei.at(centres, names=atlas.names), path)
    return paths


def main(folder=IMAGES):
    with laptop_viewer() as viewer, tempfile.TemporaryDirectory() as temporary:
        _, builder = viewer.window.add_plugin_dock_widget("nucleonym", "Build atlas")
        builder.files.add(write_worms(Path(temporary)))
        with patch.object(QFileDialog, "getSaveFileName", return_value=(f"{temporary}/lab", "")):
            builder.build_button.click()
        finish(builder.jobs)
        save("build-atlas", builder, folder)

        _, browser = viewer.window.add_plugin_dock_widget("nucleonym", "Atlas browser")
        finish(browser.jobs)
        browser.cells.search.setText("seam")
        settle()
        finish(browser.jobs)
        save("atlas-browser", folder=folder)
