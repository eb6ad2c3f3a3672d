"""Running jobs on a dask.distributed cluster."""

import os
import sys
from queue import Empty, SimpleQueue

from nucleonym.batch.jobs import Job, Tally
from nucleonym.batch.worker import THREAD_VARIABLES
from nucleonym.errors import InputError, describe_failure

_CONNECT_SECONDS = 10


def run_on_cluster(jobs: list[Job], tally: Tally, address: str) -> None:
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

    with client:  # Closing it withdraws whatever has not run yet.
        finished: SimpleQueue[Future] = SimpleQueue()
        pending = dict(zip(client.map(_annotate, jobs, pure=False), jobs, strict=True))
        for future in pending:
            future.add_done_callback(finished.put)
        while pending:
            try:
                future = finished.get(timeout=Tally.HEARTBEAT)
            except Empty:
                if client.status != "running":
                    raise _lost(address) from None
                tally.beat(f"waiting for the cluster at {address}")
                continue
            job = pending.pop(future)
            if future.cancelled():
                raise _lost(address)
            try:
                failure = future.result()
            except KilledWorker:
                failure = f"{job.source}: Each worker that tried it died, perhaps out of memory."
            except Exception as error:
                failure = describe_failure(error, job.source)
            future.release()
            tally.finish(job, failure)


def _lost(address: str) -> InputError:
    return InputError(
        f"The scheduler at {address} was lost. Finished worms are kept; run again to do the rest."
    )


def _annotate(job: Job) -> str:
    # dask runs one job per core, so each job gets one thread unless the worker was told otherwise.
    if "numba" not in sys.modules:
        for variable in THREAD_VARIABLES:
            os.environ.setdefault(variable, "1")
    if not job.folder.is_dir():
        return f"{job.source}: The workers cannot see {job.folder}; they need a shared file system."

    from nucleonym.batch.worm import attempt

    return attempt(job)
