"""Long work off the GUI thread, with a progress bar, Cancel and plain messages."""

import atexit
import inspect
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from qtpy.QtCore import QEventLoop, QObject, QThreadPool, QTimer, Signal
from qtpy.QtWidgets import QProgressBar, QPushButton, QWidget
from superqt.utils import FunctionWorker, qdebounced, qthrottled

from nucleonym.errors import InputError, describe_failure
from nucleonym.gui.widgets.focus import give_up_focus
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.progress import Listener, Progress

Result = TypeVar("Result")

ACCENT = "#1f77c8"
MAIN_BUTTON_STYLE = f"""
QPushButton {{ background: {ACCENT}; color: white; font-weight: bold; padding: 8px; }}
QPushButton:hover {{ background: #2f8adf; }}
QPushButton:pressed {{ background: #1862a6; }}
QPushButton:disabled {{ background: rgba(128, 128, 128, 70); color: gray; }}
"""

_STEP_MILLISECONDS = 20
_REDRAW_MILLISECONDS = 200  # without a graphics card, each repaint takes time from the job
_BAR_STEPS = 1000
_WARNING_STYLE = (
    "QLabel { background: rgba(230, 140, 0, 45); border-left: 3px solid rgb(230, 140, 0);"
    " padding: 4px; }"
)


class Cancelled(BaseException):
    """The exception that the listener of a cancelled job raises.

    `except Exception` lets it through.
    """


_this_thread = threading.local()


@atexit.register
def _wait_for_workers() -> None:
    """Wait for the workers.

    Qt does so too, but only after deleting the signals that they end with.
    """
    if pool := QThreadPool.globalInstance():
        pool.waitForDone()


class _Job(QObject):
    """One run of some work. It has no parent, so it may outlive its dock."""

    progressed = Signal(object, object)
    ended = Signal(object)

    def __init__(self, work: Callable[[Listener], Any], turn: "threading.Lock") -> None:
        super().__init__()
        self.result: Any = None
        self.error: Exception | None = None
        # napari asks all such workers to quit when it is closed.
        self.worker = FunctionWorker(self._run, turn)
        self._work = work

    def _run(self, turn: "threading.Lock") -> None:
        work = self._work
        del self._work  # or its images would stay in memory as long as this object
        _this_thread.job = self
        # A cancelled job runs on until its next report; two jobs must never write at once.
        with turn, suppress(Cancelled):
            try:
                self._stop_if_cancelled()
                self.result = work(self._report)
            except Exception as error:
                self.error = error
            self.ended.emit(self)

    def _report(self, step: Progress) -> None:
        # numba tells every listener of every compilation, also of those in others' threads.
        on_gui_thread = threading.current_thread() is threading.main_thread()
        if getattr(_this_thread, "job", self) is self and not on_gui_thread:
            self._stop_if_cancelled()
            self.progressed.emit(self, step)

    def _stop_if_cancelled(self) -> None:
        if self.worker.abort_requested or not threading.main_thread().is_alive():
            raise Cancelled


