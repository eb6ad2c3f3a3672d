"""One worm to be done, and the count of how far they all are."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nucleonym import io
from nucleonym.batch.results.files import file_digest
from nucleonym.batch.results.state import Worm, record_path
from nucleonym.batch.settings import ScreenSettings
from nucleonym.progress import Listener, Progress
from nucleonym.review.files.suffixes import LABELS_SUFFIX, NAMES_SUFFIX, PROJECT_SUFFIX

THREAD_VARIABLES = (
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "TIFFFILE_NUM_THREADS",
)


@dataclass(frozen=True)
class Job:
    """All that a worker, on any machine, needs in order to do one worm."""

    input: Path
    folder: Path
    name: str
    settings: ScreenSettings
    atlas: Path | None
    recipe: str
    former_source: Path | None = None
    """Whose stem this was when the run began, which differs from `source` after a move."""

    @property
    def record_path(self) -> Path:
        return record_path(self.folder, self.name)

    def record(self) -> Worm:
        """As it is now on disk, or a new one."""
        new = Worm(name=self.name, input=self.input, folder=self.folder)
        return Worm.load(self.record_path) or new

    def is_taken(self, record: Worm) -> bool:
        """Whether another run has given the stem to another input since this one began."""
        return record.input not in (self.input, self.former_source)

    def claimed(self, record: Worm) -> Worm:
        """The record with the present places of the input and the folder, and no failure."""
        update = {"input": self.input, "folder": self.folder, "failure": ""}
        return record.model_copy(update=update)

    def corrections(self, record: Worm) -> dict[str, str]:
        """The project, names table and masks that are a user's work, with their checksums."""
        names = (self.name + suffix for suffix in (PROJECT_SUFFIX, NAMES_SUFFIX, LABELS_SUFFIX))
        return {
            name: file_digest(self.folder / name)
            for name in names
            if record.is_users(self.folder, name)
        }

    def has_same_input(self, record: Worm) -> bool:
        if record.fingerprint is None or not self.input.exists():
            return False
        return record.fingerprint.matches(io.input_files(self.input))

    def is_done(self, record: Worm) -> bool:
        """Whether doing it again would change nothing."""
        return (
            record.recipe == self.recipe
            and record.is_whole(self.folder)
            and record.corrections == self.corrections(record)
            and self.has_same_input(record)
        )


class JobProgress:
    """Hears from whatever runs the jobs, and reports the progress of them all."""

    POLL_SECONDS = 0.25
    """Seconds after which a runner with no news calls `report`, so that it can be cancelled."""

    def __init__(
        self, total: int, on_progress: Listener, on_finish: Callable[[Job, str], None]
    ) -> None:
        self._total, self._finished = total, 0
        self._running: dict[str, float] = {}
        self._doing = "Starting"
        self._on_progress, self._on_finish = on_progress, on_finish

    def step(self, job: Job, step: Progress) -> None:
        self._running[job.name] = step.fraction
        self.report(f"{job.name}: {step.stage}")

    def finish(self, job: Job, failure: str) -> None:
        self._running.pop(job.name, None)
        self._finished += 1
        self._on_finish(job, failure)
        self.report()

    def report(self, doing: str | None = None) -> None:
        self._doing = doing or self._doing
        count = f"{self._finished} of {self._total} done; " if self._total > 1 else ""
        fraction = (self._finished + sum(self._running.values())) / self._total
        self._on_progress(Progress(count + self._doing, fraction))
