"""The progress of many jobs as one, however they are run."""

from collections.abc import Callable

from nucleonym.batch.screens.jobs import Job, Outcome
from nucleonym.progress import Listener, Progress


class JobProgress:
    """Hears from whatever runs the jobs, and reports the progress of them all."""

    POLL_SECONDS = 0.25
    """After this long with no news a runner calls `report`, so that it can be cancelled."""

    def __init__(
        self, total: int, on_progress: Listener, on_finish: Callable[[Job, list[Outcome]], None]
    ) -> None:
        self._total, self._finished = total, 0
        self._running: dict[str, float] = {}
        self._doing = "Starting"
        self._on_progress, self._on_finish = on_progress, on_finish

    def step(self, job: Job, step: Progress) -> None:
        self._running[job.name] = step.fraction
        self.report(f"{job.name}: {step.stage}")

    def finish(self, job: Job, outcomes: list[Outcome]) -> None:
        self._running.pop(job.name, None)
        self._finished += 1
        self._on_finish(job, outcomes)
        self.report()

    def report(self, doing: str | None = None) -> None:
        self._doing = doing or self._doing
        count = f"{self._finished} of {self._total} done; " if self._total > 1 else ""
        fraction = (self._finished + sum(self._running.values())) / self._total
        self._on_progress(Progress(count + self._doing, fraction))
