"""Naming and measuring many worms, and carrying on where an earlier run stopped."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from nucleonym import io
from nucleonym.atlas import Atlas
from nucleonym.batch.results.files import REPORT, is_results_folder
from nucleonym.batch.results.state import read_states
from nucleonym.batch.screens.hands import jobs_for_pooled_hands
from nucleonym.batch.screens.inputs import find_inputs
from nucleonym.batch.screens.job_progress import JobProgress
from nucleonym.batch.screens.jobs import Job, Outcome
from nucleonym.batch.screens.planning import plan, plan_updates
from nucleonym.batch.screens.processes import default_worker_count, run_here, run_in_processes
from nucleonym.batch.settings import GroupSettings, ScreenSettings
from nucleonym.batch.summary.groups import Grouping
from nucleonym.batch.summary.writing import summarise
from nucleonym.errors import InputError, listed
from nucleonym.files import PathLike
from nucleonym.naming import markers
from nucleonym.progress import Listener, Progress, ignore, portion

_CHECKING = Progress("Looking for finished worms", 0.0)
_FEW_TABLES = 8


@dataclass(frozen=True)
class ScreenResult:
    """What a run did."""

    folder: Path
    outcomes: list[Outcome]
    """In the order of the inputs."""
    notes: list[str]
    """What differs between the groups, and whatever else the user should know of the summary."""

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
    groups: GroupSettings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Listener = ignore,
    on_outcome: Callable[[Outcome], object] = lambda outcome: None,
) -> ScreenResult:
    """Name and measure every worm in `inputs`, and write results, tables and a report.

    Worms whose input, settings and atlas are unchanged are skipped, and corrections are kept.
    A worm that fails is listed in the result and does not stop the rest.

    Args:
        inputs: files and folders. Each 3D scene of a file is a worm. A project stands for its
            input, with its corrections.
        output: the folder for the results; it is made if need be.
        settings: how to read, name and export.
        atlas: the built-in L1 atlas by default.
        groups: which worms to compare; by default as in the folder's last run.
        jobs: how many worms to do at once; by default one per core, as far as memory goes.
        scheduler: the address of a dask.distributed scheduler to run on instead.
        on_progress: hears of each step, and cancels by raising.
        on_outcome: hears of each worm as it ends.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    settings = settings or ScreenSettings()
    if settings.naming.marker:  # A misspelt cell would fail every worm, and only once it is named.
        markers.without_sets(settings.naming.marker, atlas or Atlas.builtin())
    on_progress(Progress("Looking for worms", 0.0))
    folder = Path(output).resolve()
    earlier = Grouping.stored(folder)
    grouping = earlier.changed(groups)
    sheets = {each.settings.samples for each in (earlier, grouping)}
    paths = find_inputs([inputs] if isinstance(inputs, str | os.PathLike) else inputs, folder)
    paths = [path for path in paths if path not in sheets]
    planned = plan(paths, folder, settings, atlas, on_progress)
    grouping.save(folder)
    result = _carry_out(planned, folder, jobs, scheduler, on_progress, on_outcome)
    return replace(result, notes=result.notes + _describe_earlier(folder, planned))


def update_summary(
    output: PathLike, *, groups: GroupSettings | None = None, on_progress: Listener = ignore
) -> ScreenResult:
    """Take the corrections in an output folder into its tables and report, naming nothing anew."""
    folder = Path(output).resolve()
    if not is_results_folder(folder):
        raise InputError(f"{folder} holds no results of a batch.")
    Grouping.stored(folder).changed(groups).save(folder)
    return _carry_out([], folder, None, None, on_progress, lambda outcome: None)


def _carry_out(
    planned: list[Job],
    folder: Path,
    workers: int | None,
    scheduler: str | None,
    on_progress: Listener,
    on_outcome: Callable[[Outcome], object],
) -> ScreenResult:
    outcomes: dict[str, list[Outcome]] = {}

    def conclude(job: Job, own: list[Outcome]) -> None:
        outcomes[job.name] = own
        for outcome in own:
            on_outcome(outcome)

    planned = planned + plan_updates(folder, planned, on_progress)
    for job in planned:
        on_progress(_CHECKING)
        if unchanged := _skip_if_done(job):
            conclude(job, unchanged)
    pending = [job for job in planned if job.name not in outcomes]

    def run(jobs: list[Job], start: float, stop: float) -> None:
        progress = JobProgress(len(jobs), portion(on_progress, start, stop), conclude)
        if jobs and scheduler:
            from nucleonym.batch.screens.cluster import run_on_cluster

            run_on_cluster(jobs, progress, scheduler)
        elif len(planned) == 1 or (workers is None and _are_few_tables(jobs)):
            for job in jobs:
                run_here(job, progress)
        elif jobs:
            run_in_processes(jobs, progress, workers or default_worker_count())

    run(pending, 0, 0.9)
    run(jobs_for_pooled_hands(planned, outcomes), 0.9, 0.95)

    result = ScreenResult(folder, [each for job in planned for each in outcomes[job.name]], [])
    if len(planned) == len(result.failures) == 1 and not result.report.exists():
        return result  # One bad file is not worth a report.
    return replace(result, notes=summarise(folder, set(outcomes), portion(on_progress, 0.95, 1)))


def _describe_earlier(folder: Path, planned: list[Job]) -> list[str]:
    """Taking an image out of its folder does not take its worms out of the summary."""
    given = {job.name for job in planned}
    others = [state for state in read_states(folder) if state.name not in given]
    worms = [worm.name for state in others for worm in state.rows(folder) if not worm.failure]
    advice = "To drop one, delete its files in the results folder."
    return [f"The summary also has worms of earlier runs: {listed(worms)}. {advice}"] * bool(worms)


def _are_few_tables(jobs: list[Job]) -> bool:
    """Whether they take less time than starting workers, and cannot run out of memory."""
    tables = (job.input.suffix.lower() in io.TABLE_SUFFIXES for job in jobs)
    return len(jobs) <= _FEW_TABLES and all(tables)


def _skip_if_done(job: Job) -> list[Outcome]:
    def leave_to_a_worker() -> None:
        raise BlockingIOError

    # Whatever cannot be read, or is being done by another run, waits for its turn.
    with suppress(OSError, ValueError), job.locked(leave_to_a_worker):
        return job.skip_if_done()
    return []
