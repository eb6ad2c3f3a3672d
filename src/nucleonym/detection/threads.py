"""Parallel work that reports its progress from the calling thread."""

from collections.abc import Callable
from functools import cache

from threadpoolctl import ThreadpoolController

from nucleonym.compiled import in_threads, thread_count
from nucleonym.progress import Listener, Progress

_PARTS_PER_THREAD = 6
_libraries = cache(ThreadpoolController)


def in_parts(
    work: Callable[[slice], None], count: int, size: int, stage: str, on_progress: Listener
) -> None:
    """Call `work` on slices of `size` that cover `range(count)`."""
    parts = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    wave = _PARTS_PER_THREAD * thread_count()
    # The parts multiply matrices, and would fight over the cores with the threads of BLAS.
    with _libraries().limit(limits=1, user_api="blas"):
        for first in range(0, len(parts), wave):
            on_progress(Progress(stage, first / len(parts)))
            in_threads(work, parts[first : first + wave])
