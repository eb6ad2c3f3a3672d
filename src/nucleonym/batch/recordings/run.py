"""Tracking many recordings, and carrying on where an earlier run stopped."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nucleonym import io
from nucleonym.batch.recordings.file_names import reserve_names
from nucleonym.batch.recordings.inputs import find_recordings
from nucleonym.batch.recordings.jobs import RecordingJob, RecordingOutcome
from nucleonym.batch.recordings.settings import TrackingSettings
from nucleonym.batch.results.checksums import InputChecksum, checksum
from nucleonym.batch.results.files import leave_to_a_worker, locked, make_results_folder
from nucleonym.batch.screens.running import check_job_count, run_jobs
from nucleonym.batch.screens.work import JobProgress
from nucleonym.errors import InputError
from nucleonym.files import PathLike, file_digest
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.review.files.baseline import share_atlas
from nucleonym.review.files.suffixes import NAMES_SUFFIX, PROJECT_SUFFIX

if TYPE_CHECKING:
    from nucleonym.atlas import Atlas

_LOOKING = Progress("Looking for recordings", 0.0)


class TrackingResult(NamedTuple):
    """What a run did."""

    outcomes: list[RecordingOutcome]
    """The outcome of each recording, in the order of the inputs."""
    notes: list[str]
    """Sentences that tell the user how the inputs were interpreted."""


def track_all(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    settings: TrackingSettings | None = None,
    atlas: "Atlas | None" = None,
    *,
    reference: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Listener = ignore,
    on_outcome: Callable[[RecordingOutcome], object] = lambda outcome: None,
) -> TrackingResult:
    """Track every recording in `inputs`, and write each one's file and exports to `output`.

    A recording whose input, settings, reference and atlas are unchanged is skipped. One that a user
    has corrected is only exported again. One that fails does not stop the rest.

    `reference` and `atlas` are as for `nucleonym.track`, and the others as for `run_screen`.
    """
    check_job_count(jobs)
    on_progress(_LOOKING)
    settings, folder, notes = settings or TrackingSettings(), Path(output).resolve(), list[str]()
    still = None if reference is None else io.absolute(reference)
    of_reference = "" if still is None else _reference_checksum(still)
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    paths = [path for path in paths if io.absolute(path) != still] or paths
    found = find_recordings(paths, settings.reading, notes.append)
    make_results_folder(folder, [each.contents.path for each in found])
    with locked(folder, "names", lambda: on_progress(_LOOKING)):
        names = reserve_names([each.scene for each in found], folder, settings.reading)
    shared = None if atlas is None else share_atlas(atlas, folder)
    planned = [
        RecordingJob(each, folder, names[each.scene], settings, still, shared, of_reference)
        for each in found
    ]
    outcomes: dict[str, RecordingOutcome] = {}

    def conclude(job: RecordingJob, own: list[RecordingOutcome]) -> None:
        outcomes[job.name] = own[0]
        on_outcome(own[0])

    for job in planned:
        on_progress(_LOOKING)
        with suppress(OSError), job.locked(leave_to_a_worker):
            if unchanged := job.skip_if_done():
                conclude(job, [unchanged])
    pending = [job for job in planned if job.name not in outcomes]
    progress = JobProgress(len(pending), on_progress, conclude)
    run_jobs(pending, progress, jobs, scheduler, here=len(planned) == 1)
    return TrackingResult([outcomes[job.name] for job in planned], notes)


def _reference_checksum(path: Path) -> str:
    """Return a checksum of a reference, and of the project that an exported table stands for."""
    with io.reading(path):
        if (own := InputChecksum.of(io.file_set(path))) is None:
            raise InputError("It cannot be read.")
        project = path.with_name(path.name.removesuffix(NAMES_SUFFIX) + PROJECT_SUFFIX)
        return checksum([own.content, project.is_file() and file_digest(project)])
