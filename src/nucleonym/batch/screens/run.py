"""Naming and measuring many worms, and carrying on where an earlier run stopped."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from nucleonym import io
from nucleonym.atlas import Atlas
from nucleonym.batch.results.files import REPORT, is_results_folder, is_there, leave_to_a_worker
from nucleonym.batch.results.record import read_records
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.screens.channels import channel_choices
from nucleonym.batch.screens.handedness import mirrored_priors
from nucleonym.batch.screens.inputs import find_inputs
from nucleonym.batch.screens.jobs import Job, Outcome
from nucleonym.batch.screens.planning import LOOKING, plan, plan_others
from nucleonym.batch.screens.running import check_job_count, run_jobs
from nucleonym.batch.screens.work import JobProgress
from nucleonym.batch.settings import GroupSettings, ScreenSettings
from nucleonym.batch.summary.groups import Grouping
from nucleonym.batch.summary.writing import summarise
from nucleonym.errors import InputError, listed
from nucleonym.files import PathLike
from nucleonym.naming import markers
from nucleonym.progress import Listener, ignore, portion

_FEW_TABLES = 8


@dataclass(frozen=True)
class ScreenResult:
    """What a run did."""

    folder: Path
    outcomes: list[Outcome]
    """The outcome of each worm, in the order of the inputs."""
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
            input, with its corrections. Channels and masks in separate files are joined by their
            names, or as `settings.join` says.
        output: the folder for the results; it is made if need be.
        settings: how to read, name and export.
        atlas: the built-in L1 atlas by default.
        groups: which worms to compare; by default as in the folder's last run.
        jobs: how many worms to do at once; by default one per core, as far as memory goes.
        scheduler: the address of a dask.distributed scheduler to run on instead.
        on_progress: is called with a `Progress` at each step, and cancels by raising.
        on_outcome: is called with each worm's outcome as it ends.
    """
    check_job_count(jobs)
    settings, atlas = settings or ScreenSettings(), atlas or Atlas.builtin()
    if settings.naming.marker:  # A misspelt cell would fail every worm, and only once it is named.
        markers.without_sets(settings.naming.marker, atlas)
    on_progress(LOOKING)
    folder = Path(output).resolve()
    earlier = Grouping.stored(folder)
    grouping = earlier.changed(groups)
    sheets = {each.settings.samples for each in (earlier, grouping)}
    paths = find_inputs([inputs] if isinstance(inputs, str | os.PathLike) else inputs, folder)
    paths = [path for path in paths if path not in sheets]
    notes: list[str] = []
    refusals: list[Outcome] = []

    def refuse(files: io.FileSet, message: str) -> None:
        worm = Worm(name=files.name, specimen=files.name, input=files.path, failure=message)
        refusals.append(Outcome("failed", worm))
        on_outcome(refusals[-1])

    planned = plan(paths, folder, settings, atlas, on_progress, notes.append, refuse)
    if refusals and not planned:
        return ScreenResult(folder, refusals, notes)
    grouping.save(folder)
    others = plan_others(folder, planned, on_progress)
    result = _carry_out(planned + others, folder, jobs, scheduler, on_progress, on_outcome)
    result.outcomes.extend(refusals)
    result.notes.extend(notes)
    # Taking an image out of its folder does not take its worms out of the summary.
    if earlier_worms := [w.name for job in others for w in job.record().rows(folder) if w.quality]:
        advice = "To drop one, delete its files in the results folder."
        note = f"The summary also has worms of earlier runs: {listed(earlier_worms)}. {advice}"
        result.notes.append(note)
    return result


def update_summary(
    output: PathLike,
    *,
    groups: GroupSettings | None = None,
    mirrored: bool | None = None,
    on_progress: Listener = ignore,
) -> ScreenResult:
    """Take the corrections in an output folder into its tables and report, naming nothing anew.

    `mirrored` settles left and right for every uncorrected worm that the folder has now.
    """
    folder = Path(output).resolve()
    if not is_results_folder(folder):
        raise InputError(f"{folder} holds no results of a batch.")
    Grouping.stored(folder).changed(groups).save(folder)
    jobs = plan_others(folder, [], on_progress)
    for job in jobs if mirrored is not None else []:
        with job.locked(lambda: on_progress(LOOKING)):
            job.record().model_copy(update={"mirrored": mirrored}).save(job.record_path)
    return _carry_out(jobs, folder, None, None, on_progress, lambda outcome: None)


def _carry_out(
    jobs: list[Job],
    folder: Path,
    workers: int | None,
    scheduler: str | None,
    on_progress: Listener,
    on_outcome: Callable[[Outcome], object],
) -> ScreenResult:
    outcomes: dict[str, list[Outcome]] = {}

    def conclude(job: Job, own: list[Outcome]) -> None:
        # A worm that is refreshed for the sake of its batch was still named by this run.
        named = {each.worm.name for each in outcomes.get(job.name, ()) if each.status == "named"}
        outcomes[job.name] = [
            Outcome("named", o.worm) if o.status == "updated" and o.worm.name in named else o
            for o in own
        ]
        for outcome in own:
            on_outcome(outcome)

    def run(wanted: list[Job], start: float, stop: float) -> None:
        pending = []
        for job in wanted:
            on_progress(replace(LOOKING, fraction=start))
            if (unchanged := _skip_if_done(job)) is None:
                pending.append(job)
            else:
                conclude(job, unchanged)
        progress = JobProgress(len(pending), portion(on_progress, start, stop), conclude)
        is_alone = len(pending) == 1 and sum(job.settings is not None for job in jobs) <= 1
        here = is_alone or (workers is None and _are_few_tables(pending))
        run_jobs(pending, progress, workers, scheduler, here=here)

    run(jobs, 0, 0.85)
    for start, stop in [(0.85, 0.88), (0.88, 0.9)]:  # Another stain may show other colours.
        records = read_records(folder)
        choices = channel_choices(records)
        changed = {r.name for r in records if r.channel_choice != choices[r.name] and not r.failure}
        given = (job for job in jobs if job.name in changed and job.settings is not None)
        run([replace(job, channel_choice=choices[job.name]) for job in given], start, stop)
    records = read_records(folder)
    priors = mirrored_priors(records)
    changed = {r.name for r in records if r.priors != priors[r.name] and not r.failure}
    run([replace(job, priors=priors[job.name]) for job in jobs if job.name in changed], 0.9, 0.95)

    result = ScreenResult(folder, [each for job in jobs for each in outcomes[job.name]], [])
    if len(jobs) == len(result.failures) == 1 and not result.report.exists():
        return result  # One bad file is not worth a report.
    attempted = {outcome.worm.specimen for outcome in result.outcomes}
    return replace(result, notes=summarise(folder, attempted, portion(on_progress, 0.95, 1)))


def _are_few_tables(jobs: list[Job]) -> bool:
    """Return whether the jobs are a few tables, which are quicker to name than to start workers."""
    tables = (job.input.suffix.lower() in io.TABLE_SUFFIXES for job in jobs)
    return len(jobs) <= _FEW_TABLES and all(tables)


def _skip_if_done(job: Job) -> list[Outcome] | None:
    """Return a job's outcomes if it needs no work; None if it does, is unreadable or is locked."""
    try:
        with job.locked(leave_to_a_worker):
            return job.skip_if_done() if job.settings is None or is_there(job.input) else None
    except (OSError, ValueError):
        return None
