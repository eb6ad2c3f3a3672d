"""A worker process: it reads pickled jobs from its input and writes what happens to its output."""

import os
import pickle
import signal
import sys
from contextlib import suppress

THREAD_VARIABLES = (
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "TIFFFILE_NUM_THREADS",
)


def serve() -> None:
    """Answer each job with any number of `Progress` steps and then its failure, or ""."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent stops its workers.
    replies = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A stray print must not garble them.

    from nucleonym.batch.worm import attempt
    from nucleonym.compiled import announcing_compilation
    from nucleonym.progress import Progress

    def reply(message: object) -> None:
        try:
            os.write(replies, pickle.dumps(message))
        except OSError:  # The parent was killed, and a new run may be about to do this job.
            raise SystemExit from None

    def report(step: Progress) -> None:
        reply(Progress(step.stage, step.fraction))

    with suppress(EOFError), announcing_compilation(report) as on_progress:
        while True:
            reply(attempt(pickle.load(sys.stdin.buffer), on_progress))


if __name__ == "__main__":
    serve()
