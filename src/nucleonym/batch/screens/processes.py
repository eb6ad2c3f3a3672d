"""Running jobs on this machine."""

import gc
import importlib
import os
import signal
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from multiprocessing.connection import Connection, Pipe
from threading import Thread
from typing import Any

import psutil

from nucleonym.batch.screens.threads import thread_limits
from nucleonym.batch.screens.work import JobProgress, Work, attempt
from nucleonym.compiled import announcing_compilation, thread_count
from nucleonym.progress import Progress

_BYTES_PER_WORKER = 2 * 2**30
_CRASHED = (
    "The process that worked on it ended abruptly, also when it ran alone. "
    "It may have run out of memory."
)
_to_parent: Connection
"""The connection through which a worker sends its progress to the parent."""


class _Cancelled(BaseException):
    """A wrapper that carries a listener's error past code that would blame it on the worm."""


def run_here(job: Work, progress: JobProgress) -> None:
    """Run one job in this process, which saves starting another."""

    def on_progress(step: Progress) -> None:
        try:
            progress.step(job, step)
        except Exception as reason:
            raise _Cancelled(reason) from None

    try:
        outcomes = attempt(job, on_progress)
    except _Cancelled as cancelled:
        raise cancelled.args[0] from None
    progress.finish(job, outcomes)


def run_in_processes(jobs: Sequence[Work], progress: JobProgress, count: int | None) -> None:
    """Run jobs in `count` processes, which share the cores. A crashed job is tried again alone."""
    if count is None:  # One worker per core, as far as the free memory goes.
        count = max(1, min(thread_count(), psutil.virtual_memory().available // _BYTES_PER_WORKER))
    crashed = _run(jobs, progress, min(count, len(jobs)))
    for job in _run(crashed, progress, 1):
        progress.finish(job, job.fail(f"{job.input}: {_CRASHED}"))


def _run(jobs: Sequence[Work], progress: JobProgress, count: int) -> list[Work]:
    """Run jobs in `count` processes, and return the jobs whose process died."""
    waiting, crashed = deque(jobs), []
    busy: dict[Future, tuple[Work, _Worker]] = {}
    idle: list[_Worker] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                worker = idle.pop() if idle else _Worker(max(1, thread_count() // count), jobs[0])
                job = waiting.popleft()
                try:
                    busy[worker.pool.submit(_work, job)] = job, worker
                except BrokenExecutor:  # the worker died between two jobs
                    worker.stop()
                    crashed.append(job)
            while idle:
                idle.pop().stop()
            done, _ = wait(busy, JobProgress.POLL_SECONDS, FIRST_COMPLETED)
            for job, worker in busy.values():
                while worker.steps.poll():
                    progress.step(job, worker.steps.recv())
            progress.report()
            for future in done:
                job, worker = busy.pop(future)
                if isinstance(future.exception(), BrokenExecutor):
                    worker.stop()
                    crashed.append(job)
                else:
                    idle.append(worker)
                    progress.finish(job, future.result())
    finally:
        for worker in [*idle, *(worker for _, worker in busy.values())]:
            worker.stop()
    return crashed


class _Worker:
    """A pool of one process, since a crash fails every job of its pool."""

    def __init__(self, threads: int, job: Work) -> None:
        from loky import ProcessPoolExecutor

        self.steps, self._far_end = Pipe()
        # The safe path keeps a user's random.py in the working directory from being imported.
        env = thread_limits(threads) | {"PYTHONSAFEPATH": "1"}
        self.pool = ProcessPoolExecutor(
            1, initializer=_set_up, initargs=[self._far_end, job.worker], env=env
        )

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)
        self.steps.close()
        self._far_end.close()


def _set_up(to_parent: Connection, module: str) -> None:
    global _to_parent
    _to_parent = to_parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent stops its workers.
    Thread(target=_exit_with_parent, daemon=True).start()
    gc.disable()  # Modules hold no garbage, so the collector is kept away from them.
    importlib.import_module(module)
    gc.freeze()
    gc.enable()


def _exit_with_parent() -> None:
    try:
        _to_parent.poll(None)  # The parent sends nothing, so this waits for its end to close.
    finally:
        os._exit(1)


def _work(job: Work) -> list[Any]:
    def send(step: Progress) -> None:
        _to_parent.send(Progress(step.stage, step.fraction))

    with announcing_compilation(send) as on_progress:
        return attempt(job, on_progress)
