"""Solving the other names again after each edit, off the GUI thread."""

from collections.abc import Callable

from qtpy.QtCore import QObject
from superqt.utils import create_worker, qdebounced

from nucleonym import detection
from nucleonym.gui.review.view_state import ViewState
from nucleonym.review import Review, Snapshot
from nucleonym.review.model import solved

_DELAY_MILLISECONDS = 80
_loaded_kernels: set[str] = set()


class BackgroundSolver(QObject):
    """A solver that runs one worker at a time, and always on the latest edit."""

    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self._state, self._review = state, state.review
        self._running: Snapshot | None = None
        self._failed: Snapshot | None = None
        self._solve_soon = qdebounced(self._solve, timeout=_DELAY_MILLISECONDS, parent=self)

    @property
    def busy(self) -> bool:
        return self._running is not None or self._is_due()

    def update(self) -> None:
        """Solve again.

        After a confirmation this waits a moment, so that the next nucleus shows first.
        """
        now = self._review.now
        (self._solve_soon if now.names == now.edit.names_before else self._solve)()

    def prepare_edits(self) -> None:
        """Measure, solve and snap once, so that the first edit is as quick as any."""
        if not self.busy:
            self._start(lambda: _prepare_edits(self._review))

    def _is_due(self) -> bool:
        now = self._review.now
        return not (now.solved or now is self._failed or self._review.solves_at_once)

    def _solve(self) -> None:
        if self._running is None and self._is_due():
            now = self._review.now
            self._start(lambda: solved(now))

    def _start(self, work: Callable[[], Snapshot | None]) -> None:
        self._running = self._review.now
        create_worker(work, _connect={"returned": self._on_solved, "errored": self._on_error})

    def _on_solved(self, solution: Snapshot | None) -> None:
        self._running = None
        if solution is not None:
            self._review.accept(solution)
        self._solve()

    def _on_error(self, error: Exception) -> None:
        self._failed = self._running
        if self._failed is self._review.now and not self._failed.solved:
            self._state.say(f"The edit is kept, but the rest was not solved again: {error}", True)
        self._on_solved(None)


def _prepare_edits(review: Review) -> None:
    review.prepare_edits()
    now, image = review.now, review.image
    if "snap" not in _loaded_kernels and image is not None:
        _loaded_kernels.add("snap")
        detection.snap(image, now.nuclei.centres[0], now.nuclei.voxel_size, now.radius)
    if "solve" not in _loaded_kernels:
        _loaded_kernels.add("solve")
        solved(now)
