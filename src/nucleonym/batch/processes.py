"""Running jobs on this machine."""

import os
import pickle
import subprocess
import sys
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread

import psutil

from nucleonym.batch import worker
from nucleonym.batch.jobs import Job, Tally
from nucleonym.compiled import thread_count
from nucleonym.progress import Progress

_BYTES_PER_WORKER = 2 * 2**30
_CRASHED = (
    "The process that worked on it ended abruptly, also when it ran alone. "
    "It may have run out of memory."
)


def default_worker_count() -> int:
    """One worker per core, as far as the free memory goes."""
    return max(1, min(thread_count(), psutil.virtual_memory().available // _BYTES_PER_WORKER))


def run_here(job: Job, tally: Tally) -> None:
    """Run one job in this process, which saves starting another."""
    from nucleonym.batch.worm import attempt

    cancellations = []

    def on_progress(step: Progress) -> None:
        try:
            tally.step(job, step)
        except Exception as cancellation:
            cancellations.append(cancellation)
            raise

    failure = attempt(job, on_progress)
    if cancellations:
        raise cancellations[0]
    tally.finish(job, failure)


def run_in_processes(jobs: list[Job], tally: Tally, count: int) -> None:
    """Run jobs in `count` processes, which share the cores. A crashed job is tried again alone."""
    crashed = _run(jobs, tally, min(count, len(jobs)))
    for job in _run(crashed, tally, 1):
        tally.finish(job, f"{job.source}: {_CRASHED}")


def _run(jobs: list[Job], tally: Tally, count: int) -> list[Job]:
    """Returns the jobs whose process died."""
    waiting, crashed = deque(jobs), []
    busy: dict[_Worker, Job] = {}
    messages: SimpleQueue[tuple[_Worker, Progress | str | None]] = SimpleQueue()
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                fresh = _Worker(messages, threads=max(1, thread_count() // count))
                busy[fresh] = fresh.begin(waiting.popleft())
            try:
                sender, message = messages.get(timeout=Tally.HEARTBEAT)
            except Empty:
                tally.beat()
                continue
            if sender not in busy:
                continue
            if isinstance(message, Progress):
                tally.step(busy[sender], message)
            elif message is None:
                sender.stop()
                crashed.append(busy.pop(sender))
            else:
                tally.finish(busy[sender], message)
                if waiting:
                    busy[sender] = sender.begin(waiting.popleft())
                else:
                    sender.stop()
                    del busy[sender]
    finally:
        for unfinished in busy:
            unfinished.stop()
    return crashed


class _Worker:
    """One process. Unlike those of the standard pools, it can die or be killed on its own, gets
    its thread limits before it imports anything, and does not run the caller's script again."""

    def __init__(self, messages: SimpleQueue, threads: int) -> None:
        limits = dict.fromkeys(worker.THREAD_VARIABLES, str(threads))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", worker.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | limits,
        )
        Thread(target=self._relay, args=[messages], daemon=True).start()

    def begin(self, job: Job) -> Job:
        assert self._process.stdin
        with suppress(OSError):  # If it has died, `_relay` says so.
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()
        return job

    def stop(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _relay(self, messages: SimpleQueue) -> None:
        """Pass on what the process says, and None when it ends."""
        assert self._process.stdout
        try:
            with self._process.stdout as replies, suppress(EOFError):
                while True:
                    messages.put((self, pickle.load(replies)))
        finally:
            messages.put((self, None))
