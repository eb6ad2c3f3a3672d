"""Choosing where jobs run: in this process, in workers on this machine, or on a cluster."""

from collections.abc import Sequence

from nucleonym.batch.screens.processes import run_here, run_in_processes
from nucleonym.batch.screens.work import JobProgress, Work
from nucleonym.errors import InputError


def check_job_count(count: int | None) -> None:
    """Refuse a number of workers with which nothing would run."""
    if count is not None and count < 1:
        raise InputError(f"The number of jobs must be at least 1, not {count}.")


def run_jobs(
    jobs: Sequence[Work],
    progress: JobProgress,
    workers: int | None,
    scheduler: str | None,
    *,
    here: bool,
) -> None:
    """Run jobs on the `scheduler` if there is one, or else `here`, or else in `workers`."""
    if jobs and scheduler:
        from nucleonym.batch.screens.cluster import run_on_cluster

        run_on_cluster(jobs, progress, scheduler)
    elif here:
        for job in jobs:
            run_here(job, progress)
    elif jobs:
        run_in_processes(jobs, progress, workers)
