"""Long work off the GUI thread, with a progress bar, Cancel and plain messages."""

import gc
import inspect
import logging
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QHBoxLayout, QLabel, QProgressBar, QPushButton, QVBoxLayout, QWidget

from nucleonym.errors import InputError, describe_failure
from nucleonym.progress import Listener, Progress

Result = TypeVar("Result")

ACCENT = "#1f77c8"

_POLL_MILLISECONDS = 20
_REDRAW_SECONDS = 0.2  # without a graphics card, each repaint takes time from the job
_BAR_STEPS = 1000
_SWITCH_SECONDS = 1e-4
_WARNING_STYLE = (
    "QLabel { background: rgba(230, 140, 0, 45); border-left: 3px solid rgb(230, 140, 0);"
    " padding: 4px; }"
)


class Cancelled(BaseException):
    """Raised by the listener of a cancelled job. `except Exception` lets it through."""


class _Courtesy:
    """Keeps the window lively while a worker runs pure Python, as imports and numba do."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._workers = 0
        self._usual_interval = sys.getswitchinterval()

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._lock:
            self._workers += 1
            # One repaint gives up the GIL hundreds of times, and waits this long each time.
            sys.setswitchinterval(_SWITCH_SECONDS)
            # A full collection of napari's objects would stop every thread for 0.2 s, and would
            # destroy old Qt objects on the wrong thread.
            gc.freeze()
        try:
            yield
        finally:
            with self._lock:
                self._workers -= 1
                if not self._workers:
                    sys.setswitchinterval(self._usual_interval)
                    gc.unfreeze()


_courtesy = _Courtesy()


class _Worker(threading.Thread):
    """Runs one job. It holds no Qt object, so it may outlive its dock."""

    def __init__(self, work: Callable[[Listener], Any], after: "_Worker | None") -> None:
        super().__init__(name="nucleonym job")
        self.steps: queue.SimpleQueue[Progress] = queue.SimpleQueue()
        self.cancelled = threading.Event()
        self.result: Any = None
        self.error: Exception | None = None
        self._work, self._after = work, after

    def run(self) -> None:
        # A cancelled job runs on until its next report; two jobs must never write at once.
        if self._after is not None:
            self._after.join()
        try:
            with _courtesy.working():
                self._stop_if_cancelled()
                self.result = self._work(self._report)
        except Cancelled:
            pass
        except Exception as error:
            self.error = error
        finally:
            del self._work, self._after

    def _report(self, step: Progress) -> None:
        # numba tells every listener of every compilation, also of those in others' threads.
        caller = threading.current_thread()
        if caller is self or not (caller is threading.main_thread() or isinstance(caller, _Worker)):
            self._stop_if_cancelled()
            self.steps.put(step)

    def _stop_if_cancelled(self) -> None:
        if self.cancelled.is_set() or not threading.main_thread().is_alive():
            raise Cancelled


class JobPanel(QWidget):
    """Runs one job at a time, and shows its progress, a Cancel button and how it ended.

    The widgets given to the constructor are disabled while a job runs.
    """

    progressed = Signal(object)
    """Each `Progress` of the job, on the GUI thread."""
    busy_changed = Signal(bool)

    def __init__(self, *disabled_while_busy: QWidget) -> None:
        super().__init__()
        self.error: Exception | None = None
        self._disabled_while_busy = disabled_while_busy
        self._worker: _Worker | None = None
        self._on_done: Callable[[Any], object] | None = None
        self._finishing: Iterator[object] | None = None
        self._next_redraw = 0.0
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)

        self.bar = QProgressBar()
        self.bar.setRange(0, _BAR_STEPS)
        self.bar.setTextVisible(False)
        self.bar.setStyleSheet(f"QProgressBar::chunk {{ background: {ACCENT}; }}")
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.clicked.connect(self.cancel)
        self.message = QLabel()
        self.message.setTextFormat(Qt.TextFormat.PlainText)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setWordWrap(True)
        self.message.setMinimumWidth(1)  # or a long path would widen the dock

        row = QHBoxLayout()
        row.addWidget(self.bar, stretch=1)
        row.addWidget(self.cancel_button)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(row)
        column.addWidget(self.message)
        for widget in (self.bar, self.cancel_button, self.message):
            widget.hide()

    @property
    def busy(self) -> bool:
        return self._timer.isActive()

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
        self._worker = _Worker(work, after=self._worker)
        self._on_done = on_done
        self.destroyed.connect(self._worker.cancelled.set)
        self.bar.setValue(0)
        self.say(f"{stage}…")
        self._set_busy(True)
        self._worker.start()

    def cancel(self) -> None:
        """Stop at once. A worker that is compiling ends by itself, and its result is dropped."""
        if self.busy and self._worker is not None and self._finishing is None:
            self._worker.cancelled.set()
            self.say("Cancelled.")
            self._set_busy(False)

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

    def _set_busy(self, busy: bool) -> None:
        if busy:
            self._timer.start(_POLL_MILLISECONDS)
        else:
            self._timer.stop()
            self._on_done = self._finishing = None
        self.bar.setVisible(busy)
        self.cancel_button.setVisible(busy)
        self.cancel_button.setEnabled(busy)
        for widget in self._disabled_while_busy:
            widget.setEnabled(not busy)
        self.busy_changed.emit(busy)

    def _poll(self) -> None:
        worker = self._worker
        assert worker is not None
        if self._finishing is None:
            ended = not worker.is_alive()
            if ended or time.monotonic() >= self._next_redraw:
                self._pass_on_progress(worker)
            if not (ended and self.busy):
                return
            self._finishing = self._finish(worker)
            self.cancel_button.setEnabled(False)
        self._take_step(self._finishing)

    def _pass_on_progress(self, worker: _Worker) -> None:
        steps = [worker.steps.get() for _ in range(worker.steps.qsize())]
        if steps:
            self._next_redraw = time.monotonic() + _REDRAW_SECONDS
            # Left to itself, the bar repaints the window at once, and the text then does it again.
            self.bar.setUpdatesEnabled(False)
            self.bar.setValue(round(steps[-1].fraction * _BAR_STEPS))
            self.bar.setUpdatesEnabled(True)
            self.say(f"{steps[-1].stage}…")
        for step in steps:
            self.progressed.emit(step)

    def _take_step(self, finishing: Iterator[object]) -> None:
        # A step may run an event loop of its own, as a dialog does, or start the next job.
        self._timer.blockSignals(True)
        worker, done = self._worker, object()
        outcome = next(finishing, done)
        self._timer.blockSignals(False)
        if self._worker is not worker:
            self._finishing = None
        elif outcome is done:
            self._set_busy(False)
        else:
            self._timer.start()  # afresh, so that whatever has been waiting goes first

    def _finish(self, worker: _Worker) -> Iterator[object]:
        assert self._on_done is not None
        result, worker.result = worker.result, None
        self.say("")
        with self.reporting(), _courtesy.working():
            if worker.error is not None:
                raise worker.error
            steps = self._on_done(result)
            if inspect.isgenerator(steps):
                yield from steps
