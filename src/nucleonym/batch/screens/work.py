"""What runs in a worker, be it the naming of a scene or the tracking of a recording."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Protocol

from nucleonym.progress import Listener, Progress, ignore


class Work(Protocol):
    """A job that can be pickled, and that gives a list of outcomes."""

    worker: ClassVar[str]
    """The module whose `attempt(job, on_progress)` does the job.

    Only workers need its slow imports.
    """

    @property
    def name(self) -> str:
        """The stem of the job's result files."""

    @property
    def input(self) -> Path:
        """The path that messages name."""

    @property
    def folder(self) -> Path:
        """The results folder."""

    def fail(self, message: str) -> list[Any]:
        """Return the outcomes of a failure."""


def attempt(job: Work, on_progress: Listener = ignore) -> list[Any]:
    """Do a job in this process, and return its outcomes."""
    return importlib.import_module(job.worker).attempt(job, on_progress)


class JobProgress:
    """A collector of the jobs' progress, which reports it to one listener as a whole."""

    POLL_SECONDS = 0.25
    """The seconds without news after which a runner calls `report`, so that it can be cancelled."""

    def __init__(
        self, total: int, on_progress: Listener, on_finish: Callable[[Any, list[Any]], None]
    ) -> None:
        self._total, self._finished = total, 0
        self._running: dict[str, float] = {}
        self._doing = "Starting"
        self._on_progress, self._on_finish = on_progress, on_finish

    def step(self, job: Work, step: Progress) -> None:
        self._running[job.name] = step.fraction
        self.report(f"{job.name}: {step.stage}")

    def finish(self, job: Work, outcomes: list[Any]) -> None:
        self._running.pop(job.name, None)
        self._finished += 1
        self._on_finish(job, outcomes)
        self.report()

    def report(self, doing: str | None = None) -> None:
        self._doing = doing or self._doing
        count = f"{self._finished} of {self._total} done; " if self._total > 1 else ""
        fraction = (self._finished + sum(self._running.values())) / self._total
        self._on_progress(Progress(count + self._doing, fraction))
