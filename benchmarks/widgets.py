"""Driving the docks in a real viewer, for `benchmarks.speed`. Qt is imported only on use."""

import sys
import time
from itertools import pairwise
from unittest import mock

from benchmarks.common import AHA, timed

MAIN_DOCK = "Segment and name"


def settle(seconds=0.3):
    from scripts.pictures import screenshots

    screenshots.settle(seconds)


def watched(action):
    """The seconds that it takes, and the longest time that the window stands still."""
    from qtpy.QtCore import QTimer

    beats, timer = [time.perf_counter()], QTimer()
    timer.timeout.connect(lambda: beats.append(time.perf_counter()))
    timer.start(5)
    action()
    settle(0)
    seconds = time.perf_counter() - beats[0]
    settle()  # repaints that are still due count as freezes too
    timer.stop()
    return seconds, max(later - earlier for earlier, later in pairwise(beats))


def pressing(button, jobs):
    """An action that lasts until the button's job has ended and its result is shown."""
    from scripts.pictures.screenshots import finish

    def press():
        button.click()
        finish(jobs)

    settle()
    return press


def open_dock(viewer, title):
    dock = viewer.window.add_plugin_dock_widget("nucleonym", title)[1]
    settle(0)
    return dock


def name(viewer, path, _=None):
    dock = open_dock(viewer, MAIN_DOCK)
    viewer.open(path, plugin="napari" if path.suffix == ".tif" else "nucleonym")
    return pressing(dock.button, dock.jobs)


def name_with(viewer, path, _, atlas):
    open_dock(viewer, MAIN_DOCK).atlas.choose_builtin(atlas)
    return name(viewer, path)


def track(viewer, path, _):
    dock = open_dock(viewer, "Track a recording")
    viewer.open(path, plugin="nucleonym")
    return pressing(dock.button, dock.jobs)


def name_masks(viewer, path, _):
    dock = open_dock(viewer, MAIN_DOCK)
    _open_masks(viewer, path)
    return pressing(dock.button, dock.jobs)


def link_tubes(viewer, path, _, method):
    from qtpy.QtCore import Qt

    dock = open_dock(viewer, "Stack tubes")
    _open_masks(viewer, path)
    dock.method.setCurrentIndex(dock.method.findText(method, Qt.MatchFlag.MatchStartsWith))
    return pressing(dock.button, dock.job)


def _open_masks(viewer, path):
    viewer.open(path, plugin="napari", layer_type="labels")


def build_atlas(viewer, folder, output):
    dock = open_dock(viewer, "Build atlas")
    dock.files.add([folder])
    dock.check.setCurrentText("none")
    chooser = "qtpy.QtWidgets.QFileDialog.getSaveFileName"
    answered = mock.patch(chooser, mock.Mock(return_value=(str(output), "")))
    return answered(pressing(dock.build_button, dock.jobs))


def run_batch(viewer, folder, output):
    dock = open_dock(viewer, "Name a batch")
    dock.choose_output(output)
    dock.inputs.add([folder])
    return pressing(dock.run_button, dock.jobs)


def swap_two(review):
    review.swap(*review.now.annotation.nuclei.ids[:2].tolist())


def edit(viewer, path, _):
    from nucleonym.gui.review import ViewerReviews

    viewer.open(path, plugin="nucleonym")
    while (controller := ViewerReviews.of(viewer).current) is None or controller.solver.busy:
        settle(0.05)
    settle()

    def until_solved():
        swap_two(controller.review)
        while controller.solver.busy:
            settle(0.005)
        controller.review.saved_edit = (
            controller.review.now.edit
        )  # or removing its layers would ask

    return until_solved


def opening(viewer, title):
    """The seconds to open a dock, and how many of our modules napari's start had loaded."""
    loaded = sum(module.partition(".")[0] == "nucleonym" for module in sys.modules)
    return timed(lambda: open_dock(viewer, title), repeats=1)[1], loaded


def beside_python(viewer):
    """On aha-1: the best warm press, the best Python call, and the longest freeze of any press."""
    import nucleonym

    presses = []
    for _ in range(3):
        viewer.layers.clear()
        presses.append(watched(name(viewer, AHA)))
    image = nucleonym.read_image(AHA).volume()
    seconds, freezes = zip(*presses, strict=True)
    return min(seconds[1:]), timed(lambda: nucleonym.annotate_image(image), 2)[1], max(freezes)


def compiling(viewer):
    """The slowest of three Cancels (dock free, worker ended), and the longest freeze of a run."""
    from qtpy.QtCore import QThreadPool

    press, dock, cancels = name(viewer, AHA), open_dock(viewer, MAIN_DOCK), []
    for delay in (0.3, 1.5, 3.0):
        dock.button.click()
        due = time.perf_counter() + delay
        settle(delay)
        dock.jobs.cancel_button.click()
        settle(0)
        assert dock.jobs.message.text() == "Cancelled."
        free = time.perf_counter() - due
        while QThreadPool.globalInstance().activeThreadCount():
            settle(0.01)
        cancels.append((free, time.perf_counter() - due))
    return *map(max, zip(*cancels, strict=True)), watched(press)[1]
