"""How long the dock for recordings takes to answer, in a real viewer of 1366 × 768.

The recordings have centres and no movie. Run it on a screen.
"""

import time

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QOpenGLWidget

from benchmarks.common import DATA, print_table, run_parts
from nucleonym.gui.recordings.showing import show_recording
from nucleonym.recordings import Corrections, track
from scripts.pictures.screenshots import laptop_viewer, settle
from tests.recordings.known_tracks import known_recording

HEADER = ["Gesture", "Median", "Longest", "Longest with the autosave"]
REPEATS = 10


def simulated():
    """3,000 volumes of 150 simulated centres with known tracks, and levels in two channels."""
    print_table(HEADER, _latencies(known_recording(3000, 150)))


def real():
    """The real centres of the moving head, as the tracker leaves them."""
    table = pd.read_csv(DATA / "recordings" / "moving-head.csv").drop(columns="name")
    print_table(HEADER, _latencies(track(table)))


def _latencies(recording):
    """Yield CPU seconds until tracks, traces and queue are repainted. The autosave comes after."""
    rng, corrections = np.random.default_rng(0), Corrections(recording)
    tracked = np.flatnonzero(recording.tracks.ids * recording.volumes.volume_of)
    with laptop_viewer() as viewer:
        controller = show_recording(viewer, corrections, [])
        state, commands = controller.state, controller.commands
        canvas = viewer.window.main_menu.window().findChild(QOpenGLWidget)
        viewer.fit_to_view()
        settle(1)

        def give_to_a_neighbour():
            rows = corrections.recording.volumes.rows(state.volume)
            centres = corrections.recording.volumes.nuclei.centres[rows]
            nearest = np.linalg.norm(centres - state.place, axis=1).argsort()[1]
            commands.click(rows.start + nearest, gives=True)

        steps = {
            "Step one volume": commands.earlier,
            "Go to a point at another time": lambda: state.go_to_point(rng.choice(tracked)),
            "Correct a point": give_to_a_neighbour,
            "Undo": commands.undo,
            "Redo": commands.redo,
            "Rename": lambda: commands.name(f"n{rng.integers(10**6)}"),
        }
        times = [[_timed(step, canvas) for step in steps.values()] for _ in range(REPEATS)]
        assert len(corrections.recording.tracks.pins) >= REPEATS
        for name, (shown, whole) in zip(steps, np.transpose(times, (1, 2, 0)), strict=True):
            yield name, *(f"{t:.2f}" for t in (np.median(shown), shown.max(), whole.max()))
        controller.discard_autosave()


def _timed(gesture, canvas):
    start = time.process_time()
    gesture()
    canvas.repaint()
    canvas.window().repaint()
    shown = time.process_time() - start
    settle(0.2)
    return shown, time.process_time() - start


if __name__ == "__main__":
    run_parts(simulated, real)
