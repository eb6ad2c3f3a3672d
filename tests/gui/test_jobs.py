import threading
import time

import pytest
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QPushButton

from nucleonym.errors import InputError
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.progress import Progress


@pytest.fixture
def button(qtbot):
    button = QPushButton()
    qtbot.addWidget(button)
    return button


@pytest.fixture
def panel(qtbot, button):
    panel = JobPanel(button)
    qtbot.addWidget(panel)
    return panel


def test_work_runs_in_a_thread_and_reports_on_the_gui_thread(panel, button, finish):
    seen, main = [], threading.main_thread()
    panel.progressed.connect(lambda step: seen.append((step.stage, threading.current_thread())))

    def work(on_progress):
        on_progress(Progress("Counting", 0.5))
        return threading.current_thread()

    panel.start(work, lambda thread: seen.append((thread is main, threading.current_thread())))
    assert not button.isEnabled()
    assert finish(panel) == ""
    assert seen == [("Counting", main), (False, main)]
    assert button.isEnabled()


def test_cancel_frees_the_dock_while_the_worker_is_stuck(panel, button, qtbot, finish):
    stuck, released, events = threading.Event(), threading.Event(), []

    def compiling(on_progress):
        stuck.set()
        released.wait(30)
        events.append("compiled")
        on_progress(Progress("Naming", 0.5))
        events.append("went on")

    panel.start(compiling, events.append)
    assert stuck.wait(30)
    qtbot.mouseClick(panel.cancel_button, Qt.MouseButton.LeftButton)
    assert (panel.busy, button.isEnabled(), panel.message.text()) == (False, True, "Cancelled.")

    panel.start(lambda _: events.append("second job"), lambda _: None)
    released.set()
    finish(panel)
    assert events == ["compiled", "second job"]


def test_closing_the_dock_cancels_its_job(qapp, qtbot):
    started, ended = threading.Event(), threading.Event()

    def endless(on_progress):
        started.set()
        try:
            while not ended.wait(0.01):
                on_progress(Progress("Waiting", 0))
        finally:
            ended.set()

    panel = JobPanel()
    panel.start(endless, print)
    assert started.wait(30)
    panel.deleteLater()
    try:
        qtbot.waitUntil(ended.is_set)
    finally:
        ended.set()


def test_bad_input_is_shown_as_plain_text(panel, finish):
    def work(_):
        raise InputError("<b>ADAL</b> is used twice.")

    panel.start(work, print)
    assert finish(panel) == "<b>ADAL</b> is used twice."
    assert panel.message.textFormat() == Qt.TextFormat.PlainText


def test_a_bug_is_shown_and_logged(panel, qtbot, caplog):
    panel.start(lambda _: 0, lambda zero: 1 / zero)
    qtbot.waitUntil(lambda: not panel.busy)
    assert "ZeroDivisionError" in panel.message.text()
    assert "Traceback" in caplog.text


def test_the_window_runs_between_the_steps_of_showing_a_result(panel, finish):
    events = []

    def show(_):
        QTimer.singleShot(0, lambda: events.append("repaint"))
        yield
        events.append("second layer")

    panel.start(lambda _: None, show)
    finish(panel)
    assert events == ["repaint", "second layer"]


def test_one_job_can_start_the_next(panel, finish):
    panel.start(lambda _: 1, lambda one: panel.start(lambda _: str(one + 1), panel.say))
    assert finish(panel) == "2"


def test_waiting_keeps_the_window_alive_and_can_be_cancelled(qapp):
    def endless(on_progress):
        for _ in range(3000):
            on_progress(Progress("Downloading", 0))
            time.sleep(0.01)

    def cancel_once_asked():
        if (dialog := qapp.activeModalWidget()) is not None:
            dialog.findChild(JobPanel).cancel_button.click()

    timer = QTimer()
    timer.timeout.connect(cancel_once_asked)
    timer.start(20)
    assert wait_for(lambda _: 3, "Counting") == 3
    with pytest.raises(InputError, match="Fetching was cancelled"):
        wait_for(endless, "Fetching")
    timer.stop()
