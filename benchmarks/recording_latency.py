"""How long the dock for recordings takes to answer, in a real viewer of 1366 × 768.

The recordings are simulated centres with known tracks and no movie. Run it on a screen.
"""

import time

import numpy as np
from qtpy.QtWidgets import QOpenGLWidget

from benchmarks.common import print_table, run_parts
from nucleonym.gui.recordings.showing import show_recording
from nucleonym.recordings import Corrections
from scripts.pictures.screenshots import laptop_viewer, settle
from tests.recordings.known_tracks import known_recording

NEURONS, REPEATS = 150, 10


def gestures():
    """CPU seconds until the tracks, traces and queue are repainted; the autosave comes after."""
    header = ["Volumes", "Gesture", "Median", "Longest", "Longest with the autosave"]
    print_table(header, (row for volumes in (300, 3000) for row in _latencies(volumes)))


def _latencies(volumes):
    rng, corrections = np.random.default_rng(0), Corrections(known_recording(volumes, NEURONS))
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
            "Go to another time": lambda: state.go_to(
                rng.integers(20, volumes), rng.integers(1, 99)
            ),
            "Step one volume": commands.earlier,
            "Correct a point": give_to_a_neighbour,
            "Undo": commands.undo,
            "Redo": commands.redo,
            "Rename": lambda: commands.name(f"n{rng.integers(10**6)}"),
        }
        times = [[_timed(step, canvas) for step in steps.values()] for _ in range(REPEATS)]
        assert len(corrections.recording.tracks.pins) == REPEATS
        for name, (shown, whole) in zip(steps, np.transpose(times, (1, 2, 0)), strict=True):
            yield volumes, name, *(f"{t:.2f}" for t in (np.median(shown), shown.max(), whole.max()))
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
    run_parts(gestures)
