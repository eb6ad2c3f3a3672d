"""How quickly the gallery of 1,000 simulated worms answers, in a real viewer of 1366 × 768."""

import tempfile
import time
from pathlib import Path

from qtpy.QtWidgets import QApplication

from benchmarks.common import print_table
from benchmarks.findings import EXPRESSING, LOST
from benchmarks.groups import many_worms, write_plate
from nucleonym import batch
from nucleonym.batch.results.outline import Subject
from scripts.pictures.screenshots import finish, laptop_viewer

WORMS, REPEATS = 1000, 9


def gestures(dock):
    """Yield what a user does, in an order in which each can follow the one before."""
    cells = iter(EXPRESSING)

    def show():
        dock.show_gallery(Subject(cell=next(cells), channel="GFP"))
        finish(dock.gallery.jobs)

    yield "Show another cell", show
    page = dock.gallery
    bar = page.grid.verticalScrollBar()
    yield "Scroll a page", lambda: bar.setValue(bar.value() + bar.pageStep())
    yield "Hide or show the groups", page.hide_groups.click
    page.grid.select_next()
    yield "Mark a cell as off, and save", page.mark_buttons[False].click
    yield "Confirm a name, solve again and save", page.confirm_button.click
    yield "Undo", page.undo_button.click


def median_seconds(gesture):
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        gesture()
        QApplication.processEvents()
        seconds.append(time.process_time() - start)
    return f"{sorted(seconds)[REPEATS // 2]:.2f}"


def main():
    with tempfile.TemporaryDirectory() as temporary:
        plate, results, many = (Path(temporary, name) for name in ("plate", "results", "many"))
        write_plate(plate, "simulated", EXPRESSING[:6], LOST[:2])
        batch.run_screen(plate, results, groups=batch.GroupSettings(group_by="folder"))
        many_worms(results, many, WORMS)
        with laptop_viewer() as viewer:
            _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Name a batch")
            dock.choose_output(many)
            finish(dock.worms.jobs)
            rows = ((what, median_seconds(gesture)) for what, gesture in gestures(dock))
            print_table([f"{WORMS:,} worms", "CPU seconds"], rows)
            assert len(dock.gallery.gallery.tiles) == WORMS
            assert len(list(many.glob("*.nucleonym"))) == REPEATS


if __name__ == "__main__":
    main()
