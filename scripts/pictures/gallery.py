"""The picture of docs/gallery.md: the findings, a gallery, and one with its groups hidden."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageQt
from qtpy.QtCore import Qt

from benchmarks.findings import EXPRESSING, LOST
from benchmarks.groups import write_plate
from nucleonym.batch import GroupSettings, run_screen
from scripts.pictures.screenshots import IMAGES, finish, laptop_viewer, settle

_GAP = 12


def main():
    with tempfile.TemporaryDirectory() as temporary:
        plate, results = Path(temporary, "plate"), Path(temporary, "results")
        write_plate(plate, "simulated", EXPRESSING[:6], LOST[:2])
        run_screen(plate, results, groups=GroupSettings(group_by="folder"))
        with laptop_viewer() as viewer:
            _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Name a batch")
            dock.choose_output(results)
            finish(dock.worms.jobs)
            pages = [np.pad(page, [(0, 0), (0, _GAP), (0, 0)]) for page in _pages(dock)]
    whole = Image.fromarray(np.hstack(pages)[:, :-_GAP])
    whole.quantize(256, Image.Quantize.MEDIANCUT, kmeans=1).save(IMAGES / "gallery.png")
    print(IMAGES / "gallery.png")


def _pages(dock):
    def photograph():
        settle()
        return np.asarray(ImageQt.fromqpixmap(dock.grab()).convert("RGB"))

    def click(change):
        item = dock.findings.table.findItems(change, Qt.MatchFlag.MatchExactly, 2)[0]
        dock.findings.table.itemClicked.emit(item, 0)
        finish(dock.gallery.jobs)

    dock.tabs.setCurrentIndex(1)
    yield photograph()
    click("switched off")
    dock.gallery.grid.select_next()
    dock.gallery.confirm_button.click()
    yield photograph()
    click("lost")
    dock.gallery.hide_groups.click()
    yield photograph()
