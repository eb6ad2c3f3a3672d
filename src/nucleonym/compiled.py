"""How hot loops are compiled and spread over cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import reduce
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic, register_jitable

from nucleonym.progress import Listener, Progress

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_PARTS_PER_REPORT, _WORTH_A_THREAD = 12, 20
_SMALL_PRODUCT = 2**18  # multiplications
# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_INNER: dict[str, Any] = {
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # nothing calls kernels from C, and the wrapper is slow to compile
}
_OPTIONS: dict[str, Any] = _INNER | {"cache": True, "nogil": True}
_BARE: dict[str, Any] = {"_nrt": False, "forceinline": True}
_this_thread = threading.local()


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def bare_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and so passes arrays without counting references.

    `_nrt` is private to numba, but it pays: with counting, the sampler took 19% more CPU time.
    """
    return cast(Function, numba.njit(**_OPTIONS, **_BARE)(function))


def inner_kernel(function: Function) -> Function:
    """Compile a `bare_kernel` that only other kernels call.

    It gets no entry for Python, which would take longer to compile than the kernel itself.
    """
    return cast(Function, register_jitable(**_INNER, **_BARE)(function))


@intrinsic(prefer_literal=True)
def int16_on_stack(_: Any, count: Any) -> Any:
    """Return, within a kernel, a pointer to a constant number of int16s, indexed like an array.

    The compiler knows that they overlap no other array, and so can keep them in registers.
    """

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        return builder.alloca(context.get_value_type(numba.int16), count.literal_value)

    return numba.types.CPointer(numba.int16)(count), generate


def thread_count() -> int:
    """Return the number of cores that the caller may use; `NUMBA_NUM_THREADS` lowers it.

    It is 1 within `in_threads` and `in_parts`, whose threads fill the cores already.
    """
    if getattr(_this_thread, "is_pooled", False):
        return 1
    # A cluster's worker may have loaded numba before it was given its limit.
    limit = os.environ.get("NUMBA_NUM_THREADS")
    return int(limit or numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@contextmanager
def _mapper(count: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Give a `map` for this many items, which uses threads if there are cores to share them."""
    if min(count, thread_count()) < 2:
        yield map
        return
    pool = ThreadPoolExecutor(
        thread_count(), initializer=setattr, initargs=(_this_thread, "is_pooled", True)
    )
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)  # a listener cancels by raising


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply a function to each item in parallel, and return the results in order.

    Unlike numba's `parallel=True`, this is safe from several threads.
    """
    listed = list(items)
    with _mapper(len(listed)) as mapped:
        return list(mapped(function, listed))


def in_parts(
    work: Callable[[slice], None], count: int, size: int, stage: str, on_progress: Listener
) -> None:
    """Call `work` in parallel on slices of `size` that cover `range(count)`.

    Progress is reported from the calling thread.
    """
    parts = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    on_progress(Progress(stage, 0))
    with _mapper(len(parts)) as mapped:
        for done, _ in enumerate(mapped(work, parts), 1):
            if done % _PARTS_PER_REPORT == 0:
                on_progress(Progress(stage, done / len(parts)))


def even_size(count: int, most: int) -> int:
    """Return a part size that splits `count` items into an even number of near-equal parts.

    Cores share such parts well. A count that is too small to be worth a thread stays in one part.
    """
    return max(count // (2 * (count // (2 * most) + 1)) + 1, _WORTH_A_THREAD)


def inner_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left.mT @ right` for tall (..., n, k) and (..., n, m) arrays, on the calling thread.

    BLAS gives a large product to threads of its own, which then spin and slow ours down threefold.
    They can be limited only for the whole process, which may be napari's. So it gets small ones.
    """
    rows = max(_SMALL_PRODUCT // (left.shape[-1] * right.shape[-1]), 1)
    blocks = (slice(start, start + rows) for start in range(0, left.shape[-2] or 1, rows))
    return reduce(np.add, (left[..., block, :].mT @ right[..., block, :] for block in blocks))


class _Announcer(event.Listener):
    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.latest = Progress("Starting", 0.0)

    def forward(self, step: Progress) -> None:
        self.latest = step
        self.listener(step)

    def on_start(self, event: event.Event) -> None:
        stage = f"{self.latest.stage} (compiling; only the first run does this)"
        self.listener(Progress(stage, self.latest.fraction))

    def on_end(self, event: event.Event) -> None:
        """Do nothing, so that the note on compiling stays until the job's next step."""


@contextmanager
def announcing_compilation(listener: Listener) -> Iterator[Listener]:
    """Yield a listener that forwards progress, and also reports when numba has to compile."""
    announcer = _Announcer(listener)
    with event.install_listener("numba:compile", announcer):
        yield announcer.forward
