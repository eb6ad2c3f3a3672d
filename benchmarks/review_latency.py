"""How long the review takes to show and to answer, in a real viewer of 1366 × 768."""

import itertools
import time

import numpy as np
from qtpy.QtCore import QEventLoop, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from nucleonym.gui.review import ViewerReviews, open_dock, show_review_in_steps, warm_up
from nucleonym.gui.widgets.jobs import JobPanel
from scripts.pictures.screenshots import finish, laptop_viewer, settle

REPEATS = 15


def latencies(review):
    """Rows of: what, then the median and the longest wall time, and the GUI thread's CPU time."""
    warm_up(review)
    with laptop_viewer() as viewer:
        source = viewer.add_image(review.image)
        settle(1)
        yield from _showing(viewer, review, source)
        controller = ViewerReviews.of(viewer).current
        while controller.solver.busy:
            settle(0.05)
        table = open_dock(viewer).widget().panel.table.view

        def press(key, modifier=Qt.KeyboardModifier.NoModifier):
            return lambda: QTest.keyClick(table, key, modifier)

        def until_solved(gesture):
            def solve():
                gesture()
                while controller.solver.busy:
                    QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

            return solve

        def add_back():
            review.add(review.now.vacated[-1])

        step = itertools.cycle([1, 1, -1, -1])
        shift = Qt.KeyboardModifier.ShiftModifier
        rounds = [
            {"Select the next nucleus": press("n")},
            {"Step a slice": lambda: viewer.dims.set_point(0, viewer.dims.point[0] + next(step))},
            {"Confirm, and go to the next": press("y")},
            {"Take an alternative, until solved": until_solved(press("1")), "Undo": press("u")},
            {
                "Delete, until solved": until_solved(press("d", shift)),
                "Add, until solved": until_solved(add_back),
                "": press("n"),
            },
        ]
        for gestures in rounds:
            times = [[_timed(do, controller) for do in gestures.values()] for _ in range(REPEATS)]
            for name, (wall, cpu) in zip(gestures, np.transpose(times, (1, 2, 0)), strict=True):
                if name:
                    yield name, *(f"{t:.3f}" for t in (np.median(wall), wall.max(), np.median(cpu)))
        controller.autosave.discard()


def _clocks():
    return np.array([time.perf_counter(), time.thread_time()])


def _timed(gesture, controller):
    """From the gesture to the end of the repaint."""
    start = _clocks()
    gesture()
    QApplication.processEvents()
    spent = _clocks() - start
    while controller.solver.busy:
        settle(0.02)
    settle(0.12)
    return spent


def _showing(viewer, review, source):
    beats, heart, jobs = [_clocks()], QTimer(interval=2), JobPanel()
    heart.timeout.connect(lambda: beats.append(_clocks()))
    heart.start()
    jobs.start(lambda _: None, lambda _: show_review_in_steps(viewer, review, source))
    finish(jobs)
    heart.stop()
    wall, cpu = _clocks() - beats[0]
    yield "Show the layers and the dock", f"{wall:.3f}", "", f"{cpu:.3f}"
    wall, cpu = np.diff(beats, axis=0).max(axis=0)
    yield "Longest freeze meanwhile", "", f"{wall:.3f}", f"{cpu:.3f}"
