"""Running jobs on a dask.distributed cluster."""

import pickle
from collections.abc import Sequence
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from nucleonym.batch.screens.threads import call_on_one_core
from nucleonym.batch.screens.work import JobProgress, Work, attempt
from nucleonym.errors import InputError, describe_failure

_CONNECT_SECONDS = 10
_CRASHED = "Each worker that tried it died, perhaps out of memory."


def run_on_cluster(jobs: Sequence[Work], progress: JobProgress, address: str) -> None:
    """Run jobs on the scheduler at `address`, which gives those of a lost worker to another."""
    try:
        from distributed import Client, Future, KilledWorker
    except ImportError as error:
        raise InputError(
            'A cluster needs dask.distributed: install nucleonym with its "cluster" extra, '
            "or run `pip install distributed`."
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No dask scheduler answers at {address}: {error}") from error

    with client:  # closing the client withdraws whatever has not run yet
        finished: SimpleQueue[Future] = SimpleQueue()
        calls = [pickle.dumps(partial(_attempt_there, job)) for job in jobs]
        pending = dict(zip(client.map(call_on_one_core, calls, pure=False), jobs, strict=True))
        for future in pending:
            future.add_done_callback(finished.put)
        while pending:
            try:
                future = finished.get(timeout=JobProgress.POLL_SECONDS)
            except Empty:
                if client.status != "running":
                    raise _lost(address) from None
                progress.report(f"waiting for the cluster at {address}")
                continue
            job = pending.pop(future)
            if future.cancelled():
                raise _lost(address)
            try:
                outcomes = future.result()
            except KilledWorker:
                outcomes = job.fail(f"{job.input}: {_CRASHED}")
            except Exception as error:
                outcomes = job.fail(describe_failure(error, job.input))
            future.release()
            progress.finish(job, outcomes)


def _lost(address: str) -> InputError:
    return InputError(
        f"The scheduler at {address} was lost. Finished work is kept; run again to do the rest."
    )


def _attempt_there(job: Work) -> list[Any]:
    if not job.folder.is_dir():
        raise InputError(f"The workers cannot see {job.folder}; they need a shared file system.")

    return attempt(job)
