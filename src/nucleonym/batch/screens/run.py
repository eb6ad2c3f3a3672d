"""Naming and measuring many worms, and carrying on where an earlier run stopped."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Literal

from nucleonym.atlas import ATLAS_SUFFIX, Atlas
from nucleonym.batch.results.files import REPORT, STATE, SUMMARY
from nucleonym.batch.results.state import Worm, checksum, read_records
from nucleonym.batch.screens.inputs import find_inputs
from nucleonym.batch.screens.jobs import Job, JobProgress
from nucleonym.batch.screens.processes import default_worker_count, run_here, run_in_processes
from nucleonym.batch.screens.worm_names import choose_stems
from nucleonym.batch.settings import ScreenSettings
from nucleonym.batch.summary.tables import summarise
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.progress import Listener, Progress, ignore, portion

_CHECKING = Progress("Looking for finished worms", 0.0)


@dataclass(frozen=True)
class Outcome:
    """What a run did with one input."""

    status: Literal["named", "corrected", "unchanged", "failed"]
    """A corrected worm is one whose corrections were taken into the summary."""
    worm: Worm
    """Its `stem`, `source`, `quality`, `notes` and `failure`."""


@dataclass(frozen=True)
class ScreenResult:
    """What a run did."""

    folder: Path
    outcomes: list[Outcome]
    """In the order of the inputs."""
    notes: list[str]

    @property
    def failures(self) -> list[str]:
        """One message per input that failed, with the file and the cause."""
        return [outcome.worm.failure for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def __str__(self) -> str:
        statuses = [outcome.status for outcome in self.outcomes]
        return ", ".join(f"{statuses.count(s)} {s}" for s in dict.fromkeys(statuses))


def run_screen(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    settings: ScreenSettings | None = None,
    atlas: Atlas | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Listener = ignore,
    on_outcome: Callable[[Outcome], object] = lambda outcome: None,
) -> ScreenResult:
    """Name and measure every worm in `inputs`, and write results, tables and a report.

    Worms whose input, settings and atlas are unchanged are skipped, and corrections are kept.
    A worm that fails is listed in the result and does not stop the rest.

    Args:
        inputs: files and folders.
        output: the folder for the results; it is made if need be.
        settings: how to read, name and export.
        atlas: the built-in L1 atlas by default.
        jobs: how many worms to do at once; by default one per core, as far as memory goes.
        scheduler: the address of a dask.distributed scheduler to run on instead.
        on_progress: hears of each step, and cancels by raising.
        on_outcome: hears of each worm as it ends.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    on_progress(Progress("Looking for worms", 0.0))
    folder = Path(output).resolve()
    sources = find_inputs([inputs] if isinstance(inputs, str | os.PathLike) else inputs, folder)
    planned = _plan(sources, folder, settings or ScreenSettings(), atlas)
    return _carry_out(planned, folder, jobs, scheduler, on_progress, on_outcome)


def update_summary(output: PathLike, *, on_progress: Listener = ignore) -> ScreenResult:
    """Take the corrections in an output folder into its tables and report, naming nothing anew."""
    folder = Path(output).resolve()
    if not (folder / STATE).is_dir():
        raise InputError(f"{folder} holds no results of a batch.")
    return _carry_out([], folder, None, None, on_progress, lambda outcome: None)


def _carry_out(
    planned: list[Job],
    folder: Path,
    workers: int | None,
    scheduler: str | None,
    on_progress: Listener,
    on_outcome: Callable[[Outcome], object],
) -> ScreenResult:
    outcomes: dict[str, Outcome] = {}

    def conclude(outcome: Outcome) -> None:
        outcomes[outcome.worm.name] = outcome
        on_outcome(outcome)

    planned = planned + _newly_corrected(folder, {job.name for job in planned}, on_progress)
    pending = []
    for job in planned:
        on_progress(_CHECKING)
        record = job.record()
        if _can_skip(job, record):
            conclude(Outcome("unchanged", record))
        else:
            pending.append(replace(job, former_source=record.input))

    working = portion(on_progress, 0, 0.95)
    progress = JobProgress(
        len(pending), working, lambda job, failure: conclude(_outcome(job, failure))
    )
    if pending and scheduler:
        from nucleonym.batch.screens.cluster import run_on_cluster

        run_on_cluster(pending, progress, scheduler)
    elif len(planned) == len(pending) == 1:
        run_here(pending[0], progress)
    elif pending:
        run_in_processes(pending, progress, workers or default_worker_count())

    screen = ScreenResult(folder, [outcomes[job.name] for job in planned], [])
    if len(planned) == len(screen.failures) == 1 and not screen.report.exists():
        return screen  # One bad file is not worth a report.
    return replace(screen, notes=summarise(folder, set(outcomes), portion(on_progress, 0.95, 1)))


def _plan(
    sources: list[Path], folder: Path, settings: ScreenSettings, atlas: Atlas | None
) -> list[Job]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the results need a folder.")
    for source in sources:
        if source.parent == folder / SUMMARY or source == folder / REPORT:
            raise InputError(f"The summary could replace {source}. Choose another output folder.")
        if source == folder or (source.suffix == ".zarr" and source in folder.parents):
            raise InputError(f"{source} is one image. Choose another folder for its results.")
    (folder / STATE).mkdir(parents=True, exist_ok=True)

    content = BytesIO()
    (atlas or Atlas.builtin()).write(content)
    atlas_digest = hashlib.sha256(content.getvalue()).hexdigest()
    atlas_path = None
    if atlas is not None and atlas is not Atlas.builtin():
        # Workers read this copy, so that saving over the atlas cannot change a run midway.
        atlas_path = folder / STATE / (atlas_digest[:16] + ATLAS_SUFFIX)
        atlas.save(atlas_path)
    recipe = checksum([settings.model_dump_json(exclude_defaults=True), atlas_digest])
    return [
        Job(source, folder, stem, settings, atlas_path, recipe)
        for source, stem in zip(sources, choose_stems(sources, folder), strict=True)
    ]


def _newly_corrected(folder: Path, planned: set[str], on_progress: Listener) -> list[Job]:
    """Jobs for the worms of earlier runs whose corrections the summary does not have yet."""
    jobs = []
    for record in read_records(folder):
        if record.name not in planned:
            on_progress(_CHECKING)
            moved = record.source_as_seen_from(folder)
            source = moved if moved.exists() else record.input
            job = Job(source, folder, record.name, record.settings, None, record.recipe)
            if job.corrections(record) not in ({}, record.corrections):
                jobs.append(job)
    return jobs


def _can_skip(job: Job, record: Worm) -> bool:
    with suppress(OSError):  # Whatever cannot be read is reported when the worm's turn comes.
        return record == job.claimed(record) and job.is_done(record)
    return False


def _outcome(job: Job, failure: str) -> Outcome:
    record = job.record()
    if not failure:
        return Outcome("corrected" if record.corrections else "named", record)
    taken = job.is_taken(record)
    record = job.claimed(record).model_copy(update={"failure": failure})
    if not taken:
        with suppress(OSError, ValueError):  # The disk or the path may be the very cause.
            record.save(job.record_path)
    return Outcome("failed", record)
