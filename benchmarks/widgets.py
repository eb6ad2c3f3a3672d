"""How the docks feel: opening, freezes, Cancel, and what the window adds to the Python call.

Needs a screen: `xvfb-run -a -s "-screen 0 1600x1000x24" python -m benchmarks.widgets`.
Each scenario has a process of its own, so that it pays for its imports.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import pairwise

from npe2 import PluginManifest

from benchmarks.common import DATA, print_table, timed

MAIN_DOCK = "Segment and name"
AHA = DATA / "l1-images" / "aha-1.tif"


def in_new_process(scenario, *arguments, **environment):
    command = [sys.executable, "-m", "benchmarks.widgets", scenario.__name__, *arguments]
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


@contextmanager
def watching():
    """Yields a list that ends up as: seconds taken, longest time that the window stood still."""
    from qtpy.QtCore import QTimer

    from scripts.pictures.screenshots import settle

    beats, figures = [time.perf_counter()], []
    timer = QTimer()
    timer.timeout.connect(lambda: beats.append(time.perf_counter()))
    timer.start(5)
    yield figures
    settle(0)
    figures.append(time.perf_counter() - beats[0])
    settle()  # repaints that are still due count as freezes too
    timer.stop()
    figures.append(max(later - earlier for earlier, later in pairwise(beats)))


def watched(start, jobs):
    from scripts.pictures.screenshots import finish

    with watching() as figures:
        start()
        finish(jobs)
    return figures


def open_dock(viewer, title):
    from scripts.pictures.screenshots import settle

    dock = viewer.window.add_plugin_dock_widget("nucleonym", title)[1]
    settle(0)
    return dock


def open_worm(viewer, worm):
    from scripts.pictures.screenshots import settle

    if worm == "aha-1":
        image = viewer.open(AHA)[0]
    else:
        image = viewer.open_sample("nucleonym", "worm", scale=float(worm))[0]
    settle()
    return image


def opening(viewer, title):
    at_start = [name for name in sys.modules if name.split(".")[0] == "nucleonym"]
    return timed(lambda: open_dock(viewer, title), repeats=1)[1], len(at_start)


def naming(viewer, worm):
    """The first press in a process, then a warm one on the same image opened anew."""
    import nucleonym
    from nucleonym.gui.layer_input import LayerInput

    dock = open_dock(viewer, MAIN_DOCK)
    open_worm(viewer, worm)
    first = watched(dock.button.click, dock.jobs)
    warm = []
    for _ in range(3):
        viewer.layers.clear()
        source = LayerInput.of(open_worm(viewer, worm))
        warm.append(watched(dock.button.click, dock.jobs))
    _, call = timed(lambda: nucleonym.annotate_image(source.volume(), source.voxel_size))
    return first, [min(run[0] for run in warm), max(run[1] for run in warm)], call


def compiling(viewer):
    """With nothing compiled: Cancel at three moments, and then a whole run."""
    from scripts.pictures.screenshots import settle

    dock = open_dock(viewer, MAIN_DOCK)
    open_worm(viewer, "aha-1")
    cancels = []
    for delay in (0.3, 1.5, 3.0):
        dock.button.click()
        due = time.perf_counter() + delay
        settle(delay)
        dock.jobs.cancel_button.click()
        settle(0)
        assert dock.jobs.message.text() == "Cancelled."
        free = time.perf_counter() - due
        while any(thread.name == "nucleonym job" for thread in threading.enumerate()):
            settle(0.01)
        cancels.append((free, time.perf_counter() - due))
    return cancels, watched(dock.button.click, dock.jobs)


def first_run(viewer):
    dock = open_dock(viewer, MAIN_DOCK)
    open_worm(viewer, "aha-1")
    return watched(dock.button.click, dock.jobs)


def stages(viewer):
    open_worm(viewer, "aha-1")
    finder = open_dock(viewer, "Find hypotheses")
    rows = {"Find hypotheses": watched(finder.button.native.click, finder.jobs)}
    matcher = open_dock(viewer, "Match to atlas").panel
    rows["Match to atlas"] = watched(matcher.button.click, matcher.jobs)
    rows["Fitted atlas"] = watched(matcher.result.atlas_box.click, matcher.jobs)
    loader = open_dock(viewer, "Load atlas")
    rows["Load atlas"] = watched(loader.button.native.click, loader.jobs)
    return rows


def seconds(*values):
    return [f"{value:.2f} s" for value in values]


def main():
    docks = PluginManifest.from_distribution("nucleonym").contributions.widgets
    opened = ((dock.display_name, *in_new_process(opening, dock.display_name)) for dock in docks)
    print_table(
        ["Dock", "Opens in", "Our modules loaded by napari's start"],
        ([title, *seconds(took), modules] for title, took, modules in opened),
    )

    def runs():
        with tempfile.TemporaryDirectory() as empty:
            cold = in_new_process(first_run, NUMBA_CACHE_DIR=empty)
        yield ["aha-1, nothing compiled", *seconds(*cold), ""]
        worms = {"aha-1": "aha-1", "0.4": "Simulated, small", "1": "Simulated, 16 × the voxels"}
        for worm, title in worms.items():
            first, warm, call = in_new_process(naming, worm)
            yield [f"{title}, first press", *seconds(*first), ""]
            yield [f"{title}, warm", *seconds(*warm, warm[0] - call)]
        for stage, figures in in_new_process(stages).items():
            yield [f"aha-1, {stage}, first press", *seconds(*figures), ""]

    print_table(["Run", "Until all is shown", "Longest freeze", "Beyond the Python call"], runs())

    with tempfile.TemporaryDirectory() as empty:
        cancels, _ = in_new_process(compiling, NUMBA_CACHE_DIR=empty)
    print_table(
        ["Cancel while compiling", "Dock is free", "Worker has ended"],
        [["Worst of three", *seconds(*map(max, zip(*cancels, strict=True)))]],
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        from scripts.pictures.screenshots import laptop_viewer

        with laptop_viewer() as window:
            print(json.dumps(globals()[sys.argv[1]](window, *sys.argv[2:])))
    else:
        main()
