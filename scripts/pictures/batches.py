"""The Batch dock and the report, on a simulated mutant and its control."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.findings import EXPRESSING, LOST
from benchmarks.groups import write_plate
from nucleonym.batch import GroupSettings
from scripts.pictures.screenshots import IMAGES, finish, laptop_viewer, save


def main(folder=IMAGES):
    with tempfile.TemporaryDirectory() as temporary:
        plate = Path(temporary, "plate 1")
        write_plate(plate, "simulated", EXPRESSING[:6], LOST[:2])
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