class JobPanel(QWidget):
    """A panel that runs one job at a time, and shows its progress, Cancel and how it ended.

    The widgets given to the constructor are disabled while a job runs.
    """

    progressed = Signal(object)
    """A signal that carries each `Progress` of the job, on the GUI thread."""
    busy_changed = Signal(bool)

    def __init__(self, *disabled_while_busy: QWidget) -> None:
        super().__init__()
        self.error: Exception | None = None
        self._disabled_while_busy = disabled_while_busy
        self._job: _Job | None = None
        self._on_done: Callable[[Any], object] | None = None
        self._finishing: Iterator[object] | None = None
        self._turn = threading.Lock()
        self._draw_soon = qthrottled(self._draw, _REDRAW_MILLISECONDS)
        self._take_step_soon = qdebounced(self._take_step, _STEP_MILLISECONDS)

        self.bar = QProgressBar()
        self.bar.setRange(0, _BAR_STEPS)
        self.bar.setTextVisible(False)
        self.bar.setStyleSheet(f"QProgressBar::chunk {{ background: {ACCENT}; }}")
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.clicked.connect(self.cancel)
        self.message = plain_label()

        column(self, row(self.bar, self.cancel_button, stretching=self.bar), self.message)
        for widget in (self.bar, self.cancel_button, self.message):
            widget.hide()

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(
        self,
        work: Callable[[Listener], Result],
        on_done: Callable[[Result], object],
        stage: str = "Starting",
    ) -> None:
        """Run `work(on_progress)` in a thread, then `on_done(result)` on the GUI thread.

        `work` must not touch the viewer, and is the place for slow imports. If `on_done` is a
        generator function, the window repaints at each `yield`. An error in either is shown.
        """
        self.cancel()
        self.error = None
        job = _Job(work, self._turn)
        job.progressed.connect(self._on_progress)
        job.ended.connect(self._on_ended)
        self.bar.setValue(0)
        self.say(f"{stage}…")
        self._set_job(job, on_done)
        job.worker.start()

    def wait(self, milliseconds: int | None = None) -> None:
        """Wait until the job has ended, or for at most `milliseconds`.

        The window takes no input meanwhile.
        """
        loop = QEventLoop(self)
        self.busy_changed.connect(loop.quit)
        if milliseconds is not None:
            QTimer.singleShot(milliseconds, loop.quit)
        if self.busy:
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)

    def cancel(self) -> None:
        """Stop at once. A worker that is compiling ends by itself, and its result is dropped."""
        if self._job is not None and self._finishing is None:
            self._job.worker.quit()
            self.say("Cancelled.")
            self._set_job(None)

    def say(self, text: str) -> None:
        """Show `text` as it is, never as markup."""
        self._show(text, style="")

    def warn(self, text: str) -> None:
        """Show `text` so that it stands out."""
        self._show(text, _WARNING_STYLE)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an error of the enclosed GUI code as a message, instead of raising it."""
        try:
            yield
        except Exception as error:
            self.error = error
            if not isinstance(error, InputError | OSError | MemoryError):
                logging.getLogger(__name__).exception("Unexpected error")
            self.warn(describe_failure(error))

    def _show(self, text: str, style: str) -> None:
        if style != self.message.styleSheet():
            self.message.setStyleSheet(style)
        self.message.setText(text)
        self.message.setVisible(bool(text))

    def _set_job(self, job: _Job | None, on_done: Callable[[Any], object] | None = None) -> None:
        if self._job is not None:
            self.destroyed.disconnect(self._job.worker.quit)
        if job is not None:
            self.destroyed.connect(job.worker.quit)
        self._job, self._on_done, self._finishing, busy = job, on_done, None, job is not None
        self._draw_soon.cancel()
        give_up_focus(self.cancel_button, *self._disabled_while_busy)
        self.bar.setVisible(busy)
        self.cancel_button.setVisible(busy)
        self.cancel_button.setEnabled(busy)
        for widget in self._disabled_while_busy:
            widget.setEnabled(not busy)
        self.busy_changed.emit(busy)

    def _on_progress(self, job: _Job, step: Progress) -> None:
        if job is self._job:
            self._draw_soon(step)
            self.progressed.emit(step)

    def _draw(self, step: Progress) -> None:
        # Left to itself, the bar repaints the window at once, and the text then does it again.
        self.bar.setUpdatesEnabled(False)
        self.bar.setValue(round(step.fraction * _BAR_STEPS))
        self.bar.setUpdatesEnabled(True)
        self.say(f"{step.stage}…")

    def _on_ended(self, job: _Job) -> None:
        if job is self._job:
            self._draw_soon.cancel()
            self.cancel_button.setEnabled(False)
            self._finishing = self._finish(job)
            self._take_step(self._finishing)

    def _take_step(self, steps: Iterator[object]) -> None:
        done = object()
        is_over = steps is self._finishing and next(steps, done) is done
        if steps is not self._finishing:  # the next job has started, perhaps in this step
            return
        if is_over:
            self._set_job(None)
        else:
            self._take_step_soon(steps)

    def _finish(self, job: _Job) -> Iterator[object]:
        assert self._on_done is not None
        result, job.result = job.result, None
        self.say("")
        with self.reporting():
            if job.error is not None:
                raise job.error
            steps = self._on_done(result)
            if inspect.isgenerator(steps):
                yield from steps
