"""Working out what each alternative of the selection would rename, while the user looks at it."""

from qtpy.QtCore import QObject, QTimer
from superqt.utils import create_worker

from nucleonym.gui.review.view_state import ViewState
from nucleonym.review.queue import knock_on_of

_RESTING_MILLISECONDS = 300  # so that a user who goes on at once never shares the processor


class Foresight(QObject):
    """Fills `ViewState.foreseen` in a worker, one alternative at a time."""

    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self._state, self._is_running = state, False
        self._resting = QTimer(self)
        self._resting.setSingleShot(True)
        self._resting.timeout.connect(self._start)
        for signal in (state.changed, state.selected):
            signal.connect(self._wait_for_rest)

    def cancel(self) -> None:
        self._resting.stop()

    def _wait_for_rest(self) -> None:
        if self._state.choices:
            self._resting.start(_RESTING_MILLISECONDS)

    def _start(self) -> None:
        state, now = self._state, self._state.review.now
        foreseen, ranked = state.foreseen, [state.in_question, *state.choices]
        choice = next((each for each in ranked if each and each not in foreseen), None)
        if self._is_running or choice is None or not now.solved:
            return
        self._is_running = True
        work = create_worker(knock_on_of, now, choice, _start_thread=False, _ignore_errors=True)
        foreseen[choice] = None  # It stays unknown if solving fails, which taking it will report.

        def show(names: dict[int, str]) -> None:
            foreseen[choice] = names
            state.question_changed.emit()

        work.returned.connect(show)
        work.finished.connect(self._go_on)
        work.start()

    def _go_on(self, _: None = None) -> None:
        self._is_running = False
        if not self._resting.isActive():
            self._start()
