"""The Batch dock and the report, on a simulated mutant and its control."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.groups import simulated, write_worm
from nucleonym import Atlas
from nucleonym.batch import GroupSettings
from scripts.pictures.screenshots import IMAGES, finish, laptop_viewer, save


def main(folder=IMAGES):
    with tempfile.TemporaryDirectory() as temporary:
        plate = Path(temporary, "plate 1")
        write_worms(plate)
        with laptop_viewer() as viewer:
            frame, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Name a batch")
            dock.inputs.add([plate])
            dock.groups.show_settings(GroupSettings(group_by="folder"))
            dock.run()
            finish(dock.jobs)
            dock.output.setText(dock.worms.folder.name)  # in place of a temporary path
            dock.worms.stepper.next_button.click()
            finish(dock.worms.jobs)
            frame.raise_()
            save("batch-dock", folder=folder)
            photograph(dock.worms.folder / "report.html", Path(folder, "batch-report.png"))


def write_worms(plate):
    rng = np.random.default_rng(0)
    cells = rng.choice(Atlas.builtin().names, 70, replace=False)
    levels = pd.Series(rng.uniform(30, 200, len(cells)), cells)
    for group, off, ablated in (("wild type", [], []), ("mutant", cells[:6], cells[6:8])):
        for number in range(1, 7):
            path = plate / group / f"{group} {number}.ome.tif"
            write_worm(path, simulated, levels.drop(off), ablated, rng)


def photograph(page, picture):
    with tempfile.TemporaryDirectory() as profile:
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        flags += [f"--user-data-dir={profile}", "--window-size=1300,1130", "--hide-scrollbars"]
        command = [shutil.which("chromium"), *flags, f"--screenshot={picture}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True)
    Image.open(picture).convert("RGB").quantize(256).save(picture, optimize=True)
    print(picture)
